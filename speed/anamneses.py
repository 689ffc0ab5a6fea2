"""Invent a cardiology ward's long notes."""

import re
from pathlib import Path

from numpy.random import Generator

from cartella.files.tables.writing import write_table
from cartella.study.folder import Study, packaged_root
from speed.notes import TYPO_SHARE

DOMAIN, ANAMNESES, SHORTEST, LONGEST = "cardiology", 8_000, 1_500, 5_000
SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])|(?<=\n)")


def write_anamneses(path: Path, random: Generator) -> None:
    """Sentences of the cardiology `dev` notes in new orders, with other last digits and typos."""
    gold = Study.find(packaged_root()).domain(DOMAIN).gold
    texts = [note.text for note in gold if note.split == "dev"]
    sentences = [part for text in texts for part in SENTENCE_END.split(text) if part.strip()]

    def anamnesis(length: int) -> str:
        text = ""
        while len(text) < length:
            sentence = sentences[random.integers(len(sentences))]
            cut = random.integers(len(sentence)) if random.random() < TYPO_SHARE else len(sentence)
            text += f"{sentence[:cut]}{sentence[cut + 1 :]} "
        return re.sub(r"(?<=\d)\d\b", lambda _: str(random.integers(10)), text.strip())

    lengths = random.integers(SHORTEST, LONGEST, size=ANAMNESES)
    rows = [[f"{number:07d}", anamnesis(length)] for number, length in enumerate(lengths)]
    write_table(path, ["id", "anamnesi"], rows)
