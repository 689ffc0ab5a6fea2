"""What holds for any input: metrics, normal forms, evidence, and a table's round trip."""

import json
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cache

import pytest
from helpers import prompted_system
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cartella.files.records import json_line
from cartella.files.tables.cells import as_text
from cartella.files.tables.reading import read_table
from cartella.files.tables.table import HeaderColumns
from cartella.files.tables.writing import write_table
from cartella.models.chat import Reply, Status
from cartella.scoring import bleu_metrics, field_metrics, span_metrics, word_metrics
from cartella.scoring.statistics.bootstrap import estimate_scores
from cartella.scoring.tasks import SCORING
from cartella.study.codebook import normalise
from cartella.study.folder import Study, packaged_root
from cartella.study.gold.columns import cell_value
from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span, tidy_spans
from cartella.study.language import date_text
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, Flag, plain_values
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.spans import values_of
from cartella.systems.rules import Rules

DOMAINS = pytest.mark.parametrize("domain", ["obstetrics", "cardiology"])
# Accents on their own, astral characters, cases of another length, false digits, odd spaces.
ODD = [
    *"\u0301\u0327\U0001f476\U0001d40c\u0130\u00df\ufb01\ufdfa\u00b2\u0663\u1369\u2212",
    *"\u00a0\u2009\u200b\u2028\ufeff",
    "\r\n",
    "e\u0300",
]
MARKS = [*" ,.-+/:'()%\n"]


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def texts(pieces, most):
    piece = st.sampled_from(pieces) | st.characters(codec="utf-8")
    return st.lists(piece, max_size=most).map("".join)


@cache
def lexer_of(domain):
    return Lexer(Study.find(packaged_root()).domain(domain))


def spans_in(text, labels):
    """In order, with no overlap."""
    edges = st.sets(st.integers(0, len(text)), max_size=6).map(sorted)
    return st.builds(
        lambda cuts, names: tuple(map(Span, cuts[::2], cuts[1::2], names)),
        edges,
        st.lists(st.sampled_from(labels), min_size=3, max_size=3),
    )


VALUES = texts(
    [
        *["3", "03", "7,28", "3300", "3.300", "45", "8/9", "3/4/19", "1/2/", "2020", " apr "],
        *[" g", " kg", " mm", "sì", "no", "M", "tc", "urgente", "dr ", "Rossi", "present"],
        *MARKS,
        *ODD,
    ],
    most=4,
)
METRICS = {
    Task.CORRECTION: (word_metrics, bleu_metrics),
    Task.EXTRACTION: (field_metrics,),
    Task.NER: (span_metrics,),
}


def estimates(task, pairs, codebook):
    rows = []
    for note, answer in pairs:
        row = dict(SCORING[task].audit(note, answer, codebook))
        for metric in METRICS[task]:
            scores = metric(note, answer, codebook).items()
            row |= {
                name: score if isinstance(score, tuple) else (score, 1) for name, score in scores
            }
        assert all(0 <= part <= whole for part, whole in row.values())
        rows.append(row)
    estimated = estimate_scores(
        {name: [row[name] for row in rows] for name in row}, range(len(rows))
    )
    return {name: estimate for name, estimate in estimated.items() if estimate.value is not None}


@pytest.mark.parametrize(
    ("task", "domain"),
    [
        (Task.CORRECTION, "obstetrics"),
        (Task.EXTRACTION, "obstetrics"),
        (Task.EXTRACTION, "cardiology"),
        (Task.NER, "cardiology"),
    ],
)
@seeded(20)
@given(data=st.data())
def test_metrics_and_intervals_lie_in_0_to_1_and_the_gold_itself_scores_1(task, domain, data):
    codebook, text = lexer_of(domain).codebook, "abcdef"
    names = st.sampled_from(list(codebook.fields)[-6:])
    answers = {
        Task.CORRECTION: st.builds(Answer, corrected=VALUES),
        Task.EXTRACTION: st.builds(
            Answer, values=st.dictionaries(names, VALUES.filter(bool), max_size=3).map(plain_values)
        ),
        Task.NER: st.builds(Answer, spans=spans_in(text, ["DB", "NODB", "EF"])),
    }[task]
    right, wrong = [], []
    for _ in range(data.draw(st.integers(1, 3))):
        gold, other = data.draw(answers), data.draw(answers | st.just(Answer(Status.TIMEOUT)))
        note = Note("1", text, corrected=gold.corrected, fields=gold.fields, spans=gold.spans)
        note = replace(note, unscored=data.draw(st.frozensets(names, max_size=1)))
        withheld = replace(other, flags=[Flag("chatter")], checked=Answer(), by_model=(1, 2))
        evidenced = [replace(value, span=(0, 1)) for value in gold.values]
        right.append((note, replace(gold, values=evidenced)))
        wrong.append((note, withheld if data.draw(st.booleans()) else other))
    perfect = estimates(task, right, codebook)
    for estimate in (*perfect.values(), *estimates(task, wrong, codebook).values()):
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
        assert 0 <= estimate.bootstrap_mean <= 1
    for name, estimate in perfect.items():
        assert estimate.value == (0 if name == "without_evidence" else 1), name
        assert estimate.low < estimate.high


