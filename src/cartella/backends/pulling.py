"""Fetch a model into Ollama, with its official client. Nothing here runs unless the user asks."""

import gc
import os
import ssl
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import httpx
import ollama
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from cartella.backends.chat import Server
from cartella.backends.ollama import Ollama
from cartella.errors import UserError
from cartella.study.roster import Model
from cartella.study.source import Source

MODEL_FILES = ["model*.safetensors", "config.json", "tokenizer*.json", "special_tokens_map.json"]
ERRORS = (httpx.HTTPError, ollama.ResponseError, ConnectionError)


def _client(server: Ollama) -> ollama.Client:
    def signed(request: httpx.Request) -> httpx.Request:
        # The client adds OLLAMA_API_KEY, a key to ollama.com, whatever the host.
        request.headers.pop("authorization", None)
        request.headers.update(server.key)
        return request

    return ollama.Client(
        server.address.url,
        trust_env=False,
        follow_redirects=False,
        verify=ssl.create_default_context(),
        timeout=server.timeout,
        auth=signed,
    )


def pull(server: Server, model: Model) -> None:
    """Fetch the model from Ollama's registry, or import it from its roster `source`."""
    if not isinstance(server, Ollama):
        raise UserError(
            f"--pull fetches only into Ollama, so it cannot get {model.tag}. Drop it. "
            + server.missing(model)
        )
    Console().print(f"Fetching {model.tag}", markup=False)
    with server.asking(f"fetch {model.tag}", *ERRORS), closing(_client(server)) as client:
        if model.source:
            steps = _import(client, model.tag, model.source)
        else:
            steps = client.pull(model.tag, stream=True)
        with Progress(*Progress.get_default_columns(), DownloadColumn()) as progress:
            bar = progress.add_task(model.tag, total=None)
            for step in steps:
                # The last layers are a few bytes each: the bar stays on the weights.
                if step.total and step.total >= (progress.tasks[0].total or 0):
                    progress.update(bar, total=step.total, completed=step.completed or 0)


def _import(client: ollama.Client, tag: str, source: Source) -> Iterator[ollama.ProgressResponse]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        # A mirror's description of a model may name another commit than the one that it serves.
        commit = Path(hf_hub_download(source.huggingface, "config.json")).parent.name
        folder = Path(
            snapshot_download(source.huggingface, revision=commit, allow_patterns=MODEL_FILES)
        )
    except Exception as error:  # the hub's errors share no base class
        reason = str(error).partition("\n")[0]
        raise UserError(f"{source.huggingface} could not be downloaded: {reason}") from None
    gc.collect()  # the hub's progress bars close only when collected, and would overwrite ours
    paths = sorted(path for pattern in MODEL_FILES for path in folder.glob(pattern))
    # Without a template of ours, Ollama guesses one, or silently sends no chat markup at all.
    return client.create(
        tag,
        files={path.name: client.create_blob(path) for path in paths},
        quantize=source.quantize,
        template=source.template,
        parameters={"stop": list(source.stop)},
        stream=True,
    )
