"""Get one model's replies from one server: load it, warm it, retry, and grow its window."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import tenacity

from cartella.errors import RESUME, UserError
from cartella.models import context_window
from cartella.models.chat import InstalledModel, Reply, Request, Server, Status
from cartella.study.roster import RequestLimits

# After so many requests in a row are lost, each later one gets a single attempt.
STOP_RETRYING_AFTER = 3
# After so many, the case is given up, unless a request that worked before still does.
GIVE_UP_AFTER = 10
# A silent model gets this many more tries than a note: by default 15 s, enough for a restart.
EXTRA_TRIES = 2


class ModelClient(Protocol):
    """Sends requests to one model, on one server or on a cluster's."""

    slots: int
    """How many threads keep it busy."""
    load_seconds: float | None
    on_this_machine: bool
    batches: bool
    """Whether one server may get several requests at once."""

    def send(self, request: Request, warm_up: Request, known_good: Sequence[Request]) -> Reply:
        """`warm_up` is the case's prompt with no note in it: a new one starts a new case.

        `known_good` are requests that a working server should answer, to try before giving up.
        """

    def close(self) -> None: ...


@dataclass
class CircuitBreaker:
    """Counts the requests that were lost in a row. Once it is open, no note is sent."""

    lost: int = 0
    last_answered: Request | None = None
    fault: Reply | None = None
    """While it is open, the reply that every request gets."""
    hung: bool = False
    """Whether the model let a one-token question time out, so that trying it again is costly."""

    def record(self, request: Request, reply: Reply) -> None:
        if reply.transient:
            self.lost += 1
        else:
            self.lost, self.last_answered = 0, request

    def open(self, cause: Reply, problem: str) -> None:
        self.fault = Reply(cause.status, problem=f"{problem}: {cause.problem}", given_up=True)


