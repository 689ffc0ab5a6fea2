"""Get the Ollama program and its models. Nothing here runs unless the user asks."""

import asyncio
import gc
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import ollama
import platformdirs
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from cartella.backends.chat import Server
from cartella.backends.ollama import Ollama
from cartella.errors import UserError
from cartella.study.roster import Model, Source

# The CPU build is 15 MB; left to choose, the solver may take gigabytes of CUDA.
OLLAMA_PACKAGE = "ollama 0.24.* cpu*"
MODEL_FILES = ["model*.safetensors", "config.json", "tokenizer*.json", "special_tokens_map.json"]


def _prefix() -> Path:
    return platformdirs.user_data_path("cartella") / "ollama"


def find_ollama() -> Path | None:
    found = shutil.which("ollama") or shutil.which("ollama", path=_prefix() / "bin")
    return Path(found) if found else None


def install_package(package: str, prefix: Path) -> None:
    """Install a package of conda-forge, and what it needs, into a folder."""
    import rattler

    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=system)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(install())


def install_ollama() -> Path | None:
    """Install conda-forge's CPU build into the user's data folder."""
    Console().print(
        f"Installing Ollama (CPU build) from conda-forge into {_prefix()}", markup=False
    )
    try:
        install_package(OLLAMA_PACKAGE, _prefix())
    except Exception as error:  # rattler's errors share no base class
        raise UserError(
            f"Ollama could not be installed from conda-forge ({error}). "
            "Install it from https://ollama.com/download."
        ) from None
    return find_ollama()


def pull(server: Server, model: Model) -> None:
    """Fetch the model from Ollama's registry, or import it from its roster `source`."""
    if not isinstance(server, Ollama):
        raise UserError(
            f"--pull fetches only into Ollama, so it cannot get {model.tag}. Drop it. "
            + server.missing(model)
        )
    Console().print(f"Fetching {model.tag}", markup=False)
    with server.asking(f"fetch {model.tag}"):
        if model.source:
            steps = _import(server, model.tag, model.source)
        else:
            steps = server.client.pull(model.tag, stream=True)
        with Progress(*Progress.get_default_columns(), DownloadColumn()) as progress:
            bar = progress.add_task(model.tag, total=None)
            for step in steps:
                # The last layers are a few bytes each: the bar stays on the weights.
                if step.total and step.total >= (progress.tasks[0].total or 0):
                    progress.update(bar, total=step.total, completed=step.completed or 0)


def _import(server: Ollama, tag: str, source: Source) -> Iterator[ollama.ProgressResponse]:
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
    return server.client.create(
        tag,
        files={path.name: server.client.create_blob(path) for path in paths},
        quantize=source.quantize,
        template=source.template,
        parameters={"stop": list(source.stop)},
        stream=True,
    )
