"""The words that a typed word may be meant for, and how to find those near it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from heapq import nlargest
from typing import get_args

from cartella.study.glossary import Dictionary
from cartella.study.values import fold
from cartella.systems.language.pack import pack_of
from cartella.systems.learned.correction.pieces import plain_words
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.tokenising.spelling import dictionary_of

MOST_FOUND, EVERYDAY_WORDS = 4, 300
CACHED_WORDS = 50_000
LAST_CHARACTER = chr(0x10FFFF)


class WordList:
    """Words with their counts. They are looked up by their keys, which have no accents."""

    def __init__(self, counts: Mapping[str, float]) -> None:
        self.counts = counts
        self._by_key = defaultdict[str, list[str]](list)
        for word in counts:
            self._by_key[fold(word)].append(word)
        self.completions = lru_cache(CACHED_WORDS)(self._completions)
        self.near = lru_cache(CACHED_WORDS)(self._near)

    @cached_property
    def _keys(self) -> list[str]:
        return sorted(self._by_key)

    @cached_property
    def _letters(self) -> set[str]:
        return set(filter(str.isalpha, set("".join(self._by_key))))

    @cached_property
    def everyday(self) -> frozenset[str]:
        """The commonest words, such as the articles."""
        return frozenset(nlargest(EVERYDAY_WORDS, self.counts, key=self.counts.__getitem__))

    def spelt(self, key: str) -> list[str]:
        return self._by_key.get(key, [])

    def endings(self, stem: str) -> list[str]:
        """The words that have one more letter."""
        return self._commonest(sorted(self._by_key.keys() & {stem + end for end in self._letters}))

    def _commonest(self, keys: Iterable[str]) -> list[str]:
        words = (word for key in keys for word in self._by_key[key])
        return nlargest(MOST_FOUND, words, key=self.counts.__getitem__)

    def _completions(self, key: str) -> list[str]:
        first, past = (bisect_left(self._keys, edge) for edge in (f"{key}\0", key + LAST_CHARACTER))
        return self._commonest(self._keys[first:past])

    def _near(self, key: str) -> list[str]:
        """The words that are one slip away, and start alike."""
        return self._commonest(sorted((self._by_key.keys() & self._slips(key)) - {key}))

    def _slips(self, key: str) -> Iterator[str]:
        for at in range(1, len(key) + 1):
            head, tail = key[:at], key[at:]
            yield head + tail[1:]
            yield head + tail[1:2] + tail[:1] + tail[2:]
            for letter in self._letters:
                yield head + letter + tail
                yield head + letter + tail[1:]


@cache
def ordinary_words(language: str | None) -> WordList:
    return WordList(dictionary_of(language))


def dictionary_language(lexer: Lexer) -> Dictionary | None:
    """The dictionary that may suit the notes. Training finds how far to trust it."""
    primary = lexer.codebook.language.primary
    assumed = next((code for code in get_args(Dictionary) if code == primary), None)
    return lexer.domain.vocabulary.dictionary or assumed


def domain_words(lexer: Lexer) -> WordList:
    """The words of the codebook, the glossary and the vocabulary."""
    codebook, domain = lexer.codebook, lexer.domain
    texts = [codebook.subject, *codebook.rules, *codebook.language.month_names]
    for field in codebook.fields.values():
        texts += [field.description, *field.synonyms, *field.values]
    texts += [entry.long for entry in (*domain.glossary.entries, *domain.vocabulary.entries)]
    return _listed([*texts, domain.vocabulary.words])


@cache
def clinical_words(language: str) -> WordList:
    """The words of the language's thesaurus, without its stems and acronyms."""
    terms = pack_of(language).concepts.items()
    phrases = (f"{name} {entry.same} {entry.kinds} {entry.absent}" for name, entry in terms)
    words = (word for phrase in phrases for word in phrase.split())
    return _listed(word for word in words if "*" not in word and word.islower())


def _listed(texts: Iterable[str]) -> WordList:
    counts = defaultdict[str, float](float)
    for text in texts:
        for word in filter(str.isalpha, plain_words(text)):
            counts[word] += 1
    return WordList(dict(counts))


class KnownWords:
    """What is known of words before any note is read."""

    def __init__(self, lexer: Lexer, dictionary: Dictionary | None) -> None:
        language, vocabulary = lexer.codebook.language, lexer.domain.vocabulary
        self.dictionary = dictionary
        self.ordinary, self.domain = ordinary_words(dictionary), domain_words(lexer)
        self.clinical = clinical_words(language.primary)
        self.months = frozenset(map(str.lower, language.month_names))
        self.titles = frozenset(map(fold, language.title_words))
        self.names = frozenset(fold(f"{vocabulary.names} {vocabulary.first_names}").split())
