"""The chat markup around a note and its reply: one source for the training and for Ollama."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from jinja2 import TemplateError

from cartella.errors import UserError
from cartella.systems.learned.lora.answers import Piece
from cartella.systems.learned.lora.base import ANOTHER_BASE

NOTE, REPLY = "\ue000note\ue000", "\ue000reply\ue000"
# What torch's loss passes over.
NO_LOSS = -100
# Llama's template has today's date, and a training that is resumed tomorrow must see the same.
FIXED_DATE = "26 Jul 2024"


class Example(NamedTuple):
    tokens: list[int]
    labels: list[int]
    """The tokens again, with `NO_LOSS` for each that is not taught."""

    def __repr__(self) -> str:
        return f"<Example of {len(self.tokens)} tokens>"


@dataclass(frozen=True)
class ChatMarkup:
    tokenizer: Any
    before_note: str
    after_note: str
    end: str
    """The token that ends the model's turn."""

    @classmethod
    def of(cls, tokenizer: Any, instruction: str) -> "ChatMarkup":
        """A short `instruction` takes the place of the base's own system prompt."""
        chat = [{"role": "user", "content": NOTE}]
        # Some templates refuse a system prompt.
        for messages in ([{"role": "system", "content": instruction}, *chat], chat):
            with suppress(TemplateError, ValueError):
                return cls._from_chat(tokenizer, messages)
        raise UserError(f"the base's chat template cannot lay out a note. {ANOTHER_BASE}")

    @classmethod
    def _from_chat(cls, tokenizer: Any, messages: list[dict[str, str]]) -> "ChatMarkup":
        fixed = {"tokenize": False, "date_string": FIXED_DATE}
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, **fixed)
        answered = [*messages, {"role": "assistant", "content": REPLY}]
        before, after = prompt.split(NOTE)
        _, closing = tokenizer.apply_chat_template(answered, **fixed).split(REPLY)
        end, *_ = tokenizer.tokenize(closing.strip() or tokenizer.eos_token or "")
        # Where the tokenizer adds this token itself, Ollama does too.
        if tokenizer("")["input_ids"][:1] == [tokenizer.bos_token_id]:
            before = before.removeprefix(tokenizer.bos_token)
        return cls(tokenizer, before, after, end)

    @property
    def template(self) -> str:
        """The markup in Ollama's Go syntax. Quoted, it may hold any character."""
        before, after = (
            "{{ " + json.dumps(text, ensure_ascii=False) + " }}"
            for text in (self.before_note, self.after_note)
        )
        return before + "{{ range .Messages }}{{ .Content }}{{ end }}" + after

    def example(self, note: str, reply: Sequence[Piece]) -> Example:
        """The note and its reply as tokens. Only the known pieces of the reply are taught."""
        prompt = self.tokenizer(_valid(self.before_note + note.strip() + self.after_note))
        text = _valid("".join(piece.text for piece in reply))
        written = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        ends = accumulate(len(piece.text) for piece in reply)
        unknown = [
            (end - len(piece.text), end)
            for piece, end in zip(reply, ends, strict=True)
            if not piece.known
        ]
        labels = [
            NO_LOSS if any(start < last and first < end for first, last in unknown) else token
            for token, (start, end) in zip(written.input_ids, written.offset_mapping, strict=True)
        ]
        closing = self.tokenizer.convert_tokens_to_ids(self.end)
        return Example(
            [*prompt.input_ids, *written.input_ids, closing],
            [*[NO_LOSS] * len(prompt.input_ids), *labels, closing],
        )


def _valid(text: str) -> str:
    """A tokenizer refuses half of a surrogate pair."""
    return text.encode(errors="replace").decode()
