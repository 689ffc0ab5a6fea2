"""What a fine-tuned model's folder holds, and the model that Ollama makes of it."""

from typing import Literal

from cartella.files.records import Settings, read_json
from cartella.study.roster import LEARNED, Model, WeightsSource
from cartella.systems.learned.options import LORA
from cartella.systems.trained.store import TrainedSystem

WEIGHTS, SERVING = "model", "serving.json"
# Ollama takes no name longer than 80.
LONGEST_NAME, DIGEST_SHOWN = 60, 12


class Serving(Settings):
    """How to ask the model as it was trained. The card's digest covers this file."""

    version: Literal[1] = 1
    template: str
    """In Ollama's Go syntax."""
    stop: str
    quantize: str = "q8_0"
    keys: list[str]
    """The fields and the cells that its replies may have."""


def is_fine_tuned(saved: TrainedSystem) -> bool:
    return saved.card.kind == LORA


def read_serving(saved: TrainedSystem) -> Serving:
    return read_json(saved.folder / SERVING, Serving)


def ollama_tag(saved: TrainedSystem) -> str:
    """It holds the digest, so that Ollama's copy of an earlier training is never taken for it."""
    return f"cartella-{saved.name[:LONGEST_NAME].lower()}:{saved.card.digest[:DIGEST_SHOWN]}"


def served_model(saved: TrainedSystem) -> Model:
    serving = read_serving(saved)
    source = WeightsSource(
        folder=str(saved.folder / WEIGHTS),
        quantize=serving.quantize,
        template=serving.template,
        stop=(serving.stop,),
    )
    return Model(tag=ollama_tag(saved), family=LEARNED, source=source)
