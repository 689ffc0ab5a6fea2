"""Read a reply: set its thinking and any code fence apart, and hold its JSON to the schema."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from cartella.files.records import parse_json
from cartella.models.chat import Reply, ReplyQuirk, Request, Status
from cartella.study.gold.rows import Cells
from cartella.study.records import FieldValue

# Qwen's and DeepSeek's, Magistral's, MedGemma's, and what a model that imitates them writes.
TAGS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<unused94>", "<unused95>"),
    ("<thinking>", "</thinking>"),
)
# From the first opening to the last closing, so that two blocks are never taken for one answer.
FENCE = re.compile(
    r"(?P<marks>`{3,}+|~{3,}+)[ \t]*+(?:[\w+-]++[ \t\r]*+\n|json\b)?+"
    r"(?:(?P<closed>.*)(?P=marks)|(?P<unclosed>.*))",
    re.DOTALL | re.IGNORECASE,
)
_cells: TypeAdapter[dict[str, str]] = TypeAdapter(Cells)
_object, _records = TypeAdapter(dict[str, Any]), TypeAdapter(list[Any])


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def unwrapped(request: Request, reply: Reply) -> Reply:
    """The store keeps the reply as it came, so that it gains from any later way to read it."""
    reply, quirks = _thoughts_apart(reply), []
    finished = reply.status is Status.OK
    if finished and request.schema and not reply.content.strip() and _is_json(reply.thoughts):
        # LM Studio holds a thinking model to the schema from its first token, which is a thought.
        reply = replace(reply, content=reply.thoughts, thoughts="")
        quirks.append(ReplyQuirk.IN_THINKING)
    if finished and (inside := _in_fence(request, reply.content)):
        reply = replace(reply, content=inside)
        quirks.append(ReplyQuirk.IN_CODE_FENCE)
    if reply.thoughts.strip() and not request.thinking:
        quirks.append(ReplyQuirk.THOUGHT_UNASKED)
    return replace(reply, quirks=tuple(quirks)) if quirks else reply


def _in_fence(request: Request, content: str) -> str:
    """JSON may have words around its fence. Words around a text may be a part of that text."""
    find = FENCE.search if request.schema else FENCE.fullmatch
    if not (fence := find(content.strip())) or _is_json(content):
        return ""
    inside = (fence["closed"] or fence["unclosed"] or "").strip()
    whole = _is_json(inside) if request.schema else fence["closed"] and fence["marks"] not in inside
    return inside if whole else ""


def _thoughts_apart(reply: Reply) -> Reply:
    content, thoughts = reply.content, [reply.thoughts]
    for opening, closing in TAGS:
        first, *rest = content.split(opening)
        # Some templates open the tag themselves, so that the reply only closes it.
        opened, _, said = first.rpartition(closing)
        blocks = [block.partition(closing) for block in rest]
        content = "".join([said, *(after for _, _, after in blocks)])
        thoughts += [opened, *(inside for inside, _, _ in blocks)]
    # In a reply that is all JSON, a tag is inside a value.
    if content == reply.content or _is_json(reply.content):
        return reply
    return replace(reply, content=content.strip(), thoughts="".join(thoughts).strip())


def ignores_schema(request: Request, reply: Reply) -> bool:
    """Whether a server that enforced the request's schema could not have given this reply."""
    if request.schema is None:
        return False
    reply, fields = unwrapped(request, reply), request.schema.get("properties")
    cells = [
        cell
        for field in (fields or {}).values()
        for cell in _record_cells(field).values() or [field]
    ]
    if not cells or any(cell["type"] != "string" for cell in cells):
        return read_json_reply(reply, request.schema) is Status.INVALID_JSON
    # Cells are read leniently: a number is as good as its text, and any cell may be left out.
    values = read_values(reply, request.schema)
    if isinstance(values, Status):
        return values is Status.INVALID_JSON
    return not _fits(values, request.schema, lenient=True)


def _parsed(reply: Reply) -> Any:
    if reply.status is not Status.OK:
        return reply.status
    if not reply.content.strip():
        return Status.EMPTY_REPLY
    try:
        return parse_json(reply.content)
    except (ValueError, RecursionError):
        return Status.INVALID_JSON


def read_json_reply(reply: Reply, schema: dict[str, Any]) -> Any:
    """What the reply holds, or the `Status` that says why it holds nothing of this schema."""
    written = _parsed(reply)
    return written if isinstance(written, Status) or _fits(written, schema) else Status.INVALID_JSON


def _fits(value: object, schema: dict[str, Any], *, lenient: bool = False) -> bool:
    """Whether the value keeps to the schema. It knows only the types that our schemas use.

    If `lenient`, an object may lack any key.
    """
    if schema["type"] == "boolean":
        return isinstance(value, bool)
    if schema["type"] == "array":
        items = schema["items"]
        return isinstance(value, list) and all(
            _fits(item, items, lenient=lenient) for item in value
        )
    if schema["type"] == "object":
        known, needed = schema["properties"], () if lenient else schema["required"]
        if not (isinstance(value, dict) and known.keys() >= value.keys() >= {*needed}):
            return False
        return all(_fits(item, known[key], lenient=lenient) for key, item in value.items())
    return isinstance(value, str) and value in schema.get("enum", [value])


def read_cells(reply: Reply, names: Collection[str]) -> dict[str, str] | Status:
    """The filled cells, or why there are none to read."""
    written = _parsed(reply)
    try:
        return written if isinstance(written, Status) else _filled_cells(written, names)
    except ValueError:
        return Status.INVALID_JSON


def read_values(reply: Reply, schema: dict[str, Any]) -> dict[str, FieldValue] | Status:
    """The filled cells and the lists that have records, or why there are none to read."""
    written = _parsed(reply)
    try:
        return written if isinstance(written, Status) else _values(written, schema["properties"])
    except ValueError:
        return Status.INVALID_JSON


def _values(written: object, fields: dict[str, Any]) -> dict[str, FieldValue]:
    given = _object.validate_python(written)
    lists = {name: cells for name in given if (cells := _record_cells(fields.get(name, {})))}
    plain = {name: value for name, value in given.items() if name not in lists}
    values: dict[str, FieldValue] = {**_filled_cells(plain, fields)}
    for name, cells in lists.items():
        # A model that is told to leave a field empty may write "" or null for a list.
        rows = _records.validate_python(given[name] or [])
        values[name] = list(filter(None, (_filled_cells(row, cells) for row in rows)))
    return {name: values[name] for name in given if values.get(name)}


def _record_cells(field: dict[str, Any]) -> dict[str, Any]:
    """The schemas of a list's cells. Empty for any other field."""
    cells: dict[str, Any] = field.get("items", {}).get("properties", {})
    return cells


def _filled_cells(written: Any, names: Collection[str]) -> dict[str, str]:
    cells = _cells.validate_python(written)
    # Some servers ignore the schema. Dropping strange keys would make that look like no values.
    if not all(name in names for name in written):
        raise ValueError("a key is not in the schema")
    return cells
