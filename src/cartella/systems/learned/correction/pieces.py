"""Cut a text into the words and numbers that are aligned and corrected."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cartella.study.values import fold
from cartella.systems.lexer.tokens import DATE, MARK, WORD, token_pattern

# Before a letter, a plus sign may be a ward's short form for a word.
PLUS = "+"
CODE = re.compile(r"\b[^\W\d_]{2,}\d\b(?![.,]\d)")
PLAIN_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True, slots=True, repr=False)
class Piece:
    """A word, a number, a date, or a plus sign that opens a word."""

    start: int
    end: int
    kind: str
    key: str
    """In lower case, with no accents."""

    @property
    def is_figure(self) -> bool:
        return self.kind not in (WORD, MARK)

    @property
    def shape(self) -> str:
        """What a figure is to its neighbours. Only 1 is itself, as it takes no plural."""
        if self.kind == DATE:
            return "#date"
        return self.key if self.key == "1" else re.sub(r"\d", "#", self.key.replace(",", "."))


class Scanner:
    """`codes` are the words that end in a digit, such as `po2`."""

    def __init__(self, codes: Iterable[str]) -> None:
        # A zero is often typed for their letter O.
        spellings = (code[0] + code[1:].replace("o", zero) for code in codes for zero in "o0")
        self._scan = token_pattern(spellings).finditer

    def pieces(self, text: str) -> list[Piece]:
        return [
            Piece(*match.span(), match.lastgroup or WORD, fold(match[0]) or match[0])
            for match in self._scan(text)
            if match.lastgroup != MARK
            or (match[0] == PLUS and text[match.end() : match.end() + 1].isalpha())
        ]


def codes_in(corrections: Iterable[str]) -> list[str]:
    return sorted({fold(code) for text in corrections for code in CODE.findall(text)})


def plain_words(text: str) -> list[str]:
    """The words by which two ways of writing something are the same or not."""
    return PLAIN_WORD.findall(text.lower())
