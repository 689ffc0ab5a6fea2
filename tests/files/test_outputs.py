"""No command replaces a file that it did not write, or that somebody changed."""

import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from forked import start_forked
from helpers import NOTES, cartella, edit, in_process, owner_only, wait_until, write_jsonl
from served import at_review, write_csv

from cartella.analysis.explore import survey
from cartella.corpus.applier import Applier
from cartella.errors import UserError
from cartella.files.outputs import RECEIPTS

# Each ends in the option that names the output, and in a name for it.
CALLS = [
    "apply extraction notes.csv -o out.csv",
    "apply extraction notes.csv -o out.jsonl",
    "explore notes.csv -o out.html",
    "subgroups notes.csv -o out.html",
    "subgroups notes.csv --table out.csv",
    "sample notes.csv --longest 2 --random 2 -o out.xlsx",
    "score extraction --gold gold.jsonl --answers gold.jsonl --mismatches out.csv",
]
LOCKS = {"Excel": "~${}", "LibreOffice": ".~lock.{}#"}
WAITING = """
import time
from pathlib import Path

def extract(note, codebook):
    Path("started").touch()
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _notes(clinic):
    texts = [f"ps f peso{3100 + 9 * n} ph 7,{10 + n} apgar {n % 4 + 5}/9" for n in range(40)]
    write_csv("notes.csv", ["id", "nota"], enumerate(texts))
    write_jsonl(Path("gold.jsonl"), NOTES)


def run(call):
    done = in_process(*call.split())
    assert done.exit_code == 0, done.output
    return done.output


def without_time(path):
    """A page says when it was written, and the minute may turn between two runs."""
    return re.sub(rb"\d+ \w+ \d+, \d\d:\d\d UTC", b"", path.read_bytes())


def refused(call, words):
    out = Path(call.split()[-1])
    before = out.read_bytes()
    with pytest.raises(UserError, match=words):
        run(call)
    assert out.read_bytes() == before


@pytest.mark.parametrize("call", CALLS)
def test_a_command_replaces_only_its_own_untouched_output(call):
    out = Path(call.split()[-1])
    out.write_text("id,row,status,flags\n")
    refused(call, "would be lost")
    out.write_text("")
    run(call)
    shutil.rmtree(".cartella", ignore_errors=True)
    run(call)
    for editor, pattern in LOCKS.items():
        (lock := Path(pattern.format(out.name))).touch()
        refused(call, f"is open in {editor}")
        lock.unlink()
    out.write_bytes(out.read_bytes() + b"\n")
    refused(call, "would be lost")
    assert not list(Path().glob("out-2*")), "it was refused only after the work"


def test_one_commands_output_is_not_anothers_to_replace():
    run("explore notes.csv -o out.html")
    refused("subgroups notes.csv -o out.html", "would be lost")


def test_an_edited_copy_of_a_workbook_keeps_its_extra_sheet():
    run("apply extraction notes.csv -o out.xlsx")
    workbook = openpyxl.load_workbook("out.xlsx")
    workbook.create_sheet("my sums")
    workbook.save("copy.xlsx")
    refused("apply extraction notes.csv -o copy.xlsx", "would be lost")


def test_a_record_with_a_users_addition_is_kept():
    run(CALLS[0])
    record = Path("out.csv.provenance.json")
    edit(record, '"version": 1,', '"version": 1,\n  "comment": "for the paper",')
    refused(CALLS[0], "provenance.json: holds other data")
    assert json.loads(record.read_text())["comment"] == "for the paper"


@pytest.mark.parametrize("call", [CALLS[0], "sample notes.csv --random 2 --replace -o out.csv"])
def test_an_output_from_before_receipts_is_replaced_where_it_can_be_shown_ours(call):
    run(call)
    shutil.rmtree(RECEIPTS)
    before = Path("out.csv").read_bytes()
    edit(Path("notes.csv"), "ps f", "tc m")
    run(call)
    assert Path("out.csv").read_bytes() != before


@pytest.mark.parametrize("name", ["out.{}", "~$out.{}"])
@pytest.mark.parametrize(
    ("call", "owner", "work"), [(CALLS[0], Applier, "answers"), (CALLS[2], survey, "survey_corpus")]
)
def test_work_is_kept_when_the_file_is_taken_during_it(call, owner, work, name, monkeypatch):
    ending, usual = call.rpartition(".")[2], getattr(owner, work)
    taken = Path(name.format(ending))
    run(call)
    wanted = without_time(Path(f"out.{ending}"))
    Path(f"out-2.{ending}").write_text("also mine")

    def meanwhile(*args, **options):
        taken.write_text("mine")
        return usual(*args, **options)

    monkeypatch.setattr(owner, work, meanwhile)
    with pytest.raises(UserError, match=f"is in out-3.{ending} instead"):
        run(call)
    assert (taken.read_text(), Path(f"out-2.{ending}").read_text()) == ("mine", "also mine")
    kept = Path(f"out-3.{ending}")
    assert (without_time(kept), owner_only(kept)) == (wanted, True)
    assert f"/{kept}" in Path(".gitignore").read_text().splitlines()


def test_a_second_run_is_refused_until_the_first_is_killed(tmp_path_factory):
    Path("fixtures/systems").mkdir(exist_ok=True)
    Path("fixtures/systems/waiting.py").write_text(WAITING)
    argv = ["cartella", *CALLS[0].split(), "--model=system:waiting"]
    first = start_forked(argv, None, [tmp_path_factory.mktemp("said") / "said"] * 2)
    try:
        wait_until(Path("started").exists)
        out = Path("out.csv").resolve()
        call = "apply", "extraction", out.with_name("notes.csv"), "-o", out
        second = cartella(*call, cwd=tmp_path_factory.mktemp("elsewhere"))
        assert (second.returncode, "another run is using this output" in second.stderr) == (2, True)
    finally:
        first.kill()
        first.join()
    run(CALLS[0])


def test_a_review_waits_while_its_table_is_open():
    run(CALLS[0])
    before = Path("out.csv").read_bytes()
    with at_review("out.csv") as person:
        (lock := Path(".~lock.out.csv#")).touch()
        anna = person(queue="audit")
        anna.open()
        assert anna.confirm("extraction", sesso="m")
        with pytest.raises(UserError, match="is open in LibreOffice"):
            person.workspace.publish()
        assert Path("out.csv").read_bytes() == before
        lock.unlink()
    assert "changed: sesso" in Path("out.csv").read_text()


def test_replace_sets_aside_what_is_not_the_commands_own():
    call = "ner export notes.csv -o tasks.json --replace"
    run(call)
    run(f"{call} --model rules")
    assert not list(Path().glob("set-aside-*"))
    for text in ("mine", "mine too"):
        Path("tasks.json").write_text(text)
        assert "Moved tasks.json to set-aside-" in run(call)
    assert {path.read_text() for path in Path().glob("set-aside-*/*.json")} == {"mine", "mine too"}


def test_a_report_sets_aside_what_was_edited_and_nothing_else(bench, study):
    bench(prompts=["basic"])
    out = study / "reports/out"
    assert "Moved" not in cartella("report", cwd=study).stderr
    mine = {"leaderboard.csv": "my sums", "paper/my--table.tex": "my table"}
    for name, text in mine.items():
        (out / name).write_text(text)
    (lock := out / "~$leaderboard.csv").touch()
    assert "is open in Excel" in cartella("report", cwd=study).stderr
    lock.unlink()
    assert "and 1 more to" in cartella("report", cwd=study).stderr
    assert {path.read_text() for path in out.glob("set-aside-*/[!.]*")} == set(mine.values())
    assert "norm_f1" in (out / "leaderboard.csv").read_text()
