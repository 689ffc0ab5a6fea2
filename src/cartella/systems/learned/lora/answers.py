"""Write a note's labels as the reply that a model is taught to give."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from cartella.study.codebook import Codebook
from cartella.study.gold.notes import Note
from cartella.study.records import FieldValue
from cartella.study.tasks import Task
from cartella.systems.prompted.plain import reply_schema

Schema = dict[str, Any]


class Piece(NamedTuple):
    """A stretch of a reply."""

    text: str
    known: bool = True
    """False where the labels do not say what belongs. The loss leaves such a piece out."""


def schema_of(task: Task, codebook: Codebook) -> Schema | None:
    """The schema of a reply, which leaves out the empty fields. A corrected note has none."""
    return reply_schema(codebook, required=False) if task.kind.fields(codebook) else None


def keys_of(schema: Schema | None) -> list[str]:
    """The name of each field, and of each cell of a list."""
    keys = []
    for name, field in schema["properties"].items() if schema else ():
        keys += [name, *(f"{name}.{cell}" for cell in keys_of(field.get("items")))]
    return keys


def taught_reply(note: Note, schema: Schema | None) -> list[Piece]:
    if schema is None:
        return [Piece((note.corrected or "").strip())]
    return _object(note.fields or {}, schema, note.unscored)


def _object(
    values: Mapping[str, FieldValue], schema: Schema, unscored: frozenset[str] = frozenset()
) -> list[Piece]:
    # A server's grammar takes the required keys first, and then the others, each in their order.
    required, properties = schema["required"], schema["properties"]
    pieces, separator, passed_over = [Piece("{")], "", False
    for name in sorted(properties, key=lambda name: name not in required):
        value = None if name in unscored else values.get(name)
        if not value and name not in required:
            passed_over = passed_over or name in unscored
            continue
        # Going on to this key would teach that the note has no value for an unscored one.
        pieces.append(Piece(f"{separator}{_json(name)}", known=not passed_over))
        if records := properties[name].get("items"):
            written = (_text(_object(row, records)) for row in value or () if isinstance(row, dict))
            pieces.append(Piece(f":[{','.join(written)}]", known=name not in unscored))
        else:
            pieces.append(Piece(f":{_json(value or '')}"))
        separator, passed_over = ",", False
    return [*pieces, Piece("}", known=not passed_over)]


def _text(pieces: list[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
