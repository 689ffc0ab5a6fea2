"""Where the extracted values come from: a system that answers now, or a file of answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cartella.corpus import applying
from cartella.corpus.applier import Applier
from cartella.corpus.as_applied import TOO_LONG
from cartella.corpus.list_output import changed_list_files
from cartella.corpus.provenance import Provenance, describe_system, record_path
from cartella.corpus.score import MISSING, AnswerSet, read_answers
from cartella.files.outputs import file_hash
from cartella.files.records import read_json
from cartella.models.chat import Status
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.roster import OWN_PROMPT, RULES_PROMPT
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.trained.store import TrainedSystem, find_trained

# Any other status is text of the user's, which a page that is shared must not quote.
STATUSES = {*Status, TOO_LONG, MISSING.status}


@dataclass(frozen=True, repr=False)
class Extractor:
    """The source of the extracted table. `answer` takes the notes and a progress callback."""

    name: str
    answer: Callable[[Sequence[Note], Callable[[str], None]], list[Answer]]
    tagger: TrainedSystem | None = None
    warnings: list[str] = field(default_factory=list)


def _system_name(system: Mapping[str, Any]) -> str:
    model, prompt = system.get("model"), system.get("prompt")
    unprompted = prompt in (RULES_PROMPT, OWN_PROMPT) or system.get("tagger")
    return f"{model}" if unprompted else f"{model}/{prompt}"


@contextmanager
def open_extractor(
    study: Study,
    domain: Domain,
    gold: Sequence[Note],
    answers: Path | None,
    model: str | None,
    prompt: str | None,
    host: str | None,
    encoding: str | None,
) -> Iterator[Extractor]:
    if answers:
        yield _from_file(study, domain, answers, gold, encoding)
        return
    name = domain.folder.name
    with applying(Task.EXTRACTION, domain=name, model=model, prompt=prompt, host=host) as applier:
        yield _from_system(study, applier)


def _from_system(study: Study, applier: Applier) -> Extractor:
    def answer(notes: Sequence[Note], show: Callable[[str], None]) -> list[Answer]:
        answers = applier.answers([note.text for note in notes], show)
        return [answers[note.text] for note in notes]

    system = describe_system(applier, Task.EXTRACTION)
    named = system.get("tagger")
    tagger = find_trained(study, applier.domain.folder.name, named["name"]) if named else None
    return Extractor(_system_name(system), answer, tagger)


def _from_file(
    study: Study, domain: Domain, path: Path, gold: Sequence[Note], encoding: str | None
) -> Extractor:
    # The file may answer a whole export, of which the gold labels only a part.
    answers = read_answers(path, Task.EXTRACTION, domain, gold, subset=True, encoding=encoding)

    def answer(notes: Sequence[Note], _: Callable[[str], None]) -> list[Answer]:
        rows = (answers.get(note.id, MISSING) for note in notes)
        return [row if row.status in STATUSES else Answer("other") for row in rows]

    if not record_path(path).exists():
        unknown = (
            f"{path.name} has no provenance record, so no training notes are left out. "
            "If a trained system wrote it, keep only other notes in the gold."
        )
        return Extractor(path.name, answer, warnings=[unknown])
    record = read_json(record_path(path), Provenance)
    edited = f"{path.name} was changed after `apply` wrote it: it is not that system's work alone."
    is_edited = record.output.sha256 != file_hash(path) or changed_list_files(path, record)
    warnings = [edited] if is_edited else []
    tagger = AnswerSet.in_file(path).trained(study)
    return Extractor(_system_name(record.system), answer, tagger, warnings)
