"""The commands that put notes before a person: `sample`, `annotate` and `review`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from cartella.cli.options import (
    Domain,
    Encoding,
    GroupColumn,
    Host,
    IdColumn,
    NotesFile,
    Sheet,
    TextColumn,
    flag,
    option,
    out_option,
    task_named,
    this_study,
)
from cartella.errors import UserError, one_of
from cartella.study.options import DEFAULT_DOMAIN, format_options, shell_word
from cartella.study.tasks import Task

Port = Annotated[
    int | None, option("On 127.0.0.1. Default: the same each time.", "N", min=0, max=65535)
]
Languages = Literal["it", "en"]
Language = Annotated[
    Languages | None,
    option("Of the page. Default: the codebook's.", parser=one_of("language", get_args(Languages))),
]
Browser = Annotated[bool, option("Open the link, as well as print it.")]


def sample(
    notes: NotesFile,
    *,
    longest: Annotated[
        int | None, option("The longest notes. With no size named: 20.", "N", min=0)
    ] = None,
    random: Annotated[
        int | None, option("Others, at random. With no size named: 80.", "N", min=0)
    ] = None,
    disagreed: Annotated[
        int | None, option("For dev: those on which systems disagree most.", "N", min=0)
    ] = None,
    doubted: Annotated[
        int | None, option("For dev: those that a learned system doubts most.", "N", min=0)
    ] = None,
    add: Annotated[
        bool,
        flag("--add", "Add a batch of the sizes given, or else 20 doubted or disagreed notes."),
    ] = False,
    replace: Annotated[bool, flag("--replace", "Draw afresh, if labelling has not begun.")] = False,
    test_share: Annotated[float, option("From 0 to 1.", "SHARE")] = 0.5,
    seed: int = 0,
    task: Annotated[
        Task, option("What is doubted, or disagreed on.", parser=task_named)
    ] = Task.EXTRACTION,
    model: Annotated[
        list[str] | None, option("Set against the rules; or learned:NAME, for its doubts.", "TAG")
    ] = None,
    answers: Annotated[
        list[Path] | None, option("Set this output of apply against them.", "OUT")
    ] = None,
    out: Annotated[Path | None, out_option("Also list the sample in this table.")] = None,
    domain: Domain = DEFAULT_DOMAIN,
    host: Host = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    group_column: GroupColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Choose the notes to label, and split them into dev and test."""
    from cartella.labelling.sample import sampling
    from cartella.labelling.sample.enrolment import ReadingOptions, read_as_before, remember_options
    from cartella.labelling.sample.sampling import DisagreementRanker

    if add and replace:
        raise UserError("--add and --replace exclude each other.")
    study, say = this_study(), typer.echo
    chosen_domain, sizes = study.domain(domain), (longest, random, disagreed, doubted)
    plan = sampling.plan_sample(
        study,
        chosen_domain,
        task,
        sizes,
        test_share,
        seed,
        models=model or [],
        answers=answers or [],
        add=add,
    )
    options = ReadingOptions(id_column, text_column, group_column, sheet, encoding)
    table, options = read_as_before(study, chosen_domain, notes, options, say)
    ranker = DisagreementRanker(
        study, chosen_domain, table, task, model or [], answers or [], host, options.encoding
    )
    sampling.sample(ranker, options.group_column, plan, out, add=add, afresh=replace, say=say)
    remember_options(study, chosen_domain, notes, options)
    command = f"cartella annotate {shell_word(notes)}{format_options(domain=domain)}"
    say(f"To label them for {domain}, start{' anew' if add or replace else ''}: {command}")


def annotate(
    notes: NotesFile,
    *,
    task: Annotated[
        list[Task] | None,
        option(
            "Only this. Repeatable. Default: all, with spans where any is marked.",
            parser=task_named,
        ),
    ] = None,
    everything: Annotated[
        bool, flag("--all", "Every distinct note, and not only the sample.")
    ] = False,
    suggest: Annotated[
        str | None,
        option("On dev, offer the answers of anything that apply takes.", "TAG"),
    ] = None,
    port: Port = None,
    language: Language = None,
    browser: Browser = True,
    domain: Domain = DEFAULT_DOMAIN,
    host: Host = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    group_column: GroupColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Label notes in the browser. What is confirmed becomes the study's gold."""
    from cartella.labelling.annotate.workspace import open_annotation
    from cartella.labelling.sample.enrolment import ReadingOptions, read_as_before, remember_options
    from cartella.labelling.web.server import serve

    study = this_study()
    chosen_domain = study.domain(domain)
    options = ReadingOptions(id_column, text_column, group_column, sheet, encoding)
    table, options = read_as_before(study, chosen_domain, notes, options, typer.echo)
    with open_annotation(
        study,
        chosen_domain,
        table,
        group=options.group_column,
        tasks=list(dict.fromkeys(task or [])),
        everything=everything,
        suggest=suggest,
        host=host,
        say=typer.echo,
    ) as workspace:
        remember_options(study, chosen_domain, notes, options)
        serve(workspace, port, language, browser=browser, say=typer.echo)


def review(
    out: Annotated[Path, typer.Argument(help="An output of `cartella apply`.")],
    *,
    notes: Annotated[Path | None, option("Its input, if it is JSON Lines.", "FILE")] = None,
    audit: Annotated[
        int | None, option("Unflagged rows to check at random. Default: 100.", "N", min=1)
    ] = None,
    to_gold: Annotated[
        bool, flag("--to-gold", "Open no page: write the confirmed rows as dev gold.")
    ] = False,
    group_column: GroupColumn = None,
    port: Port = None,
    language: Language = None,
    browser: Browser = True,
) -> None:
    """Decide an output's flagged rows in the browser, and audit the rest for its error rate."""
    from cartella.labelling.review.gold import review_to_gold
    from cartella.labelling.review.workspace import open_review
    from cartella.labelling.web.server import serve

    if to_gold:
        if (audit, port, language) != (None, None, None):
            raise UserError("--to-gold opens no page. Drop --audit, --port and --language.")
        review_to_gold(this_study(), out, notes, group_column, typer.echo)
        return
    if group_column is not None:
        raise UserError("--group-column is for --to-gold.")
    with open_review(this_study(), out, notes, audit, typer.echo) as workspace:
        serve(workspace, port, language, browser=browser, say=typer.echo)
