"""`--model system:NAME`: a user's own function, through every door."""

import json
from datetime import date, datetime
from decimal import Decimal
from textwrap import dedent

import numpy as np
import pytest
from codebooks import add_domain
from drug_lists import DRUGS
from helpers import NOTES, SECRET, cartella, edit, figures, many_notes, write_jsonl

from cartella.corpus import apply
from cartella.errors import UserError
from cartella.labelling.annotate.queues import load_suggestions
from cartella.study.codebook import Codebook, normalise
from cartella.study.folder import Study
from cartella.study.tasks import Task
from cartella.systems.own import OwnCode, as_json, quoted_values

MINE, ROW = "--model=system:mine", ("system-mine", "extract")
# It is right on NOTES, and notes each call in calls.txt.
CODE = """
from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from _ward import weight_in


@dataclass
class Found:
    value: object
    quote: str | None = None


def extract(note, codebook):
    with open("calls.txt", "a") as calls:
        calls.write("x")
    if Path("broken.txt").exists() and note.startswith("02"):
        raise KeyError(note)
    if Path("silent.txt").exists():
        return {}
    grams = weight_in(note)
    return {
        "codice_ambulatoriale": note[:2],
        "dottore": vars(Found(re.search(r"dr (\\w+)", note)[1])),
        "tipologia_parto": {"value": "spontaneo", "quote": "ps"},
        "peso_neonato": {"value": int(grams) / 1000, "quote": f"peso{grams}"},
    }
"""
WARD = "import re\n\ndef weight_in(note):\n    return re.search('peso([0-9]+)', note)[1]\n"


@pytest.fixture
def mine(study):
    folder = study / "fixtures/systems"
    folder.mkdir()
    (folder / "_ward.py").write_text(WARD)
    (folder / "mine.py").write_text(CODE)
    return folder / "mine.py"


@pytest.fixture
def run(bench, mine):
    return lambda *args: bench(*args, models=["system:mine"], prompts=())


def calls(study):
    """Since it was last asked."""
    path = study / "calls.txt"
    count = len(path.read_text()) if path.exists() else 0
    path.unlink(missing_ok=True)
    return count


def test_it_is_a_row_like_any_other_and_needs_no_server(study, server, run):
    done = run()
    done.assert_outcomes(passed=1, skipped=1)
    done.stdout.fnmatch_lines(["system-mine*extract*1.000*"])
    assert (calls(study), server.seen) == (4, [])
    assert "fixtures/systems/mine.py" in (study / "reports/out/methods.html").read_text()
    (study / "fixtures/obstetrics/private/gold.jsonl").write_text(
        "".join(json.dumps(note | {"fields": {"dottore": "Bianchi"}}) + "\n" for note in NOTES)
    )
    assert cartella("report").returncode == 0
    assert float(figures(study, "norm_f1")[ROW]["value"]) == 0
    assert calls(study) == 0


def test_its_time_is_ranked_with_a_model_on_the_same_machine(bench, mine):
    shown = bench(MINE, prompts=["basic"]).stdout.str()
    assert ("system-mine" in shown, "gemma3-4b" in shown) == (True, True)
    assert "other hardware" not in shown


def test_it_is_picked_up_unless_its_name_starts_with_an_underscore(bench, mine):
    for selection in (["-m", "system"], ["-k", "system-"]):
        listed = bench("--collect-only", "-q", *selection, models=(), prompts=()).stdout.str()
        assert listed.count("system-mine-extract") == 1
        assert "_ward" not in listed


def test_every_run_calls_it_afresh_so_the_gate_sees_a_changed_data_file(study, run):
    assert run("--save-baseline").ret == 0
    assert run("--gate", "--changed").ret == 0
    assert calls(study) == 8
    (study / "silent.txt").touch()
    assert run("--gate", "--changed").ret == 1


