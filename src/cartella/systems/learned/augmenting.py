"""Altered copies of gold notes, for a way of learning that does not make its own."""

from collections.abc import Sequence

from cartella.study.gold.notes import Note
from cartella.systems.learned.values.extraction import ExtractionLearner
from cartella.systems.lexer.lexer import Lexer


def altered_copies(lexer: Lexer, notes: Sequence[Note], seed: int, copies: int) -> list[Note]:
    """So many copies of each note, with swapped values, spliced values and typing noise."""
    learner = ExtractionLearner(lexer, seed)
    return learner.copies(notes, learner.habits(notes), copies)
