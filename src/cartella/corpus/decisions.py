"""Lay a reviewer's decisions over a system's answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cartella.desk.book import DONE, SHARED, Book
from cartella.desk.entries import SPAN_LIST, Reader, as_typed, unknown
from cartella.desk.keys import FIELD, Label, confirmed
from cartella.hashing import fingerprint
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, By, Flag, Kind, Value


@dataclass(frozen=True, repr=False)
class Decision:
    answer: Answer
    by: str
    at: str
    changed: list[str]
    wrong: list[str]
    """Of those changed, the ones that count as the system's errors."""


def book_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.review.sqlite")


def note_key(text: str) -> str:
    """Decisions are stored with it. They follow the text, wherever a later export has its row."""
    return fingerprint(text)[:32]


def read_decisions(
    book: Book, reader: Reader, task: Task, answers: Mapping[str, Answer]
) -> tuple[dict[str, Decision], int]:
    """By the note's text; and how many more are of notes that are not among these."""
    with book.held():
        sheet = book.sheets().get(SHARED, {})
    labels = {note: label for note, cells in sheet.items() if (label := confirmed(cells, task))}
    found = {}
    for text, given in answers.items() if labels else ():
        if label := labels.pop(key := note_key(text), None):
            answer, changed, wrong = _decided(reader, task, text, given, label)
            done = sheet[key][DONE + task]
            found[text] = Decision(answer, done.who, done.at, changed, wrong)
    return found, len(labels)


def _decided(
    reader: Reader, task: Task, text: str, given: Answer, label: Label
) -> tuple[Answer, list[str], list[str]]:
    typed = as_typed(given, task, reader.codebook)
    before = {key: reader.entry(key, one, text) for key, one in typed.items()}
    after = {key: reader.entry(key, label[key], text) for key in typed if key in label}
    # A label that today's codebook cannot read decides nothing.
    after = {key: one for key, one in after.items() if one.state != "invalid"}
    values = {key: "" if unknown(one) else one.value for key, one in (before | after).items()}
    fields = {FIELD + name: one for name, one in reader.codebook.fields.items()}

    def differs(key: str) -> bool:
        old = before[key]
        return unknown(old) or reader.meaning(key, values[key]) != reader.meaning(key, old.value)

    wrong = [key for key in after if differs(key) and (key not in fields or fields[key].normalised)]
    # A table may have dropped the zero of 7.10, but a condition's new detail is a change.
    changed = [
        key
        for key, one in after.items()
        if one != before[key]
        if differs(key) or unknown(one) or key not in fields or not fields[key].kind.fractional
    ]
    undecided = {_name(key) for key in typed.keys() - after.keys()}
    flags = [one for one in given.flags if one.field in undecided]
    flags += [
        Flag(Kind.UNREADABLE, _name(key)) for key in after if after[key].state == "unreadable"
    ]
    if task is Task.EXTRACTION:
        answer = _with_fields(reader, given, values, set(map(_name, changed)))
    elif task is Task.NER:
        answer = Answer(spans=SPAN_LIST.validate_json(values[task.key] or "[]"))
    else:
        answer = Answer(corrected=(values[task.key] or text) if changed else given.corrected)
    return replace(answer, flags=flags), list(map(_name, changed)), list(map(_name, wrong))


def _name(key: str) -> str:
    return key.removeprefix(FIELD)


def _with_fields(reader: Reader, given: Answer, label: Label, changed: set[str]) -> Answer:
    """A value that stands keeps the system's form and its evidence."""
    values: list[Value] = []
    for name, entry in reader.fields(label).items():
        if changed.isdisjoint([name, *reader.codebook.fields[name].parts]):
            values += [value for value in given.values if value.field == name]
        elif entry.value:
            values.append(Value(name, entry.value, by=By.REVIEWER))
    return Answer(values=values)
