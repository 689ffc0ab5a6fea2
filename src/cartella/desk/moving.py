"""Find the way through a desk's queue."""

from collections import Counter
from itertools import chain, islice
from typing import Any, Literal

from cartella.desk.book import Book
from cartella.desk.desk import Desk
from cartella.desk.keys import COMMENT, amended, displaced, value_of
from cartella.study.tasks import Task
from cartella.tables.table import counted

Move = Literal["resume", "onward", "next", "previous"]
MOST_LISTED = 200


def amended_lines(book: Book) -> list[str]:
    with book.held():
        sheets = book.sheets().values()
    count = sum(any(amended(one, task) for task in Task) for own in sheets for one in own.values())
    line = f"Not confirmed again since an edit: {counted(count, 'note')}. The earlier label stands."
    return [line] * bool(count)


def progress(desk: Desk, who: str) -> dict[str, int]:
    counts = Counter(desk.statuses(who).values())
    return {"notes": len(desk.queue()), **{one: counts[one] for one in ("done", "skipped")}}


def find(desk: Desk, who: str, note: str | None, move: Move | int) -> str | None:
    """A number is a position, from 1. None where no note is left to do."""
    queue = desk.queue()
    at = queue.get(note or "", -1)
    if move not in ("resume", "onward"):
        wanted = move - 1 if isinstance(move, int) else at + (1 if move == "next" else -1)
        return next(islice(queue, max(0, min(wanted, len(queue) - 1)), None), None)
    known = desk.statuses(who)
    if move == "resume" and (started := [one for one in known if known[one] == "started"]):
        return started[-1]
    around = chain(islice(queue, at + 1, None), islice(queue, at + 1))
    return next((one for one in around if known.get(one, "new") in ("new", "started")), None)


def loose_ends(desk: Desk, who: str) -> list[dict[str, Any]]:
    """The notes that are unfinished or skipped, or have a comment or a second value."""
    queue, sheet = desk.queue(), desk.book.sheet(desk.sheet(who))
    found = [
        {"position": queue[note] + 1, "status": status, "comment": comment}
        for note, status in desk.statuses(who).items()
        for comment in [value_of(sheet[note], COMMENT)]
        if comment or displaced(sheet[note]) or status in ("started", "skipped")
    ]
    return sorted(found, key=lambda one: (one["status"] == "done", one["position"]))[:MOST_LISTED]
