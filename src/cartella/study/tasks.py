"""The tasks that a system can be given."""

from enum import StrEnum


class Task(StrEnum):
    CORRECTION = "correction"
    EXTRACTION = "extraction"
    NER = "ner"

    @property
    def heading(self) -> str:
        return "NER" if self is Task.NER else self.capitalize()

    @property
    def key(self) -> str:
        """The key of a gold or answer row that holds this task's value."""
        return {"correction": "corrected", "extraction": "fields", "ner": "spans"}[self]
