"""The guarded HTTP connection that every kind of server is reached through.

A urllib3 pool knows one host, and reads no proxy settings, which apply even to 127.0.0.1.
"""

import json
import logging
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import urllib3
from pydantic import BaseModel, ValidationError
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ReadTimeoutError

from cartella.errors import UserError
from cartella.models.chat import Reply, Status
from cartella.models.servers.address import ServerAddress

KEY_VARIABLE = "CARTELLA_API_KEY"
# They log a response's status line and headers, where a server may quote the note or the key.
HTTP_LOGGERS = ("urllib3", "httpx", "httpcore")
MOST_SLOTS = 256
CONNECT_SECONDS = 5
LOOKUP_SECONDS = 30
# A streamed token comes in some 300 bytes of JSON.
MOST_REPLY_MB = 64
# Only when it is given a size does urllib3 notice a reply that ends early.
PIECE_BYTES = 2**16
TOO_LONG = re.compile(
    r"(input|model) length|context[ _](length|size|window)|too long", re.IGNORECASE
)
# The error with which newer Ollamas end a reply that repeats one token.
REPEAT_LIMIT = "token repeat limit reached"
# Ollama streams lines of JSON. Other servers put a label before each, and remarks between them.
EVENT = re.compile(rb"^(?:data: ?)?(\{.*)", re.MULTILINE)


class EndlessReplyError(HTTPError):
    """A reply that passed the limit on its size."""


class _Failure(BaseModel):
    error: str | dict[str, Any]


@dataclass(frozen=True, repr=False)
class HttpResponse:
    status: int
    content: bytes
    seconds: float

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @cached_property
    def events(self) -> list[bytes]:
        """The JSON objects of a streamed reply, or the one of a server that does not stream."""
        with suppress(ValueError, RecursionError):
            return [self.content] if isinstance(json.loads(self.content), dict) else []
        return EVENT.findall(self.content)

    def with_late_error(self) -> "HttpResponse":
        """A stream has said 200 by the time that it fails, so its error is one of its events."""
        for event in self.events[-2:] if self.status == HTTPStatus.OK else ():
            with suppress(ValidationError):
                error = _Failure.model_validate_json(event).error
                code = error.get("code") if isinstance(error, dict) else None
                guessed = 400 if TOO_LONG.search(str(error)) else 500
                failed = isinstance(code, int) and code >= HTTPStatus.BAD_REQUEST
                return replace(self, status=code if code and failed else guessed, content=event)
        return self

    def refusal(self, window: int, *, sent_text: bool) -> Reply:
        """The reply that stands for a response that is not a success."""
        if self.status == HTTPStatus.BAD_REQUEST and TOO_LONG.search(self.text):
            return Reply(Status.PROMPT_TOO_LONG, window=window)
        if REPEAT_LIMIT in self.text:
            return Reply(Status.CUT_OFF, seconds=self.seconds, window=window)
        # An error can quote the note or the reply, so its words are kept only if nothing was sent.
        words = "" if sent_text else f" {without_key(self.text)}"
        return Reply(Status.SERVER_ERROR, problem=f"HTTP {self.status}{words}")

    def json(self) -> Any:
        """The parsed body. Use it only for a call with no note, as its error quotes the server."""
        if self.status != HTTPStatus.OK:
            raise ValueError(f"HTTP {self.status} {without_key(self.text)}")
        return json.loads(self.content)


