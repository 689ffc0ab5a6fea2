"""Answer any notes with the system that the benchmark measured."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from cartella.backends.chat import InstalledModel, Reply, Request, Status
from cartella.corpus.source import Source
from cartella.errors import RESUME, UserError
from cartella.run.generator import Generator
from cartella.run.progress import tracked
from cartella.run.threads import side_by_side
from cartella.study.domain import Domain
from cartella.study.rows import MAX_NOTE_LENGTH
from cartella.systems.answer import Answer
from cartella.systems.caller import Caller
from cartella.systems.system import Ask, System

TOO_LONG = "note_too_long"
SECOND_TRY = -1


class NotStoredError(Exception):
    pass


@dataclass(frozen=True, repr=False)
class Applier:
    source: Source
    domain: Domain
    _system: System
    caller: Caller | None = None
    _replies: Generator | None = None

    @property
    def installed(self) -> InstalledModel | None:
        return self._replies.model if self._replies else None

    def answer(self, note: str | None) -> Answer:
        """As applied: what the note does not support is withheld, and shown in a flag."""
        return self._answer(note_text(note, "the note"), self._ask)

    def answers(
        self,
        notes: Iterable[str],
        show: Callable[[str], None] = lambda _: None,
        *,
        second_try: bool = False,
    ) -> dict[str, Answer]:
        """By distinct note. Those that need no new reply go first, so the time left is true."""
        attempt = self._answer_or_retry if second_try else self._answer
        distinct, found = list(dict.fromkeys(notes)), {}
        for note in tracked(distinct, len(distinct), "distinct notes", show):
            with suppress(NotStoredError):
                found[note] = attempt(note, self._stored)
        # The server reuses the start that a request shares with the one before.
        left = sorted(note for note in distinct if note not in found)
        if self._replies and left:
            later = (self._system.request(left[len(left) * n // 4]) for n in (1, 2, 3))
            self._replies.foresee(self._system, list(filter(None, later)))
        threads = min(self._replies.slots if self._replies else 1, len(left) or 1)
        asked = side_by_side(
            lambda one: (one, attempt(one, self._ask)), left, threads, ordered=False
        )
        with closing(asked):
            found.update(tracked(asked, len(left), "notes put to the model", show))
        return found

    def _answer_or_retry(self, note: str, ask: Ask) -> Answer:
        """Once more, where an earlier run got no whole reply: a sick server can cause that.

        The second reply has a key of its own, so that the benchmark still scores the first.
        """
        first = self._answer(note, ask)
        if first.status in (Status.CUT_OFF, Status.EMPTY_REPLY) and first.replies[0].cached:
            return self._answer(note, lambda request: ask(replace(request, repeat=SECOND_TRY)))
        return first

    def _answer(self, note: str, ask: Ask) -> Answer:
        if len(note) > MAX_NOTE_LENGTH:
            return Answer(TOO_LONG)
        if not note.strip():
            return Answer()
        given = self._system.answer(note, ask)
        return replace(given.applied, replies=given.replies, seconds=given.seconds)

    def _stored(self, request: Request) -> Reply:
        if self._replies and (reply := self._replies.stored(request, self._system)):
            return reply
        raise NotStoredError

    def _ask(self, request: Request) -> Reply:
        assert self._replies
        reply = self._replies.ask(request, self._system)
        if reply.given_up:
            raise UserError(f"{self._replies.model.tag}: {reply.problem}. {RESUME}")
        return reply


def note_text(note: object, where: str) -> str:
    """An empty cell is None or NaN, depending on who read it."""
    if note is None or (isinstance(note, float) and math.isnan(note)):
        return ""
    if not isinstance(note, str):
        raise UserError(f"{where}: is of type {type(note).__name__}. Pass text, or None.")
    return note
