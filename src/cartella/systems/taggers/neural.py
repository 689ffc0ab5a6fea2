"""A neural tagger: train it, tag notes with it, and save it as JSON and safetensors."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Protocol

import torch
from safetensors.torch import load_file, save_file
from transformers import get_linear_schedule_with_warmup

from cartella.errors import UserError
from cartella.files.records import Settings, read_json
from cartella.study.gold.spans import Span
from cartella.systems.taggers.encoders import freeze_layers, piece_counter, silence_transformers
from cartella.systems.taggers.presets import Hyperparameters
from cartella.systems.taggers.training_data import FitSummary, TrainingData
from cartella.systems.taggers.windows import TaggedWindow, WindowCutter, tag_names
from cartella.systems.trained.training import TrainingConsole

FORBIDDEN = -10_000.0
ENCODER, HEAD, CONFIG = "encoder", "head.safetensors", "tagger.json"
WINDOWS_AT_ONCE = 16
GRADIENT_LIMIT = 1.0
# Lengths are blurred by this share before sorting, so that batches differ between epochs.
LENGTH_NOISE = 0.15


class TaggerNetwork(Protocol):
    """An encoder with a head that tags its words. `head` holds the head's parameters."""

    encoder: Any
    tokenizer: Any
    head: dict[str, torch.nn.Parameter]

    def backward(self, batch: Sequence[TaggedWindow]) -> float:
        """Add the gradient of the batch's summed loss to the parameters', and give that loss."""

    def tag(self, batch: Sequence[list[str]]) -> list[list[int]]:
        """A tag for each word of each window."""


