"""Arrange the store's results into boards, each ranking what was asked the same notes."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

from cartella.errors import UserError
from cartella.run.exam import Exam
from cartella.run.result import Result, Scope
from cartella.scoring.scorecard import Scorecard
from cartella.statistics.bootstrap import Estimate
from cartella.store import Store
from cartella.study.domain import Domain
from cartella.study.folder import DEFAULT_DOMAIN, Study
from cartella.study.roster import DEFAULT_SAMPLING


@dataclass(frozen=True)
class Row:
    result: Result
    headline: Estimate
    rank: int | None
    """None for a baseline. Equal values share a rank."""
    misses: list[str]
    verdict: str
    timed_alike: bool
    """Whether its timings all come from the board's hardware, and so can be ranked."""
    earlier_digest: bool


@dataclass(frozen=True)
class Board:
    exam: Exam
    results: list[Result]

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
        parts += [f"{scope.repeats} repeats"] * (scope.repeats > 1)
        parts += [f"{scope.sampling} sampling"] * (scope.sampling != DEFAULT_SAMPLING)
        return ", ".join(parts)

    @property
    def full_command(self) -> str:
        words = ["pytest benchmarks"]
        words += [f"--domain {self.scope.domain}"] * (self.scope.domain != DEFAULT_DOMAIN)
        words += [f"--split {self.scope.split}"] * (self.scope.split != "dev")
        return " ".join(words)

    @property
    def gold_files(self) -> list[str]:
        root = self.exam.study.root
        return [path.relative_to(root).as_posix() for path in self.exam.domain.gold_files]

    @property
    def synthetic(self) -> bool:
        return any(note.synthetic for note in self.exam.notes)

    @cached_property
    def hardware(self) -> str:
        """The hardware that most rows were wholly timed on."""
        alone = [one.timing.hardware for one in self.results if len(one.timing.hardware) == 1]
        return Counter(only for (only,) in alone).most_common(1)[0][0] if alone else ""

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric but the headline, the scorecard's `columns` first."""
        names = [name for one in self.results for name in one.grades.estimates]
        ordered = dict.fromkeys([*self.scorecard.columns, *names])
        return [name for name in ordered if name != self.scorecard.headline]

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
        everyone = [*self.exam.baselines, *self.results]
        rows = []
        for one in sorted(
            everyone, key=lambda one: (-value(one), bool(one.setup), one.model, one.prompt)
        ):
            misses = self.exam.misses(one) if one.setup else []
            ahead = sum(value(other) > value(one) for other in self.results)
            rows.append(
                Row(
                    result=one,
                    headline=one.grades.estimates[self.scorecard.headline],
                    rank=ahead + 1 if one.setup else None,
                    misses=misses,
                    verdict=_verdict(one, misses),
                    timed_alike=one.timing.hardware == [self.hardware],
                    earlier_digest=bool(
                        one.setup and one.setup.installed.digest != newest[one.model]
                    ),
                )
            )
        return rows

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank]


def _verdict(result: Result, misses: list[str]) -> str:
    if result.setup is None:
        return "baseline"
    if result.unanswered:
        return "incomplete"
    return "misses" if misses else "meets"


def gather(study: Study, store: Store) -> tuple[list[Board], Counter[str]]:
    """The boards, and how many results were left out for each reason."""
    by_scope: defaultdict[Scope, list[Result]] = defaultdict(list)
    for result in map(Result.model_validate_json, store.results()):
        if result.setup:
            by_scope[result.scope].append(result)
    boards: dict[tuple[Scope, str], Board] = {}
    left_out: Counter[str] = Counter()
    domain = cache(study.domain)
    for scope, stored in by_scope.items():
        current, reasons = _current(study, domain, store, scope, stored)
        if current:
            # `--notes 500` of 120 notes is the whole split: the notes themselves tell boards apart.
            key = replace(scope, limit=None), current.exam.data_hash
            boards.setdefault(key, Board(current.exam, [])).results.extend(current.results)
        # A quick try that is wholly outdated, such as the first smoke run, is not missed.
        if current or scope.limit is None:
            left_out.update(reasons)
    return _worth_showing([_newest(one) for one in boards.values()]), left_out


def _current(
    study: Study, domain: Callable[[str], Domain], store: Store, scope: Scope, stored: list[Result]
) -> tuple[Board | None, list[str]]:
    """The results that still hold, and the reason for each that does not."""
    try:
        exam = Exam(study, domain(scope.domain), store, scope, {})
        exam.check([])
    except UserError as error:
        return None, [str(error)] * len(stored)
    results, reasons = [], []
    for one in (one for one in stored if one.prompt in exam.prompts.files):
        try:
            results.append(exam.refreshed(one))
        except UserError as error:
            reasons.append(str(error))
    return Board(exam, results) if results else None, reasons


def _newest(board: Board) -> Board:
    by_age = sorted(board.results, key=lambda one: one.finished)
    return Board(board.exam, list({(one.model, one.prompt): one for one in by_age}.values()))


def _worth_showing(boards: list[Board]) -> list[Board]:
    """Of the samples of one split, the largest and the latest: a quick try hides no full run."""
    samples: defaultdict[Scope, list[Board]] = defaultdict(list)
    for board in boards:
        samples[replace(board.scope, limit=None)].append(board)
    shown = []
    for _, alike in sorted(samples.items(), key=lambda pair: str(pair[0])):
        largest = max(alike, key=lambda board: board.notes)
        latest = max(alike, key=lambda board: max(one.finished for one in board.results))
        shown += [largest] if latest is largest else [largest, latest]
    return shown
