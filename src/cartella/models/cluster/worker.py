"""What runs on a Dask worker: its model server, and nothing of the study or the store."""

import logging
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from distributed import Worker, WorkerPlugin, get_worker

from cartella.errors import UserError, without_values
from cartella.models.chat import InstalledModel, Reply, Request
from cartella.models.executor import SingleServer, open_server
from cartella.models.retrying import RetryingClient
from cartella.models.servers.signature import WeightsSignature
from cartella.study.roster import Model, RequestLimits

T = TypeVar("T")
# One name for every run, so that each replaces what a killed one left.
PLUGIN = "cartella"
# Looking for it only makes a server list its models.
NO_MODEL = "cartella-no-such-model"


@dataclass(frozen=True)
class ClientSettings:
    """What a worker's client is made from. Every request has it, for a worker that joins late."""

    model: InstalledModel
    window: int
    jobs: int | None


@dataclass(frozen=True, repr=False)
class WorkerReply:
    reply: Reply
    load_seconds: float | None
    worker: str


class WorkerError(Exception):
    """A crash on a worker. Its message is the traceback there, and may hold a note."""


class ServerGoneError(UserError):
    """A worker's model server has stopped answering, though the worker itself lives."""


@dataclass(frozen=True, repr=False)
class WorkerFailure:
    """An error that a task returns. One that it raised would go into the whole cluster's logs."""

    error: UserError | WorkerError
    worker: str


class WorkerServer(WorkerPlugin):
    """Holds a worker's model server and client for the length of a run."""

    def __init__(self, host: str | None, limits: RequestLimits, *, install: bool) -> None:
        self._server_settings = host, limits, install

    def setup(self, worker: Worker) -> None:
        self._stack, self._lock = ExitStack(), threading.RLock()
        self._server: SingleServer | None = None
        self._clients: dict[ClientSettings, RetryingClient] = {}
        self._server_gone = False

    def teardown(self, worker: Worker) -> None:
        self.release()
        self._stack.close()

    def executor(self) -> SingleServer:
        with self._lock:
            if self._server is None:
                _refuse_spilling()
                host, limits, install = self._server_settings
                self._server = self._stack.enter_context(open_server(host, limits, install=install))
            return self._server

    def client(self, settings: ClientSettings) -> RetryingClient:
        with self._lock:
            if settings not in self._clients:
                self.release()
                executor, tag = self.executor(), settings.model.tag
                if executor.server.find(tag) != settings.model:
                    raise UserError(
                        f"the worker at {get_worker().address} lacks this run's {tag}, or has "
                        "another server version. Give it the same, or stop it, and run again."
                    )
                jobs = min(settings.jobs or executor.server.slots, get_worker().state.nthreads)
                self._clients[settings] = executor.client(settings.model, settings.window, jobs)
            return self._clients[settings]

    def server_is_gone(self) -> bool:
        """Once it is, it stays so for this run: a server that comes back may be another."""
        if self._server and not self._server_gone:
            try:
                self._server.server.find(NO_MODEL)
            except UserError:
                self._server_gone = True
        return self._server_gone

    def release(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()


def _refuse_spilling() -> None:
    if not isinstance(get_worker().data, dict):
        raise UserError(
            "a worker that has a memory limit may spill replies, with patient text, to its disk. "
            "Start every worker with --memory-limit 0."
        )


def guarded(work: Callable[..., T], *arguments: object) -> T | WorkerFailure:
    address = get_worker().address
    try:
        return work(*arguments)
    except UserError as error:
        kind = ServerGoneError if _plugin().server_is_gone() else UserError
        return WorkerFailure(kind(str(error)), address)
    except Exception as error:
        logging.getLogger(__name__).error(without_values(error, "CARTELLA_TRACEBACK=1 or --pdb"))
        return WorkerFailure(WorkerError(f"on {address}:\n{traceback.format_exc()}"), address)


def _plugin() -> WorkerServer:
    plugin = get_worker().plugins[PLUGIN]
    assert isinstance(plugin, WorkerServer)
    return plugin


def find(model: Model, fetch: bool) -> InstalledModel | None:
    return _plugin().executor().find(model, fetch=fetch)


def signature(model: InstalledModel) -> WeightsSignature | None:
    executor = _plugin().executor()
    # A worker that joined a moment ago has not looked the model up yet.
    return executor.signature(model) if executor.server.find(model.tag) else None


def how_to_install(model: Model) -> str:
    return _plugin().executor().how_to_install(model)


def slots(settings: ClientSettings) -> int:
    return _plugin().client(settings).slots


def send(
    settings: ClientSettings, request: Request, warm_up: Request, known_good: Sequence[Request]
) -> WorkerReply:
    plugin = _plugin()
    client = plugin.client(settings)
    reply = client.send(request, warm_up, known_good)
    return WorkerReply(reply, client.load_seconds, get_worker().address)


def release() -> None:
    _plugin().release()
