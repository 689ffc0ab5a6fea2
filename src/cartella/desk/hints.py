"""List what the glossary says of a note's short forms. It chooses none, and so biases no gold."""

import re
from typing import Any

from cartella.study.domain import Domain
from cartella.study.retrieval import Retriever


class Hints:
    def __init__(self, domain: Domain) -> None:
        self._retriever = Retriever(domain.plain_entries, [])

    def __call__(self, note: str) -> list[dict[str, Any]]:
        """In the note's order, each form as the note has it."""
        found: dict[str, tuple[int, dict[str, str]]] = {}
        for entry in self._retriever.glossary_for(note):
            for short in sorted(entry.short, key=len, reverse=True):
                if match := re.search(_pattern(short), note, re.IGNORECASE):
                    meanings = found.setdefault(match[0].lower(), (match.start(), {}))[1]
                    meanings.setdefault(entry.long, entry.when)
        return [
            {"short": short, "meanings": [{"long": one, "when": own[one]} for one in own]}
            for short, (_, own) in sorted(found.items(), key=lambda pair: pair[1][0])
        ]


def _pattern(short: str) -> str:
    """Digits may touch it, as in `3300g`, but not a letter, nor the next one of `p.s.`."""
    body = re.escape(short.rstrip(".")) + r"\.?" * short.endswith(".")
    return rf"(?<![^\W\d_])(?<!\b[^\W\d_]\.){body}(?![^\W\d_]|['\u2019]|\.[^\W\d_]\b)"
