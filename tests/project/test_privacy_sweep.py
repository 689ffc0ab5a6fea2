"""Every command, on good and failing paths: SECRET is only where docs/privacy.md says it is."""

import base64
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
import typer
from helpers import ROOT, SECRET, edit
from offline import REFUSALS
from planted import (
    BENCH,
    DRILLDOWN,
    LOUD,
    MODEL,
    NOTES,
    PRIVATE,
    STORE,
    as_csv,
    as_lines,
    ollama_quotes,
    planted,
    quote_notes,
)
from served import Person
from standin import said
from watched import holds_secret

from cartella.analysis.downstream import splits
from cartella.analysis.downstream.experiment import CLASSIFIERS
from cartella.cli import app
from cartella.files.tables.writing import write_table

HEART = "--domain cardiology"
ANAMNESES = [
    {
        "id": f"{SECRET}-{n}",
        "split": "test" if n % 2 else "dev",
        "text": f"Ha diabete {SECRET}. FE {30 + n}%.",
        "spans": [[3, 11 + len(SECRET), "DB"]],
        "fields": {"DB": "present", "EF": str(30 + n)},
    }
    for n in range(24)
]
# Each line is run, and each file named after it must hold SECRET. No other may.
SWEEPS = {
    "choosing": (
        [
            "init again",
            "doctor",
            f"race extraction {MODEL} --prompt basic --notes 4",
            f"freeze extraction {MODEL} --notes 4",
            "report --drill gemma3-4b/basic",
            "apply extraction notes.csv -o frozen.csv",
        ],
        [STORE, DRILLDOWN, "frozen.csv"],
    ),
    "tables": (
        [
            "apply extraction notes.csv -o values.xlsx",
            "apply extraction notes.csv -o new/values.parquet",
            "apply extraction notes.csv -o values.jsonl",
            f"apply correction notes.csv -o corrected.tsv {MODEL} --prompt few_shot",
            f"score extraction --gold {PRIVATE}/gold.jsonl --answers values.xlsx "
            "--mismatches m.csv",
            f"score correction --gold {PRIVATE}/gold.jsonl --answers corrected.tsv --json",
            f"compare extraction --gold {PRIVATE}/gold.jsonl values.jsonl new/values.parquet",
        ],
        [STORE, "values.xlsx", "new/values.parquet", "values.jsonl", "corrected.tsv", "m.csv"],
    ),
    "dataset": (
        [
            "codebook fields.csv --domain ward",
            "apply extraction notes.csv -o values.csv --domain ward --model rules",
            "dataset values.csv -o study.sav",
            "dataset values.csv -o study.xlsx --by id",
        ],
        ["values.csv"],
    ),
    "surveys": (
        [
            "explore notes.csv",
            "subgroups notes.csv -o groups.html --table groups.xlsx",
        ],
        [".cartella/explore.html", "groups.xlsx"],
    ),
    "taggers": (
        [
            f"ner config {HEART} -o labels.xml",
            "ner export fixtures/cardiology/private/gold.jsonl -o tasks.json --model rules",
            "ner export fixtures/cardiology/private/gold.jsonl -o gold.iob2",
            "ner import tasks.json -o imported.jsonl",
            f"ner train dictionary {HEART}",
            f"ner evaluate dictionary gold.iob2 {HEART}",
            "ner list",
            f"apply ner imported.jsonl -o spans.csv {HEART} --model tagger:dictionary",
            f"downstream {HEART} --outcomes outcomes.csv --jobs 1",
        ],
        [
            *("tasks.json", "gold.iob2", "imported.jsonl", "spans.csv"),
            "cartella-data/taggers/cardiology/dictionary/dictionary.json",
        ],
    ),
    "learn": (
        [
            "learn extraction --no-augment",
            "apply extraction notes.csv -o values.csv --model learned:extraction",
        ],
        [
            "values.csv",
            *(
                f"cartella-data/taggers/obstetrics/extraction/{fold}habits.json"
                for fold in ("", *(f"fold-{number}/" for number in range(1, 6)))
            ),
        ],
    ),
}
LABELLING = [
    "sample fresh.csv --longest 1 --random 3 -o sample.jsonl",
    "annotate fresh.csv --no-browser --suggest rules",
    "apply extraction fresh.csv -o values.csv",
    "review values.csv --no-browser",
]
# They need torch, and are watched in tests/encoders/.
WITH_ENCODERS = {"topics": "test_topics.py", "similar": "test_similar.py"}
# One for each way in which a file is read: as notes, spans, gold, answers and outcomes.
READERS = [
    "ner export {} -o out.json",
    "ner import {} -o out.jsonl",
    "score extraction --gold {0} --answers {0}",
    f"score extraction --gold {PRIVATE}/gold.jsonl --answers {{}} --subset",
    f"downstream {HEART} --outcomes {{}}",
]
OTHER_READERS = [
    "apply extraction {} -o out.csv",
    "explore {}",
    "dataset {} -o out.sav --domain obstetrics",
    "subgroups notes.csv --values {}",
    "sample {}",
    "annotate {} --no-browser",
    "review {} --no-browser",
    f"ner train dictionary {HEART} --data {{}}",
    "compare extraction --gold {0} {0} {0}",
]


