"""Score a saved tagger's spans on the annotated notes of a file that it did not learn from."""

from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

from cartella.errors import UserError
from cartella.files.terminal import status_line, table_lines, tracked
from cartella.files.wording import counted, listed, printable
from cartella.scoring.counts import Confusion
from cartella.scoring.spans import label_scores, scored_spans
from cartella.scoring.statistics.bootstrap import Estimate
from cartella.study.annotations.reading import read_annotated
from cartella.study.codebook import Codebook
from cartella.study.gold.selection import clusters, labelled_notes
from cartella.study.options import Split
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.taggers.system import load_tagger
from cartella.systems.trained.store import TrainedSystem, unseen_notes


@dataclass(frozen=True)
class TaggerScores:
    """The counts and scores of each label, and under "" of all labels together."""

    by_label: dict[str, tuple[Confusion, dict[str, Estimate]]]
    notes: int
    seen: int
    """How many notes were left out because the tagger learnt from them."""
    remarks: list[str]

    def as_json(self) -> dict[str, Any]:
        labels = {
            label: asdict(counts) | {f"span_{key}": asdict(score) for key, score in scores.items()}
            for label, (counts, scores) in self.by_label.items()
        }
        overall = labels.pop("")
        totals = {key: overall.pop(key) for key in ("tp", "fp", "fn")}
        sizes = {"notes": self.notes, "seen": self.seen}
        return sizes | totals | {"metrics": overall, "labels": labels}

    def as_table(self) -> list[str]:
        rows = [
            [printable(label) or "(all)", *map(str, (*scores.values(), *astuple(counts)))]
            for label, (counts, scores) in self.by_label.items()
        ]
        headers = ["label", "precision [95%]", "recall [95%]", "F1 [95%]", "TP", "FP", "FN"]
        return table_lines(headers, rows)


def score_tagger(
    saved: TrainedSystem,
    file: Path,
    codebook: Codebook,
    split: Split | None,
    annotator: str | None,
    encoding: str | None,
) -> TaggerScores:
    annotated = read_annotated(file, codebook, annotator, encoding=encoding)
    with_spans, _ = labelled_notes(annotated.notes, Task.NER, split, str(file))
    if not (notes := unseen_notes(with_spans, [saved])):
        raise UserError(
            f"{file}: {saved.name} saw all these notes in training or validation, so a score on "
            "them would mean nothing. Give it notes of other patients."
        )
    seen = len(with_spans) - len(notes)
    scored = f"{counted(len(notes), 'note')} scored; {seen:,} left out that {saved.name} saw."
    remarks = [*annotated.remarks, scored]
    labels = {span.label for note in notes for span in note.spans or ()}
    if unknown := sorted(labels.difference(saved.card.labels)):
        names = listed(list(map(printable, unknown)))
        remarks.append(f"Counted as missed, since it has no such label: {names}.")
    if not annotated.by_document:
        remarks.append("The file marks no documents: intervals take its sentences as independent.")
    with status_line() as show:
        tag, shown = load_tagger(saved), tracked(notes, len(notes), "notes", show)
        pairs = [scored_spans(note, Answer(spans=tag(note.text)), codebook) for note in shown]
    return TaggerScores(label_scores(pairs, clusters(notes)), len(notes), seen, remarks)
