"""A quick learned system. A gold note that it learnt from is answered by a fold that did not."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from cartella.errors import UserError
from cartella.files.markup import plain_text
from cartella.files.wording import listed
from cartella.models.chat import Ask
from cartella.study.gold.notes import Note
from cartella.study.roster import LEARNED_PROMPT
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.learned.correction.learner import CorrectionLearner
from cartella.systems.learned.learner import Learner
from cartella.systems.learned.values.extraction import ExtractionLearner
from cartella.systems.learned.values.marking import MarkingLearner
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.system import System
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.store import TrainedSystem

LEARNERS: dict[Task, type[Learner]] = {
    Task.CORRECTION: CorrectionLearner,
    Task.EXTRACTION: ExtractionLearner,
    Task.NER: MarkingLearner,
}


class LearnedSystem(System):
    """Like the rules, it is quick enough to run afresh each time, so no output of it is stored."""

    prompt = LEARNED_PROMPT

    def __init__(self, saved: TrainedSystem, lexer: Lexer, scored: Sequence[Note] = ()) -> None:
        assert saved.card.task
        self._saved, self._scored, self._codebook = saved, scored, lexer.codebook
        self._model_in = cache(LEARNERS[saved.card.task](lexer).open)

    @property
    def seen(self) -> SeenNotes:
        return self._saved.seen

    @property
    def notices(self) -> list[str]:
        card = self._saved.card
        fields = card.task.kind.fields(self._codebook) if card.task else {}
        unlearnt = [name for name in fields if name not in card.labels and not fields[name].parts]
        notices = []
        if unlearnt:
            notices.append(
                f"{self._saved.tag} did not learn {listed(unlearnt)}. Such a field stays "
                "empty, whatever the note says. Label notes that have it, and learn again."
            )
        if fields and card.settings.get("codebook") != self._codebook.hash:
            notices.append(
                f"The codebook has changed since {self._saved.tag} learnt, and it still follows "
                "the labels of that day. If a field's meaning changed, relabel and learn again."
            )
        return notices

    @cached_property
    def _folders(self) -> dict[str, Path]:
        """For each scored note, the folder of a model that did not learn from it."""
        folders = {}
        for note in self._scored:
            if not (folder := self._saved.folder_to_score(note)):
                raise UserError(f"{note.where}: {self._saved.tag} learnt from this note.")
            # Of two patients' notes with one text, it may know only one.
            if folder != self._saved.folder:
                folders[plain_text(note.text).text] = folder
        return folders

    def prepare(self, ask: Ask) -> None:
        for folder in {self._saved.folder, *self._folders.values()}:
            self._model_in(folder)

    def doubt(self, note: str) -> float:
        """How many mistakes it expects in its answer to the note."""
        return self._model_in(self._saved.folder).doubt(plain_text(note).text)

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        return self._model_in(self._folders.get(note, self._saved.folder)).answer(note)
