"""Cut a note into tokens for learning, mending its words by those of the codebook."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from cartella.study.codebook import Codebook
from cartella.study.field_types import Field
from cartella.study.values import fold, words_of
from cartella.systems.language.drugs import drug_lexicon
from cartella.systems.language.pack import pack_of
from cartella.systems.language.text import Span, is_listed
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.reading import Reading
from cartella.systems.lexer.tokens import MARK, WORD, token_pattern
from cartella.systems.records.found import FoundRecord
from cartella.systems.records.reader import ListReader

# In letters: how much of a word stands for it beside a value, and from afar.
STEM, OUTLINE = 5, 4
SHORTEST_CUT, SHORTEST_TYPO, LONGEST_FUSED = 4, 5, 40
CACHED_WORDS = 100_000
DOTTED = re.compile(r"(?<![^\W\d_])[^\W\d_](?:\.[^\W\d_](?![^\W\d_]|['\u2019]))+\.?")


class Piece(NamedTuple):
    """A word, number, date or mark of a note."""

    start: int
    end: int
    kind: str
    word: str
    stem: str
    """The start of a word as mended, or else the shape."""
    shape: str
    classes: tuple[str, ...] = ()
    """What the language knows of it, such as that it is a relative, a unit or a drug."""
    hints: tuple[str, ...] = ()
    """The sets of `hints.toml` that it is in, and the fields whose values it writes."""


EDGE = Piece(0, 0, MARK, "^", "^", "^")


def naming_words(name: str, field: Field) -> list[str]:
    return words_of(" ".join([name, *field.synonyms, *field.details, field.description]))


def value_phrases(field: Field) -> dict[str, list[str]]:
    """The codebook's ways to write each of a field's values."""
    return {value: [value, *field.aliases.get(value, ())] for value in field.values}


def _codebook_words(codebook: Codebook) -> Iterator[str]:
    yield from codebook.language.title_words
    for name, field in codebook.fields.items():
        for own_name, own in {name: field, **field.fields}.items():
            yield from naming_words(own_name, own)
            yield from words_of(" ".join(chain(*value_phrases(own).values())))


def _shape(typed: str, kind: str) -> str:
    if kind == WORD:
        return "AA" if typed.isupper() else "Aa" if typed[0].isupper() else "aa"
    return typed[:1] if kind == MARK else re.sub(r"\d", "0", typed[:10]).replace(",", ".")


class Splitter:
    def __init__(self, lexer: Lexer) -> None:
        pack = pack_of(lexer.codebook.language.primary)
        self.lexer, self._drugs, self.hint_words = lexer, drug_lexicon(pack), pack.hints
        self.small_words = pack.descriptions.small
        ruled = words_of(" ".join(lexer.codebook.rules))
        self.ruled = frozenset(word[:OUTLINE] for word in ruled if len(word) > STEM)
        """The outlines of the longer words of the codebook's rules."""
        self._known = {word for word in _codebook_words(lexer.codebook) if not word.isdigit()}
        self._sorted = sorted(self._known)
        symbols = (word for word in self._known if not word.isalpha())
        self._with_zeros = {word.replace("o", "0"): word for word in symbols}
        """`p02` is `po2`."""
        self._pattern = token_pattern([*self._known, *self._with_zeros])
        self._parts = lru_cache(CACHED_WORDS)(self._fused_parts)
        self.stem = lru_cache(CACHED_WORDS)(self._stem)
        self._hinted = lru_cache(CACHED_WORDS)(self._hints_of)
        self._classes = lru_cache(CACHED_WORDS)(self._classes_of)

    def _completed(self, word: str) -> str | None:
        """The codebook's word that this one is, is cut from, or misspells."""
        if word in self._known:
            return word
        after = self._sorted[bisect_left(self._sorted, word) :][:1]
        if len(word) >= SHORTEST_CUT and after and after[0].startswith(word):
            return after[0]
        if len(word) < SHORTEST_TYPO or self.lexer.knows(word):
            return None
        near = process.extractOne(word, self._sorted, scorer=OSA.distance, score_cutoff=1)
        return near[0] if near else None

    def is_form_of(self, word: str, listed: str) -> bool:
        """Whether a word is a codebook's word, but for a cut, a typo or its last letter."""
        whole = self._completed(word) or word
        return listed.startswith(whole[:-1]) or whole.startswith(listed[:-1])

    def _stem(self, word: str) -> str:
        return (self._completed(word) or word)[:STEM]

    def _fused_parts(self, word: str) -> tuple[str, ...]:
        """Part `sessofpeso` into words of the codebook, and `drrossi` into a title and a name."""
        sized = SHORTEST_TYPO <= len(word) <= LONGEST_FUSED
        if not sized or self._classes(word) != ("strange",):
            return (word,)
        covers: dict[int, tuple[str, ...]] = {0: ()}
        for end in range(1, len(word) + 1):
            ways = [(*covers[at], word[at:end]) for at in covers if word[at:end] in self._known]
            if ways:
                covers[end] = min(ways, key=len)
        whole = covers.get(len(word), ())
        if whole and len(whole) <= len(word) / 2.5:
            return whole
        for cut in range(2, len(word) - SHORTEST_CUT + 1):
            # Two words that may be cut short: `tcurgente`, `nodiabete`, `diabgestaz`.
            head, tail = word[:cut], word[cut:]
            is_word = self._completed(head) or "denial" in self._hinted(head)
            if is_word and self._completed(tail):
                return head, tail
        for title in sorted(self.lexer.codebook.language.title_words, key=len, reverse=True):
            if word.startswith(title) and len(word) - len(title) >= SHORTEST_CUT:
                return title, word.removeprefix(title)
        return (word,)

    def _classes_of(self, word: str) -> tuple[str, ...]:
        classes = {
            "drug": self._drugs.is_drug(word),
            "measured": self._drugs.is_also_measured(word),
            "ordinary": self.lexer.knows(word),
            "strange": not self.lexer.knows(word),
            "codebook's": bool(self._completed(word)),
            "title": word in self.lexer.codebook.language.title_words,
        }
        return tuple(name for name, holds in classes.items() if holds)

    def _hints_of(self, word: str) -> tuple[str, ...]:
        """The language's sets that a word is in, and the fields whose values it writes."""
        hinted = (name for name, words in self.hint_words.sets.items() if is_listed(word, words))
        return *hinted, *self._values_by_stem.get(self.stem(word), ())

    @cached_property
    def _values_by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for name, field in self.lexer.codebook.fields.items():
            ways = (way for ways in value_phrases(field).values() for way in ways)
            for stem in {self.stem(words[0]) for way in ways if len(words := words_of(way)) == 1}:
                by_stem.setdefault(stem, []).append(f"value of {name}")
        return by_stem

    def _cuts(self, text: str) -> Iterator[tuple[int, int, str, str]]:
        """Each token's start, end, kind and word. `t.c.` is the one word `tc`."""
        dotted, past = {match.start(): match for match in DOTTED.finditer(text)}, 0
        for match in self._pattern.finditer(text):
            start, kind, word = match.start(), str(match.lastgroup), fold(match[0])
            if start < past or not word:
                continue
            if short_form := dotted.get(start):
                past = short_form.end()
                yield start, past, WORD, fold(short_form[0]).replace(".", "")
                continue
            word = self._with_zeros.get(word, word)
            *firsts, last = self._parts(word) if kind == WORD else [word]
            for part in firsts if len(word) <= len(match[0]) else ():
                yield start, start + len(part), kind, part
                start += len(part)
            yield start, match.end(), kind, last

    def pieces(self, text: str, sets: Mapping[int, tuple[str, ...]] | None = None) -> list[Piece]:
        """`sets` are the language's sets of words that the word at each offset is in."""
        pieces = []
        for start, end, kind, word in self._cuts(text):
            shape = _shape(text[start:end], kind)
            if kind == WORD:
                classes = self._classes(word) + (sets or {}).get(start, ())
                pieces.append(
                    Piece(
                        start, end, kind, word, self.stem(word), shape, classes, self._hinted(word)
                    )
                )
            else:
                pieces.append(Piece(start, end, kind, word, shape, shape))
        return pieces

    def split(self, note: str) -> "SplitNote":
        reading = self.lexer.read(note)
        sets = {
            token.start: tuple(key for key in token.keys if key.startswith("<") and len(key) > 1)
            for token in reading.tokens
            if token.kind == WORD
        }
        return SplitNote(note, self.pieces(note, sets), self, reading)


