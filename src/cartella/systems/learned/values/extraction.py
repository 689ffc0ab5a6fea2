"""Learn a codebook's fields from gold that gives their values, and not their places."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

from cartella.study.codebook import normalise
from cartella.study.gold.notes import Note
from cartella.systems.answer import (
    BETWEEN_VALUES,
    Answer,
    Flag,
    FlagKind,
    plain_values,
    with_joined_fields,
)
from cartella.systems.checks.claims import LONGEST_SHOWN, naming_cell
from cartella.systems.checks.flags import text_flags
from cartella.systems.language.text import Span, overlap
from cartella.systems.learned.values.altering import AlignedNote, Alterer
from cartella.systems.learned.values.calibration import Verdict
from cartella.systems.learned.values.candidates import Proposer
from cartella.systems.learned.values.features import NoteFeatures
from cartella.systems.learned.values.model import ChoosingLearner, ChoosingModel, SavedHabits
from cartella.systems.learned.values.objections import bounds_of, objections, stance_of_rules
from cartella.systems.learned.values.questions import (
    SURE,
    Decision,
    FieldQuestion,
    FreeText,
    OneValue,
    Question,
)
from cartella.systems.learned.values.records import Records
from cartella.systems.learned.values.targets import Target, field_targets
from cartella.systems.rules import extraction_answer


class ExtractionModel(ChoosingModel):
    def _decide(self, note: NoteFeatures) -> dict[str, Decision]:
        decisions = {
            name: question.decide(note, self.weights)
            for name, question in self.questions.items()
            if isinstance(question, FieldQuestion)
        }
        note.forget()
        voided = frozenset[str]().union(*note.note.reading.voids.values())
        decisions |= dict.fromkeys(voided & decisions.keys(), Decision(None, 1))
        # One number seldom fills two fields. The less likely gives way, and is left in doubt.
        fields, taken = self.learner.lexer.codebook.fields, list[Span]()
        for name, decision in sorted(decisions.items(), key=lambda item: -item[1].probability):
            span = decision.value and decision.value.span
            if span and fields[name].kind.found_by in ("number", "code", "date"):
                if decision.probability < SURE and any(overlap(span, other) for other in taken):
                    decisions[name] = Decision(None, 0.5, decision.rivals)
                else:
                    taken.append(span)
        return decisions

    def _verdicts(
        self, note: NoteFeatures, decisions: Mapping[str, Decision]
    ) -> dict[str, Verdict]:
        verdicts = {}
        for name, decision in decisions.items():
            if not (target := self.questions[name].target).field.kind.free_text or target.within:
                rules = "" if target.within else stance_of_rules(note, target, decision.value)
                verdicts[name] = Verdict(name, bool(decision.value), decision.probability, rules)
        return verdicts

    def _confidences(
        self, note: NoteFeatures, decisions: Mapping[str, Decision]
    ) -> dict[str, float]:
        verdicts = self._verdicts(note, decisions).items()
        return {name: self.saved.calibration.confidence(verdict) for name, verdict in verdicts}

    def answer(self, note: str) -> Answer:
        described = self.learner.describe(note)
        decisions, reading = self._decide(described), described.note.reading
        codebook = self.learner.lexer.codebook
        values = {name: decision.value for name, decision in decisions.items() if decision.value}
        doubts = {
            name: BETWEEN_VALUES.join(decisions[name].rivals)
            for name, confidence in self._confidences(described, decisions).items()
            if confidence < SURE
        }
        for name, bound in self._bounded(described, decisions):
            values.pop(name, None)
            doubts[name] = bound
        flags = [
            *text_flags(reading),
            *(
                Flag(FlagKind.UNCERTAIN, name, text[:LONGEST_SHOWN])
                for name, text in doubts.items()
            ),
            *objections(reading, values, codebook),
            *self._unlearnt(described),
        ]
        return Answer(values=with_joined_fields(codebook, values.values()), flags=flags)

    def _bounded(
        self, note: NoteFeatures, decisions: Mapping[str, Decision]
    ) -> Iterator[tuple[str, str]]:
        """The fields for which the note gives only a bound, which is no value, with that bound."""
        for span, written in bounds_of(note.note.reading).items():
            for name, decision in decisions.items():
                if (target := self.questions[name].target).within or not target.field.numeric:
                    continue
                shown = [decision.value] if decision.value else note.opinions(target).all
                if any(each.span and overlap(each.span, span) for each in shown):
                    yield name, written

    def _unlearnt(self, note: NoteFeatures) -> Iterator[Flag]:
        """Flag what the rules find for a field that it had no example of."""
        lexer, reading = self.learner.lexer, note.note.reading
        fields = lexer.codebook.fields
        if unlearnt := [n for n in fields if n not in self.questions and not fields[n].parts]:
            found = extraction_answer(lexer, reading, reading.chosen).texts
            for name in filter(found.__contains__, unlearnt):
                yield Flag(FlagKind.MISSED, name, found[name][:LONGEST_SHOWN])

    def doubt(self, note: str) -> float:
        described = self.learner.describe(note)
        confidences = self._confidences(described, self._decide(described)).values()
        return sum(1 - confidence for confidence in confidences) + len([*self._unlearnt(described)])

    def outcomes(self, gold: Note) -> Iterator[tuple[Verdict, bool]]:
        codebook = self.learner.lexer.codebook
        described = self.learner.describe(gold.text)
        decisions = self._decide(described)
        wanted = with_joined_fields(codebook, plain_values(gold.fields or {}))
        texts = {value.field: value.text for value in wanted if value.text}
        for name, verdict in self._verdicts(described, decisions).items():
            if name in gold.unscored:
                continue
            if (value := decisions[name].value) and name in texts:
                right, given = (
                    normalise(codebook, name, each) for each in (texts[name], value.text)
                )
                yield verdict, right == given
            else:
                yield verdict, not value and name not in texts


class ExtractionLearner(ChoosingLearner):
    model_type, noun = ExtractionModel, "field"

    @cached_property
    def _by_field(self) -> dict[str, list[Target]]:
        return field_targets(self.splitter)

    def targets(self, keys: Sequence[str]) -> list[Target]:
        return [target for targets in self._by_field.values() for target in targets]

    def gold_values(self, target: Target, note: Note) -> list[str]:
        return target.gold_values(note)

    def locator(self, proposer: Proposer) -> Question:
        return (FreeText if proposer.target.field.kind.free_text else OneValue)(proposer)

    def ask(self, proposers: Mapping[str, Proposer]) -> dict[str, Question]:
        questions: dict[str, Question] = {}
        for name, targets in self._by_field.items():
            field = self.lexer.codebook.fields[name]
            if not (own := [proposers[each.key] for each in targets if each.key in proposers]):
                continue
            if not field.kind.has_records:
                questions[name] = self.locator(own[0])
                continue
            head = max(own, key=partial(_fitness_as_head, naming_cell(field)))
            questions[name] = Records(head, [cell for cell in own if cell is not head])
        return questions

    def copies(self, notes: Sequence[Note], saved: SavedHabits, count: int) -> list[Note]:
        if not count:
            return []
        proposers = self.proposers(saved).values()
        questions = [OneValue(each) for each in proposers if not each.target.field.kind.free_text]
        aligned = [AlignedNote.of(note, self.describe(note.text), questions) for note in notes]
        return list(Alterer(aligned, self.seed).copies(count))


def _fitness_as_head(key: str, cell: Proposer) -> tuple[bool, bool, int]:
    """A record is found by its key, or else by the cell that most records write out."""
    return cell.target.name == key, not cell.target.is_listed, cell.habits.examples
