"""Run `cartella learn`: gather the notes, train, save, and say what to do next."""

from cartella.files.wording import counted
from cartella.labelling.learn.lessons import gather_lessons
from cartella.labelling.learn.options import LearningOptions
from cartella.labelling.learn.quick import QuickTraining
from cartella.study.folder import Study
from cartella.study.options import format_options
from cartella.systems.learned.system import LEARNERS
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.trained.store import TrainedSystem
from cartella.systems.trained.training import TrainingConsole, drafting, folder_to_train


def learn(study: Study, options: LearningOptions, console: TrainingConsole) -> TrainedSystem:
    domain = study.domain(options.domain)
    target = folder_to_train(study, options.domain, options.name, replace=options.replace)
    learner = LEARNERS[options.task](Lexer(domain), options.seed, augment=options.augment)
    lessons = gather_lessons(study, domain, options, console)
    sources = []
    if lessons.gold:
        sources.append(f"{counted(len(lessons.gold), 'dev note')} of {domain.gold_source}")
    if lessons.taught:
        sources.append(f"{counted(len(lessons.taught), 'note')} that the teacher labelled")
    console.say(study.relative(f"Learning {options.task} from {' and '.join(sources)}."))
    with drafting(study, target, replace=options.replace) as draft:
        QuickTraining(study, learner, options, console).run(lessons, draft)
    saved = TrainedSystem(target)
    same = format_options(domain=options.domain, model=saved.tag)
    console.say(
        f"Wrote {study.relative(target)} in {saved.card.seconds:,.0f} s. "
        "Guard it as you do the notes.\n"
        f"  To rank it:  pytest benchmarks{same}\n"
        f"  To use it:   cartella apply {options.task} NOTES -o OUT.xlsx{same}"
    )
    return saved
