"""The configuration that the report recommends, and in plain sentences how far to trust it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean

from cartella.benchmark.frozen import CertifiedChoice, PinnedSetup
from cartella.benchmark.report.boards import Board, RankedRow, result_sums
from cartella.benchmark.report.holdout import HoldoutStatus
from cartella.benchmark.report.tasks import REPORTING
from cartella.benchmark.report.winner import Winner, WinnerFilter, find_winner
from cartella.errors import UserError
from cartella.files.wording import counted, listed
from cartella.models.chat import Reply, Request
from cartella.scoring.cells import cell_fields
from cartella.scoring.counts import NO_CASES
from cartella.scoring.free_text import TEXT_F1, text_fields
from cartella.scoring.statistics.bootstrap import Estimate, estimate_scores
from cartella.scoring.statistics.paired import ALPHA, compare
from cartella.scoring.tasks import SCORING, ErrorCounts, applied_name
from cartella.study.gold.notes import Note
from cartella.study.options import DEFAULT_SAMPLING, format_options
from cartella.study.roster import RULES, RULES_PROMPT
from cartella.study.tasks import Task

# Below this many independent examples, one or two errors would decide a field's verdict.
LEAST_EXAMPLES = 20
NOTES_TIMED = 50
# With fewer independent notes, even a flawless system may be wrong in a tenth of them.
LEAST_NOTES = 30
NOTES_TO_TIME = 10_000
NAMES_SHOWN = 6
NOTHING_TO_RECOMMEND = (
    "Nothing can be recommended yet: a choice needs a complete result on the dev notes."
)
FLOOR_WORDS = {"empty": "an empty answer", "copy": "a copy of the note"}
Statement = tuple[str, str]
"""A few words that are set in bold, and the sentence that goes with them."""


@dataclass(frozen=True)
class FieldErrors:
    """The errors on one field, or in NER on one label."""

    name: str
    errors: Estimate
    """The share of its values, in the gold or in the answers, that are wrong or missed."""
    examples: int
    """How many independent notes have such a value."""

    def exceeds(self, tolerated: float) -> bool:
        """Whether its errors are above `tolerated`; with few examples, their whole interval."""
        share = self.errors.value if self.examples >= LEAST_EXAMPLES else self.errors.low
        return (share or 0) > tolerated


@dataclass(frozen=True)
class Reliability:
    """A configuration's errors as applied, as plain shares. A share that is not known is None."""

    wrong: Estimate | None
    """The share of its values, words or spans that are not the gold's."""
    missed: Estimate | None
    """The share of the gold's that it leaves out. What is wrong is not missed as well."""
    to_check: Estimate | None
    """The share of the notes that failed or have a flag."""
    wrong_unflagged: Estimate | None
    numbers_changed: Estimate | None
    """In correction, the share of the gold's numbers and dates that the text lacks."""
    text_overlap: Estimate | None
    """How far the words of its free text overlap the gold's."""
    fields: list[FieldErrors] = field(default_factory=list)
    seconds_per_note: float | None = None


def _complement(share: Estimate | None) -> Estimate | None:
    if share is None or share.value is None or share.low is None or share.high is None:
        return share
    return Estimate(1 - share.value, None, 1 - share.high, 1 - share.low)


def _field_errors(
    board: Board, counts: Sequence[ErrorCounts], clusters: Sequence[int]
) -> list[FieldErrors]:
    fixed = SCORING[board.scope.task].fixed_parts(board.evaluation.domain.codebook)
    examples = defaultdict[str, set[int]](set, {name: set() for name in fixed})
    for errors, cluster in zip(counts, clusters, strict=True):
        for name in errors.by_part:
            examples[name].add(cluster)
    if not examples:
        return []
    columns = {name: [errors.by_part.get(name, NO_CASES) for errors in counts] for name in examples}
    shares = estimate_scores(columns, clusters)
    return [FieldErrors(name, share, len(examples[name])) for name, share in shares.items()]


def _seconds_per_note(board: Board, row: RankedRow) -> float | None:
    if row.result.setup:
        return row.result.timing.wall_per_note
    # As a baseline, the rules were not timed.
    rules = board.evaluation.system(RULES, RULES_PROMPT, thinking=False)
    sample = board.evaluation.notes[:NOTES_TIMED]
    return fmean(rules.answer(note.text, _no_model).seconds or 0 for note in sample)


