"""Cut a note into the stretches that are each corrected as one, beside the rules' draft of it."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from cartella.systems.learned.correction.alignment import MOST_TYPED, Link
from cartella.systems.learned.correction.pieces import Piece
from cartella.systems.lexer.rewriting import ELISION, DraftCorrection
from cartella.systems.lexer.tokens import WORD

Span = tuple[int, int]


@dataclass(frozen=True, slots=True, repr=False)
class Segment:
    """A word, a number or a short form, with what the rules make of it."""

    start: int
    end: int
    typed: str
    key: str
    """Its letters and digits, folded. `T.C.` and `tc` have one key."""
    shape: str
    """Empty unless it is a figure."""
    drafted: str
    drafted_gap: str
    """What the draft has between the segment before and this one."""
    listed: bool
    """Whether the glossary or the vocabulary has it as a short form."""
    guessed: bool
    options: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class SegmentedNote:
    text: str
    segments: list[Segment]
    drafted_end: str
    """What the draft has after the last segment."""
    foreign: bool
    """Whether the rules leave it alone, as being on another subject."""


def joined_key(note: str, pieces: Sequence[Piece]) -> str:
    """How a form of several pieces, such as a title with a dot inside it, is known again."""
    return note[pieces[0].start : pieces[-1].end].lower()


def is_elided(note: str, end: int) -> bool:
    """Whether an apostrophe joins the word that ends here to the next."""
    return bool(ELISION.match(note, end))


def segment(
    note: str, pieces: list[Piece], draft: DraftCorrection, joined: Collection[str]
) -> SegmentedNote:
    """`joined` are the forms of several pieces. What the rules rewrite as one also stays one."""
    tokens = draft.tokens
    rewritten = [
        (token.start, token.end)
        for token, start, end in tokens
        if draft.text[start:end] != note[token.start : token.end]
    ]
    token_starts = [drafted.token.start for drafted in tokens]
    piece_starts = [piece.start for piece in pieces]

    def in_draft(offset: int, token_at: int) -> int:
        if token_at < 0:
            return offset
        token, start, end = tokens[token_at]
        return end + offset - token.end if offset >= token.end else start + offset - token.start

    segments, done = [], 0
    for start, end in _merged([*_forms(note, pieces, joined), *rewritten]):
        inside = pieces[bisect_right(piece_starts, start - 1) : bisect_right(piece_starts, end - 1)]
        if not inside:
            continue
        first, last = (bisect_right(token_starts, offset) - 1 for offset in (start, end - 1))
        read = [drafted.token for drafted in tokens[max(first, 0) : last + 1]]
        opens, closes = in_draft(start, first), in_draft(end, last)
        segments.append(
            Segment(
                start,
                end,
                typed=note[start:end],
                key="".join(piece.key for piece in inside),
                shape=inside[0].shape if all(piece.is_figure for piece in inside) else "",
                drafted=draft.text[opens:closes],
                drafted_gap=draft.text[done:opens],
                listed=any(token.listed for token in read),
                guessed=any(token.guessed for token in read),
                options=read[0].options if len(read) == 1 and read[0].start == start else (),
            )
        )
        done = closes
    return SegmentedNote(note, segments, draft.text[done:], foreign=not tokens)


def _forms(note: str, pieces: list[Piece], joined: Collection[str]) -> Iterator[Span]:
    """Each piece, each known form of several, and each two letters with a dot between them."""
    for at, piece in enumerate(pieces):
        yield piece.start, piece.end
        ahead = pieces[at : at + MOST_TYPED]
        for size in range(2, len(ahead) + 1):
            if joined_key(note, ahead[:size]) in joined:
                yield piece.start, ahead[size - 1].end
        letters = [each for each in ahead[:2] if each.kind == WORD and len(each.key) == 1]
        if (
            len(letters) == 2
            and note[piece.end : letters[1].start] == "."
            and not is_elided(note, letters[1].end)
        ):
            yield piece.start, letters[1].end


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def written_for(note: SegmentedNote, links: Sequence[Link]) -> list[str | None]:
    """What the correction writes for each segment. None where the alignment cannot tell."""
    by_start = {link.typed[0].start: at for at, link in enumerate(links)}
    by_end = {link.typed[-1].end: at for at, link in enumerate(links)}
    return [
        " ".join(link.written for link in links[by_start[part.start] : by_end[part.end] + 1])
        if part.start in by_start and part.end in by_end
        else None
        for part in note.segments
    ]
