"""All that scoring does differently for each task: one table of three objects, `SCORING`."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cartella.scoring.cells import ComparedCell, cell_fields, compare_note
from cartella.scoring.counts import NO_CASES, Metric
from cartella.scoring.fields import counts_by_field, states, typed_precision
from cartella.scoring.free_text import (
    OVERALL_F1,
    TEXT_F1,
    TYPED_F1,
    mostly_free_text,
    shared_words,
    text_fields,
    text_metrics,
)
from cartella.scoring.scorecard import Scorecard
from cartella.scoring.spans import NO_SPAN, scored_spans, span_matches, span_metrics
from cartella.scoring.statistics.bootstrap import Ratio
from cartella.scoring.words import numbers_intact, word_counts, word_metrics
from cartella.study.codebook import Codebook
from cartella.study.gold.notes import Note
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

COMMON_AUDIT = ("unflagged_share", "unflagged_precision", "model_decided")


@dataclass(frozen=True, repr=False)
class Mismatch:
    """A cell or span on which an answer and the gold differ, for a person to go through."""

    note: Note
    name: str
    """A field, a list's cell such as `farmaci.dose`, or a span's label."""
    kind: str
    gold: str
    given: str
    record: str = ""
    """For a list's cell, the values of its record: the gold's, or else the answer's."""


@dataclass(frozen=True)
class ErrorCounts:
    """One answer's errors, counted plainly: a wrong value or span is not missed as well."""

    wrong: Ratio
    missed: Ratio
    by_part: dict[str, Ratio]
    """The errors and the examples of each field or label."""


def applied_name(headline: str) -> str:
    return f"applied_{headline}"


class TaskScoring(ABC):
    """How a task's answers are scored, beyond the metrics of its scorecard."""

    audited: tuple[str, ...] = ()
    """The names of the ratios that `audited_ratios` returns."""
    has_cosines = False
    pools_precision = True
    """Whether its precision is a share of all that was given, rather than a mean over notes."""

    def fitted(self, scorecard: Scorecard, codebook: Codebook) -> Scorecard:
        """The study's scorecard, which all its domains share, as it holds for this codebook."""
        return scorecard

    def added_metrics(self, codebook: Codebook) -> list[Metric]:
        """The metrics that this codebook gets, whatever the scorecard lists."""
        return []

    def also_applied(self, codebook: Codebook) -> list[str]:
        """The metrics, beyond the headline, that are reported as applied too."""
        return []

    def audit(self, note: Note, answer: Answer, codebook: Codebook) -> dict[str, Ratio]:
        """Measure what the checks make of an answer: what they leave, its flags, its evidence."""
        precision = self.precision(note, answer.applied, codebook)
        unflagged = not (answer.failed or answer.flags)
        common = (unflagged, 1), precision if unflagged else NO_CASES, answer.by_model or NO_CASES
        ratios = [*self.audited_ratios(note, answer, precision), *common]
        named = zip([*self.audited, *COMMON_AUDIT], ratios, strict=True)
        return {name: (float(part), float(whole)) for name, (part, whole) in named}

    def audited_ratios(self, note: Note, answer: Answer, applied_precision: Ratio) -> list[Ratio]:
        return []

    @abstractmethod
    def precision(self, note: Note, answer: Answer, codebook: Codebook) -> Ratio: ...

    @abstractmethod
    def errors(self, note: Note, answer: Answer, codebook: Codebook) -> ErrorCounts: ...

    def fixed_parts(self, codebook: Codebook) -> list[str]:
        """The fields whose errors are reported even if no note has them."""
        return []

    def breakdown(self, pairs: Sequence[tuple[Note, Answer]], codebook: Codebook) -> dict[str, Any]:
        """The parts of `Grades` that count the answers by field, or by label."""
        return {}

    def mismatches(self, note: Note, answer: Answer, codebook: Codebook) -> list[Mismatch]:
        return []


class CorrectionScoring(TaskScoring):
    audited = ("applied_numbers_intact", "numbers_intact")
    has_cosines, pools_precision = True, False

    def audited_ratios(self, note: Note, answer: Answer, applied_precision: Ratio) -> list[Ratio]:
        return [numbers_intact(note, answer.applied), numbers_intact(note, answer)]

    def precision(self, note: Note, answer: Answer, codebook: Codebook) -> Ratio:
        return word_metrics(note, answer, codebook)["word_precision"], 1

    def errors(self, note: Note, answer: Answer, codebook: Codebook) -> ErrorCounts:
        words = word_counts(answer.corrected, note.corrected or "")
        return ErrorCounts((words.fp, words.tp + words.fp), (words.fn, words.tp + words.fn), {})