def _no_model(_: Request) -> Reply:
    raise AssertionError("the rules ask no model")


def _reliability_from_answers(board: Board, row: RankedRow) -> Reliability:
    """Count the errors in the stored replies, once the checks have withheld what `apply` would."""
    evaluation, repeats = board.evaluation, board.scope.repeats
    answers, clusters = board.answers(row), evaluation.grader.clusters * repeats
    counts = [
        SCORING[board.scope.task].errors(note, answer.applied, evaluation.domain.codebook)
        for note, answer in zip(evaluation.notes * repeats, answers, strict=True)
    ]
    columns = {
        "wrong": [errors.wrong for errors in counts],
        "missed": [errors.missed for errors in counts],
        "wrong_unflagged": [
            NO_CASES if answer.failed or answer.flags else errors.wrong
            for errors, answer in zip(counts, answers, strict=True)
        ],
    }
    return replace(
        _reliability_from_metrics(board.scope.task, row.result.grades.estimates),
        **estimate_scores(columns, clusters),
        fields=_field_errors(board, counts, clusters),
        seconds_per_note=_seconds_per_note(board, row),
    )


def _reliability_from_metrics(task: Task, estimates: dict[str, Estimate]) -> Reliability:
    """Work out what can be known from the metrics alone, which a frozen choice's file holds."""
    pooled = estimates if SCORING[task].pools_precision else {}
    return Reliability(
        wrong=_complement(pooled.get("applied_precision", pooled.get("span_precision"))),
        missed=None,
        to_check=_complement(estimates.get("unflagged_share")),
        wrong_unflagged=_complement(pooled.get("unflagged_precision")),
        numbers_changed=_complement(estimates.get("applied_numbers_intact")),
        text_overlap=estimates.get(applied_name(TEXT_F1)),
    )


@dataclass(frozen=True)
class Recommendation:
    """The frozen choice, or else what `freeze` would choose."""

    name: str
    board: Board
    """The board that has its figures. Where `row` is None, it is any board of the task."""
    row: RankedRow | None
    """None for a frozen choice whose replies on `test` are no longer in the store as they were."""
    score: Estimate
    misses: list[str]
    reliability: Reliability
    holdout: HoldoutStatus
    winner: Winner | None
    """What wins on `dev` today, which need not be the frozen choice."""
    command: str
    """The command that freezes `winner`."""

    @property
    def task(self) -> Task:
        return self.board.scope.task

    @property
    def domain(self) -> str:
        return self.board.scope.domain

    @property
    def frozen(self) -> CertifiedChoice | None:
        return self.holdout.frozen

    @property
    def notes(self) -> Sequence[Note]:
        if self.row:
            return self.board.evaluation.notes
        gold = self.board.evaluation.domain.gold
        return [note for note in gold if note.split == "test" and note.labelled_for(self.task)]

    def is_for(self, board: Board, row: RankedRow) -> bool:
        """Whether that row is this configuration, on whichever notes."""
        if (board.scope.domain, board.scope.task, row.name) != (self.domain, self.task, self.name):
            return False
        if row.result.by_rules or not row.result.setup:
            return True
        if self.frozen:
            pinned = self.frozen.pin.options.model_dump(mode="json", exclude_none=True)
            return row.result.setup.options == pinned
        return board.scope.sampling == self.board.scope.sampling


def recommend(boards: Sequence[Board], holdout: HoldoutStatus) -> Recommendation | None:
    """Recommend from the boards of one domain and task. None if nothing is or can be frozen."""
    winner, command = _winner(boards)
    if frozen := holdout.frozen:
        board, row = _certified_row(boards, holdout, frozen)
        name, score, misses, estimates = frozen.pin.name, frozen.score, frozen.misses, frozen.test
    elif winner:
        board, row = winner.board, winner.row
        name, score, misses = row.name, row.applied, board.evaluation.misses(row.result)
        estimates = row.result.grades.estimates
    else:
        return None
    reliability = _reliability_from_metrics(board.scope.task, estimates)
    if row:
        # A reply that was deleted from the store leaves only the metrics.
        with suppress(UserError):
            reliability = _reliability_from_answers(board, row)
    return Recommendation(name, board, row, score, misses, reliability, holdout, winner, command)


