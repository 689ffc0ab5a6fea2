"""`cartella review --to-gold`: write the rows that a reviewer confirmed as `dev` gold."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cartella.benchmark.frozen import frozen_path, read_frozen
from cartella.corpus.decisions import review_log_path
from cartella.corpus.edits.log import DONE, SHARED, EditLog, confirmed_label, open_edit_log
from cartella.corpus.edits.tasks import TASK_FORMS
from cartella.corpus.matching import TEXT, note_key, shown_texts, standard_form
from cartella.corpus.output_file import CorpusOutput, check_subject, reopen
from cartella.errors import UserError
from cartella.files.outputs import Output
from cartella.files.privacy import make_durable_folder
from cartella.files.records import json_line
from cartella.files.wording import counted
from cartella.labelling.review.exclusions import Exclusions, shipped_gold
from cartella.labelling.review.gold_file import Confirmation, ReviewedGold, note_identity
from cartella.labelling.review.workspace import ON_SCREEN, system_name
from cartella.labelling.sample.enrolment import labels_path, open_labels, read_enrolled
from cartella.study.domain import Domain
from cartella.study.folder import Study
from cartella.study.options import format_options
from cartella.study.tasks import Task

GOLD_FILE = "reviewed.jsonl"


@dataclass(frozen=True, repr=False)
class Decisions:
    """What one review has confirmed."""

    review: str
    """The id of its log, which a copy of the log shares."""
    confirmed: list[Confirmation]
    standing: set[str]
    """The identities of all its confirmed notes, with those that today's table lacks."""


def review_to_gold(
    study: Study, out: Path, source: Path | None, group: str | None, say: Callable[[str], None]
) -> None:
    output, record = reopen(study, out, source)
    domain, task = output.domain, output.task
    path = _gold_path(study, domain)
    if not review_log_path(out).exists():
        raise _undecided(out)
    with open_edit_log(review_log_path(out)) as edit_log:
        check_subject(edit_log, task, record.domain)
        output.take_up(edit_log)
        decisions = _read_decisions(edit_log, output)
        if not (decisions.standing or path.exists()):
            raise _undecided(out)
        group = _group_column(study, output, edit_log, group, say)
        exclusions = Exclusions.find(study, output, group, path)
        with edit_log.transaction():
            edit_log.put_fact("setting", "group_column", group)
    say(exclusions.patient_remark)
    make_durable_folder(path.parent)
    was_private, held = domain.private, _frozen_tasks(study, domain)
    fix = "Rename it to keep it as gold of its own, or delete it to have it written again."
    with Output(path, "review", fix=fix) as file:
        gold = ReviewedGold(path, domain.codebook)
        before = gold.labels(task)
        gold.withdraw(task, decisions.review, decisions.standing)
        refused = Counter[str]()
        for confirmation in decisions.confirmed:
            if why := gold.add(task, confirmation, exclusions.in_export(confirmation.text)):
                refused[why] += 1
        # Rows of earlier reviews too: the test split, and the other gold, may have grown since.
        refused.update(gold.drop(exclusions.reasons(gold.notes())))
        if rows := gold.rows(exclusions.ids):
            file.write_text(map(json_line, rows))
        else:
            file.delete()
    lines = [f"Confirmed in {out}: {counted(len(decisions.confirmed), 'distinct note')}."]
    lines += [f"Left out: {counted(count, 'note')} {why}." for why, count in refused.items()]
    lines.append(_changes_line(task, before, gold.labels(task)))
    if rows:
        lines.append(f"The gold is {study.relative(path)}, which holds patient text.")
        lines += _consequences(study, output, held, displaces=not was_private)
    say("\n".join(lines))


def _undecided(out: Path) -> UserError:
    return UserError(f"{out}: nobody has confirmed a row. Run this first without --to-gold.")


def _gold_path(study: Study, domain: Domain) -> Path:
    if study.packaged and domain.folder.parent != study.own_fixtures:
        raise UserError(
            f"this folder is in no study, so {domain.folder.name} has no place for your gold. "
            "Make one with `cartella init DIR`, and run this there."
        )
    path = domain.folder / "private" / GOLD_FILE
    displaced = domain.gold if not domain.private and domain.gold_files[0].exists() else []
    if not all(note.synthetic for note in displaced):
        raise UserError(
            f"{domain.gold_files[0]}: would no longer be read, since gold in private/ takes its "
            f"place. Move it to {path.parent} first."
        )
    return path


