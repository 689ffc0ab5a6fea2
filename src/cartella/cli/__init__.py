"""The `cartella` command. The engine is imported inside each command, so `--help` is instant."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cartella.cli.analysis import downstream, explore, similar, subgroups, topics
from cartella.cli.answers import apply, compare, score
from cartella.cli.choosing import freeze, race
from cartella.cli.codebook import codebook
from cartella.cli.dataset import dataset
from cartella.cli.labelling import annotate, review, sample
from cartella.cli.learn import learn
from cartella.cli.ner import ner
from cartella.cli.options import Host, option, this_study
from cartella.errors import UserError, without_values
from cartella.files.memory import collect_less_often
from cartella.study.options import DEFAULT_DOMAIN
from cartella.version import __version__

app = typer.Typer(
    help="Benchmark local models and prompts on clinical notes. To run it: pytest benchmarks",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # loading Rich would double the time of --help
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
    from cartella.study.folder import init_study

    init_study(directory)
    typer.echo(
        f"Wrote a study to {directory}. From there:\n"
        "  cartella doctor      check the study, Ollama and the models\n"
        "  pytest benchmarks    run every installed model of fixtures/models.toml\n"
        "With no Ollama or no model yet, try a small one:\n"
        "  pytest benchmarks --model smollm2:135m --prompt basic --notes 2 --pull\n"
        f"Your own gold goes in fixtures/{DEFAULT_DOMAIN}/private/, as a spreadsheet or JSON Lines."
        "\nTo make it from your notes: cartella sample NOTES, then cartella annotate NOTES"
        "\nFor your own fields: cartella codebook DICTIONARY --domain NAME"
    )


@app.command()
def doctor(host: Host = None) -> None:
    """Check the study, the server and the models. Sends no note."""
    from cartella.benchmark.doctor import examine

    colours = {"ok": "green", "note": "yellow", "problem": "red"}
    levels = set()
    for finding in examine(this_study(), host):
        levels.add(finding.level)
        typer.echo(typer.style(f"{finding.level:<8}", fg=colours[finding.level]) + finding.text)
    raise typer.Exit(int("problem" in levels))


@app.command()
def report(
    drill: Annotated[
        list[str] | None, option("Open the drill-down on this. Twice for a pair.", "MODEL/PROMPT")
    ] = None,
) -> None:
    """Write the report again from the stored replies. Needs no server."""
    from cartella.benchmark.report.build import build_report
    from cartella.benchmark.report.terminal import summary_lines

    typer.echo("\n".join(summary_lines(build_report(this_study(), drill or []))))


app.command()(codebook)
for command in (sample, annotate, learn, score, compare, race, freeze, apply, review):
    app.command()(command)
app.command()(dataset)
for survey in (explore, topics, similar, subgroups):
    app.command()(survey)
app.add_typer(ner, name="ner")
app.command()(downstream)
# Left to itself, the list of commands cuts each summary at the edge of the terminal.
for registered in (*app.registered_commands, *ner.registered_commands):
    registered.short_help = str(registered.callback.__doc__).partition("\n")[0]


def main() -> None:
    collect_less_often()
    atexit.register(gc.freeze)  # or Python would walk every object once more as it ends
    # On Windows, output that goes to a file or a pipe has a code page, which lacks signs such as ≥.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        typer.echo(f"cartella: {error}", err=True)
        sys.exit(2)
    except Exception as error:
        if os.environ.get("CARTELLA_TRACEBACK"):
            raise
        typer.echo(f"cartella: {without_values(error, 'CARTELLA_TRACEBACK=1')}", err=True)
        sys.exit(3)