def _winner(boards: Sequence[Board]) -> tuple[Winner | None, str]:
    """The winner on `dev`, and the `freeze` command that picks it, with the fewest options."""

    def options_needed(board: Board) -> tuple[bool, int, bool, int]:
        scope = board.scope
        return board.smoke, len(scope.unseen_by), scope.sampling != DEFAULT_SAMPLING, -board.notes

    on_dev = [board for board in boards if board.scope.split == "dev"]
    for board in sorted(on_dev, key=options_needed):
        scope, models = board.scope, []
        if scope.unseen_by:
            # `freeze` uses this board only if its taggers are named, so name every model.
            tags = [result.setup.tag for result in board.results if result.setup]
            taggers = [system.tag for system in board.evaluation.taught]
            models = sorted({*taggers, *tags, RULES.tag})
        limit = board.notes if board.smoke else None
        selection = WinnerFilter(scope.domain, scope.sampling, limit, models)
        if winner := find_winner(boards, scope.task, selection):
            options = format_options(domain=scope.domain, sampling=scope.sampling, notes=limit)
            options += "".join(format_options(model=tag) for tag in models)
            return winner, f"cartella freeze {scope.task}{options}"
    return None, ""


def _certified_row(
    boards: Sequence[Board], holdout: HoldoutStatus, frozen: CertifiedChoice
) -> tuple[Board, RankedRow | None]:
    """The frozen result on `test` and its board; with no such result, any board and None."""
    for board in boards:
        same_notes = board.scope.repeats == 1 and board.evaluation.data_hash == frozen.test_hash
        if holdout.problems or not same_notes:
            continue
        for row in board.ranked:
            same_score = row.applied.value == frozen.score.value
            if same_score and frozen.is_for(PinnedSetup.of(board.evaluation.domain, row.result)):
                return board, row
    return boards[0], None


@dataclass(frozen=True)
class Advice:
    recommendation: Recommendation
    cautions: list[Statement]
    """The reasons not to rely on it, which the reader sees first."""
    reason: str
    facts: list[Statement]
    basis: list[Statement]
    """Which notes the figures are from."""

    @property
    def score(self) -> str:
        """The figure behind the choice, for the reader who does know the metrics."""
        choice = self.recommendation
        if choice.frozen:
            return f"On test, {choice.frozen.headline} is {choice.score}."
        return f"On dev, {choice.board.evaluation.applied} is {choice.score}."

    @property
    def next_step(self) -> str:
        choice = self.recommendation
        if choice.frozen:
            return ""
        if not choice.holdout.notes:
            return f"For a figure to publish, label test notes, and then: {choice.command}"
        if choice.board.smoke:
            return f"To choose on this sample all the same: {choice.command}"
        return f"For a figure to publish: {choice.command}"


def advise(choice: Recommendation) -> Advice:
    cautions, basis = list(_cautions(choice)), list(_basis(choice))
    return Advice(choice, cautions, _reason(choice), _facts(choice), basis)


def in_100(share: float) -> str:
    """Write a share as a count in 100. It is 0 or 100 only if it is exactly that."""
    count = round(100 * share, 9)
    if 0 < count < 1:
        return "under 1"
    return "over 99" if 99 < count < 100 else f"{count:.0f}"


def range_in_100(share: Estimate) -> str:
    """Write a share's interval in 100, rounded outwards so that it never looks narrower."""
    if share.low is None or share.high is None:
        return ""
    low, high = math.floor(round(100 * share.low, 9)), math.ceil(round(100 * share.high, 9))
    return f" (range {low} to {high})"


def _sentence(pattern: str, share: Estimate | None, no_cases: str = "") -> str:
    if share is None:
        return ""
    if share.value is None:
        return no_cases
    text = pattern.format(in_100(share.value), range_in_100(share))
    return text[0].upper() + text[1:]


def duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 90 * 60:
        return f"about {counted(round(seconds / 60), 'minute')}"
    if seconds < 48 * 3600:
        return f"about {counted(round(seconds / 3600), 'hour')}"
    return f"about {counted(round(seconds / 86400), 'day')}"


