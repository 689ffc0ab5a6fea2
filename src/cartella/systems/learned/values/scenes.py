"""Follow what each stretch of a note is about: the past, a plan, an estimate or a relative."""

import re
from typing import NamedTuple

from cartella.systems.language.text import is_listed
from cartella.systems.learned.values.tokens import SplitNote
from cartella.systems.lexer.tokens import BREAKS

# Sets of `hints.toml`.
OPENING = ("earlier", "planned", "estimated", "family", "mother")
CLOSING = frozenset(["now", "patient"])
YEAR = re.compile(r"(19|20)\d\d")


class Scene(NamedTuple):
    name: str = ""
    start: int = 0
    """The token that opened it."""
    parted: bool = False
    """Whether a comma has come since."""


def scenes_of(note: SplitNote) -> list[Scene]:
    """The scene in which each token stands."""
    scenes, scene, outside, words = [], Scene(), Scene(), note.splitter.hint_words
    for at, piece in enumerate(note.pieces):
        scenes.append(scene)
        before = note.at(at - 1).word
        if opened := [hint for hint in piece.hints if hint in OPENING]:
            scene = Scene(opened[0], at)
        elif YEAR.fullmatch(piece.word) and is_listed(before, words.before_year):
            scene = Scene("earlier", at)
        elif piece.word == "(":
            outside = scene
        elif piece.word == ")":
            scene = outside
        elif piece.word == ",":
            scene = scene._replace(parted=True)
        elif (piece.word in BREAKS and not note.is_glued(at + 1)) or (
            CLOSING.intersection(piece.hints) and not is_listed(before, words.of)
        ):
            scene = Scene()
    return scenes
