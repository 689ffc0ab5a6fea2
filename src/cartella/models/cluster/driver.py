"""Join a Dask cluster, and send requests through it. Only this process holds the store."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

from distributed import Client, Future, KilledWorker
from distributed.comm.addressing import get_address_host, parse_address

from cartella.errors import NOTICES, RESUME, UserError
from cartella.models.chat import InstalledModel, Reply, Request, Status
from cartella.models.cluster import worker
from cartella.models.servers.signature import WeightsSignature
from cartella.study.roster import Model, RequestLimits
from cartella.version import __version__

T = TypeVar("T")
POLL_SECONDS = 2
# Long enough for a worker that died to be started again.
WORKERLESS_SECONDS = 60
GONE = (OSError, CancelledError)
CONNECT_SECONDS = 10
LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|::1")
OTHERS_GO_ON = "The other workers take its notes."
DOCS = "See docs/servers.md."


class Cluster:
    """The executor of a run with `--cluster`."""

    def __init__(self, client: Client) -> None:
        self._client, self._lock = client, threading.Lock()
        self._serverless: dict[str, str] = {}
        """The workers that have lost their server, each with what went wrong."""

    def workers(self) -> list[str]:
        """Those that can take work. It is an error if there are some, and none has a server."""
        present = sorted(self._client.nthreads())
        usable = [address for address in present if address not in self._serverless]
        if present and not usable:
            cause = self._serverless[present[0]]
            raise UserError(f"no worker has a server left. On {present[0]}, {cause}. {RESUME}")
        return usable

    def call(self, work: Callable[..., T], *arguments: object, avoiding: Collection[str] = ()) -> T:
        """Run a function on any worker. If that one or its server dies, another runs it.

        The workers in `avoiding` get it only if there is no other.
        """
        with self._explained():
            while True:
                future = self._run(work, arguments, self._allowed(avoiding))
                if future and not self._lost_its_server(outcome := future.result()):
                    return cast(T, _value(outcome))

    def _allowed(self, avoiding: Collection[str]) -> list[str] | None:
        """None allows every worker, even one that joins later."""
        if not (self._serverless or avoiding):
            return None
        usable = self.workers()
        return [address for address in usable if address not in avoiding] or usable or None

    def _run(
        self, work: Callable[..., T], arguments: Sequence[object], allowed: list[str] | None
    ) -> "Future[Any] | None":
        """The task once it has ended, or None if all the workers that it was allowed have died."""
        future = self._client.submit(worker.guarded, work, *arguments, pure=False, workers=allowed)
        seen = time.monotonic()
        while not self._ended(future):
            if usable := self.workers():
                seen = time.monotonic()
                if allowed and set(allowed).isdisjoint(usable):
                    return None
            elif time.monotonic() - seen > WORKERLESS_SECONDS:
                raise UserError(f"the cluster has no worker left. {RESUME}")
        return future

    def _lost_its_server(self, outcome: object) -> bool:
        """Whether the outcome says so of its worker, which then gets no more work."""
        match outcome:
            case worker.WorkerFailure(worker.ServerGoneError() as error, address):
                cause = str(error).removesuffix(RESUME).rstrip(". ")
                with self._lock:
                    is_news = address not in self._serverless
                    self._serverless.setdefault(address, cause)
                if self.workers() and is_news:
                    NOTICES.warning(f"On the worker at {address}, {cause}. {OTHERS_GO_ON}")
                return True
        return False

    def on_each(self, work: Callable[..., T], *arguments: object) -> dict[str, T]:
        """Run a function on every worker, leaving out one that dies or loses its server."""
        results = {}
        submit = partial(self._client.submit, worker.guarded, work, *arguments, pure=False)
        with self._explained():
            futures = {address: submit(workers=address) for address in self.workers()}
            for address, future in futures.items():
                while not self._ended(future) and address in self.workers():
                    pass
                if not future.done() or self._lost_its_server(outcome := future.result()):
                    continue
                try:
                    results[address] = _value(outcome)
                except UserError as error:
                    raise UserError(f"on the worker at {address}: {error}") from None
        return results

    def leave(self) -> None:
        """Stop the servers that the workers started."""
        with suppress(UserError), self._explained():
            self._client.unregister_worker_plugin(worker.PLUGIN)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A client that has given up on its scheduler fails in whatever way it then can.
            if isinstance(error, GONE) or self._client.status != "running":
                raise UserError(f"the cluster's scheduler is gone. {RESUME}") from None
            raise

    # Quoted, since `Future` takes no type in the oldest releases that we allow.
    def _ended(self, future: "Future[Any]") -> bool:
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
        return bool(future.done())

    def find(self, model: Model, *, fetch: bool) -> InstalledModel | None:
        """Workers that differ are refused: a table must not mix two models under one name."""
        found = self.on_each(worker.find, model, fetch)
        if len(set(found.values())) > 1:
            held = [
                f"{address} has {f'{has.digest[:12]} on {has.server_version}' if has else 'none'}"
                for address, has in found.items()
            ]
            raise UserError(
                f"the workers differ in {model.tag}: {'; '.join(held)}. "
                "Give each the same model and server version."
            )
        return next(iter(found.values()), None)

    def signature(self, model: InstalledModel) -> WeightsSignature | None:
        answers = self.on_each(worker.signature, model)
        found = {address: signature for address, signature in answers.items() if signature}
        first = next(iter(found.values()), None)
        if differing := [at for at, other in found.items() if first and first.differs(other)]:
            raise UserError(
                f"the workers differ in {model.tag}: {', '.join(differing)} and "
                f"{next(iter(found))} have different weights at one path. Give each the same file."
            )
        return next((signature for signature in found.values() if signature.problem), first)

    def how_to_install(self, model: Model) -> str:
        return f"On every worker: {self.call(worker.how_to_install, model)}"

    def client(self, model: InstalledModel, window: int, jobs: int | None) -> "ClusterClient":
        return ClusterClient(self, worker.ClientSettings(model, window, jobs))


class ClusterClient:
    """Sends each request to whichever worker is free."""

    def __init__(self, cluster: Cluster, settings: worker.ClientSettings) -> None:
        self._cluster, self._settings = cluster, settings
        self.load_seconds: float | None = None
        slots = cluster.on_each(worker.slots, settings)
        # With a request waiting at each worker, no server is idle while a reply travels.
        self.slots = max(sum(slots.values()) + len(slots), 1)
        self.batches, self.on_this_machine = max(slots.values(), default=1) > 1, False
        self._lock = threading.Lock()
        self._given_up: defaultdict[str, set[str]] = defaultdict(set)
        """For each case, the workers on which the model does not load or answer."""
        self._reported: set[str] = set()

    def send(self, request: Request, warm_up: Request, known_good: Sequence[Request]) -> Reply:
        try:
            answered = self._answer(request, warm_up, known_good)
        except KilledWorker:
            return Reply(Status.CONNECTION_LOST, problem="several workers died on one note")
        self.load_seconds = self.load_seconds or answered.load_seconds
        return answered.reply

    def _answer(
        self, request: Request, warm_up: Request, known_good: Sequence[Request]
    ) -> worker.WorkerReply:
        """A worker whose model has failed refuses at once, so it would draw most of the notes."""
        given_up = self._given_up[repr(warm_up)]
        arguments = self._settings, request, warm_up, known_good
        while True:
            answered = self._cluster.call(worker.send, *arguments, avoiding=given_up)
            if not answered.reply.given_up:
                return answered
            given_up.add(address := answered.worker)
            if given_up.issuperset(self._cluster.workers()):
                return answered
            with self._lock:
                if address not in self._reported:
                    self._reported.add(address)
                    problem = f"{self._settings.model.tag}: {answered.reply.problem}"
                    NOTICES.warning(f"On the worker at {address}, {problem}. {OTHERS_GO_ON}")

    def close(self) -> None:
        with suppress(UserError):
            self._cluster.on_each(worker.release)


def _value(outcome: Any) -> Any:
    if isinstance(outcome, worker.WorkerFailure):
        raise outcome.error
    return outcome


@contextmanager
def open_cluster(
    address: str, host: str | None, limits: RequestLimits, *, install: bool
) -> Iterator[Cluster]:
    try:
        _refuse_open(address)
        client = Client(address, name=worker.PLUGIN, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(
            f"no Dask scheduler could be reached at {address} ({type(error).__name__}). "
            f"Check that it runs, its address, and for tls:// the certificates. {DOCS}"
        ) from None
    with closing(client):
        cluster = Cluster(client)
        _check(client, cluster.workers())
        plugin = worker.WorkerServer(host, limits, install=install)
        client.register_plugin(plugin, name=worker.PLUGIN)
        try:
            yield cluster
        finally:
            cluster.leave()


def _refuse_open(address: str) -> None:
    loopback = LOOPBACK.fullmatch(get_address_host(address))
    if parse_address(address)[0] != "tls" and not loopback:
        raise UserError(
            f"the cluster uses {address}, where notes would travel unencrypted and anyone could "
            f"join it. Use tls://, or on one machine start everything with --host 127.0.0.1. {DOCS}"
        )


def _check(client: Client, workers: list[str]) -> None:
    def installed() -> str:
        """Nested, so that it is sent whole to a worker that may not have cartella."""
        try:
            from importlib import import_module

            return str(import_module("cartella").__version__)
        except ImportError:
            return "none"

    # A scheduler that was reached on loopback may listen to the whole network as well.
    for address in (client.scheduler_info()["address"], *workers):
        _refuse_open(address)
    if not workers:
        raise UserError(f"the cluster has no worker. Start one beside each model server. {DOCS}")
    clients = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.clients))
    if any(name.startswith(f"Client-{worker.PLUGIN}-") and name != client.id for name in clients):
        raise UserError("another run is using this cluster. Wait for it, or stop it.")
    versions = {"the scheduler": client.run_on_scheduler(installed), **client.run(installed)}
    for place, version in versions.items():
        if version != __version__:
            raise UserError(f"{place} has cartella {version}. Install {__version__} there too.")
