"""Get one model's replies: from the store, or else from its line, and then into the store."""

import threading

from cartella.backends.chat import PASSING_FAULTS, InstalledModel, Reply, Request
from cartella.run.sender import Line
from cartella.store import Store
from cartella.systems.system import System


class Generator:
    """Several threads may ask at once. The rules have no line, and ask nothing."""

    def __init__(self, store: Store, model: InstalledModel, line: Line | None) -> None:
        self.model, self._store, self._line = model, store, line
        self._writing = threading.Lock()

    @property
    def slots(self) -> int:
        return self._line.slots if self._line else 1

    @property
    def load_seconds(self) -> float | None:
        return self._line.load_seconds if self._line else None

    def stored(self, request: Request) -> Reply | None:
        return self._store.reply(self.model, request)

    def ask(self, request: Request, system: System) -> Reply:
        if stored := self.stored(request):
            return stored
        assert self._line
        assert system.warm_up
        reply = self._line.send(request, system.warm_up)
        if reply.status not in PASSING_FAULTS:
            with self._writing:
                # Where two threads sent one request, both use the reply that a rerun will find.
                if stored := self.stored(request):
                    return stored
                self._store.add_reply(self.model, request, reply)
        return reply

    def close(self) -> None:
        if self._line:
            self._line.close()
