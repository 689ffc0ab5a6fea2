"""Qualify a mention beyond the scopes: by its section, its past, and a negation near it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from cartella.language.pack import Pack
from cartella.language.sections import DENIED, FAMILY, PLANNED, Sections
from cartella.language.text import is_listed
from cartella.language.wording import Wording
from cartella.lexer.candidate import Candidate
from cartella.lexer.grammar import Grammar
from cartella.lexer.page import Page
from cartella.lexer.tokens import BREAKS
from cartella.study.values import fold

OF_FAMILY, OF_PATIENT = "family.", "the patient's own"
# In tokens, on each side of a mention: where a word of history counts, and where a denial may.
HISTORY_BEFORE, HISTORY_AFTER = 4, 6
DENIAL_BEFORE, DENIAL_AFTER = 6, 3


class Qualifiers:
    def __init__(self, grammar: Grammar, pack: Pack, wordings: Mapping[str, Wording]) -> None:
        self._grammar, self._wordings, self._history = grammar, wordings, pack.history
        relatives = frozenset(map(fold, pack.words.sets.get("relative", ())))
        self._sections = Sections(pack.headings, relatives)

    def by_section(self, page: Page, found: Sequence[Candidate]) -> None:
        sections = self._sections.find(page.flat) if found and "\n" in page.note else []
        starts = [section.start for section in sections]
        for mention in found if sections else ():
            section = sections[bisect_right(starts, mention.span[0]) - 1]
            wording = self._wordings.get(mention.field)
            if mention.scope_sure or not section.start <= mention.span[0] < section.end:
                continue
            denial = self._grammar.denials.get(mention.field)
            if section.kind == FAMILY and not (wording and wording.of_relative and not denial):
                mention.scope, mention.scope_sure = f"{OF_FAMILY}section", section.sure
            elif section.kind == PLANNED and wording and wording.done:
                mention.scope, mention.scope_sure = "plans.section", section.sure
            elif section.kind == DENIED and denial:
                mention.value = denial
                if not section.sure:
                    mention.doubt()

    def refine(self, page: Page, mention: Candidate) -> None:
        """For a mention of a field that no scope of the domain names."""
        wording, denial = self._wordings[mention.field], self._grammar.denials.get(mention.field)
        if wording.of_family:
            is_family = mention.scope.startswith(OF_FAMILY)
            if is_family or not mention.scope:
                mention.scope, mention.scope_sure = ("", False) if is_family else (OF_PATIENT, True)
        if mention.field not in self._grammar.worded or wording.sexes or mention.scope:
            return
        denied = mention.value == denial
        if denied and mention.broader:
            mention.trust = "sure"
        before = self._clause(page, range(mention.first - 1, mention.first - 1 - DENIAL_BEFORE, -1))
        after = self._clause(page, range(mention.past, mention.past + HISTORY_AFTER))
        if "current" in wording.states and page.word(mention.past + len(after)) == ",":
            # `Smoker, quit 2015`.
            comma = mention.past + len(after)
            later = self._clause(page, range(comma + 1, comma + 2))
            after = after + [
                at for at in later if is_listed(page.word(at), self._history.ended_before)
            ]
        if denial:
            self._date(page, mention, wording, before[:HISTORY_BEFORE], after)
        near = [*before, *range(mention.first + 1, mention.past)]
        near += [] if wording.done or not denial else after[:DENIAL_AFTER]
        negations = self._grammar.negations
        if not denied and any(not negations.isdisjoint(page.tokens[at].keys) for at in near):
            mention.doubt()

    def _clause(self, page: Page, places: range) -> list[int]:
        kept = []
        for at in places:
            word = page.word(at)
            if not word or word in BREAKS or word in ",^":
                break
            if not self._grammar.ends.isdisjoint(page.tokens[at].keys):
                break
            kept.append(at)
        return kept

    def _date(
        self, page: Page, mention: Candidate, wording: Wording, before: list[int], after: list[int]
    ) -> None:
        """A habit that is over is the former one. A condition that is over may count or not."""
        words = self._history
        habit, denied = (
            "current" in wording.states,
            mention.value == self._grammar.denials[mention.field],
        )
        past = words.past if (habit or wording.ongoing) and not denied else ""
        marks = [at for at in before if is_listed(page.word(at), f"{words.ended_before} {past}")]
        if habit:
            marks += [at for at in after if is_listed(page.word(at), f"{words.ended_after} {past}")]
        else:
            marks += [
                at for at in after[:2] if is_listed(page.word(at), f"{words.ended_before} {past}")
            ]
        if marks and "former" in wording.states:
            mention.value = wording.states["former"]
            edges = [*mention.span, *page.span(marks[0], marks[0] + 1)]
            mention.span = min(edges), max(edges)
            if denied:
                mention.doubt()
        elif (marks and not denied) or (
            habit and not denied and any(is_listed(page.word(at), words.never) for at in after[:2])
        ):
            mention.doubt()
