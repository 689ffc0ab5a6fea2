"""Studies of as many distinct gold notes as a measurement needs, and answers to them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from numpy.random import Generator

from cartella.study.folder import Study, init_study, packaged_root
from cartella.study.gold.notes import Note
from cartella.study.options import DEFAULT_DOMAIN

TYPO_SHARE, RIGHT_SHARE = 0.2, 0.9
PRIVATE_GOLD = Path("fixtures", DEFAULT_DOMAIN, "private", "gold.jsonl")
SERIAL = re.compile(r" #([0-9]+)")


def dev_notes() -> list[Note]:
    gold = Study.find(packaged_root()).domain(DEFAULT_DOMAIN).gold
    return [note for note in gold if note.split == "dev"]


def varied(count: int, random: Generator) -> Iterator[str]:
    """With other last digits and some new typos, so that no cache meets the same notes again."""
    texts = [note.text for note in dev_notes()]
    for at in random.integers(len(texts), size=count):
        text = re.sub(r"(?<=\d)\d\b", lambda _: str(random.integers(10)), texts[at])
        cut = random.integers(len(text)) if random.random() < TYPO_SHARE else len(text)
        yield text[:cut] + text[cut + 1 :]


def numbered_study(folder: Path, count: int) -> list[Note]:
    """The `dev` notes over and over, each with its own number, as a new study's gold."""
    notes = [
        replace(note, id=str(n), text=f"{note.text} #{n}", corrected=f"{note.corrected} #{n}")
        for n, note in enumerate(islice(cycle(dev_notes()), count))
    ]
    init_study(folder)
    keys = ("id", "text", "corrected", "fields")
    rows = (json.dumps({key: getattr(note, key) for key in keys}) for note in notes)
    (folder / PRIVATE_GOLD).write_text("\n".join(rows), encoding="utf-8")
    return notes


def imperfect(notes: Sequence[Note], random: Generator) -> Callable[[dict[str, Any]], str]:
    """What a model might say, so that there are errors to count and rows to rank."""

    def spoilt(text: str) -> str:
        return text if random.random() < RIGHT_SHARE else "x"

    def say(request: dict[str, Any]) -> str:
        note = notes[int(SERIAL.findall(request["messages"][-1]["content"])[-1])]
        wrapped = request.get("response_format", {}).get("json_schema", {})
        if schema := request.get("format") or wrapped.get("schema"):
            fields = {name: spoilt(value) for name, value in (note.fields or {}).items()}
            return json.dumps(dict.fromkeys(schema["properties"], "") | fields)
        return " ".join(map(spoilt, (note.corrected or "").split()))

    return say
