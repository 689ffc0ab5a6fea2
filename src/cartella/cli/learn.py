"""`cartella learn`: train a system on the study's own gold."""

from pathlib import Path
from typing import Annotated

import typer

from cartella.cli.options import (
    MAX_SEED,
    Domain,
    Encoding,
    GroupColumn,
    Host,
    IdColumn,
    OneTask,
    Sheet,
    TextColumn,
    flag,
    option,
    this_study,
)
from cartella.errors import UserError, one_of
from cartella.study.options import DEFAULT_DOMAIN
from cartella.systems.learned.options import (
    DEFAULT_BASE,
    DEFAULT_EPOCHS,
    DEFAULT_TEACHER_NOTES,
    KINDS,
    LORA,
    MOST_EPOCHS,
    MOST_TEACHER_NOTES,
    LearningKind,
)


def learn(
    task: OneTask,
    notes: Annotated[
        Path | None, typer.Argument(help="An export with no labels, for --teacher to label.")
    ] = None,
    *,
    name: Annotated[str | None, option("It becomes learned:NAME. Default: the task.")] = None,
    domain: Domain = DEFAULT_DOMAIN,
    kind: Annotated[
        LearningKind,
        option(
            "quick needs no GPU or server. lora fine-tunes a language model.",
            "KIND",
            parser=one_of("kind", KINDS),
        ),
    ] = "quick",
    augment: Annotated[bool, option("Also learn from altered copies of the notes.")] = True,
    seed: Annotated[int, option("Of the folds and the copies.", min=0, max=MAX_SEED)] = 0,
    replace: Annotated[bool, flag("--replace", "Replace a system of this name.")] = False,
    jobs: Annotated[
        int | None, option("For quick: processes at once. Default: the cores.", "N", min=1)
    ] = None,
    base: Annotated[
        str, option("For lora: a model on Hugging Face, or its folder.", "MODEL")
    ] = DEFAULT_BASE,
    epochs: Annotated[
        int, option("For lora: at most so many.", "N", min=1, max=MOST_EPOCHS)
    ] = DEFAULT_EPOCHS,
    device: Annotated[str, option("For lora: auto, cpu, cuda or cuda:N.")] = "auto",
    teacher: Annotated[
        str | None, option("Labels NOTES: a model, or anything else that --model takes.", "TAG")
    ] = None,
    prompt: Annotated[str | None, option("The teacher's. Default: as for apply.")] = None,
    teacher_notes: Annotated[
        int, option("At most so many, drawn at random.", "N", min=1, max=MOST_TEACHER_NOTES)
    ] = DEFAULT_TEACHER_NOTES,
    host: Host = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    group_column: GroupColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Train a system on your dev gold, and on what a teacher labels."""
    from cartella.files.terminal import status_line
    from cartella.labelling.learn import run
    from cartella.labelling.learn.options import LearningOptions, LoraOptions, TeacherOptions
    from cartella.labelling.sample.enrolment import ReadingOptions
    from cartella.systems.trained.training import TrainingConsole

    lora = LoraOptions(base, epochs, device)
    if kind != LORA and lora != LoraOptions():
        raise UserError("--base, --epochs and --device are for --kind lora. Add it, or drop them.")
    study, taught = this_study(), None
    if teacher is not None and notes:
        reading = ReadingOptions(id_column, text_column, group_column, sheet, encoding)
        taught = TeacherOptions(notes, reading, teacher, prompt, host, teacher_notes)
    elif notes:
        raise UserError(
            f"{notes}: needs a --teacher to label it. If it is gold, put it in "
            f"fixtures/{domain}/private/, and name no file."
        )
    elif teacher is not None or prompt is not None:
        raise UserError(
            f"a teacher needs notes to label: cartella learn {task} NOTES --teacher TAG"
        )
    else:
        study.domain(domain).set_gold_encoding(encoding)
    options = LearningOptions(
        task=task,
        domain=domain,
        name=str(task) if name is None else name,
        kind=kind,
        seed=seed,
        augment=augment,
        replace=replace,
        jobs=jobs,
        teacher=taught,
        lora=lora,
    )
    with status_line() as show:
        # Unlike typer.echo, print goes above the line of progress.
        run.learn(study, options, TrainingConsole(lambda line: print(line, flush=True), show))
