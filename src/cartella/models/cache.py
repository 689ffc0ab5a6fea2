"""Get one model's replies: from the store where it has them, and otherwise into it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cache, partial
from typing import Protocol

from cartella.models.chat import InstalledModel, LocalCall, Reply, Request, Status
from cartella.models.clock import SharedClock
from cartella.models.context_window import looks_cut
from cartella.models.load import LoadWatch, too_slow
from cartella.models.replies import ignores_schema
from cartella.models.retrying import ModelClient
from cartella.models.store import Store, reply_key

IGNORED_SCHEMA = "the server did not hold a reply to its schema: the next run asks again"


class Sending(Enum):
    """How a request is sent, which decides what its time means."""

    ALONE = auto()
    RETIMED = auto()
    """Alone, only to time a stored reply that has no time to rank by."""
    BATCHED = auto()
    """While others fill the server's slots."""
    COMPARED = auto()
    """Batched, only to see whether that changes the stored reply."""


class Asker(Protocol):
    def __call__(self, request: Request, sending: Sending = Sending.ALONE) -> Reply: ...


class CachedModel:
    """A model behind the store. Several threads may ask it at once.

    Without a client, it can replay the store and run local calls, but reaches no server.
    """

    def __init__(
        self,
        store: Store | None,
        installed: InstalledModel,
        client: ModelClient | None = None,
        *,
        timed: bool = True,
    ) -> None:
        """Pass `timed=False` where the order or the concurrency is not the benchmark's."""
        self.installed, self._store, self._client, self._timed = installed, store, client, timed
        self._writing, self._clock, self._load = threading.Lock(), SharedClock(), LoadWatch()
        self._for_this_run: dict[str, Reply] = {}
        """The replies that a later run will not reuse."""

    @property
    def slots(self) -> int:
        return self._client.slots if self._client else 1

    @property
    def batches(self) -> bool:
        return bool(self._client and self._client.batches)

    @property
    def load_seconds(self) -> float | None:
        return self._client.load_seconds if self._client else None

    def key(self, request: Request) -> str:
        return reply_key(self.installed, request)

    def recorded(self, request: Request) -> Reply | None:
        """The store's reply, even one that is kept only to be shown in the report."""
        return self._store.reply(self.key(request)) if self._store else None

    def cached(self, request: Request, key: str | None = None) -> Reply | None:
        """A reply that can stand in for a new one. Pass the request's `key` if it is at hand."""
        key = key or self.key(request)
        reply = self._store.reply(key) if self._store else None
        return reply if reply and _reusable(request, reply) else self._for_this_run.get(key)

    def pace_check(self, warm_up: Request | None) -> Callable[[Request, Reply], Reply]:
        """A function that marks one system's replies as `busy` where they took far too long."""
        if not (self._timed and self._store and warm_up):
            return lambda _, reply: reply
        pace = cache(partial(self._store.seconds_per_token, self.installed.digest))

        def checked(request: Request, reply: Reply) -> Reply:
            # One that was as slow the second time is simply slow.
            trusted = reply.batched or reply.timed_again
            slow = not trusted and too_slow(request, reply, warm_up, pace)
            return replace(reply, busy=True) if slow else reply

        return checked

    def asker(self, warm_up: Request | None, known_good: Sequence[Request] = ()) -> Asker:
        """A function that answers the requests of one system. See `ModelClient.send`."""
        checked = self.pace_check(warm_up)

        def send(request: Request) -> Reply:
            if isinstance(request, LocalCall):
                return request.run()
            assert self._client
            assert warm_up
            return self._client.send(request, warm_up, known_good)

        def ask(request: Request, sending: Sending = Sending.ALONE) -> Reply:
            nonlocal known_good
            key, call = self.key(request), partial(send, request)
            if not (stored := self.cached(request, key)):
                measured = self._batched if sending is Sending.BATCHED else self._alone
                return checked(request, self._keep(key, request, measured(call)))
            known_good, stored = [request], checked(request, stored)
            if sending is Sending.RETIMED and stored.lacks_time:
                return self._timed_again(key, stored, call)
            if sending is Sending.COMPARED and stored.changed_in_batch is None:
                return self._compared(key, stored, call)
            return stored

        return ask

    def _alone(self, send: Callable[[], Reply]) -> Reply:
        runs_here = self._client is None or self._client.on_this_machine
        if not (self._timed and self._store and runs_here):
            return send()
        reply, busy = self._load.watched(send)
        return replace(reply, busy=True) if busy else reply

    def _batched(self, send: Callable[[], Reply]) -> Reply:
        loaded = self.load_seconds is not None
        reply, share = self._clock.timed(send)
        return replace(reply, concurrency=self.slots, batch_seconds=share if loaded else None)

    def _timed_again(self, key: str, stored: Reply, send: Callable[[], Reply]) -> Reply:
        """The stored reply with a new time. Its words stay, so that no score moves."""
        if self._load.still_busy() or (new := self._alone(send)).transient:
            return stored
        timed = replace(
            stored,
            seconds=new.seconds,
            hardware=new.hardware,
            concurrency=1,
            busy=new.busy,
            timed_again=stored.busy,
            batch_seconds=None,
            changed_in_batch=_differ(stored, new) if stored.batched else stored.changed_in_batch,
            cached=False,
        )
        return self._keep_timing(key, timed)

    def _compared(self, key: str, stored: Reply, send: Callable[[], Reply]) -> Reply:
        if stored.batched or (new := send()).transient:
            return stored
        return self._keep_timing(key, replace(stored, changed_in_batch=_differ(stored, new)))

    def _keep_timing(self, key: str, reply: Reply) -> Reply:
        assert self._store
        self._store.put_timing(key, reply)
        return reply

    def _keep(self, key: str, request: Request, reply: Reply) -> Reply:
        if reply.transient or self._store is None:
            return reply
        if not self._timed:
            reply = replace(reply, seconds=None, concurrency=self.slots)
        with self._writing:
            # Where two threads sent one request, both use the reply that a rerun will find.
            if self.slots > 1 and (earlier := self.cached(request, key)):
                return earlier
            self._store.put_reply(key, self.installed, request, reply)
            if ignores_schema(request, reply):
                reply = self._for_this_run[key] = replace(reply, problem=IGNORED_SCHEMA)
            elif isinstance(request, LocalCall) and not request.reusable:
                self._for_this_run[key] = reply
        return reply

    def close(self) -> None:
        if self._client:
            self._client.close()


def _differ(first: Reply, second: Reply) -> bool:
    return (first.status, first.content) != (second.status, second.content)


def _reusable(request: Request, reply: Reply) -> bool:
    """Whether a stored reply says something about the system, and not about a passing fault.

    A user's function may not raise next time, and a server may then keep to the schema. A store
    that 0.7.0 wrote can also hold replies to prompts that the server had cut.
    """
    if isinstance(request, LocalCall):
        return request.reusable and reply.status is not Status.SYSTEM_ERROR
    return not (ignores_schema(request, reply) or looks_cut(request, reply))
