"""The commands that make and score files of answers: `apply`, `score` and `compare`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cartella.cli.options import (
    AsJson,
    Domain,
    Encoding,
    Host,
    IdColumn,
    NotesFile,
    OneSplit,
    OneTask,
    Sheet,
    TextColumn,
    flag,
    option,
    out_option,
    this_study,
)
from cartella.study.options import DEFAULT_DOMAIN
from cartella.study.tasks import Task

if TYPE_CHECKING:
    from cartella.corpus.score import ScoredAnswers

Gold = Annotated[Path, option("Gold notes: a table, or JSON Lines.")]
Cosine = Annotated[bool, flag("--cosine", "Add the default encoders.")]
Encoders = Annotated[list[str] | None, option("Add this encoder.")]
Subset = Annotated[bool, flag("--subset", "The gold labels only some answers: skip the others.")]
Fields = Annotated[str, option("The gold labels only these fields: score no others.", "A,B")]


def apply(
    task: OneTask,
    notes: NotesFile,
    *,
    out: Annotated[Path, out_option("Ends in .xlsx, .csv, .tsv, .parquet or .jsonl.")],
    domain: Domain = DEFAULT_DOMAIN,
    model: Annotated[
        str | None,
        option(
            "A model, rules, learned:NAME, tagger:NAME or system:NAME. "
            "Default: the frozen choice, or rules.",
            "TAG",
        ),
    ] = None,
    prompt: Annotated[
        str | None, option("Default: quoted; for correction, grounded.", "NAME")
    ] = None,
    host: Host = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal_comma: Annotated[
        bool, flag("--decimal-comma", "Write a CSV as Italian Excel reads it.")
    ] = False,
    accept_drift: Annotated[
        bool, flag("--accept-drift", "These notes have changed for good: stop warning of it.")
    ] = False,
    jobs: Annotated[
        int | None,
        option(
            "Requests at once on each server, or processes for the rules or learned:NAME. "
            "Default: its slots, or the cores.",
            "N",
        ),
    ] = None,
    cluster: Annotated[
        str | None, option("A Dask scheduler, with a server beside each worker.", "ADDRESS")
    ] = None,
) -> None:
    """Correct notes, extract their values or mark their spans. Exits with 1 if some failed."""
    from cartella.corpus import applying
    from cartella.corpus.apply_to_file import apply_to_file
    from cartella.corpus.notes import read_notes
    from cartella.corpus.provenance import recorded_encoding

    study = this_study()
    own = study.domain(domain)
    read = read_notes(notes, id_column, text_column, sheet, recorded_encoding(encoding, notes, out))
    system = applying(
        task, domain=domain, model=model, prompt=prompt, host=host, jobs=jobs, cluster=cluster
    )
    whole = apply_to_file(
        study,
        task,
        own,
        read,
        system,
        out,
        decimal_comma=decimal_comma,
        accept_drift=accept_drift,
        say=typer.echo,
    )
    raise typer.Exit(int(not whole))


def score(
    task: OneTask,
    *,
    gold: Gold,
    answers: Annotated[Path, option("Answers, matched by id.")],
    domain: Domain = DEFAULT_DOMAIN,
    split: OneSplit = None,
    subset: Subset = False,
    fields: Fields = "",
    encoding: Encoding = None,
    cosine: Cosine = False,
    encoder: Encoders = None,
    mismatches: Annotated[Path | None, option("List each mismatch in this table.", "FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a file of answers against a gold file. Exits with 1 if some notes failed."""
    from cartella.corpus.score import mismatch_output, score_lines, write_mismatches

    listing = mismatch_output(mismatches, task, [gold, answers]) if mismatches else nullcontext()
    with listing as output:
        reading = {"domain": domain, "split": split, "subset": subset, "encoding": encoding}
        measuring = {"cosine": cosine, "encoders": encoder or []}
        scored = _score(task, gold, [answers], fields, **reading, **measuring)
        failed = scored.grades[0].failed
        figures = {"notes": len(scored.clusters), "failed": failed, "metrics": scored.metrics}
        typer.echo(json.dumps(figures, indent=2) if as_json else "\n".join(score_lines(scored)))
        if output:
            path = write_mismatches(output, scored)
            typer.echo(f"Wrote {path}, which holds patient text.", err=as_json)
    raise typer.Exit(int(failed > 0))


def compare(
    task: OneTask,
    a: Annotated[Path, typer.Argument(help="Answers, matched by id.")],
    b: Annotated[Path, typer.Argument(help="Other answers to the same notes.")],
    *,
    gold: Gold,
    domain: Domain = DEFAULT_DOMAIN,
    split: OneSplit = None,
    subset: Subset = False,
    fields: Fields = "",
    encoding: Encoding = None,
    cosine: Cosine = False,
    encoder: Encoders = None,
    as_json: AsJson = False,
) -> None:
    """Test two files of answers note by note, as B minus A. Exits with 1 if some notes failed."""
    from cartella.corpus.score import comparison_lines, failure_lines

    reading = {"domain": domain, "split": split, "subset": subset, "encoding": encoding}
    measuring = {"cosine": cosine, "encoders": encoder or []}
    scored = _score(task, gold, [a, b], fields, **reading, **measuring)
    failed = any(grades.failed for grades in scored.grades)
    figures = {"notes": len(scored.clusters), "metrics": scored.metrics}
    typer.echo(json.dumps(figures, indent=2) if as_json else "\n".join(comparison_lines(scored)))
    if as_json and failed:
        typer.echo("; ".join(failure_lines(scored)), err=True)
    raise typer.Exit(int(failed))


def _score(
    task: Task, gold: Path, files: list[Path], fields: str, **options: Any
) -> "ScoredAnswers":
    from cartella.corpus.score import AnswerSet, score_answers

    answers, names = list(map(AnswerSet.in_file, files)), fields.replace(",", " ").split()
    scored = score_answers(this_study(), task, gold, answers, fields=names, **options)
    for warning in scored.warnings:
        typer.echo(warning, err=True)
    return scored
