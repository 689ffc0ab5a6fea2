"""`cartella sample`: choose the notes to label."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import and_, or_
from pathlib import Path

from cartella.benchmark.frozen import frozen_path
from cartella.corpus import applying
from cartella.corpus.answered import read_answered
from cartella.corpus.applier import choose_system
from cartella.corpus.edits.log import EditLog
from cartella.corpus.notes import Notes
from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.outputs import Output, file_hash
from cartella.files.privacy import OWNER_ONLY
from cartella.files.records import json_line
from cartella.files.tables.writing import TABLE_SUFFIXES, check_target, write_table
from cartella.files.terminal import status_line, table_lines
from cartella.files.text import drafting
from cartella.files.wording import counted
from cartella.labelling.sample.candidates import find_candidates
from cartella.labelling.sample.doubts import find_doubter, most_doubted, no_doubter
from cartella.labelling.sample.enrolment import (
    SampleNote,
    enrol,
    enrolled_notes,
    open_labels,
    other_gold,
)
from cartella.labelling.sample.splits import SPLITS, assign_splits, not_linked_to, unplaced_remarks
from cartella.labelling.sample.unseen import UnseenDraw
from cartella.scoring.words import tokens
from cartella.study.codebook import Codebook, normalise
from cartella.study.domain import Domain
from cartella.study.field_types import normal_record
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.roster import RULES
from cartella.study.tasks import Task
from cartella.systems.answer import Answer
from cartella.systems.trained.store import TrainedSystem, list_trained

# How many random notes are compared: a model takes seconds on each, the rules a millisecond.
POOL_PER_NOTE, FREE_POOL = 10, 20_000
COLUMNS = ["id", "text", "group", "split", "chosen", "batch"]
# The default numbers of longest, random, disagreed and doubted notes: of the first batch, of later
# ones, and of later ones where a learned system can tell its doubts.
FIRST_SIZES, LATER_SIZES, LEARNED_SIZES = (20, 80, 0, 0), (0, 0, 20, 0), (0, 0, 0, 20)


@dataclass(frozen=True, repr=False)
class DisagreementRanker:
    """Compares the rules with models, or with the answers in `files`, to find disputed notes."""

    study: Study
    domain: Domain
    notes: Notes
    task: Task
    models: Sequence[str]
    files: Sequence[Path]
    host: str | None
    encoding: str | None = None

    def most_disputed(
        self, texts: Sequence[str], wanted: int, say: Callable[[str], None]
    ) -> list[int]:
        """The positions of the most disputed notes. `texts` are shuffled, which breaks ties."""
        codebook, models = self.domain.codebook, self._models()
        by_system = []
        for path in self.files:
            answers = read_answered(path, self.notes, self.task, codebook, self.encoding)
            by_system.append(dict(zip(self.notes.texts, answers, strict=True)))
        pool = texts[: wanted * POOL_PER_NOTE if models else None]
        names = list(map(str, self.files))
        for model in [*models, RULES.tag]:
            call = applying(self.task, domain=self.domain.folder.name, model=model, host=self.host)
            with call as system, status_line() as show:
                by_system.append(dict(system.answers(pool, show)))
                names.append(str(system.source))
        by_note = [[answer for by_text in by_system if (answer := by_text[text])] for text in pool]
        if len(by_system) > 1:
            scores = [_count_disputed(answers, codebook) for answers in by_note]
            intro = f"Compared {'; '.join(names)}. They disagree"
        else:
            scores = [len(answers[0].flags) for answers in by_note]
            intro = "With no --model, --answers or frozen choice, the rules' own flags count: some"
        disputed = [at for at, score in enumerate(scores) if score]
        say(f"{intro} on {len(disputed):,} of {len(pool):,} notes.")
        return sorted(disputed, key=lambda at: -scores[at])[:wanted]

    def _models(self) -> list[str | None]:
        """The tags to compare with the rules. None stands for the frozen choice."""
        frozen = frozen_path(self.study, self.domain.folder.name, self.task)
        if self.models or self.files or not frozen.exists():
            return [tag for tag in dict.fromkeys(self.models) if tag != RULES.tag]
        chosen = choose_system(self.study, self.domain, self.task, None, None)
        return [] if chosen.model == RULES else [None]


def _count_disputed(answers: Sequence[Answer], codebook: Codebook) -> int:
    """How many values, records, words or spans some give and others do not."""
    claims = [_claims(answer, codebook) for answer in answers if not answer.failed]
    return (reduce(or_, claims) - reduce(and_, claims)).total() if claims else 0


def _claims(answer: Answer, codebook: Codebook) -> Counter[Hashable]:
    values: list[Hashable] = []
    for name, value in answer.fields.items():
        field = codebook.fields[name]
        if not isinstance(value, str):
            values += ((name, normal_record(field, record, codebook)) for record in value)
        elif field.normalised:
            values.append((name, normalise(codebook, name, value)))
    return Counter([*values, *tokens(answer.corrected), *answer.spans])


@dataclass(frozen=True)
class SamplePlan:
    """How many notes to choose in each way, and how to split them. It is stored with its batch."""

    longest: int
    random: int
    disagreed: int
    doubted: int
    test_share: float
    seed: int
    doubter: TrainedSystem | None = None

    @property
    def size(self) -> int:
        return self.longest + self.random + self.disagreed + self.doubted

    @property
    def stored(self) -> dict[str, object]:
        """A batch with no doubted note is stored as it was before there were any."""
        names = "longest", "random", "disagreed", "test_share", "seed"
        doubts = {"doubted": self.doubted, "doubter": self.doubter.tag} if self.doubter else {}
        return {name: getattr(self, name) for name in names} | doubts


def plan_sample(
    study: Study,
    domain: Domain,
    task: Task,
    sizes: Sequence[int | None],
    test_share: float,
    seed: int,
    *,
    models: Sequence[str],
    answers: Sequence[Path],
    add: bool,
) -> SamplePlan:
    """Fill in the sizes that were not given, and check the plan."""
    # Whoever names several systems, or a file of answers, wants them compared.
    by_default = add and not any(sizes) and sizes[-1] is None and not answers and len(models) < 2
    doubter = find_doubter(study, domain, task, models) if by_default or sizes[-1] else None
    defaults = (LEARNED_SIZES if doubter else LATER_SIZES) if add else FIRST_SIZES
    # Whoever asks for notes of one kind gets no others. A 0 alone only takes its kind away.
    if any(sizes):
        defaults = (0, 0, 0, 0)
    longest, random, disagreed, doubted = (
        default if size is None else size for size, default in zip(sizes, defaults, strict=True)
    )
    if doubted and not doubter:
        raise no_doubter(domain, task, models)
    if not disagreed and (answers or len(models) > bool(doubter)):
        raise UserError("--model and --answers are for --disagreed N. --doubted takes one --model.")
    if not 0 <= test_share <= 1:
        raise UserError("--test-share must be from 0 to 1, such as 0.5.")
    if not longest + random + disagreed + doubted:
        raise UserError("the sizes add up to no note.")
    return SamplePlan(longest, random, disagreed, doubted, test_share, seed, doubter)


def sample(
    ranker: DisagreementRanker,
    group: str | None,
    plan: SamplePlan,
    out: Path | None,
    *,
    add: bool,
    afresh: bool,
    say: Callable[[str], None],
) -> None:
    """Draw a batch of the ranker's notes and enrol it. With `out`, list the whole sample there."""
    domain, notes = ranker.domain, ranker.notes
    if out:
        check_target(out, [*TABLE_SUFFIXES, ".jsonl"], [notes.path, *ranker.files])
        if out.resolve().parent == (domain.folder / "private").resolve():
            raise UserError(f"{out}: would be read as gold. Name a file in another folder.")
    with open_labels(ranker.study, domain) as edit_log, ExitStack() as stack:
        output = stack.enter_context(_list_output(out, edit_log)) if out else None
        candidates = find_candidates(notes, group, other_gold(edit_log, domain), domain.examples)
        say("\n".join(candidates.remarks))
        call = plan.stored | {"notes": fingerprint(sorted(candidates.patients)), "group": group}
        # An earlier release's hash left out the notes that were gold already.
        older_call = call | {"notes": fingerprint(sorted(candidates.notes))}
        with edit_log.transaction():
            before = enrolled_notes(edit_log), edit_log.facts("batch")
            if afresh:
                _refuse_if_begun(edit_log)
        enrolled, batches = ({}, {}) if afresh else before
        if batches and not add:
            if batches["1"] not in (call, older_call):
                raise UserError(
                    f"{edit_log.path}: has a sample already, from other notes or options. Pass "
                    "--add for another batch, or --replace to draw afresh before any is labelled."
                )
            say("This sample was drawn before, and stays as it is.")
        else:
            free = [note for key, note in candidates.notes.items() if key not in enrolled]
            drawn = _draw(free, candidates.with_known_split(enrolled.values()), plan, ranker, say)
            with edit_log.transaction():
                if before != (enrolled_notes(edit_log), edit_log.facts("batch")):
                    raise UserError(
                        f"{edit_log.path}: took on other notes meanwhile. Run this again."
                    )
                if afresh:
                    _refuse_if_begun(edit_log)
                    edit_log.drop_facts("note")
                    edit_log.drop_facts("batch")
                edit_log.put_fact("batch", str(len(batches) + 1), call)
                for note in drawn:
                    enrol(edit_log, replace(note, batch=len(batches) + 1))
        lines = _count_lines(sampled := _sampled_notes(edit_log))
        if output:
            path = output.write(partial(_write_list, sampled))
            lines.append(f"Wrote {path}, which holds patient text.")
        say("\n".join(lines))


