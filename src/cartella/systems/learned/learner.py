"""What `cartella learn` asks of a way of learning, so that it can cross-validate and save it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cartella.study.gold.notes import Note
from cartella.systems.answer import Answer
from cartella.systems.lexer.lexer import Lexer


@dataclass(frozen=True, repr=False)
class Offer:
    """A file for the user to copy from. It may hold the notes' words, so it stays by the model."""

    file_name: str
    text: str
    summary: str
    """What the command says before the file's path. It quotes no note."""


class LearntModel(ABC):
    """What was learnt from some notes. It holds their words."""

    @abstractmethod
    def answer(self, note: str) -> Answer:
        """Answer a note in plain text."""

    @abstractmethod
    def doubt(self, note: str) -> float:
        """How many mistakes it expects in its answer to the note."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write its files into a folder that exists. None may be a pickle."""

    @property
    def labels(self) -> list[str]:
        """The fields or labels that it learnt."""
        return []

    @property
    def offer(self) -> Offer | None:
        """What it learnt that the domain's own files could use."""
        return None


# A model, with notes that it did not learn from.
Trial = tuple[LearntModel, Sequence[Note]]


class Learner(ABC):
    """A quick way of learning one task from notes in plain text."""

    def __init__(self, lexer: Lexer, seed: int = 0, *, augment: bool = True) -> None:
        self.lexer, self.seed, self.augment = lexer, seed, augment

    @abstractmethod
    def fit(self, gold: Sequence[Note], taught: Sequence[Note] = ()) -> LearntModel:
        """`taught` were labelled by a teacher. The same notes and seed give the same model."""

    @abstractmethod
    def open(self, folder: Path) -> LearntModel:
        """Read a saved model. It raises a UserError if the codebook no longer suits it."""

    def check(self, notes: Sequence[Note]) -> list[str]:
        """Remarks on what these notes cannot teach. It raises a UserError if that is everything."""
        return []

    def calibrated(self, model: LearntModel, trials: Sequence[Trial]) -> LearntModel:
        """The model, with its confidence fitted to how often the `trials` were right."""
        return model
