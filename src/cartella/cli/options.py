"""What several commands share: options, and the study that they are run in."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cartella.study.names import Split

if TYPE_CHECKING:
    from cartella.study.folder import Study

Domain = Annotated[str, typer.Option(help="A folder of fixtures/.")]
Host = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The model server: Ollama, or an OpenAI-compatible one."),
]
Gold = Annotated[Path, typer.Option(help="Gold notes: a table, or JSON Lines.")]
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
NotesFile = Annotated[
    Path, typer.Argument(help="CSV, TSV, XLSX, Parquet, JSON Lines, or a folder of .txt files.")
]
IdColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: the column id, or the row number.")
]
TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Holds the note. Default: found by its name.")
]
GroupColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Holds the patient. Default: found by its name.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")]


def this_study() -> "Study":
    from cartella.study.folder import Study

    return Study.find(Path.cwd())
