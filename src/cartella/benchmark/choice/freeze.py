"""Pin the winner on `dev`, score it once on `test`, and tell the user its figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from cartella.benchmark.choice.race import rules_remark, run_race
from cartella.benchmark.frozen import (
    CertifiedChoice,
    FrozenChoiceFile,
    PinnedSetup,
    frozen_path,
    read_frozen,
)
from cartella.benchmark.grid import open_grid
from cartella.benchmark.looks import count_looks
from cartella.benchmark.options import GridCase, RunOptions
from cartella.benchmark.profile import by_patient, profile_answers
from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.report.build import read_boards
from cartella.benchmark.report.holdout import holdout_status, times
from cartella.benchmark.report.winner import Winner, WinnerFilter, find_winner
from cartella.benchmark.result import Result
from cartella.errors import UserError
from cartella.files.terminal import status_line
from cartella.files.text import write_text
from cartella.models.store import open_store
from cartella.study.folder import Study
from cartella.study.gold.selection import clusters
from cartella.study.options import format_options
from cartella.study.roster import RULES, RULES_PROMPT
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.lexer import lexer
from cartella.systems.opening import RULES_INSTALLED


@dataclass(frozen=True)
class ChoiceToFreeze:
    """A task's winner on `dev`, with its pin and any choice that was frozen before."""

    board: Board
    row: RankedRow
    pin: PinnedSetup
    path: Path
    before: FrozenChoiceFile | None
    among: int
    """How many configurations there were to choose from."""
    certified: bool
    """Whether `before` is this very choice, under today's rules and on today's test notes."""


def choices_to_freeze(
    study: Study, task: Task | None, selection: WinnerFilter, host: str | None, *, again: bool
) -> list[ChoiceToFreeze]:
    """The winner of `task`, or of each task that has one. Any mistake stops it before a look."""
    domain, sampling = selection.domain, selection.sampling
    if task and selection.models == [RULES.tag]:
        # The rules take no time, so nobody should have to run them first.
        options = RunOptions(domain, "dev", sampling, None, selection.limit)
        with status_line() as show:
            run_race(study, task, options, models=[RULES.tag], prompts=[], show=show)
    boards = read_boards(study)
    winners = (find_winner(boards, wanted, selection) for wanted in ([task] if task else Task))
    if choices := [_choice_to_freeze(winner, again) for winner in winners if winner]:
        return choices
    raise UserError(
        f"no {task or 'task'} result on the {domain} dev notes, with {sampling} sampling, "
        f"fits. Get one with: cartella race {task or 'TASK'}"
        + format_options(domain=domain, sampling=sampling, host=host)
    )


def _choice_to_freeze(winner: Winner, again: bool) -> ChoiceToFreeze:
    board, row, task = winner.board, winner.row, winner.board.scope.task
    study, domain = board.evaluation.study, board.evaluation.domain
    result = row.result
    if not result.setup:  # the rules, unless they were run as a case
        setup = board.evaluation.setup(RULES, RULES_INSTALLED, None)
        result = result.model_copy(update={"prompt": RULES_PROMPT, "setup": setup})
    pin = PinnedSetup.of(domain, result)
    path = frozen_path(study, board.scope.domain, task)
    before = read_frozen(path)
    with open_store(study.store_dir) as store:
        holdout = holdout_status(board.evaluation, store)
    if rival := winner.outdated_rival:
        raise UserError(
            f"{rival.name} scored higher than {row.name}, but its prompt, options or notes have "
            "changed since. Run it again, or name your choice with --model and --prompt."
        )
    if not holdout.notes:
        raise UserError(
            f'{domain.gold_source}: no note with "split": "test" has "{task.kind.key}", '
            f"so a choice for {task} cannot be certified."
        )
    same = bool(before and before.choice.is_for(pin))
    if before and not same and holdout.looks and not again:
        old = before.choice.pin
        keep = "" if old.name == pin.name else f" To keep {old.name}, add{old.as_options}."
        raise UserError(
            f"{task} is frozen as {old.name}, and {pin.name} as it stands now is "
            "another configuration. A second choice tried on the same test notes makes them less "
            "of a test. Label fresh ones, or pass --again: the report counts every look." + keep
        )
    outdated = bool(before and before.choice.predates_rules)
    certified = same and holdout.same_notes and not outdated
    return ChoiceToFreeze(board, row, pin, path, before, winner.among, certified)


