"""Load a sentence encoder, and turn texts of any length into unit vectors."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartella.errors import UserError, require_extra
from cartella.files.hashing import fingerprint
from cartella.models.hub import ask_hub, stop_telemetry
from cartella.study.roster import EncoderEntry

# Raise it when the same model would give a text another vector: cached ones are then made again.
VERSION = 1
# Kept free in a window for the prefix and the special tokens.
MARGIN_TOKENS = 12


@contextmanager
def _explained(encoder: EncoderEntry) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors share no base class
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"the encoder {encoder.model} could not be loaded ({reason}). With no internet, copy "
            "it here and give its folder as `model` in fixtures/models.toml (docs/install.md); "
            "or name another of "
            "that file's encoders with --encoder."
        ) from None


def _snapshot(encoder: EncoderEntry) -> Path | None:
    """The model's folder in Hugging Face's cache, which is named after its revision."""
    from huggingface_hub import try_to_load_from_cache

    # sentence-transformers finds its own models without their owner's name.
    owners = [""] if "/" in encoder.model else ["", "sentence-transformers/"]
    for name in (owner + encoder.model for owner in owners):
        config = try_to_load_from_cache(name, "config.json")
        # None means that it was never asked for. Without it, the model's own pooling is lost.
        pooled = encoder.pooling or try_to_load_from_cache(name, "modules.json") is not None
        if isinstance(config, str) and pooled:
            return Path(config).parent
    return None


def _build(source: str, encoder: EncoderEntry, gpu: bool, revision: str | None = None) -> Any:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    device = None if gpu else "cpu"
    if encoder.pooling is None:
        return SentenceTransformer(source, device=device, revision=revision)
    parts = ("model_kwargs", "processor_kwargs", "config_kwargs")
    pinned: dict[str, Any] = {part: {"revision": revision} for part in parts}
    words = Transformer(source, **pinned)
    pooling = Pooling(words.get_embedding_dimension(), encoder.pooling)
    return SentenceTransformer(modules=[words, pooling], device=device)


@cache
def load(encoder: EncoderEntry, gpu: bool) -> Any:
    """With `gpu`, on one if there is any. A model that is at hand needs no network."""
    require_extra("encoders", "sentence_transformers", user="an encoder")
    stop_telemetry()
    with _explained(encoder):
        if Path(encoder.model).is_dir():
            return _build(encoder.model, encoder, gpu)
        if snapshot := _snapshot(encoder):
            with suppress(Exception):  # a download that was stopped, and is finished below
                return _build(str(snapshot), encoder, gpu)
        ask_hub(encoder.model)
        return _build(encoder.model, encoder, gpu, snapshot.name if snapshot else None)


def revision(encoder: EncoderEntry) -> str:
    """A hash of the model's folder, or its commit on the hub. Downloads it if need be."""
    with _explained(encoder):
        if (folder := Path(encoder.model)).is_dir():
            return _contents(folder)
        if snapshot := _snapshot(encoder):
            return snapshot.name
    return str(load(encoder, gpu=True)[0].auto_model.config._commit_hash)


def _contents(folder: Path) -> str:
    digests = {}
    # Windows would sort the paths themselves without regard to case, and give another hash.
    for path in sorted(folder.rglob("*"), key=lambda path: path.parts):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            with path.open("rb") as file:
                digests[name.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return fingerprint(digests)


def _windows(model: Any, text: str) -> list[str]:
    pieces = model.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    starts = [start for start, _ in pieces["offset_mapping"]]
    cuts = [0, *starts[:: model.max_seq_length - MARGIN_TOKENS][1:], len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def embed_all(encoder: EncoderEntry, texts: Sequence[str], *, gpu: bool) -> NDArray[np.float64]:
    """A unit vector each. A text too long for the encoder is the weighted mean of its windows."""
    model = load(encoder, gpu=gpu)
    windows = [_windows(model, text) for text in texts]
    flat = [encoder.prefix + part for parts in windows for part in parts]
    vectors = model.encode(flat, show_progress_bar=False).astype(float)
    by_text = np.split(vectors, np.cumsum(list(map(len, windows)))[:-1])
    means = [
        np.average(rows, axis=0, weights=list(map(len, parts)))
        for rows, parts in zip(by_text, windows, strict=True)
    ]
    return np.array([mean / np.linalg.norm(mean) for mean in means])
