"""Choose the notes and fields of the study, and count every one that is left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cartella.analysis.downstream.features import is_predictor
from cartella.analysis.downstream.outcomes import Outcomes
from cartella.analysis.downstream.splits import FEWEST_CASES, Labels, class_sizes
from cartella.errors import UserError
from cartella.files.tables.cells import name_key
from cartella.files.wording import counted
from cartella.study.codebook import Codebook
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters, never_scored
from cartella.study.options import Split
from cartella.study.tasks import Task
from cartella.systems.trained.store import TrainedSystem


@dataclass(frozen=True, repr=False)
class DownstreamCohort:
    notes: list[Note]
    """Sorted by id, so that reordering a file changes no split."""
    outcome: Labels
    clusters: list[int]
    left_out: Counter[str]
    """How many notes each reason left out. A note counts under the first that applies."""
    fields: list[str]
    fields_left_out: dict[str, list[str]]


def left_out_text(left_out: Counter[str]) -> str:
    return "; ".join(f"{counted(count, 'note')} {why}" for why, count in left_out.items())


def choose_cohort(
    gold: Sequence[Note],
    codebook: Codebook,
    outcomes: Outcomes,
    split: Split | None,
    tagger: TrainedSystem | None = None,
) -> DownstreamCohort:
    def why_left_out(note: Note) -> str | None:
        if split not in (None, note.split):
            return f"outside the {split} split"
        if note.fields is None or note.unscored >= codebook.fields.keys():
            return "with no labelled fields"
        if tagger and tagger.seen.saw(note):
            return f"that {tagger.tag} learnt from, by text or by patient"
        return outcomes.why_missing.get(note.id)

    reasons = {note.id: why_left_out(note) for note in gold}
    notes = sorted((note for note in gold if not reasons[note.id]), key=lambda note: note.id)
    # Cluster all the gold, since a note that is left out can still tie two others together.
    cluster_of = dict(zip(reasons, clusters(gold), strict=True))
    note_clusters = [cluster_of[note.id] for note in notes]
    outcome = np.array([outcomes.by_id[note.id] for note in notes], dtype=bool)
    left_out = Counter(filter(None, reasons.values()))
    positive, negative = class_sizes(outcome, note_clusters)
    if min(positive, negative) < FEWEST_CASES:
        reasons_text = f"Left out: {left_out_text(left_out)}. " if left_out else ""
        raise UserError(
            f"{outcomes.path}, column {outcomes.column}: a class is too small to split, with "
            f"{positive:,} positive and {negative:,} negative cases. Each needs {FEWEST_CASES}, "
            f"and a patient's notes or a note's copies are one case. {reasons_text}"
            "Add notes of the smaller class, or choose another outcome."
        )
    fields, fields_left_out = _choose_fields(notes, codebook, outcomes.column)
    return DownstreamCohort(notes, outcome, note_clusters, left_out, fields, fields_left_out)


def _choose_fields(
    notes: Sequence[Note], codebook: Codebook, outcome_column: str
) -> tuple[list[str], dict[str, list[str]]]:
    unlabelled = never_scored(notes, codebook, Task.EXTRACTION)
    used: list[str] = []
    left_out: dict[str, list[str]] = {}
    for name, field in codebook.fields.items():
        reasons = {
            "terms and lists, whose values are open": field.kind.found_by in ("term", "records"),
            "names, dates, open codes, joined fields and free text": not is_predictor(field),
            "the outcome itself": name_key(name) == name_key(outcome_column),
            "not labelled in the gold": name in unlabelled,
        }
        if why := next((why for why, applies in reasons.items() if applies), None):
            left_out.setdefault(why, []).append(name)
        else:
            used.append(name)
    if not used:
        raise UserError(
            "no field is left to predict from. The gold must label a number, a condition or a "
            "category of the codebook, other than the outcome."
        )
    return used, left_out
