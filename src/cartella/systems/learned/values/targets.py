"""What is learnt: each field, each cell of a list and each span label is a target."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from cartella.files.hashing import fingerprint
from cartella.study.field_types import Field
from cartella.study.gold.notes import Note
from cartella.study.records import Record
from cartella.study.values import fold, words_of
from cartella.systems.language.text import is_listed
from cartella.systems.learned.values.tokens import OUTLINE, Splitter, naming_words, value_phrases
from cartella.systems.lexer.lexer import Lexer

CACHED_VALUES = 20_000
SHORTEST_NAMING = 3
MENTION = Field(type="term", description="")


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    name: str
    field: Field
    lexer: Lexer
    """The lexer that knows it by its `name`."""
    splitter: Splitter
    within: str = ""
    """The list whose cell it is."""

    @cached_property
    def key(self) -> str:
        return f"{self.within}.{self.name}" if self.within else self.name

    @property
    def definition(self) -> str:
        """A hash of what decides its values. What was learnt under another no longer holds."""
        return fingerprint(self.field.type, self.field.unit, self.field.values)[:16]

    @cached_property
    def normal(self) -> Callable[[str], Hashable | None]:
        """Gives a value's normal form."""
        return lru_cache(CACHED_VALUES)(lambda text: self.field.read(text, self.lexer.codebook))

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """All the parts of the joined field that it is one of, if any."""
        joined = (field.parts for field in self.lexer.codebook.fields.values())
        return next((parts for parts in joined if self.name in parts), ())

    @cached_property
    def is_listed(self) -> bool:
        """Whether its values are a few states, which a note shows by any words."""
        return self.field.kind.found_by in ("words", "mention")

    @cached_property
    def hints(self) -> frozenset[str]:
        """The language's sets of words that the codebook uses of it, such as those for the past."""
        pieces = self.splitter.pieces(" ".join(naming_words(self.name, self.field)))
        return frozenset(hint for piece in pieces for hint in piece.hints)

    @cached_property
    def naming(self) -> Callable[[str], str]:
        """Tells how a word names it: by a word of its `own`, by one that it `shares`, or not."""
        fields = self.lexer.codebook.fields
        kin = {self.name}.union(
            *({name, *field.parts} for name, field in fields.items() if self.name in field.parts)
        )
        own = naming_words(self.name, self.field)
        others = [word for name in fields.keys() - kin for word in naming_words(name, fields[name])]

        def among(word: str, words: list[str]) -> bool:
            if len(word) < SHORTEST_NAMING:
                return word in words
            return any(each.startswith(self.splitter.stem(word)[:OUTLINE]) for each in words)

        def naming(word: str) -> str:
            if is_listed(word, self.splitter.small_words) or not among(word, own):
                return ""
            return "shares" if among(word, others) else "own"

        return lru_cache(CACHED_VALUES)(naming)

    @cached_property
    def wordings(self) -> dict[tuple[str, ...], Hashable]:
        """The codebook's ways to write a state, as words. A condition's affirm it."""
        field = self.field
        ways: Mapping[Hashable, Iterable[str]] = dict(value_phrases(field).items())
        if field.kind.deniable:
            fields = self.lexer.codebook.fields.items()
            others = {
                fold(word) for name, each in fields if name != self.name for word in each.details
            }
            # A detail that two conditions have, such as `gestazionale`, names neither.
            own = (word for word in field.details if fold(word) not in others)
            ways = {True: [self.name, *field.synonyms, *own]}
        return {tuple(words_of(way)): state for state, each in ways.items() for way in each}

    @cached_property
    def phrases(self) -> dict[tuple[str, ...], Hashable]:
        """The same, as stems."""
        stem = self.splitter.stem
        return {tuple(map(stem, words)): state for words, state in self.wordings.items()}

    def is_worded(self, words: Sequence[str]) -> bool:
        """Whether words with a phrase's stems are that phrase: `gravidanza` is not `gravidica`."""
        alike = (wording for wording in self.wordings if len(wording) == len(words))
        return any(all(map(self.splitter.is_form_of, words, wording)) for wording in alike)

    @cached_property
    def _states_by_start(self) -> dict[str, set[Hashable]]:
        states = defaultdict[str, set[Hashable]](set)
        for phrase, state in self.phrases.items():
            for stem in (stem for stem in phrase if len(stem) >= SHORTEST_NAMING):
                states[stem[:SHORTEST_NAMING]].add(state)
        return dict(states)

    def telling(self, word: str) -> Hashable | None:
        """The state that a word points to, if the codebook uses its like of no other."""
        states = self._states_by_start.get(word[:SHORTEST_NAMING], ())
        return next(iter(states)) if len(states) == 1 else None

    def gold_values(self, note: Note) -> list[str]:
        """What the note's labels give for it: one value at most, unless it is a cell."""
        if self.within:
            return [
                record[self.name] for record in records(note, self.within) if self.name in record
            ]
        fields, codebook = note.texts, self.lexer.codebook
        if self.name in fields:
            return [fields[self.name]] if fields[self.name] else []
        for name, field in codebook.fields.items():
            if self.name in field.parts and name in fields:
                part = field.part_values(fields[name], codebook).get(self.name)
                return [] if part is None else [f"{part:f}"]
        return []

    def is_labelled(self, note: Note) -> bool:
        return (self.within or self.name) not in note.unscored


def records(note: Note, name: str) -> list[Record]:
    value = (note.fields or {}).get(name, "")
    return [] if isinstance(value, str) else list(value)


def field_targets(splitter: Splitter) -> dict[str, list[Target]]:
    """For each field, itself or a list's cells. A joined field has none: its parts give it."""
    lexer, targets = splitter.lexer, {}
    for name, field in lexer.codebook.fields.items():
        if field.kind.has_records:
            own = Lexer(lexer.domain, codebook=lexer.codebook.of_cells(field.fields))
            cells = field.fields.items()
            targets[name] = [Target(cell, kind, own, splitter, name) for cell, kind in cells]
        elif not field.parts:
            targets[name] = [Target(name, field, lexer, splitter)]
    return targets
