"""A board: the results that were asked the same notes, ranked and tested against the top one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.report.table import Line, PaperTable
from cartella.benchmark.result import EvaluationScope, Result
from cartella.benchmark.timing import SAMPLE_SIZE, Batching
from cartella.files.wording import counted, listed
from cartella.models.hardware import comparable
from cartella.scoring.agreement import Agreement, agreement, both_labelled
from cartella.scoring.cells import unlabelled_cells
from cartella.scoring.free_text import LEAST_TEXT_PRECISION, OVERALL_F1, TEXT_F1, TYPED_F1
from cartella.scoring.scorecard import Scorecard
from cartella.scoring.statistics.bootstrap import Estimate, Floats
from cartella.scoring.statistics.paired import (
    AgainstBest,
    Comparison,
    PowerAnalysis,
    against_best,
    compare,
    power_analysis,
)
from cartella.scoring.tasks import applied_name
from cartella.study.options import DEFAULT_SAMPLING, format_options
from cartella.study.roster import RULES, RULES_PROMPT
from cartella.systems.answer import Answer
from cartella.systems.learned.options import LORA
from cartella.systems.rules import Rules
from cartella.systems.trained.store import TrainedCard

# Shown beside the headline wherever the codebook has them.
ALWAYS_SHOWN = ("mentioned_f1", "record_f1", TEXT_F1)
BUILT_IN = re.compile(
    "(word|foef|exact|norm|mentioned|record|text|overall|span)_(accuracy|precision|recall|f1)"
    "|text_f1_.+|bleu_[1-4]"
)


@dataclass(frozen=True, eq=False)
class RankedRow:
    """A configuration or a baseline on a board, with its rank and its test against the top row."""

    result: Result
    headline: Estimate
    applied: Estimate
    merit: tuple[float, float]
    """What a choice goes by: its headline as applied, and then its free text."""
    rank: int | None
    """None for a baseline. Rows that are equal in the headline and in free text share a rank."""
    misses: list[str]
    timed_alike: bool
    """Whether its timings all come from the board's hardware, and so can be ranked."""
    earlier_digest: bool
    against_best: AgainstBest
    has_best: bool
    """Whether the board's top row is significantly ahead of the empty and copy baselines."""

    @property
    def name(self) -> str:
        """Its name as `freeze` gives it. The rules get their prompt's name even as a baseline."""
        return f"{RULES.id}/{RULES_PROMPT}" if self.result.by_rules else self.result.name

    @property
    def seconds(self) -> float | None:
        """Its time per note, or None if that was measured on other hardware."""
        return self.result.timing.per_note.value if self.timed_alike else None

    @property
    def verdict(self) -> str:
        if self.result.setup is None:
            return "baseline"
        if self.result.unanswered:
            return "incomplete"
        return "misses" if self.misses else "meets"

    @property
    def place(self) -> str:
        """How it stands against the top configuration. Only a baseline can be ahead of that."""
        test = self.against_best
        if self.rank != 1 and self.result.unanswered:
            return "unjudged"
        if self.rank != 1 and not test.tied and (test.difference.value or 0) <= 0:
            return "behind"
        if self.rank and self.result.grades.wrong_text:
            return "wrong_text"
        if self.rank == 1:
            return "best" if self.has_best else "unproven"
        return "tied" if test.tied else "ahead"

    @property
    def mark(self) -> str:
        """Its place as a reader sees it: "top", since the best as given may not be recommended."""
        return "top" if self.place == "best" else self.place.replace("_", " ")


