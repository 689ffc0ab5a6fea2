"""Ask one case's notes: a sample alone, for its times, and the rest through all the slots."""

from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import filterfalse

from cartella.benchmark.timing import only_sample_counts
from cartella.models.cache import CachedModel, Sending
from cartella.models.chat import TRANSIENT_ERRORS
from cartella.systems.answer import Answer
from cartella.systems.loop import Question, in_threads
from cartella.systems.system import System

Answered = Generator[tuple[Question, Answer]]


class CaseAsker:
    """Puts a case's questions to its system, all at once or a few at a time."""

    def __init__(
        self,
        system: System,
        model: CachedModel,
        sample: Sequence[Question],
        asking_model: Collection[Question],
    ) -> None:
        self._system, self._model, self._ask = system, model, model.asker(system.warm_up)
        self._sample, self._asking_model = sample, asking_model
        self._sent_a_batch = False

    def is_batched(self, question: Question) -> bool:
        may_batch = self._model.slots > 1 and question in self._asking_model
        return may_batch and question not in self._sample

    def _answer(self, sending: Sending, question: Question) -> tuple[Question, Answer]:
        note, repeat = question
        return question, self._system.answer(note, partial(self._ask, sending=sending), repeat)

    def _at_once(self, sending: Sending, questions: Sequence[Question]) -> Answered:
        work = partial(self._answer, sending)
        return in_threads(work, questions, self._model.slots)

    def answers(self, questions: Sequence[Question]) -> closing[Answered]:
        """Each question with its answer, as it comes.

        The sample goes first. Timed later, it would find its own prompts in the server's cache.
        """

        def answered() -> Answered:
            for question in filterfalse(self.is_batched, questions):
                yield self._answer(Sending.ALONE, question)
            batch = list(filter(self.is_batched, questions))
            for question, answer in self._at_once(Sending.BATCHED, batch):
                self._sent_a_batch |= any(not reply.cached for reply in answer.replies)
                yield question, answer

        return closing(answered())

    def revisited(self, answers: Mapping[Question, Answer]) -> Answered:
        """Given all the answers, those of the sample again, with what more is now known of them.

        One whose stored time cannot be ranked is timed again. Then all go once more in a batch, to
        see whether that changes them. Their words stay those of the first reply.
        """
        sample = {
            question: answer
            for question in self._sample
            if (answer := answers[question]).status not in TRANSIENT_ERRORS
        }
        if only_sample_counts(list(answers.values())):
            for question, answer in sample.items():
                if any(reply.cached and reply.lacks_time for reply in answer.replies):
                    _, sample[question] = self._answer(Sending.RETIMED, question)
                    yield question, sample[question]
        if self._sent_a_batch and self._model.batches:
            for question, again in self._at_once(Sending.COMPARED, list(sample)):
                pairs = zip(sample[question].replies, again.replies, strict=True)
                replies = [replace(new, cached=first.cached) for first, new in pairs]
                yield question, replace(sample[question], replies=replies)
