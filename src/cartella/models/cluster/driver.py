"""Join a Dask cluster, and send requests through it. Only this process holds the store."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

from distributed import Client, Future, KilledWorker
from distributed.comm.addressing import get_address_host, parse_address

from cartella.errors import RESUME, UserError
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
DOCS = "See docs/servers.md."


class Cluster:
    """The executor of a run with `--cluster`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def workers(self) -> list[str]:
        return sorted(self._client.nthreads())

    def call(self, work: Callable[..., T], *arguments: object) -> T:
        """Run a function on any worker. If that one dies, Dask runs it on another."""
        with self._explained():
            future = self._client.submit(worker.guarded, work, *arguments, pure=False)
            seen = time.monotonic()
            while not self._ended(future):
                if self.workers():
                    seen = time.monotonic()
                elif time.monotonic() - seen > WORKERLESS_SECONDS:
                    raise UserError(f"the cluster has no worker left. {RESUME}")
            return cast(T, _outcome(future))

    def on_each(self, work: Callable[..., T], *arguments: object) -> dict[str, T]:
        """Run a function on every worker, leaving out one that dies meanwhile."""
        results = {}
        submit = partial(self._client.submit, worker.guarded, work, *arguments, pure=False)
        with self._explained():
            futures = {address: submit(workers=address) for address in self.workers()}
            for address, future in futures.items():
                while not self._ended(future) and address in self.workers():
                    pass
                try:
                    if future.done():
                        results[address] = _outcome(future)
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

    def send(self, request: Request, warm_up: Request, known_good: Sequence[Request]) -> Reply:
        try:
            answered = self._cluster.call(worker.send, self._settings, request, warm_up, known_good)
        except KilledWorker:
            return Reply(Status.CONNECTION_LOST, problem="several workers died on one note")
        self.load_seconds = self.load_seconds or answered.load_seconds
        return answered.reply

    def close(self) -> None:
        with suppress(UserError):
            self._cluster.on_each(worker.release)


def _outcome(future: "Future[Any]") -> Any:
    if isinstance(result := future.result(), worker.WorkerFailure):
        raise result.error
    return result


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
