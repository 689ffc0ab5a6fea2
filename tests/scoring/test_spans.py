"""Spans in gold and answers, their metrics, and the figures on mentioned features."""

import json
import random

import pytest
from helpers import SECRET, in_process, write_jsonl
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from cartella.errors import UserError
from cartella.scoring.fields import StateCounts, field_metrics, states
from cartella.scoring.spans import SpanMatch, counts_by_label, span_matches, span_metrics
from cartella.study.folder import Study, packaged_root
from cartella.study.gold.notes import Note, read_gold
from cartella.study.gold.spans import Span
from cartella.systems.answer import Answer, plain_values
from cartella.systems.trained.seen import SeenNotes

TEXT = f"nega bpco, iperteso {SECRET}"
WORDS = 30


@pytest.fixture(scope="module")
def cardiology():
    return Study.find(packaged_root()).domain("cardiology")


def read(tmp_path, domain, **row):
    path = write_jsonl(tmp_path / "gold.jsonl", [{"id": "1", "text": TEXT, **row}])
    return read_gold([path], domain.codebook)[0]


def test_spans_are_trimmed_sorted_and_given_the_codebooks_spelling(tmp_path, cardiology):
    spans = [[10, 20, "HY"], {"start": 5, "end": 9, "label": "NOCODP", "text": "bpco"}]
    note = read(tmp_path, cardiology, spans=spans, fields={"CODP": "absent"})
    assert note.spans == (Span(5, 9, "NOCOPD"), Span(11, 19, "HY"))
    assert note.fields == {"COPD": "absent"}
    assert read(tmp_path, cardiology, spans=[]).spans == ()
    assert read(tmp_path, cardiology).spans is None


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"spans": [[11, 99, "HY"]]}, "runs past"),
        ({"spans": [[9, 5, "HY"]]}, "is empty"),
        ({"spans": [[5, 14, "HY"], [11, 19, "DB"]]}, "overlap"),
        ({"spans": [[11, 19, "hy"]]}, "Did you mean 'HY'"),
        ({"spans": [[11, 19]]}, "key spans.1"),
        ({"spans": [{"start": 5, "end": 9, "label": "HY", "text": SECRET}]}, "not the text"),
        ({"fields": {"CODP": "absent", "COPD": "present"}}, "two of its names"),
    ],
)
def test_a_bad_span_is_named_by_its_row(tmp_path, cardiology, row, cause):
    with pytest.raises(UserError, match=f"row 1.*{cause}") as raised:
        read(tmp_path, cardiology, **row)
    assert SECRET not in str(raised.value)


def random_spans(rng):
    spans, at = [], 0
    while (start := at + rng.randrange(3)) < WORDS:
        at = min(start + rng.randint(1, 3), WORDS)
        spans.append(Span(start, at, rng.choice(["HY", "NOHY", "EF"])))
    return spans


