"""Count the notes that use words which no dictionary has."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

from cartella.benchmark.profile import Patients, WordProfile, rates
from cartella.files.markup import plain_text
from cartella.study.values import fold
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.tokens import LETTERS

WORD = re.compile(LETTERS)
CACHED_WORDS = 200_000
# An unknown word is counted in one of so many bins, by its hash. Countless words share each bin,
# so no word can be read back from a profile.
WORD_BINS = 4096
ANY_UNKNOWN, MANY_UNKNOWN = "any", "over a tenth"


class WordTraits(NamedTuple):
    """What one note adds to a `WordProfile`."""

    unknown: tuple[str, ...]
    bins: tuple[int, ...]


class OddWords:
    """The bins take the domain's listed short forms too: a ward may give one a new meaning."""

    def __init__(self, lexer: Lexer) -> None:
        self._lexer, vocabulary = lexer, lexer.domain.vocabulary
        self._names = set(fold(f"{vocabulary.names} {vocabulary.first_names}").split())
        self._odd_form = lru_cache(CACHED_WORDS)(self._find_odd_form)
        self._is_title = lru_cache(CACHED_WORDS)(self._reads_as_title)
        self.found: dict[str, WordTraits] = {}
        """The traits that were found along with the answers, by note, for the next `profile`."""

    def traits(self, note: str) -> WordTraits:
        words = WORD.findall(plain_text(note).text.lower())
        # A new doctor is no new wording.
        pairs = zip(["", *words], map(self._odd_form, words), strict=False)
        odd = [form for last, form in pairs if form and not self._is_title(last)]
        unknown = sum(not self._lexer.of_domain(form) for form in odd)
        amounts = {ANY_UNKNOWN: unknown > 0, MANY_UNKNOWN: 10 * unknown > len(words)}
        return WordTraits(
            tuple(amount for amount, reached in amounts.items() if reached),
            tuple({zlib.crc32(form.encode()) % WORD_BINS for form in odd}),
        )

    def profile(self, patients: Patients) -> WordProfile:
        found, self.found = self.found, {}
        traits = {
            note: found.get(note) or self.traits(note) for notes in patients for note in notes
        }
        return WordProfile(
            unknown=rates(patients, lambda note: traits[note].unknown),
            bins=rates(patients, lambda note: map(str, traits[note].bins)),
        )

    def _find_odd_form(self, word: str) -> str:
        folded = fold(word)
        return "" if len(folded) < 2 or folded in self._names or self._lexer.knows(word) else folded

    def _reads_as_title(self, word: str) -> bool:
        return any("<title>" in token.keys for token in self._lexer.tokeniser.tokens(word))
