"""Find in the note each value that a model gave, and withhold those that are not there."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from cartella.lexer.amounts import formatted
from cartella.lexer.candidate import ALONE, Span
from cartella.lexer.lexer import Lexer
from cartella.lexer.narrative import ANOTHER_SUBJECT
from cartella.lexer.reading import Reading, cells
from cartella.lexer.tokens import DATE, NUMBER, WORD
from cartella.study.values import fold, normalise
from cartella.systems.answer import BETWEEN_VALUES, Answer, By, Flag, Kind, Value
from cartella.systems.flags import note_flags

# Of free text's words, the share that must be the note's.
LEAST_QUOTED = 0.8
STEM = 5
LONGEST_NAME = 3
SHOWN = 200


@dataclass(frozen=True, repr=False)
class Quoted:
    """A value, and the words that a system says show it. With no quote, they are sought."""

    value: str
    quote: str = ""


@dataclass(frozen=True, repr=False)
class Finding:
    """With no `span`, the value is withheld."""

    flag: str = ""
    value: str = ""
    span: Span | None = None


def checked_fields(lexer: Lexer, note: str, given: Mapping[str, str], by: By = By.MODEL) -> Answer:
    reading, codebook = lexer.read(note), lexer.codebook
    found = {name: _find(lexer, reading, name, given[name]) for name in given}
    _join_parts(lexer, given, found)
    kept = {name: found[name] for name in codebook.fields if name in found and found[name].span}
    evidence = {name: one.span for name, one in kept.items() if one.span}
    flags = [Flag(one.flag, name, given[name][:SHOWN]) for name, one in found.items() if one.flag]
    for one in reading.chosen.values():
        for name, value, _ in cells(one, lexer.grammar) if one.field not in reading.doubts else ():
            if name not in kept:
                flags += [Flag(Kind.MISSED, name, value)] * codebook.fields[name].normalised
            elif normalise(codebook, name, value) != normalise(codebook, name, kept[name].value):
                flags.append(
                    Flag(Kind.CONFLICT, name, f"{kept[name].value}{BETWEEN_VALUES}{value}")
                )
    quoted = (span for name, span in evidence.items() if codebook.fields[name].type != "text")
    values = {name: one.value for name, one in kept.items()}
    flags += note_flags(reading, values, quoted)
    flags = list({str(one): one for one in flags}.values())
    applied = Answer(values=[Value(n, values[n], evidence[n], by) for n in kept], flags=flags)
    as_given = [Value(name, text, evidence.get(name), by) for name, text in given.items()]
    return replace(applied, values=as_given, checked=applied)


def checked_quotes(lexer: Lexer, note: str, given: Mapping[str, Quoted], by: By) -> Answer:
    return checked_fields(lexer, note, {name: one.value for name, one in given.items()}, by)


def _find(lexer: Lexer, reading: Reading, name: str, value: str) -> Finding:
    field, normal = lexer.codebook.fields[name], normalise(lexer.codebook, name, value)
    if field.type == "text":
        return _quotation(lexer, reading, value)
    if normal is None:
        return Finding(Kind.NOT_IN_NOTE)
    if isinstance(normal, Decimal) and not field.plausible(normal):
        return Finding(Kind.IMPLAUSIBLE)
    for void, fields in reading.voids.items():
        if name in fields:
            return Finding(void)
    return _among_candidates(lexer, reading, name, normal) or _as_typed(
        lexer, reading, name, normal
    )


def _among_candidates(
    lexer: Lexer, reading: Reading, name: str, normal: Hashable
) -> Finding | None:
    # `caesarean` is true of an urgent one, though it says less.
    finer = lexer.grammar.refined.get(name, {}).get(str(normal), [])
    matches = [
        (one, str(normal) if value in finer else value, span)
        for field, own in reading.candidates.items()
        if name == field or name in lexer.codebook.fields[field].parts
        for one in own
        for cell, value, span in cells(one, lexer.grammar)
        if cell == name and (value in finer or normalise(lexer.codebook, name, value) == normal)
    ]
    if not matches:
        return None
    one, value, span = min(
        matches,
        key=lambda match: (reading.chosen.get(match[0].field) is not match[0], not match[0].live),
    )
    # The lexer also leaves a value out for want of context, which is no evidence against it.
    if one.scope_sure and one.scope not in (ALONE, ANOTHER_SUBJECT):
        return Finding(Kind.MISPLACED)
    sure = one.live and (one.trust == "sure" or one.field in reading.conflicts)
    return Finding("" if sure else Kind.UNCERTAIN, value, span)


def _as_typed(lexer: Lexer, reading: Reading, name: str, normal: Hashable) -> Finding:
    """A value that no cue points to stands, flagged, unless its place is something else's."""
    flag = Kind.NOT_IN_NOTE
    for at, span in _places(lexer, reading, name):
        typed = reading.note[span[0] : span[1]]
        text = reading.tokens[at].word if reading.tokens[at].kind == DATE else typed
        if normalise(lexer.codebook, name, text) != normal:
            continue
        if at not in reading.claimed and _may_be(lexer, reading, name, at):
            value = formatted(normal, typed, lexer.codebook.fields[name], lexer.grammar.rules[name])
            return Finding(Kind.UNCERTAIN, value, span)
        flag = Kind.MISPLACED
    return Finding(flag)


