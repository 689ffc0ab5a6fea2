"""Describe a proposal to the learner: its surroundings, and what the rules and the codebook say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from math import floor, log

import numpy as np

from cartella.systems.language.text import is_listed
from cartella.systems.learned.values.candidates import Proposal, row_before
from cartella.systems.learned.values.choice import Keys, Weights, crossed, features, owners
from cartella.systems.learned.values.opinions import Opinions
from cartella.systems.learned.values.scenes import OPENING, Scene, scenes_of
from cartella.systems.learned.values.surroundings import LEFT, NEAR, RIGHT, Surroundings
from cartella.systems.learned.values.targets import Target
from cartella.systems.learned.values.tokens import SplitNote
from cartella.systems.lexer.tokens import MARK, WORD

CACHED = 50_000
EVERY_TARGET = "all"
# In tokens, from the word that opened a scene.
SCENE_REACHES = (3, 7, 14)
# The traits that may also veto.
VETOING = ("any", "rules", "scope", "void")
# What is believed before any note is read. A few notes to the contrary outweigh it.
EXPECTED_LOOKS = {
    "codebook": 3,
    "named own 0": 3,
    "hinted 0": 1.5,
    "told True": 1,
    "sign True True": 1,
    "rules True": 1.5,
    "rules True chosen sure": 2,
    "rules True record sure": 3,
    "rules pair them True": 2,
    "rules pair them False": -2,
    "another unit": -3,
    "in its turn False": -3,
}
EXPECTED_VETOES = {
    "void by a word": -7,
    **{f"in {scene} False {reach}": -2.8 for scene in OPENING for reach in SCENE_REACHES},
    # A note on a birth goes from the mother to the child with no word between.
    **{f"in mother False {reach}": -0.5 for reach in SCENE_REACHES[1:]},
    **{f"before {hint}": -7 for hint in ("earlier", "failed", "planned")},
}


def expected_weights() -> Weights:
    looks = crossed(features(EXPECTED_LOOKS), owners(EVERY_TARGET))
    vetoes = crossed(features(EXPECTED_VETOES), owners(EVERY_TARGET, veto=True))
    values = np.array([*EXPECTED_LOOKS.values(), *EXPECTED_VETOES.values()])
    return Weights.sorted(np.append(looks, vetoes), values)


class NoteFeatures:
    """The features of any proposal in one note."""

    def __init__(self, note: SplitNote) -> None:
        self.note, self._surroundings = note, Surroundings(note)
        self._opinions: dict[Target, Opinions] = {}
        self._remembered: dict[object, list[Proposal]] = {}

    def opinions(self, target: Target) -> Opinions:
        if target not in self._opinions:
            self._opinions[target] = Opinions(target, self.note)
        return self._opinions[target]

    def remembered(self, key: object, make: Callable[[], list[Proposal]]) -> list[Proposal]:
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]

    def forget(self) -> None:
        """Free what it remembers for one model. The next has other proposals."""
        self._remembered.clear()

    def of(self, target: Target, proposal: Proposal, more: Sequence[str] = ()) -> Keys:
        """`more` are traits that the caller knows, such as a cell's distance from its record."""
        first, past, words = proposal.first, proposal.past, self._surroundings
        own = _owners(target, proposal.normal if target.is_listed else None)
        # How a surname or a codebook's word is spelt tells little.
        is_spelt = "codebook" not in proposal.traits and target.field.kind.found_by != "name"
        inside = words.inside(first, past, spelt=is_spelt)
        # The parts of a joined field have one label, before the first of them.
        start = min([first, *row_before(self.note, first)]) if target.parts else first
        near = np.concatenate([words.beside(start - 1, LEFT), words.beside(past, RIGHT), inside])
        traits = ("any", *proposal.traits, *more, *dict.fromkeys(self._traits(target, proposal)))
        scene = tuple(self._scene(target, proposal))
        return np.concatenate(
            [
                crossed(near, own.near),
                crossed(words.around(first), own.far),
                _trait_keys(own, traits, scene, () if target.parts else _sizes(proposal.normal)),
            ]
        )

    @cached_property
    def _scenes(self) -> list[Scene]:
        return scenes_of(self.note)

    def _scene(self, target: Target, proposal: Proposal) -> Iterator[str]:
        """A field that is itself about the past, or a relative, is at home in that scene."""
        for hint in self.note.at(proposal.past).hints:
            if hint in (*OPENING, "failed") and hint not in target.hints:
                yield f"before {hint}"
        scene = self._scenes[proposal.first]
        if scene.name and scene.name not in target.hints:
            yield f"in {scene.name}"
            reaches = (reach for reach in SCENE_REACHES if proposal.first - scene.start <= reach)
            yield from (f"in {scene.name} {scene.parted} {reach}" for reach in reaches)

    @cached_property
    def _taken(self) -> dict[int, str]:
        """The field that the rules give each token to."""
        chosen = self.note.reading.chosen.items()
        return {at: name for name, value in chosen for at in range(*self.note.place(value.span))}

    def _traits(self, target: Target, proposal: Proposal) -> Iterator[str]:
        opinions = self.opinions(target)
        for opinion in opinions.at(proposal.first, proposal.past):
            same_place = opinion.span == proposal.span and not target.is_listed
            same = opinion.normal == proposal.normal or same_place
            yield from (f"rules {same} {opinion.verdict}", f"rules {same}")
        if opinions.chosen is not None:
            yield f"rules chose {opinions.chosen == proposal.normal}"
        if self._taken.get(proposal.first, target.name) not in (target.name, target.within):
            yield "another field's"
        yield from (f"void {name}" for name in self.note.reading.voids)
        yield from self._named(target, proposal)

    def _named(self, target: Target, proposal: Proposal) -> Iterator[str]:
        """Where the codebook's words for the target stand beside it."""
        note, small = self.note, target.splitter.small_words
        before = [
            piece
            for piece in note.outwards(proposal.first - 1, LEFT, 5)
            if piece.kind != MARK and not is_listed(piece.word, small)
        ]
        for distance, piece in enumerate(before[:2]):
            if piece.kind != WORD:
                break
            if how := target.naming(piece.word):
                yield f"named {how} {distance}"
            if not target.hints.isdisjoint(piece.hints):
                yield f"hinted {distance}"
        if (after := note.at(proposal.past)).kind == WORD and target.naming(after.word):
            yield "named after"
        if target.is_listed:
            for piece in note.pieces[max(proposal.first - NEAR, 0) : proposal.past + NEAR]:
                if (state := target.telling(piece.word)) is not None:
                    yield f"told {state == proposal.normal}"


