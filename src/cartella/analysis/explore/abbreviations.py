"""Find and rank the short forms that a corpus uses and its glossary lacks."""

import json
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from cartella.study.values import fold
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.qualifying.narrative import style_of
from cartella.systems.lexer.rewriting import ELISION
from cartella.systems.lexer.tokens import LETTERS, Token

LETTER = r"[^\W\d_]"
FORM = re.compile(rf"(?P<dotted>(?:{LETTER}\.)+{LETTER}(?!{LETTER}|['\u2019])\.?)|{LETTERS}")
# `12 ng/ml`, `4000/mmc`: no one wants a unit written out.
MEASURE = re.compile(rf"\d ?{LETTER}{{0,5}}(?: ?/ ?{LETTER}{{1,5}})+")
# The digits of `FT4`, and not those of `lac2,6`.
DIGITS = re.compile(r"[0-9]{1,3}(?![.,/-]?[0-9])")
DOT_IN_MID_SENTENCE = re.compile(r"\.(?: ?[a-z]|[,;:)])")
ROMAN = re.compile("x{0,2}(?:i[vx]|v?i{0,3})")
VOWEL = re.compile("[aeiouy]")
LONGEST_SHORT, LONGEST_IN_PROSE, LONGEST_IN_CAPITALS, LONGEST_FORM = 5, 3, 7, 20
LEAST_PROSE_TOKENS = 40
CACHED_WORDS = 200_000

WordShape = Literal["acronym", "short", "long", "word", "name"]
"""An acronym has capitals or dots. Short and long ones may also be typos, or cut-off words."""
LEAST_NOTES, CONTEXTS, CONTEXT_WIDTH, GUESSES = 2, 3, 36, 3
# A surname often goes without its title, but a short form hardly ever follows one.
MOST_TITLED = 0.2
# `FT` is seldom seen without its 3 or 4, whereas `ivg2` is a count.
LEAST_BARE = 0.2
# A spelling seen once among many is often somebody's initials.
STRAY = 0.1
# An acronym this short may pass by chance for a typo, or for two words run together.
LONGEST_MISREAD = 4
SHORTEST_START = 3

Context = tuple[str, str, str]
"""What comes before, the form as typed, and what follows."""


@dataclass(frozen=True, repr=False)
class UnknownWordUse:
    """One use of an unknown word in a note."""

    start: int
    end: int
    spelling: str
    """The word as a glossary would list it."""
    digits: str
    """The digits that touch its end, if they may be a part of it."""
    shape: WordShape


class UnknownWordFinder:
    """Finds the words of a note that the lexer does not know, and tells the shape of each."""

    def __init__(self, lexer: Lexer) -> None:
        self._lexer, domain = lexer, lexer.domain
        vocabulary = domain.vocabulary
        others = vocabulary.names, vocabulary.first_names, vocabulary.prefixes, *domain.stop_words
        self._ignored = set(fold(" ".join(others)).split())
        self._unknown = lru_cache(CACHED_WORDS)(self._is_unknown)

    def _is_unknown(self, typed: str) -> bool:
        word = fold(typed).rstrip(".")
        # The lexer has dictionaries only for the Latin script: in any other, all would be unknown.
        if not (word.isascii() and word[:1].isalpha()) or len(word) > LONGEST_FORM:
            return False
        return not (word in self._ignored or ROMAN.fullmatch(word) or self._lexer.knows(typed))

    def _is_shorthand(self, words: list[Token]) -> bool:
        """The style that `Lexer.read` would find, without the time that it spends on values."""
        tokens, grammar = self._lexer.tokeniser.join_dates(words), self._lexer.grammar
        return style_of(tokens, grammar.marks(tokens), grammar) == "shorthand"

    def occurrences(self, note: str) -> Iterator[UnknownWordUse]:
        matches = [match for match in FORM.finditer(note) if self._unknown(match[0])]
        if not matches:
            return
        tokens, shouted = self._lexer.tokeniser.tokens(note), note.isupper()
        prose = len(tokens) > LEAST_PROSE_TOKENS and not self._is_shorthand(tokens)
        places = {token.start: at for at, token in enumerate(tokens) if at}
        measured = {at for match in MEASURE.finditer(note) for at in range(*match.span())}
        for match in matches:
            (start, end), typed = match.span(), match[0]
            at = places.get(start)
            # It lies in something longer that the lexer knows, such as `pco2` or a listed phrase.
            if at is None or tokens[at].end > end or ELISION.match(note, end):
                continue
            if tokens[at].listed and tokens[at].end >= start + len(typed.rstrip(".")):
                continue
            # A case report opens with the patient's initials.
            if prose and match["dotted"] and at == 1:
                continue
            shape: WordShape
            if _follows_title(tokens, at):
                shape = "name"
            elif start in measured or ("<unit>" in tokens[at].keys and tokens[at].end == end):
                shape = "word"
            elif match["dotted"]:
                shape = "acronym"
            else:
                dot = bool(DOT_IN_MID_SENTENCE.match(note, end))
                shape = _shape(typed.lower() if shouted else typed, prose=prose, dot=dot)
            spelling = fold(typed).rstrip(".") + ("." if match["dotted"] else "")
            after, digits = DIGITS.match(note, end), ""
            if after and typed.isalpha() and len(typed) <= LONGEST_SHORT:
                digits = after[0] if prose or len(after[0]) == 1 else ""
            yield UnknownWordUse(start, end, spelling, digits, shape)