def test_with_cache_it_is_called_again_only_where_it_failed_or_its_code_changed(study, mine, run):
    mine.write_text(f"{CODE}\nCACHE = True\n")
    (study / "broken.txt").touch()
    failed = run().stdout.str()
    assert failed.count("fixtures/systems/mine.py, line 21: `extract` raised KeyError") == 1
    assert ("system_error" in failed, SECRET in failed, calls(study)) == (True, False, 4)
    (study / "broken.txt").unlink()
    assert (run("--save-baseline").ret, calls(study)) == (0, 1)
    assert (run().ret, calls(study)) == (0, 0)
    assert "unchanged since its baseline" in run("--gate", "--changed", "-rs").stdout.str()
    (mine.parent / "_ward.py").write_text(f"{WARD}# edited\n")
    assert "edited since" in cartella("report").stderr
    assert (run("--gate", "--changed").ret, calls(study)) == (0, 4)


def test_it_is_raced_frozen_and_applied_until_its_code_changes(study, mine):
    gold = study / "fixtures/obstetrics/private/gold.jsonl"
    write_jsonl(gold, [*NOTES, *many_notes(3, "test")])
    notes = write_jsonl(study / "notes.jsonl", [{"id": 1, "text": NOTES[1]["text"]}])
    assert cartella("race", "extraction", MINE).returncode == 0
    assert cartella("freeze", "extraction", MINE).returncode == 0
    applied = cartella("apply", "extraction", notes, "-o", "out.jsonl")
    assert (applied.returncode, "system:mine" in applied.stdout + applied.stderr) == (0, True)
    record = json.loads((study / "out.jsonl.provenance.json").read_text())
    pinned = json.loads((study / "benchmarks/frozen/obstetrics/extraction.json").read_text())
    assert record["system"]["fingerprint"] == pinned["choice"]["pin"]["fingerprint"]
    edit(mine, "note[:2]", "note[:3]")
    assert cartella("race", "extraction", MINE).returncode == 0
    assert "code or word list has changed" in (study / "reports/out/leaderboard.html").read_text()
    refused = cartella("apply", "extraction", notes, "-o", "out.jsonl")
    assert (refused.returncode, "changed since it was frozen" in refused.stderr) == (2, True)


def test_a_frozen_choice_pins_the_data_files_beside_the_code(study, mine):
    (words := mine.parent / "words.txt").write_text("peso")
    before = OwnCode.read(Study.find(study), "mine").digest
    apply("extraction", ["ps"], model="system:mine")
    assert OwnCode.read(Study.find(study), "mine").digest == before
    words.write_text("peso\npn")
    assert OwnCode.read(Study.find(study), "mine").digest != before


def test_from_python_an_edited_sibling_is_imported_again(study, mine):
    texts = [NOTES[0]["text"], "nulla", None]
    good, failed, empty = apply("extraction", texts, model="system:mine")
    assert (good.fields["dottore"].lower(), good.values[0].by) == (SECRET, "system")
    assert (failed.status, empty.status) == ("system_error", "ok")
    assert "_ward.py, line 4" in failed.replies[0].problem
    edit(mine.parent / "_ward.py", "[1]", "[2]")
    assert apply("extraction", texts[:1], model="system:mine")[0].failed


def test_a_system_may_have_the_name_of_a_package_that_it_imports(study, mine):
    code = "import colorsys\ndef extract(note, _):\n    colorsys.rgb_to_hsv\n    return {}\n"
    (mine.parent / "colorsys.py").write_text(code)
    assert not apply("extraction", ["ps"], model="system:colorsys")[0].failed


