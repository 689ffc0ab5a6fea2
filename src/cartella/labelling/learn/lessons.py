"""Choose the notes that `learn` may learn from: `dev` gold, and those that a teacher labels."""

from dataclasses import dataclass, field

from cartella.errors import UserError
from cartella.files.wording import counted
from cartella.labelling.learn.options import LearningOptions
from cartella.labelling.learn.teacher import label_export
from cartella.labelling.sample.enrolment import read_enrolled
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.study.options import format_options
from cartella.systems.learned.options import MOST_CHARACTERS
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.training import TrainingConsole, in_plain_text, without_test

FEWEST_PATIENTS = 10


@dataclass(frozen=True, repr=False)
class Lessons:
    """The notes to learn from, in plain text."""

    gold: list[Note]
    taught: list[Note] = field(default_factory=list)
    """Those that a teacher labelled."""
    teacher: str | None = None
    seen_by_teacher: SeenNotes = field(default_factory=SeenNotes)
    """What the teacher learnt from, and so may pass on."""

    @property
    def notes(self) -> list[Note]:
        return [*self.gold, *self.taught]

    @property
    def seen(self) -> SeenNotes:
        return SeenNotes.of(self.notes) | self.seen_by_teacher

    @property
    def teacher_saw_gold(self) -> bool:
        return any(map(self.seen_by_teacher.saw, self.gold))

    def among(self, notes: list[Note]) -> "Lessons":
        kept = set(map(id, notes))
        gold, taught = ([n for n in part if id(n) in kept] for part in (self.gold, self.taught))
        return Lessons(gold, taught, self.teacher, self.seen_by_teacher)


def gather_lessons(
    study: Study, domain: Domain, options: LearningOptions, console: TrainingConsole
) -> Lessons:
    task = options.task
    # A note that is drawn for test may not be labelled yet.
    sampled = [note.as_gold() for note in read_enrolled(study, domain).values()]
    gold = [] if options.teacher and not domain.gold_files[0].exists() else domain.gold
    dev = [note for note in gold if note.split == "dev" and note.labelled_for(task)]
    if gold and not (dev or options.teacher):
        raise UserError(
            f'{domain.gold_source}: no dev note has "{task.kind.key}", so {task} cannot be learnt. '
            "Label some for this task, or check --domain."
        )
    dev, remarks = without_test(dev, domain, sampled)
    for remark in remarks:
        console.say(remark)
    lessons = Lessons(list(map(in_plain_text, dev)))
    if (room := MOST_CHARACTERS - sum(len(note.text) for note in lessons.gold)) < 0:
        raise UserError(
            f"{domain.gold_source}: its dev notes have over {MOST_CHARACTERS:,} characters, the "
            "limit for learning. Move some of them out of the folder."
        )
    if options.teacher:
        labelled = label_export(study, domain, task, options.teacher, gold, sampled, console, room)
        tied = [in_plain_text(labelled.with_patient(note)) for note in dev]
        lessons = Lessons(tied, labelled.notes, labelled.teacher, labelled.seen)
    if (patients := len(set(clusters(lessons.notes)))) < FEWEST_PATIENTS:
        same = format_options(domain=options.domain)
        raise UserError(
            f"{domain.gold_source}: too few notes to learn from. It has "
            f'{counted(len(dev), "dev note")} with "{task.kind.key}", of '
            f"{counted(patients, 'patient')}, and learning needs {FEWEST_PATIENTS} patients. "
            f"Label more (cartella sample NOTES --add{same}), "
            f"or have a model label them: cartella learn {task} NOTES --teacher TAG{same}"
        )
    return lessons