def one_row(**changes):
    return as_lines(NOTES[0] | changes)


def one_task(**value):
    result = [{"type": "labels", "value": {"start": 0, "end": 2, "labels": ["DB"]} | value}]
    task = {"data": {"text": f"ha {SECRET}", "id": SECRET}, "annotations": [{"result": result}]}
    return json.dumps([task])


BROKEN = {
    "cut.jsonl": one_row()[:-20],
    "twice.jsonl": one_row() + one_row(text=SECRET),
    "types.jsonl": one_row(text=[SECRET], id={SECRET: SECRET}),
    "split.jsonl": one_row(split=SECRET),
    "version.jsonl": one_row(version=SECRET),
    "values.jsonl": one_row(fields={"pH": SECRET, "sesso": [SECRET]}),
    "value.jsonl": one_row(fields={"pH": SECRET}),
    "status.jsonl": one_row(status=f"no reply for {SECRET}"),
    "flags.jsonl": one_row(flags=[SECRET], evidence={"pH": SECRET}),
    "spans.jsonl": one_row(spans=[{"start": 0, "end": 2, "label": "DB", "text": SECRET}]),
    "bare.jsonl": json.dumps(SECRET),
    "quote.csv": f'id,text\n{SECRET},"ps {SECRET}\n',
    "ragged.csv": f"id,text\n{SECRET},ps,{SECRET},{SECRET}\n",
    "headless.csv": as_csv([note["id"], note["text"]] for note in NOTES[:3]),
    "outcomes.tsv": "id\toutcome\n"
    + "".join(f"{SECRET}-{n}\t{SECRET} {n % 3}\n" for n in range(9)),
    "nul.csv": f"id,text\n{SECRET},\0{SECRET}\n",
    "text.xlsx": f"PK {SECRET}",
    "text.parquet": f"PAR1 {SECRET}",
    "tags.iob2": f"ha\tO\n{SECRET}\t{SECRET}\n",
    "quoted.json": one_task(text=SECRET),
    "offsets.json": one_task(start=SECRET),
}


@pytest.fixture
def watch(tmp_path, server):
    server.notes = NOTES
    with planted(tmp_path) as own:
        own.give("fixtures/cardiology/private/gold.jsonl", as_lines(*ANAMNESES))
        outcomes = ([note["id"], at % 3 == 0] for at, note in enumerate(ANAMNESES))
        own.give("fields.csv", "nome;tipo\ndottore;cognome\nph;numero\n")
        own.give("outcomes.csv", as_csv([["id", "outcome"], *outcomes]))
        yield own


def commands(group):
    for name, command in group.commands.items():
        yield from (
            (f"{name} {sub}" for sub in commands(command))
            if hasattr(command, "commands")
            else [name]
        )


def test_no_command_is_left_out():
    lines = [*LABELLING, *(line for lines, _ in SWEEPS.values() for line in lines)]
    for name, module in WITH_ENCODERS.items():
        source = (ROOT / "tests/encoders" / module).read_text(encoding="utf-8")
        lines += re.findall(rf'watch\.run\(f?"({name} .*)"', source)
    every = commands(typer.main.get_command(app))
    assert [
        name for name in every if not any(f"{at} ".startswith(f"{name} ") for at in lines)
    ] == []


