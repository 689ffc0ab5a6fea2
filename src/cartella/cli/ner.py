"""`cartella ner`: the commands on span annotations and trained taggers."""

import typer

from cartella.cli.annotations import config, export, import_
from cartella.cli.taggers import evaluate, list_, train

ner = typer.Typer(help="Bring in span annotations, and train taggers.", no_args_is_help=True)
for command in (import_, export, config, train, evaluate, list_):
    ner.command(command.__name__.rstrip("_"))(command)
