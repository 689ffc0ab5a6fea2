"""Check that a study, a server and some models are ready for a run."""

import importlib.util
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.result import EvaluationScope
from cartella.errors import UserError, how_to_add
from cartella.models.servers.discovery import connect
from cartella.models.servers.ollama.client import Ollama
from cartella.models.servers.openai.client import OpenAICompatible
from cartella.models.store import open_store
from cartella.scoring.cells import unlabelled_cells
from cartella.scoring.free_text import mostly_free_text
from cartella.study.cues import stray_names
from cartella.study.data_folder import DATA_FOLDER
from cartella.study.folder import Study
from cartella.study.gold.selection import sample_notes
from cartella.study.options import DEFAULT_SAMPLING
from cartella.study.roster import OWN_SYSTEM
from cartella.study.tasks import Task
from cartella.systems.own import OwnCode

# A run renders its own prompts on every note, before it asks a model.
NOTES_TRIED = 50


@dataclass(frozen=True)
class SetupCheck:
    level: Literal["ok", "note", "problem"]
    text: str


_ok = partial(SetupCheck, "ok")
_note = partial(SetupCheck, "note")
_problem = partial(SetupCheck, "problem")


def examine(study: Study, host: str | None) -> Iterator[SetupCheck]:
    """Run every check, even after one fails, so that all the problems are shown at once."""
    checks: list[Callable[[], Iterator[SetupCheck]]] = [
        partial(_study, study),
        *(partial(_domain, study, name) for name in study.domains),
        partial(_own_systems, study),
        partial(_git, study),
        partial(_server, study, host),
        _encoders,
    ]
    said = set()
    for check in checks:
        try:
            yield from check()
        except UserError as error:
            if str(error) not in said:
                said.add(str(error))
                yield _problem(str(error))


def _study(study: Study) -> Iterator[SetupCheck]:
    if study.packaged:
        yield _note("not in a study, so checking the packaged one. See `cartella init`.")
    yield _ok(f"study {study.root}, with {len(study.roster.models)} models in its roster")


def _domain(study: Study, name: str) -> Iterator[SetupCheck]:
    domain = study.domain(name)
    if not domain.gold:
        raise UserError(f"{domain.gold_source}: holds no notes.")
    fields, code = len(domain.codebook.fields), domain.codebook.language.code
    yield _ok(f"{name}: {fields} fields; gold {domain.gold_source}; language {code}")
    if not domain.cues_path.exists():
        yield _note(f"{name}: has no cues.toml, so the rules know only the codebook")
    if strays := ", ".join(stray_names(domain.cues, domain.codebook)):
        yield _note(f"{name}: cues.toml names fields that the codebook lacks: {strays}")
    if mostly_free_text(domain.codebook):
        yield _note(
            f"{name}: most fields are free text, which is scored only by its words. "
            "Make a drug or a diagnosis a `term`, and several of them a `list`."
        )
    if cells := ", ".join(unlabelled_cells(domain.gold, domain.codebook)):
        yield _note(f"{name}: no gold record fills {cells}, so each answer there is invented")
    for task in Task:
        splits = Counter(note.split for note in domain.gold if note.labelled_for(task))
        prompts = list(domain.prompts(task).files)
        if task.kind.optional and not splits:
            continue
        with open_store(study.store_dir) as store:
            for split in splits:
                scope = EvaluationScope(name, task, split, None, DEFAULT_SAMPLING, 1)
                evaluation = Evaluation(study, domain, store, scope, {})
                for prompt in prompts:
                    evaluation.prompts.check(prompt)
                    for note in sample_notes(evaluation.notes, NOTES_TRIED):
                        evaluation.prompts.messages(prompt, note.text)
                evaluation.check([])
                if unscored := ", ".join(evaluation.unscored):
                    yield _note(f"{name}: no {split} note has labels for {unscored}")
        notes = f"{splits['dev']} dev and {splits['test']} test notes"
        taggers = f"{len(study.trained_names(name))} taggers"
        systems = f"{len(prompts)} prompts" if task.kind.strategies else taggers
        yield SetupCheck("ok" if splits else "note", f"{name} {task}: {notes}, {systems}")


def _own_systems(study: Study) -> Iterator[SetupCheck]:
    for name in study.system_names:
        try:
            (code := OwnCode.read(study, name)).load()
        except UserError as error:
            yield _problem(str(error))
        else:
            called = "its stored answers are reused" if code.cached else "every run calls it afresh"
            yield _ok(f"{OWN_SYSTEM}:{name} imports; {called}")


def _git(study: Study) -> Iterator[SetupCheck]:
    if not shutil.which("git"):
        return
    private = [".cartella", DATA_FOLDER, "fixtures/*/private/*"]
    # Even a `.gitkeep` counts: `git clean` empties a folder in which git tracks any file.
    harmless = [":!.cartella/.gitignore", f":!{DATA_FOLDER}/.gitignore"]
    query = ["git", "ls-files", "--", *private, *harmless]
    listed = subprocess.run(query, cwd=study.root, capture_output=True, check=False)
    for name in listed.stdout.decode(errors="replace").splitlines():
        yield _problem(f"git tracks {name}, in a folder for patient text. Remove it from git.")


def _server(study: Study, host: str | None) -> Iterator[SetupCheck]:
    with connect(host, study.roster.limits.timeout_seconds) as server:
        if isinstance(server, Ollama):
            yield from _ollama(study, server)
        elif isinstance(server, OpenAICompatible):
            yield from _compatible(study, server)
        if not server.address.loopback:
            yield _note("the server is another machine: the notes will be sent to it")


def _compatible(study: Study, server: OpenAICompatible) -> Iterator[SetupCheck]:
    names = server.names()
    if not (first := server.find(names[0]) if names else None):
        raise UserError(f"the server at {server.address.url} lists no model. Start it on one.")
    yield _ok(f"{first.server}, at {server.address.url}; slots: {server.slots}")
    yield _ok(f"it serves: {', '.join(names)}")
    if not first.context_length:
        fix = "Set `max_context` in fixtures/models.toml to that."
        yield _note(f"it does not tell its context window. {fix}")
    if not any(server.find(model.tag) for model in study.roster.models):
        yield _note(f"the roster has none of these. Run one with --model {first.tag}")


def _ollama(study: Study, server: Ollama) -> Iterator[SetupCheck]:
    yield _ok(f"Ollama {server.version} at {server.address.url}")
    if not server.cloud_disabled():
        yield _note(
            "its cloud features are on. cartella refuses cloud models; "
            "OLLAMA_NO_CLOUD=1 on the server also stops its own calls to ollama.com."
        )
    present = [model for model in study.roster.models if server.find(model.tag)]
    if present:
        yield _ok(f"installed: {', '.join(model.tag for model in present)}")
    if missing := [model.tag for model in study.roster.models if model not in present]:
        fix = "Get one with: pytest benchmarks --model TAG --pull"
        level = _note if present else _problem
        yield level(f"not installed: {', '.join(missing)}. {fix}")


def _encoders() -> Iterator[SetupCheck]:
    if importlib.util.find_spec("sentence_transformers"):
        yield _ok("sentence-transformers is installed, so --cosine can run")
    else:
        yield _note(f"--cosine needs sentence-transformers. {how_to_add('encoders')}")
