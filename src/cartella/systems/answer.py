"""What a system says about one note."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain, repeat
from typing import Any

from cartella.files.hashing import fingerprint
from cartella.models.chat import Reply, ReplyQuirk, Status
from cartella.study.codebook import Codebook
from cartella.study.gold.spans import Span
from cartella.study.records import FieldValue, records_text
from cartella.study.values import MAX_VALUE_LENGTH

Place = tuple[int, int]
Evidence = Place | list[dict[str, Place]]
"""Where the note shows a value. A list's has a place for each cell of each record."""

BETWEEN_VALUES = " | "
QUIRK_WORDS = {
    ReplyQuirk.IN_CODE_FENCE: "read out of a code fence",
    ReplyQuirk.IN_THINKING: "read out of the thinking, where the server put the answer",
    ReplyQuirk.THOUGHT_UNASKED: "with thinking, although it was turned off",
}


class FlagKind(StrEnum):
    """Why a person should look at a note. docs/apply.md explains each."""

    NOT_IN_NOTE = "not_in_note"
    MISPLACED = "misplaced"
    IMPLAUSIBLE = "implausible"
    CONFLICT = "conflict"
    UNCERTAIN = "uncertain"
    DISPUTED = "disputed"
    MISSED = "missed"
    OFF_SUBJECT = "off_subject"
    UNCLAIMED_NUMBER = "unclaimed_number"
    NUMBERS_CHANGED = "numbers_changed"
    NEGATION_CHANGED = "negation_changed"
    MEANING_CHANGED = "meaning_changed"
    CHATTER = "chatter"
    UNREADABLE = "unreadable"
    DAMAGED_TEXT = "damaged_text"


@dataclass(frozen=True, repr=False)
class Flag:
    """A reason for a person to look at a note, or at one of its fields."""

    kind: str
    """A FlagKind, or one that the domain's cues define, such as `twins`."""
    field: str = ""
    value: str = ""

    def __str__(self) -> str:
        detail = "=".join(filter(None, [self.field, self.value[:MAX_VALUE_LENGTH]]))
        return f"{self.kind}: {detail}" if detail else str(self.kind)


class DecidedBy(StrEnum):
    RULES = "rules"
    MODEL = "model"
    TAGGER = "tagger"
    LEARNED = "learned"
    SYSTEM = "system"
    REVIEWER = "reviewer"


@dataclass(frozen=True, repr=False)
class Value:
    """One field's value, with its evidence. No repr: it holds patient text."""

    field: str
    text: str
    span: Place | None = None
    """Code points into the note as given. None where nothing in the note is known to show it."""
    by: DecidedBy | None = None
    """None for a value that was read from a file."""
    records: Sequence[Sequence["Value"]] = ()
    """A list's records, each as its cells. Make such a value with `list_value`."""

    @property
    def content(self) -> FieldValue:
        """The text, or a list's records."""
        return [{cell.field: cell.text for cell in cells} for cells in self.records] or self.text

    @property
    def evidence(self) -> Evidence | None:
        places = [{cell.field: cell.span for cell in cells if cell.span} for cells in self.records]
        return places if any(places) else self.span

    @property
    def cells(self) -> list["Value"]:
        """Itself, or every cell of a list."""
        return [cell for cells in self.records for cell in cells] or [self]

    def moved(self, move: Callable[[Place], Place | None]) -> "Value":
        """The value with each of its spans put through `move`."""
        records = [[cell.moved(move) for cell in cells] for cells in self.records]
        return replace(self, span=self.span and move(self.span), records=records or ())


def list_value(name: str, records: Iterable[Sequence[Value]], by: DecidedBy | None) -> Value | None:
    """A list field's value, or None if it has no records. Only its cells have spans."""
    kept = [cells for cells in records if cells]
    text = records_text({cell.field: cell.text for cell in cells} for cells in kept)
    return Value(name, text, None, by, kept) if text else None


def plain_values(
    fields: Mapping[str, FieldValue], evidence: Mapping[str, Any] | None = None
) -> list[Value]:
    """The values of a row of a file. `evidence` has the shape of `Answer.evidence`."""

    def value(name: str, content: FieldValue, where: Any) -> Value | None:
        if isinstance(content, str):
            return Value(name, content, (int(where[0]), int(where[1])) if where else None)
        places = chain(where or (), repeat(None))
        return list_value(name, map(plain_values, content, places), None)

    values = (value(name, content, (evidence or {}).get(name)) for name, content in fields.items())
    return list(filter(None, values))


@dataclass(frozen=True, repr=False)
class Answer:
    """What a system says about one note. If it failed, it has no value, and `status` names why."""

    status: str = Status.OK
    corrected: str = ""
    values: Sequence[Value] = ()
    spans: Sequence[Span] = ()
    flags: Sequence[Flag] = ()
    checked: "Answer | None" = None
    """What the checks leave of it, where that differs."""
    replies: Sequence[Reply] = ()
    seconds: float | None = None
    by_model: tuple[int, int] | None = None
    """In a system that asks only about doubts: how many values or words it asked about, of all."""

    @cached_property
    def fields(self) -> Mapping[str, FieldValue]:
        return {value.field: value.content for value in self.values}

    @cached_property
    def texts(self) -> Mapping[str, str]:
        """`fields`, with each list as one text."""
        return {value.field: value.text for value in self.values}

    @cached_property
    def evidence(self) -> Mapping[str, Evidence]:
        return {value.field: places for value in self.values if (places := value.evidence)}

    def __repr__(self) -> str:
        """It shows no patient text, since a traceback or a log may print it."""
        return f"<Answer {self.status}: {len(self.values)} values, {len(self.flags)} flags>"

    @property
    def failed(self) -> bool:
        return self.status != Status.OK

    @property
    def applied(self) -> "Answer":
        return self.checked or self


def answers_hash(answers: Sequence[Answer]) -> str:
    said = [(each.status, each.corrected, dict(each.texts), *each.spans) for each in answers]
    return fingerprint(said)


def count_quirks(answers: Iterable[Answer]) -> dict[ReplyQuirk, int]:
    replies = (reply for answer in answers for reply in answer.replies)
    return dict(Counter(quirk for reply in replies for quirk in reply.quirks))


def quirk_phrases(counts: Mapping[ReplyQuirk, int]) -> list[str]:
    return [
        f"{count:,} {'reply' if count == 1 else 'replies'} {QUIRK_WORDS[quirk]}"
        for quirk, count in sorted(counts.items())
    ]


def with_joined_fields(codebook: Codebook, values: Iterable[Value]) -> list[Value]:
    """The values with those derived from them, in the codebook's order. None is replaced."""
    by_field = {value.field: value for value in values}
    for name, field in codebook.fields.items():
        whole = by_field.get(name)
        if whole and (numbers := field.part_values(whole.text, codebook)):
            for part, number in numbers.items():
                by_field.setdefault(part, replace(whole, field=part, text=f"{number:f}"))
        elif field.parts and all(part in by_field for part in field.parts):
            parts = [by_field[part] for part in field.parts]
            edges = [edge for part in parts for edge in part.span or ()]
            text = field.kind.join(field, [part.text for part in parts])
            span = (min(edges), max(edges)) if edges else None
            by_field[name] = replace(parts[0], field=name, text=text, span=span)
    return [by_field[name] for name in codebook.fields if name in by_field]
