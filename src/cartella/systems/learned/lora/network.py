"""The base model with its LoRA adapter: load it, take a batch's loss, and save the two as one."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import cpuinfo
import psutil
import torch
from tokenizers import Regex, pre_tokenizers
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from cartella.errors import UserError
from cartella.systems.learned.lora.base import Base
from cartella.systems.learned.lora.markup import NO_LOSS, Example

with warnings.catch_warnings():
    # It announces that its next release will need a newer transformers.
    warnings.simplefilter("ignore", FutureWarning)
    from peft import LoraConfig, get_peft_model

RANK, ALPHA = 16, 32
# A batch is run in parts of at most so many tokens, or of one note. It learns the same.
TOKENS_AT_ONCE = {"cpu": 768, "cuda": 4096}
# Roughly what the backward pass keeps for each token: numbers for each unit of a layer's width,
# and bytes for each word of the vocabulary.
KEPT_PER_UNIT, BYTES_PER_LOGIT = 32, 12
OLLAMA_PUNCTUATION = r"[\p{P}$+<=>^~|]+"
LESS_MEMORY = "Free some, or give --base a smaller model."
LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


@contextmanager
def _loading(base: Base) -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # the loaders' errors share no base class
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"the base {base.name} could not be loaded ({reason}). "
            "Fetch it again, or give --base another model."
        ) from None


@contextmanager
def explaining_memory(device: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            raise UserError(f"{device} ran out of memory. {LESS_MEMORY}") from None
        raise


def load_tokenizer(base: Base) -> tuple[Any, int | None]:
    """The tokenizer, and how many tokens the model can read."""
    with _loading(base):
        config = AutoConfig.from_pretrained(base.folder, **LOCAL)
        tokenizer = AutoTokenizer.from_pretrained(base.folder, **LOCAL)
        _split_as_ollama(tokenizer.backend_tokenizer)
    return tokenizer, getattr(config, "max_position_embeddings", None)


def _split_as_ollama(tokenizer: Any) -> None:
    """Ollama knows a tokenizer by its pattern. With none, it first cuts around punctuation."""
    own = tokenizer.pre_tokenizer
    described = json.dumps(json.loads(tokenizer.to_str())["pre_tokenizer"])
    if '"ByteLevel"' in described and '"Split"' not in described:
        cut = pre_tokenizers.Split(Regex(OLLAMA_PUNCTUATION), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([cut, own])


@cache
def quickest_type(device: str) -> torch.dtype:
    """bfloat16 where the processor computes in it. Emulated, it is slower than float32."""
    if device == "cpu":
        native = bool({"avx512_bf16", "amx_bf16"} & set(cpuinfo.get_cpu_info().get("flags", ())))
    else:
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def free_bytes(device: str) -> int:
    if device == "cpu":
        return psutil.virtual_memory().available
    return int(torch.cuda.mem_get_info(device)[0])


def _must_recompute(base: Base, device: str, dtype: torch.dtype, tokens: int) -> bool:
    """Whether the layers' outputs do not fit in memory. It raises if even the rest does not.

    Out of memory on a CPU, a process is usually killed with no message, so this is estimated.
    """
    with _loading(base), torch.device("meta"):
        config = AutoConfig.from_pretrained(base.folder, **LOCAL)
        weights = AutoModelForCausalLM.from_config(config).num_parameters() * dtype.itemsize
    layer = tokens * config.hidden_size * KEPT_PER_UNIT * dtype.itemsize
    least, free = (
        weights + 2 * layer + tokens * config.vocab_size * BYTES_PER_LOGIT,
        free_bytes(device),
    )
    if least > free:
        raise UserError(
            f"training {base.name} on these notes needs about {least / 2**30:.1f} GB of memory, "
            f"and {device} has {free / 2**30:.1f} GB free. {LESS_MEMORY}"
        )
    return bool(least + 2 * config.num_hidden_layers * layer > free)


class AdaptedModel:
    """Only the adapter learns, and it does so in float32."""

    def __init__(self, base: Base, device: str, seed: int, longest: int) -> None:
        """`longest` is the most tokens that an example has."""
        self._base, self._device, self._dtype = base, torch.device(device), quickest_type(device)
        self._at_once = TOKENS_AT_ONCE[self._device.type]
        recompute = _must_recompute(base, device, self._dtype, max(longest, self._at_once))
        # On a CPU, the fused attention is slow to learn in bfloat16. The plain one costs memory.
        plain = device == "cpu" and self._dtype == torch.bfloat16 and longest <= self._at_once
        with _loading(base):
            model = AutoModelForCausalLM.from_pretrained(
                base.folder,
                dtype=self._dtype,
                attn_implementation="eager" if plain else None,
                use_safetensors=True,
                **LOCAL,
            )
        if recompute:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        self.width: int = model.config.hidden_size
        torch.manual_seed(seed)
        lora = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear")
        self._model = get_peft_model(model, lora).to(device)
        self.adapter: dict[str, torch.nn.Parameter] = {
            name: weights
            for name, weights in self._model.named_parameters()
            if weights.requires_grad
        }

    def loss(self, batch: Sequence[Example], *, learn: bool) -> float:
        """The mean loss of the taught tokens. With `learn`, its gradient goes to the adapter."""
        taught = sum(label != NO_LOSS for example in batch for label in example.labels)
        total = 0.0
        self._model.train(learn)
        for part in self._parts(batch):
            with torch.set_grad_enabled(learn):
                loss = self._summed_loss(part) / taught
            if learn:
                loss.backward()
            total += loss.item()
        return total

    def _parts(self, batch: Sequence[Example]) -> Iterator[list[Example]]:
        left = sorted(batch, key=lambda example: -len(example.tokens))
        while left:
            count = max(1, self._at_once // len(left[0].tokens))
            yield left[:count]
            left = left[count:]

    def _summed_loss(self, part: Sequence[Example]) -> torch.Tensor:
        # The padding comes last, where no token attends to it, so it needs no mask.
        tokens = pad_sequence([torch.tensor(row.tokens[:-1]) for row in part], True)
        labels = pad_sequence([torch.tensor(row.labels[1:]) for row in part], True, NO_LOSS)
        tokens, labels = tokens.to(self._device), labels.to(self._device)
        taught = labels != NO_LOSS
        # Scoring the whole vocabulary is costly, so the last layer gets only the taught places.
        head = self._model.get_output_embeddings()
        with (
            head.register_forward_pre_hook(lambda _, states: (states[0][taught],)),
            torch.autocast(self._device.type, torch.bfloat16, self._dtype == torch.bfloat16),
        ):
            logits = self._model(input_ids=tokens, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.float(), labels[taught], reduction="sum")

    def save_merged(self, folder: Path) -> None:
        """Save a whole model, which Ollama imports with no torch. It cannot learn afterwards."""
        # bfloat16 would round away much of what the adapter adds.
        self._model.to("cpu", torch.float16).merge_and_unload().save_pretrained(folder)
        folder.chmod(0o700)
        self._base.copy_all_but_weights(folder)