class ExtractionScoring(TaskScoring):
    audited = ("applied_precision", "without_evidence")

    def fitted(self, scorecard: Scorecard, codebook: Codebook) -> Scorecard:
        """Where `norm_f1` would leave out most of the fields, `overall_f1` takes its place."""
        if scorecard.headline != TYPED_F1 or not mostly_free_text(codebook):
            return scorecard
        at_least, columns = dict(scorecard.at_least), [TYPED_F1, *scorecard.columns]
        if TYPED_F1 in at_least:
            at_least.setdefault(OVERALL_F1, at_least[TYPED_F1])
        if not any(field.normalised for field in cell_fields(codebook).values()):
            at_least = {name: at_least[name] for name in at_least if not name.startswith("norm_")}
            columns = [name for name in columns if not name.startswith("norm_")]
        changes = {"headline": OVERALL_F1, "at_least": at_least, "columns": columns}
        return scorecard.model_copy(update=changes)

    def added_metrics(self, codebook: Codebook) -> list[Metric]:
        return [text_metrics] if text_fields(codebook) else []

    def also_applied(self, codebook: Codebook) -> list[str]:
        return [TEXT_F1] if text_fields(codebook) else []

    def audited_ratios(self, note: Note, answer: Answer, applied_precision: Ratio) -> list[Ratio]:
        cells = [cell for value in answer.values for cell in value.cells]
        return [applied_precision, (sum(cell.span is None for cell in cells), len(cells))]

    def precision(self, note: Note, answer: Answer, codebook: Codebook) -> Ratio:
        if mostly_free_text(codebook):
            return text_metrics(note, answer, codebook)["overall_precision"]
        return typed_precision(note, answer, codebook)

    def errors(self, note: Note, answer: Answer, codebook: Codebook) -> ErrorCounts:
        counted = set(self.fixed_parts(codebook))
        cells = [
            cell for cell in compare_note(note, answer, codebook).cells if cell.name in counted
        ]
        by_name = defaultdict[str, list[ComparedCell]](list)
        for cell in cells:
            by_name[cell.name].append(cell)
        outcomes = Counter(cell.outcome for cell in cells)
        return ErrorCounts(
            wrong=_error_share([cell for cell in cells if cell.outcome != "missed"]),
            missed=(outcomes["missed"], len(cells) - outcomes["invented"]),
            by_part={name: _error_share(named) for name, named in by_name.items()},
        )

    def fixed_parts(self, codebook: Codebook) -> list[str]:
        with_text = mostly_free_text(codebook)
        return [
            name
            for name, field in cell_fields(codebook).items()
            if field.normalised or (with_text and field.kind.free_text)
        ]

    def breakdown(self, pairs: Sequence[tuple[Note, Answer]], codebook: Codebook) -> dict[str, Any]:
        values = [(note, answer.texts) for note, answer in pairs]
        texts: dict[str, list[ComparedCell]] = {name: [] for name in text_fields(codebook)}
        for note, answer in pairs if texts else ():
            for cell in compare_note(note, answer, codebook).cells:
                if cell.name in texts:
                    texts[cell.name].append(cell)
        return {
            "fields": counts_by_field(pairs, codebook),
            "states": states(values, codebook),
            "words": {name: shared_words(cells) for name, cells in texts.items()},
        }

    def mismatches(self, note: Note, answer: Answer, codebook: Codebook) -> list[Mismatch]:
        compared, counted = compare_note(note, answer, codebook), set(self.fixed_parts(codebook))
        records: dict[int, str] = {}
        for record in (record for listed in compared.lists.values() for record in listed):
            values = (cell.given if record.gold is None else cell.gold for cell in record.cells)
            # By identity, since two records may have equal cells.
            records |= dict.fromkeys(map(id, record.cells), "; ".join(filter(None, values)))
        return [
            Mismatch(
                note,
                cell.name,
                answer.status if answer.failed else cell.outcome,
                cell.gold,
                cell.given,
                records.get(id(cell), ""),
            )
            for cell in compared.cells
            if cell.name in counted and cell.credit < 1
        ]


def _error_share(cells: Sequence[ComparedCell]) -> Ratio:
    return math.fsum(1 - cell.credit for cell in cells), len(cells)


class NerScoring(TaskScoring):
    def precision(self, note: Note, answer: Answer, codebook: Codebook) -> Ratio:
        return span_metrics(note, answer, codebook)["span_precision"]

    def errors(self, note: Note, answer: Answer, codebook: Codebook) -> ErrorCounts:
        gold, found = scored_spans(note, answer, codebook)
        errors, examples, missed = Counter[str](), Counter[str](), 0
        for match in span_matches([(gold, found)]):
            for label in {match.gold, match.found} - {NO_SPAN}:
                examples[label] += match.count
                if not match.right:
                    errors[label] += match.count
            if match.found == NO_SPAN:
                missed += match.count
        return ErrorCounts(
            wrong=(len(set(found) - set(gold)), len(found)),
            missed=(missed, len(gold)),
            by_part={label: (errors[label], count) for label, count in examples.items()},
        )

    def breakdown(self, pairs: Sequence[tuple[Note, Answer]], codebook: Codebook) -> dict[str, Any]:
        return {"spans": span_matches(scored_spans(*pair, codebook) for pair in pairs)}

    def mismatches(self, note: Note, answer: Answer, codebook: Codebook) -> list[Mismatch]:
        gold, found = map(set, scored_spans(note, answer, codebook))
        mismatches = []
        for span in sorted(gold ^ found):
            text = note.text[span.start : span.end]
            sides = ("missed", text, "") if span in gold else ("invented", "", text)
            mismatches.append(Mismatch(note, span.label, *sides))
        return mismatches


SCORING: dict[Task, TaskScoring] = {
    Task.CORRECTION: CorrectionScoring(),
    Task.EXTRACTION: ExtractionScoring(),
    Task.NER: NerScoring(),
}
