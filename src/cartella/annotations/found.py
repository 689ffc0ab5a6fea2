"""What the readers of annotations share: their options, and what they give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cartella.study.gold import GoldRow, Note
from cartella.study.spans import Span, tidy_spans
from cartella.tables.records import validate
from cartella.tables.table import counted

NEWEST, OLDEST = "newest", "oldest"
MOST_LISTED = 10
SYNTHETIC = "synthetic"
# Taggers take both their training and their validation notes from dev.
DEV_NAMES = ("train", "training", "val", "valid", "validation")


@dataclass(frozen=True)
class Columns:
    """Where a task's data has these, if not under the usual names."""

    id: str | None = None
    text: str | None = None
    group: str | None = None


@dataclass(frozen=True, repr=False)
class Annotated:
    notes: list[Note]
    by_document: bool = True
    """False where a note is a sentence, and the file does not say of which document."""
    remarks: list[str] = field(default_factory=list)
    """What was left out or changed. They quote no note."""
    unsplit: frozenset[str] = frozenset()
    """The places (`Note.where`) of the notes whose split the file does not give. They say dev."""


def make_note(
    about: Mapping[str, str], text: str, spans: Iterable[Span] | None, where: str
) -> Note:
    """`about` has the id, and may have the group, the split and the source."""
    split = about.get("split", "").strip().lower()
    given = {"id": about["id"], "group": about.get("group", ""), "text": text}
    row = validate(GoldRow, {**given, "split": "dev" if split in DEV_NAMES else split}, where)
    return Note(
        row.id,
        text,
        split=row.split,
        group=row.group,
        synthetic=about.get("source", "").startswith(SYNTHETIC),
        where=where,
        spans=None if spans is None else tidy_spans(text, spans, where),
    )


def about_note(note: Note, *, split: bool = True) -> dict[str, str]:
    """What `make_note` reads."""
    about = {
        "id": note.id,
        "group": note.group,
        "split": note.split if split else "",
        "source": SYNTHETIC if note.synthetic else "",
    }
    return {key: value for key, value in about.items() if value}


def listed(items: Sequence[str]) -> str:
    more = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def shown(name: str) -> str:
    """A name from a user's file, made safe for a terminal."""
    return name[:60] if name.isprintable() else ascii(name[:60])


def remark(wording: str, places: Sequence[str], noun: str) -> list[str]:
    """The wording, with a count for its `{}` and then the places; nothing if there are none."""
    return [f"{wording.format(counted(len(places), noun))} ({listed(places)})."] if places else []