def _may_be(lexer: Lexer, reading: Reading, name: str, at: int) -> bool:
    """A long note has a 2 somewhere. So there a number needs its label before it, or its unit."""
    if reading.expected is None or reading.tokens[at].kind != NUMBER or at in reading.expected:
        return True
    units = lexer.grammar.units[name]
    return any(one.word in units for one in reading.tokens[at + 1 : at + 2])


def _places(lexer: Lexer, reading: Reading, name: str) -> Iterator[tuple[int, Span]]:
    field, tokens = lexer.codebook.fields[name], reading.tokens
    signed = field.numeric and not (field.range and field.range[0] >= 0)
    for at, token in enumerate(tokens):
        if field.type == "name":
            for last in tokens[at : at + LONGEST_NAME]:
                if last.kind != WORD or last.text or lexer.of_domain(last.word):
                    break
                yield at, (token.start, last.end)
        elif field.type == "date":
            if token.kind in (DATE, NUMBER):
                yield at, (token.start, token.end)
        elif token.kind == NUMBER and field.type in ("number", "integer", "code"):
            dash = tokens[at - 1]
            if signed and dash.word == "-":
                yield at, (dash.start, token.end)
            # `03` does not say 3, as a spreadsheet's 3 says `03`.
            elif field.type != "code" or not field.values or token.word in field.values:
                yield at, (token.start, token.end)


def _join_parts(lexer: Lexer, given: Mapping[str, str], found: dict[str, Finding]) -> None:
    """A joined value that no cue points to has the support of its parts."""
    for name in given:
        parts = [found.get(part, Finding()) for part in lexer.codebook.fields[name].parts]
        spans = [one.span for one in parts if one.span]
        if parts and len(spans) == len(parts) and not found[name].span:
            value = "/".join(one.value for one in parts)
            if len({normalise(lexer.codebook, name, one) for one in (value, given[name])}) == 1:
                found[name] = Finding("", value, (min(spans)[0], max(end for _, end in spans)))


def _quotation(lexer: Lexer, reading: Reading, value: str) -> Finding:
    """Free text may be in the note's words or in those of its correction, with no new number."""
    other = lexer.read(value)
    if other.chatter > reading.chatter:
        return Finding(Kind.CHATTER)
    places = {}
    for token in reversed(reading.words[1:]):
        for word in (token.word, fold(reading.note[token.start : token.end])):
            places[word[:STEM] if token.kind == WORD else word] = token
    words = [one for one in other.words if one.kind in (WORD, NUMBER, DATE)]
    words = [one for one in words if one.kind != WORD or len(one.word) > 3] or words
    found = [places.get(one.word[:STEM] if one.kind == WORD else one.word) for one in words]
    quoted = [one for one in found if one]
    invented = any(one.kind != WORD and not at for one, at in zip(words, found, strict=True))
    if invented or not quoted or len(quoted) < LEAST_QUOTED * len(words):
        return Finding(Kind.NOT_IN_NOTE)
    return Finding("", value, (min(one.start for one in quoted), max(one.end for one in quoted)))
