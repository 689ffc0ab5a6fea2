"""Read and write files with a token and its tag on each line."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl

from cartella.annotations.found import Annotated
from cartella.annotations.iob import to_spans
from cartella.errors import UserError
from cartella.study.codebook import Codebook
from cartella.study.gold import GoldRow, Note
from cartella.study.spans import Span
from cartella.tables.records import validate
from cartella.tables.text import lines_of

DOCUMENT = "-DOCSTART-"
TAG = re.compile(r"O|[BIESLU]-\S.*")
LABEL_STUDIO = " -X- _ "


@dataclass(repr=False)
class Passage:
    row: int
    about: dict[str, str] = field(default_factory=dict)
    sentences: list[list[tuple[str, str]]] = field(default_factory=list)


def read_conll(path: Path, text: str, codebook: Codebook) -> Annotated:
    passages, by_document = _passages(path, text)
    notes = [_note(path, number, one, codebook) for number, one in enumerate(passages, start=1)]
    unsplit = frozenset(
        note.id for note, one in zip(notes, passages, strict=True) if "split" not in one.about
    )
    return Annotated(notes, by_document, [], unsplit)


def _passages(path: Path, text: str) -> tuple[list[Passage], bool]:
    marks: list[Passage] = []
    blocks: list[Passage] = []
    documents = [Passage(1)]
    sentence: list[tuple[str, str]] = []
    for row, line in enumerate(lines_of(text), start=1):
        line = line.lstrip("\ufeff").strip()
        if not line:
            sentence = []
        elif line.startswith(DOCUMENT):
            sentence = []
            marks.append(Passage(row, dict(parse_qsl("".join(line.split()[1:2])))))
            documents.append(marks[-1])
        elif pair := _tagged(line, f"{path}, row {row}"):
            if not sentence:
                blocks.append(Passage(row, sentences=[sentence]))
                documents[-1].sentences.append(sentence)
            sentence.append(pair)
    if len(marks) > 1 or any(mark.about for mark in marks):
        return [one for one in documents if one.sentences or one.about], True
    return blocks, LABEL_STUDIO in text


def _tagged(line: str, where: str) -> tuple[str, str] | None:
    columns = line.split(LABEL_STUDIO) if LABEL_STUDIO in line else line.split()
    if len(columns) > 1 and TAG.fullmatch(columns[-1]):
        return columns[0], columns[-1]
    if line.startswith("#"):
        return None
    raise UserError(f"{where}: must be a token, then its tag (O, B-LABEL or I-LABEL).")


def _note(path: Path, number: int, passage: Passage, codebook: Codebook) -> Note:
    spans: list[Span] = []
    at = 0
    for sentence in passage.sentences:
        tokens = []
        for word, _ in sentence:
            tokens.append((at, at + len(word)))
            at += len(word) + 1
        spans += to_spans(tokens, [tag for _, tag in sentence])
    text = "\n".join(" ".join(word for word, _ in one) for one in passage.sentences)
    where = f"{path}, row {passage.row}"
    row = validate(GoldRow, {"id": f"{path.stem}-{number}", **passage.about, "text": text}, where)
    spans = [span._replace(label=codebook.label(span.label)) for span in spans]
    return Note(row.id, text, spans=tuple(spans), split=row.split, group=row.group, where=where)