def _draw(
    free: Sequence[SampleNote],
    earlier: Sequence[Note],
    plan: SamplePlan,
    ranker: DisagreementRanker,
    say: Callable[[str], None],
) -> list[SampleNote]:
    """Choose and split a batch. It is shuffled, so that half of it has a share of each kind."""

    def shuffled(purpose: str, notes: Iterable[SampleNote]) -> list[SampleNote]:
        # By hash, so that the draw depends neither on the rows' order nor on a library's version.
        return sorted(notes, key=lambda note: fingerprint(plan.seed, purpose, note.key))

    def left(chosen: Sequence[SampleNote]) -> list[SampleNote]:
        taken = {note.text for note in chosen}
        return [note for note in order if note.text not in taken]

    def for_dev(chosen: Sequence[SampleNote], wanted: int) -> list[SampleNote]:
        placed = assign_splits(chosen, earlier, plan.test_share, plan.seed)
        known = [*earlier, *(note.as_gold() for note in placed)]
        return not_linked_to("test", left(chosen)[: FREE_POOL + wanted], known)

    order = shuffled("draw", free)
    draw = UnseenDraw(list_trained(ranker.study, ranker.domain.folder.name), plan.test_share)
    by_length = sorted(order, key=lambda note: -len(" ".join(note.text.split())))
    longest = draw.take(by_length, plan.longest, earlier)
    chosen = [replace(note, chosen="longest") for note in longest]
    known = [*earlier, *(note.as_gold() for note in longest if note.split)]
    chosen += [
        replace(note, chosen="random") for note in draw.take(left(chosen), plan.random, known)
    ]
    if plan.disagreed and (pool := for_dev(chosen, plan.disagreed)):
        ranks = ranker.most_disputed([note.text for note in pool], plan.disagreed, say)
        chosen += [replace(pool[at], chosen="disagreed", split="dev") for at in ranks]
    if plan.doubter and (pool := for_dev(chosen, plan.doubted)):
        doubted = most_doubted(plan.doubter, ranker.domain, pool, plan.doubted, say)
        chosen += [replace(note, chosen="doubted", split="dev") for note in doubted]
    drawn = assign_splits(chosen, earlier, plan.test_share, plan.seed)
    split_by_share = [note for note in drawn if note.chosen in ("longest", "random")]
    if not drawn:
        raise UserError("no note fits: each is sampled, tied to the other split, or in no doubt.")
    if len(chosen) < plan.size:
        say(f"Only {counted(len(chosen), 'note')} of the {plan.size:,} asked for can be chosen.")
    for remark in [*unplaced_remarks(len(chosen), len(drawn)), *draw.remarks(split_by_share)]:
        say(remark)
    return shuffled("order", drawn)


