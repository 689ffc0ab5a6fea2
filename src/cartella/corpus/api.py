"""The Python API: open the system that answers, and answer a list of notes."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import closing, contextmanager
from pathlib import Path

from cartella.backends.chat import MOST_SLOTS
from cartella.corpus.applier import Applier, note_text
from cartella.corpus.source import Source, choose_source
from cartella.errors import UserError, unknown
from cartella.lexer.lexer import Lexer
from cartella.run.generator import Generator
from cartella.run.place import open_executor
from cartella.run.tagging import TaggerLine, as_installed, foreign
from cartella.run.window import likely_window
from cartella.store import store_for_run
from cartella.study.folder import Study
from cartella.study.names import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.roster import RULES
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.build import model_system, thinking_of
from cartella.systems.caller import Caller
from cartella.systems.rules import Rules
from cartella.systems.tagged import Tagged
from cartella.taggers.saved import find_tagger

# The window first fits a note of this length, and grows for a longer one.
USUAL_NOTE = 500


@contextmanager
def applying(
    task: str,
    *,
    domain: str = DEFAULT_DOMAIN,
    model: str | None = None,
    prompt: str | None = None,
    host: str | None = None,
    study: str | Path = ".",
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Applier]:
    """Keeps the server and the model for as many notes as you have."""
    if task not in list(Task):
        raise UserError(unknown("task", task, Task))
    if not Path(study).is_dir():
        raise UserError(f"{study}: is not a folder. Name a study, or a folder for the store.")
    if jobs is not None and not 1 <= jobs <= MOST_SLOTS:
        raise UserError(f"--jobs must be from 1 to {MOST_SLOTS}.")
    job, found = Task(task), Study.find(Path(study).resolve())
    own = found.domain(domain)
    source, lexer = choose_source(found, own, job, model, prompt), Lexer(own)
    if source.model == RULES:
        yield Applier(source, own, Rules(job, lexer))
        return
    if source.model.tagger:
        with _tagging(found, source, job, lexer) as applier:
            yield applier
        return
    roster, prompts, pin = found.roster, own.prompts(job), source.frozen and source.frozen.pin
    prompts.check(source.prompt)
    with (
        store_for_run(found.store_dir) as store,
        open_executor(host, cluster, roster.limits) as executor,
    ):
        if (installed := executor.find(source.model, fetch=False)) is None:
            raise UserError(
                f"{source.model.tag} is not installed. {executor.missing(source.model)}"
            )
        source.check_digest(installed)
        options = pin.options if pin else roster.options(source.model, DEFAULT_SAMPLING)
        thinking = pin.thinking if pin else thinking_of(source.model, installed)
        caller = Caller(prompts, source.prompt, options, thinking, roster.limits)
        system = model_system(job, lexer, caller)
        assert system.warm_up
        window = likely_window(installed, system.request("x" * USUAL_NOTE) or system.warm_up)
        line = executor.line(installed, window, jobs)
        with closing(Generator(store, installed, line, timed=False)) as replies:
            yield Applier(source, own, system, caller, replies)


@contextmanager
def _tagging(study: Study, source: Source, task: Task, lexer: Lexer) -> Iterator[Applier]:
    domain = lexer.domain
    saved = find_tagger(study, domain.folder.name, source.model.tagger)
    if task is Task.EXTRACTION and (why := foreign(saved, domain.codebook)):
        raise UserError(f"{source.model.tag} {why}")
    source.check_digest(installed := as_installed(saved))
    with (
        store_for_run(study.store_dir) as store,
        closing(Generator(store, installed, TaggerLine(saved))) as replies,
    ):
        yield Applier(source, domain, Tagged(task, lexer), None, replies)


def apply(
    task: str,
    notes: Iterable[str | None],
    *,
    domain: str = DEFAULT_DOMAIN,
    model: str | None = None,
    prompt: str | None = None,
    host: str | None = None,
    study: str | Path = ".",
    jobs: int | None = None,
    cluster: str | None = None,
) -> list[Answer]:
    """An answer for each note, in their order."""
    # Iterating over a table or a mapping gives its keys, and a set has no order.
    if (
        not isinstance(notes, Iterable)
        or isinstance(notes, Mapping | Set)
        or hasattr(notes, "columns")
    ):
        raise UserError(f"notes: is of type {type(notes).__name__}. Pass a list or one column.")
    listed = [notes] if isinstance(notes, str) else notes
    texts = [note_text(one, f"note {number}") for number, one in enumerate(listed, start=1)]
    with applying(
        task,
        domain=domain,
        model=model,
        prompt=prompt,
        host=host,
        study=study,
        jobs=jobs,
        cluster=cluster,
    ) as system:
        answers = system.answers(texts, second_try=True)
    return [answers[text] for text in texts]
