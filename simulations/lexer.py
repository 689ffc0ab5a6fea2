"""The rules' speed on short notes, and how their time grows with a note's length."""

import re
import time
from collections.abc import Iterator, Sequence

from numpy.random import Generator

from cartella.lexer.lexer import Lexer
from cartella.study.folder import Study, packaged_root
from cartella.study.names import DEFAULT_DOMAIN
from cartella.study.rows import MAX_NOTE_LENGTH
from cartella.systems.rules import Rules
from simulations import TASKS

NOTES = 10_000
TYPO_SHARE = 0.2
# Each keeps one part of the lexer busy: labels, scopes, patterns, scores and the speller.
REPEATED = ("ph 7,2 ", "no diabete, ", "12/3/19 tc m ", "apgar 9 ", "a")


def varied(texts: Sequence[str], count: int, random: Generator) -> Iterator[str]:
    """With other last digits and some new typos, so that no cache meets the same notes again."""
    for at in random.integers(len(texts), size=count):
        text = re.sub(r"(?<=\d)\d\b", lambda _: str(random.integers(10)), texts[at])
        cut = random.integers(len(text)) if random.random() < TYPO_SHARE else len(text)
        yield text[:cut] + text[cut + 1 :]


def _seconds(rules: Rules, notes: Sequence[str]) -> float:
    start = time.perf_counter()
    for note in notes:
        rules.read(note)
    return time.perf_counter() - start


def measure(random: Generator) -> None:
    domain = Study.find(packaged_root()).domain(DEFAULT_DOMAIN)
    texts = [note.text for note in domain.gold if note.split == "dev"]
    notes = list(varied(texts, NOTES, random))
    print(f"{NOTES} notes of {sum(map(len, notes)) / NOTES:.0f} characters on average")
    for task in TASKS:
        rules = Rules(task, Lexer(domain))
        print(f"{task}: {NOTES / _seconds(rules, notes):.0f} notes a second, from cold caches")
        ratios = []
        for unit in (" ".join(texts), *REPEATED):
            long = (unit * (MAX_NOTE_LENGTH // len(unit) + 1))[:MAX_NOTE_LENGTH]
            short = long[: MAX_NOTE_LENGTH // 10]
            times = [min(_seconds(rules, [one]) for _ in range(3)) for one in (short, long)]
            ratios.append(f"{times[1] / times[0]:.1f}")
        print(f"  ten times the length takes {', '.join(ratios)} times as long")
