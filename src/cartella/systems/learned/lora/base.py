"""Find the model that a fine-tuning starts from, and check that Ollama could serve the result."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.outputs import file_hash
from cartella.files.text import read_text
from cartella.models.hub import ask_hub, stop_telemetry
from cartella.models.servers.ollama.pulling import (
    CONFIG,
    IMPORTABLE,
    MODEL_FILES,
    SENTENCEPIECE_FILES,
)

TENSORS, INDEX, CHAT_TEMPLATE = (
    MODEL_FILES[0],
    "model.safetensors.index.json",
    "chat_template.jinja",
)
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
IMPORTED_FILES = [*MODEL_FILES, *SENTENCEPIECE_FILES]
ANOTHER_BASE = "Give --base an instruction-tuned Llama, Qwen2.5, Gemma, Phi-3 or SmolLM2 model."


@dataclass(frozen=True)
class Base:
    """A pretrained chat model on this machine."""

    name: str
    folder: Path

    def _files(self) -> list[Path]:
        return sorted(path for pattern in IMPORTED_FILES for path in self.folder.glob(pattern))

    def digest(self) -> str:
        return fingerprint([(path.name, file_hash(path)) for path in self._files()])

    def copy_all_but_weights(self, folder: Path) -> None:
        """Ollama reads the makers' files. transformers may write them again in a newer form."""
        for path in self._files():
            if not path.match(TENSORS):
                shutil.copyfile(path, folder / path.name)


def find_base(name: str) -> Base:
    """The network is used only if the model is not on this machine."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on an unknown user)
    if not (name and folder.is_dir()):
        folder = _cached(name) or _download(name)
    if lacking := _lacking(folder):
        raise UserError(f"the base {name} has no {lacking}. {ANOTHER_BASE}")
    _check_architecture(name, folder / CONFIG)
    return Base(name, folder)


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no repository could have that name
        config = try_to_load_from_cache(name, CONFIG)
        if isinstance(config, str) and not _lacking(Path(config).parent):
            return Path(config).parent
    return None


def _download(name: str) -> Path:
    stop_telemetry()
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        ask_hub(name)
        config = Path(hf_hub_download(name, CONFIG))
        _check_architecture(name, config)
        wanted = [*IMPORTED_FILES, INDEX, CHAT_TEMPLATE]
        return Path(snapshot_download(name, revision=config.parent.name, allow_patterns=wanted))
    except UserError:
        raise
    except Exception as error:  # the hub's errors share no base class
        raise UserError(
            f"the base {name} is not a folder on this machine, and Hugging Face does not give it "
            f"({type(error).__name__}). Check the name, and `hf auth login` if the model is gated. "
            "With no internet, copy the model here, and give its folder as --base."
        ) from None


def _read_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(content := json.loads(read_text(path)), dict):
            return content
    raise UserError(f"{path}: is not a JSON object. Fetch the model again.")


def _lacking(folder: Path) -> str:
    """The first thing that training needs and the folder lacks, if there is any."""
    tensors = ["model.safetensors"]
    if (folder / INDEX).is_file():
        tensors = sorted(set(_read_object(folder / INDEX).get("weight_map", {}).values()))
    for name in (CONFIG, *tensors, TOKENIZER, TOKENIZER_CONFIG):
        if not (folder / name).is_file():
            return name
    in_config = _read_object(folder / TOKENIZER_CONFIG).get("chat_template")
    return "" if in_config or (folder / CHAT_TEMPLATE).is_file() else "chat template"


def _check_architecture(name: str, path: Path) -> None:
    config = _read_object(path)
    architecture = str((config.get("architectures") or ["model of no named architecture"])[0])
    if architecture not in IMPORTABLE:
        problem = f"is a {architecture}, which Ollama cannot import from safetensors"
    elif not architecture.endswith("ForCausalLM"):
        problem = f"is a {architecture}, which is not a model of text alone that writes"
    elif config.get("quantization_config"):
        problem = "is quantised, so what is learnt could not be merged into it"
    else:
        return
    raise UserError(f"the base {name} {problem}. {ANOTHER_BASE}")
