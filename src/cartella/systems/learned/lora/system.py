"""A fine-tuned model as a system: it is sent the note alone, and its reply is checked."""

from functools import cached_property

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.wording import listed
from cartella.models.chat import Ask, Request
from cartella.systems.answer import Answer
from cartella.systems.learned.lora.answers import keys_of, schema_of
from cartella.systems.learned.lora.saved import read_serving
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.prompted.plain import read_correction, read_extraction
from cartella.systems.prompted.requests import PromptedSystem, RequestBuilder
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.store import TrainedSystem


class FineTunedSystem(PromptedSystem):
    def __init__(self, saved: TrainedSystem, lexer: Lexer, builder: RequestBuilder) -> None:
        super().__init__(lexer, builder)
        assert saved.card.task
        self._saved, self._schema = saved, schema_of(saved.card.task, lexer.codebook)
        # The schema would hold it to keys, or to an order of them, that it never learnt.
        if (now := keys_of(self._schema)) != (learnt := read_serving(saved).keys):
            changed = listed(sorted(set(now) ^ set(learnt))) or "their order"
            raise UserError(
                f"the codebook's fields changed since {saved.tag} was trained ({changed}). "
                f"Undo that, train it again with --replace, or delete {saved.folder}."
            )

    @property
    def seen(self) -> SeenNotes:
        return self._saved.seen

    @property
    def input_hashes(self) -> list[str]:
        request = self.warm_up
        return [fingerprint(request.schema, request.options, request.max_context)]

    @cached_property
    def warm_up(self) -> Request:
        return self._request("", 0)

    def _request(self, note: str, repeat: int) -> Request:
        messages = [{"role": "user", "content": note.strip()}]
        return self._builder.with_messages(messages, note, repeat, self._schema)

    def _requests(self, note: str, repeat: int) -> list[Request]:
        return [self._request(note, repeat)]

    def _answer(self, note: str, ask: Ask, repeat: int) -> Answer:
        reply = ask(self._request(note, repeat))
        if self._schema is None:
            return read_correction(self._lexer, note, reply)
        return read_extraction(self._lexer, note, reply, self._schema)