def iob_scores(tags: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A CRF's initial scores: of starting with each tag, and of each transition [from, to].

    They forbid only what IOB2 does. Random ones take most of a short training to unlearn.
    """
    first, moves = torch.zeros(tags), torch.zeros(tags, tags)
    for tag in range(2, tags, 2):  # the I- tags
        first[tag] = moves[:, tag] = FORBIDDEN
        moves[tag - 1 : tag + 1, tag] = 0
    return first, moves


def head_parameters(
    model: torch.nn.Module, encoder: torch.nn.Module
) -> dict[str, torch.nn.Parameter]:
    shared = set(encoder.parameters())
    return {name: weights for name, weights in model.named_parameters() if weights not in shared}


class NetworkConfig(Settings):
    """All that a saved tagger needs besides its weights."""

    version: Literal[1] = 1
    kind: str
    labels: list[str]
    language: str
    join: int
    window: int


def _network_class(kind: str) -> Callable[[Path, int, float, str], TaggerNetwork]:
    """Import only this kind's library, since each takes seconds."""
    if kind == "spacy":
        from cartella.systems.taggers.spacy_parser import SpacyNetwork

        return SpacyNetwork
    if kind == "flair":
        from cartella.systems.taggers.flair_crf import FlairNetwork

        return FlairNetwork
    from cartella.systems.taggers.crf import CrfNetwork

    return CrfNetwork


@dataclass(frozen=True)
class NeuralTagger:
    """Tags notes of any length, by running its network on windows of them."""

    config: NetworkConfig
    network: TaggerNetwork

    @classmethod
    def new(
        cls, config: NetworkConfig, encoder: Path, device: str, dropout: float = 0
    ) -> "NeuralTagger":
        tags = len(tag_names(config.labels))
        network = _network_class(config.kind)(encoder, tags, dropout, device)
        # Flair has just reset the log level of transformers.
        silence_transformers()
        return cls(config, network)

    @classmethod
    def open(cls, folder: Path, device: str) -> "NeuralTagger":
        tagger = cls.new(read_json(folder / CONFIG, NetworkConfig), folder / ENCODER, device)
        weights = load_file(folder / HEAD)
        with torch.no_grad():
            for name, parameter in tagger.network.head.items():
                parameter.copy_(weights[name])
        return tagger

    def save(self, folder: Path) -> None:
        self.network.encoder.save_pretrained(folder / ENCODER)
        self.network.tokenizer.save_pretrained(folder / ENCODER)
        head = self.network.head
        save_file({name: head[name].detach().cpu().contiguous() for name in head}, folder / HEAD)
        (folder / CONFIG).write_text(self.config.model_dump_json(indent=2), "utf-8", newline="\n")

    @cached_property
    def cutter(self) -> WindowCutter:
        config, counter = self.config, piece_counter(self.network.tokenizer)
        return WindowCutter(config.language, config.labels, config.join, config.window, counter)

    def tag_all(self, texts: Sequence[str]) -> list[list[Span]]:
        by_text = [list(self.cutter.windows(text)) for text in texts]
        windows = [window for cut in by_text for window in cut]
        # Windows of a like length go together, since padding costs as much as text.
        order = sorted(range(len(windows)), key=lambda at: windows[at].pieces)
        tags: dict[int, list[int]] = {}
        for start in range(0, len(order), WINDOWS_AT_ONCE):
            batch = order[start : start + WINDOWS_AT_ONCE]
            tagged = self.network.tag([windows[at].words for at in batch])
            tags.update(zip(batch, tagged, strict=True))
        in_order = (tags[at] for at in range(len(windows)))
        return [self.cutter.spans(cut, list(islice(in_order, len(cut)))) for cut in by_text]


def epoch_batches(
    examples: Sequence[TaggedWindow], hyper: Hyperparameters, rng: random.Random
) -> list[list[TaggedWindow]]:
    """One epoch: all windows with a span, and a share of the rest, batched by length."""
    empty = [window for window in examples if not any(window.tags)]
    chosen = [window for window in examples if any(window.tags)]
    chosen += rng.sample(empty, math.ceil(hyper.empty_share * len(empty)))
    chosen.sort(key=lambda window: window.pieces * rng.uniform(1 - LENGTH_NOISE, 1 + LENGTH_NOISE))
    batches = [chosen[at : at + hyper.batch] for at in range(0, len(chosen), hyper.batch)]
    rng.shuffle(batches)
    return batches


def _optimiser_step(
    tagger: NeuralTagger, hyper: Hyperparameters, steps: int
) -> tuple[list[torch.nn.Parameter], Callable[[Sequence[TaggedWindow]], float]]:
    """The parameters that learn, and a function that takes one step and gives the summed loss."""
    network = tagger.network
    if hyper.frozen_layers is not None:
        freeze_layers(network.encoder, hyper.frozen_layers)
    body = [weights for weights in network.encoder.parameters() if weights.requires_grad]
    head = list(network.head.values())
    groups = [
        {"params": body, "lr": hyper.rate, "weight_decay": hyper.weight_decay},
        {"params": head, "lr": hyper.head_rate or hyper.rate, "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, int(hyper.warmup * steps), steps)

    def step(batch: Sequence[TaggedWindow]) -> float:
        size = math.ceil(len(batch) / hyper.accumulate)
        loss = sum(network.backward(batch[at : at + size]) for at in range(0, len(batch), size))
        if not torch.nn.utils.clip_grad_norm_(body + head, GRADIENT_LIMIT).isfinite():
            raise UserError("the training diverged. Lower `rate` and `head_rate` in the preset.")
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        return loss

    return body + head, step


def fit(
    tagger: NeuralTagger,
    data: TrainingData,
    hyper: Hyperparameters,
    seed: int,
    console: TrainingConsole,
) -> FitSummary:
    rng = random.Random(seed)
    examples: list[TaggedWindow] = []
    for note in data.training:
        examples += tagger.cutter.examples(note.text, note.spans or ())
    steps = len(epoch_batches(examples, hyper, rng))
    trainable, step = _optimiser_step(tagger, hyper, steps * hyper.epochs)
    patience = min(hyper.patience or math.inf, (hyper.patience_steps or math.inf) / steps)
    texts = [note.text for note in data.validation]
    if not hyper.epochs:
        return FitSummary(0, 0, data.f1(tagger.tag_all(texts)))
    best_f1, best_epoch, improved, best_weights = 0.0, 0, 0, []
    for epoch in range(1, hyper.epochs + 1):
        name, started, loss, words = f"Epoch {epoch}/{hyper.epochs}", time.monotonic(), 0.0, 0
        for done, batch in enumerate(epoch_batches(examples, hyper, rng), start=1):
            loss, words = loss + step(batch), words + sum(len(window.words) for window in batch)
            left = (time.monotonic() - started) / done * (steps - done)
            console.show(f"{name}: batch {done}/{steps}, about {left:,.0f} s left in this epoch")
        console.show(f"{name}: validating")
        f1 = data.f1(tagger.tag_all(texts))
        seconds = time.monotonic() - started
        console.say(f"{name}: loss {loss / words:.4f}, validation F1 {f1:.3f}, {seconds:,.0f} s")
        # A network finds nothing at first, and that is no reason to stop.
        if f1 > best_f1 or not best_f1:
            improved = epoch
        if f1 >= best_f1:
            best_f1, best_epoch = f1, epoch
            best_weights = [weights.detach().to("cpu", copy=True) for weights in trainable]
        if epoch - improved >= patience:
            console.say(f"Stopped early: no better since epoch {improved}.")
            break
    with torch.no_grad():
        for parameter, weights in zip(trainable, best_weights, strict=True):
            parameter.copy_(weights)
    return FitSummary(epoch, best_epoch, best_f1)