def _read_decisions(edit_log: EditLog, output: CorpusOutput) -> Decisions:
    task, reader, form = output.task, output.reader, TASK_FORMS[output.task]
    with edit_log.transaction():
        shown = shown_texts(edit_log, {text: standard_form(text) for text in output.notes.distinct})
        changes, texts = edit_log.by_owner().get(SHARED, {}), edit_log.facts(TEXT)
        systems, review = edit_log.facts(ON_SCREEN), edit_log.fact("setting", "drafts") or {}
    labels = {key: label for key in changes if (label := confirmed_label(changes[key], task))}
    confirmed, review_id = [], review.get("id", output.out.name)
    for text in dict.fromkeys(shown.values()):
        if label := labels.get(key := note_key(text)):
            # What the codebook has gained or reshaped since was not on the form: it is unscored.
            keys = form.to_gold(form.read(reader, reader.up_to_date(label), text), text)
            done = changes[key][DONE + task]
            system = systems.get(key) or system_name(output.origin["system"])
            confirmed.append(Confirmation(text, keys, done.who, done.at, system, review_id))
    return Decisions(
        review_id, confirmed, {note_identity(texts[key]) for key in labels if key in texts}
    )


def _group_column(
    study: Study,
    output: CorpusOutput,
    edit_log: EditLog,
    named: str | None,
    say: Callable[[str], None],
) -> str | None:
    """The patient's column: as named now, or last time, or when the input was sampled."""
    if named is not None:
        return named or None
    with edit_log.transaction():
        earlier: str | None = edit_log.fact("setting", "group_column")
    if not earlier and labels_path(study, output.domain).exists():
        with open_labels(study, output.domain) as labels, labels.transaction():
            layout = labels.fact("layout", output.origin["input"]["name"]) or {}
        earlier = layout.get("group_column")
    if earlier:
        say(f"As last time for this file:{format_options(group_column=earlier)}")
    return earlier


def _changes_line(task: Task, before: dict[str, Any], after: dict[str, Any]) -> str:
    changed = sum(before[key] != after[key] for key in before.keys() & after.keys())
    return (
        f"{task.kind.heading} has {counted(len(after), 'dev note')} from reviews: "
        f"{len(after.keys() - before.keys()):,} new, {changed:,} changed, "
        f"{len(before.keys() - after.keys()):,} taken out."
    )


def _frozen_tasks(study: Study, domain: Domain) -> list[Task]:
    """The tasks whose frozen choice can be applied."""
    tasks = []
    for task in Task:
        # A file that cannot be read stops only a run that relies on it.
        with suppress(UserError):
            frozen = read_frozen(frozen_path(study, domain.folder.name, task))
            if frozen and not frozen.choice.drift(domain, task):
                tasks.append(task)
    return tasks


def _consequences(
    study: Study, output: CorpusOutput, held: Sequence[Task], *, displaces: bool
) -> list[str]:
    # A new object, since a domain reads its gold only once.
    domain, task, lines = replace(output.domain), output.task, []
    same = format_options(domain=domain.folder.name)
    if displaces and (shipped := shipped_gold(domain)):
        lines.append(
            f"This is your first gold, so the {counted(len(shipped), 'synthetic note')} of "
            "gold.jsonl are no longer scored or learnt from. To have them back, delete "
            f"{GOLD_FILE}."
        )
    if not any(note.split == "test" and note.labelled_for(task) for note in domain.gold):
        sampled = read_enrolled(study, domain).values()
        draw = "sample NOTES --add --random 100" if sampled else "sample NOTES"
        step = "annotate NOTES" if any(note.split == "test" for note in sampled) else draw
        lines.append(
            "You have no test notes, and a review gives none. To certify a choice, label some: "
            f"cartella {step}{same}"
        )
    still = _frozen_tasks(study, domain)
    lines += [
        f"The frozen choice of {lost} takes its examples from dev gold, so `apply` now refuses it. "
        f"Run it on dev, then: cartella freeze {lost} --again{same}"
        for lost in held
        if lost not in still
    ]
    return [*lines, f"To learn from it: cartella learn {task}{same}"]
