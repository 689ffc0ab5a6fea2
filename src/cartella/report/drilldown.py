"""The drill-down's data: note by note, the input, the gold and some configurations' answers."""

from collections.abc import Collection
from contextlib import suppress

from rapidfuzz.distance import Indel

from cartella.errors import UserError
from cartella.report.boards import Board
from cartella.report.features import field_line
from cartella.report.rows import Row
from cartella.report.table import shown
from cartella.scoring.fields import outcomes
from cartella.scoring.spans import span_pair
from cartella.scoring.words import word_counts, written_words
from cartella.study.gold import Note
from cartella.study.spans import Span
from cartella.study.tasks import Task
from cartella.systems.answer import Answer

BEST_INCLUDED = 5


def word_diff(gold: str, answer: str) -> list[tuple[str, str]]:
    """The answer's text in pieces, with the gold's missing words where they belong."""
    wanted, given = written_words(gold), written_words(answer)
    pieces = []
    for step in Indel.opcodes([word for word, _ in wanted], [word for word, _ in given]):
        kind = {"delete": "missed", "insert": "invented"}.get(step.tag, "")
        old, new = wanted[step.src_start : step.src_end], given[step.dest_start : step.dest_end]
        pieces.append((kind, "".join(text for _, text in new or old)))
    return pieces


def _quoted(note: Note, span: Span) -> str:
    return f"[{span.label}: {note.text[span.start : span.end]}] "


def _gold(note: Note, task: Task) -> object:
    if task is Task.NER:
        return "".join(_quoted(note, span) for span in note.spans or ())
    return getattr(note, task.key)


def _answer(board: Board, note: Note, answer: Answer) -> dict[str, object]:
    if board.scope.task is Task.NER:
        gold, given = map(set, span_pair(note, answer, board.exam.domain.codebook))
        sides = {"": gold & given, "missed": gold - given, "invented": given - gold}
        marked = sorted((span, kind) for kind, own in sides.items() for span in own)
        return {
            "words": {kind: len(own) for kind, own in sides.items() if kind},
            "diff": [(kind, _quoted(note, span)) for span, kind in marked],
        }
    if board.scope.task is Task.CORRECTION:
        counts = word_counts(answer.corrected, note.corrected or "")
        kinds = {"missed": counts.fn, "invented": counts.fp}
        return {"words": kinds, "diff": word_diff(note.corrected or "", answer.corrected)}
    found = outcomes(note, answer, board.exam.domain.codebook)
    return {"cells": {name: [one, answer.fields.get(name, "")] for name, one in found.items()}}


def _failed_reply(answer: Answer) -> str:
    if not (answer.failed and answer.replies):
        return ""
    at_fault = (reply for reply in answer.replies if reply.status == answer.status)
    return next(at_fault, answer.replies[-1]).content


def _configuration(board: Board, row: Row) -> dict[str, object]:
    result, notes = row.result, board.exam.notes * board.scope.repeats
    counts = result.grades.counts[board.exam.headline]
    answers = [
        {
            "score": part / whole if whole else None,
            "status": answer.status,
            # What a failed reply said is often the quickest way to see why it failed.
            "raw": _failed_reply(answer),
            "flags": list(map(str, answer.flags)),
            **_answer(board, note, answer),
        }
        for note, answer, (part, whole) in zip(
            notes, board.exam.answers(result), counts, strict=True
        )
    ]
    fields = {
        name: {column: shown(column, value)[0] for column, value in field_line(tally).items()}
        for name, tally in result.grades.fields.items()
    }
    return {
        "name": result.name,
        "headline": str(row.headline),
        "fields": fields,
        "answers": answers,
    }


def drilldown(board: Board, wanted: Collection[str]) -> dict[str, object]:
    """The best few, and those in `wanted` by name."""
    exam, fields = board.exam, board.exam.domain.codebook.fields
    rows = [
        row
        for at, row in enumerate(board.ranked)
        if at < BEST_INCLUDED or row.result.name in wanted
    ]
    notes = [
        {
            "where": exam.study.relative(note.where)
            + f", run {run + 1}" * (board.scope.repeats > 1),
            "id": note.id,
            "text": note.text,
            "gold": _gold(note, board.scope.task),
        }
        for run in range(board.scope.repeats)
        for note in exam.notes
    ]
    configurations = []
    for row in rows:
        # A reply that was deleted from the store leaves its scores standing, but nothing to show.
        with suppress(UserError):
            configurations.append(_configuration(board, row))
    return {
        "title": f"{board.scope.task.heading}: {board.title}",
        "metric": exam.headline,
        "unit": "Spans" if board.scope.task is Task.NER else "Words",
        "fields": [[name, field.normalised] for name, field in fields.items()],
        "notes": notes,
        "configurations": configurations,
    }
