"""The `cartella` command. The engine is imported inside each command, so `--help` is instant."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cartella import __version__
from cartella.errors import UserError
from cartella.study.folder import DEFAULT_DOMAIN, Study
from cartella.study.gold import Split
from cartella.study.tasks import Task

app = typer.Typer(
    help="Benchmark local models and prompts on clinical notes. To run it: pytest benchmarks",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which hold notes
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cartella {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(directory: Annotated[Path, typer.Argument(help="A new or existing folder.")]) -> None:
    """Write a new study: benchmarks, prompts, roster, scorecards and synthetic gold."""
    from cartella.study.scaffold import init_study

    init_study(directory)
    typer.echo(
        f"Wrote a study to {directory}. From there:\n"
        "  cartella doctor      check the study, Ollama and the models\n"
        "  pytest benchmarks    run every installed model of fixtures/models.toml\n"
        "With no Ollama or no model yet, try a small one:\n"
        "  pytest benchmarks --model smollm2:135m --prompt basic --notes 2 --pull\n"
        f"Your own gold goes in fixtures/{DEFAULT_DOMAIN}/private/, as JSON Lines."
    )


@app.command()
def doctor(
    host: Annotated[str | None, typer.Option(metavar="URL", help="The Ollama server.")] = None,
) -> None:
    """Check the study, the server and the models. Sends no note."""
    from cartella.run.doctor import examine

    colours = {"ok": "green", "note": "yellow", "problem": "red"}
    levels = set()
    for finding in examine(Study.find(Path.cwd()), host):
        levels.add(finding.level)
        typer.echo(typer.style(f"{finding.level:<8}", fg=colours[finding.level]) + finding.text)
    raise typer.Exit(int("problem" in levels))


@app.command()
def report() -> None:
    """Write the leaderboard again from the stored replies. Needs no server."""
    from cartella.report.build import build_report
    from cartella.report.terminal import summary

    typer.echo("\n".join(summary(build_report(Study.find(Path.cwd())))))


@app.command()
def score(
    task: Task,
    *,
    gold: Annotated[Path, typer.Option(help="Gold notes, as JSON Lines.")],
    answers: Annotated[Path, typer.Option(help="Answers, as JSON Lines, matched by id.")],
    domain: Annotated[str, typer.Option(help="A folder of fixtures/.")] = DEFAULT_DOMAIN,
    split: Annotated[Split | None, typer.Option(help="Score only this split.")] = None,
    cosine: Annotated[bool, typer.Option("--cosine", help="Add the default encoders.")] = False,
    encoder: Annotated[list[str] | None, typer.Option(help="Add this encoder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a file of answers against a gold file. Exits with 1 if some notes failed."""
    from cartella.run.score import score_file
    from cartella.tables.terminal import table_lines

    study = Study.find(Path.cwd())
    grades, unlabelled = score_file(
        study,
        task,
        domain=domain,
        gold_path=gold,
        answers_path=answers,
        split=split,
        encoders=study.roster.pick_encoders(encoder or [], defaults=cosine),
    )
    notes = len(grades.statuses)
    if as_json:
        metrics = {name: asdict(one) for name, one in grades.estimates.items()}
        typer.echo(
            json.dumps({"notes": notes, "failed": grades.failed, "metrics": metrics}, indent=2)
        )
    else:
        rows = [[name, str(one)] for name, one in grades.estimates.items()]
        failures = f": {grades.failure_summary}" if grades.failed else ""
        typer.echo(f"{notes} notes, {grades.failed} failed{failures}")
        if unlabelled:
            typer.echo(f'Not scored: {unlabelled} with no "{task.key}" in the gold.')
        typer.echo("\n".join(table_lines(["metric", "value [95%]"], rows)))
    raise typer.Exit(int(grades.failed > 0))


def main() -> None:
    try:
        app()
    except UserError as error:
        typer.echo(f"cartella: {error}", err=True)
        sys.exit(2)
