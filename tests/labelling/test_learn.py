"""`cartella learn` as a user runs it: what it may learn from, and how its system is then scored."""

import json
import pickle
import random
import re
import shutil
from pathlib import Path

import pytest
from forked import run_pytest
from helpers import SECRET, edit, figures, in_process, owner_only, write_jsonl

import cartella
from cartella.errors import UserError
from cartella.labelling.learn import fitting
from cartella.labelling.learn.curve import CurvePoint, expected_gain
from cartella.study.folder import init_study
from cartella.study.gold.notes import Note
from cartella.systems.trained.seen import SeenNotes, apart_from
from cartella.systems.trained.training import folds_by_patient

DOMAIN, LEARNED = "--domain=ward", "--model=learned:extraction"
GOLD, SAVED = Path("fixtures/ward/private/gold.jsonl"), Path("cartella-data/taggers/ward")
CODEBOOK = """
subject = "note di reparto"
language = { code = "it", yes = ["sì"], no = ["no"] }
[fields]
punteggio = { type = "integer", description = "punteggio", range = [0, 999] }
gruppo = { type = "category", description = "gruppo", values = ["primo", "secondo"] }
"""
# It keeps a list of the notes that it is asked, and cannot support its answer to a note with `boh`.
TEACHER = """
import re

def extract(note, codebook):
    with open("asked.txt", "a") as log:
        log.write(note + "\\n")
    value = "998" if "boh" in note else re.search(r"zq (\\d+)", note)[1]
    return {"punteggio": {"value": value, "quote": f"zq {value}"}}
"""


def word_of(patient):
    return "".join(random.Random(patient).choices("bcdfglmnprstvz", k=6))


def row(patient, visit, split):
    """Anyone can learn `punteggio`. Only a patient's own word tells their `gruppo`."""
    score = 100 + 5 * patient + visit
    return {
        "id": f"{patient}-{visit}",
        "group": f"p{patient}",
        "text": f"{word_of(patient)} {SECRET}, letto {score + 400}, zq {score}",
        "fields": {"punteggio": str(score), "gruppo": ["primo", "secondo"][patient % 2]},
        "split": split,
    }


DEV = [row(patient, visit, "dev") for patient in range(20) for visit in range(4)]
TEST = [row(patient, 0, "test") for patient in range(30, 42)]


def learn(*args):
    return in_process("learn", "extraction", *args, DOMAIN, "--no-augment").stdout


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    init_study(folder)
    (folder / GOLD).parent.mkdir(parents=True)
    write_jsonl(folder / GOLD, DEV + TEST)
    (folder / "fixtures/ward/codebook.toml").write_text(CODEBOOK, encoding="utf-8")
    (folder / "fixtures/systems").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, learn()


@pytest.fixture
def study(trained, tmp_path, monkeypatch):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def card(name="extraction"):
    return json.loads((SAVED / name / "card.json").read_text())


def test_it_says_how_it_did_and_what_more_labels_would_bring(trained):
    folder, said = trained
    assert "Cross-validated by patient on 80 dev notes: norm_f1 0." in said
    assert "Most mistakes: gruppo (" in said
    assert re.search(r"Learning curve: .* from 16 notes, .* from 64 notes\. At that rate, 50", said)
    assert SECRET not in said
    files = [path for path in (folder / SAVED / "extraction").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".npz"}
    assert owner_only(*files)


def test_dev_is_scored_by_folds_that_never_saw_the_patient(study):
    values = cartella.extract(
        [note["text"] for note in DEV], domain="ward", model="learned:extraction"
    )
    assert list(values["gruppo"]).count(DEV[0]["fields"]["gruppo"]) > 20, "it learns by heart"
    run_pytest("benchmarks", DOMAIN, LEARNED, "--model=rules")
    score = float(figures(study, "norm_f1")["learned-extraction", "gold"]["value"])
    assert score == pytest.approx(card()["validation_f1"], abs=1e-3)
    assert 0.6 < score < 0.75
    assert "5-fold cross-validation by patient" in (study / "reports/out/methods.html").read_text()


