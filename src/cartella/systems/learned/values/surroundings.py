"""Describe a place of a note by its own words and those around it. All targets share this."""

from bisect import bisect_left
from functools import cache, cached_property, lru_cache

from cartella.systems.learned.values.choice import Keys, features
from cartella.systems.learned.values.tokens import CACHED_WORDS, EDGE, OUTLINE, Piece, SplitNote
from cartella.systems.lexer.tokens import BREAKS, DATE, MARK, WORD

# In tokens.
NEAR, FAR, FARTHEST = 3, 8, 30
DISTANCES = (0, 1, 2, 3, 5, 8, 13, 21)
LEFT, RIGHT = -1, 1


def binned(count: int) -> int:
    return bisect_left(DISTANCES, count)


@lru_cache(CACHED_WORDS)
def _spelling(word: str) -> tuple[str, ...]:
    ends = (f"ends {word[-size:]}" for size in (2, 3, 4, 5) if len(word) > size)
    return f"starts {word[:3]}", *ends


class Surroundings:
    def __init__(self, note: SplitNote) -> None:
        self._note = note
        self.beside, self.inside = cache(self._beside), cache(self._inside)
        self.around = cache(self._around)

    def _beside(self, edge: int, side: int) -> Keys:
        """What stands next to a value, from the token `edge` on. A label is mostly on the left."""
        pieces = self._note.outwards(edge, side, FAR)
        first, second = (*pieces, EDGE, EDGE)[:2]
        words = [(at, piece) for at, piece in enumerate(pieces) if piece.kind == WORD]
        (at, word), (_, further) = (*words, (len(pieces), EDGE), (0, EDGE))[:2]
        between = "".join(piece.kind[0] for piece in pieces[:at] if piece.kind != MARK)
        classes = [*first.hints, *(name for name in first.classes if name in ("title", "<unit>"))]
        names = [
            f"1 {first.stem}",
            f"1 2 {first.stem} {second.stem}",
            f"next {word.stem} {between}",
            f"next3 {word.word[:3]} {between}",
            f"words {word.stem} {further.stem} {between}",
            f"kinds {first.kind} {second.kind}",
            f"shapes {first.shape} {self._note.is_glued(edge + (side == LEFT))}",
            *(f"1 is {name}" for name in classes),
        ]
        if side == RIGHT:
            return features(weak=(f"right {name}" for name in names))
        strong = [f"label {word.stem} {between}"]
        if first.kind != DATE:
            # However they were spaced, `be(b)`, `be b` and `beb` end in the same letters.
            letters = "".join(piece.word for piece in pieces[:4][::-1] if piece.kind != MARK)
            names += [f"letters {letters[-size:]} {between}" for size in (2, 3, 4, 6)]
            names.append(f"position {binned(edge + 1)}")
            if edge < NEAR:
                strong.append(f"opening {' '.join(piece.shape for piece in pieces)}")
        weak = [f"further {further.stem}", *(f"near {piece.stem}" for _, piece in words[:NEAR])]
        return features(strong, names, weak)

    def _inside(self, first: int, past: int, *, spelt: bool = True) -> Keys:
        """Without `spelt`, the words themselves count for little beside their classes."""
        pieces = self._note.pieces[first:past]
        head, tail = pieces[0], pieces[-1]
        names = [f"shape {' '.join(piece.shape for piece in pieces[:4])}", f"size {len(pieces)}"]
        if not (words := [piece.word for piece in pieces if piece.kind == WORD]):
            return features(plain=names)
        names += [f"ends in a vowel {words[-1][-1] in 'aeiou'}", f"long {binned(len(words[-1]))}"]
        names += [f"first is {name}" for name in (*head.classes, *head.hints)]
        names += [f"last is {name}" for name in (*tail.classes, *tail.hints)]
        own = [
            f"text {' '.join(piece.word for piece in pieces)}",
            f"first {head.stem}",
            f"last {tail.stem}",
            *(f"inner {piece.stem}" for piece in pieces[1:-1]),
            *(f"word {word}" for word in words),
        ]
        spelling = dict.fromkeys(_spelling(words[0]) + _spelling(words[-1]))
        runs = (f"has {words[0][at : at + 3]}" for at in range(1, min(len(words[0]), 20) - 2))
        if not spelt:
            return features(plain=names, faint=[*own, *spelling, *runs])
        return features(plain=names + own, weak=spelling, faint=runs)

    @cached_property
    def _scope_cues(self) -> dict[int, list[str]]:
        """The denials, relatives and plans that the rules know, by their last tokens."""
        reading, cues = self._note.reading, dict[int, list[str]]()
        for _, past, _, (scope, way) in reading.scope_cues:
            if 0 < past <= len(reading.tokens):
                token = reading.tokens[past - 1]
                at = self._note.place((token.start, token.end))[0]
                cues.setdefault(at, []).append(f"{scope.name} {way}")
        return cues

    def _around(self, first: int) -> Keys:
        """The words farther off, which may say whose a value is, or that it is only planned."""
        note, hinted, before = self._note, set[str](), set[str]()
        for side in (LEFT, RIGHT):
            broken = False
            for distance, piece in enumerate(note.outwards(first + side, side, FAR), start=1):
                broken = broken or piece.word in BREAKS
                if piece.kind == WORD and side == LEFT and not broken:
                    before.add(f"reach {_outline(piece)}")
                for hint in piece.hints:
                    hinted.add(f"{side} hint {hint} {broken}")
                    if distance <= NEAR and not broken:
                        hinted.add(f"{side} near hint {hint}")
                for cue in self._scope_cues.get(first + side * distance, ()):
                    hinted.add(f"{side} cue {cue} {broken} {distance <= NEAR}")
        pieces = note.pieces[max(first - FARTHEST, 0) : first + FARTHEST]
        outlines = {_outline(piece) for piece in pieces if piece.kind == WORD}
        # The codebook's rules name what matters, such as twins.
        hinted.update(f"ruled {outline}" for outline in outlines & note.splitter.ruled)
        faint = {f"around {outline}" for outline in outlines}
        faint.update(f"around hint {hint}" for piece in pieces for hint in piece.hints)
        return features(strong=sorted(hinted), weak=sorted(before), faint=sorted(faint))


def _outline(piece: Piece) -> str:
    return piece.word[:OUTLINE]