class Connection:
    """The HTTP connection to one server. Several threads may share it."""

    kind = "the server"
    # llama-server spends one of its few threads on each connection that is kept open.
    kept_open = False
    errors: tuple[type[Exception], ...] = (HTTPError, ValueError)

    def __init__(self, address: ServerAddress, timeout: float) -> None:
        for name in HTTP_LOGGERS:
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.address, self.timeout = address, timeout
        self.key: dict[str, str] = {}
        """The header that has ours, once the server has asked for one."""
        self._root = urlsplit(address.url).path
        self._headers = {"content-type": "application/json"}
        self._headers |= {} if self.kept_open else {"connection": "close"}
        # Shared, or each new connection would be timed for reading the certificates.
        secure = address.url.startswith("https")
        tls = {"ssl_context": ssl.create_default_context()} if secure else {}
        self._new_pool = partial(urllib3.connection_from_url, address.url, retries=False, **tls)
        self._pool = self._new_pool(maxsize=MOST_SLOTS)

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def asking(self, what: str, *errors: type[Exception]) -> Iterator[None]:
        """Turn a failed call into one message. Only for calls that carry no note."""
        try:
            yield
        except UserError:
            raise
        except (*self.errors, *errors) as error:
            reason = without_key(str(error).partition("\n")[0]) or type(error).__name__
            message = f"{self.kind} at {self.address.url} could not {what}: {reason}"
            raise UserError(message) from None

    def _call(
        self, path: str, body: object = None, seconds: float = LOOKUP_SECONDS
    ) -> HttpResponse:
        signed, response = bool(self.key), self._exchange(path, body, seconds)
        if response.status != HTTPStatus.UNAUTHORIZED:
            return response
        if signed:
            raise UserError(
                f"the server at {self.address.url} refused the key in {KEY_VARIABLE}. "
                "Set it to the server's own."
            )
        self.key = {"authorization": f"Bearer {_own_key(self.address)}"}
        return self._call(path, body, seconds)

    def _exchange(self, path: str, body: object, seconds: float) -> HttpResponse:
        sent = None if body is None else json.dumps(body).encode()
        start, content = time.perf_counter(), bytearray()
        # A server need not say that it will close a connection, so none is left to be used again.
        with (
            nullcontext(self._pool) if self.kept_open else self._new_pool() as pool,
            pool.urlopen(
                "GET" if sent is None else "POST",
                self._root + path,
                sent,
                self._headers | self.key,
                redirect=False,  # a 307 would post the note to another address
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=seconds),
                preload_content=False,
            ) as response,
        ):
            # That limits each wait, and would take a trickle of blanks or a flood for ever.
            heard = start
            while piece := response.read1(PIECE_BYTES):
                content += piece
                if b"}" in piece:  # a streamed token has come, so the model is merely slow
                    heard = time.perf_counter()
                if time.perf_counter() - heard > seconds:
                    raise ReadTimeoutError(pool, path, "the reply never ended")
                if len(content) > MOST_REPLY_MB * 2**20:
                    raise EndlessReplyError(f"the reply passed {MOST_REPLY_MB} MB")
        return HttpResponse(response.status, bytes(content), time.perf_counter() - start)

    def try_get(self, path: str) -> HttpResponse | None:
        """Whatever the server says at this path. None when nothing listens."""
        with self.asking("answer"):
            try:
                return self._call(path)
            except ConnectTimeoutError:  # also when the connection is refused
                return None

    def _post(self, path: str, body: dict[str, Any]) -> HttpResponse | Reply:
        """The response, or the fault that left us with none."""
        start = time.perf_counter()
        try:
            return self._call(path, body, self.timeout).with_late_error()
        except ReadTimeoutError:
            waited = time.perf_counter() - start
            problem = f"no reply in {self.timeout:g} s (`timeout_seconds` in fixtures/models.toml)"
            return Reply(Status.TIMEOUT, seconds=waited, problem=problem)
        except EndlessReplyError as error:
            return Reply(Status.SERVER_ERROR, problem=str(error))
        except HTTPError as error:
            return self._lost_reply(error)

    def _lost_reply(self, error: HTTPError) -> Reply:
        """Name a broken connection, without the error's own words: they may quote the note."""
        refused = isinstance(error, ConnectTimeoutError)
        how = "nothing listens" if refused else "the connection broke"
        return Reply(Status.CONNECTION_LOST, problem=f"{how} ({type(error).__name__})")


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and not 1 <= jobs <= MOST_SLOTS:
        raise UserError(f"--jobs must be from 1 to {MOST_SLOTS}.")


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _own_key(address: ServerAddress) -> str:
    if not (key := _key()):
        raise UserError(f"the server at {address.url} needs an API key. Set {KEY_VARIABLE}.")
    # The error for a malformed header would quote it.
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{KEY_VARIABLE} must be one line of ASCII. Copy the key again.")
    return key


def without_key(words: str) -> str:
    """A server's complaint, fit to print. A gateway's may repeat our key, escaped or not."""
    if key := _key():
        words = re.sub(r"\\*".join(map(re.escape, key)), f"<{KEY_VARIABLE}>", words)
    return shortened(words)


def shortened(words: str) -> str:
    """A server's words, short and with nothing that a terminal would act on."""
    return "".join(filter(str.isprintable, words[:300]))
