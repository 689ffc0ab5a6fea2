"""Where a run's models run: on one server, or on the servers of a cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from cartella.errors import require_extra
from cartella.models.chat import InstalledModel, Server
from cartella.models.retrying import ModelClient, RetryingClient
from cartella.models.servers.discovery import connect
from cartella.models.servers.ollama.client import Ollama
from cartella.models.servers.signature import WeightsSignature
from cartella.study.roster import LEARNED, Model, RequestLimits


class Executor(Protocol):
    def find(self, model: Model, *, fetch: bool) -> InstalledModel | None: ...

    def signature(self, model: InstalledModel) -> WeightsSignature | None:
        """What tells its weights from others of the same digest, if there can be any."""

    def how_to_install(self, model: Model) -> str:
        """What to do about a model that is not found."""

    def client(self, model: InstalledModel, window: int, jobs: int | None) -> ModelClient:
        """It sends `jobs` requests at once to each server; with None, one for each slot."""


@dataclass(frozen=True)
class SingleServer:
    """The executor of a run that has no cluster."""

    server: Server
    limits: RequestLimits

    def find(self, model: Model, *, fetch: bool) -> InstalledModel | None:
        if model.family == LEARNED and model.source and not isinstance(self.server, Ollama):
            return None  # no other server can be given its weights
        if fetch and not self.server.find(model.tag):
            from cartella.models.servers.ollama.pulling import pull

            pull(self.server, model)
        return self.server.find(model.tag)

    def signature(self, model: InstalledModel) -> WeightsSignature | None:
        return self.server.signature(model.tag)

    def how_to_install(self, model: Model) -> str:
        return self.server.how_to_install(model)

    def client(self, model: InstalledModel, window: int, jobs: int | None) -> RetryingClient:
        return RetryingClient(self.server, model, self.limits, window, jobs or self.server.slots)


@contextmanager
def open_server(
    host: str | None, limits: RequestLimits, *, install: bool
) -> Iterator[SingleServer]:
    with connect(host, limits.timeout_seconds, install=install) as server:
        yield SingleServer(server, limits)


def open_executor(
    host: str | None, cluster: str | None, limits: RequestLimits, *, install: bool = False
) -> AbstractContextManager[Executor]:
    if cluster is None:
        return open_server(host, limits, install=install)
    require_extra("cluster", "distributed", user="--cluster")
    from cartella.models.cluster.driver import open_cluster

    return open_cluster(cluster, host, limits, install=install)
