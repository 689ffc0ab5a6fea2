"""Cue lists: how a domain's notes name each field, and what puts a value out of play."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

import pydantic

from cartella.errors import UserError, unknown
from cartella.study.codebook import Codebook, Field
from cartella.study.values import fold
from cartella.tables.records import Settings


def _tight(text: str) -> str:
    return "|".join(one.strip() for one in text.split("|"))


def _one_slot(text: str) -> str:
    if " " in (text := _tight(text)):
        raise ValueError("takes single words, with no space")
    return text


def _phrase(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return _tight(text)


Phrases = tuple[Annotated[str, pydantic.AfterValidator(_phrase)], ...]
Slots = tuple[Annotated[str, pydantic.AfterValidator(_one_slot)], ...]
Trust = Literal["sure", "likely", "unlikely"]
ALIKE = 0.85


class Cue(Settings):
    """One way in which notes give a field's value."""

    field: str = pydantic.Field(min_length=1)
    labels: Phrases = ()
    patterns: Phrases = ()
    words: Phrases = ()
    value: str = ""
    near: tuple[str, ...] = ()
    within: pydantic.PositiveInt = 40
    rank: int = 0
    trust: Trust = "sure"
    minus: bool = False
    refines: str = ""
    is_detail: bool = False
    part: str = ""
    despite: tuple[str, ...] = ()

    @pydantic.model_validator(mode="after")
    def _coherent(self) -> Self:
        if not (self.labels or self.patterns or self.words):
            raise ValueError("a cue needs `labels`, `patterns` or `words`")
        if any(one.count("{") != 1 for one in self.patterns):
            raise ValueError("each of `patterns` needs one {set} to mark the value")
        return self


class FieldRules(Settings):
    unless: Phrases = ()
    details: Phrases = ()
    prefer: Literal["first", "last", "recent", "present"] = "first"
    decimals: pydantic.NonNegativeInt | None = None
    implied_point: bool = False
    of_range: Literal["higher", "midpoint"] | None = None
    numerals: dict[Annotated[str, pydantic.AfterValidator(fold)], int] = {}
    suffixes: tuple[str, ...] = ()
    between: Slots = ()
    changes: Slots = ()


class Time(Settings):
    """The words that say when a value was taken."""

    earlier: Phrases = ()
    later: Phrases = ()
    latest: Phrases = ()
    now: Phrases = ()
    unless: Phrases = ()
    ago: dict[Annotated[str, pydantic.AfterValidator(_phrase)], pydantic.PositiveFloat] = {}
    until: Slots = ()


class Scope(Settings):
    """Words that deny the values near them, or give them to another person or time."""

    fields: tuple[str, ...]
    denies: bool = False
    weak: bool = False
    opens: Phrases = ()
    closes: Phrases = ()
    unless: Phrases = ()
    until: Slots = ()
    links: Slots | None = None
    reach: pydantic.PositiveInt = 8
    sure: pydantic.NonNegativeInt = 4
    lifted_by: tuple[str, ...] = ()
    stops: Phrases = ()
    spares: Phrases = ()
    through: Slots = ()
    closed_by: Slots = ()
    crosses: bool = False


class Need(Settings):
    """In a narrative, the words without which these fields are about something else."""

    fields: tuple[str, ...]
    nearby: Phrases = ()
    same_sentence: bool = False
    anywhere: Phrases = ()


class Narrative(Settings):
    longer_than: pydantic.PositiveInt | None = None
    words: Phrases = ()
    strange_words: pydantic.PositiveInt | None = None
    subject: Phrases = ()
    needs: tuple[Need, ...] = ()


class Void(Settings):
    """Words that leave some fields with no single right value."""

    words: Phrases
    unless: Phrases = ()
    fields: tuple[str, ...]


