"""The slips of someone who types in haste: typos, cut words, lost spaces and stuck capitals."""

import random
from collections.abc import Iterator

from cartella.systems.language.text import Span
from cartella.systems.learned.values.tokens import SplitNote
from cartella.systems.lexer.tokens import WORD

# How often each happens.
TYPO, FUSED_WORDS, RESPACED_NUMBER, RECASED = 0.12, 0.05, 0.3, 0.1
SHORTEST_MISTYPED = 5


def slips(note: SplitNote, rng: random.Random) -> Iterator[tuple[Span, str]]:
    """Some places of the note, each with what might have been typed there."""
    for at, piece in enumerate(note.pieces):
        typed, after = note.text[piece.start : piece.end], note.at(at + 1)
        if piece.kind != WORD or not typed.isalpha():
            continue
        is_long, gap = len(typed) >= SHORTEST_MISTYPED, (piece.end, after.start)
        if is_long and rng.random() < TYPO:
            yield (piece.start, piece.end), _mistyped(typed, rng)
        elif after.kind == WORD and not is_long and rng.random() < FUSED_WORDS:
            yield gap, ""
        elif after.word[:1].isdigit() and rng.random() < RESPACED_NUMBER:
            yield gap, rng.choice(["", " ", " ", ": ", "="])


def _mistyped(word: str, rng: random.Random) -> str:
    """Drop, double or swap a letter, or cut a long word. A last letter may hold a gender."""
    at = rng.randrange(1, len(word) - 2)
    ways = [
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + word[at + 1] + word[at] + word[at + 2 :],
    ]
    if len(word) > SHORTEST_MISTYPED + 2:
        ways.append(word[: rng.randrange(SHORTEST_MISTYPED - 1, len(word) - 2)])
    return rng.choice(ways)


def recased(text: str, rng: random.Random) -> str:
    return rng.choice([str.lower, str.upper, str.title])(text) if rng.random() < RECASED else text
