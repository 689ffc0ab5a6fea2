"""A system as `apply` runs it, on notes that nobody has looked at."""

from dataclasses import replace

from cartella.errors import RESUME, UserError
from cartella.files.documents.failures import UnreadNote
from cartella.files.markup import plain_text
from cartella.models.chat import Ask, Reply, Request, Status
from cartella.models.replies import unwrapped
from cartella.study.gold.rows import MAX_NOTE_LENGTH
from cartella.systems.answer import Answer
from cartella.systems.system import System

TOO_LONG = "note_too_long"
SECOND_TRY = -1
BROKEN = (Status.CUT_OFF, Status.EMPTY_REPLY)


class AsApplied(System):
    """Gives what the checks leave of an answer."""

    def __init__(self, system: System, tag: str, *, second_try: bool) -> None:
        self.prompt, self._system = system.prompt, system
        self._tag, self._second_try = tag, second_try

    @property
    def warm_up(self) -> Request | None:
        return self._system.warm_up

    def answer(self, note: str, ask: Ask, repeat: int = 0) -> Answer:
        if isinstance(note, UnreadNote):
            return Answer(note.failure)
        if len(note) > MAX_NOTE_LENGTH:
            return Answer(TOO_LONG)
        if not plain_text(note).text.strip():
            return Answer()
        given = self._answer(note, ask, repeat)
        if given.replies and (last := given.replies[-1]).given_up:
            raise UserError(f"{self._tag}: {last.problem}. {RESUME}")
        return replace(given.applied, replies=given.replies, seconds=given.seconds)

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        """Asks once more where an earlier run got no whole reply: a sick server can cause that.

        The second reply has a key of its own, so that the benchmark still scores the first.
        """

        def ask_again(request: Request) -> Reply:
            reply = ask(request)
            broken = _broken_before(unwrapped(request, reply))
            return ask(replace(request, repeat=SECOND_TRY)) if broken else reply

        first = self._system.answer(note, ask, repeat)
        if self._second_try and first.status in BROKEN and any(map(_broken_before, first.replies)):
            return self._system.answer(note, ask_again, repeat)
        return first


def _broken_before(reply: Reply) -> bool:
    if reply.status is Status.OK:
        return reply.cached and not reply.content.strip()
    return reply.cached and reply.status in BROKEN