class Cues(Settings):
    version: Literal[1] = 1
    sentences: bool = False
    cut_short: tuple[str, ...] = ()
    fillers: Slots = ()
    qualifiers: Slots = ()
    joins: Slots = ()
    ends: Slots = ()
    particles: Slots = ()
    negations: Slots = ()
    other_units: Phrases = ()
    other_labels: Phrases = ()
    other_things: Phrases = ()
    minus: Slots = ()
    half: Slots = ()
    amends: Slots = ()
    ignore: Phrases = ()
    chatter: Phrases = ()
    numerals: dict[str, int] = {}
    sets: dict[str, Slots] = {}
    shapes: dict[str, re.Pattern[str]] = {}
    fields: dict[str, FieldRules] = {}
    cues: tuple[Cue, ...] = ()
    scopes: dict[str, Scope] = {}
    voids: dict[str, Void] = {}
    narrative: Narrative = Narrative()
    time: Time = Time()

    @pydantic.model_validator(mode="after")
    def _in_sentences(self) -> Self:
        keyed = (
            one.stops or one.spares or one.through or one.closed_by or one.crosses
            for one in self.scopes.values()
        )
        if not self.sentences and (
            self.cut_short or any(keyed) or any(c.despite for c in self.cues)
        ):
            raise ValueError(
                "`cut_short`, `despite`, `stops`, `spares`, `through`, `closed_by` and `crosses` "
                "need `sentences = true`"
            )
        return self

    def named(self, names: Iterable[str], codebook: Codebook) -> frozenset[str]:
        """The fields and voids that `names` stand for: each is one of them, or a `whose`."""
        groups = self._groups(codebook)
        return frozenset(one for name in names for one in groups.get(name, ()))

    def _groups(self, codebook: Codebook) -> dict[str, list[str]]:
        groups = {name: [name] for name in (*codebook.fields, *self.voids)}
        for name, field in codebook.fields.items():
            groups.setdefault(field.whose or name, []).append(name)
        return groups

    def _names(self) -> Counter[str]:
        holders: list[Scope | Void | Need] = [
            *self.scopes.values(),
            *self.voids.values(),
            *self.narrative.needs,
        ]
        names = Counter(name for cue in self.cues for name in (cue.field, *cue.near))
        names.update(self.fields.keys())
        names.update(name for scope in self.scopes.values() for name in scope.lifted_by)
        names.update(name for one in holders for name in one.fields)
        return names

    def strays(self, codebook: Codebook) -> list[str]:
        return sorted(self._names().keys() - self._groups(codebook).keys())

    def fitted(self, codebook: Codebook) -> Self:
        """Without the fields and values that left the codebook. A misspelt one is an error."""
        groups, cued = self._groups(codebook), {cue.field for cue in self.cues}
        parts = {part for field in codebook.fields.values() for part in field.parts}
        mentions = self._names()
        for name in self.strays(codebook):
            # A removed field may resemble its siblings, but a slip is not made twice.
            rivals = groups.keys() - parts - (cued if mentions[name] > 1 else set())
            if _resembles(name, rivals):
                raise UserError(unknown("field", name, groups))
        if strays := {name for cue in self.cues for name in cue.despite} - self.scopes.keys():
            raise UserError(unknown("scope", min(strays), self.scopes))
        for name, rules in self.fields.items():
            field = codebook.fields.get(name)
            if rules.of_range and field and field.type != "integer":
                raise UserError(
                    f"{name}, a {field.type}, takes no `of_range`: only an integer does."
                )
        own = [cue for cue in self.cues if cue.field in codebook.fields]
        kept = {
            "cues": tuple(cue for cue in own if self._fits(cue, codebook.fields[cue.field])),
            "fields": {name: one for name, one in self.fields.items() if name in codebook.fields},
        }
        return self.model_copy(update=kept)

    def _fits(self, cue: Cue, field: Field) -> bool:
        by_words = field.type in ("category", "condition")
        if bool(cue.words) != by_words or (by_words and (cue.labels or cue.patterns)):
            takes = "`words`" if by_words else "`labels` or `patterns`"
            raise UserError(f"a cue for {cue.field}, a {field.type}, takes only {takes}.")
        if cue.part and cue.part not in field.parts:
            raise UserError(f"{cue.field}: {unknown('part', cue.part, field.parts)}")
        if field.type != "category":
            return True
        if not cue.value:
            raise UserError(f"a cue for {cue.field}, a category, needs a `value`.")
        uncued = set(field.values) - {one.value for one in self.cues if one.field == cue.field}
        strays = sorted({cue.value, cue.refines or cue.value} - set(field.values))
        for value in strays:
            if uncued or _resembles(value, field.values):
                raise UserError(f"{cue.field}: {unknown('value', value, field.values)}")
        return not strays


def _resembles(name: str, others: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), [*map(str.lower, others)], cutoff=ALIKE))


def plain_cues(codebook: Codebook) -> Cues:
    """For a domain with no cue lists: the codebook's own names, aliases and words."""

    def words(phrases: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(None, (" ".join(re.findall(r"[^\W_]+", one)) for one in phrases)))

    cues = []
    for name, field in codebook.fields.items():
        if field.type == "category":
            spellings = {one: words([one, *field.aliases.get(one, ())]) for one in field.values}
            cues += [Cue(field=name, value=k, words=v) for k, v in spellings.items() if v]
        elif field.type == "condition" and (own := words([name, *field.details[:1]])):
            cues.append(Cue(field=name, words=own))
        elif field.type not in ("condition", "text") and (own := words([name])):
            titles = words(codebook.language.titles) * (field.type == "name")
            cues.append(Cue(field=name, labels=own + titles))
    worded = tuple(dict.fromkeys(cue.field for cue in cues if cue.words))
    no, doubt = words(codebook.language.no), words(codebook.language.doubt)
    scopes = {
        "negated": Scope(fields=worded, denies=True, opens=no, closes=no, links=()),
        "doubted": Scope(fields=worded, opens=doubt, closes=doubt, links=()),
    }
    return Cues(
        cues=tuple(cues), scopes=scopes, negations=tuple(one for one in no if " " not in one)
    )
