"""The cosine between the embeddings of a correction and of its gold."""

import os
from functools import cache, lru_cache
from typing import Any

import numpy as np

from cartella.errors import UserError
from cartella.scoring.counts import Metric
from cartella.statistics.bootstrap import Floats
from cartella.study.codebook import Codebook
from cartella.study.gold import Note
from cartella.study.roster import Encoder
from cartella.systems.answer import Answer

# Kept free in a window for the prefix and the special tokens.
MARGIN_TOKENS = 12


@cache
def _load(encoder: Encoder) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    except ImportError:
        raise UserError(
            "cosine needs sentence-transformers. In cartella's checkout, run: "
            'pip install ".[encoders]" (docs/metrics.md shows how to avoid CUDA).'
        ) from None
    try:
        # On the CPU, so that it takes no memory from the model that is being timed.
        if encoder.pooling is None:
            return SentenceTransformer(encoder.model, device="cpu")
        words = Transformer(encoder.model)
        pooling = Pooling(words.get_embedding_dimension(), encoder.pooling)
        return SentenceTransformer(modules=[words, pooling], device="cpu")
    except Exception as error:  # the hub's errors share no base class
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"the encoder {encoder.model} could not be loaded: {reason} With no internet, copy it "
            "here and give its folder as `model` in fixtures/models.toml."
        ) from None


@lru_cache(maxsize=4096)
def embed(encoder: Encoder, text: str) -> Floats:
    """A unit vector. A text too long for the encoder is the weighted mean of its windows."""
    model = _load(encoder)
    pieces = model.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    starts = [start for start, _ in pieces["offset_mapping"]]
    cuts = [0, *starts[:: model.max_seq_length - MARGIN_TOKENS][1:]]
    windows = [text[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
    vectors = model.encode([encoder.prefix + one for one in windows], show_progress_bar=False)
    mean: Floats = np.average(vectors.astype(float), axis=0, weights=list(map(len, windows)))
    return mean / np.linalg.norm(mean)


def cosine_metric(name: str, encoder: Encoder) -> Metric:
    def cosine(note: Note, answer: Answer, _: Codebook) -> dict[str, float]:
        given, wanted = answer.corrected.strip(), (note.corrected or "").strip()
        if not (given and wanted):
            # An encoder finds even the empty text quite similar to anything.
            return {f"cosine_{name}": float(given == wanted and not answer.failed)}
        value = embed(encoder, given) @ embed(encoder, wanted)
        return {f"cosine_{name}": float(np.clip(value.round(9), 0, 1))}

    return cosine