def _follows_title(tokens: list[Token], at: int) -> bool:
    last = tokens[at - 1]
    between = len(last.word) == 1 or not {"<particle>", "<first_name>"}.isdisjoint(last.keys)
    return "<title>" in last.keys or (between and at > 1 and "<title>" in tokens[at - 2].keys)


def _shape(typed: str, *, prose: bool, dot: bool) -> WordShape:
    size = len(typed)
    if any(map(str.isupper, typed[1:])):
        return "acronym" if size <= LONGEST_IN_CAPITALS else "word"
    if size > LONGEST_IN_PROSE and typed.istitle() and VOWEL.search(fold(typed)) and not dot:
        return "word"
    # Prose marks its short forms, so the rest are rare terms, loan words and list items.
    if prose and (
        size == 1 or not (dot or size <= LONGEST_IN_PROSE or not VOWEL.search(fold(typed)))
    ):
        return "word"
    return "short" if size <= LONGEST_SHORT else "long"


@dataclass(frozen=True, repr=False)
class MissingAbbreviation:
    """A short form that the glossary lacks, with how often and where the corpus uses it."""

    spellings: list[str]
    notes: int
    rows: int
    contexts: list[Context]
    partly_listed: bool
    """Whether it has an entry, but only next to certain words or without its dots."""
    starts: tuple[str, ...] = ()
    """Words that it may be the start of."""
    completion: str = ""
    """The word that the rules complete it to, even with no entry."""

    @property
    def short(self) -> str:
        """The spellings, as the TOML value of a glossary entry's `short`."""
        return json.dumps(self.spellings)

    @property
    def letters(self) -> str:
        """A key for the form that is the same in every corpus, whichever spellings it has."""
        return self.spellings[0].replace(".", "")

    @property
    def blank_entry(self) -> str:
        """An entry as a comment. With `long = ""`, a hasty uncomment would reach the prompts."""
        return f"  # {{ short = {self.short}, long = ? }},"


@dataclass(repr=False)
class _FormCounts:
    notes: int = 0
    rows: int = 0
    bare: int = 0
    shapes: Counter[WordShape] = field(default_factory=Counter)
    spellings: Counter[str] = field(default_factory=Counter)
    contexts: dict[str, Context] = field(default_factory=dict)

    def add(self, note: str, rows: int, uses: list[UnknownWordUse], digits: str) -> None:
        self.notes += 1
        self.rows += rows
        self.bare += any(not use.digits for use in uses)
        self.shapes.update(use.shape for use in uses)
        self.spellings.update(use.spelling + digits for use in uses)
        if len(self.contexts) < CONTEXTS:
            context = _context(note, uses[0].start, uses[0].end + len(digits))
            # Notes made from one template differ only in their numbers.
            self.contexts.setdefault("".join(filter(str.isalpha, "".join(context))), context)


