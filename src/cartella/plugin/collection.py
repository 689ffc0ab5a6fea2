"""The benchmark's options, and the cases that they select. No server is needed."""

import argparse
from collections.abc import Generator
from contextlib import suppress
from functools import partial

import pytest

from cartella.benchmark.options import GridCase, RunOptions
from cartella.errors import UserError, unknown
from cartella.plugin.state import CELL, STATE, SessionState, stopping_on_mistakes
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import DEFAULT_DOMAIN, DEFAULT_SAMPLING
from cartella.study.roster import LEARNED, OWN_SYSTEM, TAGGER, UNLISTED, Model
from cartella.study.tasks import Task
from cartella.systems.trained.store import entrants, prompts_of, trained_of


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("cartella").addoption
    add_repeatable = partial(add, action="append", default=[], metavar="NAME")
    add_repeatable(
        "--model",
        metavar="TAG",
        help="run this model, in the roster or not, `rules`, `learned:NAME`, `tagger:NAME` or "
        "`system:NAME` (repeatable; default: the roster, and the trained and own systems)",
    )
    add_repeatable("--prompt", help="run only the prompt of exactly this name (repeatable)")
    add("--host", metavar="URL", help="the model server, Ollama or OpenAI-compatible")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, with a server beside each worker")
    add("--jobs", type=_count, metavar="N", help="requests at once (default: the server's slots)")
    add("--domain", default=DEFAULT_DOMAIN, metavar="D", help="a folder of fixtures/")
    add("--encoding", metavar="NAME", help="of your gold, such as cp850; it is remembered")
    add("--split", default="dev", choices=["dev", "test"], help="which gold notes (default: dev)")
    add("--notes", type=_count, metavar="N", help="use a fixed random sample of N notes")
    add("--repeats", type=_count, default=1, metavar="N", help="ask N times, with N seeds")
    add("--sampling", default=DEFAULT_SAMPLING, metavar="PRESET", help="a preset of the roster")
    add("--pull", action="store_true", help="fetch Ollama and the selected models if missing")
    add("--cosine", action="store_true", help="add the cosine of the roster's default encoders")
    add_repeatable("--encoder", help="add the cosine of this encoder of the roster (repeatable)")
    add("--save-baseline", action="store_true", help="save the scores in benchmarks/baselines/")
    add("--gate", action="store_true", help="fail if a case is worse than its saved baseline")
    add("--changed", action="store_true", help="with --gate, run only the changed and new cases")


def run_options(config: pytest.Config) -> RunOptions:
    option = config.option
    return RunOptions(
        domain=option.domain,
        split=option.split,
        limit=option.notes,
        repeats=option.repeats,
        sampling=option.sampling,
        host=option.host,
        pull=option.pull,
        cosine=option.cosine,
        encoders=option.encoder,
        cluster=option.cluster,
        jobs=option.jobs,
        models_named=bool(option.model),
    )


def pytest_configure(config: pytest.Config) -> None:
    study = Study.find(config.rootpath)
    config.stash[STATE] = SessionState(study)
    with stopping_on_mistakes():
        _check_call(config)
    labels = {label for model in study.roster.models for label in _labels(model)}
    for task in Task:
        config.addinivalue_line("markers", f"{task}: cases of the {task} task")
    for label in sorted(labels | {UNLISTED, TAGGER, LEARNED, OWN_SYSTEM}):
        config.addinivalue_line("markers", f"{label}: cases of this model family or size class")


def _check_call(config: pytest.Config) -> None:
    """Report a mistake in the options before collection, where each module would repeat it."""
    if getattr(config.option, "numprocesses", None) or getattr(config.option, "tx", None):
        raise UserError(
            "-n is not supported: parallel cases would compete for the model and spoil its "
            "timings. Spread the notes over machines with --cluster (docs/servers.md), "
            "or narrow the run with -k or --notes."
        )
    if config.option.gate and config.option.save_baseline:
        raise UserError(
            "--gate with --save-baseline would hold a run against itself. Use one, then the other."
        )
    if config.option.changed and not config.option.gate:
        raise UserError("--changed chooses among the gate's cases. Add --gate.")
    for model in _models(config).values():
        if model.learned:
            trained_of(config.stash[STATE].study, config.option.domain, model)
    domain = config.stash[STATE].study.domain(config.option.domain)
    domain.set_gold_encoding(config.option.encoding)
    known = dict.fromkeys(name for task in Task for name in domain.prompts(task).files)
    for name in config.option.prompt:
        if name not in known:
            raise UserError(unknown("prompt", name, known))


