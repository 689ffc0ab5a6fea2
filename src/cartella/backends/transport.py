"""The guarded HTTP connection that every kind of server is reached through."""

import os
import re
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import httpx

from cartella.backends.address import Address
from cartella.backends.chat import Reply, Status
from cartella.errors import UserError

KEY_VARIABLE = "CARTELLA_API_KEY"
CONNECT_SECONDS = 5
LOOKUP = httpx.Timeout(30, connect=CONNECT_SECONDS)
# Below any server's own limit, so that none closes a connection just as a note is sent on it.
IDLE_SECONDS = 1
MOST_REPLY_MB = 16
TOO_LONG = re.compile(
    r"(input|model) length|context[ _](length|size|window)|too long", re.IGNORECASE
)


@dataclass(frozen=True, repr=False)
class Received:
    status: int
    content: bytes
    seconds: float

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class _OwnKey(httpx.Auth):
    """Send our key, and no other, once the server has asked for one."""

    def __init__(self, address: Address) -> None:
        self._url, self._wanted = address.url, False

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        # Ollama's client adds OLLAMA_API_KEY, a key to ollama.com, whatever the host.
        request.headers.pop("authorization", None)
        if not self._wanted and (yield request).status_code != httpx.codes.UNAUTHORIZED:
            return
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not key:
            raise UserError(f"the server at {self._url} needs an API key. Set {KEY_VARIABLE}.")
        # httpx would quote a malformed header in its error.
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"{KEY_VARIABLE} must be one line of ASCII. Copy the key again.")
        self._wanted = True
        request.headers["authorization"] = f"Bearer {key}"
        if (yield request).status_code == httpx.codes.UNAUTHORIZED:
            raise UserError(
                f"the server at {self._url} refused the key in {KEY_VARIABLE}. "
                "Set it to the server's own."
            )


_tls = cache(ssl.create_default_context)


class Connection:
    """Safe to share between threads."""

    kind = "the server"
    # llama-server spends one of its few threads on each connection that is kept open.
    kept_open = False
    errors: tuple[type[Exception], ...] = (httpx.HTTPError, ValueError)

    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self._timeout = address, timeout
        self._guards: dict[str, Any] = {
            "trust_env": False,  # HTTP_PROXY applies even to 127.0.0.1
            "follow_redirects": False,  # a 307 would post the note to another address
            "verify": _tls(),
            "timeout": httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            "auth": _OwnKey(address),
            # A wait for a pooled connection would count as the model's time.
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS),
            "headers": {} if self.kept_open else {"connection": "close"},
        }
        self._http = httpx.Client(base_url=address.url, **self._guards)
        # The list of models is asked for after every reply.
        self._lookup = cache(partial(self._http.build_request, "GET", timeout=LOOKUP))

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def asking(self, what: str) -> Iterator[None]:
        """Turn a failed call into one message. Only for calls that carry no note."""
        try:
            yield
        except self.errors as error:
            reason = str(error).partition("\n")[0][:300] or type(error).__name__
            raise UserError(
                f"{self.kind} at {self.address.url} could not {what}: {reason}"
            ) from None

    def _get(self, path: str) -> Any:
        return self._http.send(self._lookup(path)).raise_for_status().json()

    def knock(self, path: str) -> httpx.Response | None:
        """Whatever the server says at this path. None when nothing listens."""
        with self.asking("answer"):
            try:
                return self._http.send(self._lookup(path))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                return None

    def _post(self, path: str, body: dict[str, Any]) -> Received | Reply:
        """The response, or the fault that left us with none."""
        start, received = time.perf_counter(), bytearray()
        try:
            # httpx limits each wait, and would take a trickle or a flood for ever.
            with self._http.stream("POST", path, json=body) as response:
                for piece in response.iter_bytes():
                    received += piece
                    if time.perf_counter() - start > self._timeout:
                        raise httpx.ReadTimeout("the reply never ended")
                    if len(received) > MOST_REPLY_MB * 2**20:
                        problem = f"the reply passed {MOST_REPLY_MB} MB"
                        return Reply(Status.SERVER_ERROR, problem=problem)
            return Received(response.status_code, bytes(received), time.perf_counter() - start)
        except httpx.ReadTimeout:
            waited = time.perf_counter() - start
            problem = f"no reply in {waited:.0f} s (`timeout_seconds` in fixtures/models.toml)"
            return Reply(Status.TIMEOUT, seconds=waited, problem=problem)
        except httpx.HTTPError as error:
            return Reply(Status.CONNECTION_LOST, problem=type(error).__name__)


def refusal(response: Received, window: int, *, sent_text: bool) -> Reply:
    """Name a response that is not a success."""
    if response.status == httpx.codes.BAD_REQUEST and TOO_LONG.search(response.text):
        return Reply(Status.PROMPT_TOO_LONG, window=window)
    # An error can quote the note or the reply, so its words are kept only when nothing was sent.
    words = "" if sent_text else f" {printable(response.text)}"
    return Reply(Status.SERVER_ERROR, problem=f"HTTP {response.status}{words}")


def printable(words: str) -> str:
    """A server's words, short and with nothing that a terminal would act on."""
    return "".join(filter(str.isprintable, words[:300]))
