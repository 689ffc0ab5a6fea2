"""Use the Ollama server that is running, or start a private one and stop it afterwards."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cartella.backends import keeper
from cartella.backends.address import Address, choose_address
from cartella.backends.install import find_ollama, install_ollama
from cartella.backends.ollama import Ollama
from cartella.errors import UserError

START_SECONDS = 120


@contextmanager
def connect(host: str | None, timeout: float, *, install: bool = False) -> Iterator[Ollama]:
    with closing(Ollama(choose_address(host), timeout)) as running:
        if running.listening():
            yield running
            return
    if host:
        raise UserError(f"no server answers at {running.address.url}. Start it, or drop --host.")
    program = find_ollama() or (install_ollama() if install else None)
    if program is None:
        raise UserError(
            "no Ollama server is running, and the ollama program is not installed. "
            "Install it from https://ollama.com/download, or get a CPU build and a small model "
            "with: pytest benchmarks --model smollm2:135m --notes 2 --pull"
        )
    with private_server(program, timeout) as started:
        yield started


@contextmanager
def private_server(program: Path, timeout: float) -> Iterator[Ollama]:
    """A server on a free loopback port that sees the user's models and has no cloud access."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = Address(f"http://127.0.0.1:{probe.getsockname()[1]}", loopback=True)
    # The debug settings write prompts to the log and to temporary files.
    env = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_DEBUG")}
    env |= {
        "OLLAMA_HOST": address.url,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # or it deletes another server's unfinished downloads
        "OLLAMA_NUM_PARALLEL": "1",
    }
    # The log can quote model output, so it has no name on disk. Leaving the Popen block closes
    # the keeper's input, which is its signal to stop the server, and waits for that.
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-I", keeper.__file__, program, "serve"],
            env=env,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
        closing(Ollama(address, timeout)) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not server.listening():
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
