"""Ask one case's notes: a sample alone, for its times, and the rest through all the slots."""

from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from cartella.models.cache import CachedModel, Sending
from cartella.models.chat import TRANSIENT_ERRORS
from cartella.systems.answer import Answer
from cartella.systems.loop import Question, in_threads
from cartella.systems.system import System

Answered = closing[Generator[tuple[Question, Answer]]]


class CaseAsker:
    """Puts a case's questions to its system, all at once or a few at a time."""

    def __init__(
        self,
        system: System,
        model: CachedModel,
        sample: Sequence[Question],
        asking_model: Collection[Question],
    ) -> None:
        self._system, self._slots, self._ask = system, model.slots, model.asker(system.warm_up)
        self._sample, self._asking_model = sample, asking_model
        self._sent_a_batch = False

    def _sending(self, question: Question) -> Sending:
        if question in self._sample:
            return Sending.SAMPLED
        batched = self._slots > 1 and question in self._asking_model
        return Sending.BATCHED if batched else Sending.ALONE

    def is_batched(self, question: Question) -> bool:
        return self._sending(question) is Sending.BATCHED

    def _answer(
        self, question: Question, sending: Sending | None = None
    ) -> tuple[Question, Answer]:
        note, repeat = question
        ask = partial(self._ask, sending=sending or self._sending(question))
        return question, self._system.answer(note, ask, repeat)

    def answers(self, questions: Sequence[Question]) -> Answered:
        """Each question with its answer, as it comes.

        The sample goes first. Timed later, it would find its own prompts in the server's cache.
        """

        def answered() -> Generator[tuple[Question, Answer]]:
            yield from (self._answer(each) for each in questions if not self.is_batched(each))
            batch = list(filter(self.is_batched, questions))
            for question, answer in in_threads(self._answer, batch, self._slots, ordered=False):
                self._sent_a_batch |= any(not reply.cached for reply in answer.replies)
                yield question, answer

        return closing(answered())

    def compared(
        self, answers: Mapping[Question, Answer], questions: Iterable[Question]
    ) -> list[Answer]:
        """The answers in order, once the sample has been sent again in a batch of its own.

        The first replies stay. They only gain a mark of whether the batch changed them.
        """
        marked = dict(answers)
        sample = [each for each in self._sample if answers[each].status not in TRANSIENT_ERRORS]
        if self._sent_a_batch:
            compare = partial(self._answer, sending=Sending.COMPARED)
            for question, again in in_threads(compare, sample, self._slots):
                replies = [
                    replace(first, changed_in_batch=second.changed_in_batch)
                    for first, second in zip(answers[question].replies, again.replies, strict=True)
                ]
                marked[question] = replace(answers[question], replies=replies)
        return [marked[question] for question in questions]