def _sizes(normal: object) -> tuple[str, ...]:
    """A number's size, coarsely and finely."""
    if not isinstance(normal, Decimal):
        return ()
    size = log(abs(normal)) if normal else -9
    return tuple(f"size {normal < 0} {steps} {floor(size * steps)}" for steps in (1, 3, 9))


@dataclass(frozen=True, eq=False)
class _Owners:
    """Who has weights for each sort of feature. Like targets share some, and so learn together."""

    near: Keys
    far: Keys
    traits: Keys
    vetoes: Keys


@lru_cache(CACHED)
def _owners(target: Target, state: object) -> _Owners:
    field, own = target.field, f"{target.key} = {state}"
    if field.kind.free_text:
        return _Owners(owners(own), owners(own), owners(own), owners(own, veto=True))
    alike = f"{field.kind.found_by} {state if field.kind.deniable else ''}"
    near = [own, alike, target.key] if target.is_listed else [own, alike]
    if target.parts:
        near.append(f"part of {target.parts}")
    far = [own, EVERY_TARGET]
    if field.whose:
        far.append(f"whose {field.whose}")
    if field.kind.deniable:
        far.append(alike)
    vetoes = owners(*far, veto=True)
    traits = owners(own, alike, EVERY_TARGET)
    return _Owners(owners(*near), np.append(vetoes, owners(own)), traits, vetoes)


@lru_cache(CACHED)
def _trait_keys(
    own: _Owners, traits: tuple[str, ...], scene: tuple[str, ...], sizes: tuple[str, ...]
) -> Keys:
    vetoing = [*scene, *(trait for trait in traits if trait.startswith(VETOING))]
    return np.concatenate(
        [
            crossed(features(traits), own.traits),
            crossed(features(vetoing), own.vetoes),
            crossed(features(plain=sizes), own.traits[:1]),
        ]
    )