def _labels(model: Model) -> set[str]:
    return {model.family, model.size_class}


def _task(item: pytest.Item) -> Task:
    for task in Task:
        if item.get_closest_marker(task):
            return task
    message = f"{item.nodeid}: needs a task's mark, as in @pytest.mark.extraction."
    pytest.fail(message, pytrace=False)


def _models(config: pytest.Config) -> dict[str, Model]:
    models = entrants(config.stash[STATE].study, config.option.domain, config.option.model)
    return {model.id: model for model in models}


def _has_labels(domain: Domain, task: Task) -> bool:
    """Whether any gold note is labelled for the task. The run itself reports bad gold."""
    with suppress(UserError):
        return any(note.labelled_for(task) for note in domain.gold)
    return False


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "case" not in metafunc.fixturenames:
        return
    config, state = metafunc.config, metafunc.config.stash[STATE]
    state.collected = True
    domain, task = state.study.domain(config.option.domain), _task(metafunc.definition)
    available, named = domain.prompts(task), [*config.option.prompt, *config.option.keyword.split()]
    prompts = [name for name in available.files if name in available.study_names or name in named]
    pairs = [
        pytest.param(name, prompt, marks=[getattr(pytest.mark, label) for label in _labels(model)])
        for name, model in _models(config).items()
        for prompt in prompts_of(state.study, config.option.domain, model, task, prompts)
    ]
    if task.kind.optional and pairs and not _has_labels(domain, task):
        pairs = []
    # Parameters are plain names, because pytest-benchmark writes each one into its JSON.
    metafunc.parametrize(("model", "prompt"), pairs, indirect=["model"], scope="session")


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem() -> Generator[None, object, object]:
    """Drop the skipped placeholder that pytest makes for an optional task with no cases."""
    nodes = yield
    if not isinstance(nodes, list):
        return nodes
    return [node for node in nodes if not _is_empty_optional_case(node)]


def _is_empty_optional_case(node: object) -> bool:
    if not isinstance(node, pytest.Function) or "case" not in node.fixturenames:
        return False
    optional = any(node.get_closest_marker(task) for task in Task if task.kind.optional)
    return optional and not isinstance(node.callspec.params["prompt"], str)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    """Group the cases by model, after all other plugins, so that no model loads twice."""
    yield
    if not config.stash[STATE].collected:
        return
    models, wanted = _models(config), config.option.prompt
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        # With no model or no prompt, pytest leaves one skipped case whose parameter is unset.
        if params.get("model") in models and isinstance(params.get("prompt"), str):
            item.stash[CELL] = GridCase(_task(item), models[params["model"]], params["prompt"])
    cells = {item: item.stash[CELL] for item in items if CELL in item.stash}
    dropped = [
        item
        for item, cell in cells.items()
        if wanted and cell.prompt not in cell.model.prompts(cell.task, wanted)
    ]
    config.hook.pytest_deselected(items=dropped)
    rank = {name: position for position, name in enumerate(models)}
    kept = [item for item in cells if item not in dropped]
    kept.sort(key=lambda item: (rank[cells[item].model.id], cells[item].task, cells[item].prompt))
    items[:] = [item for item in items if CELL not in item.stash] + kept
    if config.option.pull and not (config.option.model or config.option.collectonly):
        with stopping_on_mistakes():
            _check_pull(models, {cells[item].model.id for item in kept})


def _check_pull(models: dict[str, Model], selected: set[str]) -> None:
    """Refuse to pull the whole roster, which can run to hundreds of gigabytes."""
    roster = {name for name, model in models.items() if model.prompted}
    if len(roster) > 1 and roster <= selected:
        raise UserError(
            f"--pull would fetch all {len(roster)} models of the roster. Say which: "
            "with --model TAG for each, or a size class or family, as in -m tiny."
        )
