"""The commands on files of answers: `score` and `compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cartella.cli.options import AsJson, Cosine, Domain, Encoders, Gold, OneSplit
from cartella.study.folder import DEFAULT_DOMAIN, Study
from cartella.study.tasks import Task

if TYPE_CHECKING:
    from cartella.run.score import Scored

Subset = Annotated[
    bool, typer.Option("--subset", help="The gold labels only some answers: skip the others.")
]


def score(
    task: Task,
    *,
    gold: Gold,
    answers: Annotated[Path, typer.Option(help="Answers, matched by id.")],
    domain: Domain = DEFAULT_DOMAIN,
    split: OneSplit = None,
    subset: Subset = False,
    cosine: Cosine = False,
    encoder: Encoders = None,
    as_json: AsJson = False,
) -> None:
    """Score a file of answers against a gold file. Exits with 1 if some notes failed."""
    from cartella.run.score import score_files
    from cartella.tables.table import counted
    from cartella.tables.terminal import table_lines

    study = Study.find(Path.cwd())
    encoders = study.roster.pick_encoders(encoder or [], defaults=cosine)
    scored = score_files(study, task, domain, gold, [answers], split, encoders, subset=subset)
    [grades], notes = scored.grades, len(scored.clusters)
    if as_json:
        metrics = {name: asdict(one) for name, one in grades.estimates.items()}
        typer.echo(
            json.dumps({"notes": notes, "failed": grades.failed, "metrics": metrics}, indent=2)
        )
    else:
        rows = [[name, str(one)] for name, one in grades.estimates.items()]
        lines = [f"{counted(notes, 'note')}, {grades.failed_text}", *_remarks(task, scored)]
        typer.echo("\n".join(lines + table_lines(["metric", "value [95%]"], rows)))
    raise typer.Exit(int(grades.failed > 0))


def compare(
    task: Task,
    a: Annotated[Path, typer.Argument(help="Answers, matched by id.")],
    b: Annotated[Path, typer.Argument(help="Other answers to the same notes.")],
    *,
    gold: Gold,
    domain: Domain = DEFAULT_DOMAIN,
    split: OneSplit = None,
    subset: Subset = False,
    cosine: Cosine = False,
    encoder: Encoders = None,
    as_json: AsJson = False,
) -> None:
    """Test two files of answers note by note, as B minus A. Exits with 1 if some notes failed."""
    from cartella.run.score import score_files
    from cartella.statistics.paired import p_text
    from cartella.tables.terminal import table_lines

    study = Study.find(Path.cwd())
    encoders = study.roster.pick_encoders(encoder or [], defaults=cosine)
    scored = score_files(study, task, domain, gold, [a, b], split, encoders, subset=subset)
    pairs, notes = scored.comparisons(), len(scored.clusters)
    failures = [f"{side}: {one.failed_text}" for side, one in zip("AB", scored.grades, strict=True)]
    failed = any(one.failed for one in scored.grades)
    if as_json:
        metrics = {
            name: {"difference": gap.value, "low": gap.low, "high": gap.high, "p": pair.p}
            for name, pair in pairs.items()
            for gap in [pair.difference]
        }
        typer.echo(json.dumps({"notes": notes, "metrics": metrics}, indent=2))
        if failed:
            typer.echo("; ".join(failures), err=True)
    else:
        rows = [
            [
                name,
                *(
                    str(one.estimates.get(name, "no cases")).partition(" [")[0]
                    for one in scored.grades
                ),
                f"{pair.difference:+.3f}",
                "" if pair.p is None else p_text(pair.p),
                str(pair.differing),
            ]
            for name, pair in pairs.items()
        ]
        headers = ["metric", "A", "B", "B - A [95%]", "p", "clusters that differ"]
        lines = [
            f"{notes} notes in {max(scored.clusters) + 1} independent clusters",
            *failures,
            *_remarks(task, scored),
            *table_lines(headers, rows),
            "p is two-sided and uncorrected: choose your metric before you look.",
        ]
        typer.echo("\n".join(lines))
    raise typer.Exit(int(failed))


def _remarks(task: Task, scored: "Scored") -> list[str]:
    unlabelled = f'Not scored: {scored.unlabelled} with no "{task.key}" in the gold.'
    hint = f"Only {scored.only_split} notes have answers. Did you mean --split {scored.only_split}?"
    unscored = f"Not scored, with no labels in the gold: {', '.join(scored.unscored)}."
    remarks = (
        (unlabelled, scored.unlabelled),
        (unscored, scored.unscored),
        (hint, scored.only_split),
    )
    return [line for line, applies in remarks if applies]