def spelt(normal, field, language):
    if isinstance(normal, bool):
        return (language.yes if normal else language.no)[0]
    if isinstance(normal, tuple):
        return "/".join(map(str, normal))
    if isinstance(normal, Decimal):
        return f"{normal:f} {field.unit}".strip()
    return date_text(normal) if isinstance(normal, date) else normal


@DOMAINS
@seeded(150)
@given(value=VALUES)
@example(value="1/2/0020")
@example(value="\U0001d411ossi")
@example(value="3.300 g")
@example(value="8-9-10")
def test_normalising_twice_changes_nothing(domain, value):
    loaded = lexer_of(domain).domain
    codebook = loaded.codebook
    kinds = {"number": Decimal, "integer": Decimal, "condition": bool, "date": date}
    for name, field in codebook.fields.items():
        if (normal := normalise(codebook, name, value)) is None:
            continue
        assert isinstance(normal, (kinds | {"joined": tuple}).get(field.type, str))
        assert not field.values or normal in field.values
        assert normalise(codebook, name, spelt(normal, field, codebook.language)) == normal
        # A table's cell has no unit. Only a plausible number gets into one.
        plausible = not isinstance(normal, Decimal) or field.plausible(normal)
        if plausible and field.type != "text":
            back = cell_value(
                codebook, name, field.kind.to_cell(field, value, codebook), loaded.decimals
            )
            assert normalise(codebook, name, back) == normal


WORDS = {
    "obstetrics": "ps tc no dr Rossi m f peso apgar ph be kg g cm il di e anzi nato pregr gemelli "
    "madre gdm obesità tre mezzo apr 03 7 9 10 89 7,28 3200 3.300 2019 3/4/19",
    "cardiology": "FE NYHA classe II IV i 40 0,5 2019 03 nega non padre FA PM e fa anni",
}
# Each value that the rules must find in a note, and its evidence.
PLANTED = {
    "obstetrics": ("neonato ps ph 7,28", "pH", "7.28", "7,28"),
    "cardiology": ("FE 45%", "EF", "45", "45%"),
}


def notes(domain):
    piece = st.sampled_from(WORDS[domain].split()) | st.sampled_from(MARKS + ODD)
    pair = st.tuples(piece, st.sampled_from(["", " ", " "])).map("".join)
    return st.lists(pair, max_size=14).map("".join)


@cache
def system(domain, task, prompt):
    return prompted_system(lexer_of(domain), task, prompt)


def extractions(domain, note, fields):
    """By the rules, by a model that gives `fields`, and by one that picks the last option."""

    def pick(request):
        offered = request.schema["properties"].items()
        picks = {name: [*filter(None, schema["enum"])][-1] for name, schema in offered}
        return Reply(Status.OK, json.dumps(picks))

    reply = Reply(Status.OK, json.dumps(fields))
    return [
        Rules(Task.EXTRACTION, lexer_of(domain)).read(note),
        system(domain, Task.EXTRACTION, "basic").answer(note, lambda _: reply).applied,
        system(domain, Task.EXTRACTION, "grounded").answer(note, pick),
    ]


