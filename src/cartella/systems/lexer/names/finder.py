"""Work out from its description what kind of name a field holds, and find those in a note."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

from cartella.study.values import fold
from cartella.systems.language.drugs import drug_lexicon
from cartella.systems.language.pack import LanguagePack, NameClass
from cartella.systems.language.text import is_listed, overlap, sentence_before
from cartella.systems.language.thesaurus import split, thesaurus_of
from cartella.systems.language.wording import Term
from cartella.systems.lexer.candidate import Span
from cartella.systems.lexer.document import Document
from cartella.systems.lexer.matching.terms import TermMatcher
from cartella.systems.lexer.names.classes import class_names
from cartella.systems.lexer.names.drugs import DrugFinder
from cartella.systems.lexer.names.found import WORD, FoundName
from cartella.systems.lexer.names.labels import LabelledItemFinder

Subject = Literal["drugs", "tests", ""]
# How far before a name a cue such as `allergica a` counts, in characters and then in words.
NEAR_CHARACTERS, NEAR_WORDS = 60, 3


@cache
def _drug_classes(pack: LanguagePack) -> dict[str, tuple[str, ...]]:
    """The thesaurus's classes of drugs, such as the antibiotics, each with its kinds."""
    thesaurus, is_drug = thesaurus_of(pack), drug_lexicon(pack).is_drug
    kinds = {name: thesaurus.kinds(name) for name, entry in pack.concepts.items() if entry.done}
    # A kind such as `*cillina` stands for longer words.
    return {
        name: tuple(listed)
        for name, listed in kinds.items()
        if any(is_drug(fold(kind).replace("*", "ab")) for kind in listed)
    }


