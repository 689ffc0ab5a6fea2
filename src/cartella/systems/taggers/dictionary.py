"""The baseline tagger: the phrases that were labelled in training, matched longest first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from cartella.files.records import Settings, read_json
from cartella.study.annotations.tokens import Token, sentences
from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span

PHRASES = "dictionary.json"


def _words(text: str, language: str) -> tuple[list[Token], list[str]]:
    tokens = [token for sentence in sentences(text, language) for token in sentence]
    plain = text.replace("\u2019", "'").encode(errors="replace").decode()
    return tokens, [normalize("NFC", plain[start:end]).casefold() for start, end in tokens]


class DictionaryTagger(Settings):
    """Labels the phrases that it saw labelled. A phrase is lower-case words joined by spaces."""

    version: Literal[1] = 1
    language: str
    phrases: dict[str, str]

    @classmethod
    def learn(cls, notes: Iterable[Note], language: str) -> "DictionaryTagger":
        """Give each phrase its most frequent label. A tie goes to the commoner label overall."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        overall: Counter[str] = Counter()
        marked = Counter(
            (note.text[start:end], label)
            for note in notes
            for start, end, label in note.spans or ()
        )
        for (typed, label), times in marked.items():
            counts[" ".join(_words(typed, language)[1])][label] += times
            overall[label] += times
        phrases = {
            phrase: min((-count, -overall[label], label) for label, count in labels.items())[2]
            for phrase, labels in sorted(counts.items())
        }
        return cls(language=language, phrases=phrases)

    @classmethod
    def open(cls, folder: Path) -> "DictionaryTagger":
        return read_json(folder / PHRASES, cls)

    def save(self, folder: Path) -> None:
        (folder / PHRASES).write_text(self.model_dump_json(indent=2), "utf-8", newline="\n")

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        """How many words the phrases have that open with each word."""
        lengths = defaultdict(set)
        for words in (phrase.split(" ") for phrase in self.phrases):
            lengths[words[0]].add(len(words))
        return lengths

    def _tag(self, text: str) -> list[Span]:
        tokens, words = _words(text, self.language)
        matches = [
            (at, size, label)
            for at, word in enumerate(words)
            for size in self._lengths.get(word, ())
            if at + size <= len(words)
            and (label := self.phrases.get(" ".join(words[at : at + size])))
        ]
        spans, taken = [], set[int]()
        for at, size, label in sorted(matches, key=lambda match: -match[1]):
            if taken.isdisjoint(range(at, at + size)):
                taken.update(range(at, at + size))
                spans.append(Span(tokens[at][0], tokens[at + size - 1][1], label))
        return sorted(spans)

    def tag_all(self, texts: Sequence[str]) -> list[list[Span]]:
        return list(map(self._tag, texts))
