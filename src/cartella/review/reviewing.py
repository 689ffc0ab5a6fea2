"""`cartella review`: the two queues of an output, and keeping the output up to date."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cartella.corpus.audit import USUAL_SIZE, audited
from cartella.corpus.decisions import book_path
from cartella.corpus.delivery import Delivery
from cartella.corpus.provenance import Provenance, file_hash
from cartella.corpus.target import as_written, check_subject
from cartella.corpus.terminal import review_lines
from cartella.desk.book import Book, open_book
from cartella.desk.entries import Reader
from cartella.desk.office import Office
from cartella.errors import UserError
from cartella.review.desk import Reviewing
from cartella.review.reopening import reopen
from cartella.review.worst import worst_first
from cartella.study.folder import Study
from cartella.tables.table import counted
from cartella.tables.writing import check_target


class Review(Office):
    def __init__(self, book: Book, output: Delivery, record: Provenance, size: int) -> None:
        texts, answers, reader = output.notes.texts, output.answers, Reader(output.domain)
        rows = defaultdict(list)
        for position, text in enumerate(texts):
            rows[text].append(position)
        flagged, drawn = worst_first(answers, Counter(texts)), audited(texts, answers, size)
        desks = {
            "flagged": Reviewing(book, reader, output, flagged, rows, may_skip=True),
            "audit": Reviewing(book, reader, output, drawn, rows, may_skip=False),
        }
        super().__init__(book, output.domain, desks, output.out)
        self._output, self._record = output, record

    def publish(self) -> None:
        if not (self._record.review or self._output.reviewed(self.book).decisions):
            return
        sha = self._record.output.sha256
        if self.out.exists() and file_hash(self.out) != sha and as_written(self.out):
            raise UserError(
                f"{self.out}: was written anew meanwhile. Start `cartella review` again: "
                "the decisions are kept."
            )
        self._record, _ = self._output.write(sha)

    def findings(self) -> dict[str, Any]:
        return {"audit": asdict(self._output.reviewed(self.book).audit)}

    def summary(self) -> list[str]:
        kept = f"The decisions are kept in {self.book.path}, which holds patient text."
        return [*review_lines(self._output.notes, self._output.reviewed(self.book)), kept]


@contextmanager
def reviewing(
    study: Study, out: Path, source: Path | None, size: int | None, say: Callable[[str], None]
) -> Iterator[Office]:
    output, record = reopen(study, out, source)
    check_target(out, [out.suffix.lower()], [])
    if not output.notes.distinct:
        raise UserError(f"{out}: has no note to review.")
    with open_book(book_path(out)) as book:
        check_subject(book, output.task, record.domain)
        with book.held():
            size = size or book.fact("setting", "audit") or USUAL_SIZE
            book.put_fact("setting", "audit", size)
        office = Review(book, output, record, size)
        flagged, drawn = (len(one.queue()) for one in office.desks.values())
        say(
            f"Read {out}: {counted(len(output.notes.texts), 'row')}. To decide: "
            f"{counted(flagged, 'distinct note')} flagged or failed, and {drawn:,} for the audit."
        )
        yield office
