"""The files that the rows read, in a small size and in that of real use."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from numpy.random import Generator

from cartella.files.tables.writing import write_table
from cartella.study.gold.notes import RECORD_KEY
from cartella.study.options import DEFAULT_DOMAIN
from speed.export import COLUMNS, ROWS, invent_export

SPANS = "cardiology"
FIELD_KINDS = [("number", ""), ("date", ""), ("condition", ""), ("category", "lieve; grave")]
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Input:
    write: Callable[[Path, int, Generator], None]
    """Puts so many into a new study."""
    small: int
    large: int


def gold_file(domain: str) -> str:
    return f"fixtures/{domain}/private/gold.jsonl"


def _write_export(study: Path, rows: int, random: Generator) -> None:
    write_table(study / "export.xlsx", COLUMNS, invent_export(1, random)[:rows])


def _write_dictionary(study: Path, fields: int, _: Generator) -> None:
    kinds = enumerate(islice(cycle(FIELD_KINDS), fields))
    rows = [[f"campo_{n}", kind, f"valore del campo {n}", values] for n, (kind, values) in kinds]
    write_table(study / "fields.csv", ["name", "type", "description", "values"], rows)


def _write_gold(study: Path, notes: int, _: Generator) -> None:
    """The gold of both domains, and an outcome for each note that has spans."""
    for domain in (DEFAULT_DOMAIN, SPANS):
        _write_jsonl(study / gold_file(domain), _numbered_gold(study / "fixtures" / domain, notes))
    with (study / "fixtures" / SPANS / "outcomes.csv").open(encoding="utf-8") as file:
        outcomes = islice(cycle(row["outcome"] for row in csv.DictReader(file)), notes)
        write_table(study / "outcomes.csv", ["id", "outcome"], map(list, enumerate(outcomes)))


def _write_pairs(study: Path, notes: int, _: Generator) -> None:
    gold = _numbered_gold(study / "fixtures" / DEFAULT_DOMAIN, notes)
    _write_jsonl(study / gold_file(DEFAULT_DOMAIN), map(_labelled_twice, gold))


def _numbered_gold(domain: Path, count: int) -> Rows:
    """Both splits of the shipped gold over and over, each note with its own number."""
    shipped = map(json.loads, (domain / "gold.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        row | {key: f"{row[key]} #{n}" for key in ("text", "corrected") if key in row} | {"id": n}
        for n, row in enumerate(islice(cycle(shipped), count))
    ]


def _labelled_twice(row: dict[str, Any]) -> dict[str, Any]:
    """The second annotator misses the note's first field."""
    first = {key: row[key] for key in ("corrected", "fields") if key in row}
    second = first | {"fields": dict(list(row["fields"].items())[1:])}
    return row | {RECORD_KEY: {"independent": {"Anna": first, "Bruno": second}}}


def _write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")


INPUTS = {
    "rows": Input(_write_export, 270, ROWS),
    "fields": Input(_write_dictionary, 20, 200),
    "gold": Input(_write_gold, 100, 1000),
    "pairs": Input(_write_pairs, 100, 1000),
    # Gold to learn from: short notes, and long ones with spans.
    "lessons": Input(_write_gold, 40, 200),
    "spans": Input(_write_gold, 30, 90),
}
