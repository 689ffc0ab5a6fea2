"""A board: the results that were asked the same notes, ranked and tested against their best."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cartella.report.annotators import Annotators, annotators
from cartella.run.exam import Exam
from cartella.run.result import Result, Scope
from cartella.scoring.scorecard import Scorecard
from cartella.statistics.bootstrap import Estimate, Floats
from cartella.statistics.paired import Comparison, compare
from cartella.statistics.ranking import Resolution, Standing, resolution, standings
from cartella.study.names import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.roster import TAGGER
from cartella.taggers.saved import Card

MENTIONED = "mentioned_f1"
BUILT_IN = re.compile(
    "(word|foef|exact|norm|mentioned|span)_(accuracy|precision|recall|f1)|bleu_[1-4]"
)


@dataclass(frozen=True, eq=False)
class Row:
    result: Result
    headline: Estimate
    applied: Estimate
    rank: int | None
    """None for a baseline. Equal values share a rank."""
    misses: list[str]
    verdict: str
    timed_alike: bool
    """Whether its timings all come from the board's hardware, and so can be ranked."""
    earlier_digest: bool
    standing: Standing

    @property
    def seconds(self) -> float | None:
        """Per note, where it can be ranked."""
        return self.result.timing.per_note.value if self.timed_alike else None

    @property
    def place(self) -> str:
        """Against the best model and prompt. Only a baseline can be ahead of that."""
        if self.rank == 1:
            return "best"
        if self.result.unanswered:
            return "unjudged"
        if self.standing.tied:
            return "tied"
        return "ahead" if (self.standing.difference.value or 0) > 0 else "behind"


