"""Small tools for matching a language's words against a note."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache, lru_cache

from cartella.study.values import fold

Span = tuple[int, int]
# Folding would make these digits or letters, and `10³` would read as 103.
KEPT = {"\u00b2": "\u00b2", "\u00b3": "\u00b3", "\u2076": "\u2076", "\u2079": "\u2079"}
KEPT |= {"\u00ba": "°", "\u02da": "°", "\u2019": "'", "\u00d7": "x"}
LINE = re.compile(r"[^\r\n]+")
SENTENCE_END = re.compile(r"[.!?](?=\s)|[;\n]")
SHORT_FORM = re.compile(r"(?<![\w/])(p[a-z]{1,2}|sig|[a-z])$")


def flatten(text: str) -> str:
    """Put a text in lower case and drop its accents, keeping every character in its place."""
    return text.lower() if text.isascii() else "".join(map(_flat_character, text))


@lru_cache(maxsize=4096)
def _flat_character(character: str) -> str:
    # An accent that is typed apart from its letter becomes the apostrophe of `eta'`.
    folded = KEPT.get(character) or fold(character) or "'"
    return folded if len(folded) == 1 else " "


def any_of(patterns: Iterable[str], start: str = "", end: str = "") -> re.Pattern[str]:
    """Compile a pattern for any of the patterns. With none, it matches nothing."""
    choices = "|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)"
    return re.compile(f"{start}(?:{choices}){end}")


@cache
def _word_pattern(listed: str) -> re.Pattern[str]:
    return any_of(translate(fold(word)) for word in listed.split())


@lru_cache(maxsize=100_000)
def is_listed(word: str, listed: str) -> bool:
    """Whether a folded word is in a list such as `ex smess* prim[oa]`."""
    return bool(_word_pattern(listed).match(word))


def sentence_before(flat: str, at: int, most: int) -> str:
    """Return the sentence up to a place, or its last `most` characters."""
    before = flat[max(at - most, 0) : at]
    ends = [end.end() for end in SENTENCE_END.finditer(before) if not _is_short_form(before, end)]
    return before[ends[-1] :] if ends else before


def sentences(flat: str) -> list[Span]:
    """Return the place of each sentence or line, without the spaces around it."""
    ends = (
        end
        for end in SENTENCE_END.finditer(flat)
        if not (end[0] == "." and SHORT_FORM.search(flat, max(end.start() - 4, 0), end.start()))
    )
    spans = (trim_span(flat, *span) for span in spans_between((0, len(flat)), ends))
    return [(start, end) for start, end in spans if start < end]


def _is_short_form(text: str, end: re.Match[str]) -> bool:
    """Whether a dot is that of `pz.` or `sig.`, which ends no sentence."""
    return end[0] == "." and bool(SHORT_FORM.search(text[: end.start()]))


def overlap(span: Span, other: Span) -> bool:
    return span[0] < other[1] and other[0] < span[1]


def spans_between(span: Span, cuts: Iterable[re.Match[str]]) -> list[Span]:
    """Return what is left of the span before, between and after the cuts."""
    edges = [span[0], *(at for cut in cuts for at in cut.span()), span[1]]
    return list(zip(edges[::2], edges[1::2], strict=True))


def trim_span(text: str, start: int, end: int, around: str = " \t\r\u00a0") -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip(around))
    return start, start + len(piece.strip(around))
