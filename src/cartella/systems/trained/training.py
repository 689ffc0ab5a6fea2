"""The steps of every training: keep `test` out, hold patients out, and save whole or not at all."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.markup import plain_text
from cartella.files.outputs import file_hash, lock_output
from cartella.files.privacy import OWNER_ONLY
from cartella.files.text import draft_folder, write_text
from cartella.files.wording import counted
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.study.gold.spans import Span
from cartella.study.roster import SLUG
from cartella.systems.trained.seen import SeenNotes, apart_from
from cartella.systems.trained.store import CARD, SEEN, TrainedCard

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class TrainingConsole:
    """Where training reports: `say` prints a line, and `show` replaces the line of progress."""

    say: Callable[[str], None]
    show: Callable[[str], None]


def without_test(
    notes: Sequence[Note], domain: Domain, reserved: Sequence[Note] = ()
) -> tuple[list[Note], list[str]]:
    """The notes that may be learnt from, and a remark on the others.

    A test note is one of `notes`, of the domain's gold or of `reserved` that has that split.
    """
    gold = domain.gold if domain.gold_files[0].exists() else []
    tests = [note for note in (*notes, *gold, *reserved) if note.split == "test"]
    kept = apart_from(notes, tests)
    why = "of the test split, or with the text or patient of one"
    left_out = len(notes) - len(kept)
    return kept, [f"Left out: {counted(left_out, 'note')} {why}."] if left_out else []


def in_plain_text(note: Note) -> Note:
    """The note with no markup, which is how a system is given it."""
    plain = plain_text(note.text)
    if not plain.changed:
        return note
    spans = note.spans and tuple(Span(*plain.to_plain(span[:2]), span.label) for span in note.spans)
    return replace(note, text=plain.text, spans=spans)


def hold_out_validation(
    notes: Sequence[Note], seed: int, *, by_document: bool
) -> tuple[list[Note], list[Note]]:
    """Split into training and validation notes. A patient's notes, and copies, stay together."""
    wanted = max(1, round(VALIDATION_SHARE * len(notes)))
    if not by_document:
        # The sentences of a document lie together, so one cut parts at most one document.
        return list(notes[:-wanted]), list(notes[-wanted:])
    numbers = clusters(notes)
    sizes, held, count = Counter(numbers), set(), 0
    for number in random.Random(seed).sample(sorted(sizes), len(sizes)):
        # A patient with most of the notes would leave little to learn from.
        if count < wanted and sizes[number] <= 2 * wanted - count:
            held.add(number)
            count += sizes[number]
    training = [note for note, number in zip(notes, numbers, strict=True) if number not in held]
    return training, [note for note, number in zip(notes, numbers, strict=True) if number in held]


def folds_by_patient(notes: Sequence[Note], count: int, seed: int) -> list[list[Note]]:
    """Deal the notes into folds of about one size. A patient's notes, and copies, stay together."""
    patients: dict[int, list[Note]] = {}
    for number, note in sorted(zip(clusters(notes), notes, strict=True), key=lambda pair: pair[0]):
        patients.setdefault(number, []).append(note)
    shuffled = random.Random(seed).sample(list(patients.values()), len(patients))
    folds: list[list[Note]] = [[] for _ in range(count)]
    for patient in sorted(shuffled, key=len, reverse=True):
        min(folds, key=len).extend(patient)
    return [fold for fold in folds if fold]


def folder_to_train(study: Study, domain: str, name: str, *, replace: bool) -> Path:
    """Where a system of this name will be saved. It raises if the name is wrong, or taken."""
    if not re.fullmatch(SLUG, name):
        raise UserError(f"a system cannot be called {name!r}. Use ASCII letters, digits and - _ .")
    target = study.trained_dir(domain) / name
    if target.exists() and not replace:
        raise UserError(f"{target}: is trained already. Give another --name, or add --replace.")
    return target


@dataclass(frozen=True)
class Draft:
    """The folder of a system that is being trained."""

    folder: Path
    started: float = field(default_factory=time.monotonic)

    def write_card(self, seen: SeenNotes, libraries: Sequence[str], **fields: Any) -> None:
        """The last step. The digest covers both the files and the notes that were seen."""
        hashes = []
        for path in sorted(entry for entry in self.folder.rglob("*") if entry.is_file()):
            path.chmod(OWNER_ONLY)
            hashes.append((path.relative_to(self.folder).as_posix(), file_hash(path)))
        card = TrainedCard(
            trained_on=datetime.now().astimezone().date(),
            seconds=round(time.monotonic() - self.started, 1),
            libraries={name: version(name) for name in libraries},
            digest=fingerprint(hashes, sorted(seen.marks)),
            **fields,
        )
        write_seen(self.folder, seen)
        write_text(self.folder / CARD, card.model_dump_json(indent=2) + "\n", OWNER_ONLY)


def write_seen(folder: Path, seen: SeenNotes) -> None:
    write_text(folder / SEEN, seen.model_dump_json(), OWNER_ONLY)


@contextmanager
def drafting(study: Study, target: Path, *, replace: bool) -> Iterator[Draft]:
    """Yield an empty folder, which takes the system's place only once it is complete."""
    study.prepare_to_write(target)
    with lock_output(target):
        # Another training of this name may have ended since the first check.
        folder_to_train(study, target.parent.name, target.name, replace=replace)
        with draft_folder(target) as drafts:
            draft = Path(drafts, "new")
            draft.mkdir(mode=0o700)
            yield Draft(draft)
            if target.exists():
                target.rename(Path(drafts, "old"))
            draft.rename(target)
