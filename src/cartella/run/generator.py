"""Get one model's replies: from the store, or from the server with retries."""

import time
from collections.abc import Callable
from dataclasses import replace

import tenacity

from cartella.backends.chat import PASSING_FAULTS, InstalledModel, Reply, Request, Server
from cartella.errors import UserError
from cartella.run.window import certain_window, outgrew
from cartella.store import Store
from cartella.study.roster import Limits
from cartella.systems.system import System

# After this many requests in a row fail every attempt, the server is down rather than hiccuping.
# Later ones get one attempt each until one succeeds, so that a large grid does not wait for hours.
PATIENCE = 3


class Generator:
    """Loads the model on the first reply that the store lacks, so a cached run loads nothing."""

    def __init__(
        self,
        connect: Callable[[], Server],
        store: Store,
        model: InstalledModel,
        limits: Limits,
        window: int,
    ) -> None:
        self.model = model
        self.load_seconds: float | None = None
        self._connect, self._store, self._limits, self._window = connect, store, limits, window
        self._hardware = ""
        self._ours_to_unload = False
        self._warmed_on: Request | None = None
        self._faults_in_a_row = 0

    @property
    def _server(self) -> Server:
        return self._connect()

    def ask(self, request: Request, system: System) -> Reply:
        if stored := self._store.reply(self.model, request):
            return stored
        assert system.warm_up
        if fault := self._prepare(system.warm_up):
            return replace(fault, seconds=None, problem=f"the model did not load: {fault.problem}")
        reply = self._send(request)
        if outgrew(reply) and self._window < (larger := certain_window(self.model, request)):
            self._window = larger
            reply = self._send(request)
        reply = replace(reply, hardware=self._hardware)
        if reply.status not in PASSING_FAULTS:
            if self._server.replaced(self.model):
                raise UserError(f"{self.model.tag} was replaced during the run. Run again.")
            self._store.add_reply(self.model, request, reply)
        return reply

    def _prepare(self, warm_up: Request) -> Reply | None:
        """Load the model and warm it on the prompt. Returns the fault if it cannot load."""
        if self.load_seconds is None:
            self._ours_to_unload |= not self._server.loaded(self.model.tag)
            start = time.perf_counter()
            reply = self._send(replace(warm_up, messages=[], schema=None))
            if reply.status in PASSING_FAULTS:
                return reply
            self.load_seconds = time.perf_counter() - start
            self._hardware = self._server.hardware(self.model.tag)
        # The server reuses the start that a prompt shares with the last one. Without this, the
        # first note alone would pay for the instructions, by an amount set by the case before.
        if warm_up != self._warmed_on:
            self._warmed_on = warm_up
            brief = replace(warm_up, schema=None, options={**warm_up.options, "num_predict": 1})
            self._server.chat(self.model.tag, brief, self._window)
        return None

    def _send(self, request: Request) -> Reply:
        attempts = self._limits.attempts if self._faults_in_a_row < PATIENCE else 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda reply: reply.status in PASSING_FAULTS),
            stop=tenacity.stop_after_attempt(attempts),
            wait=tenacity.wait_exponential(self._limits.backoff_seconds, max=60),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        reply = retrying(self._server.chat, self.model.tag, request, self._window)
        self._faults_in_a_row = self._faults_in_a_row + 1 if reply.status in PASSING_FAULTS else 0
        return reply

    def close(self) -> None:
        """Unload the model, unless somebody else had it loaded."""
        if self._ours_to_unload:
            self._server.unload(self.model.tag)
