"""Keep the state of a training in one safetensors file, so that a stopped one can go on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from cartella.files.privacy import OWNER_ONLY
from cartella.files.text import explain_write_errors, replacing

FOLDER, HEADER = ".checkpoints", "training"
Tensors = dict[str, torch.Tensor]


class TrainingState(BaseModel):
    """How far a training has come. It is JSON in the file's header."""

    version: Literal[1] = 1
    key: str
    """A hash of the base, the examples and the options."""
    steps: int = 0
    losses: list[float] = []
    """On the validation notes, after each epoch."""
    seconds: float = 0

    @property
    def best_epoch(self) -> int:
        return self.losses.index(min(self.losses)) + 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    @classmethod
    def beside(cls, system: Path) -> "Checkpoint":
        """That of the system which will be saved in this folder."""
        return cls(system.parent / FOLDER / f"{system.name}.safetensors")

    def read(self, key: str) -> tuple[TrainingState, Tensors] | None:
        """None if there is none, if it is damaged, or if it is that of another training."""
        try:
            with safe_open(self.path, "pt") as file:
                state = TrainingState.model_validate_json((file.metadata() or {}).get(HEADER, ""))
            return (state, load_file(self.path)) if state.key == key else None
        except (OSError, SafetensorError, ValidationError):
            return None

    def write(self, state: TrainingState, tensors: Tensors) -> None:
        with explain_write_errors(self.path):
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(self.path, OWNER_ONLY) as draft:
            try:
                save_file(tensors, draft, {HEADER: state.model_dump_json()})
            except SafetensorError as error:  # a full disk, for one
                raise OSError(0, str(error)) from None
            draft.chmod(OWNER_ONLY)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
