"""Apply a scorecard to answers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cartella.errors import UserError
from cartella.models.chat import Status
from cartella.scoring.counts import NO_CASES, Confusion, Metric
from cartella.scoring.fields import FieldCounts, StateCounts
from cartella.scoring.free_text import OVERALL_F1, TYPED_F1, text_is_wrong
from cartella.scoring.scorecard import load_scorecard, place_of
from cartella.scoring.spans import SpanMatch
from cartella.scoring.statistics.bootstrap import Estimate, Ratio, estimate_scores
from cartella.scoring.tasks import SCORING, applied_name
from cartella.scoring.words import cosine_metric
from cartella.study.codebook import Codebook
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.study.roster import EncoderEntry
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

# Raising either has stored results scored again. The first is for a change to a built-in metric,
# and also outdates the gate's baselines. The second is for intervals and the rest of `Grades`.
DEFINITIONS_VERSION = 1
GRADES_VERSION = 9
# These columns are resampled with the metrics, under names that no metric can have.
FAILED, APPLIED = "\0failed", "\0applied "
# So few values in a field that the gold never fills are mistakes, and no sign of a partial gold.
FEW = 2


@dataclass(frozen=True)
class Grades:
    """The scores of one set of answers. Holds no text and no id."""

    counts: dict[str, list[Ratio]]
    estimates: dict[str, Estimate]
    statuses: list[str]
    failure_rate: Estimate
    fields: dict[str, FieldCounts] = field(default_factory=dict)
    """Every field of the codebook, and each cell of a list, such as `farmaci.dose`."""
    states: dict[str, StateCounts] = field(default_factory=dict)
    spans: list[SpanMatch] = field(default_factory=list)
    applied: dict[str, Estimate] = field(default_factory=dict)
    """The metrics that the scorecard requires, on what the checks leave of the answers."""
    words: dict[str, Confusion] = field(default_factory=dict)
    """How the words of each free text overlap the gold's."""

    def value(self, metric: str) -> float:
        """The metric's observed value. With no cases, it is 0."""
        return self.estimates[metric].value or 0

    @property
    def wrong_text(self) -> bool:
        return bool(self.words) and text_is_wrong(self.counts)

    @property
    def failures(self) -> dict[str, int]:
        return dict(Counter(status for status in self.statuses if status != Status.OK))

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def failure_summary(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in sorted(self.failures.items()))

    @property
    def failed_text(self) -> str:
        return f"{self.failed} failed: {self.failure_summary}" if self.failed else "0 failed"

    @property
    def never_filled(self) -> list[str]:
        """The fields that the answers fill and the gold never does, as if it had no labels."""
        many = {name: tally for name, tally in self.fields.items() if tally.invented > FEW}
        return [name for name in many if many[name] == FieldCounts(invented=many[name].invented)]