@pytest.mark.parametrize("name", SWEEPS)
def test_good_paths(watch, monkeypatch, name):
    monkeypatch.setattr(splits, "SPLITS", 2)
    for key, classifier in CLASSIFIERS.items():
        grid = {
            part: [2] if part == classifier.trees else classifier.grid[part][:1]
            for part in classifier.grid
        }
        monkeypatch.setitem(CLASSIFIERS, key, replace(classifier, grid=grid))
    lines, holders = SWEEPS[name]
    for line in lines:
        watch.run(line)
    named = re.findall(r"-o (\S+\.html)", " ".join(lines))
    watch.check(*holders, derived=named)


class Page(httpx.Client):
    """With replies like those of Flask's test client."""

    def post(self, *args, **options):
        reply = super().post(*args, **options)
        reply.json = reply.is_success and reply.json()
        return reply


def test_labelling(watch, serve):
    watch.give("fresh.csv", as_csv([["id", "text"], *([n["id"], n["corrected"]] for n in NOTES)]))
    queues = {"annotate": "label", "review": "audit"}
    for line in LABELLING:
        if not (queue := queues.get(line.split()[0])):
            watch.run(line)
            continue
        served = serve(*line.split())
        with Page(base_url=served.origin, trust_env=False) as page:
            assert SECRET not in page.post("/api/open", json={"who": "Anna", "queue": queue}).text
            served.admit(page)
            assert SECRET in str((person := Person(page, "Anna", queue)).open())
            assert page.post("/api/save", json={"edits": SECRET}).status_code == 400
            assert not person.confirm("extraction", pH=SECRET)
            assert person.confirm("extraction", pH="7.2", dottore=SECRET)
        watch.heard(served.stop())
    watch.run("review values.csv --to-gold")
    labels = [f"{PRIVATE}/labels.sqlite", f"{PRIVATE}/annotated.jsonl", "sample.jsonl"]
    labels.append(f"{PRIVATE}/reviewed.jsonl")
    [copy] = watch.study.glob("cartella-data/reviews/*/*.sqlite")
    decisions = ["values.csv.review.sqlite", str(copy.relative_to(watch.study))]
    watch.check(*labels, "values.csv", *decisions)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_not_quoted(watch, name):
    watch.give(name, BROKEN[name])
    told = [watch.run(line.format(name), code=None) for line in READERS]
    assert any(f"cartella: {name}" in message for message in told)
    # A file that is wrong for one command may be right for another.
    watch.check(*watch.holders() & {"out.json", "out.jsonl"})


def test_every_door_refuses_a_broken_file_without_quoting_it(watch):
    watch.give("cut.jsonl", BROKEN["cut.jsonl"])
    for line in OTHER_READERS:
        assert "cartella: cut.jsonl" in watch.run(line.format("cut.jsonl"), code=2)
    watch.give(f"{PRIVATE}/gold.jsonl", BROKEN["types.jsonl"])
    told = [watch.run("doctor", code=1), watch.run(f"race extraction {MODEL}", code=2)]
    assert all(
        "gold.jsonl, row 1" in message for message in [*told, watch.fork(f"{BENCH} {LOUD}", 2)]
    )
    watch.check()


def test_a_server_that_quotes_the_note(watch, server):
    quote_notes(server, ollama_quotes)
    watch.run(f"apply extraction notes.csv -o out.csv {MODEL} --prompt basic", code=1)
    watch.run(f"race extraction {MODEL} --prompt basic", code=None)
    watch.run(f"sample notes.csv --disagreed 2 {MODEL}", code=None)
    watch.fork(f"{BENCH} --prompt basic --notes 16 {LOUD}", code=1)
    watch.check(STORE, DRILLDOWN, "out.csv")


