"""Mend one word: restore its accent, complete it, fix its typo, or cut it into words."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, islice, takewhile

from rapidfuzz.distance import OSA

from cartella.study.glossary import Vocabulary
from cartella.study.values import fold

LONGEST_WORD = 60
MOST_OPTIONS = 6
# Words that differ only in so many last letters are forms of one word.
ENDING = 4
# The dictionary's own typos, such as a lost double letter, have its lowest count.
RARE = 50


@dataclass(frozen=True)
class WordPart:
    """A stretch of a typed word. With no `text`, it stays as typed."""

    length: int
    text: str = ""
    options: tuple[str, ...] = ()
    guessed: bool = False


@cache
def dictionary_of(language: str | None) -> Mapping[str, int]:
    """A language's ordinary words, each with how common it is."""
    if language is None:
        return {}
    from spellchecker import SpellChecker

    return SpellChecker(language=language).word_frequency.dictionary


def _deletions(word: str) -> set[str]:
    return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}


class Speller:
    """Mends a word into one of the domain's. The language's dictionary protects all others.

    `naming` are the words and short forms that name a field or one of its values.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        cue_words: Iterable[str],
        shorts: Collection[str],
        naming: Collection[str],
        titles: Iterable[str],
    ) -> None:
        self._naming, self._prefixes = naming, set(fold(vocabulary.prefixes).split())
        self._titles, self._endings = tuple(titles), vocabulary.endings
        self._cue_words = set(cue_words)
        self._spelt: dict[str, str] = {}
        listed = vocabulary.words.split()
        for word in (*listed, *sorted(self._cue_words)):
            self._spelt.setdefault(fold(word), word)
        self._listed = set(listed)
        self._order = {word: at for at, word in enumerate(self._spelt)}
        self._sorted = sorted(self._spelt)
        self._shorts = shorts
        self._names = set(fold(f"{vocabulary.names} {vocabulary.first_names}").split())
        self._kept = self._names | self._prefixes
        self._dictionary = dictionary_of(vocabulary.dictionary)
        self._near: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for word in self._spelt:
            # A cue may be both cut short and misspelt.
            for size in range(7 if word in self._cue_words else len(word), len(word)):
                self._index(word[:size], word)
            self._index(word, word)

    def _index(self, form: str, word: str) -> None:
        for key in _deletions(form):
            self._near[key].append((form, word))

    def of_domain(self, word: str) -> bool:
        return word in self._spelt or word in self._shorts

    def knows(self, typed: str) -> bool:
        return fold(typed) in self._spelt or self._dictionary.get(typed.lower(), 0) > RARE

    def mend(self, typed: str) -> list[WordPart]:
        word, size = fold(typed), len(typed)
        if word in self._spelt:
            spelt = self._spelt[word]
            bare = typed.lower() == word and word not in self._listed and size > 2
            return [WordPart(size, spelt if bare and spelt.lower() != word else "")]
        common = self._dictionary.get(typed.lower(), 0)
        # Accents with no letter fold to nothing, and a ligature to many letters.
        sized = word and size > 2 and max(size, len(word)) <= LONGEST_WORD
        if common > RARE or word in self._kept or not sized:
            return [WordPart(size)]
        if common:
            doubled = [near for near in self._typos(word) if undoubled(near) == undoubled(word)]
            return [self._piece(size, doubled, sure=True) if doubled else WordPart(size)]
        whole = word[-1] in self._endings
        if completions := self._completions(word):
            # Three letters start too many words for the lists to be a guide.
            if size <= 3:
                return [replace(self._piece(size, completions, sure=False), text="")]
            sure = not whole or completions[0] in self._naming
            return [self._piece(size, completions, sure=sure)]
        typos = self._typos(word)
        # Another last letter is an inflection that the lists lack, and no mistake.
        if whole and any(other[:-1] == word[:-1] for other in typos):
            return [WordPart(size)]
        pieces = self._split(word) if len(word) == size else []
        clean = pieces and size < 9 and all(piece.length > 1 for piece in pieces)
        if typos and not clean:
            # One wrong letter also turns a rare term into a common one, as a slip seldom does.
            sure = is_slip(word, typos[0]) or (size > 6 and typos[0] in self._naming)
            return [self._piece(size, typos, sure=sure)]
        return pieces or [WordPart(size, guessed=True)]

    def _piece(self, size: int, words: list[str], *, sure: bool) -> WordPart:
        stem = words[0][: max(len(words[0]) - ENDING, ENDING)]
        one_word = all(other.startswith(stem) for other in words)
        spelt = tuple(self._spelt[word] for word in words[:MOST_OPTIONS])
        return WordPart(size, spelt[0], spelt, guessed=not (sure and one_word))

    def _completions(self, word: str) -> list[str]:
        later = islice(self._sorted, bisect_left(self._sorted, word), None)
        completions = takewhile(lambda other: other.startswith(word), later)
        return sorted(completions, key=self._order.__getitem__)

    def _typos(self, word: str) -> list[str]:
        costs: dict[str, tuple[int, bool, bool, int]] = {}
        for form, target in {pair for key in _deletions(word) for pair in self._near.get(key, ())}:
            distance, dropped = OSA.distance(word, form), len(form) > len(word)
            swapped = sorted(form) == sorted(word)
            # The shorter a word, the more other words lie one letter away.
            shortest = (4 if dropped or swapped else 6) if distance == 1 else 10
            if len(word) >= shortest and form[0] == word[0]:
                cost = distance, form != target, not (dropped or swapped), self._order[target]
                costs[target] = min(cost, costs.get(target, cost))
        best = min(costs.values(), default=(0,))
        nearest = (target for target, cost in costs.items() if cost[:-1] == best[:-1])
        return sorted(nearest, key=costs.__getitem__)

    def _cost(self, part: str, *, titled: bool) -> int | None:
        if part in self._shorts:
            return 10 if len(part) > 1 else 13
        if part in self._spelt:
            return 10 if len(part) > 3 else 12
        return 11 if titled and part in self._names else None

    def _split(self, word: str) -> list[WordPart]:
        """Return the cheapest cut into the domain's words, if it is more than chance."""
        best: dict[int, tuple[int, list[str]]] = {0: (0, [])}
        for start in range(len(word)):
            if start not in best:
                continue
            titled = word.endswith(self._titles, 0, start)
            for end in range(start + 1, min(start + 20, len(word)) + 1):
                if cost := self._cost(word[start:end], titled=titled):
                    total = best[start][0] + cost
                    if end not in best or total < best[end][0]:
                        best[end] = total, [*best[start][1], word[start:end]]
        parts = best.get(len(word), (0, []))[1]
        return [WordPart(len(part)) for part in parts] if parts and self._is_sound(parts) else []

    def _is_sound(self, parts: list[str]) -> bool:
        """Whether a cut is more than chance. Most rare words can be cut into short ones."""
        if parts[0] in self._prefixes:
            return False
        if all(len(part) > 3 for part in parts):
            return True
        others = [part for part in parts if part not in self._naming]
        if not others:
            return sum(len(part) == 1 for part in parts) < 3
        anchored = any(len(part) > 2 and part in self._naming for part in parts)
        named = others == parts[-1:] and others[0] in self._names
        link = others == parts[:1] and len(others[0]) > 1 and others[0] not in self._shorts
        tagged = len(parts) == 2 and others == parts[:1] and len(parts[0]) > 5 and parts[1][1:]
        return named or bool(tagged) or (anchored and link and len(parts[1]) > 3)


def is_slip(typed: str, meant: str) -> bool:
    """Whether a letter was left out or doubled, or two were swapped."""
    dropped = len(meant) == len(typed) + 1 and typed in _deletions(meant)
    return dropped or sorted(typed) == sorted(meant) or undoubled(typed) == undoubled(meant)


def undoubled(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word))
