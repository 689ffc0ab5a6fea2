"""Metrics for free-text fields, and when free text must count in a choice."""

import math
from collections.abc import Iterable, Mapping, Sequence

from cartella.scoring.cells import ComparedCell, cell_fields, compare_note
from cartella.scoring.counts import Confusion
from cartella.scoring.memo import remembering_last
from cartella.scoring.statistics.bootstrap import Ratio
from cartella.study.codebook import Codebook
from cartella.study.gold.notes import Note
from cartella.systems.answer import Answer

TYPED_F1, OVERALL_F1 = "norm_f1", "overall_f1"
TEXT_PRECISION, TEXT_RECALL, TEXT_F1 = "text_precision", "text_recall", "text_f1"
# Even unrelated texts share a few words, such as articles.
LEAST_TEXT_PRECISION = 0.1


@remembering_last
def text_fields(codebook: Codebook) -> Sequence[str]:
    """The free-text fields, and such cells of lists."""
    return [name for name, field in cell_fields(codebook).items() if field.kind.free_text]


@remembering_last
def mostly_free_text(codebook: Codebook) -> bool:
    """Whether the normalised metrics would leave out more fields than they count."""
    typed = sum(field.normalised for field in cell_fields(codebook).values())
    return len(text_fields(codebook)) > typed


def text_is_wrong(counts: Mapping[str, Sequence[Ratio]]) -> bool:
    """Whether the metrics' counts show free text that is nothing like the gold's.

    It is not so if the answers have no text, or the gold has none.
    """
    precision, recall = (counts.get(name, ()) for name in (TEXT_PRECISION, TEXT_RECALL))
    shared, written = (sum(ratio[side] for ratio in precision) for side in (0, 1))
    return any(whole for _, whole in recall) and shared < LEAST_TEXT_PRECISION * written


def field_text_f1(name: str, codebook: Codebook) -> str:
    """The name of one field's metric. A codebook's only free text needs no second one."""
    return f"{TEXT_F1}_{name}" if len(text_fields(codebook)) > 1 else TEXT_F1


def shared_words(cells: Iterable[ComparedCell]) -> Confusion:
    return sum((cell.words for cell in cells), Confusion(0, 0, 0))


def text_metrics(note: Note, answer: Answer, codebook: Codebook) -> dict[str, Ratio]:
    """`text_*` counts the words of the free texts. `overall_*` counts each text as one value."""
    cells = compare_note(note, answer, codebook).cells
    texts = [cell for cell in cells if cell.field.kind.free_text]
    ratios = {f"text_{name}": ratio for name, ratio in shared_words(texts).ratios().items()}
    if len(names := text_fields(codebook)) > 1:
        for name in names:
            words = shared_words(cell for cell in texts if cell.name == name)
            ratios[field_text_f1(name, codebook)] = words.ratios()["f1"]
    counted = texts + [cell for cell in cells if cell.field.normalised]
    # An exact sum, so that the order of a list's records cannot change the last digit.
    credit = math.fsum(cell.credit for cell in counted)
    given = sum(cell.outcome != "missed" for cell in counted)
    wanted = sum(cell.outcome != "invented" for cell in counted)
    return ratios | {
        "overall_precision": (credit, given),
        "overall_recall": (credit, wanted),
        OVERALL_F1: (2 * credit, given + wanted),
    }
