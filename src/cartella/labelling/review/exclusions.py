"""Tell which reviewed notes may not become `dev` gold, and why."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cartella.corpus.output_file import CorpusOutput
from cartella.errors import UserError
from cartella.labelling.review.gold_file import note_identity
from cartella.labelling.sample.candidates import distinct_notes, patient_remark, with_patients
from cartella.labelling.sample.enrolment import SampleNote, read_enrolled
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note, read_gold
from cartella.study.gold.rows import MAX_NOTE_LENGTH
from cartella.study.gold.selection import text_key
from cartella.systems.trained.seen import apart_from


def shipped_gold(domain: Domain) -> list[Note]:
    """The domain's `gold.jsonl`, whether or not gold in `private/` has taken its place."""
    # Once displaced, it need no longer fit the codebook.
    with suppress(UserError):
        return read_gold([domain.folder / "gold.jsonl"], domain.codebook, domain.decimals)
    return []


@dataclass(frozen=True, repr=False)
class Exclusions:
    """All the notes that the study has a use for already, and the export's patients."""

    export: Mapping[str, SampleNote]
    """By `note_identity`."""
    patients: Mapping[str, set[str]]
    """Likewise. A short note may be that of several."""
    gold: Sequence[Note]
    sampled: Sequence[Note]
    examples: Sequence[Note]
    patient_remark: str

    @classmethod
    def find(
        cls, study: Study, output: CorpusOutput, group: str | None, own_file: Path
    ) -> "Exclusions":
        domain, notes = output.domain, output.notes
        files = [path for path in domain.gold_files if domain.private and path != own_file]
        distinct = distinct_notes(notes, group)
        gold = read_gold(files, domain.codebook, domain.decimals)
        gold = with_patients(gold, notes, group, distinct)
        # An invented patient or id is nobody's, though a real one may have the same name.
        gold += [replace(note, id="", group="") for note in shipped_gold(domain)]
        identities = {text: note_identity(text) for text in notes.distinct}
        patients: dict[str, set[str]] = {}
        for text, patient in zip(notes.texts, notes.named_patients(group), strict=True):
            if patient and text in identities:
                patients.setdefault(identities[text], set()).add(patient)
        export = {identities[note.text]: note for note in reversed(distinct.values())}
        sampled = [note.as_gold() for note in read_enrolled(study, domain).values()]
        return cls(export, patients, gold, sampled, domain.examples, patient_remark(notes, group))

    @property
    def ids(self) -> set[str]:
        return {note.id for note in (*self.gold, *self.sampled)}

    def in_export(self, text: str) -> SampleNote:
        return self.export[note_identity(text)]

    def _under_each_patient(self, note: Note) -> list[Note]:
        """The export may know a patient by another name than the gold does."""
        names = self.patients.get(note_identity(note.text), set()) | {note.group}
        return [replace(note, group=name) for name in sorted(names)]

    def reasons(self, notes: Mapping[str, Note]) -> dict[str, str]:
        """Why each note that cannot be gold is left out. Both are by `note_identity`."""
        marked = (note.as_gold() for note in self.export.values())
        known = (note for note in (*self.gold, *self.sampled, *marked) if note.split == "test")
        tests = [each for note in known for each in self._under_each_patient(note)]
        named = [
            replace(each, id=key) for key in notes for each in self._under_each_patient(notes[key])
        ]
        kept = set(map(id, apart_from(named, tests)))
        shown = {text_key(note.group) for note in self.examples} - {""}
        by_reason = {
            "of the test split, or with the text or patient of one": {
                note.id for note in named if id(note) not in kept
            },
            "that your other gold or the prompts' examples already have": {
                *(note_identity(note.text) for note in (*self.gold, *self.examples)),
                *(key for key, note in notes.items() if text_key(note.group) in shown),
            },
            "of the sample, to be labelled in `cartella annotate`": {
                note_identity(note.text) for note in self.sampled
            },
            f"of over {MAX_NOTE_LENGTH:,} characters": {
                key for key, note in notes.items() if len(note.text) > MAX_NOTE_LENGTH
            },
        }
        return {
            key: why
            for key in notes
            if (why := next((why for why, keys in by_reason.items() if key in keys), ""))
        }
