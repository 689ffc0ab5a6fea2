"""The study's trained systems on disk: each has a folder, a card, and the notes that it saw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from cartella.errors import UserError, unknown
from cartella.files.records import Settings, read_json
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.roster import LEARNED, TAGGER, Model
from cartella.study.tasks import Task
from cartella.systems.trained.seen import SeenNotes

CARD, SEEN = "card.json", "seen.json"


class TrainedCard(Settings):
    """How a system was trained, and how well it did on notes held out of that: its `card.json`."""

    version: Literal[1, 2] = 2
    kind: str
    task: Task | None = None
    """What `cartella learn` trained it for. A tagger has none, and version 1 is always one."""
    labels: list[str]
    """The labels or fields that it learnt."""
    encoder: str | None = None
    """The pretrained model that it started from."""
    preset: str = ""
    settings: dict[str, Any] = {}
    seed: int
    trained_on: date
    training_notes: int
    validation_notes: int = 0
    folds: int = 0
    """How many more models it keeps, each trained without some of the patients."""
    teacher: str | None = None
    teacher_notes: int = 0
    epochs: int = 1
    best_epoch: int = 1
    validation_f1: float | None
    seconds: float
    device: str = "cpu"
    libraries: dict[str, str] = {}
    digest: str


def fold_folder(folder: Path, number: int) -> Path:
    return folder / f"fold-{number}"


@dataclass(frozen=True)
class TrainedSystem:
    """A trained system's folder in the study. It reads the card, and loads no model."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def tag(self) -> str:
        """What `--model` calls it."""
        return f"{LEARNED if self.card.task else TAGGER}:{self.name}"

    @cached_property
    def card(self) -> TrainedCard:
        return read_json(self.folder / CARD, TrainedCard)

    @cached_property
    def seen(self) -> SeenNotes:
        return read_json(self.folder / SEEN, SeenNotes)

    @cached_property
    def _folds(self) -> dict[Path, SeenNotes]:
        folders = (fold_folder(self.folder, number + 1) for number in range(self.card.folds))
        return {folder: read_json(folder / SEEN, SeenNotes) for folder in folders}

    def does(self, task: Task) -> bool:
        return self.card.task is task if self.card.task else task.kind.done_by_taggers

    def folder_to_score(self, note: Note) -> Path | None:
        """The folder of a model that did not learn from the note. None if they all did.

        A fold stands in only on `dev`: a score on `test` must be that of the model that runs.
        """
        if not self.seen.saw(note):
            return self.folder
        folds = self._folds.items() if note.split == "dev" else ()
        return next((folder for folder, seen in folds if not seen.saw(note)), None)

    def cannot_score(self, note: Note) -> bool:
        return self.folder_to_score(note) is None

    @property
    def table_row(self) -> list[str]:
        """Its cells in `ner list`."""
        card = self.card
        model = [card.encoder, card.preset] if card.encoder else ["", ""]
        notes = f"{card.training_notes:,} + {card.validation_notes:,}"
        if card.task:
            notes = f"{card.training_notes + card.validation_notes + card.teacher_notes:,}"
        f1 = "" if card.validation_f1 is None else f"{card.validation_f1:.3f}"
        cells = [card.kind, *model, str(card.trained_on), notes, f1, f"{card.seconds:,.0f} s"]
        return [self.tag if card.task else self.name, *cells]


def unseen_notes(notes: Iterable[Note], systems: Sequence[TrainedSystem]) -> list[Note]:
    return [note for note in notes if not any(system.seen.saw(note) for system in systems)]


def list_trained(study: Study, domain: str) -> list[TrainedSystem]:
    return [TrainedSystem(study.trained_dir(domain) / name) for name in study.trained_names(domain)]


def find_trained(study: Study, domain: str, name: str, prefix: str | None = None) -> TrainedSystem:
    """The system of this name. `prefix` is how the user's tag began, which must be right too."""
    noun = "learned system" if prefix == LEARNED else "tagger"
    if name in (names := study.trained_names(domain)):
        found = TrainedSystem(study.trained_dir(domain) / name)
        if prefix and found.tag != f"{prefix}:{name}":
            raise UserError(f"{name} is no {noun}. As a model, it is called {found.tag}.")
        return found
    if others := [other for other in study.domains if name in study.trained_names(other)]:
        raise UserError(f"the {noun} {name} is not one of {domain}. Add --domain {others[0]}.")
    command = "cartella learn TASK" if prefix == LEARNED else "cartella ner train"
    raise UserError(f"{unknown(f'{domain} {noun}', name, names)} Train one: {command}")


def trained_of(study: Study, domain: str, model: Model) -> TrainedSystem:
    return find_trained(study, domain, model.trained, model.tag.partition(":")[0])


def entrants(study: Study, domain: str, tags: list[str]) -> list[Model]:
    """The models named. With none: the roster, the trained systems and the user's own."""
    trained = [] if tags else [system.tag for system in list_trained(study, domain)]
    return study.models([tag_of(study, domain, tag) for tag in tags], trained)


def tag_of(study: Study, domain: str, name: str) -> str:
    """The tag for what a user typed, which may be a trained system's name on a leaderboard."""
    prefix, _, own = name.partition("-")
    is_trained = prefix in (LEARNED, TAGGER) and own in study.trained_names(domain)
    return f"{prefix}:{own}" if is_trained else name


def prompts_of(
    study: Study, domain: str, model: Model, task: Task, names: Iterable[str]
) -> list[str]:
    """The prompts that a model runs the task with, out of `names`. With none, it cannot do it."""
    if model.learned and not trained_of(study, domain, model).does(task):
        return []
    return model.prompts(task, names)
