"""Work out, from a field's name, description and synonyms, how a note would speak of it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal

from cartella.language.pack import Pack
from cartella.language.quantities import ROMAN
from cartella.language.sex import Sex
from cartella.language.text import is_listed
from cartella.language.thesaurus import Thesaurus, phrases, split, thesaurus_of
from cartella.language.units import TIME, YEAR, Units
from cartella.study.codebook import Field
from cartella.study.cues import Trust
from cartella.study.values import fold

LONGEST_NAME = 5
LONGEST_ACRONYM = 3
# A word this long is also sought inside others, and with other endings.
LONG_WORD = 8
STATES = ("former", "never", "current")
CLAUSE_END = re.compile(r"[,;:.](?!\d)|\s-\s")
CODE_LABEL = r"(?<!\w){code}\s*[=:]\s*([^,;=()]+?)(?=\s*(?:[,;()]|$|\w+\s*=))"

Role = Literal["name", "absent", "unlike", "value", "anchor"]
Preference = Literal["", "first", "recent", "highest", "lowest"]
Slot = tuple[str, ...]
"""Phrases, any of which will do."""


@dataclass(frozen=True)
class Term:
    """Words that a note must have close together, in any order."""

    slots: tuple[Slot, ...]
    role: Role = "name"
    trust: Trust = "sure"
    value: str = ""
    """The category's value that it stands for."""
    broader: bool = False
    """Whether it names more than the field does, so that to deny it is to deny the field."""
    given: bool = False
    """Whether it was given for this field, rather than worked out."""


@dataclass(frozen=True)
class Wording:
    terms: list[Term]
    subject: str
    """Its description, without the words that a note need not have."""
    unit: str = ""
    """The unit that its words give it."""
    prefer: Preference = ""
    of_family: bool = False
    of_relative: bool = False
    """Whether it is about one relative, whom its words name."""
    done: bool | None = None
    """Whether it is a test or a treatment. None if the thesaurus does not know it."""
    ongoing: bool = False
    """Whether only the present counts."""
    plain: bool = False
    """Whether its description is one known name, and no more."""
    is_age: bool = False
    sexes: dict[Sex, str] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    """Of a habit, the values that mean `never`, `former` and `current`."""
    qualities: frozenset[str] = frozenset()
    """The values that count only near the field's name."""
    grades: dict[Decimal, str] = field(default_factory=dict)
    """Where the values are numbers, in digits or Roman: each by its number."""
    pair: int | None = None
    """Which number of a pair such as `120/80` it is."""