def test_baselines_and_the_gate(watch, server):
    edit(watch.study / "metrics/correction.py", "max_failures", "max_drop=0.05, max_failures")
    watch.fork(f"{BENCH} --save-baseline {LOUD}", code=0)
    assert list(watch.study.glob("benchmarks/baselines/**/*.json"))
    server.models["gemma3:4b"]["digest"] = "b" * 64
    server.answer = lambda *_: said(SECRET)
    assert "word_f1" in watch.fork(f"{BENCH} --gate {LOUD}", code=1)
    assert (watch.study / "reports/out/gate.md").exists()
    watch.check(STORE, DRILLDOWN)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("return {'dottore': {'value': note.split()[-1], 'quote': note}}", 0),
        ("raise ValueError(note)", 1),
        ("raise SystemExit(note)", 2),
        ("return {note: note}", 2),
    ],
)
def test_a_system_of_the_users_own(watch, body, code):
    (watch.study / "fixtures/systems").mkdir()
    watch.give("fixtures/systems/mine.py", f"def extract(note, codebook):\n    {body}\n")
    mine = "--model system:mine"
    watch.run(f"apply extraction notes.csv -o out.csv {mine}", code=code)
    watch.run(f"race extraction {mine} --notes 4", code=None)
    watch.run(f"sample notes.csv --disagreed 2 {mine}", code=None)
    watch.fork(f"{BENCH} {mine} -m system --save-baseline {LOUD}", code=2 if code == 2 else 0)
    watch.check(*watch.holders() & {STORE, DRILLDOWN, "out.csv", f"{PRIVATE}/labels.sqlite"})


def crash_in(module, name, wrap=""):
    """Lines for a study's own file, which make the engine fail with a note in the message."""
    note = f"open('{PRIVATE}/gold.jsonl').readline()"
    return f"\nimport {module}\n{module}.{name} = {wrap}(lambda *_, n={note}, **__: {{}}[n])\n"


CARD = "metrics/correction.py"
# What to add to which file; then pytest's other options, and its exit code.
CRASHES = {
    "a metric": (CARD, "SCORECARD.metrics.append(lambda note, *_: {}[note.text])", "", 2),
    "a prompt": ("prompts/correction/basic_ita.j2", "{{ {}[note] if 'dr' in note }}", "", 2),
    "a page": ("reports/drilldown.html.j2", "{{ {}[data | string].x }}", "", 2),
    "the engine": (CARD, crash_in("cartella.study.prompts", "Prompts.messages"), "", 1),
    "the report": (CARD, crash_in("cartella.benchmark.report.build", "build_report"), "", 3),
    "the gate": (CARD, crash_in("cartella.benchmark.gate.verdict", "judge_run"), "--gate", 3),
    "collection": (
        "conftest.py",
        crash_in("cartella.study.domain", "Domain.gold", "property"),
        "--model rules",
        2,
    ),
}


def crash(watch, place):
    name, lines, *rest = CRASHES[place]
    with (watch.study / name).open("a", encoding="utf-8") as file:
        file.write(lines)
    return rest


@pytest.mark.parametrize("place", CRASHES)
def test_a_crash_in_the_benchmark(watch, place):
    options, code = crash(watch, place)
    assert re.search("KeyError|UndefinedError", watch.fork(f"{BENCH} {LOUD} {options}", code))
    watch.check(*watch.holders() & {STORE, DRILLDOWN})


@pytest.mark.parametrize(("place", "code"), [("a metric", 2), ("a prompt", 2), ("the engine", 3)])
def test_a_crash_in_a_command(watch, place, code):
    crash(watch, place)
    told = watch.fork(f"cartella race correction {MODEL} --prompt basic_ita --notes 4", code)
    assert re.search("KeyError|UndefinedError", told)
    assert CRASHES[place][0] in told
    watch.check(*watch.holders() & {STORE})


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "utf16", "base64"])
def test_the_search_finds_what_it_should(tmp_path, name):
    for word, found in ((SECRET, True), ("madagascar", False)):
        text = f"dr {word.title()}, " * 50
        if "." in name:
            write_table(tmp_path / name, ["text"], [[text]])
        else:
            data = text.encode("utf-16") if name == "utf16" else base64.b64encode(text.encode())
            (tmp_path / name).write_bytes(data)
        assert holds_secret(tmp_path / name) is found


def test_the_watch_refuses_the_network_and_hears_the_proxy(watch):
    # Only the events are raised: no socket is opened.
    for event in [("socket.connect", None, ("192.0.2.1", 80)), ("socket.getaddrinfo", "x.invalid")]:
        with pytest.raises(OSError, match="no network"):
            sys.audit(*event)
    assert Path(os.environ[REFUSALS]).read_text().split() == ["192.0.2.1", "x.invalid"]
    with pytest.raises(httpx.TransportError):
        httpx.get(os.environ["OLLAMA_HOST"])
    assert watch.proxy.callers == 1
