"""Tell a one-letter short form from a letter of an unknown acronym, such as `n.d.` or `N/A`."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from cartella.lexer.tokens import NUMBER, STOP, WORD, Token


def is_initial(
    note: str,
    before: Sequence[Token],
    typed: Sequence[Token],
    means: Callable[[str, bool], bool],
) -> bool:
    """Of `typed[0]`. `means` says if a letter is a short form, given whether a number follows."""
    letter = typed[0]
    if not _lone(letter):
        return False
    if note[letter.start - 1 : letter.start] == "\\":
        return True
    joined = note[max(letter.start - 1, 0) : letter.start] in (".", "/")
    if joined and any(
        _lone(one) and one.end == letter.start - 1 and not one.listed for one in before
    ):
        return True
    if len(typed) < 3 or typed[1].word not in (STOP, "/") or not _lone(other := typed[2]):
        return False
    touching = all(one.end == following.start for one, following in pairwise(typed[:3]))
    counted = any(one.kind == NUMBER for one in typed[3:])
    return touching and (other.word == letter.word or not means(other.word, counted))


def _lone(token: Token) -> bool:
    return token.kind == WORD and token.end - token.start == 1
