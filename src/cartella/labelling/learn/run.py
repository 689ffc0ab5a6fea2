"""Run `cartella learn`: gather the notes, train, save, and say what to do next."""

import os
from contextlib import suppress
from pathlib import Path

from cartella.errors import UserError, require_extra
from cartella.files.wording import counted, listed
from cartella.labelling.learn.fitting import new_learner
from cartella.labelling.learn.lessons import Lessons, gather_lessons
from cartella.labelling.learn.options import LearningOptions
from cartella.labelling.learn.quick import QuickTraining
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import format_options
from cartella.systems.learned.lora.saved import is_fine_tuned, ollama_tag
from cartella.systems.learned.options import LORA
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.trained.store import TrainedSystem, list_trained
from cartella.systems.trained.training import TrainingConsole, drafting, folder_to_train


def learn(study: Study, options: LearningOptions, console: TrainingConsole) -> TrainedSystem:
    domain = study.domain(options.domain)
    target = folder_to_train(study, options.domain, options.name, replace=options.replace)
    replaced = _name_in_ollama(TrainedSystem(target))
    trained = [] if target.exists() else list_trained(study, options.domain)
    others = [system.name for system in trained if system.card.task is options.task]
    if options.replace and others:
        console.say(f"This adds {options.name}. To replace {listed(others)}, give its --name.")
    train = _fine_tune if options.kind == LORA else _train_quick
    train(study, domain, target, options, console)
    saved = TrainedSystem(target)
    same = format_options(domain=options.domain, model=saved.tag)
    # With no folds, it can be scored only on notes that it did not learn from.
    split = "" if saved.card.folds else " --split test"
    console.say(
        f"Wrote {study.relative(target)} in {saved.card.seconds:,.0f} s. "
        "Guard it as you do the notes.\n"
        f"  To rank it:  pytest benchmarks{same}{split}\n"
        f"  To use it:   cartella apply {options.task} NOTES -o OUT.xlsx{same}"
    )
    if served := _name_in_ollama(saved):
        console.say(f"On first use, Ollama gets a copy of it, called {served}.")
    if replaced not in ("", served):
        console.say(f"If Ollama has the one that it replaces, remove that: ollama rm {replaced}")
    return saved


def _train_quick(
    study: Study, domain: Domain, target: Path, options: LearningOptions, console: TrainingConsole
) -> None:
    learner = new_learner(domain, options)
    lessons = _lessons(study, domain, options, console)
    with drafting(study, target, replace=options.replace) as draft:
        QuickTraining(study, learner, options, console).run(lessons, draft)


def _fine_tune(
    study: Study, domain: Domain, target: Path, options: LearningOptions, console: TrainingConsole
) -> None:
    if not options.task.kind.strategies:
        raise UserError(
            f"a language model does not do {options.task}. "
            "Drop --kind lora, or train a tagger with `cartella ner train`."
        )
    require_extra("finetune", "peft", "torch", "transformers", user="--kind lora")
    console.show("Loading torch")
    # Beside any other work, threads that spin while they wait slow the training several times over.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from cartella.labelling.learn.lora import LoraTraining

    training = LoraTraining(Lexer(domain), target, options, console)
    lessons = _lessons(study, domain, options, console)
    with drafting(study, target, replace=options.replace) as draft:
        training.run(lessons, draft)
    training.checkpoint.delete()


def _name_in_ollama(saved: TrainedSystem) -> str:
    """Empty unless the folder holds a fine-tuned model."""
    with suppress(UserError):
        return ollama_tag(saved) if is_fine_tuned(saved) else ""
    return ""


def _lessons(
    study: Study, domain: Domain, options: LearningOptions, console: TrainingConsole
) -> Lessons:
    lessons = gather_lessons(study, domain, options, console)
    sources = []
    if lessons.gold:
        sources.append(f"{counted(len(lessons.gold), 'dev note')} of {domain.gold_source}")
    if lessons.taught:
        sources.append(f"{counted(len(lessons.taught), 'note')} that the teacher labelled")
    console.say(study.relative(f"Learning {options.task} from {' and '.join(sources)}."))
    if lessons.gold and all(note.synthetic for note in lessons.gold) and not domain.private:
        console.say("Those are synthetic notes. To learn from yours, name their --domain.")
    return lessons
