"""Fetch the encoder that a tagger starts from, and choose where it runs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cartella.errors import UserError
from cartella.models.hub import ask_hub, stop_telemetry
from cartella.systems.taggers.windows import PieceCounter

# RoBERTa's positions start at 2, spaCy cuts a full window, and two go to special tokens.
RESERVED_PIECES = 6
FEWEST_PIECES = 8


def silence_transformers() -> None:
    """Turn off the warnings of transformers, which can quote the text that it was given."""
    stop_telemetry()
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)


def choose_device(asked: str, kind: str) -> str:
    """`auto` is the first CUDA GPU that this kind of tagger can use, or else the CPU."""
    import torch

    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", asked):
        raise UserError(f"--device {asked!r} is not known. Use auto, cpu, cuda or cuda:N.")
    gpus, fix = torch.cuda.device_count(), "Use --device cpu, or install torch's CUDA build."
    if gpus and kind == "spacy":
        from thinc.compat import has_cupy_gpu

        if not has_cupy_gpu:
            gpus, fix = 0, "spaCy needs CuPy for a GPU. Install it, or use --device cpu."
    if asked == "cpu" or (asked == "auto" and not gpus):
        return "cpu"
    if (number := int(asked.partition(":")[2] or 0)) >= gpus:
        raise UserError(f"--device {asked}: there is no such GPU to use. {fix}")
    return f"cuda:{number}"


def _pretrained(name: str, *, offline: bool) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    options: dict[str, Any] = {"local_files_only": offline, "trust_remote_code": False}
    model = AutoModel.from_pretrained(name, dtype=torch.float32, **options)
    return model, AutoTokenizer.from_pretrained(name, add_prefix_space=True, **options)


def _fetch(name: str) -> tuple[Any, Any]:
    """Load a model and its tokenizer, from the network only if they are not on this machine."""
    from huggingface_hub import hf_hub_download

    reason = ""
    try:
        if Path(name).is_dir():
            return _pretrained(name, offline=True)
        with suppress(Exception):  # not downloaded, or not all of it
            # By its folder: given a name, transformers asks the hub about it even when offline.
            config = hf_hub_download(name, "config.json", local_files_only=True)
            return _pretrained(str(Path(config).parent), offline=True)
        reason = "it is not a folder on this machine, and Hugging Face does not give it"
        ask_hub(name).raise_for_status()
        reason = ""
        return _pretrained(name, offline=False)
    except Exception as error:  # the hub's errors share no base class
        reason = reason or str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"the encoder {name} could not be loaded ({reason}). Give --encoder another model's "
            "name, or the folder of a copy of this one."
        ) from None


def copy_encoder(name: str, layers: int | None, window: int, folder: Path) -> int:
    """Copy the encoder's first layers into the folder. Returns the pieces that a window holds."""
    from transformers import PreTrainedTokenizerFast

    model, tokenizer = _fetch(name)
    positions = getattr(model.config, "max_position_embeddings", 0)
    usable = tokenizer.is_fast and tokenizer.unk_token and tokenizer.pad_token
    if not (usable and hasattr(model, "embeddings") and hasattr(_layer_stack(model), "layer")) or (
        positions < RESERVED_PIECES + FEWEST_PIECES
    ):
        raise UserError(
            f"the encoder {name} is not built like BERT, or has no tokenizer.json. "
            "Give --encoder a BERT, RoBERTa, XLM-RoBERTa, DistilBERT or ELECTRA model."
        )
    _layer_stack(model).layer = _layer_stack(model).layer[:layers]
    model.config.num_hidden_layers = len(_layer_stack(model).layer)
    model.save_pretrained(folder)
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    # The plain class is one JSON file, whichever model it came from.
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer,
        model_max_length=positions,
        model_input_names=["input_ids", "attention_mask"],
        add_prefix_space=True,
        **tokenizer.special_tokens_map,
    ).save_pretrained(folder)
    return min(window, int(positions) - RESERVED_PIECES)


def _layer_stack(encoder: Any) -> Any:
    return getattr(encoder, "encoder", None) or getattr(encoder, "transformer", None)


def freeze_layers(encoder: Any, layers: int) -> None:
    """Freeze the embeddings and the first layers. The last layer always learns."""
    stack = _layer_stack(encoder).layer
    for part in (encoder.embeddings, *stack[: min(layers, len(stack) - 1)]):
        part.requires_grad_(False)


def piece_counter(tokenizer: Any) -> PieceCounter:
    """Count each word's pieces. A word with none, such as a zero-width space, is unknown."""

    def count(words: Sequence[str]) -> list[tuple[str, int]]:
        words = [word.encode(errors="replace").decode() for word in words]
        pieces = tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
        return [
            (word, len(ids)) if ids else (tokenizer.unk_token, 1)
            for word, ids in zip(words, pieces, strict=True)
        ]

    return count
