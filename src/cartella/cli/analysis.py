"""The commands that analyse notes: `explore`, `topics`, `similar`, `subgroups`, `downstream`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cartella.cli.answers import Fields
from cartella.cli.options import (
    MAX_SEED,
    AsJson,
    Domain,
    Encoding,
    Host,
    IdColumn,
    NotesFile,
    OneSplit,
    Sheet,
    TextColumn,
    flag,
    option,
    out_option,
    this_study,
)
from cartella.errors import UserError, require_extra
from cartella.study.options import DEFAULT_DOMAIN

AUTO, DEFAULT_ENCODER = "auto", "sapbert"
MOST_TOPICS, MOST_GROUPS = 1000, 20

Page = Annotated[Path | None, out_option("Default: in .cartella/.", "PAGE.html")]
EncoderName = Annotated[str, option("An encoder of the roster.", "NAME")]
Seed = Annotated[int, option("Fixes the result.", "N", min=0, max=MAX_SEED)]
TableFile = Annotated[Path | None, option("Also write each row's result, as a table.", "FILE")]
ValuesFile = Annotated[
    Path | None,
    option("An output of apply extraction. Default: NOTES if it is one, or rules.", "FILE"),
]
OutcomesFile = Annotated[
    Path | None,
    option("A table of ids and outcomes. Default, on the shipped gold: synthetic ones."),
]
OutcomeColumn = Annotated[str | None, option("Default: outcome, or the only other column.", "NAME")]
OutcomeIds = Annotated[str | None, option("The outcomes' column of ids. Default: id.", "NAME")]
Positive = Annotated[str | None, option("The outcome to detect. Default: yes, 1, true.", "VALUE")]
ExtractorTag = Annotated[
    str | None, option("Anything that apply takes as --model. Default: as for apply.", "TAG")
]
AnswersFile = Annotated[
    Path | None, option("Values that are already extracted, in place of --model.")
]
Jobs = Annotated[int | None, option("Fits at once. Default: the cores, up to 8.", "N", min=1)]


def explore(
    notes: NotesFile,
    *,
    out: Annotated[Path | None, out_option("Default: .cartella/explore.html.", "PAGE.html")] = None,
    domain: Domain = DEFAULT_DOMAIN,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Describe notes in a page: lengths, words, and the short forms that the glossary lacks."""
    from cartella.analysis.explore.survey import summary_lines, survey_corpus, write_survey
    from cartella.corpus.notes import read_notes
    from cartella.files.pages.rendering import page_output
    from cartella.files.terminal import status_line

    study = this_study()
    chosen = study.domain(domain)
    with page_output(study.store_dir, "explore", out, [notes]) as output:
        read = read_notes(notes, id_column, text_column, sheet, encoding)
        typer.echo("\n".join(read.remarks))
        with status_line() as show:
            survey = survey_corpus(read.texts, chosen, show)
            page = write_survey(survey, read, study, chosen, output)
        typer.echo("\n".join([*summary_lines(survey), ""]))
        typer.echo(f"Wrote {page}, which holds patient text.")


def _auto_or_number(name: str, typed: str, most: int) -> int | None:
    if typed.lower() == AUTO:
        return None
    if typed not in map(str, range(2, most + 1)):
        raise UserError(f"{name}: must be {AUTO}, or a number from 2 to {most:,}.")
    return int(typed)


