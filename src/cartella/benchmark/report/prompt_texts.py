"""The prompts in full, for the methods page, with nothing of a patient in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cartella.benchmark.report.boards import Board
from cartella.errors import UserError
from cartella.files.text import read_text
from cartella.study.domain import Domain
from cartella.study.folder import packaged_root
from cartella.study.gold.notes import Note
from cartella.study.prompts import STAND_IN
from cartella.study.tasks import Task
from cartella.study.values import fold

# A prompt quotes a note if it shares so many words in a row with it, or all of a shorter one.
QUOTED_WORDS = 6
# A note of fewer words, such as `parto spontaneo`, is a term that any prompt may use.
LEAST_WORDS = 4

Words = tuple[str, ...]


@dataclass(frozen=True, repr=False)
class PromptText:
    name: str
    pin: str
    messages: list[dict[str, str]] = field(default_factory=list)
    """The messages as they are sent, with a stand-in for the note."""
    sources: dict[str, str] = field(default_factory=dict)
    quotes: str = ""
    """The place of a private note that it quotes. It then has no messages and no sources."""


@dataclass(frozen=True, repr=False)
class PromptSet:
    """The prompts that were run for one domain and task."""

    domain: str
    task: Task
    prompts: list[PromptText]
    examples: list[Note]
    """The examples that ship with cartella, which are invented and so can be shown."""
    withheld_examples: int
    gold_examples: int
    """How many notes of the private `dev` gold the prompts could show. None is shown here."""


def _words(text: str) -> Words:
    # In a template's JSON, a line break is written as an escape.
    return tuple(re.findall(r"[^\W\d_]+|\d+", fold(text.replace("\\n", " "))))


def _runs(words: Words, size: int) -> Iterator[Words]:
    return (words[at : at + size] for at in range(len(words) - size + 1))


def _all_runs(texts: Sequence[str]) -> set[Words]:
    sizes = range(LEAST_WORDS, QUOTED_WORDS + 1)
    return {run for words in map(_words, texts) for size in sizes for run in _runs(words, size)}


def _texts(note: Note) -> list[str]:
    return [note.text, note.corrected or ""]


def _shipped_examples(domain: Domain) -> list[Note]:
    """The domain's examples that ship with cartella. Any other may be a patient's note."""
    folder = packaged_root() / "fixtures" / domain.folder.name
    shipped = Domain(folder, domain.shared_prompts, domain.packaged_prompts).examples
    known = [(note.text, note.corrected, note.fields) for note in shipped if note.synthetic]
    return [note for note in domain.examples if (note.text, note.corrected, note.fields) in known]


def _stand_in(number: int, domain: Domain) -> Note:
    name = f"<example {number}>"
    values = dict.fromkeys(domain.codebook.fields, "<value>")
    return Note(name, name, f"<example {number}, corrected>", values, spans=())


def _private_notes(domain: Domain, shipped: Sequence[Note]) -> list[Note]:
    own_examples = [note for note in domain.examples if note not in shipped]
    return own_examples + [note for note in domain.gold if domain.private or not note.synthetic]


def _common_wording(domain: Domain, shipped: Sequence[Note]) -> list[str]:
    """What a real note may well share with a prompt: shipped text, and the domain's own terms."""
    texts = [text for note in shipped for text in _texts(note)]
    texts += [field.description for field in domain.codebook.fields.values()]
    texts += [entry.long for entry in domain.plain_entries]
    # In cartella's own checkout, the shipped prompts are those that the user edits.
    if domain.packaged_prompts != domain.shared_prompts:
        texts += map(read_text, domain.packaged_prompts.rglob("*.j2"))
    return texts


def _quotations(runs: set[Words], private: Sequence[Note]) -> Iterator[tuple[Words, Note]]:
    for note in private:
        for words in map(_words, _texts(note)):
            if len(words) >= LEAST_WORDS:
                in_note = _runs(words, min(len(words), QUOTED_WORDS))
                yield from ((run, note) for run in in_note if run in runs)


def _prompt_set(
    boards: Sequence[Board], shipped: Sequence[Note], private: Sequence[Note]
) -> PromptSet:
    evaluation, task = boards[0].evaluation, boards[0].scope.task
    domain = evaluation.domain
    examples = [note for note in domain.examples if note.labelled_for(task)]
    shown = [note for note in shipped if note.labelled_for(task)]
    safe = [
        note if note in shown else _stand_in(number, domain)
        for number, note in enumerate(examples, 1)
    ]
    prompts = domain.prompts(task, safe)
    names = {result.prompt for board in boards for result in board.results if result.prompted}
    names |= {prompt for board in boards for _, prompt in board.dropped if prompt in prompts.files}
    texts, runs = [], {}
    for name in sorted(names):
        messages, sources = [], prompts.sources(name)
        # A template may depend on what the stand-ins lack. Its source is then all that is shown.
        with suppress(UserError):
            messages = prompts.messages(name, STAND_IN)
        texts.append(PromptText(name, evaluation.prompts.pin(name), messages, sources))
        runs[name] = _all_runs([*(message["content"] for message in messages), *sources.values()])
    common = _all_runs(_common_wording(domain, shipped))
    quoted = dict(_quotations(set().union(*runs.values()) - common, private))
    for at, text in enumerate(texts):
        if note := next((note for run, note in quoted.items() if run in runs[text.name]), None):
            place = evaluation.study.relative(note.where)
            texts[at] = PromptText(text.name, text.pin, quotes=place)
    pools = filter(None, map(evaluation.prompts.gold_shown_by, names))
    gold = max((len(pool.notes) for pool in pools), default=0)
    return PromptSet(evaluation.scope.domain, task, texts, shown, len(examples) - len(shown), gold)


def prompt_sets(by_task: Mapping[tuple[str, Task], Sequence[Board]]) -> list[PromptSet]:
    prompted = [
        boards
        for boards in by_task.values()
        if any(result.prompted for board in boards for result in board.results)
    ]
    if not prompted:
        return []
    # The domains share their prompts, so a prompt may quote the notes of any of them.
    domains = {name: boards[0].evaluation.domain for (name, _), boards in by_task.items()}
    shipped = {name: _shipped_examples(domain) for name, domain in domains.items()}
    private = [note for name in domains for note in _private_notes(domains[name], shipped[name])]
    return [_prompt_set(boards, shipped[boards[0].scope.domain], private) for boards in prompted]