class SplitNote:
    """A note's tokens, with what the rules made of it."""

    def __init__(
        self, text: str, pieces: list[Piece], splitter: Splitter, reading: Reading
    ) -> None:
        self.text, self.pieces, self.splitter, self.reading = text, pieces, splitter, reading
        self._readings, self._records = {splitter.lexer: reading}, dict[str, list[FoundRecord]]()
        self._starts = [piece.start for piece in pieces]
        self._ends = [piece.end for piece in pieces]

    def read_by(self, lexer: Lexer) -> Reading:
        """A list's cells have a lexer of their own."""
        if lexer not in self._readings:
            self._readings[lexer] = lexer.read(self.text)
        return self._readings[lexer]

    def records(self, reader: ListReader) -> list[FoundRecord]:
        if reader.name not in self._records:
            self._records[reader.name] = reader.read(self.reading).records
        return self._records[reader.name]

    def at(self, position: int) -> Piece:
        return self.pieces[position] if 0 <= position < len(self.pieces) else EDGE

    def outwards(self, edge: int, step: int, most: int) -> list[Piece]:
        """The tokens from `edge` on: to the right, or with a `step` of -1 to the left."""
        if step > 0:
            return self.pieces[edge : edge + most]
        return self.pieces[max(edge + 1 - most, 0) : edge + 1][::-1]

    def place(self, span: Span) -> tuple[int, int]:
        """The first token of a span, and the one after its last."""
        first = min(bisect_right(self._ends, span[0]), len(self._ends) - 1)
        return first, max(bisect_left(self._starts, span[1]), first + 1)

    def span(self, first: int, past: int) -> Span:
        return self._starts[first], self._ends[past - 1]

    def is_glued(self, position: int) -> bool:
        """Whether the token touches the one before it."""
        inside = 0 < position < len(self.pieces)
        return inside and self._ends[position - 1] == self._starts[position]

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(piece.stem for piece in self.pieces if piece.kind == WORD)

    @cached_property
    def outlines(self) -> frozenset[str]:
        return frozenset(piece.word[:OUTLINE] for piece in self.pieces if piece.kind == WORD)

    @cached_property
    def telling_stems(self) -> frozenset[str]:
        """Those of the words that could name something: no denial, article or the like."""
        return frozenset(
            piece.stem
            for piece in self.pieces
            if piece.kind == WORD and "denial" not in piece.hints
            if not is_listed(piece.word, self.splitter.small_words)
        )

    def __repr__(self) -> str:
        return f"<SplitNote of {len(self.pieces)} tokens>"