def topics(
    notes: NotesFile,
    *,
    out: Page = None,
    corrected: Annotated[
        Path | None,
        option(
            "An output of apply correction, or gold. Default: the column `corrected`, if any.",
            "FILE",
        ),
    ] = None,
    number: Annotated[
        str, typer.Option("--topics", metavar="auto|N", help="How many, besides the outliers.")
    ] = AUTO,
    min_size: Annotated[
        int | None, option("The fewest notes in a topic. Default: by the corpus.", "N", min=2)
    ] = None,
    table: TableFile = None,
    encoder: EncoderName = DEFAULT_ENCODER,
    seed: Seed = 1,
    domain: Domain = DEFAULT_DOMAIN,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Find the topics of the notes with BERTopic, raw beside corrected."""
    from cartella.analysis.run import open_run
    from cartella.analysis.topics.comparison import find_topics, report_topics
    from cartella.files.terminal import status_line

    wanted = _auto_or_number("--topics", number, MOST_TOPICS)
    require_extra("topics", "bertopic", user="topics")
    layout = id_column, text_column, sheet, encoding
    with open_run("topics", notes, domain, layout, out, table, corrected) as run:
        with status_line() as show:
            result = find_topics(run, show, encoder, wanted, min_size, seed)
        typer.echo("\n".join(report_topics(run, result)))


def similar(
    notes: NotesFile,
    *,
    query: Annotated[str | None, option("Look for this.", "TEXT")] = None,
    like: Annotated[str | None, option("Look for the note with this id.", "ID")] = None,
    like_row: Annotated[int | None, option("Look for the note in this row.", "N")] = None,
    where: Annotated[
        list[str] | None, option('As in "pH<7.1" or "pH is filled". Repeatable.', "CONDITION")
    ] = None,
    top: Annotated[int, option("How many cases.", "N", min=1, max=1000)] = 10,
    values: ValuesFile = None,
    out: Page = None,
    show_text: Annotated[
        bool, flag("--show-text", "Print ids and notes in the terminal too.")
    ] = False,
    encoder: EncoderName = DEFAULT_ENCODER,
    domain: Domain = DEFAULT_DOMAIN,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Find the past cases nearest to a query or a note, with filters on their values."""
    from cartella.analysis.run import open_run
    from cartella.analysis.similar import find_similar, report_similar
    from cartella.files.terminal import status_line

    require_extra("encoders", "sentence_transformers", user="similar")
    layout = id_column, text_column, sheet, encoding
    with open_run("similar", notes, domain, layout, out, answers=values) as run:
        with status_line() as show:
            result = find_similar(run, show, query, like, like_row, where or [], encoder, top)
        typer.echo("\n".join(report_similar(run, result, with_text=show_text)))


def subgroups(
    notes: NotesFile,
    *,
    out: Page = None,
    values: ValuesFile = None,
    field: Annotated[list[str] | None, option("Only this field. Repeatable.", "NAME")] = None,
    groups: Annotated[str, option("How many subgroups.", "auto|N")] = AUTO,
    table: TableFile = None,
    seed: Seed = 1,
    domain: Domain = DEFAULT_DOMAIN,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Cluster the extracted values, and profile each subgroup."""
    from cartella.analysis.run import open_run
    from cartella.analysis.subgroups.profiles import find_subgroups, read_cohort, report_subgroups
    from cartella.files.terminal import status_line

    wanted = _auto_or_number("--groups", groups, MOST_GROUPS)
    layout = id_column, text_column, sheet, encoding
    with open_run("subgroups", notes, domain, layout, out, table, values) as run:
        with status_line() as show:
            result = find_subgroups(read_cohort(run, field or [], show), wanted, seed, show)
        typer.echo("\n".join(report_subgroups(run, result)))


def downstream(
    *,
    domain: Domain = DEFAULT_DOMAIN,
    gold: Annotated[Path | None, option("Gold notes. Default: the domain's.")] = None,
    split: OneSplit = None,
    fields: Fields = "",
    outcomes: OutcomesFile = None,
    outcome_column: OutcomeColumn = None,
    id_column: OutcomeIds = None,
    positive: Positive = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    model: ExtractorTag = None,
    prompt: Annotated[str | None, option("Default: quoted.", "NAME")] = None,
    host: Host = None,
    answers: AnswersFile = None,
    seed: Annotated[int, option("Draws the splits.", "N", min=0, max=MAX_SEED)] = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Predict an outcome from extracted values and from gold ones. Exits with 1 if notes failed."""
    if answers and (model or prompt or host):
        raise UserError(
            "--answers are already extracted. Drop it, or --model, --prompt and --host."
        )
    require_extra("downstream", "xgboost", "catboost", "statsmodels")
    from cartella.analysis.downstream.extraction import open_extractor
    from cartella.analysis.downstream.outcomes import read_outcomes
    from cartella.analysis.downstream.run import read_study_gold, run_study, shipped_outcomes
    from cartella.analysis.downstream.summary import figures_json, summary_lines

    study = this_study()
    chosen = study.domain(domain)
    notes = read_study_gold(chosen, gold, fields.replace(",", " ").split(), encoding)
    path = outcomes or shipped_outcomes(study, chosen, notes, gold)
    ids, language = [note.id for note in notes], chosen.codebook.language
    known = read_outcomes(path, ids, language, id_column, outcome_column, positive, sheet, encoding)
    extractor = open_extractor(study, chosen, notes, answers, model, prompt, host, encoding)
    findings, page, csv = run_study(study, chosen, notes, known, extractor, split, seed, jobs)
    if as_json:
        paths = {"page": str(page), "csv": str(csv)}
        typer.echo(json.dumps(figures_json(findings) | paths, indent=2))
    else:
        typer.echo("\n".join([*summary_lines(findings), "", f"Page: {page}", f"Figures: {csv}"]))
    raise typer.Exit(1 if findings.setup.failed else 0)
