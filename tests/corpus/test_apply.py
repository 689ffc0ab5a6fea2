"""`cartella apply`, and the same from Python."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import FORMATS, NOTES, SECRET, cartella, edit, many_notes, owner_only, write_jsonl
from standin import said

from cartella.corpus import apply
from cartella.errors import UserError

MODEL = ["--model=gemma3:4b", "--prompt=basic"]
FROZEN = "benchmarks/frozen/obstetrics/extraction.json"


@pytest.fixture
def run(study):
    write_jsonl(study / "notes.jsonl", NOTES)
    return lambda *args: cartella("apply", "extraction", "notes.jsonl", "-o", "out.jsonl", *args)


def rows(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def test_with_nothing_named_the_rules_answer_anywhere(tmp_path):
    lines = [
        '{"N": 12345678901234567890, "Nota ": "f peso3180\\u2028ph 7,2 ph 7,3"}',
        "",
        '{"N": "007", "Nota ": null}',
        json.dumps({"N": "007", "Nota ": "x" * 100_001}),
    ]
    (tmp_path / "in.jsonl").write_text("\r\n".join(lines), encoding="utf-16")
    options = ["--id-column=N", "--text-column=nota"]
    done = cartella("apply", "extraction", "in.jsonl", "-o", "a/out.jsonl", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    nothing = {"id": "007", "fields": {}, "evidence": {}, "flags": []}
    assert rows(tmp_path / "a/out.jsonl") == [
        {
            "id": 12345678901234567890,
            "status": "ok",
            "fields": {"pH": "7.2", "peso_neonato": "3.180", "sesso": "F"},
            "evidence": {"pH": [14, 17], "peso_neonato": [6, 10], "sesso": [0, 1]},
            "flags": ["conflict: pH=7.2 | 7.3"],
        },
        nothing | {"status": "ok"},
        nothing | {"status": "note_too_long"},
    ]
    assert "Using the rules, since no choice is frozen" in done.stdout
    assert "3 notes: 1 failed, 1 flagged, 1 with no flag" in done.stdout
    assert re.search(r"note_too_long +1 +4\n", done.stdout)
    assert owner_only(tmp_path / "a/out.jsonl")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "in.jsonl"]


def test_its_answers_can_be_scored(run):
    assert cartella("apply", "correction", "notes.jsonl", "-o", "out.jsonl").returncode == 0
    scored = cartella("score", "correction", "--gold=notes.jsonl", "--answers=out.jsonl", "--json")
    assert json.loads(scored.stdout)["metrics"]["word_f1"]["value"] == 1


def test_it_shares_the_benchmarks_store_and_withholds_what_is_invented(run, bench, server):
    server.answer = lambda note, _: said(json.dumps(note["fields"] | {"pH": "7.30"}))
    bench("--notes=3", prompts=["basic"])
    server.asked.clear()
    done = run(*MODEL)
    assert (done.returncode, len(server.asked), server.loaded) == (0, 1, set())
    assert [row["flags"] for row in rows()] == [["not_in_note: pH=7.30"]] * 4
    assert rows()[0]["fields"] == NOTES[0]["fields"] | {"dottore": SECRET.title()}
    assert SECRET not in (done.stdout + done.stderr).lower()


def test_a_lost_note_fails_and_only_it_is_asked_again(run, server):
    server.answer = lambda note, r: (500, {}) if note is NOTES[1] else server.perfect(note, r)
    done = run(*MODEL)
    assert (done.returncode, "HTTP 500" in done.stdout) == (1, True)
    assert [row["status"] for row in rows()] == ["ok", "server_error", "ok", "ok"]
    server.answer = server.perfect
    server.asked.clear()
    assert (run(*MODEL).returncode, len(server.asked)) == (0, 1)


def test_it_runs_the_frozen_choice_as_pinned_or_refuses(run, bench, study, server):
    server.notes = many_notes(4) + many_notes(2, "test") + NOTES
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", server.notes[:6])
    bench(prompts=["basic"])
    assert cartella("freeze", "--model=gemma3:4b").returncode == 0
    roster = study / "fixtures/models.toml"
    edit(roster, 'tag = "gemma3:4b"', 'tag = "gemma3:4b"\noptions.temperature = 0.9')
    assert "Using the frozen choice, gemma3-4b/basic: applied_norm_f1 1.000" in run().stdout
    assert server.asked[-1][1]["options"]["temperature"] == 0

    server.models["gemma3:4b"]["digest"] = "e" * 64
    assert "was frozen with aaaaaaaaaaaa" in run().stderr
    edit(study / "fixtures/obstetrics/cues.toml", 'labels = ["apgar"]', 'labels = ["apgar", "a"]')
    done = run()
    assert (done.returncode, "its lexicon changed" in done.stderr) == (2, True)
    assert run("--model=rules").returncode == 0


def test_the_rules_can_be_frozen(run, bench, study, server):
    write_jsonl(
        study / "fixtures/obstetrics/private/gold.jsonl", many_notes(4) + many_notes(2, "test")
    )
    assert "Winner: rules/lexer" in cartella("race", "extraction", "--model=rules").stdout
    assert cartella("freeze").returncode == 0
    assert ("Using the frozen choice, the rules" in run().stdout, server.seen) == (True, [])


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_frozen_choice_applies(run, study, server, version):
    formats, domain = FORMATS, study / "fixtures/obstetrics"
    shutil.copy(formats / "codebook-1.toml", domain / "codebook.toml")
    for name in ("examples.jsonl", "cues.toml", "vocabulary.toml", "glossary.toml"):
        (domain / name).unlink()
    (study / "prompts/extraction/basic.j2").write_text("Bare {{ note }}")
    (study / FROZEN).parent.mkdir(parents=True)
    shutil.copy(formats / f"frozen-{version}.json", study / FROZEN)
    done = run()
    assert (done.returncode, "the frozen choice, gemma3-4b/basic" in done.stdout) == (0, True)
    assert rows()[0]["fields"]["codice_ambulatoriale"] == "01"


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ('{"id": 1, "referto": "a"}', [], "--text-column. Its columns: id, referto."),
        ('{"id": 1, "text": "a"}\n{"text": "a"}', [], "row 2: has no key 'id'"),
        ('{"id": 1, "text": ["a"]}', [], "must be text"),
        ('{"id": 1, "text": "\\ud800"}', [], "half of a"),
        ('{"id": 1, "text": "a', [], "not valid JSON"),
        ("", [], "holds no notes"),
        (None, ["-o", "notes.jsonl"], "is the input"),
        (None, ["-o", "fixtures/obstetrics/gold.jsonl"], "holds other data"),
        (None, ["-o", "notes.jsonl/out.jsonl"], "cannot be written"),
        (None, ["-o", "out.xls"], "must end in .csv or"),
        (None, ["--decimal-comma"], "Drop --decimal-comma"),
        (None, ["--jobs=0"], "from 1 to 256"),
        (None, ["--id-column=n"], "has no column 'n', which --id-column names"),
        (None, ["--prompt=few_shot"], "unknown extraction prompt"),
        (None, ["--model=rules"], "take no --prompt"),
        (None, ["--model=qwen3:8b"], "ollama pull qwen3:8b"),
    ],
)
def test_a_mistake_is_met_before_any_note_is_sent(run, study, server, content, options, words):
    if content is not None:
        (study / "notes.jsonl").write_text(content)
    done = run(*MODEL, *options)
    assert (done.returncode, server.asked, (study / "out.jsonl").exists()) == (2, [], False)
    assert words in done.stderr


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("")])
def test_a_study_with_no_cue_lists_gets_no_silently_empty_table(run, study, lose):
    lose(study / "fixtures/obstetrics/cues.toml")
    done = run()
    assert (done.returncode, "it has no cue lists" in done.stderr) == (2, True)


@pytest.mark.usefixtures("study")
def test_python_takes_a_column_and_refuses_a_table():
    table = pd.DataFrame({"text": ["ph 7,2", None]})
    assert [answer.fields for answer in apply("extraction", table["text"])] == [{"pH": "7.2"}, {}]
    for notes in (table, {"a": "ps"}, {"ps"}, None, ["ps", 3]):
        with pytest.raises(UserError, match="is of type"):
            apply("extraction", notes)
