"""Answer notes on several cores, with a system that asks no model and stores nothing.

A worker process imports this module, so it must not import what only `applier.py` needs.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from cartella.corpus.as_applied import AsApplied
from cartella.corpus.drift.words import OddWords, WordTraits
from cartella.errors import UserError
from cartella.files.cores import on_cores
from cartella.files.hashing import fingerprint
from cartella.files.terminal import tracked
from cartella.models.chat import Reply, Request
from cartella.study.domain import Domain
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.rules import Rules
from cartella.systems.system import System
from cartella.systems.trained.store import TrainedSystem


@dataclass(frozen=True)
class SystemRecipe:
    """Where a worker finds the rules, or a learned system, and a hash of what it must find."""

    task: Task
    domain: Domain
    learned: Path | None
    hash: str

    @classmethod
    def of(cls, task: Task, lexer: Lexer, saved: TrainedSystem | None) -> "SystemRecipe":
        found = fingerprint(lexer.hash, lexer.codebook.hash, saved and saved.card.digest)
        # A copy of the domain has its paths, and nothing that was read from them, such as gold.
        return cls(task, replace(lexer.domain), saved.folder if saved else None, found)


@dataclass(frozen=True, repr=False)
class QuickSystem:
    """The rules, or a learned system."""

    system: AsApplied
    words: OddWords
    recipe: SystemRecipe
    jobs: int | None = None

    def answers(
        self, notes: Sequence[str], show: Callable[[str], None], *, for_drift: bool
    ) -> dict[str, Answer]:
        """The answers to distinct notes, in their order."""
        here, there = partial(self.read, for_drift), partial(_read, self.recipe, for_drift)
        with closing(on_cores(here, there, notes, self.jobs)) as results:
            by_position = dict(tracked(results, len(notes), "distinct notes", show))
        self.words.found = {notes[at]: traits for at, (_, traits) in by_position.items() if traits}
        return {note: by_position[at][0] for at, note in enumerate(notes)}

    def read(self, for_drift: bool, note: str) -> tuple[Answer, WordTraits | None]:
        answer = self.system.answer(note, _ask_nobody)
        return answer, self.words.traits(note) if for_drift else None


def _ask_nobody(request: Request) -> Reply:
    raise AssertionError("a quick system sends no request")


def _read(recipe: SystemRecipe, for_drift: bool, note: str) -> tuple[Answer, WordTraits | None]:
    return _open_in_worker(recipe).read(for_drift, note)


@cache
def _open_in_worker(recipe: SystemRecipe) -> QuickSystem:
    lexer = Lexer(recipe.domain)
    saved = TrainedSystem(recipe.learned) if recipe.learned else None
    system: System = Rules(recipe.task, lexer)
    if saved:
        from cartella.systems.learned.system import LearnedSystem

        system = LearnedSystem(saved, lexer)
        system.prepare(_ask_nobody)
    # Or one table would hold the answers of two systems, under the name of one.
    if SystemRecipe.of(recipe.task, lexer, saved) != recipe:
        raise UserError(
            f"{recipe.domain.folder}: its files, or the learned system, changed after the run "
            "began. Start it again."
        )
    return QuickSystem(AsApplied(system, "", second_try=False), OddWords(lexer), recipe)
