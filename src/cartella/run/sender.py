"""Get one model's replies from one server: load it, warm it, retry, and grow its window."""

import threading
import time
from dataclasses import replace
from typing import Protocol

import tenacity

from cartella.backends.chat import PASSING_FAULTS, InstalledModel, Reply, Request, Server
from cartella.errors import UserError
from cartella.run.window import certain_window, outgrew
from cartella.study.roster import Limits

# After this many requests in a row fail every attempt, the server is down rather than hiccuping.
# Later ones get one attempt each until one succeeds, so that a large grid does not wait for hours.
PATIENCE = 3


class Line(Protocol):
    """The way to one model, on one server or on a cluster's."""

    slots: int
    """How many threads keep it busy."""
    load_seconds: float | None

    def send(self, request: Request, warm_up: Request) -> Reply: ...

    def close(self) -> None: ...


class Sender:
    """Loads the model on the first request, so a cached run loads nothing."""

    def __init__(
        self, server: Server, model: InstalledModel, limits: Limits, window: int, slots: int
    ) -> None:
        self.slots = slots
        self.load_seconds: float | None = None
        self._server, self._model, self._limits, self._window = server, model, limits, window
        self._hardware = ""
        self._ours_to_unload = self._closed = False
        self._warmed_on: Request | None = None
        self._faults_in_a_row = 0
        # A request that waited in the server's queue would be timed, and timed out, for waiting.
        self._seats, self._preparing = threading.Semaphore(slots), threading.Lock()

    def send(self, request: Request, warm_up: Request) -> Reply:
        with self._seats:
            with self._preparing:
                fault = self._prepare(warm_up)
            if fault:
                problem = f"the model did not load: {fault.problem}"
                return replace(fault, seconds=None, problem=problem)
            reply = self._retried(request, window := self._window)
            if outgrew(reply) and window < (larger := certain_window(self._model, request)):
                self._window = max(self._window, larger)
                reply = self._retried(request, self._window)
        if reply.status not in PASSING_FAULTS and self._server.replaced(self._model):
            raise UserError(f"{self._model.tag} was replaced during the run. Run again.")
        return replace(reply, hardware=self._hardware, concurrency=self.slots)

    def _prepare(self, warm_up: Request) -> Reply | None:
        """Load the model and warm it on the prompt. Returns the fault if it cannot load."""
        tag = self._model.tag
        if self.load_seconds is None:
            self._ours_to_unload |= not self._server.loaded(tag)
            start = time.perf_counter()
            reply = self._retried(replace(warm_up, messages=[], schema=None), self._window)
            if reply.status in PASSING_FAULTS:
                return reply
            self.load_seconds = time.perf_counter() - start
            self._hardware = self._server.hardware(tag)
        # The server reuses the start that a prompt shares with the last one. Without this, the
        # first note alone would pay for the instructions, by an amount set by the case before.
        if warm_up != self._warmed_on:
            self._warmed_on = warm_up
            brief = replace(warm_up, schema=None, options={**warm_up.options, "num_predict": 1})
            self._attempt(brief, self._window)
        return None

    def _retried(self, request: Request, window: int) -> Reply:
        attempts = self._limits.attempts if self._faults_in_a_row < PATIENCE else 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda reply: reply.status in PASSING_FAULTS),
            stop=tenacity.stop_after_attempt(attempts),
            wait=tenacity.wait_exponential(self._limits.backoff_seconds, max=60),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        reply = retrying(self._attempt, request, window)
        self._faults_in_a_row = self._faults_in_a_row + 1 if reply.status in PASSING_FAULTS else 0
        return reply

    def _attempt(self, request: Request, window: int) -> Reply:
        if self._closed:
            # A thread that outlives an interrupted run must not load the model again.
            raise UserError("the run has stopped.")
        return self._server.chat(self._model.tag, request, window)

    def close(self) -> None:
        """Unload the model, unless somebody else had it loaded."""
        self._closed = True
        if self._ours_to_unload:
            self._server.unload(self._model.tag)
