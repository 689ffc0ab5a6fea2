"""Loopback servers that keep the notes' requests: one answers at once, one relays."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from cartella.files.hashing import fingerprint

Respond = Callable[[str, bytes], bytes]


class Recorder(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond: Respond) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.respond = f"http://127.0.0.1:{self.server_port}", respond
        self.chats: list[tuple[bytes, float]] = []

    def take(self, path: Path | None = None) -> list[float]:
        """The seconds of each note's request since the last call. The requests go to `path`."""
        notes = [(body, taken) for body, taken in self.chats if _has_note(json.loads(body))]
        self.chats.clear()
        if path:
            path.write_bytes(b"\n".join(body for body, _ in notes))
        return [taken for _, taken in notes]


def _has_note(request: dict[str, Any]) -> bool:
    """Loading sends no message, and warming up asks for one token."""
    most = request.get("max_tokens") or request.get("options", {}).get("num_predict")
    return bool(request["messages"]) and most != 1


class _Handler(BaseHTTPRequestHandler):
    server: Recorder
    # As Ollama does, it keeps the connection, and sends a reply in one piece.
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

    def do_POST(self) -> None:
        body, start = self.rfile.read(int(self.headers["content-length"] or 0)), time.perf_counter()
        try:
            status, reply = 200, self.server.respond(self.path, body)
        except httpx.HTTPStatusError as refusal:
            status, reply = refusal.response.status_code, refusal.response.content
        if "/chat" in self.path:
            self.server.chats.append((body, time.perf_counter() - start))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def recording(respond: Respond) -> Iterator[Recorder]:
    with Recorder(respond) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def instant(tags: Sequence[str], say: Callable[[dict[str, Any]], str]) -> Respond:
    """Both Ollama's API and OpenAI's, with the models always loaded."""
    listed = {"models": [{"name": tag, "model": tag, "digest": fingerprint(tag)} for tag in tags]}
    fixed = {
        "/api/version": {"version": "0.24.0"},
        "/api/tags": listed,
        "/api/ps": listed,
        "/api/show": {"capabilities": ["completion", "thinking"], "model_info": {}},
    }

    def respond(path: str, body: bytes) -> bytes:
        if "/chat" not in path:
            return json.dumps(fixed.get(path, {})).encode()
        request = json.loads(body)
        message = {"role": "assistant", "content": say(request) if _has_note(request) else ""}
        if path == "/api/chat":
            return json.dumps({"message": message, "done": True, "done_reason": "stop"}).encode()
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return json.dumps({"id": "1", "model": request["model"], "choices": [choice]}).encode()

    return respond


def relayed(client: httpx.Client) -> Respond:
    def respond(path: str, body: bytes) -> bytes:
        reply = client.request("POST" if body else "GET", path, content=body)
        return reply.raise_for_status().content

    return respond