def _refuse_if_begun(edit_log: EditLog) -> None:
    if edit_log.by_owner():
        raise UserError(
            f"{edit_log.path}: labelling has begun, so the sample stays. "
            "Pass --add for another batch."
        )


def _sampled_notes(edit_log: EditLog) -> list[SampleNote]:
    with edit_log.transaction():
        return [note for note in enrolled_notes(edit_log).values() if note.batch]


def _list_output(out: Path, edit_log: EditLog) -> Output:
    """The file that lists the sample. One that is there may be replaced if it is that list."""
    before = _sampled_notes(edit_log)

    def lists_sample(sha256: str) -> bool:
        with drafting(out, OWNER_ONLY) as draft:
            _write_list(before, draft)
            return file_hash(draft) == sha256

    return Output(out, "sample", recognises=lists_sample)


def _write_list(notes: Sequence[SampleNote], draft: Path) -> None:
    rows = [[getattr(note, name) for name in COLUMNS] for note in notes]
    if draft.suffix.lower() == ".jsonl":
        lines = (json_line(dict(zip(COLUMNS, row, strict=True))) for row in rows)
        draft.write_text("".join(lines), encoding="utf-8", newline="\n")
    else:
        write_table(draft, COLUMNS, rows)


def _count_lines(notes: Sequence[SampleNote]) -> list[str]:
    counts = Counter((note.batch, note.chosen, note.split) for note in notes)
    kinds = sorted({(note.batch, note.chosen) for note in notes})
    rows = [[*map(str, kind), *(str(counts[*kind, split]) for split in SPLITS)] for kind in kinds]
    return ["", *table_lines(["batch", "chosen", *SPLITS], rows), ""]
