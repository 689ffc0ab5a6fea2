"""Put notes to a system, several at a time, or replay its stored replies."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from cartella.models.cache import CachedModel
from cartella.models.chat import Reply, Request
from cartella.systems.answer import Answer
from cartella.systems.system import System

# A note's text, and which repeat it is.
Question = tuple[str, int]
T = TypeVar("T")


def answer_all(
    system: System,
    questions: Sequence[Question],
    model: CachedModel,
    *,
    known_good: Sequence[Request] = (),
) -> closing[Generator[tuple[Question, Answer]]]:
    """Each question with its answer, as it comes. Leaving the `with` drops those not yet begun."""
    ask = model.asker(system.warm_up, known_good)

    def answer(question: Question) -> tuple[Question, Answer]:
        note, repeat = question
        return question, system.answer(note, ask, repeat)

    return closing(in_threads(answer, questions, model.slots))


def in_threads(
    work: Callable[[Question], T], questions: Sequence[Question], threads: int
) -> Generator[T]:
    """Each question's result, as it comes."""
    if (threads := min(threads, len(questions))) <= 1:
        yield from map(work, questions)
        return
    # Unlike those of concurrent.futures, these threads do not hold up Ctrl-C.
    with ThreadPool(threads) as pool:
        yield from pool.imap_unordered(work, questions)


class _NotStoredError(Exception):
    pass


def replay(
    system: System, question: Question, look_up: Callable[[Request], Reply | None]
) -> Answer | None:
    """The answer that stored replies give, or None if `look_up` lacks one. Nothing is sent."""

    def ask(request: Request) -> Reply:
        if reply := look_up(request):
            return reply
        raise _NotStoredError

    note, repeat = question
    try:
        return system.answer(note, ask, repeat)
    except _NotStoredError:
        return None
