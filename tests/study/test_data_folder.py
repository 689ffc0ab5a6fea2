"""What cannot be made again outlasts the cache and `git clean`, and stays out of commits."""

import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from helpers import FORMATS, SECRET, in_process, many_notes, owner_only, write_jsonl
from served import at_annotate, at_review, read_lines, write_csv
from taught import GOLD, evaluate, new_study, rows, train
from watched import git, holds_secret

from cartella.benchmark.looks import count_looks
from cartella.errors import UserError
from cartella.models.store import open_store
from cartella.study.folder import Study
from cartella.study.tasks import Task

OLD_FILES = [
    "cardiology/renamed gold.jsonl",
    "frozen/obstetrics/extraction.json",
    "search_words/obstetrics/gemma3-4b.toml",
    "taggers/cardiology/mine/card.json",
    "taggers/cardiology/mine/encoder/model.safetensors",
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_notes():
    write_csv("notes.csv", ["id", "nota"], [["a", f"ps f peso 3180 dr {SECRET}"]])


def label():
    write_notes()
    with at_annotate() as person:
        anna = person()
        anna.open()
        assert anna.confirm("extraction", sesso="f")


def commit_and_clean():
    """Twice, since cleaning removes `.gitignore` files too."""
    git(".", "init", "-q")
    Path("notes.csv").unlink(missing_ok=True)
    shutil.rmtree(".cartella", ignore_errors=True)
    for _ in range(2):
        git(".", "add", "-A")
        staged = git(".", "ls-files").splitlines()
        kept = [name for name in staged if "cartella-data" in name or "private" in name]
        assert kept in ([], ["cartella-data/.gitignore"])
        assert not [name for name in staged if holds_secret(Path(name))]
        git(".", "clean", "-xdfq")


def in_a_private_folder(path):
    return any(map(owner_only, Path(path).parents[:-1]))


@pytest.mark.parametrize("repository_first", [True, False])
@pytest.mark.parametrize("in_study", [True, False])
def test_labels_and_taggers_outlast_git_clean(tmp_path, in_study, repository_first):
    if repository_first:
        git(".", "init", "-q")
    if in_study:
        new_study(tmp_path, rows(20, "dev") + rows(5, "test"))
        # A study that 0.7.0 made has no rule for the new folder.
        Path(".gitignore").write_text("private/\n.cartella/\n")
    label()
    train("dictionary")
    gold = GOLD if in_study else Study.find(tmp_path).root / "fixtures/cardiology/gold.jsonl"
    before = evaluate("dictionary", gold)
    commit_and_clean()
    folder = Path("fixtures/obstetrics/private" if in_study else "cartella-data/obstetrics")
    assert in_a_private_folder(folder / "labels.sqlite")
    assert in_a_private_folder("cartella-data/taggers/cardiology")
    assert evaluate("dictionary", gold) == before
    (folder / "annotated.jsonl").unlink()
    write_notes()
    with at_annotate():
        pass
    assert read_lines(folder / "annotated.jsonl")[0]["fields"] == {"sesso": "F"}


def test_a_reviews_decisions_can_be_brought_back_after_git_clean():
    git(".", "init", "-q")
    write_notes()
    call = "apply", "extraction", "notes.csv", "-o", "out.csv"
    in_process(*call)
    with at_review("out.csv") as person:
        anna = person(queue="audit")
        anna.open()
        assert anna.confirm("extraction", sesso="m")
    # Decisions that an earlier release stored have no copy until the next `apply`.
    shutil.rmtree("cartella-data/reviews")
    in_process(*call)
    commit_and_clean()
    [copy] = Path("cartella-data/reviews").glob("*/out.csv.review.sqlite")
    write_notes()
    assert str(copy) in in_process(*call).output
    shutil.copy(copy, ".")
    in_process(*call)
    assert "changed: sesso" in Path("out.csv").read_text()


def looks(folder):
    study = Study.find(folder)
    with open_store(study.store_dir) as store:
        gold = study.domain("obstetrics").gold
        return count_looks(study, store, "obstetrics", Task.EXTRACTION, gold)


def test_looks_at_test_outlast_the_store_with_those_that_it_once_kept(clinic):
    gold = write_jsonl(Path("fixtures/obstetrics/private/gold.jsonl"), many_notes(4, "test"))
    assert looks(clinic) == 0
    with closing(sqlite3.connect(".cartella/store.sqlite")) as store, store:
        store.execute("INSERT INTO looks VALUES ('obstetrics', 'extraction', 'old', NULL)")
    in_process("score", "extraction", "--gold", gold, "--answers", gold)
    assert looks(clinic) == 2
    commit_and_clean()
    assert looks(clinic) == 2


def old_cache(folder):
    """With labels whose last change is only in the `-wal` file, as a kill leaves it."""
    cache = folder / ".cartella"
    for name in OLD_FILES:
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_text(name)
    (cache / "obstetrics").mkdir()
    with closing(sqlite3.connect(folder / "labels.sqlite", isolation_level=None)) as database:
        database.executescript(FORMATS.joinpath("labels-1.sql").read_text())
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO facts VALUES ('person', 'Last', '{}')")
        for path in folder.glob("labels.sqlite*"):
            shutil.copy(path, cache / "obstetrics")
    return cache


def assert_moved(folder):
    data = folder / "cartella-data"
    assert [(data / name).read_text() for name in OLD_FILES] == OLD_FILES
    assert [path.name for path in (folder / ".cartella").rglob("*.*") if path.stat().st_size] == []
    with closing(sqlite3.connect(data / "obstetrics/labels.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM facts WHERE key = 'Last'").fetchone() == (1,)


class Killed(BaseException):
    pass


def test_a_move_that_is_killed_at_any_step_is_finished_by_the_next_command(tmp_path):
    for last_step in count():
        old_cache(folder := tmp_path / str(last_step))
        steps = count()

        def fatal(usual, steps=steps, last_step=last_step):
            def step(*args, **options):
                if next(steps) >= last_step:
                    raise Killed
                return usual(*args, **options)

            return step

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, fatal(getattr(Path, name)))
            try:
                Study.find(folder)
                break
            except Killed:
                pass
        Study.find(folder)
        assert_moved(folder)
    assert last_step >= 2 * len(OLD_FILES)
    assert_moved(folder)


def test_any_command_moves_it_out_of_the_reach_of_git_clean(tmp_path):
    old_cache(tmp_path)
    write_notes()
    assert "Moved what cannot be made again" in in_process("explore", "notes.csv").output
    Path("labels.sqlite").unlink()
    commit_and_clean()
    assert_moved(tmp_path)


def test_two_versions_of_a_file_are_both_kept(tmp_path):
    cache = old_cache(tmp_path)
    (other := Path("cartella-data", OLD_FILES[3])).parent.mkdir(parents=True)
    other.write_text("another")
    with pytest.raises(UserError, match=r"has another card\.json"):
        Study.find(tmp_path)
    assert other.read_text() == "another"
    assert [(cache / name).read_text() for name in OLD_FILES] == OLD_FILES


def test_a_linked_tagger_stays_where_it_is(tmp_path):
    Path("shared").mkdir()
    Path("shared/card.json").write_text("{}")
    Path(".cartella/taggers/cardiology").mkdir(parents=True)
    Path(".cartella/taggers/cardiology/ours").symlink_to("../../../shared")
    assert Study.find(tmp_path).trained_names("cardiology") == ["ours"]
    assert Path("cartella-data/taggers/cardiology/ours").samefile("shared")
