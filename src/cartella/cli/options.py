"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cartella.study.gold import Split

Domain = Annotated[str, typer.Option(help="A folder of fixtures/.")]
Host = Annotated[str | None, typer.Option(metavar="URL", help="The Ollama server.")]
Gold = Annotated[Path, typer.Option(help="Gold notes, as JSON Lines.")]
OneSplit = Annotated[Split | None, typer.Option(help="Score only this split.")]
Cosine = Annotated[bool, typer.Option("--cosine", help="Add the default encoders.")]
Encoders = Annotated[list[str] | None, typer.Option(help="Add this encoder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Models = Annotated[
    list[str] | None, typer.Option(metavar="TAG", help="Only this model. Repeatable.")
]
Prompts = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this prompt. Repeatable.")
]
Notes = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Choose on a sample of N dev notes.")
]
Sampling = Annotated[str, typer.Option(metavar="PRESET", help="A preset of the roster.")]
