"""Keep a model's thinking out of its answer, where the server left the two together."""

import json
from dataclasses import replace

from cartella.backends.chat import Reply

# Qwen's and DeepSeek's, Magistral's, MedGemma's, and what a model that imitates them writes.
TAGS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<unused94>", "<unused95>"),
    ("<thinking>", "</thinking>"),
)


def _is_json(text: str) -> bool:
    """Then any tag is inside a value."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def thoughts_apart(reply: Reply) -> Reply:
    content, thoughts = reply.content, [reply.thoughts]
    for opening, closing in TAGS:
        first, *rest = content.split(opening)
        # Some templates open the tag themselves, so that the reply only closes it.
        opened, _, said = first.rpartition(closing)
        blocks = [one.partition(closing) for one in rest]
        content = "".join([said, *(after for _, _, after in blocks)])
        thoughts += [opened, *(inside for inside, _, _ in blocks)]
    if content == reply.content or _is_json(reply.content):
        return reply
    return replace(reply, content=content.strip(), thoughts="".join(thoughts).strip())