def _context(note: str, start: int, end: int) -> Context:
    first, last = max(0, start - CONTEXT_WIDTH), end + CONTEXT_WIDTH
    before = ("…" if first > 0 else "") + note[first:start]
    after = note[end:last] + ("…" if last < len(note) else "")
    return re.sub(r"\s+", " ", before), note[start:end], re.sub(r"\s+", " ", after)


def missing_abbreviations(
    repeats: Iterable[tuple[str, int]], lexer: Lexer, words: Counter[str]
) -> list[MissingAbbreviation]:
    """Rank the missing short forms. `repeats` has each distinct note with its number of rows."""
    finder, classifier = UnknownWordFinder(lexer), _AbbreviationFilter(lexer, words)
    tallies: defaultdict[tuple[str, str], _FormCounts] = defaultdict(_FormCounts)
    for note, rows in repeats:
        by_form = defaultdict(list)
        for use in finder.occurrences(note):
            for digits in {"", use.digits}:
                by_form[use.spelling.replace(".", ""), digits].append(use)
        for (letters, digits), uses in by_form.items():
            tallies[letters, digits].add(note, rows, uses, digits)
    missing = []
    # `FT4` was counted both with and without its digits. Only one of the two is offered.
    for (letters, digits), tally in tallies.items():
        whole = tallies[letters, ""]
        if tally.notes >= LEAST_NOTES and bool(digits) == (whole.bare < LEAST_BARE * whole.notes):
            missing.append(classifier.abbreviation(letters + digits, tally))
    return sorted(filter(None, missing), key=lambda form: (-form.notes, form.spellings))


class _AbbreviationFilter:
    """Decides from all the uses of a form whether it is a short form, or a name, word or typo."""

    def __init__(self, lexer: Lexer, words: Counter[str]) -> None:
        self._speller, self._endings = lexer.tokeniser.speller, lexer.domain.vocabulary.endings
        self._words, self._ordered = words, sorted(words)

    def abbreviation(self, form: str, tally: _FormCounts) -> MissingAbbreviation | None:
        shapes, total = tally.shapes, tally.shapes.total()
        if shapes["name"] >= MOST_TITLED * total or 2 * (shapes["word"] + shapes["name"]) >= total:
            return None
        ranked = tally.spellings.most_common()
        spellings = [typed for typed, uses in ranked if uses >= min(total * STRAY, LEAST_NOTES)]
        contexts, partly = list(tally.contexts.values()), self._speller.of_domain(form)
        missing = MissingAbbreviation(spellings, tally.notes, tally.rows, contexts, partly)
        if partly or shapes["acronym"] >= shapes["short"] + shapes["long"] or not form.isalpha():
            return missing
        piece, *fused = self._speller.mend(form)
        listed = [word for word in piece.options if fold(word).startswith(form)]
        if piece.text and not piece.guessed and listed and not self._is_whole_word(form):
            return replace(missing, completion=piece.text)
        mended = bool(fused or (piece.text and not piece.guessed and not listed))
        # Where the spelling cannot tell, a typo is rarer than the word that it spoils.
        rarer = not listed and self._words[piece.text] > tally.notes
        longer = self._longer_words(form)
        starts = [*filter(self._speller.knows, longer)] or listed or longer
        if rarer or (mended and len(form) > LONGEST_MISREAD) or self._is_whole_word(form):
            return None
        if len(form) > LONGEST_SHORT and not starts:
            return None
        return replace(missing, starts=tuple(starts[:GUESSES]))

    def _is_whole_word(self, form: str) -> bool:
        return len(form) > LONGEST_SHORT and form[-1] in self._endings

    def _longer_words(self, form: str) -> list[str]:
        """The corpus's own whole words that start so, the commonest first."""
        if len(form) < SHORTEST_START:
            return []
        first, past = (bisect_right(self._ordered, bound) for bound in (form, f"{form}\uffff"))
        whole = [word for word in self._ordered[first:past] if fold(word)[-1] in self._endings]
        return sorted(whole, key=lambda word: -self._words[word])
