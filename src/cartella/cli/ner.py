"""`cartella ner`: the commands on span annotations and trained taggers."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cartella.cli.options import (
    MAX_SEED,
    AsJson,
    Domain,
    Encoding,
    GroupColumn,
    IdColumn,
    NotesFile,
    OneSplit,
    Sheet,
    TextColumn,
    flag,
    option,
    out_option,
    split_named,
    this_study,
)
from cartella.errors import one_of
from cartella.study.options import DEFAULT_DOMAIN, Split
from cartella.systems.taggers.options import DEFAULT_PRESET, KINDS, MOST_EPOCHS, TaggerKind

Replace = Annotated[bool, flag("--replace", "Write over the output, if it exists.")]
ANNOTATIONS = "Gold JSON Lines, IOB2, or a Label Studio export."
Annotator = Annotated[str | None, option("Whose labels count, where several labelled.", "WHO")]


def import_(
    file: Annotated[
        Path, typer.Argument(help="Label Studio's JSON, JSON-MIN or CoNLL export, or IOB2.")
    ],
    *,
    out: Annotated[Path, out_option("The gold.", "GOLD.jsonl")],
    domain: Annotated[
        str | None, option("Default: the one whose folder holds the gold, or that has its labels.")
    ] = None,
    annotator: Annotated[
        str | None,
        option(
            "Whose labels count: a number or address, several in order, newest or oldest.", "WHO"
        ),
    ] = None,
    fields: Annotated[
        str | None, option("Only these were labelled. The rest are unscored.", "A,B")
    ] = None,
    split: Annotated[
        Split | None,
        option("Of every note. Default: its own, or 80/20 by patient.", parser=split_named),
    ] = None,
    label: Annotated[
        list[str] | None, option("Rename a label; OLD= leaves it out. Repeatable.", "OLD=NEW")
    ] = None,
    id_column: Annotated[
        str | None, option("Default: note_id, id, or the task's number.", "NAME")
    ] = None,
    text_column: TextColumn = None,
    group_column: GroupColumn = None,
    encoding: Encoding = None,
    replace: Replace = False,
) -> None:
    """Make gold of span annotations, with the fields that they give and a split."""
    from cartella.labelling.label_studio.importing import ImportOptions, import_gold, parse_renames
    from cartella.study.annotations.notes import StudioDataKeys

    columns, labels = (
        StudioDataKeys(id_column, text_column, group_column),
        parse_renames(label or []),
    )
    options = ImportOptions(
        file, out, domain, annotator, fields, split, labels, columns, replace, encoding
    )
    typer.echo("\n".join(import_gold(this_study(), options)))


def export(
    notes: NotesFile,
    *,
    out: Annotated[Path, out_option("Ends in .json for Label Studio, or in .iob2 or .conll.")],
    domain: Annotated[
        str | None, option(f"Default: the one whose folder holds the notes, or {DEFAULT_DOMAIN}.")
    ] = None,
    model: Annotated[
        str | None, option("Add the predictions of rules, or of tagger:NAME.", "TAG")
    ] = None,
    split: Annotated[
        Split | None, option("Only the notes of this split.", parser=split_named)
    ] = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    group_column: GroupColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    replace: Replace = False,
) -> None:
    """Write notes or gold as Label Studio tasks, or gold as IOB2."""
    from cartella.labelling.label_studio.exporting import export_notes
    from cartella.labelling.sample.enrolment import ReadingOptions

    export_notes(
        this_study(),
        notes,
        out,
        ReadingOptions(id_column, text_column, group_column, sheet, encoding),
        domain=domain,
        model=model,
        split=split,
        replace=replace,
        say=typer.echo,
    )


def config(
    *,
    domain: Domain = DEFAULT_DOMAIN,
    out: Annotated[Path | None, out_option("Default: print it.", "FILE.xml")] = None,
    replace: Replace = False,
) -> None:
    """Give Label Studio's labelling configuration, with the labels of the domain's codebook."""
    from cartella.labelling.label_studio.exporting import labelling_config
    from cartella.labelling.label_studio.importing import annotation_output

    xml = labelling_config(this_study().domain(domain).codebook)
    if out:
        with annotation_output(out, [".xml"], replace=replace, private=False) as output:
            output.write_text(xml)
    else:
        typer.echo(xml, nl=False)
    typer.echo(
        f"{f'{out} has' if out else 'These are'} the labels of {domain}. In Label Studio, paste "
        "the XML under Settings, Labeling Interface, Code.",
        err=True,
    )


def train(
    kind: Annotated[TaggerKind, typer.Argument(parser=one_of("kind of tagger", KINDS))],
    *,
    domain: Domain = DEFAULT_DOMAIN,
    name: Annotated[str | None, option("Default: the kind.")] = None,
    preset: Annotated[
        str, option("paper for a GPU, quick for a CPU, or one of fixtures/taggers.toml.")
    ] = DEFAULT_PRESET,
    encoder: Annotated[
        str | None, option("A Hugging Face model, or a folder. Default: the preset's.")
    ] = None,
    seed: Annotated[int, option("Of the split and the weights.", min=0, max=MAX_SEED)] = 0,
    epochs: Annotated[
        int | None, option("At most. Default: the preset's.", min=0, max=MOST_EPOCHS)
    ] = None,
    data: Annotated[
        Path | None, option(f"{ANNOTATIONS} Default: the domain's gold.", "FILE")
    ] = None,
    annotator: Annotator = None,
    encoding: Encoding = None,
    device: Annotated[str, option("auto, cpu, cuda or cuda:N.")] = "auto",
    replace: Annotated[bool, flag("--replace", "Replace a tagger of this name.")] = False,
) -> None:
    """Train a tagger on the dev notes that have spans, and save it in the study."""
    from cartella.files.terminal import status_line
    from cartella.systems.taggers.system import label_mismatch
    from cartella.systems.taggers.training import TrainingOptions, train_tagger
    from cartella.systems.trained.training import TrainingConsole

    study, name = this_study(), kind if name is None else name
    options = TrainingOptions(
        kind,
        domain,
        name,
        preset,
        encoder,
        epochs,
        seed,
        data,
        annotator,
        device,
        replace,
        encoding,
    )
    with status_line() as show:
        # Unlike typer.echo, print goes above the line of progress.
        console = TrainingConsole(lambda line: print(line, flush=True), show)
        saved = train_tagger(study, options, console)
    card = saved.card
    kept = f", at epoch {card.best_epoch} of {card.epochs}" if card.encoder else ""
    use = f"is a model now: pytest benchmarks --domain {domain} --split test --model tagger:{name}"
    typer.echo(
        f"Validation F1: {card.validation_f1:.3f}{kept}. It took {card.seconds:,.0f} s.\n"
        f"Wrote {study.relative(saved.folder)}. Guard it as you do the notes.\n"
        f"It {label_mismatch(saved, study.domain(domain).codebook) or use}"
    )


def evaluate(
    name: Annotated[str, typer.Argument(help="A trained tagger.")],
    file: Annotated[Path, typer.Argument(help=ANNOTATIONS)],
    *,
    domain: Domain = DEFAULT_DOMAIN,
    split: OneSplit = None,
    annotator: Annotator = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Score a tagger's spans, per label and overall, on the notes that it did not see."""
    from cartella.benchmark.tagger_scores import score_tagger
    from cartella.study.roster import TAGGER
    from cartella.systems.trained.store import find_trained

    study = this_study()
    codebook, saved = study.domain(domain).codebook, find_trained(study, domain, name, TAGGER)
    scores = score_tagger(saved, file, codebook, split, annotator, encoding)
    if as_json:
        typer.echo("\n".join(scores.remarks), err=True)
        typer.echo(json.dumps(scores.as_json(), indent=2))
    else:
        typer.echo("\n".join(scores.remarks + scores.as_table()))


def list_(domain: Annotated[str | None, option("Only this domain's.")] = None) -> None:
    """List the study's trained taggers and learned systems."""
    from cartella.files.terminal import table_lines
    from cartella.systems.trained.store import list_trained

    study = this_study()
    domains = study.domains if domain is None else [study.domain(domain).folder.name]
    rows = [[name, *saved.table_row] for name in domains for saved in list_trained(study, name)]
    headers = ["domain", "name", "kind", "encoder", "preset", "trained", "notes"]
    lines = table_lines([*headers, "validation F1", "took"], rows)
    typer.echo("\n".join(lines) if rows else "No tagger yet. Train one: cartella ner train")


ner = typer.Typer(help="Bring in span annotations, and train taggers.", no_args_is_help=True)
for command in (import_, export, config, train, evaluate, list_):
    ner.command(command.__name__.rstrip("_"))(command)