class Describer:
    def __init__(self, pack: Pack, units: Units) -> None:
        self._pack, self._units, self._words = pack, units, pack.descriptions
        self._thesaurus: Thesaurus = thesaurus_of(pack)
        years = pack.units.units.get(TIME, {}).items()
        self._year = next((word for word, worth in years if worth == YEAR), "")
        self._relatives = set(map(fold, pack.words.sets.get("relative", ())))

    def wording(
        self, name: str, spec: Field, labels: Iterable[str], guesses: Iterable[str]
    ) -> Wording:
        """`labels` are its cues', and count as its names. `guesses` only show where to look."""
        wording = self._described(name, spec)
        terms = list(wording.terms)
        for text in (*spec.synonyms, *labels):
            named = self._named(self._thesaurus.content(split(text)), spec, "sure")
            given = text in spec.synonyms
            terms += [replace(term, given=given and term.trust == "sure") for term in named]
        for text in guesses:
            if words := self._telling(split(text), spec):
                slots = tuple((word,) for word in words)
                terms.append(Term(slots, "name", "unlikely"))
        return replace(wording, terms=terms)

    def _described(self, name: str, spec: Field) -> Wording:
        own, unit = self._own_words(name, spec)
        said = [fold(word) for word in (*own, *split(spec.description))]
        names = self._names(spec.description)
        terms, concepts = self._terms(own, names, spec)
        for synonym in spec.details[:1]:
            terms += self._named(self._thesaurus.content(split(synonym)), spec, "sure")
        entries = [self._thesaurus.concepts[concept] for concept in concepts]
        wording = Wording(
            terms,
            " ".join(self._telling(names[0] if names else own, spec)) or spec.description or name,
            unit=unit,
            prefer=self._preference(said),
            of_family=any(is_listed(word, self._words.family) for word in said),
            of_relative=not self._relatives.isdisjoint(said),
            done=any(entry.done for entry in entries) if entries else None,
            ongoing=any(is_listed(word, self._words.ongoing) for word in said)
            and not any(is_listed(word, self._pack.history.past) for word in said),
            plain=any(self._thesaurus.concept(self._telling(words, spec)) for words in names[:1]),
        )
        if spec.numeric:
            return self._measured(wording, own, names, said)
        return self._with_values(wording, spec) if spec.values else wording

    def _own_words(self, name: str, spec: Field) -> tuple[list[str], str]:
        """The words of the field's name, and the unit that ends it or is in its description."""
        pieces = re.split(r"[\W_]+|(?<=[a-z]{3})(?=[A-Z][a-z])", name)
        endings = [("/".join(pieces[at:]), at) for at in range(1, len(pieces))]
        endings += [
            (text, len(pieces)) for text in re.findall(r"\((?:in )?(.+?)\)", spec.description)
        ]
        endings += [
            (text, len(pieces)) for text in re.findall(r"\bin ([^\s,;]+)", spec.description)
        ]
        units = ((text, at) for text, at in endings if spec.numeric and self._units.named(text))
        unit, end = next(units, ("", len(pieces)))
        return split(" ".join(pieces[:end])), unit

    def _names(self, description: str) -> list[list[str]]:
        """The description's first clause, cut at each `or`; then the short forms in brackets."""
        head = CLAUSE_END.split(re.sub(r"\(.*?\)", " ", description))[0]
        names: list[list[str]] = [[]]
        for word in split(head.replace("/", f" {self._words.alternatives.partition(' ')[0]} ")):
            if is_listed(fold(word), self._words.remarks):
                break
            if is_listed(fold(word), self._words.alternatives):
                names.append([])
            else:
                names[-1].append(word)
        # In `edemi periferici o degli arti` the second is no name of its own.
        past = f"{self._pack.history.past} {self._words.ongoing}"
        whole = [
            name
            for name in names[1:]
            if name and not is_listed(fold(name[0]), f"{self._words.small} {past}")
        ]
        bracketed = re.findall(r"\(([^\s()]{2,8})\)", description)
        shorts = [split(text) for text in bracketed if not self._units.named(text)]
        return [names[0], *whole, *shorts] if "=" not in head else shorts

    def _telling(self, words: Sequence[str], spec: Field) -> list[str]:
        """Without the words that a note need not have, unless they make a known name."""
        content = self._thesaurus.content(words)
        kept: list[str] = []
        # The moment of a value is no part of its name, unless the value is that moment.
        moments = "" if spec.kind.found_by == "date" else self._words.moments
        if len(content) == 1:
            moments = ""
        for piece, concept in self._pieces(content):
            word = fold(piece[0])
            is_unit = spec.numeric and len(word) > 2 and self._units.named(word)
            empty = (
                is_listed(word, f"{self._words.empty} {self._words.family} {moments}") or is_unit
            )
            if (concept and len(piece) > 1) or not empty:
                kept += piece
        return kept

    def _pieces(self, words: Sequence[str]) -> Iterator[tuple[Sequence[str], str]]:
        """The longest known names from left to right, each with its concept; and the other words."""
        at = 0
        while at < len(words):
            ends = range(min(at + LONGEST_NAME, len(words)), at, -1)
            known = ((end, self._thesaurus.concept(words[at:end])) for end in ends)
            end, concept = next((pair for pair in known if pair[1]), (at + 1, ""))
            # `HbA1c` is one word, though its digit cuts it in three.
            while not concept and end < len(words) and words[end].isdigit():
                end += 1 + (end + 1 < len(words) and len(words[end + 1]) == 1)
            yield words[at:end], concept
            at = end

    def _terms(
        self, own: list[str], names: list[list[str]], spec: Field
    ) -> tuple[list[Term], list[str]]:
        """The terms of the name and the description, and the concepts that they are about."""
        thesaurus = self._thesaurus
        described = [words for name in names if (words := self._telling(name, spec))]
        own = self._telling(own, spec) or ([] if described else own)
        terms = [term for words in described for term in self._named(words, spec, "sure")]
        concepts = [concept for words in described for _, concept in self._pieces(words) if concept]
        known = thesaurus.concept(own)
        if own and len("".join(own)) <= LONGEST_ACRONYM and concepts and known not in concepts:
            # The description says what the letters stand for, which is not what they usually do.
            terms.append(
                Term(
                    ((" ".join(own).upper(),),),
                    trust="unlikely" if spec.kind.deniable else "likely",
                )
            )
        elif own:
            # `peso` alone is not yet the `peso alla nascita` that its description asks for.
            first = set(thesaurus.key(described[0])) if described else set()
            narrowed = first > set(thesaurus.key(own)) and not (
                known and [known] == concepts[:1] and len(list(self._pieces(described[0]))) == 1
            )
            terms += self._named(own, spec, "likely" if narrowed else "sure", broader=narrowed)
            concepts += [known] if known else []
            # Not every stroke is a `previous_stroke`, though to deny any is to deny that one.
            if any(is_listed(fold(word), self._pack.history.past) for word in own):
                terms = [_at_most_likely(term) if len(term.slots) == 1 else term for term in terms]
        for words in (*described[:1], own):
            terms += self._parts_of(words, spec)
        if spec.kind.found_by == "date":
            terms += [
                term
                for words in (*described[:1], own)
                for term in self._named(
                    [w for w in words if not is_listed(fold(w), self._words.date)], spec, "sure"
                )
            ]
        return terms, concepts

    def _named(
        self, words: Sequence[str], spec: Field, trust: Trust, *, broader: bool = False
    ) -> list[Term]:
        """The terms for one name."""
        pieces = list(self._pieces(words))
        if not pieces:
            return []
        terms = [
            Term(tuple(self._slot(*piece, spec) for piece in pieces), "name", trust, "", broader)
        ]
        for piece, concept in pieces:
            entry = self._thesaurus.concepts.get(concept)
            if entry and entry.unlike:
                own = self._thesaurus.key(words)
                others = [p for p in phrases(entry.unlike) if self._thesaurus.key(split(p)) != own]
                terms.append(Term((tuple(others),), "unlike"))
            if entry and entry.absent and len(pieces) == 1:
                terms.append(Term((tuple(phrases(entry.absent)),), "absent"))
            if len(pieces) == 1 and len(piece) == 1 and len(piece[0]) >= LONG_WORD:
                weaker: Trust = "unlikely" if spec.numeric else "likely"
                terms.append(Term(((f"*{piece[0][:-2]}*",),), trust=weaker))
            # `dolore addominale` is also any word for the one beside any word for the other.
            if len(pieces) == 1 and len(piece) == 2:
                apart = [([word], self._thesaurus.concept([word])) for word in piece]
                slots = tuple(self._slot(*part, spec) for part in apart)
                terms.append(Term(slots, trust="likely"))
        return terms

    def _slot(self, words: Sequence[str], concept: str, spec: Field) -> Slot:
        if not concept:
            return (" ".join(words),)
        # A measurement's kinds are other measurements.
        measured = spec.numeric and self._thesaurus.concepts[concept].unit
        kinds = [] if measured else self._thesaurus.kinds(concept)
        return (" ".join(words), *self._thesaurus.names(concept), *kinds)

    def _parts_of(self, words: Sequence[str], spec: Field) -> list[Term]:
        """What is worth a look though it is only part of a name: its head, or any word of it."""
        pieces = list(self._pieces(words))
        if len(pieces) == 1:
            pieces = [([word], self._thesaurus.concept([word])) for word in words]
        if len(pieces) < 2:
            return []
        if spec.kind.found_by != "mention":
            return [Term((self._slot(*piece, spec),), "anchor", "unlikely") for piece in pieces]
        head = pieces[0 if self._words.head == "first" else -1]
        names = (" ".join(head[0]), *(self._thesaurus.names(head[1]) if head[1] else ()))
        return [Term((names,), trust="unlikely")]

    def _preference(self, said: Sequence[str]) -> Preference:
        ways: tuple[Preference, ...] = ("highest", "lowest", "recent", "first")
        stated = (w for w in ways if any(is_listed(word, getattr(self._words, w)) for word in said))
        return next(stated, "")

    def _measured(
        self, wording: Wording, own: list[str], names: list[list[str]], said: list[str]
    ) -> Wording:
        thesaurus, ages = self._thesaurus, set(map(fold, self._pack.ages.names))
        first = [fold(word) for word in thesaurus.content(names[0] if names and names[0] else own)]
        others = [
            word
            for word in first
            if word not in ages
            and not (
                is_listed(word, f"{self._words.empty} {self._words.moments}")
                or self._units.named(word)
            )
        ]
        if ages.intersection(first) and not others:
            return replace(
                wording,
                terms=[],
                is_age=True,
                unit=wording.unit or self._year,
                prefer=wording.prefer or "first",
            )
        for pair in self._words.pairs:
            whole = thesaurus.names(thesaurus.concept(split(pair.whole)))
            heads = {fold(word) for name in whole for word in split(name)}
            for place, part in enumerate(pair.parts):
                plain, short = fold(part).split()[:2]
                if short in said or (
                    any(is_listed(word, part) for word in said) and heads.intersection(said)
                ):
                    terms = [term for term in wording.terms if term.role != "anchor"]
                    terms += [Term(((plain,),), trust="likely"), Term((tuple(whole),), "anchor")]
                    kept: Preference = (
                        "" if wording.prefer in ("highest", "lowest") else wording.prefer
                    )
                    return replace(wording, terms=terms, pair=place, prefer=kept)
        return wording

    def _with_values(self, wording: Wording, spec: Field) -> Wording:
        spellings = {value: _spellings(value, spec) for value in spec.values}
        if sexes := self._sexes(spellings):
            return replace(wording, terms=[], sexes=sexes, done=False)
        states, terms, qualities = self._states(spellings), list(wording.terms), set()
        habit = "current" in states and len(states) == len(spellings)
        for value, spelt in spellings.items():
            for words in map(split, spelt):
                content = self._thesaurus.content(words)
                if habit:
                    # Of `ex fumatore`, what is left names the habit.
                    marks = " ".join(getattr(self._pack.history, state) for state in STATES)
                    rest = [word for word in content if not is_listed(fold(word), marks)]
                    terms += self._named(rest, spec, "sure") if len("".join(rest)) > 2 else []
                    continue
                if all(self._is_quality(word) for word in content):
                    qualities.add(value)
                named = self._named(content, spec, "sure")
                terms += [
                    replace(term, role="value", value=value)
                    for term in named
                    if term.role == "name"
                ]
                terms += self._either(value, spec)
        for piece in self._pieces(
            self._telling(split(CLAUSE_END.split(spec.description)[0]), spec)
        ):
            if not habit and not is_listed(
                fold(piece[0][0]), f"{self._words.alternatives} {self._words.remarks}"
            ):
                # A known name says by itself what is graded: `IRC III`.
                trust: Trust = "sure" if len(piece[0]) > 1 else "unlikely"
                terms.append(Term((self._slot(*piece, spec),), "anchor", trust))
        numbered = all(spelt == [value] for value, spelt in spellings.items())
        grades = {number: value for value in spec.values if (number := _grade(value)) is not None}
        if not habit:
            states = {state: value for state, value in states.items() if state == "never"}
        return replace(
            wording,
            terms=terms,
            states=states,
            qualities=frozenset(qualities),
            grades=grades if numbered and len(grades) > 1 else {},
        )

    def _either(self, value: str, spec: Field) -> list[Term]:
        """Each side of a value such as `fegato e vie biliari` or `colon-retto`."""
        sides = re.split(self._words.sides, fold(value))
        named = (self._named(self._thesaurus.content(split(side)), spec, "sure") for side in sides)
        firsts = [
            terms[0] for terms in named if terms and len(terms[0].slots[0][0]) > LONGEST_ACRONYM
        ]
        return [replace(term, role="value", value=value) for term in firsts if len(firsts) > 1]

    def _is_quality(self, word: str) -> bool:
        listed = is_listed(fold(word), f"{self._words.qualities} {self._words.grades}")
        return listed or word.isdigit() or len(word) < 3 or bool(re.fullmatch("[IVX]+[abc]?", word))

    def _sexes(self, spellings: dict[str, list[str]]) -> dict[Sex, str]:
        words = self._pack.sex
        sexes: dict[Sex, tuple[str, ...]] = {
            "male": words.male.values,
            "female": words.female.values,
        }
        found = {
            sex: value
            for sex, names in sexes.items()
            for value, spelt in spellings.items()
            if any(fold(text).strip() in names for text in spelt)
        }
        return found if len(found) == 2 else {}

    def _states(self, spellings: dict[str, list[str]]) -> dict[str, str]:
        """`mai`, `ex`, `attuale`; or `non fumatore`, `ex fumatore` and, unmarked, `fumatore`."""
        states, unmarked = dict[str, str](), []
        for value, spelt in spellings.items():
            words = [fold(word) for text in spelt for word in split(text)]
            marked = (
                state
                for state in STATES
                if any(is_listed(word, getattr(self._pack.history, state)) for word in words)
            )
            if state := next(marked, ""):
                states.setdefault(state, value)
            else:
                unmarked.append(value)
        if len(unmarked) == 1 and states and "current" not in states:
            stem = self._thesaurus.key(split(spellings[unmarked[0]][-1]))
            rest = {
                word
                for value in states.values()
                for word in self._thesaurus.key(split(" ".join(spellings[value])))
            }
            if rest.issuperset(stem):
                states["current"] = unmarked[0]
        return states


def _at_most_likely(term: Term) -> Term:
    sure_name = term.trust == "sure" and term.role == "name"
    return replace(term, trust="likely", broader=True) if sure_name else term


def _grade(value: str) -> Decimal | None:
    number = ROMAN.get(fold(value)) or (int(value) if value.isdecimal() else None)
    return None if number is None else Decimal(number)


def _spellings(value: str, spec: Field) -> list[str]:
    """A value's aliases, and its label in a description such as `1 = maschio`. Else the value."""
    label = re.search(CODE_LABEL.format(code=re.escape(value)), spec.description)
    others = [*spec.aliases.get(value, ()), *([label[1]] if label else [])]
    # A bare code is in every note. Only its words find it.
    return others if others and value.isdigit() else [*others, value]
