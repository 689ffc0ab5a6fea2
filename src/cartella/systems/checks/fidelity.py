"""Check that a rewrite says what its note says: the same numbers, dates, negations and values."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain

from cartella.study.codebook import normalise
from cartella.systems.answer import BETWEEN_VALUES, Answer, Flag, FlagKind
from cartella.systems.checks.flags import damage_flags
from cartella.systems.lexer.finding.figures import day_text
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.reading import Reading
from cartella.systems.lexer.tokens import DATE, NUMBER, WORD

STEM = 4
# Of the note's words, the share that a rewrite must keep; and of its own, that must be the note's.
LEAST_SHARED = 0.5
# A short note may have this many words changed, whatever their share.
FREE_WORDS = 2
MOST_SHOWN = 10


def checked_text(lexer: Lexer, note: str, rewrite: str) -> Answer:
    """The rewrite as an answer. If it changes the note, its `checked` has the note as typed."""
    reading = lexer.read(note)
    flags = rewrite_flags(lexer, reading, rewrite)
    answer = Answer(corrected=rewrite, flags=[*flags, *damage_flags(reading)])
    return replace(answer, checked=replace(answer, corrected=note)) if flags else answer


def rewrite_flags(
    lexer: Lexer, note: Reading, text: str, *, may_reword: bool = False
) -> list[Flag]:
    """A flag for each way in which `text` says something other than the note.

    With `may_reword`, it is no fault that most words differ.
    """
    rewrite, flags = lexer.read(text), []
    before, after = _numbers(lexer, note), _numbers(lexer, rewrite)
    if [form for form, _ in before] != [form for form, _ in after]:
        flags.append(Flag(FlagKind.NUMBERS_CHANGED, value=_changes(before, after) or "reordered"))
    before, after = _negations(lexer, note), _negations(lexer, rewrite)
    if len(before) != len(after):
        flags.append(Flag(FlagKind.NEGATION_CHANGED, value=_changes(before, after)))
    if rewrite.chatter > note.chatter:
        flags.append(Flag(FlagKind.CHATTER))
    elif not may_reword and (_mostly_absent(note, rewrite) or _mostly_absent(rewrite, note)):
        flags.append(Flag(FlagKind.MEANING_CHANGED, value="most words differ"))
    return flags or _changed_values(lexer, note, rewrite)


def _numbers(lexer: Lexer, reading: Reading) -> list[tuple[str, str]]:
    """The note's numbers and dates in order, each in normal form and as typed."""
    note, tokens = reading.note, reading.tokens
    mentions = list(chain.from_iterable(reading.candidates.values()))
    signs = {mention.span[0] for mention in mentions}
    scores = {span[0]: (value, span) for mention in mentions for value, span in mention.parts}
    numbers = []
    for at, token in enumerate(tokens):
        if token.kind not in (NUMBER, DATE):
            continue
        typed, dash = note[token.start : token.end], tokens[at - 1]
        if token.start in scores:
            numbers += [(n, n) for n in _split_scores(note, token.start, token.end, scores)]
        elif token.kind == DATE:
            numbers.append((day_text(token.word, lexer.codebook) or token.word, typed))
        else:
            apart = dash.end == token.start and not note[dash.start - 1 : dash.start].strip()
            sign = "-" if dash.word == "-" and (apart or dash.start in signs) else ""
            numbers.append((sign + token.word.replace(",", "."), sign + token.word))
    return numbers


def _split_scores(
    note: str, start: int, end: int, scores: dict[int, tuple[str, tuple[int, int]]]
) -> list[str]:
    """Split a token that holds several scores: `89` is two numbers, and so is `8,9`."""
    numbers = []
    while start < end:
        if start in scores:
            value, (_, start) = scores[start]
            numbers.append(value)
        elif digits := re.match("[0-9]+", note[start:end]):
            numbers.append(digits[0])
            start += digits.end()
        else:
            start += 1
    return numbers


def _negations(lexer: Lexer, reading: Reading) -> list[tuple[str, str]]:
    negations = lexer.grammar.negations
    return [(token.word, token.word) for token in reading.words if token.is_in(negations)]


def _changes(before: list[tuple[str, str]], after: list[tuple[str, str]]) -> str:
    old, new = (Counter(form for form, _ in side) for side in (before, after))
    typed = dict([*after, *before])
    changes = [f"lost {typed[form]}" for form in old - new]
    changes += [f"{'repeated' if form in old else 'added'} {typed[form]}" for form in new - old]
    return BETWEEN_VALUES.join(changes[:MOST_SHOWN])


def _mostly_absent(text: Reading, other: Reading) -> bool:
    """Whether most words of `text` are absent from `other`. A guessed word matches any."""
    stems = Counter(token.word[:STEM] for token in other.words if token.kind == WORD)
    certain = (token for token in text.words if not token.guessed)
    words = Counter(token.word[:STEM] for token in certain if token.kind == WORD)
    absent = (words - stems).total() - sum(token.guessed for token in other.words)
    return absent > max(FREE_WORDS, (1 - LEAST_SHARED) * words.total())


def _changed_values(lexer: Lexer, note: Reading, rewrite: Reading) -> list[Flag]:
    """Flag fields whose value changed, as when `m` is written out as female."""
    return [
        Flag(FlagKind.MEANING_CHANGED, name, f"{old.value}{BETWEEN_VALUES}{new.value}")
        for name, old in note.chosen.items()
        if name in rewrite.chosen and name not in note.doubts
        if name in rewrite.conflicts or name not in rewrite.doubts
        for new in rewrite.conflicts.get(name, [rewrite.chosen[name]])
        if old.value != new.value
        if len({normalise(lexer.codebook, name, side.value) for side in (old, new)}) > 1
    ]