@DOMAINS
@seeded(80)
@given(noise=texts(ODD, most=8))
def test_evidence_slices_to_its_text_after_any_unicode(domain, noise):
    lexer, (sentence, name, value, quoted) = lexer_of(domain), PLANTED[domain]
    note = f"{noise} .\r\n{sentence}"
    place = len(note) - len(quoted), len(note)
    spans = Rules(Task.NER, lexer).read(note).spans
    for answer in (*extractions(domain, note, {name: value}), values_of(lexer, note, spans)):
        assert (answer.fields[name], answer.evidence[name]) == (value, place)
    assert (spans[-1].end, spans[-1].label) == (len(note), name)


@DOMAINS
@seeded(150)
@given(data=st.data())
def test_any_note_gives_valid_values_with_evidence_and_keeps_its_digits(domain, data):
    lexer, note = lexer_of(domain), data.draw(notes(domain))
    codebook = lexer.codebook
    guess = dict.fromkeys(codebook.fields, data.draw(st.sampled_from([*note.split(), "9"])))
    spans = Rules(Task.NER, lexer).read(note).spans
    assert tuple(spans) == tidy_spans(note, spans, "note")
    marked = [Span(0, len(note), name) for name in codebook.fields] if note.strip() else []
    tagged = [values_of(lexer, note, marks) for marks in (spans, marked)]
    for answer in (*extractions(domain, note, guess), *tagged):
        assert not getattr(answer, "failed", False)
        for name, value in answer.fields.items():
            start, end = answer.evidence[name]
            assert 0 <= start < end <= len(note)
            assert note[start:end].strip()
            assert (normal := normalise(codebook, name, value)) is not None
            assert not isinstance(normal, Decimal) or codebook.fields[name].plausible(normal)
    written = Rules(Task.CORRECTION, lexer).read(note).corrected
    assert re.findall("[0-9]", written) == re.findall("[0-9]", note)


CELLS = texts(
    [*"aè0,;|\t\r\n\"'=+-@& \0\x1a\x1b\x85\uffff", *ODD, "_x000D_", "<r>", "<t>", "3.2", "NA"],
    most=6,
)


def saved(path, columns, rows, **options):
    if path.suffix == ".jsonl":
        lines = (json_line(dict(zip(columns, row, strict=True))) for row in rows)
        path.write_text("".join(lines), encoding="utf-8")
    else:
        write_table(path, columns, rows, **options)
    table = read_table(path, HeaderColumns(["text"], ["id"]))
    assert table.columns == columns
    return table.rows


def as_read(text, suffix):
    """A line break is one character. A text file has no NUL, and no line opens with a BOM."""
    if suffix in ("csv", "tsv", "xlsx"):
        text = re.sub("\r\n?", "\n", text)
    if suffix in ("csv", "tsv"):
        text = text.replace("\0", "\ufffd").replace("\n\ufeff", "\n")
    return text


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
@seeded(30)
@given(pairs=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), comma=st.booleans())
@example(pairs=[("<r><t>a</t></r>", "'=a"), ("_x000D_", "a\0b")], comma=False)
def test_written_texts_read_back(tmp_path_factory, suffix, pairs, comma):
    path = tmp_path_factory.getbasetemp() / f"texts.{suffix}"
    rows = [[f"0{number}", *pair] for number, pair in enumerate(pairs)]
    back = saved(path, ["id", "text", "=peso, kg"], rows, decimal_comma=comma)
    assert [[*map(as_text, row)] for row in back] == [
        [as_read(text, suffix) for text in row] for row in rows
    ]


@pytest.mark.parametrize("text", ["_x0041_x0042_", "_x0041\x1b", "<r>_x000D_</r>", "<r>\x1b</r>"])
def test_a_text_like_a_workbooks_own_codes_reads_back(tmp_path, text):
    assert saved(tmp_path / "a.xlsx", ["id", "text"], [["1", text]]) == [["1", text]]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@seeded(15)
@given(
    rows=st.lists(
        st.tuples(st.integers(), st.decimals(-9999, 9999, places=3), st.dates()),
        min_size=1,
        max_size=5,
    )
)
@example(rows=[(10**400, Decimal("1.5E-7"), date(20, 2, 1))])
def test_written_numbers_and_dates_read_back(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"values.{suffix}"
    back = [map(as_text, row) for row in saved(path, ["id", "text", "day"], rows)]
    assert [(int(a), Decimal(b), date.fromisoformat(c)) for a, b, c in back] == rows
