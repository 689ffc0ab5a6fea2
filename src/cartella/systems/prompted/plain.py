"""A model that answers the whole note, at once or with one pass to repair its answer."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from cartella.models.chat import Ask, Reply, Request, Status
from cartella.models.replies import read_values
from cartella.study.codebook import Codebook
from cartella.study.field_types import reply_model
from cartella.systems.answer import Answer, FlagKind
from cartella.systems.checks.evidence import checked_fields
from cartella.systems.checks.fidelity import checked_text
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.prompted.requests import (
    PromptedSystem,
    RequestBuilder,
    records_schema,
    requiring_lists,
)

NOTE_FLAGS = FlagKind.UNCERTAIN, FlagKind.CONFLICT, FlagKind.UNCLAIMED_NUMBER, FlagKind.DAMAGED_TEXT


class PlainPrompt(PromptedSystem):
    """Sends the whole note in one request.

    With `self_check`, a second request shows the model what the checks found in its first answer.
    """

    schema: dict[str, Any] | None = None

    def __init__(self, lexer: Lexer, builder: RequestBuilder, *, self_check: bool = False) -> None:
        super().__init__(lexer, builder)
        self._self_check = self_check

    @cached_property
    def warm_up(self) -> Request:
        return self._builder.request("", 0, self.schema)

    def _requests(self, note: str, repeat: int) -> list[Request]:
        return [self._builder.request(note, repeat, self.schema)]

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        reply = ask(*self._requests(note, repeat))
        first = self.read(note, reply)
        findings = [flag for flag in first.flags if _mendable(flag.kind, flag.field)]
        if not (self._self_check and findings):
            return first
        shown = {"first": reply.content.strip(), "findings": findings}
        second = self.read(note, ask(self._builder.request(note, repeat, self.schema, **shown)))
        # A repair that broke off leaves the first answer.
        return first if second.failed else second

    @abstractmethod
    def read(self, note: str, reply: Reply) -> Answer:
        """The checked answer that a reply holds."""


class PlainCorrection(PlainPrompt):
    """The model replies with the corrected note."""

    def read(self, note: str, reply: Reply) -> Answer:
        return read_correction(self._lexer, note, reply)


class PlainExtraction(PlainPrompt):
    """The model replies with a JSON object of the codebook's fields."""

    def __init__(self, lexer: Lexer, builder: RequestBuilder, *, self_check: bool = False) -> None:
        super().__init__(lexer, builder, self_check=self_check)
        omit_empty = builder.prompts.settings(self.prompt).omit_empty
        self.schema = self._reply_schema = reply_schema(lexer.codebook, required=not omit_empty)

    def read(self, note: str, reply: Reply) -> Answer:
        return read_extraction(self._lexer, note, reply, self._reply_schema)


def read_correction(lexer: Lexer, note: str, reply: Reply) -> Answer:
    if reply.status is not Status.OK:
        return Answer(reply.status)
    if note.strip() and not reply.content.strip():
        return Answer(Status.EMPTY_REPLY)
    return checked_text(lexer, note, reply.content.strip())


def read_extraction(lexer: Lexer, note: str, reply: Reply, schema: dict[str, Any]) -> Answer:
    values = read_values(reply, schema)
    return Answer(values) if isinstance(values, Status) else checked_fields(lexer, note, values)


def reply_schema(codebook: Codebook, *, required: bool) -> dict[str, Any]:
    """The codebook's schema, with each record written out: not every server follows a `$ref`."""
    schema = {key: part for key, part in codebook.reply_schema.items() if key != "$defs"}
    schema["properties"] = properties = dict(schema["properties"])
    for name, field in codebook.fields.items():
        if field.kind.has_records:
            cells = reply_model("Record", field.fields).model_json_schema()["properties"]
            properties[name] = properties[name] | records_schema(field, cells, required=required)
    return schema if required else requiring_lists(schema)


def _mendable(kind: str, field: str) -> bool:
    """Whether a better answer could lift the flag. It cannot if it is about the note itself."""
    return kind not in NOTE_FLAGS and (bool(field) or kind in list(FlagKind))