class RetryingClient:
    """The client of one server. It loads the model only when a request is sent."""

    def __init__(
        self, server: Server, model: InstalledModel, limits: RequestLimits, window: int, slots: int
    ) -> None:
        self.slots, self.batches, self.on_this_machine = slots, slots > 1, server.address.loopback
        self.load_seconds: float | None = None
        self._server, self._model, self._limits, self._window = server, model, limits, window
        self._hardware = ""
        self._ours_to_unload = False
        self._case: Request | None = None
        self._warmed_on: Request | None = None
        self._breaker = CircuitBreaker()
        self._longest_uncut = 0
        self._stopped = ""
        # A request that waited in the server's queue would be timed, and timed out, for waiting.
        self._free_slots = threading.Semaphore(slots)
        self._preparing, self._probing = threading.Lock(), threading.Lock()

    def send(self, request: Request, warm_up: Request, known_good: Sequence[Request]) -> Reply:
        with self._free_slots:
            reply = self._send_retrying(request, warm_up, window := self._window)
            needed = context_window.needed_after(reply, self._model, request)
            if window < needed:
                self._window = max(self._window, needed)
                reply = self._send_retrying(request, warm_up, self._window)
            if reply.transient:
                self._give_up_if_due(reply, warm_up, known_good)
        if not reply.transient and self._server.replaced(self._model):
            raise UserError(
                f"{self._model.tag} was replaced during the run, or its server was. Run again."
            )
        return replace(reply, hardware=self._hardware)

    def _send_retrying(self, request: Request, warm_up: Request, window: int) -> Reply:
        def attempt() -> Reply:
            with self._preparing:
                self._load_and_warm(warm_up)
            reply = self._breaker.fault or self._send_uncut(request, window)
            if not reply.transient:
                return reply
            with self._preparing:
                self._check_health(warm_up)
            return self._breaker.fault or reply

        with self._preparing:
            if warm_up != self._case:
                self._start_case(warm_up)
        attempts = self._limits.attempts if self._breaker.lost < STOP_RETRYING_AFTER else 1
        reply = self._retry(attempt, tenacity.stop_after_attempt(attempts))
        self._breaker.record(request, reply)
        return reply

    def _give_up_if_due(self, lost: Reply, warm_up: Request, known_good: Sequence[Request]) -> None:
        """A rerun sends the failing notes together.

        Ask a note that worked before, to tell bad notes from a dead server.
        """
        with self._probing:
            breaker = self._breaker
            if breaker.fault or breaker.lost < GIVE_UP_AFTER:
                return
            for request in [breaker.last_answered] if breaker.last_answered else known_good:
                if not self._send_retrying(request, warm_up, self._window).transient:
                    return
            if not breaker.fault:
                breaker.open(lost, f"the server lost {GIVE_UP_AFTER} notes in a row")

    def _send_uncut(self, request: Request, window: int) -> Reply:
        """Send once, and refuse a reply to a prompt that the server cut without saying so."""
        reply = self._chat(request, window)
        if not context_window.looks_cut(request, reply):
            return reply
        fewest = context_window.fewest_tokens(request)
        if reply.prompt_tokens < fewest <= self._longest_uncut:
            return replace(reply, prompt_tokens=0)  # this server leaves out what it had cached
        recounted = self._chat(context_window.uncached(_one_token(request)), window)
        self._warmed_on = None
        if recounted.status not in (Status.OK, Status.CUT_OFF):
            return recounted
        if context_window.proves_cut(request, reply, recounted):
            too_long = Reply(Status.PROMPT_TOO_LONG, window=reply.window)
            return replace(too_long, fixed_window=reply.fixed_window)
        if reply.prompt_tokens < fewest:
            self._longest_uncut = fewest
        return replace(reply, prompt_tokens=recounted.prompt_tokens)

    def _start_case(self, warm_up: Request) -> None:
        """A new case closes the breaker, unless the model still fails a one-token question."""
        self._case, breaker = warm_up, self._breaker
        if breaker.hung:
            return
        if breaker.fault and self._chat(_ping(warm_up), self._window).transient:
            return
        self._breaker = CircuitBreaker()

    def _load_and_warm(self, warm_up: Request) -> None:
        tag = self._model.tag
        if self.load_seconds is None and not self._breaker.fault:
            self._ours_to_unload |= not self._server.loaded(tag)
            start = time.perf_counter()
            if self._must_answer(replace(warm_up, messages=[], schema=None), "did not load"):
                self.load_seconds = time.perf_counter() - start
                self._hardware = self._server.hardware(tag)
        # The server reuses the start that a prompt shares with the last one. Without this, the
        # first note alone would pay for the instructions, by an amount set by the case before.
        if warm_up != self._warmed_on and not self._breaker.fault:
            if self._chat(_one_token(warm_up), self._window).transient:
                self._check_health(warm_up)
            self._warmed_on = warm_up

    def _check_health(self, warm_up: Request) -> None:
        """Tell a fault of one request from a model that answers none."""
        if not self._breaker.fault:
            self._must_answer(_ping(warm_up), "stopped answering")
            self._warmed_on = None

    def _must_answer(self, request: Request, failure: str) -> bool:
        """Send a request that any working model answers, and say whether this one did.

        If not, the breaker opens, and other models may still run. A dead server stops the run.
        """
        limits = self._limits
        tries = tenacity.stop_after_attempt(limits.attempts + EXTRA_TRIES)
        stop = tries | tenacity.stop_after_delay(limits.timeout_seconds)
        reply = self._retry(lambda: self._chat(request, self._window), stop)
        if not reply.transient:
            return True
        try:
            self._server.find(self._model.tag)
        except UserError:
            self._ours_to_unload = False
            where = f"the server at {self._server.address.url}"
            self._stopped = f"{where} stopped answering: {reply.problem}. {RESUME}"
            raise UserError(self._stopped) from None
        self._breaker.open(reply, f"the model {failure}")
        self._breaker.hung = reply.status is Status.TIMEOUT
        return False

    def _retry(self, attempt: Callable[[], Reply], stop: tenacity.stop.stop_base) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(_worth_retrying),
            stop=stop,
            wait=tenacity.wait_exponential(self._limits.backoff_seconds, max=60),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        return retrying(attempt)

    def _chat(self, request: Request, window: int) -> Reply:
        if self._stopped:
            # A thread that outlives the run must not load the model again.
            raise UserError(self._stopped)
        return self._server.chat(self._model.tag, request, window)

    def close(self) -> None:
        """Unload the model, unless somebody else had it loaded."""
        self._stopped = self._stopped or "the run has stopped."
        if self._ours_to_unload:
            self._server.unload(self._model.tag)


def _worth_retrying(reply: Reply) -> bool:
    """A time-out is not: whatever kept the server silent, such as a long prompt, would again."""
    return reply.transient and reply.status is not Status.TIMEOUT and not reply.given_up


def _ping(request: Request) -> Request:
    """The smallest question that can be asked with this request's options."""
    return replace(_one_token(request), messages=[{"role": "user", "content": "1"}])


def _one_token(request: Request) -> Request:
    return replace(request, schema=None, options={**request.options, "num_predict": 1})
