"""What the options of `learn` accept. It imports nothing, so `--help` stays instant."""

from typing import Literal, get_args

LearningKind = Literal["quick", "lora"]
LORA: LearningKind = "lora"
KINDS: tuple[LearningKind, ...] = get_args(LearningKind)
# Of all the notes together. Memory grows with them: a quarter of this took under 1 GB.
MOST_CHARACTERS = 5_000_000
DEFAULT_TEACHER_NOTES, MOST_TEACHER_NOTES = 1000, 10_000
# It reads Italian, its licence is open, Ollama imports it, and a laptop can train it.
DEFAULT_BASE = "Qwen/Qwen2.5-0.5B-Instruct"
DEFAULT_EPOCHS, MOST_EPOCHS = 8, 100
