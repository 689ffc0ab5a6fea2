"""Have any system label an export, and keep what it did not flag."""

import random
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from cartella.corpus.applier import applying
from cartella.errors import UserError
from cartella.files.wording import counted
from cartella.labelling.learn.options import TeacherOptions
from cartella.labelling.sample.candidates import find_candidates
from cartella.labelling.sample.enrolment import key_of, read_as_before
from cartella.study.codebook import Codebook
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.tasks import Task
from cartella.systems.answer import Answer, FlagKind
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.training import TrainingConsole, in_plain_text, without_test

# The draw is the same for every seed, so that a teacher's stored replies serve again.
DRAW_SEED = 0


@dataclass(frozen=True, repr=False)
class LabelledExport:
    notes: list[Note]
    teacher: str
    seen: SeenNotes
    """What the teacher learnt from."""
    patients: Mapping[str, str]
    """The export's patient for each of its notes, by the note's key."""

    def with_patient(self, note: Note) -> Note:
        """A gold note under the patient that the export gives it, if the gold gives none."""
        return replace(note, group=note.group or self.patients.get(key_of(note.text), ""))


def label_export(
    study: Study,
    domain: Domain,
    task: Task,
    options: TeacherOptions,
    gold: Sequence[Note],
    sampled: Sequence[Note],
    console: TrainingConsole,
    room: int,
) -> LabelledExport:
    """`room` is how many characters its notes may have in all."""
    export, reading = read_as_before(study, domain, options.export, options.reading, console.say)
    found = find_candidates(export, reading.group_column, gold, domain.examples)
    listed = [note.as_gold() for note in found.notes.values()]
    # The export may know a patient by another name than the gold does.
    known = [*found.gold, *sampled]
    renamed = [replace(note, group=found.patients.get(key_of(note.text), "")) for note in known]
    usable, remarks = without_test(listed, domain, [*known, *renamed])
    for remark in (*found.remarks, *remarks):
        console.say(remark)
    drawn = random.Random(DRAW_SEED).sample(usable, len(usable))[: options.most]
    drawn = list(map(in_plain_text, drawn))
    drawn = drawn[: bisect_right(list(accumulate(len(note.text) for note in drawn)), room)]
    tests = [note for note in known if note.split == "test"]
    with applying(
        task,
        domain=domain.folder.name,
        model=options.model,
        prompt=options.prompt,
        host=options.host,
    ) as teacher:
        name, seen = str(teacher.source), teacher.system.seen
        if leaked := sum(map(seen.saw, tests)):
            raise UserError(
                f"{name} learnt from {counted(leaked, 'note')} of today's test split, and would "
                "pass that on. Train it again, or name another --teacher."
            )
        console.say(f"The teacher is {name}, on {len(drawn):,} of {counted(len(usable), 'note')}.")
        answers = teacher.answers([note.text for note in drawn], console.show, second_try=True)
    labelled = (
        unflagged(replace(note, id=f"teacher-{at}"), answers[note.text], task, domain.codebook)
        for at, note in enumerate(drawn)
    )
    kept = list(filter(None, labelled))
    doubted = sum(len(note.unscored) for note in kept)
    if len(kept) < len(drawn) or doubted:
        whole, fields = counted(len(drawn) - len(kept), "note"), counted(doubted, "field")
        console.say(f"Left out as flagged or failed: {whole}, and {fields} of the others.")
    if not any(getattr(note, task.kind.key) for note in kept):
        raise UserError(
            f"{options.export}: {name} gave no answer without a flag, so it has nothing to teach. "
            "See its flags with `cartella apply`, or name another --teacher."
        )
    return LabelledExport(kept, name, seen, found.patients)


def unflagged(note: Note, answer: Answer, task: Task, codebook: Codebook) -> Note | None:
    """The note with the answer as its labels. None if no part of the answer can be trusted."""
    fields, doubted = task.kind.fields(codebook), set[str]()
    for flag in answer.flags:
        if flag.field in fields:
            doubted.add(flag.field)
        elif flag.kind == FlagKind.UNCLAIMED_NUMBER and fields:
            doubted |= {name for name in fields.keys() - answer.fields if fields[name].numeric}
        else:
            return None
    if answer.failed or (fields and doubted == fields.keys()):
        return None
    doubted |= {part for name in doubted for part in fields[name].parts}
    doubted |= {name for name, field in fields.items() if doubted.intersection(field.parts)}
    values = {name: value for name, value in answer.fields.items() if name not in doubted}
    labels = {"fields": values, "corrected": answer.corrected, "spans": tuple(answer.spans)}
    key = task.kind.key
    return replace(note, unscored=frozenset(doubted), **{key: labels[key]})  # type: ignore[arg-type]