def _cautions(choice: Recommendation) -> Iterator[Statement]:
    if problems := " ".join(choice.holdout.problems):
        yield "Out of date." if choice.frozen else "The frozen choice cannot be used.", problems
    if not choice.frozen and choice.winner and (rival := choice.winner.outdated_rival):
        outdated = "its prompt, options or notes have changed since"
        yield "Not settled.", f"{rival.name} scored higher, but {outdated}. Run it again."
    if choice.row and choice.row.result.grades.wrong_text:
        names = listed(text_fields(choice.board.evaluation.domain.codebook), NAMES_SHOWN)
        yield "Its free text is wrong.", f"Almost none of its words are the gold's, in {names}."
    unbeaten, tied_floor = _floors(choice)
    if shortfall := _shortfall(choice, unbeaten):
        yield shortfall
    if too_few := _too_few(choice, tied_floor):
        yield "Too few notes to trust this.", too_few


def _floors(choice: Recommendation) -> tuple[str, str]:
    """The trivial answer that the choice does not beat as applied, and one that it ties with.

    Each is empty where there is none.
    """
    if not choice.row:
        return "", ""
    evaluation = choice.board.evaluation
    floor = max(evaluation.floors, key=lambda result: result.grades.value(evaluation.applied))
    if (choice.score.value or 0) <= floor.grades.value(evaluation.applied):
        return FLOOR_WORDS[floor.model], ""
    sums = result_sums(evaluation, [floor, choice.row.result], evaluation.applied)
    [pair] = compare(sums[:, :1], sums[:, 1:])
    return "", FLOOR_WORDS[floor.model] if pair.p is not None and pair.p > ALPHA else ""


def _shortfall(choice: Recommendation, unbeaten: str) -> Statement | None:
    board, figures = choice.board, choice.reliability
    if choice.misses or unbeaten:
        others = any(row.verdict == "meets" for row in board.ranked)
        lead = "Not good enough." if choice.frozen or others else "Nothing is good enough."
        if unbeaten:
            return lead, f"This choice does no better than {unbeaten}."
        return lead, "This choice falls below the minimum that the study sets."
    tolerated, unit = board.scorecard.tolerated_errors, choice.task.kind.unit
    shares = {"wrong": figures.wrong, "missed": figures.missed}
    if over := [kind for kind, share in shares.items() if share and (share.value or 0) > tolerated]:
        too_many = f"More than {100 * tolerated:g} in 100 {unit} are {' or '.join(over)}."
        return "Not good enough to use unchecked.", too_many
    return None


def _too_few(choice: Recommendation, tied_floor: str) -> str:
    board = choice.board
    notes = board.notes if choice.row or not choice.frozen else choice.frozen.test_notes
    independent = board.clusters if choice.row else notes
    if choice.row and board.smoke:
        available = board.evaluation.available
        return f"This was a trial on {notes} of the {available} notes: run them all."
    if independent < LEAST_NOTES:
        alike = "" if independent == notes else f", of {independent} different patients or texts"
        return f"It rests on {counted(notes, 'note')}{alike}. Label at least {LEAST_NOTES}."
    if tied_floor:
        return f"These notes cannot tell it from {tied_floor}."
    return ""


def _reason(choice: Recommendation) -> str:
    by_rules = choice.name == f"{RULES.id}/{RULES_PROMPT}"
    what = "The built-in rules, with no language model. " if by_rules else ""
    winner = choice.winner
    if frozen := choice.frozen:
        chosen = f"{what}Chosen among {frozen.chosen_among}, and frozen on {frozen.frozen_on}."
        if winner and winner.row.name != choice.name:
            return f"{chosen} A new choice on the dev notes would be {winner.row.name}."
        return chosen
    assert winner
    if winner.among == 1:
        return f"{what}Nothing else was run."
    rivals = [row for row in winner.board.ranked if row is not winner.row]
    as_high = (row for row in rivals if (row.applied.value or 0) >= (choice.score.value or 0))
    if wrong := [row.name for row in as_high if row.result.grades.wrong_text]:
        best = f"The best of the {winner.among} that were tried, once free text counts"
        return f"{what}{best}: that of {listed(wrong, 1)} is wrong."
    if by_rules:
        if equal := [row.name for row in rivals if row.merit == winner.row.merit]:
            return f"{what}Nothing did better; {listed(equal, 1)} did as well."
        return f"{what}They scored highest of the {winner.among} that were tried."
    p = winner.board.against_rules[winner.row].p
    ahead = "and is ahead of" if p is not None and p <= ALPHA else "but cannot be told from"
    return f"It scored highest of the {winner.among} that were tried, {ahead} the built-in rules."


