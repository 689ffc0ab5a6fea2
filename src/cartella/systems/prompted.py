"""A model with a prompt: the request for a note, and the answer in its reply."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from cartella.backends.chat import Reply, Request, Status
from cartella.study.codebook import Codebook
from cartella.study.prompts import Prompts
from cartella.study.roster import Limits, Options
from cartella.study.rows import Cells
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.tables.records import parse_json

# Room for a reply, in tokens: several times what a right answer needs, so only a loop meets it.
BASE_TOKENS = 256
TOKENS_PER_FIELD = 24
TOKENS_PER_CHARACTER = {Task.CORRECTION: 2, Task.EXTRACTION: 1}

_cells: TypeAdapter[dict[str, str]] = TypeAdapter(Cells)


@dataclass(frozen=True, repr=False)
class Prompted:
    task: Task
    codebook: Codebook
    prompts: Prompts
    prompt: str
    options: Options
    thinking: bool | str
    limits: Limits

    def request(self, note: str, repeat: int = 0) -> Request:
        options: dict[str, Any] = self.options.model_dump(mode="json", exclude_none=True)
        options["seed"] += repeat
        options.setdefault("num_predict", self._reply_tokens(note))
        return Request(
            messages=self.prompts.messages(self.prompt, note),
            schema=self.codebook.reply_schema if self.task is Task.EXTRACTION else None,
            options=options,
            thinking=self.thinking,
            max_context=self.limits.max_context,
            repeat=repeat,
        )

    def _reply_tokens(self, note: str) -> int:
        tokens = BASE_TOKENS + TOKENS_PER_CHARACTER[self.task] * len(note)
        if self.task is Task.EXTRACTION:
            tokens += TOKENS_PER_FIELD * len(self.codebook.fields)
        return tokens + (self.limits.thinking_tokens if self.thinking else 0)

    def read(self, note: str, reply: Reply) -> Answer:
        if reply.status is not Status.OK:
            return Answer(reply.status, reply=reply)
        if not reply.content.strip() and (note.strip() or self.task is Task.EXTRACTION):
            return Answer(Status.EMPTY_REPLY, reply=reply)
        if self.task is Task.CORRECTION:
            return Answer(corrected=reply.content.strip(), reply=reply)
        try:
            written = parse_json(reply.content)
            fields = _cells.validate_python(written)
        except (ValueError, RecursionError):
            return Answer(Status.INVALID_JSON, reply=reply)
        # Some servers ignore the schema. Dropping strange keys would make that look like no values.
        if not written.keys() <= self.codebook.fields.keys():
            return Answer(Status.INVALID_JSON, reply=reply)
        return Answer(fields=fields, reply=reply)