def test_it_is_raced_frozen_and_applied_until_it_is_learnt_again(study, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:9")
    assert (
        "Winner: learned-extraction/gold"
        in in_process("race", "extraction", DOMAIN, LEARNED, "--model=rules").stdout
    )
    assert "frozen as learned-extraction/gold" in in_process("freeze", "extraction", DOMAIN).stdout
    in_process("apply", "extraction", GOLD, "-o", "out.jsonl", DOMAIN)
    scored = in_process("score", "extraction", "--gold", GOLD, "--answers=out.jsonl", DOMAIN).stdout
    assert scored.startswith("12 notes, 0 failed\nNot scored: 80 that the system learnt from.")
    digest = card()["digest"]
    learn("--replace")
    assert card()["digest"] == digest
    write_jsonl(GOLD, DEV[4:] + TEST)
    learn("--replace")
    with pytest.raises(UserError, match="but was frozen with"):
        in_process("apply", "extraction", GOLD, "-o", "again.jsonl", DOMAIN)


@pytest.mark.parametrize("task", ["correction", "extraction", "ner"])
def test_workers_learn_the_same_system_in_whatever_order_they_end(study, monkeypatch, task):
    def all_in_workers(_, same_work, items, jobs):
        for at, item in reversed(list(enumerate(items))):
            work, sent = pickle.loads(pickle.dumps((same_work, item)))
            yield at, work(sent)

    def labelled(note):
        text = note["text"]
        span = {"start": text.index("zq"), "end": len(text), "label": "punteggio"}
        return note | {"corrected": text.replace("zq", "punteggio"), "spans": [span]}

    def learnt(name, *args):
        said = in_process("learn", task, DOMAIN, "--no-augment", f"--name={name}", *args).stdout
        return re.findall("Cross-validated.*|Learning curve: .*", said), card(name)["digest"]

    write_jsonl(GOLD, map(labelled, DEV[::4]))
    lines, digest = learnt("alone", "--jobs=1")
    monkeypatch.setattr(fitting, "on_cores", all_in_workers)
    assert learnt("shared") == (lines, digest)
    assert len(lines) == 2


def test_a_field_that_it_never_learnt_is_named_whenever_a_table_is_made(study):
    codebook = study / "fixtures/ward/codebook.toml"
    codebook.write_text(CODEBOOK + 'nuovo = { type = "condition", description = "nuovo" }\n')
    said = in_process("apply", "extraction", GOLD, "-o", "out.jsonl", DOMAIN, LEARNED).output
    assert "learned:extraction did not learn nuovo. Such a field stays empty" in said
    assert "The codebook has changed since learned:extraction learnt" in said
    with pytest.warns(UserWarning, match="did not learn nuovo|codebook has changed"):
        cartella.extract(["zq 120"], domain="ward", model="learned:extraction")


def test_a_dev_note_that_is_moved_to_test_gets_no_fold(study):
    write_jsonl(GOLD, [note | {"split": "test"} for note in DEV[:4]] + DEV[4:] + TEST)
    output = run_pytest("benchmarks", DOMAIN, LEARNED, "--split=test").stdout
    output.fnmatch_lines(["Not scored, for any system: 4 *a trained system learnt from*"])


def test_a_student_learns_from_its_teacher_but_nothing_of_test_and_nothing_flagged(study):
    (study / "fixtures/systems/oracle.py").write_text(TEACHER)
    edit(study / "fixtures/ward/codebook.toml", "range =", 'synonyms = ["zq"], range =')
    write_jsonl(GOLD, TEST)
    fresh = [row(patient, 0, "") for patient in range(50, 90)]
    fresh[0]["text"] += " boh"
    retyped = TEST[0] | {"text": TEST[0]["text"].upper() + " .", "group": "other"}
    export = [*fresh, retyped, TEST[1], row(32, 1, "")]
    write_jsonl(
        study / "export.jsonl",
        [{key: each[key] for key in ("id", "group", "text")} for each in export],
    )
    said = learn("export.jsonl", "--teacher=system:oracle", "--name=student")
    assert sorted((study / "asked.txt").read_text().splitlines()) == sorted(
        each["text"] for each in fresh
    )
    assert "Left out as flagged or failed" in said
    assert "Not found" not in said
    assert (card("student")["teacher"], card("student")["validation_f1"]) == ("system:oracle", None)
    run_pytest("benchmarks", DOMAIN, "--model=learned:student", "--split=test")
    assert float(figures(study, "norm_precision")["learned-student", "gold"]["value"]) == 1
    assert float(figures(study, "norm_recall")["learned-student", "gold"]["value"]) == 0.5


def test_what_a_teacher_learnt_counts_as_seen_by_its_student(study):
    write_jsonl(
        study / "export.jsonl", [{"text": row(patient, 0, "")["text"]} for patient in range(50, 70)]
    )
    said = learn("export.jsonl", "--teacher=learned:extraction", "--name=student")
    assert "The teacher has seen dev notes" in said
    output = run_pytest("benchmarks", DOMAIN, "-k", "student").stdout
    output.fnmatch_lines(["*learned:student learnt from 80 of the 80 dev notes*"])
    write_jsonl(GOLD, [note | {"split": "test"} for note in DEV[:4]] + DEV[4:])
    with pytest.raises(UserError, match="learnt from 4 notes of today's test split"):
        learn("export.jsonl", "--teacher=learned:extraction", "--name=second")


@pytest.mark.parametrize(
    ("gold", "args", "message"),
    [
        (DEV[:36], ["--name=new"], "too few notes .* 36 dev notes .* of 9 patients"),
        (TEST, ["--name=new"], 'no dev note has "fields"'),
        ([note | {"fields": {}} for note in DEV], ["--name=new"], "nothing to learn from"),
        ([note | {"text": note["text"] + " x" * 32_000} for note in DEV], ["--name=new"], "limit"),
        (DEV, [], "is trained already"),
        (DEV, ["--name=../up"], "cannot be called"),
        (DEV, ["--teacher=rules"], "a teacher needs notes"),
        (DEV, [str(GOLD)], "needs a --teacher"),
    ],
)
def test_a_mistake_gets_a_message_and_nothing_is_saved(study, gold, args, message):
    write_jsonl(GOLD, gold)
    with pytest.raises(UserError, match=message):
        learn(*args)
    assert [path.parent.name for path in SAVED.glob("*/card.json")] == ["extraction"]


@pytest.mark.parametrize(
    ("task", "model", "message"),
    [
        ("extraction", "learned:extractoin", "Did you mean 'extraction'"),
        ("correction", "learned-extraction", "cartella learn correction"),
        ("extraction", "tagger:extraction", "it is called learned:extraction"),
        ("correction", "learned:extraction", "cartella learn correction"),
    ],
)
def test_a_wrong_model_gets_its_fix(study, task, model, message):
    with pytest.raises(UserError, match=message):
        in_process("apply", task, GOLD, "-o", "out.jsonl", DOMAIN, f"--model={model}")


def test_no_text_near_copy_or_patient_of_a_held_out_note_is_learnt_from():
    rng = random.Random(0)
    form = " ".join(word_of(number) for number in range(900, 960))
    first, second, own = (" ".join(word_of(rng.random()) for _ in range(30)) for _ in "abc")
    held_out = [Note("h", f"{first} {second}", group="Rossi"), Note("f", f"{form} 0")]
    on_the_form = [Note(f"form-{number}", f"{form} {number}") for number in range(1, 30)]
    leaks = [
        Note("patient", "altro", group="ROSSI "),
        Note("retyped", f"<p>{first.upper()},</p><p>{second}</p>"),
        Note("typo", f"{first} x {second}"),
        Note("longer", f"{own} {first} {second} {own[::-1]}"),
    ]
    kept = apart_from([*leaks, Note("own", own)], held_out)
    assert [note.id for note in kept] == ["own"]
    assert not any(map(SeenNotes.of(kept).saw, held_out))
    assert apart_from(on_the_form, held_out) == on_the_form


def test_folds_keep_each_patient_whole_and_are_of_one_size():
    notes = [Note(each["id"], each["text"], group=each["group"]) for each in DEV]
    folds = folds_by_patient(notes, 5, 0)
    assert list(map(len, folds)) == [16] * 5
    assert sum(len({note.group for note in fold}) for fold in folds) == 20


def test_the_learning_curve_follows_a_power_law_and_promises_nothing_when_flat():
    points = [CurvePoint(notes, 1 - 2 * notes**-0.5) for notes in (25, 50, 100)]
    assert expected_gain(points, 100) == pytest.approx(0.2 - 2 * 150**-0.5)
    assert expected_gain([CurvePoint(25, 0.9), CurvePoint(50, 0.9), CurvePoint(100, 0.8)], 100) == 0
