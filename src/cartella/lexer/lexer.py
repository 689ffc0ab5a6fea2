"""The lexer: a note in, its reading out."""

from decimal import Decimal
from functools import cached_property, lru_cache

from cartella.errors import UserError
from cartella.hashing import fingerprint
from cartella.lexer.amounts import amount
from cartella.lexer.clauses import Clauses
from cartella.lexer.dates import join_dates
from cartella.lexer.grammar import Grammar
from cartella.lexer.mentions import mentions, names
from cartella.lexer.narrative import after_labels, drop_stray_letters, keep_to_subject, style_of
from cartella.lexer.quantities import Quantities
from cartella.lexer.reading import Reading, decide
from cartella.lexer.scales import Scales
from cartella.lexer.scopes import Scopes
from cartella.lexer.shorthand import Shorthand
from cartella.lexer.timeline import Timeline
from cartella.study.domain import Domain
from cartella.study.values import fold

# Raise it when the same files would give another reading or another flag: stored results are
# then scored again, and `--gate --changed` runs the cases that use the lexer.
VERSION = 3
CACHED_AMOUNTS = 100_000


class Lexer:
    def __init__(self, domain: Domain) -> None:
        self.domain, self.codebook = domain, domain.codebook
        cues, vocabulary = domain.cues, domain.vocabulary
        entries = [*domain.glossary.entries, *vocabulary.entries]
        try:
            self.grammar = Grammar(self.codebook, cues)
            self.shorthand = Shorthand(self.codebook, cues, entries, vocabulary, self.grammar.keys)
        except UserError as error:
            raise UserError(f"{domain.cues_path}: {error}") from None
        self.knows, self.of_domain = self.shorthand.speller.knows, self.shorthand.speller.of_domain
        self._amount = lru_cache(CACHED_AMOUNTS)(self._read_amount)

    @cached_property
    def hash(self) -> str:
        return fingerprint(VERSION, self.domain.lexicon_hash)

    def _read_amount(
        self, name: str, digits: str, sign: int, worth: Decimal | None
    ) -> tuple[int, str] | None:
        return amount(digits, sign, worth, self.codebook.fields[name], self.grammar.rules[name])

    def read(self, note: str) -> Reading:
        grammar, words = self.grammar, self.shorthand.tokens(note)
        tokens = join_dates(words, map(fold, self.codebook.language.in_dates))
        marks = grammar.marks(tokens)
        style = style_of(tokens, marks, grammar)
        found = mentions(note, tokens, marks, grammar)
        taken = {one.first for one in found} | {first for first, _, _, _ in marks["label"]}
        found += names(note, tokens, marks, grammar, taken, prose=style != "shorthand")
        claimed = Quantities(tokens, marks, grammar, self._amount, found).claimed
        timeline = Timeline(tokens, marks, grammar) if grammar.timed else None
        if timeline:
            found += Scales(tokens, marks, grammar, claimed, timeline).labelled()
        if found and marks["scope"]:
            scopes = Clauses if grammar.cues.sentences else Scopes
            scopes(tokens, marks, grammar, found, claimed).apply()
        if style != "shorthand":
            keep_to_subject(tokens, marks, grammar, found, style)
        else:
            drop_stray_letters(tokens, marks, found)
        reading = Reading(note, words, tokens, marks, claimed, style)
        if grammar.cues.sentences:
            reading.expected = after_labels(tokens, marks, grammar)
        decide(reading, found, grammar, timeline)
        return reading
