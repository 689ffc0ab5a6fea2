"""Find the notes that a learned system doubts most, and that do not all teach it the same."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median

from cartella.errors import UserError
from cartella.files.markup import plain_text
from cartella.files.terminal import status_line, tracked
from cartella.labelling.sample.enrolment import SampleNote
from cartella.labelling.sample.splits import linked_groups
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import format_options
from cartella.study.tasks import Task
from cartella.systems.learned.system import LearnedSystem
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.trained.seen import plain_words
from cartella.systems.trained.store import CARD, TrainedSystem, list_trained, trained_of

# How many random notes it reads.
FEWEST_READ, READ_PER_NOTE = 2000, 50
# Two notes that have this share of their words in common, numbers aside, teach the same.
SAME_WORDING = 0.7


def find_doubter(
    study: Study, domain: Domain, task: Task, tags: Sequence[str]
) -> TrainedSystem | None:
    """The first quick learned system among those named. With none named, the newest."""
    name = domain.folder.name
    if tags:
        models = (model for model in study.roster.named(list(tags)) if model.learned)
        systems = [trained_of(study, name, model) for model in models]
    else:
        systems = list_trained(study, name)
        systems.sort(key=lambda system: (system.folder / CARD).stat().st_mtime, reverse=True)
    able = (saved for saved in systems if (saved.card.task, saved.card.kind) == (task, "quick"))
    return next(able, None)


def no_doubter(domain: Domain, task: Task, tags: Sequence[str]) -> UserError:
    learn = f"cartella learn {task}{format_options(domain=domain.folder.name)}"
    problem = "--model names none" if tags else f"{domain.folder.name} has none"
    return UserError(
        f"--doubted needs a quick learned system for {task}, and {problem}. "
        f"Is --task right? To train one: {learn}"
    )


def most_doubted(
    saved: TrainedSystem,
    domain: Domain,
    notes: Sequence[SampleNote],
    wanted: int,
    say: Callable[[str], None],
) -> list[SampleNote]:
    """`notes` are shuffled, which draws those that it reads, and breaks ties."""
    system = LearnedSystem(saved, Lexer(domain))
    read = notes[: max(FEWEST_READ, READ_PER_NOTE * wanted)]
    with status_line() as show:
        doubts = [system.doubt(note.text) for note in tracked(read, len(read), "notes", show)]
    chosen = choose_by_doubt(read, doubts, wanted)
    if chosen:
        each = sum(doubts[at] for at in chosen) / len(chosen)
        say(
            f"{saved.tag} read {len(read):,} notes. It expects {each:.2f} mistakes in each that it "
            f"chose, and {sum(doubts) / len(doubts):.2f} in a random one."
        )
    return [read[at] for at in chosen]


def choose_by_doubt(notes: Sequence[SampleNote], doubts: Sequence[float], wanted: int) -> list[int]:
    """The positions of the notes to label. A patient or a wording repeats only if it must."""
    words = [plain_words(plain_text(note.text).text) for note in notes]
    # A long note has more mistakes, but takes longer to label. A short one is not much quicker.
    usual = max(1, median(map(len, words)))
    doubted = (at for at, doubt in enumerate(doubts) if doubt > 0)
    waiting = sorted(doubted, key=lambda at: -doubts[at] / max(len(words[at]), usual))
    groups = linked_groups([note.as_gold() for note in notes])
    group_of = {at: group[0] for group in groups for at in group}
    wordings = [{word for word in note if not word.isdigit()} for note in words]

    def alike(first: int, second: int) -> bool:
        shared, every = wordings[first] & wordings[second], wordings[first] | wordings[second]
        return group_of[first] == group_of[second] or len(shared) >= SAME_WORDING * len(every)

    chosen, repeats = list[int](), Counter[int]()
    while waiting and len(chosen) < wanted:
        chosen.append(best := min(waiting, key=repeats.__getitem__))
        waiting.remove(best)
        repeats.update(at for at in waiting if alike(at, best))
    return chosen
