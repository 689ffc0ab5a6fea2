"""Describe each way to write a segment by numbers that hold for any word, and any language."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cartella.study.values import fold
from cartella.systems.learned.correction.memory import (
    AS_TYPED,
    LONGEST_PARTICLE,
    Memory,
    meaning_of,
    neighbours_of,
)
from cartella.systems.learned.correction.options import Features, OptionFinder, Options
from cartella.systems.learned.correction.pieces import PLUS, plain_words
from cartella.systems.learned.correction.segments import Segment, SegmentedNote, is_elided
from cartella.systems.learned.correction.wordlists import KnownWords
from cartella.systems.lexer.tokenising.spelling import RARE

# A shorter word is seldom inflected, so its ending says nothing of its neighbour's.
SHORTEST_INFLECTED = 4
LONGEST_SHORT, LONGEST_IN_CAPITALS = 3, 5
STEM = 6
NEARBY = 15
VOUCHING = frozenset(["meant after", "meant before", "rules list", "rules guess"])


@dataclass(frozen=True, repr=False)
class Choice:
    """The ways to write one segment of a note."""

    at: int
    options: Options
    unlisted: Features
    """Describes the case that none of the options is right."""


class Describer:
    def __init__(self, memory: Memory, known: KnownWords) -> None:
        self._memory, self._known = memory, known
        self.finder = OptionFinder(memory, known)
        self._stems = {word[:STEM] for word in (*memory.words, *known.domain.counts)}
        self._last_letters = defaultdict[str, float](float)
        self._endings = defaultdict[tuple[str, str], float](float)
        for word in filter(_is_inflected, memory.words):
            self._last_letters[word[-1]] += 1
        self._word_count = sum(self._last_letters.values())
        for left, following in memory.pairs.items():
            for right in filter(_is_inflected, following):
                for ends in (
                    (_ending(left), right[-1]),
                    (_ending(left), ""),
                    ("", right[-1]),
                    ("", ""),
                ):
                    self._endings[ends] += 1

    def choices(self, note: SegmentedNote) -> Iterator[Choice]:
        """One for each segment that is a word."""
        segments, shouted = note.segments, note.text.isupper()
        likeliest = list(map(self.finder.likeliest, segments))
        neighbours = neighbours_of(segments, likeliest)
        rough = [text != part.typed for part, text in zip(segments, likeliest, strict=True)]
        for at, part in enumerate(segments):
            if part.shape or part.key == PLUS or is_elided(note.text, part.end):
                continue
            titled = self._follows_title(neighbours, at)
            protected = titled or (not shouted and _has_own_capitals(note, at))
            options = self.finder.options(part, protected=protected)
            # Among words that are written in full, an odd word is seldom a mistake.
            nearby = rough[max(at - NEARBY, 0) : at] + rough[at + 1 : at + 1 + NEARBY]
            looks = self._looks(part, titled=titled, shouted=shouted)
            looks["among whole words"] = -math.log((sum(nearby) + 1) / (len(nearby) + 3)) - 1
            for meaning, features in options.items():
                words = plain_words(meaning or part.typed) or [part.key]
                if meaning == AS_TYPED:
                    features |= {f"kept, {name}": size for name, size in looks.items()}
                else:
                    features |= self._familiarity(words) | {"foreign": note.foreign}
                if "completed" in features:
                    features["completed, odd ending"] = looks.get("odd ending", 0)
                features |= self._precedent(part, meaning, *neighbours[at])
                features |= self._fit(words, *neighbours[at]) | _rules_view(part, meaning)
            if part.typed.lower() in self._known.ordinary.everyday:
                options = _vouched_for(options)
            yield Choice(at, options, {f"other, {name}": size for name, size in looks.items()})

    def _follows_title(self, neighbours: list[tuple[str, str]], at: int) -> bool:
        """A particle may stand between the title and the name."""
        leading = [previous := neighbours[at][0]]
        if at and len(previous) <= LONGEST_PARTICLE and previous.isalpha():
            leading.append(neighbours[at - 1][0])
        return not self._known.titles.isdisjoint(map(fold, leading))

    def _looks(self, part: Segment, *, titled: bool, shouted: bool) -> Features:
        """Whether the segment looks like a whole word."""
        word = part.typed.lower()
        if part.key in self._memory.meanings:
            # An ordinary word that was once a short form, or a slip, is not always one.
            return {"seen": 1, "seen, commonness": self._familiarity([word])["commonness"]}
        share = (self._last_letters.get(word[-1], 0) + 1) / (self._word_count + 2)
        return self._familiarity([word]) | {
            "new": 1,
            "inflection": bool(self.finder.inflections(word)),
            "titled": titled,
            "capital": not (shouted or part.typed.islower()),
            "short": len(part.key) <= LONGEST_SHORT,
            "odd ending": min(max(-math.log(share) - 2, 0), 2) / 2,
            "name": fold(word) in self._known.names or word in self._memory.names,
        }

    def _familiarity(self, words: list[str]) -> Features:
        """Which lists have all the words."""
        known = self._known
        used = min(self._memory.words.get(word, 0) for word in words)
        common = min(known.ordinary.counts.get(word, 0) for word in words)
        return {
            "corrected word": used > 0,
            "corrected often": math.log1p(used),
            "familiar stem": all(word[:STEM] in self._stems for word in words),
            "domain word": all(word in known.domain.counts for word in words),
            "clinical word": all(word in known.clinical.counts for word in words),
            "dictionary word": common > 0,
            "common word": common > RARE,
            "commonness": math.log(max(common, RARE) / RARE) / 5,
        }

    def _precedent(self, part: Segment, meaning: str, previous: str, following: str) -> Features:
        """How often the form had this meaning: anywhere, and beside these neighbours."""
        memory, features = self._memory, Features()
        for name, tally in (
            ("meant", memory.meanings.get(part.key)),
            ("meant after", memory.after.get(f"{part.key} {previous}")),
            ("meant before", memory.before.get(f"{part.key} {following}")),
        ):
            if tally and (count := tally.get(meaning)):
                features[name] = count / (sum(tally.values()) + 0.5)
                features[f"{name}, often"] = math.log1p(count)
        return features

    def _fit(self, words: list[str], previous: str, following: str) -> Features:
        """How well the words go with their neighbours."""
        pairs = self._memory.pairs
        features: Features = {
            "follows": words[0] in pairs.get(previous, ()) and previous.isalpha(),
            "follows a figure": words[0] in pairs.get(previous, ()) and not previous.isalpha(),
            "precedes": following in pairs.get(words[-1], ()) and following.isalpha(),
            "precedes a figure": following in pairs.get(words[-1], ()) and not following.isalpha(),
        }
        if words[0] in self._known.months:
            features["month after a figure"] = previous.startswith("#") or previous.isdigit()
        if _is_inflected(words[0]):
            features["agrees with previous"] = self._agreement(previous, words[0])
            features["ends as previous"] = _is_inflected(previous) and previous[-1] == words[0][-1]
        if _is_inflected(words[-1]) and _is_inflected(following):
            features["agrees with next"] = self._agreement(words[-1], following)
            features["ends as next"] = words[-1][-1] == following[-1]
        return features

    def _agreement(self, left: str, right: str) -> float:
        """How much more often than by chance the corrections have these two endings in a row."""
        first, second, count = _ending(left), right[-1], self._endings.get
        expected = count((first, ""), 0) * count(("", second), 0) / count(("", ""), 1)
        return math.log((count((first, second), 0) + 1) / (expected + 1))


def _vouched_for(options: Options) -> Options:
    """An everyday word is a short form only where the glossary or a neighbour says so."""
    return {
        meaning: features
        for meaning, features in options.items()
        if meaning == AS_TYPED or not VOUCHING.isdisjoint(features)
    }


def _has_own_capitals(note: SegmentedNote, at: int) -> bool:
    """Whether it is an acronym, or has a capital that no sentence's start explains."""
    part = note.segments[at]
    if part.typed.istitle():
        follows_word = at > 0 and not note.segments[at - 1].shape
        return follows_word and part.drafted_gap.strip(" ,") == ""
    return len(part.key) <= LONGEST_IN_CAPITALS and any(map(str.isupper, part.typed))


def _rules_view(part: Segment, meaning: str) -> Features:
    if meaning != (drafted := meaning_of(part, part.drafted)):
        offered = meaning in map(str.lower, part.options)
        return {"rules offer": bool(meaning) and offered}
    if part.listed:
        return {"rules guess" if part.guessed else "rules list": 1}
    return {"rules mend": 1} if drafted else {"rules doubt" if part.guessed else "rules keep": 1}


def _is_inflected(word: str) -> bool:
    return len(word) >= SHORTEST_INFLECTED and word.isalpha()


def _ending(word: str) -> str:
    return f"-{word[-1]}" if _is_inflected(word) else word
