"""What a domain's edit log remembers of the user's file: its enrolled notes, and its columns.

A note is enrolled when it is sampled or first labelled, and from then on it keeps its split.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from cartella.corpus.edits.log import EditLog, open_edit_log
from cartella.corpus.matching import standard_form
from cartella.corpus.notes import Notes, read_notes
from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.privacy import make_durable_folder
from cartella.study.domain import LABEL_LOG, Domain
from cartella.study.folder import Study
from cartella.study.gold.columns import patient_column
from cartella.study.gold.notes import Note, read_gold
from cartella.study.gold.selection import text_key
from cartella.study.options import Split, format_options

Chosen = Literal["longest", "random", "disagreed", "doubted", "listed"]


@dataclass(frozen=True, repr=False)
class SampleNote:
    """A note that may be labelled, with its patient, its split, and how it was chosen."""

    id: str
    text: str
    group: str
    split: Split | None = None
    chosen: Chosen = "listed"
    batch: int = 0
    """0 for a note that was labelled without being sampled."""

    @property
    def key(self) -> str:
        return key_of(self.text)

    def as_gold(self) -> Note:
        return Note(self.id, self.text, split=self.split or "dev", group=self.group)


@cache
def key_of(text: str) -> str:
    """The key under which the edit log stores a note. It may never change."""
    return fingerprint(text_key(text))[:32]


def labels_path(study: Study, domain: Domain) -> Path:
    """The edit log is beside the gold, and not in the store, which people delete as a cache."""
    folder = study.data_dir / domain.folder.name if study.packaged else domain.folder / "private"
    return folder / LABEL_LOG


@contextmanager
def open_labels(study: Study, domain: Domain) -> Iterator[EditLog]:
    path = labels_path(study, domain)
    study.prepare_to_write(path)
    make_durable_folder(path.parent)
    with open_edit_log(path) as edit_log:
        yield edit_log


def gold_path(edit_log: EditLog) -> Path:
    return edit_log.path.with_name("annotated.jsonl")


def other_gold(edit_log: EditLog, domain: Domain) -> list[Note]:
    """The gold that the benchmark reads together with the log's own."""
    beside = [path for path in domain.gold_files if path.parent == edit_log.path.parent]
    files = [path for path in beside if path != gold_path(edit_log)]
    return read_gold(files, domain.codebook, domain.decimals)


def enrolled_notes(edit_log: EditLog) -> dict[str, SampleNote]:
    return {key: SampleNote(**body) for key, body in edit_log.facts("note").items()}


def read_enrolled(study: Study, domain: Domain) -> dict[str, SampleNote]:
    """The same, without making a log where there is none."""
    if not labels_path(study, domain).exists():
        return {}
    with open_labels(study, domain) as edit_log, edit_log.transaction():
        return enrolled_notes(edit_log)


def enrol(edit_log: EditLog, note: SampleNote) -> SampleNote:
    """Store the note and return it. One that was enrolled before comes back with its old split."""
    return SampleNote(**edit_log.setdefault_fact("note", note.key, asdict(note)))


@dataclass(frozen=True)
class ReadingOptions:
    """How to read a file of notes. None was not given, and "" asks for the default again.

    They are remembered: a later batch drawn without the patient's column would put one patient
    in both dev and test.
    """

    id_column: str | None
    text_column: str | None
    group_column: str | None
    sheet: str | None
    encoding: str | None


def remember_options(study: Study, domain: Domain, path: Path, options: ReadingOptions) -> None:
    with open_labels(study, domain) as edit_log, edit_log.transaction():
        body = {name: value or None for name, value in asdict(options).items()}
        edit_log.put_fact("layout", path.name, body)


def read_as_before(
    study: Study, domain: Domain, path: Path, options: ReadingOptions, say: Callable[[str], None]
) -> tuple[Notes, ReadingOptions]:
    """Read the notes. An option that is not given is as it last was for a file of this name."""
    before: dict[str, str | None] = {}
    enrolled: dict[str, SampleNote] = {}
    # Opening the log creates it, which a call that is about to be refused must not do.
    if labels_path(study, domain).exists():
        with open_labels(study, domain) as edit_log, edit_log.transaction():
            before, enrolled = edit_log.fact("layout", path.name) or {}, enrolled_notes(edit_log)
    recalled = {name: old for name, old in before.items() if old and getattr(options, name) is None}
    options = replace(options, **recalled)
    if recalled:
        say(f"As last time for this file:{format_options(**recalled)}")
    try:
        notes = read_notes(
            path, options.id_column, options.text_column, options.sheet or None, options.encoding
        )
        patient_column(notes.table, options.group_column)
    except UserError as error:
        if recalled and path.exists():
            raise UserError(f'{error} To drop an option of last time, give it as "".') from None
        raise
    return _with_enrolled_texts(notes, enrolled) if enrolled else notes, options


def _with_enrolled_texts(notes: Notes, enrolled: dict[str, SampleNote]) -> Notes:
    """Use the enrolled text of each note whose spacing or accents differ in this export."""
    by_form = {key_of(standard_form(note.text)): note.text for note in enrolled.values()}
    known = {
        text: same
        for text in notes.distinct
        if key_of(text) not in enrolled and (same := by_form.get(key_of(standard_form(text))))
    }
    return replace(notes, texts=[known.get(text, text) for text in notes.texts])