def certify(
    chosen: ChoiceToFreeze, host: str | None, jobs: int | None, show: Callable[[str], None]
) -> CertifiedChoice | Result:
    """Score the choice on `test`, and save and return its certificate.

    If the server lost some of the notes, nothing is saved, and the result is returned instead.
    """
    if chosen.before and chosen.certified:
        return chosen.before.choice
    study, scope, pin = chosen.board.evaluation.study, chosen.board.scope, chosen.pin
    model = next(listed for listed in study.roster.named([pin.tag]) if listed.id == pin.model)
    cell = GridCase(scope.task, model, pin.prompt)
    options = RunOptions(scope.domain, "test", scope.sampling, host, jobs=jobs)
    with open_grid(study, options, [cell]) as grid:
        if not (installed := grid.installed.get(model.id)):
            raise UserError(f"{model.tag} is not installed. {grid.opener.how_to_install(model)}")
        if installed.digest != pin.digest:
            raise UserError(
                f"{model.tag} has digest {installed.digest[:12]} now, but won on dev with "
                f"{pin.digest[:12]}. Run it on dev again first."
            )

        def drive(pending: Iterator[Answer], _: int) -> None:
            for _answer in chain([None], pending):
                if forecast := grid.progress.forecast():
                    show(forecast)
                show(f"{grid.progress}: {pin.name} on test")

        grid.plan([cell])
        with grid.open_model(model) as cached_model:
            result = grid.run(cell, cached_model, drive)
        evaluation = grid.evaluations[scope.task]
        looks = count_looks(study, grid.store, scope.domain, scope.task, evaluation.notes)
        if result.unanswered:
            return result
        texts = [note.text for note in evaluation.notes]
        applied = (answer.applied for answer in evaluation.answers(result))
        answers = dict(zip(texts, applied, strict=False))
    earlier = [*chosen.before.earlier, chosen.before.choice] if chosen.before else []
    # The earlier choices may have been frozen in another clone, whose looks are not counted here.
    known = [
        old.looks if old.is_for(pin) else old.looks + 1
        for old in earlier
        if old.test_hash == evaluation.data_hash
    ]
    certificate = CertifiedChoice(
        pin=pin,
        frozen_on=datetime.now(UTC).date(),
        headline=evaluation.applied,
        chosen_among=chosen.among,
        dev_notes=chosen.board.notes,
        dev=chosen.row.applied,
        server_version=installed.server_version,
        test_notes=len(evaluation.notes),
        test_hash=evaluation.data_hash,
        failed=result.grades.failed,
        misses=evaluation.misses(result),
        looks=max([looks, *known]),
        test=result.grades.estimates,
        lexer_version=lexer.VERSION,
    )
    study.prepare_to_write(chosen.path)
    profile = profile_answers(by_patient(texts, clusters(evaluation.notes)), answers)
    frozen = FrozenChoiceFile(version=3, choice=certificate, profile=profile, earlier=earlier)
    write_text(chosen.path, frozen.model_dump_json(indent=2, exclude_none=True) + "\n")
    return certificate


def certificate_lines(
    chosen: ChoiceToFreeze, certificate: CertifiedChoice, host: str | None
) -> list[str]:
    scope = chosen.board.scope
    rivals = [row for row in chosen.board.ranked if row is not chosen.row]
    # Ties are with the top row, so they say nothing of a choice that is not among them.
    among_tied = chosen.row.place not in ("behind", "ahead")
    tied = sum(row in chosen.board.tied for row in rivals) if among_tied else 0
    state = f"was already frozen on {certificate.frozen_on}" if chosen.certified else "is frozen"
    digest = f" (digest {certificate.pin.digest[:12]})" if certificate.pin.digest else ""
    ties = f"; {tied} more on the leaderboard tied" if tied else ""
    lines = [
        f"{scope.task.kind.heading} {state} as {certificate.pin.name}{digest}.",
        f"  dev:  {certificate.headline} {certificate.dev} on {certificate.dev_notes} notes, "
        f"chosen among {certificate.chosen_among}{ties}",
        f"  test: {certificate.headline} {certificate.score} on {certificate.test_notes} notes, "
        f"{certificate.failed} failed. Publish this one.",
        f"  By then, test had been looked at {times(certificate.looks)}, this time included.",
        *(f"  It misses the scorecard: {miss}" for miss in certificate.misses),
    ]
    if lost := [row.result.name for row in rivals if row.result.unanswered]:
        lines.append(f"  Incomplete on dev, and so not considered: {', '.join(lost)}")
    lines += [f"  {line}" for line in rules_remark(chosen.board, chosen.row)]
    options = format_options(domain=scope.domain, host=host)
    use = f"cartella apply {scope.task} NOTES -o OUT.xlsx{options}"
    return [*lines, f"  Pinned in {chosen.path}", f"  To use it: {use}"]


def uncertified_lines(result: Result) -> list[str]:
    lost = f"the server lost {result.unanswered} of {result.answers} test notes"
    return [f"{result.name} is not frozen: {lost}. Run again to ask only those.", *result.problems]
