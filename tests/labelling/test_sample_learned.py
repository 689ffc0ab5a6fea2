"""`sample` beside trained systems: their doubts choose dev notes, and what they saw is no test."""

import random
from collections import Counter
from pathlib import Path

import pytest
from helpers import in_process, write_jsonl
from served import read_lines, write_csv

from cartella.errors import UserError
from cartella.labelling.sample.doubts import choose_by_doubt
from cartella.labelling.sample.enrolment import SampleNote
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.tasks import Task
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.training import drafting

pytestmark = pytest.mark.usefixtures("clinic")


def prose(seed, words=20):
    dice = random.Random(seed)
    return " ".join("".join(dice.choices("abcdefgh", k=5)) for _ in range(words))


def sampled(rows, *options, header=("id", "paziente", "nota")):
    write_csv("notes.csv", header, rows)
    said = in_process("sample", "notes.csv", "-o", "sample.jsonl", *options).output
    return read_lines("sample.jsonl"), said


def train_on(rows):
    """Save a system that has seen these rows, and has no model."""
    study = Study.find(Path.cwd())
    seen = SeenNotes.of(Note(name, text, group=patient) for name, patient, text, *_ in rows)
    with drafting(study, study.trained_dir("obstetrics") / "pupil", replace=True) as draft:
        card = {"labels": [], "seed": 0, "training_notes": 0, "validation_f1": None}
        draft.write_card(seen, [], kind="quick", task=Task.EXTRACTION, **card)


ROWS = [[f"r{n}", f"p{n // 2}", prose(n, 220 - n)] for n in range(200)]


def test_test_is_drawn_among_the_notes_and_patients_that_no_system_saw():
    train_on(ROWS[:160:2])
    notes, said = sampled(ROWS, "--longest=8", "--random=20")
    assert Counter((note["chosen"], note["split"]) for note in notes) == {
        ("longest", "dev"): 4,
        ("longest", "test"): 4,
        ("random", "dev"): 10,
        ("random", "test"): 10,
    }
    assert min(int(note["id"][1:]) for note in notes if note["split"] == "test") == 160
    assert "Kept out of test: 14 notes whose text or patient learned:pupil learnt from" in said


def test_with_too_few_unseen_notes_all_go_to_test_and_it_says_so():
    train_on(ROWS[:196])
    notes, said = sampled(ROWS, "--random=20")
    tests = {note["id"] for note in notes if note["split"] == "test"}
    assert (len(notes), len(tests)) == (20, 10)
    assert tests > {"r196", "r197", "r198", "r199"}
    assert "test has 6 notes that cannot score learned:pupil" in said


def test_a_seen_note_that_the_export_gives_to_test_is_passed_over():
    rows = [[*row, "test" if n % 4 < 2 else "dev"] for n, row in enumerate(ROWS)]
    header = ["id", "paziente", "nota", "split"]
    before = Counter(note["split"] for note in sampled(rows, "--random=20", header=header)[0])
    train_on(rows[:160])
    notes, _ = sampled(rows, "--random=20", "--replace", header=header)
    tests = [int(note["id"][1:]) for note in notes if note["split"] == "test"]
    assert (len(notes), min(tests) >= 160, len(tests)) == (20, True, before["test"])


def test_a_bare_add_takes_for_dev_what_the_newest_learned_system_doubts():
    known = [f"parto spontaneo, peso {3000 + n} grammi" for n in range(40)]
    gold = [{"id": text, "text": text, "corrected": text} for text in known[:12]]
    gold.append(
        {"id": "t", "text": "cesareo", "corrected": "cesareo", "split": "test", "group": "t"}
    )
    write_jsonl(Path("fixtures/obstetrics/private/gold.jsonl"), gold)
    for name in ("old", "new"):
        in_process("learn", "correction", f"--name={name}")
    rows = [[f"n{n}", f"p{n}", text] for n, text in enumerate(known)]
    rows += [["odd", "q", "prto sptn, nnto vivc"], ["tied", "t", "tglio csreo urgt, mschio"]]
    options = ["--add", "--task=correction"]
    notes, said = sampled(rows, *options, "--doubted=1", "--model=learned:old")
    assert [(note["id"], note["split"], note["chosen"]) for note in notes] == [
        ("odd", "dev", "doubted")
    ]
    assert "learned:old read 29 notes" in said
    notes, said = sampled([*rows, ["later", "r", "lcrz di prmo grdo"]], *options)
    assert "learned:new read 29 notes" in said
    assert "later" in [note["id"] for note in notes if note["batch"] == 2]


def test_a_batch_is_not_one_patient_one_wording_or_the_longest_notes():
    doubts = {
        ("first", "a", prose(1)): 3.0,
        ("same patient", "a", prose(2)): 2.9,
        ("same wording", "b", " 7 ".join(prose(1).split()[:15])): 2.8,
        ("long", "c", prose(3, 200)): 5.0,
        ("second", "d", prose(4)): 1.0,
        ("sure", "e", prose(5)): 0.0,
    }
    notes = [SampleNote(name, text, patient) for name, patient, text in doubts]
    order = [notes[at].id for at in choose_by_doubt(notes, list(doubts.values()), 6)]
    assert order == ["first", "second", "long", "same patient", "same wording"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task=correction"], "for correction, and obstetrics has none.*learn correction"),
        (["--model=gemma3:4b"], "--model names none"),
        (["--model=learned:pupil", "--model=rules"], "takes one --model"),
    ],
)
def test_doubted_needs_one_learned_system_of_the_task(options, message):
    train_on(ROWS[:2])
    with pytest.raises(UserError, match=message):
        sampled(ROWS, "--add", "--doubted=5", *options)