def _rank(evaluation: Evaluation, results: Sequence[Result], hardware: str) -> list[RankedRow]:
    """The results as rows, best first, with the baselines where their scores put them."""

    def value(result: Result) -> float:
        return result.grades.value(evaluation.headline)

    def merit(result: Result, headline: str, text: str) -> tuple[float, float]:
        grades = result.grades
        return evaluation.grader.merit(grades, headline), grades.value(text) if grades.words else 0

    merits = {
        id(result): merit(result, evaluation.headline, TEXT_F1)
        for result in [*evaluation.baselines, *results]
    }

    def order(result: Result) -> tuple[object, ...]:
        score, text = merits[id(result)]
        return -score, bool(result.setup), -text, not result.by_rules, result.model, result.prompt

    by_age = sorted(results, key=lambda result: result.finished)
    digests = {result.model: result.setup.installed.digest for result in by_age if result.setup}
    rules_ran = any(result.by_rules for result in results)
    baselines = evaluation.floors if rules_ran else evaluation.baselines
    ordered = sorted([*baselines, *results], key=order)
    best = next(position for position, result in enumerate(ordered) if result.setup)
    tests = against_best(result_sums(evaluation, ordered, evaluation.headline), best)
    has_best = all(
        value(result) < value(ordered[best]) and not test.tied
        for result, test in zip(ordered, tests, strict=True)
        if result.setup is None and not result.by_rules
    )
    rows = []
    for result, test in zip(ordered, tests, strict=True):
        setup = result.setup
        ahead = sum(merits[id(other)] > merits[id(result)] for other in results)
        row = RankedRow(
            result=result,
            headline=result.grades.estimates[evaluation.headline],
            applied=result.grades.estimates[evaluation.applied],
            merit=merit(result, evaluation.applied, applied_name(TEXT_F1)),
            rank=ahead + 1 if setup else None,
            misses=evaluation.misses(result) if setup else [],
            timed_alike=set(map(comparable, result.timing.hardware)) <= {comparable(hardware)},
            earlier_digest=bool(setup and setup.installed.digest != digests[result.model]),
            against_best=test,
            has_best=has_best,
        )
        rows.append(row)
    return rows


