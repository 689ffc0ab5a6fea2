"""Train an adapter until the validation loss stops falling, going on from any checkpoint."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.terminal import duration
from cartella.files.wording import counted
from cartella.systems.learned.lora.checkpoint import Checkpoint, Tensors, TrainingState
from cartella.systems.learned.lora.markup import Example
from cartella.systems.learned.lora.network import ALPHA, RANK, AdaptedModel
from cartella.systems.trained.training import TrainingConsole

BATCH = 4
# Lengths are blurred by this share before sorting, so that batches differ between epochs.
LENGTH_NOISE = 0.15
# The best rate falls as a model gets wider, so the first is divided by its width.
RATE_BY_WIDTH, HIGHEST_RATE = 0.8, 0.003
WARM_UP_SHARE = 0.05
GRADIENT_LIMIT = 1.0
# In epochs with no better validation loss.
PATIENCE = 3
SAVE_EVERY_SECONDS = 60
TIMED_STEPS = 3
# Reading a note with no backward pass costs this share of learning from it.
FORWARD_SHARE = 0.4
SETTINGS = {"rank": RANK, "alpha": ALPHA, "batch": BATCH, "patience": PATIENCE}
Batch = list[Example]


@dataclass(frozen=True, repr=False)
class Course:
    """All that decides what an adapter learns."""

    base_digest: str
    seed: int
    examples: Sequence[Sequence[Example]]
    """Those of each epoch."""
    validation: Sequence[Example]

    @cached_property
    def key(self) -> str:
        epochs = [fingerprint(epoch) for epoch in self.examples]
        settings = SETTINGS, RATE_BY_WIDTH, WARM_UP_SHARE
        return fingerprint(self.base_digest, self.seed, settings, epochs, self.validation)

    @cached_property
    def longest(self) -> Example:
        every = (example for part in (*self.examples, self.validation) for example in part)
        return max(every, key=lambda example: len(example.tokens))

    @cached_property
    def epochs(self) -> list[list[Batch]]:
        rng = random.Random(self.seed)
        return [_batches(examples, rng) for examples in self.examples]


def _batches(examples: Sequence[Example], rng: random.Random) -> list[Batch]:
    """Examples of a like length go together, since padding costs as much as text."""
    blurred = sorted(examples, key=lambda row: len(row.tokens) * rng.uniform(1, 1 + LENGTH_NOISE))
    batches = [blurred[at : at + BATCH] for at in range(0, len(blurred), BATCH)]
    return rng.sample(batches, len(batches))


def _tokens(batch: Sequence[Example]) -> int:
    return sum(len(example.tokens) for example in batch)


class Fitting:
    """The batches and the rate follow from the step's number, so a resumed run learns the same."""

    def __init__(
        self, model: AdaptedModel, course: Course, checkpoint: Checkpoint, console: TrainingConsole
    ) -> None:
        self._model, self._course, self._checkpoint = model, course, checkpoint
        self._console, self.state = console, TrainingState(key=course.key)
        self._batches = [batch for epoch in course.epochs for batch in epoch]
        self._epoch_ends = list(accumulate(map(len, course.epochs)))
        self._tokens_before = [0, *accumulate(map(_tokens, self._batches))]
        self._optimiser = torch.optim.AdamW(model.adapter.values(), weight_decay=0, fused=True)
        self._best: Tensors = {}
        self._saved_at = time.monotonic()
        self._timed_seconds, self._timed_tokens = 0.0, 0
        self.rate = min(RATE_BY_WIDTH / model.width, HIGHEST_RATE)
        self.earlier_seconds = 0.0

    def run(self) -> None:
        """Leave the model with the adapter of the best epoch."""
        self._resume()
        if not self._finished:
            self._say_how_long()
        while not self._finished:
            self._epoch()
        if len(self.state.losses) < len(self._epoch_ends):
            self._console.say(f"Stopped early: no better since epoch {self.state.best_epoch}.")
        self._set_adapter(self._best)

    @property
    def _finished(self) -> bool:
        done = len(self.state.losses)
        return done == len(self._epoch_ends) or bool(
            done and done - self.state.best_epoch >= PATIENCE
        )

    @property
    def _time_left(self) -> str:
        tokens = self._tokens_before[-1] - self._tokens_before[self.state.steps]
        validations = len(self._epoch_ends) - len(self.state.losses)
        work = tokens + FORWARD_SHARE * validations * _tokens(self._course.validation)
        return duration(work * self._timed_seconds / self._timed_tokens)

    def _say_how_long(self) -> None:
        """The longest note goes first, so that a lack of memory shows now."""
        self._console.show("Timing a few steps")
        self._model.loss([self._course.longest], learn=True)
        for batch in self._batches[:TIMED_STEPS]:
            started = time.monotonic()
            self._model.loss(batch, learn=True)
            self._timed(batch, started)
        self._optimiser.zero_grad()
        epochs = counted(len(self._epoch_ends) - len(self.state.losses), "epoch")
        self._console.say(
            f"{epochs} will take about {self._time_left}, or less if it stops early. "
            "If you interrupt it, the same command goes on from there."
        )

    def _timed(self, batch: Batch, started: float) -> None:
        self._timed_seconds += time.monotonic() - started
        self._timed_tokens += _tokens(batch)

    def _epoch(self) -> None:
        state, done = self.state, len(self.state.losses)
        name = f"Epoch {done + 1}/{len(self._epoch_ends)}"
        while state.steps < self._epoch_ends[done]:
            self._step()
            if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
                self._save()
            step = f"step {state.steps:,}/{len(self._batches):,}"
            self._console.show(f"{name}: {step}, about {self._time_left} left")
        self._console.show(f"{name}: validating")
        state.losses.append(self._model.loss(self._course.validation, learn=False))
        if state.best_epoch == done + 1:
            adapter = self._model.adapter
            self._best = {key: adapter[key].detach().to("cpu", copy=True) for key in adapter}
        self._save()
        self._console.say(f"{name}: validation loss {state.losses[-1]:.4f}")

    def _step(self) -> None:
        step, steps, started = self.state.steps, len(self._batches), time.monotonic()
        # For a base that has dropout.
        torch.manual_seed(self._course.seed + step)
        self._model.loss(self._batches[step], learn=True)
        adapter = list(self._model.adapter.values())
        if not torch.nn.utils.clip_grad_norm_(adapter, GRADIENT_LIMIT).isfinite():
            raise UserError("the training diverged. Give another --seed, or another --base.")
        share = min((step + 1) / (WARM_UP_SHARE * steps), 1 - step / steps)
        self._optimiser.param_groups[0]["lr"] = self.rate * share
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.state.steps += 1
        self._timed(self._batches[step], started)

    def _save(self) -> None:
        tensors: Tensors = {}
        for name, weights in self._model.adapter.items():
            kept = {"now": weights, **self._optimiser.state[weights]}
            if self._best:
                kept["best"] = self._best[name]
            tensors |= {f"{part}/{name}": value.detach().cpu() for part, value in kept.items()}
        self.state.seconds += time.monotonic() - self._saved_at
        self._saved_at = time.monotonic()
        self._checkpoint.write(self.state, tensors)

    def _resume(self) -> None:
        if not (found := self._checkpoint.read(self._course.key)):
            if self._checkpoint.path.exists():
                self._console.say(
                    "Starting again: the checkpoint of this name is of other notes, another base "
                    "or other options, or is damaged. It will be replaced."
                )
            return
        self.state, tensors = found
        parts: dict[str, Tensors] = {}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value
        self._set_adapter(parts.pop("now"))
        self._best, self.earlier_seconds = parts.pop("best", {}), self.state.seconds
        moments = {
            at: {part: values[name] for part, values in parts.items()}
            for at, name in enumerate(self._model.adapter)
        }
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._console.say(f"Going on from step {self.state.steps:,} of {len(self._batches):,}.")

    def _set_adapter(self, tensors: Tensors) -> None:
        with torch.no_grad():
            for name, weights in self._model.adapter.items():
                weights.copy_(tensors[name])
