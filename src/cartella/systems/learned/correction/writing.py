"""Put the chosen words together, with their capitals and the spaces between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cartella.study.values import fold
from cartella.systems.learned.correction.memory import INSIDE_NAME, LONGEST_PARTICLE, Memory
from cartella.systems.learned.correction.pieces import PLAIN_WORD, PLUS
from cartella.systems.learned.correction.segments import Segment, SegmentedNote
from cartella.systems.learned.correction.wordlists import KnownWords
from cartella.systems.lexer.rewriting import without_accent_mark
from cartella.systems.lexer.tokenising.spelling import RARE

BEFORE_SPACE = ",;:"


@dataclass(frozen=True, slots=True, repr=False)
class Decision:
    """What to write for a segment."""

    part: Segment
    text: str
    log_odds: float | None = None
    """That it is right, before calibration. None where nothing was chosen."""

    @property
    def changed(self) -> bool:
        return self.text.lower() != self.part.typed.lower()


@dataclass(frozen=True, repr=False)
class Writer:
    memory: Memory
    known: KnownWords

    def write(self, note: SegmentedNote, decisions: Sequence[Decision]) -> str:
        shouted, written, last, in_name = note.text.isupper(), [], None, False
        for decision in decisions:
            gap, text = (
                self._gap(note, last, decision),
                self._with_capitals(decision, shouted=shouted),
            )
            in_name = in_name and not gap.strip(INSIDE_NAME)
            written += [gap, self._as_name(text) if in_name and not decision.changed else text]
            particle = len(text) <= LONGEST_PARTICLE and text.lower() in self.memory.names
            last, in_name = decision, fold(text) in self.known.titles or (in_name and particle)
        end = note.drafted_end
        return "".join(written) + (
            without_accent_mark(last.text, end) if last and last.changed else end
        )

    @cached_property
    def _capitalises_names(self) -> bool:
        names = self.memory.names.values()
        return 2 * sum(map(str.istitle, names)) > len(names)

    def _as_name(self, word: str) -> str:
        """A word after a title. An ordinary word gets a capital only if it has been a name."""
        ordinary = self.known.ordinary.counts.get(word, 0) > RARE or word in self.known.titles
        capital = self._capitalises_names and word.islower() and not ordinary
        return self.memory.names.get(word, word.title() if capital else word)

    def _with_capitals(self, decision: Decision, *, shouted: bool) -> str:
        text, typed = decision.text, decision.part.typed
        if shouted and not self.memory.lowers_capitals:
            return text.upper()
        spellings = self.memory.spellings
        text = PLAIN_WORD.sub(
            lambda word: spellings.get(word[0], word[0]), text.lower() if shouted else text
        )
        capital = (
            decision.changed and not shouted and typed.istitle() and len(decision.part.key) > 2
        )
        return text[:1].upper() + text[1:] if capital else text

    def _gap(self, note: SegmentedNote, last: Decision | None, this: Decision) -> str:
        """The rules' gap, less a short form's dot, and with a space where a word needs one."""
        gap = this.part.drafted_gap
        if last is None:
            return gap
        if last.changed and not last.part.shape:
            typed_gap = note.text[last.part.end : this.part.start]
            fresh = typed_gap[1:2].isspace() and this.part.typed.istitle()
            ends_sentence = fresh and fold(last.text) not in self.known.titles
            if len(last.text) > len(last.part.typed) + 1 and not (ends_sentence or ".." in gap):
                gap = gap.removeprefix(".")
            gap = without_accent_mark(last.text, gap)
        words = self._is_word(last), self._is_word(this)
        if gap:
            return f"{gap} " if words[1] and gap[-1] in BEFORE_SPACE + "." * words[0] else gap
        # No code starts with a digit and three letters, or ends in a date or a decimal number.
        opens = last.part.shape and len(this.part.key) > 2
        closes = this.part.shape and not this.part.key.isdigit() and len(last.part.key) > 1
        apart = any(words) or (self.memory.words and (opens or closes))
        return " " if apart and last.text != PLUS else ""

    def _is_word(self, decision: Decision) -> bool:
        """Whether it is known to be a word, and not part of a code such as `b12`."""
        word = decision.part.typed.lower()
        known = word in self.memory.words or word in self.known.ordinary.counts
        return not decision.part.shape and (decision.changed or (known and len(word) > 1))