class NameFinder:
    """`words` are the names and descriptions of what is sought. Only tests have a result."""

    def __init__(
        self,
        pack: LanguagePack,
        words: Sequence[str],
        synonyms: Sequence[str],
        *,
        has_result: bool = False,
    ) -> None:
        self._pack, self._words, self._thesaurus = pack, pack.records, thesaurus_of(pack)
        # What follows a bracket or a colon gives examples.
        clauses = (re.split(r"[(:;]", text.replace("_", " "))[0] for text in words)
        self._clauses = [self._thesaurus.content(split(fold(clause))) for clause in clauses]
        self._drug_class = self._drug_class_named()
        self.subject = self._subject(has_result=has_result)
        self.of_drugs = self.subject == "drugs" or bool(self._drug_class)
        self._class = None if self.subject or self.of_drugs else self._class_named()
        self.is_known = bool(self.subject or self.of_drugs or self._class)
        """Whether the language knows such names. If not, only a label shows one."""
        described = (word for clause in self._clauses for word in clause)
        self.narrowed = bool(self.subject) and not all(map(self._is_general, described))
        """Whether the description asks for only some of its subject, in words that are unknown."""
        self._labelled = LabelledItemFinder(pack, self._labels(synonyms))
        self._drugs = DrugFinder(pack)
        classes = _drug_classes(pack) if self._drug_class else {}
        terms = {name: [Term((kinds,))] for name, kinds in classes.items()}
        self._classes = TermMatcher(terms, self._thesaurus, frozenset())

    def mentions(self, listed: str) -> bool:
        """Whether the description has one of these words."""
        return any(is_listed(word, listed) for clause in self._clauses for word in clause)

    def _subject(self, *, has_result: bool) -> Subject:
        drugs = self._words.drugs
        if has_result and self.mentions(self._words.tests.subject):
            return "tests"
        is_narrow = self._drug_class or self.mentions(drugs.other_subject)
        return "drugs" if self.mentions(drugs.subject) and not is_narrow else ""

    def _is_general(self, word: str) -> bool:
        words, drugs = self._words, self._words.drugs
        about = [drugs.subject, drugs.ongoing, *drugs.moments.values()]
        general = [words.plain, words.tests.subject, *words.cells.values(), *about]
        is_test = self.subject == "tests" and is_listed(word, words.tests.names)
        return is_test or is_listed(word, " ".join(general))

    def _drug_class_named(self) -> str:
        if self.mentions(self._words.drugs.other_subject):
            return ""
        runs = (
            clause[at : at + size]
            for clause in self._clauses
            for size in (2, 1)
            for at in range(len(clause))
        )
        concepts = filter(None, map(self._thesaurus.concept, runs))
        return next((concept for concept in concepts if concept in _drug_classes(self._pack)), "")

    def _class_named(self) -> NameClass | None:
        """The class that opens a description. `sede dell'intervento` asks for no operation."""
        firsts = (self._telling(clause)[:1] for clause in self._clauses)
        opening = [word for first in firsts for word in first]
        classes = self._words.classes.values()
        return next(
            (each for each in classes if any(is_listed(word, each.subject) for word in opening)),
            None,
        )

    def _telling(self, clause: list[str]) -> list[str]:
        return [word for word in clause if not is_listed(word, self._words.plain)]

    def _labels(self, synonyms: Sequence[str]) -> list[list[str]]:
        labels = [split(fold(synonym)) for synonym in synonyms]
        known = self._words.drugs if self.subject == "drugs" else self._class
        labels += [[word] for word in known.labels.split()] if known else []
        for clause in self._clauses:
            telling = self._telling(clause)
            labels.append(telling[:2] or clause[:1])
            if concept := self._thesaurus.concept(telling[:1]):
                labels += [split(fold(name)) for name in self._thesaurus.names(concept)]
        return labels

    def find(self, doc: Document) -> list[FoundName]:
        """Return the names in the note's order. No denial or relative has been heeded yet."""
        if self.subject == "drugs":
            names = list(self._drugs.find(doc))
            return [replace(name, trust="likely") for name in names] if self.narrowed else names
        if self._drug_class:
            return list(self._of_drug_class(doc))
        items = list(self._labelled.find(doc, in_sentences=not self._class))
        return self._with_class(doc, items, self._class) if self._class else items

    def _words_before(self, doc: Document, span: Span) -> list[str]:
        return WORD.findall(sentence_before(doc.flat, span[0], NEAR_CHARACTERS))[-NEAR_WORDS:]

    def _of_drug_class(self, doc: Document) -> Iterator[FoundName]:
        """Yield the drugs of the class. One that is of no known class is worth a question."""
        classes: dict[int, set[str]] = {}
        for hit in self._classes.find(doc.note, doc.tokens):
            for at in range(hit.first, hit.past):
                classes.setdefault(at, set()).add(hit.field)
        for name in self._drugs.find(doc):
            own = {each for at in range(*doc.place(*name.span)) for each in classes.get(at, ())}
            before = self._words_before(doc, name.span)
            if any(is_listed(word, self._words.drugs.refused) for word in before):
                continue
            if self._drug_class in own:
                yield name
            elif not own:
                yield replace(name, trust="unlikely")

    def _with_class(
        self, doc: Document, items: list[FoundName], names: NameClass
    ) -> list[FoundName]:
        """Add the class's names to the labelled items. An item is cut down to its first name."""
        found, spans = [], list(class_names(doc, self._pack, names))
        for item in items:
            inside = next((span for span in spans if overlap(span, item.span)), item.span)
            is_longer = len(doc.flat[inside[1] : item.span[1]].split()) > 1
            found.append(replace(item, span=(item.span[0], inside[1])) if is_longer else item)
        for span in spans:
            if not any(overlap(span, item.span) for item in items):
                found.append(FoundName(span, "sure" if names.unmistakable else "likely"))
        return sorted(found, key=lambda name: name.span)

    def is_announced(self, doc: Document, name: FoundName) -> bool:
        """Whether a label, or words such as `ricoverato per`, single the name out."""
        cues = self._class.cues if self._class else ""
        before = self._words_before(doc, name.span)
        return bool(name.item) or any(is_listed(word, cues) for word in before)

    def signs_of_drugs(self, doc: Document) -> Iterator[Span]:
        """Yield where a drug may stand that no list has: a dose, or an item under the label."""
        for dose in drug_lexicon(self._pack).strength.finditer(doc.flat):
            if re.search("mg|mcg|ui|iu", dose[0]):
                yield dose.span()
        words = self._words.drugs
        dosing = re.compile(rf"\d|x ?\d|(?:{words.frequency}|{words.route}|{words.counted})\b")
        for name in self._labelled.find(doc, in_sentences=False):
            if name.trust == "sure" and name.item and not dosing.match(doc.flat, name.item[0]):
                yield name.span
