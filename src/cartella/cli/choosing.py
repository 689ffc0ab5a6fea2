"""The commands that choose a configuration: `race` and `freeze`."""

from typing import Annotated

import typer

from cartella.cli.options import (
    Domain,
    Encoding,
    Host,
    OneTask,
    flag,
    option,
    task_named,
    this_study,
)
from cartella.study.options import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.tasks import Task

Models = Annotated[list[str] | None, option("Only this model. Repeatable.", "TAG")]
Prompts = Annotated[list[str] | None, option("Only this prompt. Repeatable.", "NAME")]
Notes = Annotated[int | None, option("Choose on a sample of N dev notes.", "N", min=1)]
Jobs = Annotated[int | None, option("Requests at once. Default: the server's slots.", "N", min=1)]
Sampling = Annotated[str, option("A preset of the roster.", "PRESET")]


def race(
    task: OneTask,
    *,
    model: Models = None,
    prompt: Prompts = None,
    domain: Domain = DEFAULT_DOMAIN,
    notes: Notes = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    host: Host = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
) -> None:
    """Find the best of the rules, models and prompts on dev, dropping those clearly behind."""
    from cartella.benchmark.choice.race import race_lines, race_winner, run_race, winner_lines
    from cartella.benchmark.options import RunOptions
    from cartella.benchmark.report.build import build_report
    from cartella.benchmark.report.terminal import summary_lines
    from cartella.files.terminal import status_line

    study, options = this_study(), RunOptions(domain, "dev", sampling, host, notes, jobs=jobs)
    study.domain(domain).set_gold_encoding(encoding)
    with status_line() as show:
        outcome = run_race(
            study, task, options, models=model or [], prompts=prompt or [], show=show
        )
    typer.echo("\n".join(race_lines(outcome)))
    if not (results := list(outcome.finished.values())):
        raise typer.Exit(1)
    report = build_report(study)
    board, winner = race_winner(report, results)
    verdict = winner_lines(board, winner, host)
    # A race ends with the command that freezes its own winner, so it gives no second one.
    typer.echo("\n".join([*summary_lines(report, results, advised=False), "", *verdict]))
    raise typer.Exit(int(bool(outcome.withdrawn or winner.result.grades.failed)))


def freeze(
    task: Annotated[
        Task | None, typer.Argument(help="Default: each task with results.", parser=task_named)
    ] = None,
    *,
    model: Models = None,
    prompt: Prompts = None,
    domain: Domain = DEFAULT_DOMAIN,
    notes: Notes = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    host: Host = None,
    jobs: Jobs = None,
    encoding: Encoding = None,
    again: Annotated[
        bool, flag("--again", "Replace a frozen choice, and look at test again.")
    ] = False,
) -> None:
    """Pin the best of the rules, models and prompts on dev, and certify it once on test."""
    from cartella.benchmark.choice.freeze import (
        certificate_lines,
        certify,
        choices_to_freeze,
        uncertified_lines,
    )
    from cartella.benchmark.report.build import build_report
    from cartella.benchmark.report.winner import WinnerFilter
    from cartella.benchmark.result import Result
    from cartella.files.terminal import status_line

    study = this_study()
    study.domain(domain).set_gold_encoding(encoding)
    selection = WinnerFilter(domain, sampling, notes, model or [], prompt or [])
    faulty = False
    for choice in choices_to_freeze(study, task, selection, host, again=again):
        with status_line() as show:
            outcome = certify(choice, host, jobs, show)
        if isinstance(outcome, Result):
            lines, faulty = uncertified_lines(outcome), True
        else:
            lines = certificate_lines(choice, outcome, host)
            faulty |= bool(outcome.failed or outcome.misses)
        typer.echo("\n".join(lines))
    typer.echo(f"Report: {build_report(study).page}")
    raise typer.Exit(int(faulty))
