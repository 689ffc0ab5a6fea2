"""Open a system of any kind: find its model, prepare it, and connect it to the reply cache."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache
from itertools import count

from cartella.files.terminal import status_line
from cartella.models.cache import CachedModel
from cartella.models.chat import Ask, InstalledModel, Reply, Request
from cartella.models.context_window import likely_window
from cartella.models.executor import Executor, open_executor
from cartella.models.store import Store, store_for_run
from cartella.study.folder import Study
from cartella.study.roster import RULES, Model
from cartella.systems.learned.lora.saved import is_fine_tuned, served_model
from cartella.systems.own import OwnCode
from cartella.systems.system import LostReplyError, System, UnavailableSystem, received
from cartella.systems.trained.store import TrainedSystem, trained_of
from cartella.version import __version__

RULES_INSTALLED = InstalledModel(RULES.tag, "", "")


class SystemOpener(ExitStack):
    """Opens the systems of one run. It starts the store and the server on first need."""

    def __init__(
        self,
        study: Study,
        domain: str,
        host: str | None,
        cluster: str | None,
        *,
        pull: bool = False,
    ) -> None:
        super().__init__()
        self._study, self._domain, self._pull, limits = study, domain, pull, study.roster.limits
        self._as_described: dict[InstalledModel, InstalledModel] = {}
        """A model may get a new digest here. The server knows it only by the original."""
        self.store: Callable[[], Store] = cache(
            lambda: self.enter_context(store_for_run(study.store_dir))
        )
        self._executor: Callable[[], Executor] = cache(
            lambda: self.enter_context(open_executor(host, cluster, limits, install=pull))
        )

    def find(self, model: Model) -> InstalledModel | None:
        """The model's identity, which keys its stored replies. None if the server lacks it."""
        if model == RULES:
            return RULES_INSTALLED
        if model.trained:
            saved = trained_of(self._study, self._domain, model)
            if is_fine_tuned(saved):
                return self._find_fine_tuned(saved)
            # Another release may tokenise in another way, so its outputs are kept apart.
            version = f"cartella {__version__}"
            return InstalledModel(model.tag, saved.card.digest, version, parameters=saved.card.kind)
        if model.own_system:
            # No version of ours is in it, so that a slow system's answers outlive an upgrade.
            return InstalledModel(model.tag, OwnCode.read(self._study, model.own_system).digest, "")
        self.store()  # a run that must wait for another starts no server
        described = self._executor().find(model, fetch=self._pull)
        if not (described and (signature := self._executor().signature(described))):
            return described
        installed = replace(described, digest=self.store().digest_of(described.digest, signature))
        self._as_described[installed] = described
        return installed

    def _find_fine_tuned(self, saved: TrainedSystem) -> InstalledModel | None:
        """Ollama gets it on first use. None if the server is of another kind."""
        self.store()
        if not (described := self._executor().find(served_model(saved), fetch=True)):
            return None
        # Results, frozen choices and provenance know a trained system by its card's digest.
        installed = replace(described, digest=saved.card.digest)
        self._as_described[installed] = described
        return installed

    def how_to_install(self, model: Model) -> str:
        if model.trained:
            return "Only Ollama serves a fine-tuned model. Name one with --host, or drop --host."
        return self._executor().how_to_install(model)

    def cached_model(
        self,
        model: Model,
        installed: InstalledModel,
        window: int,
        *,
        jobs: int | None = 1,
        timed: bool = True,
        stored: bool = True,
    ) -> closing[CachedModel]:
        """`jobs` is how many requests a server may get at once; with None, one for each slot."""
        client = None
        if model.prompted or installed in self._as_described:
            described = self._as_described.get(installed, installed)
            client = self._executor().client(described, window, jobs)
        store = self.store() if stored else None
        return closing(CachedModel(store, installed, client, timed=timed))

    def prepare(self, system: System, model: Model, installed: InstalledModel) -> System:
        """The model is loaded only if the system asks for a reply that the store lacks."""
        send: Ask | None = None

        def ask(request: Request) -> Reply:
            nonlocal send
            if reply := CachedModel(self.store(), installed).cached(request):
                return received(request, reply)
            send = send or stack.enter_context(self._sending(system, model, installed, request))
            return received(request, send(request))

        with ExitStack() as stack:
            try:
                system.prepare(ask)
            except LostReplyError as lost:
                return UnavailableSystem(system, lost.reply)
        return system

    @contextmanager
    def _sending(
        self, system: System, model: Model, installed: InstalledModel, first: Request
    ) -> Iterator[Ask]:
        # The system's own warm-up may depend on what is being prepared.
        warm_up = replace(first, messages=[{"role": "user", "content": "1"}])
        window, numbers = likely_window(installed, first), count(1)
        with self.cached_model(model, installed, window) as cached, status_line() as show:
            ask = cached.asker(warm_up)

            def send(request: Request) -> Reply:
                show(f"{model.id} {system.prompt}: preparing, request {next(numbers)}")
                return ask(request)

            yield send
