"""Hold a learned value against the rules' reading, for what a few notes cannot teach."""

from collections.abc import Iterator, Mapping
from typing import Literal

from cartella.study.codebook import Codebook
from cartella.systems.answer import Flag, FlagKind, Value
from cartella.systems.checks.claims import LONGEST_SHOWN, is_ruled_out
from cartella.systems.checks.flags import MOST_NUMBERS
from cartella.systems.language.numbers.quantities import BOUND
from cartella.systems.language.text import Span
from cartella.systems.learned.values.features import NoteFeatures
from cartella.systems.learned.values.targets import Target
from cartella.systems.lexer.layout import SpanIndex
from cartella.systems.lexer.reading import Reading

Stance = Literal["agree", "doubt", "object", "silent"]


def stance_of_rules(note: NoteFeatures, target: Target, value: Value | None) -> Stance:
    """What the rules make of a field's value, or of its being empty."""
    opinions, reading = note.opinions(target), note.note.reading
    in_doubt = target.name in reading.doubts
    if value is None:
        if in_doubt or target.name in reading.leads:
            return "doubt"
        return "agree" if opinions.chosen is None else "object"
    if opinions.chosen == target.normal(value.text):
        return "doubt" if in_doubt else "agree"
    return "object" if opinions.all else "silent"


def bounds_of(reading: Reading) -> dict[Span, str]:
    """The numbers that only bound a value, each with its sign, as in `>3000`."""
    return {
        (each.start, each.end): reading.note[sign.start() : each.end]
        for each in reading.doc.quantities
        if each.bound and (sign := BOUND.search(reading.note, max(each.start - 3, 0), each.start))
    }


def objections(reading: Reading, values: Mapping[str, Value], codebook: Codebook) -> Iterator[Flag]:
    """Flag a value that the rules rule out, and a number that they find but no field can hold."""
    typed = (value for name, value in values.items() if not codebook.fields[name].kind.free_text)
    used = SpanIndex(value.span for value in typed if value.span)
    for name, mentions in reading.candidates.items():
        if value := values.get(name):
            own = SpanIndex(filter(None, [value.span]))
            here = [mention for mention in mentions if own.overlaps(mention.span)]
            if here and all(map(is_ruled_out, here)):
                yield Flag(FlagKind.DISPUTED, name, value.text[:LONGEST_SHOWN])
        odd = [
            mention
            for mention in mentions
            if not (mention.plausible or mention.scope_sure or used.overlaps(mention.span))
        ]
        yield from (Flag(FlagKind.IMPLAUSIBLE, name, each.value) for each in odd[:MOST_NUMBERS])
