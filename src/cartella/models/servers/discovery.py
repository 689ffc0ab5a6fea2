"""Use the server that is running, or start a private Ollama and stop it afterwards."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from pydantic import ValidationError

from cartella.errors import NO_INTERNET, NoServerError, UserError
from cartella.models.chat import Server
from cartella.models.servers.address import OPENAI_PATH, ServerAddress, choose_address
from cartella.models.servers.connection import Connection, HttpResponse
from cartella.models.servers.ollama import watchdog
from cartella.models.servers.ollama.client import Ollama, local_slots
from cartella.models.servers.ollama.install import find_ollama, install_ollama, search_path
from cartella.models.servers.openai.client import ModelCards, OpenAICompatible, ServerVersion

START_SECONDS = 120
OLLAMA_OWNER = "library"
# Windows ignores `start_new_session`. There, a hidden console keeps Ctrl-C from the server.
OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


@contextmanager
def connect(host: str | None, timeout: float, *, install: bool = False) -> Iterator[Server]:
    named = choose_address(host)
    address = replace(named, url=named.url.removesuffix(OPENAI_PATH))
    with closing(Connection(address, timeout)) as connection:
        kind = _recognise(connection, min(timeout, START_SECONDS))
    if kind:
        with closing(kind(address, timeout)) as running:
            yield running
        return
    if host:
        raise UserError(f"no server answers at {named.url}. Start it, or drop --host.")
    program = find_ollama() or (install_ollama() if install else None)
    if program is None:
        raise NoServerError(
            "no Ollama server is running, and the ollama program is not installed. "
            "Install it from https://ollama.com/download, or get a CPU build and a small model "
            f"with: pytest benchmarks --model smollm2:135m --notes 2 --pull\n{NO_INTERNET}"
        )
    with private_server(program, timeout) as started:
        yield started


def _recognise(connection: Connection, patience: float) -> type[Ollama | OpenAICompatible] | None:
    """Ollama comes first even at /v1, where it cuts long prompts and may forward to its cloud."""
    url, deadline = connection.address.url, time.monotonic() + patience
    while (version := connection.try_get("/api/version")) is not None:
        with suppress(ValidationError):
            ServerVersion.model_validate_json(version.content)
            return Ollama
        if (listing := connection.try_get("/v1/models")) is None:
            break
        if listing.status != HTTPStatus.SERVICE_UNAVAILABLE:
            _check_listing(url, listing)
            return OpenAICompatible
        if time.monotonic() > deadline:
            raise UserError(
                f"the server at {url} is not ready after {patience:.0f} s (HTTP 503). "
                "Run again once it has loaded its model."
            )
        time.sleep(0.2)
    return None


def _check_listing(url: str, listing: HttpResponse) -> None:
    try:
        cards = ModelCards.model_validate_json(listing.content).data
    except ValidationError:
        raise UserError(
            f"what answers at {url} is neither Ollama nor an OpenAI-compatible server: "
            f"/v1/models gave HTTP {listing.status} and no list of models. Check the address."
        ) from None
    if any(card.owned_by == OLLAMA_OWNER for card in cards):
        raise UserError(
            f"{url} passes on only the /v1 of an Ollama, which cuts long prompts without saying "
            "so. Name an address where its /api answers too."
        )


@contextmanager
def private_server(program: Path, timeout: float) -> Iterator[Ollama]:
    """A server on a free loopback port that sees the user's models and has no cloud access."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = ServerAddress(f"http://127.0.0.1:{probe.getsockname()[1]}", loopback=True)
    # The debug settings write prompts to the log and to temporary files.
    env = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_DEBUG")}
    env |= {
        "OLLAMA_HOST": address.url,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # or it deletes another server's unfinished downloads
        "OLLAMA_NUM_PARALLEL": str(local_slots()),
        "PATH": search_path(program),
    }
    # The log can quote model output, so it has no name on disk. Leaving the Popen block closes
    # the watchdog's input, which is its signal to stop the server, and waits for that.
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-I", watchdog.__file__, program, "serve"],
            env=env,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=OWN_CONSOLE,
        ) as process,
        closing(Ollama(address, timeout)) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not _answers(server):
            if process.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                last_words = log.read().decode(errors="replace").strip()[-400:]
                raise UserError(f"`{program} serve` did not start: {last_words}")
            time.sleep(0.05)
        try:
            yield server
        finally:
            # On Ctrl-C, Popen would leave without waiting.
            process.communicate()


def _answers(server: Ollama) -> bool:
    with suppress(UserError):  # one that fails as it starts may accept a connection and drop it
        return server.try_get("/api/version") is not None
    return False