@dataclass(frozen=True, eq=False)
class Board:
    exam: Exam
    results: list[Result]
    dropped: Sequence[tuple[str, str]] = ()
    """The models and prompts that a race on these notes dropped, and that have no result."""

    @property
    def scope(self) -> Scope:
        return self.exam.scope

    @property
    def scorecard(self) -> Scorecard:
        return self.exam.grader.scorecard

    @property
    def notes(self) -> int:
        return len(self.exam.notes)

    @property
    def smoke(self) -> bool:
        return self.notes < self.exam.available

    @property
    def title(self) -> str:
        scope = self.scope
        parts = [scope.domain, f"{self.notes} {scope.split} note{'s' * (self.notes != 1)}"]
        parts += [f"unseen by {' and '.join(scope.unseen_by)}"] * bool(scope.unseen_by)
        parts += [f"{scope.repeats} repeats"] * (scope.repeats > 1)
        parts += [f"{scope.sampling} sampling"] * (scope.sampling != DEFAULT_SAMPLING)
        return ", ".join(parts)

    @property
    def slug(self) -> str:
        """Names the board's files."""
        scope = self.scope
        parts = [scope.domain, scope.task, scope.split]
        parts += [f"unseen-by-{name}" for name in scope.unseen_by]
        parts += [f"{self.notes}-notes"] * self.smoke
        parts += [f"{scope.sampling}-sampling"] * (scope.sampling != DEFAULT_SAMPLING)
        parts += [f"{scope.repeats}-repeats"] * (scope.repeats > 1)
        return "-".join(parts)

    @property
    def clusters(self) -> int:
        return max(self.exam.grader.clusters) + 1

    @property
    def full_command(self) -> str:
        words = ["pytest benchmarks"]
        words += [f"--domain {self.scope.domain}"] * (self.scope.domain != DEFAULT_DOMAIN)
        words += [f"--split {self.scope.split}"] * (self.scope.split != "dev")
        words += [f"--model {TAGGER}:{name}" for name in self.scope.unseen_by]
        return " ".join(words)

    @property
    def gold_files(self) -> list[str]:
        root = self.exam.study.root
        return [path.relative_to(root).as_posix() for path in self.exam.domain.gold_files]

    @property
    def synthetic(self) -> bool:
        return any(note.synthetic for note in self.exam.notes)

    @cached_property
    def annotators(self) -> Annotators:
        return annotators(self.exam)

    @cached_property
    def hardware(self) -> str:
        """The hardware that most rows were wholly timed on."""
        alone = [one.timing.hardware for one in self.results if len(one.timing.hardware) == 1]
        return Counter(only for (only,) in alone).most_common(1)[0][0] if alone else ""

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric as given but the headline, the scorecard's `columns` first."""
        names = [name for one in self.results for name in one.grades.estimates]
        ordered = dict.fromkeys(
            [*[MENTIONED] * (MENTIONED in names), *self.scorecard.columns, *names]
        )
        return [one for one in ordered if one not in (self.exam.headline, *self.exam.audited)]

    @property
    def shown_metrics(self) -> list[str]:
        """The headline, any F1 on mentioned fields, the scorecard's `columns`, and any cosines."""
        mentioned = [name for name in self.metrics if name == MENTIONED]
        names = [self.scorecard.headline, *mentioned, *self.scorecard.columns, *self.cosines]
        return list(dict.fromkeys(names))

    @property
    def taggers(self) -> dict[str, Card]:
        results = [row.result for row in self.ranked if row.result.tagger]
        return {one.model: self.exam.tagger(one.tagger).card for one in results}

    @property
    def own_metrics(self) -> list[str]:
        """Those that the study's scorecard defines."""
        names = [self.scorecard.headline, *self.metrics]
        return [name for name in names if not (BUILT_IN.fullmatch(name) or name in self.cosines)]

    @property
    def cosines(self) -> dict[str, str]:
        """The encoder behind each cosine column."""
        return {f"cosine_{k}": model for one in self.results for k, model in one.encoders.items()}

    @cached_property
    def rows(self) -> list[Row]:
        """Best first, with the baselines where their scores put them."""

        def value(result: Result) -> float:
            return result.grades.estimates[self.scorecard.headline].value or 0

        by_age = sorted(self.results, key=lambda one: one.finished)
        newest = {one.model: one.setup.installed.digest for one in by_age if one.setup}
        run = {one.model for one in self.results if one.by_rules}
        everyone = sorted(
            [*(one for one in self.exam.baselines if one.model not in run), *self.results],
            key=lambda one: (-value(one), bool(one.setup), one.model, one.prompt),
        )
        best = next(position for position, one in enumerate(everyone) if one.setup)
        rows = []
        for one, standing in zip(everyone, standings(self._sums(everyone), best), strict=True):
            misses = self.exam.misses(one) if one.setup else []
            ahead = sum(value(other) > value(one) for other in self.results)
            rows.append(
                Row(
                    result=one,
                    headline=one.grades.estimates[self.scorecard.headline],
                    applied=one.grades.estimates[self.exam.applied],
                    rank=ahead + 1 if one.setup else None,
                    misses=misses,
                    verdict=_verdict(one, misses),
                    timed_alike=one.timing.hardware in ([], [self.hardware]),
                    earlier_digest=bool(
                        one.setup and one.setup.installed.digest != newest[one.model]
                    ),
                    standing=standing,
                )
            )
        return rows

    @property
    def rules(self) -> Row:
        return next(row for row in self.rows if row.result.by_rules)

    @cached_property
    def against_rules(self) -> dict[Row, Comparison]:
        """Each configuration as applied, minus the rules."""
        rows = [row for row in self.ranked if row is not self.rules]
        sums = self._sums([row.result for row in (self.rules, *rows)], self.exam.applied)
        return dict(zip(rows, compare(sums[:, [0] * len(rows)], sums[:, 1:]), strict=True))

    def _sums(self, results: Sequence[Result], metric: str = "") -> Floats:
        counts = [one.grades.counts[metric or self.exam.headline] for one in results]
        # A baseline is asked once, since it always answers the same.
        answers = self.notes * self.scope.repeats
        return self.exam.sums([one * (answers // len(one)) for one in counts])

    @cached_property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank]

    @property
    def tied(self) -> list[Row]:
        """The best, and those that cannot be told from it."""
        return [row for row in self.ranked if row.place in ("best", "tied")]

    @property
    def comparisons(self) -> int:
        return len(self.rows) - 1

    @cached_property
    def resolution(self) -> Resolution | None:
        return resolution(self._sums([row.result for row in self.ranked]), self.notes)

    @cached_property
    def front(self) -> list[Row]:
        """The Pareto front, quickest first: no other row is both as good and as quick."""
        timed = [row for row in self.ranked if row.seconds and not row.result.unanswered]
        front: list[Row] = []
        for row in sorted(timed, key=lambda row: (row.seconds, row.rank)):
            if not front or (row.rank or 0) < (front[-1].rank or 0):
                front.append(row)
        return front


def _verdict(result: Result, misses: list[str]) -> str:
    if result.setup is None:
        return "baseline"
    if result.unanswered:
        return "incomplete"
    return "misses" if misses else "meets"


def best_of(rows: Sequence[Row]) -> Row:
    """The highest score as applied; of equal scores, the quickest."""
    return min(rows, key=lambda row: (-(row.applied.value or 0), row.seconds or math.inf))
