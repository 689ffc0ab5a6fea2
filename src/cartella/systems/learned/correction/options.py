"""List the ways to write a segment: as typed, as the rules or the corrections do, or mended."""

import math
from collections.abc import Iterator
from functools import lru_cache

from cartella.study.values import fold
from cartella.systems.learned.correction.memory import AS_TYPED, Memory, commonest, meaning_of
from cartella.systems.learned.correction.segments import Segment
from cartella.systems.learned.correction.wordlists import CACHED_WORDS, KnownWords, WordList
from cartella.systems.lexer.tokenising.spelling import LONGEST_WORD, RARE, is_slip, undoubled

SHORTEST_MENDED, SHORTEST_TYPO, SHORTEST_RARE_PART, LONGEST_PART = 3, 4, 4, 20
# A word that was left as typed this often is no mistake.
SETTLED = 2
# What a part of a fused word costs, if the corrections have it and if they do not.
USUAL_PART, RARE_PART = 1.0, 1.7

Features = dict[str, float]
Options = dict[str, Features]
"""By each option's meaning, why it is offered."""


class OptionFinder:
    def __init__(self, memory: Memory, known: KnownWords) -> None:
        self.memory, self.known = memory, known
        # A word is never mended into a name, which may be another patient's.
        words = {word: count for word, count in memory.words.items() if not self.is_name(word)}
        self.corrected = WordList(words)
        self._lists = self.corrected, known.domain, known.clinical, known.ordinary
        self._mended = lru_cache(CACHED_WORDS)(lambda key: list(self._mendings(key)))

    def is_name(self, spelt: str) -> bool:
        """Whether it followed a title, or has a capital that the domain's files do not explain."""
        memory, word = self.memory, spelt.lower()
        if fold(word) in self.known.names:
            return True
        if word in self.known.domain.counts:
            return False
        if word in memory.names:
            return len(word) > SHORTEST_MENDED or not self.known.ordinary.spelt(word)
        return memory.spellings.get(word, spelt).istitle()

    def likeliest(self, part: Segment) -> str:
        """How to write it without looking at its neighbours."""
        if tally := self.memory.meanings.get(part.key):
            return commonest(tally) or part.typed
        return part.drafted

    def options(self, part: Segment, *, protected: bool) -> Options:
        """`protected` is whether it may be a name or an acronym, and so is no mistake."""
        seen = self.memory.meanings.get(part.key, {})
        drafted = (meaning_of(part, text) for text in (part.drafted, *part.options) if text)
        found: Options = {meaning: {} for meaning in (AS_TYPED, *seen, *drafted)}
        settled = seen.get(AS_TYPED, 0) >= SETTLED
        if len(part.key) <= LONGEST_WORD and not (protected or settled):
            for text, features in self._mended(part.key):
                if meaning := meaning_of(part, text):
                    found.setdefault(meaning, {}).update(features)
        return found

    def inflections(self, word: str) -> list[str]:
        """The words that differ from it in the last letter alone."""
        if not word.isalpha() or len(word) <= SHORTEST_TYPO:
            return []
        return [
            other for words in self._lists for other in words.endings(word[:-1]) if other != word
        ]

    def _mendings(self, key: str) -> Iterator[tuple[str, Features]]:
        if not key.isalpha():
            yield from (
                (code, {"zero": 1.0}) for code in self.corrected.spelt(key.replace("0", "o"))
            )
            return
        for words in self._lists:
            yield from ((word, {"accent": 1.0}) for word in words.spelt(key) if word != key)
        if meanings := list(filter(None, self.memory.meanings.get(key, ()))):
            for meaning in meanings:
                yield from ((word, {"inflected": 1.0}) for word in self.inflections(meaning))
        elif len(key) >= SHORTEST_MENDED and not self._is_term(key):
            yield from self._completions(key)
            yield from self._typos(key)
            yield from self._cuts(key)

    def _is_term(self, key: str) -> bool:
        known = self.known
        return any(words.spelt(key) for words in (self.corrected, known.domain, known.clinical))

    def _completions(self, key: str) -> Iterator[tuple[str, Features]]:
        listed = [word for words in self._lists for word in words.completions(key)]
        inflected = (
            other for word in self.corrected.completions(key) for other in self.inflections(word)
        )
        for word in (*listed, *inflected):
            if (added := len(word) - len(key)) > 0:
                yield (
                    word,
                    {"completed": 1, "added": math.log(added), "inflected": word not in listed},
                )

    def _typos(self, key: str) -> Iterator[tuple[str, Features]]:
        common = self.known.ordinary.counts.get(key, 0) > RARE
        for words in self._lists if len(key) >= SHORTEST_TYPO else ():
            for word in words.near(key):
                kind = _kind_of_typo(key, fold(word))
                if kind == "double letter" or (kind and not common):
                    yield (
                        word,
                        {"typo": 1, kind: 1, "typo length": math.log(len(key) / SHORTEST_TYPO)},
                    )

    def _cuts(self, key: str) -> Iterator[tuple[str, Features]]:
        """A fused word as its parts. Most long words can be cut into short or rare ones."""
        parts = [] if key in self.known.ordinary.counts else self._parts(key)
        rare = sum(not self._is_usual(part) for part in parts)
        tiny = [part for part in parts if len(part) < SHORTEST_MENDED]
        # A small word leans on the word after it.
        stray = any(self._written_part(part) == part and part in parts[1:] for part in tiny)
        if len(parts) > rare + len(tiny) and len(tiny) < 2 and not stray:
            features = {
                "cut": 1.0,
                "parts": len(parts) - 2,
                "rare parts": rare,
                "tiny parts": len(tiny),
            }
            yield " ".join(map(self._written_part, parts)), features

    def _is_usual(self, part: str) -> bool:
        if part in self.memory.meanings:
            return not self.is_name(part)
        return bool(self.corrected.spelt(part))

    def _part_cost(self, part: str) -> float | None:
        if self._is_usual(part):
            return USUAL_PART + 1 / len(part)
        listed = self._is_term(part) or self.known.ordinary.counts.get(part, 0) > RARE
        return RARE_PART if listed and len(part) >= SHORTEST_RARE_PART else None

    def _parts(self, key: str) -> list[str]:
        """The cheapest cut into two or more words and short forms."""
        best: dict[int, tuple[float, list[str]]] = {0: (0, [])}
        for start in range(len(key)):
            if start not in best:
                continue
            for end in range(start + 1, min(start + LONGEST_PART, len(key)) + 1):
                if (part := key[start:end]) != key and (cost := self._part_cost(part)):
                    way = best[start][0] + cost, [*best[start][1], part]
                    best[end] = min(way, best.get(end, way))
        return best.get(len(key), (0, []))[1]

    def _written_part(self, part: str) -> str:
        tally = self.memory.meanings.get(part)
        return (tally and commonest(tally)) or part


def _kind_of_typo(typed: str, meant: str) -> str:
    """Empty if the word is only cut short."""
    if meant.startswith(typed):
        return ""
    if undoubled(typed) == undoubled(meant):
        return "double letter"
    if is_slip(typed, meant):
        return "slip"
    return "last letter" if typed[:-1] in (meant, meant[:-1]) else "wrong letter"