def returning(expression):
    return f"def extract(note, codebook):\n    return {expression}\n"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import no_such_package", "mine.py, line 1: ModuleNotFoundError.*no_such_package"),
        ("\ndef extract(:", "mine.py, line 2: is not valid Python"),
        ("import sys; sys.exit(0)", "line 1: SystemExit while it was imported"),
        ("x = 1", "has no function `extract"),
        ("def extract(note): ...", "must take two arguments"),
        ("CACHE = 1 > 0", "CACHE must be set once"),
        (returning("__import__('sys').exit(note)"), "line 2: `extract` called sys.exit"),
        (returning("None"), "returned None. It must return a dict"),
        (returning("{'dotore': 'x'}"), "unknown field. Did you mean 'dottore'"),
        (returning("{note: 'x'}"), "unknown field. It must"),
        (returning("{'dottore': [{'nome': note}]}"), "a list for dottore"),
        (returning("{'dottore': {'text': note}}"), 'no "value" for dottore'),
        (returning("{'dottore': {'value': note, 'quote': (0, 2)}}"), '"quote" of dottore'),
        (returning("{'dottore': note.encode()}"), "type bytes for dottore"),
    ],
)
def test_a_mistake_in_it_gets_one_message(study, mine, code, said):
    mine.write_text(dedent(code))
    with pytest.raises(UserError, match=said) as raised:
        apply("extraction", [NOTES[0]["text"]], model="system:mine")
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("task", "call", "said"),
    [
        ("extraction", {"model": "system:mien"}, "Did you mean 'mine'"),
        ("extraction", {"model": "system:"}, "lacks a name"),
        ("extraction", {"model": "system:mine", "prompt": "basic"}, "mine takes no --prompt"),
        ("correction", {"model": "system:mine"}, "cannot do correction"),
    ],
)
def test_a_mistake_in_naming_it_gets_one_message(study, mine, task, call, said):
    with pytest.raises(UserError, match=said):
        apply(task, ["ps"], **call)


def test_its_answers_can_be_suggested_to_an_annotator(study, mine):
    found, text = Study.find(study), NOTES[0]["text"]
    offered = load_suggestions(
        found, found.domain("obstetrics"), "system:mine", None, list(Task), [text]
    )
    assert SECRET in str(offered.values(Task.EXTRACTION, text)).lower()
    assert offered.values(Task.CORRECTION, text) == {}


def test_doctor_imports_each_one(server, mine):
    (mine.parent / "other.py").write_text("import no_such_package")
    said = cartella("doctor").stdout
    assert "system:mine imports" in said
    assert "other.py, line 1: ModuleNotFoundError" in said


FIELDS = {
    "count": {"type": "number", "description": "", "range": [100, 1e6]},
    "age": {"type": "integer", "description": ""},
    "fever": {"type": "condition", "description": ""},
    "day": {"type": "date", "description": ""},
}


@pytest.mark.parametrize(
    ("name", "value", "normal"),
    [
        ("age", 54.0, 54),
        ("age", np.int64(0), 0),
        ("count", 1e5, 100_000),
        ("count", 1e-7, Decimal("0.0000001")),
        ("count", Decimal("1E+3"), 1000),
        ("count", 3.125, Decimal("3.125")),
        ("count", -3.125, Decimal("-3.125")),
        ("count", "3.125", 3125),
        ("count", np.float32(107.28), Decimal("107.28")),
        ("count", 0.1 + 0.2, Decimal("0.3")),
        ("fever", True, True),
        ("fever", np.False_, False),
        ("day", date(2020, 3, 4), date(2020, 3, 4)),
        ("day", datetime(2020, 3, 4, 23, 30), date(2020, 3, 4)),  # noqa: DTZ001
        ("day", np.datetime64("2020-03-04T10:00:00.000000000"), date(2020, 3, 4)),
        *(
            ("count", nothing, None)
            for nothing in (None, " ", np.nan, Decimal("NaN"), np.datetime64("NaT"), {})
        ),
    ],
)
def test_a_value_is_read_as_python_means_it(name, value, normal):
    codebook = Codebook.model_validate({"subject": "x", "fields": FIELDS})
    read = quoted_values(as_json({name: value}, codebook), codebook)
    expected = [] if normal is None else [normal]
    assert [normalise(codebook, name, quoted.value) for quoted in read.values()] == expected


def test_it_may_return_a_list_of_records(study, mine):
    add_domain(study, DRUGS)
    dose = {"value": "5 mg", "quote": "5 mg"}
    mine.write_text(returning({"farmaci": [{"nome": "ramipril", "dose": dose}, "warfarin"]}))
    (answer,) = apply("extraction", ["Assume Ramipril 5 mg."], model="system:mine", domain="own")
    assert answer.fields == {"farmaci": [{"nome": "ramipril", "dose": "5 mg"}]}
    assert answer.evidence == {"farmaci": [{"nome": (7, 15), "dose": (16, 20)}]}
    assert list(map(str, answer.flags)) == ["not_in_note: farmaci=warfarin"]
