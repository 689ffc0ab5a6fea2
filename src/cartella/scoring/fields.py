"""Field metrics for extracted values: filled or empty, exact, and normalised."""

import unicodedata
from collections.abc import Callable

from cartella.scoring.counts import Confusion
from cartella.statistics.bootstrap import Ratio
from cartella.study.codebook import Codebook
from cartella.study.gold import Note
from cartella.study.values import normalise
from cartella.systems.answer import Answer


def field_metrics(note: Note, answer: Answer, codebook: Codebook) -> dict[str, Ratio]:
    gold, given = note.fields or {}, answer.fields

    def exact(name: str) -> bool:
        return unicodedata.normalize("NFC", given[name]) == unicodedata.normalize("NFC", gold[name])

    def same_value(name: str) -> bool:
        value = normalise(codebook, name, given[name])
        return value is not None and value == normalise(codebook, name, gold[name])

    def family(prefix: str, names: set[str], agree: Callable[[str], bool]) -> dict[str, Ratio]:
        wanted, filled = names & gold.keys(), names & given.keys()
        right = sum(map(agree, wanted & filled))
        # A wrong value is one false positive and one false negative, but only one cell.
        counts = Confusion(right, len(filled) - right, len(wanted) - right)
        ratios = {"accuracy": (right + len(names - wanted - filled), len(names)), **counts.ratios()}
        return {f"{prefix}_{name}": ratio for name, ratio in ratios.items()}

    scored = codebook.fields.keys() - note.unscored
    typed = {name for name in scored if codebook.fields[name].normalised}
    return (
        family("foef", scored, lambda _: True)
        | family("exact", scored, exact)
        | family("norm", typed, same_value)
    )
