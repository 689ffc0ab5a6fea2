"""Talk to one Ollama server.

The official client does all that it can express. It can send neither `truncate` nor `shift`,
drops `remote_host`, and has no call for the version, so those go through httpx.
"""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import httpx
import ollama
from pydantic import ValidationError

from cartella.backends.address import Address
from cartella.backends.chat import InstalledModel, Reply, Request, Status
from cartella.backends.hardware import describe
from cartella.errors import UserError
from cartella.study.roster import full_tag

# Finite, so that a killed run does not pin a model in a shared server's memory.
KEEP_ALIVE = "30m"
CONNECT_SECONDS = 5
UNLOAD_SECONDS = 10
TOO_LONG = re.compile(r"input length|context (length|size|window)|too long", re.IGNORECASE)
CLIENT_ERRORS = (httpx.HTTPError, ollama.ResponseError, ConnectionError, ValueError)


def _drop_api_key(request: httpx.Request) -> None:
    """The client sends OLLAMA_API_KEY, a key to ollama.com, to any host."""
    request.headers.pop("authorization", None)


class Ollama:
    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self.slots = address, 1
        transport: dict[str, Any] = {
            "trust_env": False,  # HTTP_PROXY applies even to 127.0.0.1
            "follow_redirects": False,  # a 307 would post the note to another address
            "verify": ssl.create_default_context(),
            "timeout": httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            "event_hooks": {"request": [_drop_api_key]},
        }
        self.client = ollama.Client(address.url, **transport)
        self._http = httpx.Client(base_url=address.url, **transport)

    def close(self) -> None:
        self.client.close()
        self._http.close()

    @contextmanager
    def asking(self, what: str) -> Iterator[None]:
        """Turn a failed call into one message. Only for calls that carry no note."""
        try:
            yield
        except CLIENT_ERRORS as error:
            reason = str(error).partition("\n")[0][:300] or type(error).__name__
            raise UserError(f"Ollama at {self.address.url} could not {what}: {reason}") from None

    def _get(self, path: str) -> Any:
        return self._http.get(path, timeout=30).raise_for_status().json()

    def listening(self) -> bool:
        try:
            self._http.get("/api/version", timeout=CONNECT_SECONDS)
        except httpx.TransportError as error:
            return not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        return True

    @cached_property
    def version(self) -> str:
        with self.asking("tell its version"):
            return str(self._get("/api/version").get("version", "unknown"))

    def cloud_disabled(self) -> bool:
        with suppress(*CLIENT_ERRORS, KeyError):
            return bool(self._get("/api/status")["cloud"]["disabled"])
        return False

    def _entry(self, tag: str) -> dict[str, Any] | None:
        listed = self._get("/api/tags").get("models") or []
        return next((one for one in listed if full_tag(one["name"]) == full_tag(tag)), None)

    def replaced(self, model: InstalledModel) -> bool:
        """Whether the tag has come to name other weights or settings since it was found."""
        with suppress(*CLIENT_ERRORS):
            entry = self._entry(model.tag)
            return entry is not None and entry["digest"] != model.digest
        return False

    def find(self, tag: str) -> InstalledModel | None:
        """The model, or None when it is not installed. A cloud model is refused."""
        with self.asking("list its models"):
            entry = self._entry(tag)
        if re.search(r"[:-]cloud$", full_tag(tag)) or (entry and entry.get("remote_host")):
            raise UserError(
                f"{tag} is a cloud model: Ollama would send the notes off this machine. "
                "Choose a local model."
            )
        if entry is None:
            return None
        with self.asking(f"describe {tag}"):
            shown = self.client.show(entry["name"])
        info, details = shown.modelinfo or {}, entry.get("details") or {}
        return InstalledModel(
            tag=entry["name"],
            digest=entry["digest"],
            server_version=self.version,
            can_think="thinking" in (shown.capabilities or []),
            context_length=info.get(f"{info.get('general.architecture')}.context_length"),
            parameters=details.get("parameter_size", ""),
            quantization=details.get("quantization_level", ""),
        )

    def running(self, tag: str) -> ollama.ProcessResponse.Model | None:
        """The model's entry among those in memory."""
        with suppress(*CLIENT_ERRORS):
            models = self.client.ps().models
            return next((one for one in models if full_tag(one.model or "") == full_tag(tag)), None)
        return None

    def loaded(self, tag: str) -> bool:
        return self.running(tag) is not None

    def hardware(self, tag: str) -> str:
        running = self.running(tag)
        return describe(self.address, on_gpu=bool(running and running.size_vram))

    def unload(self, tag: str) -> None:
        """Free the model's memory and wait for it, since the reply comes before the unload."""
        with suppress(*CLIENT_ERRORS):
            self.client.chat(tag, messages=[], keep_alive=0)
            deadline = time.monotonic() + UNLOAD_SECONDS
            while self.running(tag) and time.monotonic() < deadline:
                time.sleep(0.05)

    def _local(self, tag: str) -> str:
        """With `:local`, the server refuses even a tag that became a cloud alias in mid-run."""
        release = tuple(int(part) for part in re.findall("[0-9]+", self.version)[:2])
        return f"{tag}:local" if release >= (0, 24) else tag

    def chat(self, tag: str, request: Request, window: int) -> Reply:
        """One attempt. A request with no messages only loads the model."""
        body = {
            "model": self._local(tag),
            "messages": request.messages,
            "options": {**request.options, "num_ctx": window},
            "think": request.thinking,
            "stream": False,
            "keep_alive": KEEP_ALIVE,
            # By default the server cuts a long prompt, or slides the window, and reports success.
            "truncate": False,
            "shift": False,
            **({"format": request.schema} if request.schema else {}),
        }
        start = time.perf_counter()
        try:
            response = self._http.post("/api/chat", json=body)
        except httpx.ReadTimeout:
            waited = time.perf_counter() - start
            problem = f"no reply in {waited:.0f} s (`timeout_seconds` in fixtures/models.toml)"
            return Reply(Status.TIMEOUT, seconds=waited, problem=problem)
        except httpx.HTTPError as error:
            return Reply(Status.CONNECTION_LOST, problem=type(error).__name__)
        if response.status_code == httpx.codes.OK:
            return _read_reply(response, time.perf_counter() - start, window)
        if response.status_code == httpx.codes.BAD_REQUEST and TOO_LONG.search(response.text):
            return Reply(Status.PROMPT_TOO_LONG, window=window)
        # An error can quote the model's output, so its words are kept only when nothing was sent.
        words = "" if request.messages else f" {response.text[:300]}"
        return Reply(Status.SERVER_ERROR, problem=f"HTTP {response.status_code}{words}")


def _read_reply(response: httpx.Response, elapsed: float, window: int) -> Reply:
    try:
        body = ollama.ChatResponse.model_validate_json(response.content)
    except ValidationError:
        return Reply(Status.SERVER_ERROR, problem="the answer was not a chat reply")
    if (body.prompt_eval_count or 0) >= window:
        # A server too old to know `truncate` has cut the prompt to fit.
        return Reply(Status.PROMPT_TOO_LONG, window=window)
    # The guard against repetition ends a reply with `done` false and no reason.
    whole = body.done and body.done_reason != "length"
    load = min((body.load_duration or 0) / 1e9, elapsed)
    return Reply(
        status=Status.OK if whole else Status.CUT_OFF,
        content=body.message.content or "",
        thoughts=body.message.thinking or "",
        seconds=elapsed - load,
        load_seconds=load,
        prompt_tokens=body.prompt_eval_count or 0,
        reply_tokens=body.eval_count or 0,
        window=window,
    )
