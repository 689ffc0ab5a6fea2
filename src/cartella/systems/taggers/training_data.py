"""Choose the notes that a tagger learns from, and those that tell it when to stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cartella.errors import UserError
from cartella.files.wording import counted, listed, printable, remark
from cartella.study.annotations.reading import read_annotated
from cartella.study.domain import Domain
from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span
from cartella.systems.trained.training import hold_out_validation, in_plain_text, without_test

# A CRF's time and memory grow with the square of this.
MOST_LABELS = 200


@dataclass(frozen=True)
class FitSummary:
    epochs: int
    best_epoch: int
    validation_f1: float


@dataclass(frozen=True)
class TrainingData:
    training: list[Note]
    validation: list[Note]
    labels: list[str]
    remarks: list[str]
    by_document: bool = True
    """Whether each note is a whole one, rather than a sentence."""

    def in_plain_text(self) -> "TrainingData":
        """The same notes with no markup, which is how a tagger is given its notes."""
        training, validation = (
            map(in_plain_text, self.training),
            map(in_plain_text, self.validation),
        )
        return replace(self, training=list(training), validation=list(validation))

    def f1(self, predicted: Sequence[Sequence[Span]]) -> float:
        """Strict span F1 of what was found in the validation notes."""
        golds = (set(note.spans or ()) for note in self.validation)
        pairs = list(zip(golds, predicted, strict=True))
        right = sum(len(gold.intersection(spans)) for gold, spans in pairs)
        return 2 * right / sum(len(gold) + len(spans) for gold, spans in pairs)


def _labels(notes: Sequence[Note]) -> set[str]:
    return {span.label for note in notes for span in note.spans or ()}


def _usable(notes: Sequence[Note], domain: Domain) -> tuple[list[Note], list[str]]:
    """The notes to learn from, and remarks on the others."""
    dev, remarks = without_test(notes, domain)
    usable = [note for note in dev if note.spans is not None]
    if unlabelled := len(dev) - len(usable):
        remarks.append(f'Left out: {counted(unlabelled, "note")} with no "spans".')
    return usable, remarks


def read_training_data(
    domain: Domain, data: Path | None, annotator: str | None, seed: int, encoding: str | None = None
) -> TrainingData:
    if data is None:
        domain.set_gold_encoding(encoding)
        source, notes, by_document, remarks = domain.gold_source, domain.gold, True, []
    else:
        read = read_annotated(data, domain.codebook, annotator, encoding=encoding)
        source, notes, by_document, remarks = str(data), read.notes, read.by_document, read.remarks
    notes, left_out = _usable(notes, domain)
    if not (labels := _labels(notes)):
        raise UserError(
            f"{source}: has no span outside the test split, so there is nothing to learn from. "
            "Name a domain with spans (--domain), or a file of annotations (--data)."
        )
    # A file in another scheme of labels gets none of the codebook's.
    if not labels.isdisjoint(domain.codebook.span_labels):
        labels.update(domain.codebook.span_labels)
    if len(labels) > MOST_LABELS:
        raise UserError(f"{source}: has over {MOST_LABELS} labels, the limit. Merge some.")
    training, validation = hold_out_validation(notes, seed, by_document=by_document)
    for name, part in (("training", training), ("validation", validation)):
        if not _labels(part):
            other = ", or try another --seed" if by_document else ""
            raise UserError(
                f"{source}: is too small to split, since no span falls in the {name} part. "
                f"Label the notes of more patients{other}."
            )
    partial = [note.where.removeprefix(f"{source}, ") for note in notes if note.unscored]
    wording = "In {} with unscored fields, a mention with no span is learnt as none"
    remarks = [*remarks, *left_out, *remark(wording, partial, "note")]
    if not by_document:
        remarks.append("The file marks no documents, so its last fifth is for validation.")
    if unseen := sorted(labels - _labels(training)):
        names = listed(list(map(printable, unseen)))
        remarks.append(f"No training note has these labels: {names}.")
    return TrainingData(training, validation, sorted(labels), remarks, by_document)
