"""Read labelled spans from a file in any of the formats that hold them."""

from pathlib import Path

from cartella.annotations.conll import read_conll
from cartella.annotations.found import Annotated
from cartella.study.codebook import Codebook
from cartella.study.gold import read_gold
from cartella.tables.text import read_text


def read_annotated(path: Path, codebook: Codebook, annotator: str | None = None) -> Annotated:
    """Labels outside the codebook are let through."""
    if path.suffix.lower() == ".jsonl":
        return Annotated(read_gold([path], codebook, any_label=True))
    return read_conll(path, read_text(path), codebook)
