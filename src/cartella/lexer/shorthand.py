"""Turn a note into tokens, with its abbreviations written out and its words mended."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from cartella.errors import UserError, unknown
from cartella.lexer.initials import ends_sentence, is_initial
from cartella.lexer.numerals import Numerals
from cartella.lexer.phrases import keys_of, slot_keys
from cartella.lexer.spelling import Piece, Speller
from cartella.lexer.tokens import BREAKS, DATE, MARK, NUMBER, START, STOP, WORD, Token, scanner
from cartella.study.codebook import Codebook
from cartella.study.cues import Cues
from cartella.study.glossary import MOST_AFTER, MOST_BEFORE, Entry, Vocabulary
from cartella.study.values import fold

LEADER = ".."
# Smaller numbers are also other words, so they count only before a unit or as a score.
LARGEST_WORD = 10
CACHED_WORDS = 200_000
# A line this long that stops in mid-sentence was wrapped by a program.
WRAPPED_LINE = 45
MARKS = {"\u2019": "'", "`": "'", "\u2032": "'", "\u00b4": "'", "^": "°", "\u00ba": "°"}
MARKS |= {"!": STOP, "[": "(", "]": ")", "|": ",", "\u2192": ",", "\u2014": "-", "\\": "/"}
BUILT_IN = (
    NUMBER,
    DATE,
    WORD,
    "unknown",
    "namelike",
    "unit",
    "month",
    "title",
    "name",
    "first_name",
    "particle",
    "capitals",
    "break",
    "line",
)

NAME = ("<word>", "<name>")

Typed = tuple[int, tuple[str, str, tuple[str, ...], str, tuple[str, ...], bool]]
"""A token without its place: its length, then its other attributes."""
Keys = tuple[str, ...]
Context = tuple[Keys, ...]
"""The neighbours on one side, the nearest first."""
Slots = tuple[frozenset[str], ...]
Meaning = tuple[list[Slots], list[Slots], Entry]


class Shorthand:
    """`keys` are those that the cue lists use."""

    def __init__(
        self,
        codebook: Codebook,
        cues: Cues,
        entries: Sequence[Entry],
        vocabulary: Vocabulary,
        keys: Collection[str],
    ) -> None:
        language, self._shapes = codebook.language, cues.shapes
        self._numerals = Numerals(cues.numerals)
        self._sentences, self._cut_short = cues.sentences, set(map(fold, cues.cut_short))
        words = vocabulary.words.split()
        short_forms = (one for entry in entries for one in entry.short)
        self._scan = scanner([*words, *keys, *short_forms]).finditer
        self._sets = {name: set(map(fold, members)) for name, members in cues.sets.items()}
        self._sets["month"] = set(map(fold, language.months))
        self._sets["title"] = set(map(fold, language.titles))
        self._sets["name"] = set(fold(vocabulary.names).split())
        self._sets["first_name"] = set(fold(vocabulary.first_names).split())
        units = [one for field in codebook.fields.values() for one in field.units]
        self._own_units = set(map(fold, units))
        self._sets["unit"] = {fold(one).split()[0] for one in (*units, *cues.other_units)}
        self._sets["particle"] = self._particles = set(map(fold, cues.particles))
        self._meanings: dict[tuple[str, ...], list[Meaning]] = {}
        self._used = {*keys, *(f"<{name}>" for name in BUILT_IN)}
        for entry in entries:
            after, before = [_slots(one)[::-1] for one in entry.after], [*map(_slots, entry.before)]
            named = {key for one in (*after, *before) for slot in one for key in slot}
            self._check_sets(named, f" The vocabulary uses it for {', '.join(entry.short)}.")
            self._used |= named
            for short in entry.short:
                form = tuple(fold(one[0]) for one in self._scan(short) if one[0] != STOP)
                self._meanings.setdefault(form, []).append((after, before, entry))
        self._check_sets(self._used)
        self._starts = {form[:size] for form in self._meanings for size in range(1, len(form))}
        self._firsts = {form[0] for form in self._meanings if form}
        named = {*self._used, *(one for name in cues.sets for one in self._sets[name])}
        self._stems = {key[:-1] for key in named if key.endswith("*")}
        stems = tuple(self._stems)
        cue_words = {key for key in named if key.isalpha()} | self._sets["month"]
        cue_words |= {one for one in map(fold, words) if one.startswith(stems)}
        shorts = {form[0] for form in self._meanings if len(form) == 1}
        self._naming, titles = self._telling(cues, words), self._sets["title"]
        self.speller = Speller(vocabulary, cue_words - shorts, shorts, self._naming, titles)
        self._typed = lru_cache(CACHED_WORDS)(self._read)
        self._start_keys = self._keys(MARK, START)
        self._fit = lru_cache(CACHED_WORDS)(self._fitting)
        self._written_out = lru_cache(None)(self._long_form)

    def _telling(self, cues: Cues, words: list[str]) -> set[str]:
        phrases = (one for cue in cues.cues for one in (*cue.labels, *cue.words))
        keys = {key for one in phrases for key in keys_of(one) if len(key) > 3 or key == one}
        stems = tuple(key[:-1] for key in keys if key.endswith("*"))
        keys |= self._sets["title"] | {one for one in map(fold, words) if one.startswith(stems)}
        return keys | {
            form[0]
            for form, meanings in self._meanings.items()
            for after, before, entry in meanings
            if len(form) == 1 and not (after or before) and entry.long
            if keys.issuperset(fold(entry.long).split()[:2])
        }

    def _check_sets(self, keys: set[str], hint: str = "") -> None:
        known = [*BUILT_IN, *self._sets, *self._shapes]
        for key in sorted(keys):
            if len(key) > 2 and key[0] == "<" and key[1:-1] not in known:
                raise UserError(unknown("set or shape", key[1:-1], known) + hint)

    def _keys(self, kind: str, word: str, *more: str) -> tuple[str, ...]:
        keys = [word, f"<{kind}>", *more]
        if word in BREAKS or word == START:
            keys += ["<break>", *["<line>"] * (word == "\n")]
        elif kind == NUMBER:
            keys += [f"<{name}>" for name, shape in self._shapes.items() if shape.fullmatch(word)]
        elif kind == WORD:
            sizes = range(1, min(len(word), 30) + 1)
            own = {word, *(f"{word[:size]}*" for size in sizes if word[:size] in self._stems)}
            keys += sorted(own - {word})
            keys += [f"<{name}>" for name, one in self._sets.items() if not own.isdisjoint(one)]
        return tuple(key for key in keys if key in self._used)

    def _read(self, kind: str, typed: str, shouted: bool) -> tuple[Typed, ...]:
        size, word = len(typed), fold(typed)
        if kind == MARK:
            word = MARKS.get(typed, STOP if word[:1] == STOP else "," if size > 1 else word)
            # `ph..7,38` is a printout's leader, and no full stop.
            word = LEADER if word == STOP and size > 1 else word
        elif kind == WORD and (number := self._numerals.read(word)) and number > LARGEST_WORD:
            return ((size, (NUMBER, str(number), self._keys(NUMBER, str(number)), "", (), False)),)
        # Among lower-case words, a short one in capitals is an acronym, and no typo.
        acronym = typed.isupper() and size < 6 and not shouted
        capitals = ["<capitals>"] * (self._sentences and typed.isupper())
        if kind != WORD or (word,) in self._meanings or acronym:
            return ((size, (kind, word, self._keys(kind, word, *capitals), "", (), False)),)
        found, at = [], 0
        for piece in self.speller.mend(typed):
            part, at = typed[at : at + piece.length], at + piece.length
            # Prose is full of rare words, each a letter away from some cue.
            if self._sentences and piece.guessed and fold(piece.text) not in self._naming:
                piece = Piece(piece.length)
            word = fold(piece.text or part)
            strange = not piece.text and not self.speller.of_domain(word)
            namelike = strange and (part.istitle() or (piece.guessed and not piece.options))
            more = ["<unknown>"] * strange + ["<namelike>"] * namelike + capitals
            rest = self._keys(WORD, word, *more), piece.text, piece.options, piece.guessed
            found.append((piece.length, (WORD, word, *rest)))
        return tuple(found)

    def _long_form(self, text: str) -> list[tuple[str, str, tuple[str, ...]]]:
        parts = [(one.lastgroup or "", fold(one[0])) for one in self._scan(text) if one[0] != "'"]
        return [(kind, word, self._keys(kind, word)) for kind, word in parts]

    def tokens(self, note: str) -> list[Token]:
        """The first is always START."""
        typed, shouted = [], note.isupper()
        for match in self._scan(note):
            start = match.start()
            for size, rest in self._typed(match.lastgroup, match[0], shouted):
                typed.append(Token(start, start + size, *rest))
                start += size
        tokens = [Token(0, 0, MARK, START, self._start_keys)]
        at, count, firsts = 0, len(typed), self._firsts
        while at < count:
            token, last = typed[at], tokens[-1]
            titled = "<title>" in last.keys or "<title>" in tokens[-2 % len(tokens)].keys
            if titled and token.kind == WORD and (past := self._name(note, typed, at, tokens)):
                at = past
                continue
            short = (_as_typed(note, token) if token.text else token.word) in firsts
            if short and (past := self._expand(note, typed, at, tokens)):
                at = past
                continue
            at += 1
            if token.word == LEADER:
                touching = last.end == token.start and not note[token.end : token.end + 1].isspace()
                token.word = ":" if touching and last.kind == WORD else STOP
            elif token.word in self._own_units and (number := self._numerals.read(last.word)):
                last.kind, last.word = NUMBER, str(number)
                last.keys = self._keys(NUMBER, last.word)
            if token.kind != MARK or self._counts(note, token, last):
                tokens.append(token)
        return tokens

    def _counts(self, note: str, mark: Token, last: Token) -> bool:
        """An apostrophe in a word, an abbreviation's dot and a wrapped line separate nothing."""
        if mark.word == "'":
            return last.kind != WORD
        if mark.word == "\n":
            line = note[max(0, mark.start - WRAPPED_LINE) : mark.start]
            wrapped = len(line) == WRAPPED_LINE and "\n" not in line
            wrapped |= self._sentences and last.word == ","
            return not (wrapped and note[mark.end : mark.end + 1].islower())
        if mark.word != STOP or mark.end - mark.start > 1:
            return True
        following = note[mark.end : mark.end + 3]
        if self._sentences:
            return ends_sentence(note, mark, last, self._cut_short)
        if last.kind == WORD and (last.text or last.end - last.start < 4):
            fresh = following[:1].isspace() and following[1:].istitle()
            initial = last.end - last.start == 1 and "<unit>" not in last.keys
            return fresh and "<title>" not in last.keys and not initial
        return "<title>" not in last.keys and (last.kind != WORD or not following[:1].isdigit())

    def _name(self, note: str, typed: list[Token], at: int, tokens: list[Token]) -> int:
        """Keep the word after a title as typed: `Gallo` is no typo. Returns where it ends."""
        last = tokens[-1]
        if "<title>" not in last.keys and not (
            (last.word in self._particles or "<first_name>" in last.keys or len(last.word) == 1)
            and last.kind == WORD
            and "<title>" in tokens[-2].keys
        ):
            return 0
        past = at + 1
        while (
            past < len(typed)
            and typed[past].kind == WORD
            and (typed[past].start == typed[past - 1].end)
        ):
            past += 1
        start, end = typed[at].start, typed[past - 1].end
        word = fold(note[start:end])
        keys = self._keys(WORD, word)
        capital = "<title>" in last.keys and note[start:end].istitle() and len(word) > 2
        short = len(word) > 1 and (word,) in self._meanings and word not in self._particles
        if short and ("<title>" in keys or not capital):
            return 0
        # `dr Maschio` says nothing of the sex.
        if capital and (short or len(word) > 3):
            keys = keys if {"<title>", "<first_name>", "<particle>"} & {*keys} else NAME
        tokens.append(Token(start, end, WORD, word, keys))
        return past

    def _expand(self, note: str, typed: list[Token], at: int, tokens: list[Token]) -> int:
        """Write out the longest abbreviation that starts here. Returns where it ends."""
        form: tuple[str, ...] = (_as_typed(note, typed[at]),)
        forms, past = [(at + 1, form)], at + 1
        # In prose, a letter with no dot is a word of its own, and starts no dotted short form.
        after = note[typed[at].end : typed[at].end + 1]
        lone = self._sentences and len(form[0]) == 1 and after.isspace()
        while form in self._starts and past < len(typed) and not lone:
            past += 1
            if typed[past - 1].word != STOP:
                form = (*form, _as_typed(note, typed[past - 1]))
                forms.append((past, form))
        for past, form in reversed(forms):
            if form not in self._meanings:
                continue
            if past == at + 1 and is_initial(note, tokens[-2:], typed[at : at + 5], self._means):
                break
            ahead = past + (past + 1 < len(typed) and typed[past].word in (STOP, ":", "="))
            following = tuple(map(self._keys_ahead, typed[ahead : ahead + MOST_BEFORE]))
            previous = tuple(one.keys for one in tokens[: -MOST_AFTER - 1 : -1])
            capitals = note[typed[at].start : typed[past - 1].end].isupper()
            if options := self._fit(form, previous, following, capitals):
                start, end = typed[at].start, typed[past - 1].end
                rest = options[0], options, len(options) > 1, True
                for kind, word, keys in self._written_out(options[0] or note[start:end]):
                    tokens.append(Token(start, end, kind, word, keys, *rest))
                return past
        return 0

    def _means(self, letter: str, counted: bool) -> bool:
        meanings = self._meanings.get((letter,), ())
        return any(counted or not (after or before) for after, before, _ in meanings)

    def _keys_ahead(self, token: Token) -> tuple[str, ...]:
        for after, before, entry in self._meanings.get((token.word,), ()):
            if entry.long and not (after or before or entry.capitals):
                return token.keys + self._written_out(entry.long)[0][2]
        return token.keys

    def _fitting(
        self, form: Keys, previous: Context, following: Context, capitals: bool
    ) -> tuple[str, ...]:
        """The one meaning that the neighbours settle, else all that are left. "" is as typed."""
        free = []
        for after, before, entry in self._meanings[form]:
            if entry.capitals and not capitals:
                continue
            if not (after or before):
                free.append(entry)
            elif _meets(following, before) and _meets(previous, after):
                return (entry.long,)
        options = tuple(dict.fromkeys(entry.long for entry in free))
        return (*options, "") if len(free) == 1 and free[0].when else options


def _as_typed(note: str, token: Token) -> str:
    return fold(note[token.start : token.end]) if token.text else token.word


def _slots(phrase: str) -> Slots:
    return tuple(frozenset(slot_keys(slot)) for slot in phrase.split())


def _meets(context: Context, phrases: list[Slots]) -> bool:
    return not phrases or any(
        len(one) <= len(context) and not any(map(frozenset.isdisjoint, one, context))
        for one in phrases
    )