def tags(spans):
    marks = ["O"] * WORDS
    for start, end, label in spans:
        marks[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return marks


def test_span_scores_are_those_of_seqevals_strict_mode(cardiology):
    rng = random.Random(1)
    pairs = [(random_spans(rng), random_spans(rng)) for _ in range(200)]
    pairs += [(gold, gold[::2]) for gold, _ in pairs[:50]]
    sides = [[tags(spans) for spans in side] for side in zip(*pairs, strict=True)]
    theirs = classification_report(*sides, mode="strict", scheme=IOB2, output_dict=True)

    ours = {
        label: counts.ratios() for label, counts in counts_by_label(span_matches(pairs)).items()
    }
    rows = [
        span_metrics(Note("1", "", spans=tuple(gold)), Answer(spans=found), cardiology.codebook)
        for gold, found in pairs
    ]
    ours["micro avg"] = {
        name: tuple(map(sum, zip(*(row[f"span_{name}"] for row in rows), strict=True)))
        for name in ("precision", "recall", "f1")
    }
    assert len(ours) == 4
    for label, ratios in ours.items():
        wanted = [theirs[label][name] for name in ("precision", "recall", "f1-score")]
        assert [part / whole for part, whole in ratios.values()] == pytest.approx(wanted)


def test_each_span_is_in_one_cell_of_the_confusion_matrix():
    gold = [Span(0, 4, "HY"), Span(5, 9, "NODB"), Span(10, 20, "EF"), Span(30, 32, "FA")]
    found = [Span(0, 4, "HY"), Span(5, 9, "DB"), Span(10, 12, "EF"), Span(14, 20, "EF")]
    assert span_matches([(gold, found)]) == [
        SpanMatch("", "EF", False, 1),
        SpanMatch("EF", "EF", False, 1),
        SpanMatch("FA", "", False, 1),
        SpanMatch("HY", "HY", True, 1),
        SpanMatch("NODB", "DB", True, 1),
    ]


def test_an_invented_value_costs_the_three_state_figure_alone(cardiology, codebook):
    note = Note("1", "", fields={"HY": "present", "DB": "absent", "EF": "40"})
    answer = Answer(values=plain_values({"HY": "present", "DB": "present", "FA": "present"}))
    ratios = field_metrics(note, answer, cardiology.codebook)
    assert (ratios["norm_f1"], ratios["mentioned_f1"]) == ((2, 6), (2, 5))
    assert "mentioned_f1" not in field_metrics(Note("1", "", fields={}), Answer(), codebook)


def test_states_count_only_the_notes_that_are_labelled_for_a_field(cardiology):
    tables = [
        (Note("1", ""), {"HY": "present", "EF": "40"}),
        (Note("2", ""), {"HY": "no"}),
        (Note("3", "", unscored=frozenset(["EF"])), {"EF": "50"}),
    ]
    counts = states(tables, cardiology.codebook)
    assert (counts["HY"], counts["EF"]) == (StateCounts(1, 1, 1), StateCounts(1, 0, 1))


def test_a_tagger_knows_its_notes_retyped_and_its_patients(cardiology):
    notes = [note for note in cardiology.gold if note.split == "dev"]
    long = next(note for note in notes if len(note.text) > 1000)
    seen = SeenNotes.of([*notes[:100], long, Note("x", "ecg: rs", group="p7")])
    seen = SeenNotes.model_validate_json(seen.model_dump_json())
    assert seen.saw(Note("a", "ECG : RS "))
    assert seen.saw(Note("b", "Ricovero del 3 marzo. " + long.text.replace(" di ", " d ", 2)))
    assert seen.saw(Note("c", "altro", group="p7"))
    assert not any(seen.saw(note) for note in notes[100:] if note is not long)


def test_an_external_set_is_scored_on_its_own_features_with_its_mismatches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = ["iperteso, FE 40%", "in terapia con metformina, BPCO", f"nega diabete {SECRET}"]
    labels = ["1;;0", ";1;1", ";0;"]
    lines = [
        f"{at};{text};{cells}\n" for at, (text, cells) in enumerate(zip(notes, labels, strict=True))
    ]
    (tmp_path / "gold.csv").write_text("id;testo;HY;DB;CODP\n" + "".join(lines))
    in_process("apply", "extraction", "gold.csv", "-o", "out.jsonl", "--domain=cardiology")
    call = ["score", "extraction", "--answers=out.jsonl", "--domain=cardiology"]

    said = in_process(*call, "--gold=gold.csv", "--mismatches=differ.csv").output
    rows = {line.split()[0]: line.split()[1:] for line in said.splitlines() if line}
    assert rows["norm_precision"][0] == "1.000"
    assert rows["DB"] == ["1.000", "0.500", "0.667", "1", "0", "1", "3"]
    assert "EF" not in rows
    assert SECRET not in said
    listed = (tmp_path / "differ.csv").read_text(encoding="utf-8-sig").splitlines()[1:]
    assert [line.split(",")[:3] for line in listed] == [
        ["0", "COPD", "missed"],
        ["1", "DB", "missed"],
    ]

    write_jsonl(tmp_path / "gold.jsonl", [{"id": "0", "text": notes[0], "fields": {"HY": "sì"}}])
    for options, precision in (([], 0.5), (["--fields=HY,DB"], 1)):
        said = in_process(*call, "--gold=gold.jsonl", "--subset", "--json", *options).output
        assert json.loads(said)["metrics"]["norm_precision"]["value"] == precision


@pytest.mark.parametrize("ending", ["jsonl", "csv", "xlsx", "parquet"])
def test_spans_come_back_from_every_output_of_apply(tmp_path, monkeypatch, ending):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"id": "a", "text": "\U0001f600 " + TEXT, "spans": [[7, 11, "NOCOPD"], [22, 30, "DB"]]},
        {"id": "b", "text": "sta bene", "spans": []},
    ]
    write_jsonl(tmp_path / "gold.jsonl", rows)
    write_jsonl(tmp_path / "notes.jsonl", [{"id": row["id"], "text": row["text"]} for row in rows])
    in_process("apply", "ner", "notes.jsonl", "-o", f"out.{ending}", "--domain=cardiology")
    said = in_process("score", "ner", "--gold=gold.jsonl", f"--answers=out.{ending}", "--json")
    assert json.loads(said.output)["metrics"]["span_recall"]["value"] == 0.5