class Grader:
    """Scores answers to a fixed list of notes."""

    def __init__(
        self,
        study: Study,
        task: Task,
        codebook: Codebook,
        notes: Sequence[Note],
        encoders: Mapping[str, EncoderEntry],
    ) -> None:
        self.path = study.root / "metrics" / f"{task}.py"
        self._scoring = SCORING[task]
        self.scorecard = self._scoring.fitted(load_scorecard(self.path), codebook)
        self.encoders = study.roster.pick_encoders(self.scorecard.encoders)
        if self._scoring.has_cosines:
            self.encoders |= encoders
        self._codebook, self._notes = codebook, notes
        self.reported_as_applied = list(
            dict.fromkeys([self.scorecard.headline, *self._scoring.also_applied(codebook)])
        )
        self._added = self._scoring.added_metrics(codebook)
        self._metrics: list[Metric] = [
            *self.scorecard.metrics,
            *self._added,
            *(cosine_metric(name, encoder) for name, encoder in self.encoders.items()),
        ]

    @cached_property
    def clusters(self) -> list[int]:
        return clusters(self._notes)

    @property
    def built_in(self) -> bool:
        """Whether every metric is cartella's.

        A study's own metric may read any file, so no hash can show that its old scores still hold.
        """
        modules = (getattr(metric, "__module__", "") for metric in self.scorecard.metrics)
        return all(module.startswith(f"{__package__}.") for module in modules)

    def grade(self, answers: Sequence[Answer], *, audited: bool = False) -> Grades:
        """Score the answers, which follow the notes' order, once for each repeat.

        `audited` adds the scores as applied, and the figures on flags and evidence.
        """
        repeats = len(answers) // len(self._notes)
        pairs = list(zip([*self._notes] * repeats, answers, strict=True))
        required = self.scorecard.required if audited else []
        rows, applied_rows = [], []
        for note, answer in pairs:
            rows.append(row := self._measure(note, answer))
            if audited:
                applied_row = row
                if answer.checked:
                    wanted = [*required, *self.reported_as_applied]
                    applied_row = self._measure(note, answer.applied, wanted)
                applied_rows.append(applied_row)
                for name in self.reported_as_applied:
                    row[applied_name(name)] = applied_row.get(name, NO_CASES)
                row |= self._scoring.audit(note, answer, self._codebook)
        names = dict.fromkeys(name for row in rows for name in row)
        counts = {name: [row.get(name, (0, 0)) for row in rows] for name in names}
        columns = counts | {
            APPLIED + name: [row.get(name, NO_CASES) for row in applied_rows] for name in required
        }
        columns[FAILED] = [(float(answer.failed), 1.0) for answer in answers]
        # The repeats of a note share its cluster: they are not new evidence about other notes.
        estimates = estimate_scores(columns, self.clusters * repeats)
        applied = {name: estimates.pop(APPLIED + name) for name in required}
        failure_rate, statuses = estimates.pop(FAILED), [str(answer.status) for answer in answers]
        parts = self._scoring.breakdown(pairs, self._codebook)
        return Grades(counts, estimates, statuses, failure_rate, applied=applied, **parts)

    def applied(self, note: Note, answer: Answer) -> Ratio:
        """The headline's counts for one note, on what the checks leave of its answer."""
        headline = self.scorecard.headline
        return self._measure(note, answer.applied, [headline]).get(headline, NO_CASES)

    def merit(self, grades: Grades, metric: str) -> float:
        """What ranks and choices go by: the headline, as given or as applied.

        `norm_f1` leaves free text out, so wrong text would cost nothing. Such answers get no more
        than their `overall_f1`.
        """
        if self.scorecard.headline == TYPED_F1 and grades.wrong_text:
            return min(grades.value(metric), grades.value(OVERALL_F1))
        return grades.value(metric)

    def merit_counts(self, pairs: Sequence[tuple[Note, Answer]]) -> list[Ratio]:
        """Each note's counts for a race, which like `merit` charges for wrong free text."""
        if self.scorecard.headline == TYPED_F1 and self._added:
            rows = [self._measure(*pair, [OVERALL_F1]) for pair in pairs]
            counts = {name: [row.get(name, NO_CASES) for row in rows] for name in rows[0]}
            if text_is_wrong(counts):
                return counts[OVERALL_F1]
        return [self.applied(*pair) for pair in pairs]

    def _measure(self, note: Note, answer: Answer, wanted: Sequence[str] = ()) -> dict[str, Ratio]:
        """One answer's counts. It stops once it has those `wanted`: a later metric may be slow."""
        row: dict[str, Ratio] = {}
        for metric in self._metrics:
            if wanted and row.keys() >= set(wanted):
                break
            try:
                for name, score in metric(note, answer, self._codebook).items():
                    part, whole = score if isinstance(score, tuple) else (score, 1)
                    # A study's own metric keeps its name.
                    if name not in row or metric not in self._added:
                        row[name] = float(part), float(whole)
            except UserError:
                raise
            except Exception as error:
                # The error's own words may quote the note.
                raise UserError(
                    f"{place_of(error, self.path)}: a metric failed with {type(error).__name__} "
                    f"on {note.where}. It must return {{name: score or (part, whole)}}."
                ) from None
        for name, (part, whole) in row.items():
            if not 0 <= part <= whole < math.inf:
                raise UserError(f"{self.path}: {name} is outside 0..1 on {note.where}.")
        return row
