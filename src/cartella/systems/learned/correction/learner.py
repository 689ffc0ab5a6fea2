"""Train a corrector: align the notes, count what was done, and learn what to trust."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cartella.errors import UserError, VersionError
from cartella.files.markup import plain_text
from cartella.files.records import read_json
from cartella.files.wording import counted
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.systems.learned.correction.alignment import Link, align
from cartella.systems.learned.correction.features import Describer
from cartella.systems.learned.correction.memory import Example, meaning_of, remember
from cartella.systems.learned.correction.model import FILE_NAME, Corrector, SavedCorrector
from cartella.systems.learned.correction.offers import offer_short_forms
from cartella.systems.learned.correction.options import OptionFinder
from cartella.systems.learned.correction.pieces import Scanner, codes_in, plain_words
from cartella.systems.learned.correction.ranking import (
    PRIOR,
    PULL_TO_PRIOR,
    fit_calibration,
)
from cartella.systems.learned.correction.segments import (
    SegmentedNote,
    joined_key,
    segment,
    written_for,
)
from cartella.systems.learned.correction.wordlists import KnownWords, dictionary_language
from cartella.systems.learned.learner import Learner, LearntModel, Trial
from cartella.systems.learned.logit import Case, fit_logit
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.rewriting import DraftCorrection, draft_correction

TAUGHT_WEIGHT, COPY_WEIGHT = 0.25, 0.5
INNER_FOLDS = 8
# The few dozen weights are settled long before so many words have been ranked.
MOST_CASES = 16_000


class CorrectionLearner(Learner):
    """With `augment`, it also learns from each correction as a note that needs none."""

    def __init__(self, lexer: Lexer, seed: int = 0, *, augment: bool = True) -> None:
        super().__init__(lexer, seed, augment=augment)
        # Cross-validation meets each note many times.
        self._drafts: dict[str, DraftCorrection] = {}

    @cached_property
    def _known(self) -> KnownWords:
        return KnownWords(self.lexer, dictionary_language(self.lexer))

    def check(self, notes: Sequence[Note]) -> list[str]:
        scanner = Scanner(codes_in(map(_correction, notes)))
        unlike = [note for note in notes if note.text.strip() and not _links(note, scanner)]
        if len(unlike) == len(notes):
            raise UserError(
                "no correction resembles its note, so there is nothing to learn. "
                'Check that each row of the gold has its own note under "corrected".'
            )
        if not unlike:
            return []
        remark = f"Left out: {counted(len(unlike), 'note')} that the correction does not resemble."
        return [f"{remark} The first is {unlike[0].where}." if unlike[0].where else remark]

    def fit(self, gold: Sequence[Note], taught: Sequence[Note] = ()) -> Corrector:
        notes, known = [*gold, *taught], self._known
        codes = codes_in(map(_correction, notes))
        scanner = Scanner(codes)
        links = [_links(note, scanner) for note in notes]
        joined = {
            joined_key(note.text, link.typed)
            for note, its_links in zip(notes, links, strict=True)
            for link in its_links
            if len(link.typed) > 1 and not all(piece.is_figure for piece in link.typed)
        }

        def cut(text: str) -> SegmentedNote:
            return segment(text, scanner.pieces(text), self._draft(text), joined)

        examples = []
        for at, (note, patient) in enumerate(zip(notes, clusters(notes), strict=True)):
            if links[at]:
                typed, weight = cut(note.text), 1 if at < len(gold) else TAUGHT_WEIGHT
                written = written_for(typed, links[at])
                examples.append(Example(typed, written, _correction(note), patient, weight))
        memory = remember(examples, known.titles)
        saved = SavedCorrector(
            dictionary=known.dictionary,
            codes=[code for code in codes if code in memory.words],
            joined=sorted(joined),
            memory=memory,
            weights=fit_logit(list(self._cases(examples, cut)), PRIOR, PULL_TO_PRIOR),
        )
        of_gold = [example for example in examples if example.weight > TAUGHT_WEIGHT]
        offer = offer_short_forms(of_gold, self.lexer.domain, OptionFinder(memory, known).is_name)
        return Corrector(saved, self.lexer, known, offer)

    def _cases(
        self, examples: Sequence[Example], cut: Callable[[str], SegmentedNote]
    ) -> Iterator[Case]:
        """Each word's options, as they look from the other patients' notes.

        From its own note, every form would look familiar, and nothing be learnt about new ones.
        """
        patients = sorted({example.patient for example in examples})
        random.Random(self.seed).shuffle(patients)
        fold_of = {patient: at % INNER_FOLDS for at, patient in enumerate(patients)}
        for fold in sorted(set(fold_of.values())):
            others = [example for example in examples if fold_of[example.patient] != fold]
            describer = Describer(remember(others, self._known.titles), self._known)
            room = MOST_CASES // INNER_FOLDS
            for example in examples:
                if fold_of[example.patient] == fold and room > 0:
                    room -= len(example.written)
                    yield from _cases_of(example, describer)
                    if self.augment:
                        yield from _cases_of(
                            _needing_nothing(example, cut(example.correction)), describer
                        )

    def calibrated(self, model: LearntModel, trials: Sequence[Trial]) -> LearntModel:
        assert isinstance(model, Corrector)
        outcomes = [
            outcome
            for tried, notes in trials
            for note in notes
            for outcome in self._outcomes(tried, note)
        ]
        slope, shift = fit_calibration(outcomes)
        return replace(model, saved=model.saved.model_copy(update={"slope": slope, "shift": shift}))

    def _outcomes(self, model: LearntModel, note: Note) -> Iterator[tuple[float, bool]]:
        """For each word that the model chose, its log odds and whether it was right."""
        assert isinstance(model, Corrector)
        if not (links := _links(note, model.scanner)):
            return
        cut = model.segmented(note.text, self._draft(note.text))
        for decision, right in zip(model.decide(cut), written_for(cut, links), strict=True):
            if decision.log_odds is not None:
                same = right is not None and plain_words(right) == plain_words(decision.text)
                yield decision.log_odds, same

    def open(self, folder: Path) -> Corrector:
        try:
            saved = read_json(folder / FILE_NAME, SavedCorrector)
        except VersionError:
            raise
        except UserError:
            # The place of a mistake in this file is a word of a note.
            raise UserError(
                f"{folder / FILE_NAME}: is missing or damaged. "
                "Run the `cartella learn` that made it again, with --replace."
            ) from None
        same = saved.dictionary == dictionary_language(self.lexer)
        known = self._known if same else KnownWords(self.lexer, saved.dictionary)
        return Corrector(saved, self.lexer, known)

    def _draft(self, note: str) -> DraftCorrection:
        if note not in self._drafts:
            self._drafts[note] = draft_correction(self.lexer.read(note), self.lexer.grammar)
        return self._drafts[note]


def _correction(note: Note) -> str:
    return plain_text(note.corrected or "").text


def _links(note: Note, scanner: Scanner) -> list[Link]:
    correction = _correction(note)
    return align(note.text, scanner.pieces(note.text), correction, scanner.pieces(correction))


def _needing_nothing(example: Example, correction: SegmentedNote) -> Example:
    """Rough notes have few rare words that are right, and so teach to mend too much."""
    written: list[str | None] = [part.typed for part in correction.segments]
    return replace(example, note=correction, written=written, weight=COPY_WEIGHT * example.weight)


def _cases_of(example: Example, describer: Describer) -> Iterator[Case]:
    for choice in describer.choices(example.note):
        if (written := example.written[choice.at]) is None:
            continue
        wanted = plain_words(meaning_of(example.note.segments[choice.at], written))
        listed = [*map(plain_words, choice.options), wanted]
        alternatives = [*choice.options.values(), choice.unlisted]
        yield Case(alternatives, listed.index(wanted), example.weight)
