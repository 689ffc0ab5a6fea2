"""What reading a file of annotations gives."""

from dataclasses import dataclass, field

from cartella.study.gold import Note


@dataclass(frozen=True, repr=False)
class Annotated:
    notes: list[Note]
    # False where the file does not say which document a sentence is from: a note is a sentence.
    by_document: bool = True
    # What was left out or changed, for the user to read. They quote no note.
    remarks: list[str] = field(default_factory=list)
    # The ids of the notes whose split the file does not give. Their `split` is "dev".
    unsplit: frozenset[str] = frozenset()