def result_sums(evaluation: Evaluation, results: Sequence[Result], metric: str) -> Floats:
    """One metric's counts for each result, summed by cluster."""
    counts = [result.grades.counts[metric] for result in results]
    # A baseline is asked once, since it always answers the same.
    answers = len(evaluation.notes) * evaluation.scope.repeats
    return evaluation.sums([column * (answers // len(column)) for column in counts])


@dataclass(frozen=True)
class AnnotatorSummary:
    ceiling: Agreement | None
    cautions: list[str]

    @property
    def ceiling_line(self) -> str:
        if not (ceiling := self.ceiling):
            return ""
        score = f"{ceiling.headline} {ceiling.score} on the {counted(ceiling.notes, 'note')}"
        return f"Two annotators agree at {score} that both labelled unaided."

    @property
    def tables(self) -> list[PaperTable]:
        if not self.ceiling:
            return []
        lines: list[Line] = [
            {
                "field": field.field,
                "notes": field.notes,
                "filled by either": field.filled,
                "differing": field.differing,
                "kappa": field.kappa,
                "F1": field.f1,
            }
            for field in self.ceiling.fields
            if field.filled
        ]
        caption = (
            "On the notes that both labelled unaided, before any difference was settled. Cohen's "
            "kappa takes each normalised value, and the empty cell, for a category; F1 leaves out "
            "the cells that both left empty."
        )
        return [PaperTable("agreement", "Agreement between two annotators", caption, [lines])]


def _summarise_annotators(evaluation: Evaluation) -> AnnotatorSummary:
    """Summarise the whole split, since the scored notes lack those with unsettled labels."""
    task = evaluation.scope.task
    split = [note for note in evaluation.domain.gold if note.split == evaluation.scope.split]
    pairs = both_labelled(split, task)
    aided = Counter(filter(None, (note.labelling.suggested.get(task) for note in evaluation.notes)))
    cautions = [
        f"{counted(count, 'note')} had the suggestions of {system} on the annotator's screen, "
        "which flatters that system here."
        for system, count in aided.items()
    ]
    if unsettled := sum(task in note.labelling.unsettled for note in split):
        cautions.append(
            f"In {counted(unsettled, 'note')}, the annotators differ and nobody has settled it. "
            "Those labels are not scored, and they are likely the hard ones."
        )
    ceiling = agreement(evaluation.study, evaluation.domain, task, pairs) if pairs else None
    return AnnotatorSummary(ceiling, cautions)


@dataclass(frozen=True, eq=False)
class Board:
    """One table of the leaderboard, with all that the report says of it."""

    evaluation: Evaluation
    results: list[Result]
    dropped: Sequence[tuple[str, str]] = ()
    """The models and prompts that a race on these notes dropped, and that have no result."""
    outdated: Sequence[Result] = ()
    """Results that were left out, since their prompt, options or notes have changed."""

    @property
    def scope(self) -> EvaluationScope:
        return self.evaluation.scope

    @property
    def scorecard(self) -> Scorecard:
        return self.evaluation.grader.scorecard

    @property
    def notes(self) -> int:
        return len(self.evaluation.notes)

    @property
    def smoke(self) -> bool:
        """Whether it has only a sample of the split's notes."""
        return self.notes < self.evaluation.available

    @property
    def title(self) -> str:
        scope = self.scope
        parts = [scope.domain, f"{self.notes} {scope.split} note{'' if self.notes == 1 else 's'}"]
        if scope.unseen_by:
            parts.append(f"unseen by {' and '.join(scope.unseen_by)}")
        if scope.repeats > 1:
            parts.append(f"{scope.repeats} repeats")
        if scope.sampling != DEFAULT_SAMPLING:
            parts.append(f"{scope.sampling} sampling")
        return ", ".join(parts)

    @property
    def slug(self) -> str:
        """The start of the names of the board's files."""
        scope = self.scope
        parts = [scope.domain, scope.task, scope.split]
        parts += [f"unseen-by-{name}" for name in scope.unseen_by]
        parts += option_words(self.notes if self.smoke else None, scope.sampling, scope.repeats)
        return "-".join(parts)

    @property
    def clusters(self) -> int:
        return max(self.evaluation.grader.clusters) + 1

    @property
    def full_command(self) -> str:
        """The command that runs this board on all its notes."""
        split = None if self.scope.split == "dev" else self.scope.split
        taggers = "".join(f" --model {system.tag}" for system in self.evaluation.taught)
        return f"pytest benchmarks{format_options(domain=self.scope.domain, split=split)}{taggers}"

    @property
    def gold_files(self) -> list[str]:
        root = self.evaluation.study.root
        return [path.relative_to(root).as_posix() for path in self.evaluation.domain.gold_files]

    @property
    def synthetic(self) -> bool:
        return any(note.synthetic for note in self.evaluation.notes)

    @cached_property
    def annotators(self) -> AnnotatorSummary:
        return _summarise_annotators(self.evaluation)

    @cached_property
    def hardware(self) -> str:
        """The hardware that most rows were wholly timed on."""
        used = (result.timing.hardware for result in self.results)
        counts = Counter(names[0] for names in used if len(names) == 1)
        return counts.most_common(1)[0][0] if counts else ""

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric as given but the headline, the scorecard's `columns` first."""
        names = [name for result in self.results for name in result.grades.estimates]
        first = [name for name in ALWAYS_SHOWN if name in names]
        ordered = dict.fromkeys([*first, *self.scorecard.columns, *names])
        left_out = self.evaluation.headline, *self.evaluation.audited
        return [name for name in ordered if name not in left_out]

    @property
    def shown_metrics(self) -> list[str]:
        """The headline, any of `ALWAYS_SHOWN`, the scorecard's `columns`, and any cosines."""
        always = [name for name in self.metrics if name in ALWAYS_SHOWN]
        names = [self.scorecard.headline, *always, *self.scorecard.columns, *self.cosines]
        return list(dict.fromkeys(names))

    @property
    def taggers(self) -> dict[str, TrainedCard]:
        results = [row.result for row in self.ranked if row.result.tagger]
        return {result.model: self.evaluation.trained(result.tagger).card for result in results}

    @property
    def learned(self) -> dict[str, TrainedCard]:
        results = [
            row.result for row in self.ranked if row.result.trained and not row.result.tagger
        ]
        return {result.model: self.evaluation.trained(result.trained).card for result in results}

    @property
    def fine_tuned(self) -> list[Result]:
        """The results of the language models that `cartella learn` trained."""
        names = [name for name, card in self.learned.items() if card.kind == LORA]
        return [result for result in self.results if result.model in names]

    @property
    def own_metrics(self) -> list[str]:
        """The metrics that the study's scorecard defines itself."""
        names = [self.scorecard.headline, *self.metrics]
        return [name for name in names if not (BUILT_IN.fullmatch(name) or name in self.cosines)]

    @property
    def cosines(self) -> dict[str, str]:
        """The encoder behind each cosine column."""
        return {
            f"cosine_{name}": model
            for result in self.results
            for name, model in result.encoders.items()
        }

    @cached_property
    def rows(self) -> list[RankedRow]:
        return _rank(self.evaluation, self.results, self.hardware)

    @property
    def rules(self) -> RankedRow:
        return next(row for row in self.rows if row.result.by_rules)

    def answers(self, row: RankedRow) -> Sequence[Answer]:
        """The answers of a configuration or of the rules, for each note and repeat."""
        if row.result.setup:
            return self.evaluation.answers(row.result)
        rules = Rules(self.scope.task, self.evaluation.lexer)
        return [rules.read(note.text) for note in self.evaluation.notes] * self.scope.repeats

    @cached_property
    def against_rules(self) -> dict[RankedRow, Comparison]:
        """Each configuration as applied, minus the rules."""
        rows = [row for row in self.ranked if row is not self.rules]
        results = [row.result for row in (self.rules, *rows)]
        sums = result_sums(self.evaluation, results, self.evaluation.applied)
        return dict(zip(rows, compare(sums[:, [0] * len(rows)], sums[:, 1:]), strict=True))

    @cached_property
    def ranked(self) -> list[RankedRow]:
        return [row for row in self.rows if row.rank]

    @property
    def complete(self) -> list[RankedRow]:
        """The ranked rows of which the server lost no note."""
        return [row for row in self.ranked if not row.result.unanswered]

    @property
    def contenders(self) -> list[RankedRow]:
        """The ranked rows, and the rules even where they are only a baseline."""
        return [row for row in self.rows if row.rank or row.result.by_rules]

    @property
    def tied(self) -> list[RankedRow]:
        """The top row, and those that cannot be told from it."""
        return [row for row in self.ranked if row.rank == 1 or row.place == "tied"]

    @property
    def label_notices(self) -> list[str]:
        """Sentences on the fields that the gold has no labels for."""
        notices = []
        if unscored := ", ".join(self.evaluation.unscored):
            notices.append(f"Not scored, with no labels in the gold: {unscored}.")
        # The notes on this board may lack a rare field by chance.
        filled = {name for note in self.evaluation.domain.gold for name in note.fields or {}}
        top = self.ranked[0].result.grades
        codebook = self.evaluation.domain.codebook
        if empty := [name for name in top.never_filled if name in codebook.fields.keys() - filled]:
            notices.append(
                f"The gold never fills {', '.join(empty)}, so each answer there counts as "
                'invented. Label the field, or list it under "unscored" in each note.'
            )
        unlabelled = unlabelled_cells(self.evaluation.domain.gold, codebook)
        if empty := [name for name in unlabelled if name in top.never_filled]:
            notices.append(
                f"No gold record fills {', '.join(empty)}, so each answer there counts as "
                "invented. Label it, or take it out of the list's fields."
            )
        return notices

    @property
    def text_notices(self) -> list[str]:
        """Sentences on how free text bears on the ranks."""
        notices, headline = [], self.evaluation.headline
        if headline == OVERALL_F1:
            notices.append(
                f"The headline is {OVERALL_F1}, since {TYPED_F1} leaves out free text. "
                "A free text counts as one value, as right as its words overlap the gold's."
            )
        if wrong := [row.name for row in self.ranked if row.result.grades.wrong_text]:
            notice = (
                f"Wrong free text, with under {100 * LEAST_TEXT_PRECISION:g} in 100 of its words "
                f"in the gold's: {listed(wrong, 3)}."
            )
            if headline == TYPED_F1:
                notice += f" {TYPED_F1} does not show it, so such a row is ranked by {OVERALL_F1}."
            notices.append(notice)
        return notices

    @property
    def batched(self) -> dict[str, Batching]:
        """By name, the configurations whose notes went several at a time."""
        timings = ((row.name, row.result.timing) for row in self.ranked)
        return {name: timing.batching for name, timing in timings if timing.batching}

    @property
    def timing_notices(self) -> list[str]:
        """Sentences on the times that are missing, and on what batching did."""
        notices = []
        if busy := [row.name for row in self.ranked if row.result.timing.busy]:
            notices.append(
                f"No time is given for {listed(busy, 3)}: other work slowed the machine. "
                f"The next run on a quiet machine times up to {SAMPLE_SIZE} notes of each again."
            )
        if batched := self.batched:
            slots = max(batching.slots for batching in batched.values())
            notices.append(
                f"In {counted(len(batched), 'case')}, up to {SAMPLE_SIZE} notes were timed alone, "
                f"and the rest went {slots} at a time. {_batching_effect(batched)}".rstrip()
            )
        return notices

    @property
    def remarks(self) -> list[str]:
        """Sentences on what the ranks alone would hide."""
        return [remark for remark in (self._against_floors(), self._rules_lead()) if remark]

    def _against_floors(self) -> str:
        first = self.ranked[0]
        if first.has_best:
            return ""
        floors = [row for row in self.rows if not row.rank and row is not self.rules]
        floor = max(
            (row for row in floors if row.place != "behind"),
            key=lambda row: (row.headline.value or 0, row.result.model == "empty"),
        )
        answer = "the empty answer" if floor.result.model == "empty" else "a copy of the note"
        if (first.headline.value or 0) <= (floor.headline.value or 0):
            return f"Nothing that was run beat {answer}."
        return f"These notes are too few to tell {first.result.name} from {answer}."

    def _rules_lead(self) -> str:
        rival = next((row for row in self.ranked if row is not self.rules), None)
        score = self.rules.headline.value
        if not (rival and score) or score < (self.rows[0].headline.value or 0):
            return ""
        other = rival.headline.value or 0
        return (
            f"The rules {'lead' if score > other else 'share the lead'}, with no model: "
            f"{self.evaluation.headline} {score:.3f}, against {other:.3f} for {rival.result.name}."
        )

    @property
    def comparisons(self) -> int:
        return len(self.rows) - 1

    @cached_property
    def power_analysis(self) -> PowerAnalysis | None:
        """What these notes can detect. None with one row: the noise is measured between two."""
        results = [row.result for row in self.ranked]
        if len(results) < 2:
            return None
        sums = result_sums(self.evaluation, results, self.evaluation.headline)
        return power_analysis(sums, self.notes)

    @cached_property
    def front(self) -> list[RankedRow]:
        """The Pareto front, quickest first: no other row is both as good and as quick."""
        timed = [row for row in self.complete if row.seconds]
        front: list[RankedRow] = []
        for row in sorted(timed, key=lambda row: (row.seconds, row.rank)):
            if not front or (row.rank or 0) < (front[-1].rank or 0):
                front.append(row)
        return front


def _batching_effect(batched: dict[str, Batching]) -> str:
    compared = sum(batching.compared for batching in batched.values())
    if not (changed := {name: each.changed for name, each in batched.items() if each.changed}):
        return f"Batching changed none of the {compared} replies compared." if compared else ""
    return (
        f"Batching changed {sum(changed.values())} of the {compared} replies compared, in "
        f"{listed(list(changed), 3)}, so another run may score differently. "
        "--jobs 1 avoids that for new replies."
    )


def option_words(limit: int | None, sampling: str, repeats: int) -> list[str]:
    """The options that are not the defaults, as words for the name of a file or folder."""
    words = [] if limit is None else [f"{limit}-notes"]
    if sampling != DEFAULT_SAMPLING:
        words.append(f"{sampling}-sampling")
    if repeats > 1:
        words.append(f"{repeats}-repeats")
    return words