def _facts(choice: Recommendation) -> list[Statement]:
    kind, wording, figures = choice.task.kind, REPORTING[choice.task], choice.reliability
    numbers = "{} in 100 numbers and dates are lost or changed{}."
    facts = {
        "Wrong": _sentence(wording.wrong, figures.wrong, f"It gave no {kind.unit} at all."),
        "Missed": _sentence(wording.missed, figures.missed, f"The labels have no {kind.unit}."),
        "Numbers": _sentence(numbers, figures.numbers_changed),
        "To check": _to_check(choice),
        f"{kind.part.capitalize()}s": _fields(choice.board, figures.fields),
        "Free text": _free_text(choice),
        "Time": _time(choice),
    }
    return [(label, text) for label, text in facts.items() if text]


def _to_check(choice: Recommendation) -> str:
    figures = choice.reliability
    if not choice.task.kind.checked:
        unmarked = " No check flags a mention, so only reading finds the errors."
        return _sentence("{} in 100 notes fail{}." + unmarked, figures.to_check)
    rows = _sentence("A person must read {} in 100 rows{}, flagged or failed.", figures.to_check)
    rest = f"In the others, {{}} in 100 {choice.task.kind.unit} are wrong{{}}."
    return f"{rows} {_sentence(rest, figures.wrong_unflagged)}".strip()


def _fields(board: Board, fields: Sequence[FieldErrors]) -> str:
    tolerated = board.scorecard.tolerated_errors
    worst_first = sorted(fields, key=lambda field: -(field.errors.value or 0))
    weak = [field.name for field in worst_first if field.exceeds(tolerated)]
    others = [field for field in fields if field.name not in weak]
    rare = [field.name for field in others if field.examples < LEAST_EXAMPLES]
    limit = f"{100 * tolerated:g} errors in 100"
    sentences = []
    if weak:
        sentences.append(f"Not good enough, with over {limit}: {listed(weak, NAMES_SHOWN)}.")
    if sound := len(others) - len(rare):
        sentences.append(f"{sound} of {len(fields)} stay within {'that' if weak else limit}.")
    if rare:
        names = "all of them" if len(rare) == len(fields) else listed(rare, 3)
        sentences.append(f"Too few examples to tell: {names}.")
    codebook = board.evaluation.domain.codebook
    asked = cell_fields(codebook) if board.scope.task.kind.fields(codebook) else {}
    measured = {field.name for field in fields}
    untyped = [name for name in asked if name not in measured]
    if fields and untyped:
        sentences.append(f"Not measured here: {listed(untyped, 3)}.")
    return " ".join(sentences)


def _free_text(choice: Recommendation) -> str:
    overlap = choice.reliability.text_overlap
    if overlap is None or overlap.value is None:
        return ""
    names = listed(text_fields(choice.board.evaluation.domain.codebook), NAMES_SHOWN)
    if not overlap.value:
        return f"It gives nothing of what the gold has in {names}."
    shared = _sentence("Its words overlap the gold's by {} in 100{}", overlap)
    return f"{shared}, in {names}."


def _time(choice: Recommendation) -> str:
    if (seconds := choice.reliability.seconds_per_note) is None:
        return ""
    taken = duration(seconds * NOTES_TO_TIME)
    return f"{NOTES_TO_TIME:,} notes take {taken} on the same computer."


def _basis(choice: Recommendation) -> Iterator[Statement]:
    if any(note.synthetic for note in choice.notes):
        if choice.board.evaluation.domain.private:
            yield "Invented notes.", "Some or all are synthetic: real notes will score differently."
        else:
            yield "Invented notes, not yours.", "They ship with cartella; yours will differ."
    if not (frozen := choice.frozen):
        notes = counted(choice.board.notes, "dev note")
        yield "Likely optimistic.", f"These figures are from the {notes} that chose it."
        return
    fair = f"These figures are from {counted(frozen.test_notes, 'test note')}"
    if (looks := choice.holdout.looks) > 1:
        yield "Tested.", f"{fair}, but {looks} looks at them make that a little optimistic."
    else:
        yield "Tested.", f"{fair}, which had no part in the choice."
    if not choice.row and not choice.holdout.problems:
        yield "", "Its replies to them are not on this computer, so the other figures are left out."
