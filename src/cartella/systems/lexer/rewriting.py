"""Write a note out in full, changing only what the lexer has a reason to change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cartella.systems.lexer.candidate import Candidate
from cartella.systems.lexer.matching.grammar import Grammar
from cartella.systems.lexer.reading import Reading
from cartella.systems.lexer.tokens import DATE, MARK, NUMBER, WORD, Token

ELISION = re.compile(r"['\u2019`][^\W\d_]")
# The two characters on either side of a word, with NUL for the word.
BOUND = re.compile(r"\w['\u2019`-]\0..|..\0-\w|.[(\[]\0[)\]].", re.DOTALL)


@dataclass(frozen=True, repr=False)
class DoubtfulWord:
    """A word of the draft that has other readings, or that nobody knows."""

    start: int
    end: int
    typed: str
    options: tuple[str, ...]


class DraftedToken(NamedTuple):
    """A token of the note, and where the draft has it."""

    token: Token
    start: int
    end: int


@dataclass(frozen=True, repr=False)
class DraftCorrection:
    """A note as the rules write it out, and the words that they are unsure of."""

    text: str
    doubts: list[DoubtfulWord]
    tokens: Sequence[DraftedToken] = ()
    """Empty if the note is left alone."""


def draft_correction(reading: Reading, grammar: Grammar) -> DraftCorrection:
    note, shouted, prose = reading.note, reading.note.isupper(), reading.style == "prose"
    if reading.style == "foreign":
        return DraftCorrection(note, [])
    candidates = [candidate for group in reading.candidates.values() for candidate in group]
    fused = dict(_fused_parts(note, candidates, grammar))
    starts = {candidate.span[0] for candidate in candidates}
    pieces: list[str] = []
    doubts: list[DoubtfulWord] = []
    drafted: list[DraftedToken] = []
    size, last, previous = 0, reading.words[0], ""
    for token in {token.start: token for token in reading.words[1:]}.values():
        typed = note[token.start : token.end]
        elided = token.kind == WORD and not token.listed and ELISION.match(note, token.end)
        kept = elided or (grammar.cues.sentences and _is_bound(note, token))
        full = "" if kept else _full_form(token, typed, previous, prose)
        written = _in_case_of(full, typed, shouted)
        text = fused.get(token.start) or written or typed
        expanded = previous != note[last.start : last.end]
        gap = _gap(note, last, token, expanded, grammar)
        if prose and last.end == token.start and not expanded and not written:
            gap = ""
        elif grammar.cues.sentences and not expanded:
            gap = note[last.end : token.start] or gap
        # A value's sign belongs to its number, and to nothing before it.
        if last.word in "+-" and last.start in starts:
            gap = ""
        elif token.word in "+-" and token.start in starts and last.kind == NUMBER:
            gap = gap or " "
        gap = without_accent_mark(previous, gap) if expanded else gap
        size += len(gap)
        if token.guessed and not (prose or elided):
            options = tuple(option for option in token.options if option and option != typed)
            doubts.append(DoubtfulWord(size, size + len(text), typed, options))
        pieces += [gap, text]
        drafted.append(DraftedToken(token, size, size + len(text)))
        size, last, previous = size + len(text), token, text
    pieces.append(without_accent_mark(previous, note[last.end :]))
    return DraftCorrection("".join(pieces), doubts, drafted)


def _fused_parts(
    note: str, candidates: list[Candidate], grammar: Grammar
) -> Iterator[tuple[int, str]]:
    """Yield the start of each joined value that was typed with no separator, and its full form."""
    for joined in candidates:
        spans, field = [span for _, span in joined.parts], grammar.codebook.fields[joined.field]
        if len(spans) > 1 and spans[0][1] == spans[1][0]:
            texts = (note[start:end] for start, end in (*spans, (spans[-1][1], joined.span[1])))
            yield joined.span[0], field.kind.join(field, filter(None, texts))


def _is_bound(note: str, token: Token) -> bool:
    """Whether the sentence needs it short, as in `dell'ICD`, `ICD-CRT` or a name's `(HT)`."""
    before, after = note[max(token.start - 2, 0) : token.start], note[token.end : token.end + 2]
    return bool(BOUND.fullmatch(f"{before:>2}\0{after:<2}"))


def without_accent_mark(word: str, gap: str) -> str:
    """Drop from a gap the apostrophe that stood for the accent of the word before."""
    return gap if word[-1:].isascii() else gap.removeprefix("'")


def _full_form(token: Token, typed: str, previous: str, prose: bool) -> str:
    """Return what to write for a token, or "" to leave it.

    A guess is written only where the glossary ranks the meanings, and never into prose.
    """
    if token.guessed:
        return token.text if token.listed and not prose else ""
    if prose and not (token.listed and len(typed) > 1):
        return ""
    # Of the same word's endings, the one that agrees with the word before.
    alike = (option for option in token.options if option and option[:-1] == token.text[:-1])
    return next((option for option in alike if option[-1] == previous[-1:].lower()), token.text)


def _in_case_of(text: str, typed: str, shouted: bool) -> str:
    if shouted:
        return text.upper()
    return text[:1].upper() + text[1:] if typed.istitle() and len(typed) > 2 else text


def _gap(note: str, last: Token, token: Token, expanded: bool, grammar: Grammar) -> str:
    """Return what stood between two tokens, less an abbreviation's dot, or a space if fused."""
    gap = note[last.end : token.start]
    if expanded or (gap == "." and last.kind == WORD and token.kind in (NUMBER, DATE)):
        gap = gap.removeprefix(".")
    if gap or not last.end:
        return gap
    if last.kind == MARK:
        return " " if token.text and last.word in ",;:.+" else ""
    if token.kind == MARK:
        signed = token.word in "+-" and note[token.end : token.end + 1].isdigit()
        return " " if signed and last.kind == WORD else ""
    word = last if last.kind == WORD else token
    if word.text or last.kind == token.kind:
        return " "
    usual = "<unit>" in word.keys or word.is_in(grammar.links)
    # A code such as `b12` or `cd34` is one word, and so is a short form that is left as typed.
    code = len(word.word) < 2 or (len(word.word) < 4 and "<unknown>" in word.keys)
    return "" if word.listed or (code and not usual) else " "
