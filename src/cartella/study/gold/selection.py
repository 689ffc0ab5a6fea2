"""Choose the notes to score, and tell which of them are not independent."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.study.codebook import Codebook
from cartella.study.gold.linking import LinkedSets
from cartella.study.gold.notes import Note
from cartella.study.gold.rows import check_names
from cartella.study.options import Split
from cartella.study.tasks import Task


def labelled_notes(
    gold: Sequence[Note], task: Task, split: Split | None, source: str
) -> tuple[list[Note], int]:
    """The split's notes that are labelled for the task, and how many of its notes are not."""
    in_split = [note for note in gold if split in (None, note.split)]
    notes = [note for note in in_split if note.labelled_for(task)]
    if not notes:
        within = f' with "split": "{split}"' if split else ""
        problem = f'no note{within} has "{task.kind.key}"'
        raise UserError(f"{source}: {problem}, so {task} cannot be scored.")
    return notes, len(in_split) - len(notes)


def only_fields(notes: Sequence[Note], names: Sequence[str], codebook: Codebook) -> list[Note]:
    """Mark every other field as unscored, for a set that was labelled for these alone."""
    wanted = [codebook.label(name) for name in names]
    check_names(wanted, codebook, "--fields")
    others = frozenset(codebook.fields.keys() - wanted if wanted else ())
    return [replace(note, unscored=note.unscored | others) for note in notes]


def never_scored(notes: Sequence[Note], codebook: Codebook, task: Task) -> list[str]:
    """The fields that are unscored in every note."""
    names = list(codebook.fields) if task.kind.part else []
    return [name for name in names if all(name in note.unscored for note in notes)]


def sample_notes(notes: Sequence[Note], size: int | None) -> list[Note]:
    """A fixed random sample, in file order. A larger one holds every smaller one."""
    return [notes[at] for at in sorted(sampling_order(notes)[:size])]


def sampling_order(notes: Sequence[Note]) -> list[int]:
    """The positions of the notes, in the order in which a growing sample takes them."""
    return sorted(range(len(notes)), key=lambda at: fingerprint(notes[at].id))


def text_key(text: str) -> str:
    """What two copies of one note share: the text without its case and spacing."""
    return " ".join(text.casefold().split())


def _links(note: Note) -> list[tuple[str, str]]:
    """What can tie a note to another: its text, and its patient."""
    text = ("text", text_key(note.text))
    return [text, ("patient", text_key(note.group))] if note.group else [text]


def refuse_overlap(scored: Sequence[Note], seen: Sequence[Note], harm: str) -> None:
    """Stop when a scored note shares its text or patient with one that was already seen."""
    places = {link: note.where for note in seen for link in _links(note)}
    for note in scored:
        for link in _links(note):
            if link in places:
                raise UserError(f"{note.where}: has the same {link[0]} as {places[link]}. {harm}")


def refuse_leak(scored: Sequence[Note], gold: Sequence[Note], split: Split | None) -> None:
    """Stop when a test note shares its text or patient with a dev note."""
    if split == "test":
        dev = [note for note in gold if note.split == "dev"]
        refuse_overlap(scored, dev, "A test note must be unseen: put both in one split.")


def clusters(notes: Sequence[Note]) -> list[int]:
    """A number for each note, shared by identical texts and by the notes of one patient.

    Numbers follow the ids, so reordering a file does not change its bootstrap draws.
    """
    sets = LinkedSets()
    for note in notes:
        links = _links(note)
        sets.link(links[0], links[-1])
    roots = {note.id: sets.root(_links(note)[0]) for note in notes}
    numbers: dict[Hashable, int] = {}
    for note_id in sorted(roots):
        numbers.setdefault(roots[note_id], len(numbers))
    return [numbers[roots[note.id]] for note in notes]


def notes_hash(notes: Sequence[Note]) -> str:
    """One hash of all the texts, labels and clusters, in their order."""
    labels = [
        (note.text, note.corrected, sorted(note.texts.items()), *sorted(note.unscored))
        + (note.spans or ())
        for note in notes
    ]
    return fingerprint(clusters(notes), labels)
