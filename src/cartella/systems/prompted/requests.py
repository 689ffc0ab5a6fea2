"""What the prompted systems share: a base class, and the building of their requests."""

from dataclasses import dataclass
from typing import Any

from cartella.models.chat import Request
from cartella.study.field_types import Field
from cartella.study.prompts import Prompts
from cartella.study.roster import ModelOptions, RequestLimits
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.prompted.examples import gold_examples
from cartella.systems.system import System
from cartella.systems.trained.seen import SeenNotes

# Room for a reply, in tokens: several times what a right answer needs, so only a loop meets it.
BASE_TOKENS = 256
TOKENS_PER_FIELD = 24
TOKENS_PER_REWRITTEN_CHARACTER = 2
# A list has room for a record in every few characters of the note, and for the JSON of its cells.
# Past the most, the room that a long note gets for its own length is enough.
CHARACTERS_PER_RECORD, FEWEST_RECORDS, MOST_PLANNED_RECORDS = 12, 4, 50
TOKENS_PER_CELL = 12


@dataclass(frozen=True, repr=False)
class RequestBuilder:
    """Builds a request from a prompt's template, with a model's options and a reply limit."""

    prompts: Prompts
    prompt: str
    options: ModelOptions
    thinking: bool | str
    limits: RequestLimits

    def request(
        self, note: str, repeat: int, schema: dict[str, Any] | None, **shown: object
    ) -> Request:
        """The request for a note. `shown` are further variables for the prompt's template."""
        messages = self.prompts.messages(self.prompt, note, **shown)
        return self.with_messages(messages, note, repeat, schema)

    def with_messages(
        self, messages: list[dict[str, str]], note: str, repeat: int, schema: dict[str, Any] | None
    ) -> Request:
        options: dict[str, Any] = self.options.model_dump(mode="json", exclude_none=True)
        options["seed"] += repeat
        options.setdefault("num_predict", self._reply_tokens(note, schema))
        return Request(
            messages=messages,
            schema=schema,
            options=options,
            thinking=self.thinking,
            max_context=self.limits.max_context,
            repeat=repeat,
        )

    def _reply_tokens(self, note: str, schema: dict[str, Any] | None) -> int:
        if schema:
            tokens = len(note) + TOKENS_PER_FIELD * _count_values(schema)
            records = min(FEWEST_RECORDS + len(note) // CHARACTERS_PER_RECORD, MOST_PLANNED_RECORDS)
            tokens += TOKENS_PER_CELL * records * _count_cells(schema)
        else:
            tokens = TOKENS_PER_REWRITTEN_CHARACTER * len(note)
        return BASE_TOKENS + tokens + (self.limits.thinking_tokens if self.thinking else 0)


class PromptedSystem(System):
    def __init__(self, lexer: Lexer, builder: RequestBuilder) -> None:
        self._lexer, self._builder, self.prompt = lexer, builder, builder.prompt

    @property
    def seen(self) -> SeenNotes:
        gold = gold_examples(self._builder.prompts, self.prompt)
        return gold.seen if gold else SeenNotes()


def object_schema(properties: dict[str, Any], *, required: bool) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties) if required else [],
        "additionalProperties": False,
    }


def requiring_lists(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema of a reply that may leave out any field but a list, which may be empty.

    A server's grammar keeps the keys in order. A model that opened with a later field could
    never go back to an optional list.
    """
    lists = [name for name, field in schema["properties"].items() if field["type"] == "array"]
    return schema | {"required": lists}


def records_schema(field: Field, cells: dict[str, Any], *, required: bool) -> dict[str, Any]:
    """The schema of a list, given that of each cell. A record always has its key."""
    record = object_schema(cells, required=required)
    if field.key and not required:
        record["required"] = [field.key]
    return {"type": "array", "items": record}


def _count_values(schema: dict[str, Any]) -> int:
    """How many values a reply may hold."""
    return sum(map(_count_values, schema.get("properties", {}).values())) or 1


def _count_cells(schema: dict[str, Any]) -> int:
    """How many values one record of each list may hold."""
    items = (field.get("items", {}) for field in schema.get("properties", {}).values())
    return sum(_count_values(record) for record in items if "properties" in record)
