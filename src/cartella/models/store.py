"""The SQLite store: raw replies, results, and what races dropped.

It is the cache, the resume log and the provenance. It holds patient text.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import filelock

from cartella.errors import UserError
from cartella.files.database import UNREADABLE, Database
from cartella.files.hashing import fingerprint
from cartella.files.privacy import make_private_folder
from cartella.models.chat import InstalledModel, Reply, Request, Status
from cartella.models.servers.signature import WeightsSignature

T = TypeVar("T")
FILE_NAME = "store.sqlite"
FORMAT_VERSION = 4
# Makes a new store, and brings an older one up to date. Format 1's `test` results become looks.
SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY, created TEXT NOT NULL,
    model TEXT NOT NULL, digest TEXT NOT NULL, server_version TEXT NOT NULL,
    options TEXT NOT NULL, thinking TEXT NOT NULL, repeat INTEGER NOT NULL,
    status TEXT NOT NULL, content TEXT NOT NULL, thoughts TEXT NOT NULL,
    seconds REAL, load_seconds REAL NOT NULL,
    prompt_tokens INTEGER NOT NULL, reply_tokens INTEGER NOT NULL, window INTEGER NOT NULL,
    hardware TEXT NOT NULL, concurrency INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS timings (
    key TEXT PRIMARY KEY, busy INTEGER NOT NULL, timed_again INTEGER NOT NULL,
    batch_seconds REAL, changed_in_batch INTEGER
);
CREATE TRIGGER IF NOT EXISTS new_reply AFTER INSERT ON replies BEGIN
    DELETE FROM timings WHERE key = new.key;
END;
CREATE TABLE IF NOT EXISTS memos (name TEXT PRIMARY KEY, inputs TEXT NOT NULL, body TEXT NOT NULL);
CREATE TRIGGER IF NOT EXISTS changed_reply AFTER UPDATE ON replies BEGIN DELETE FROM memos; END;
CREATE TRIGGER IF NOT EXISTS deleted_reply AFTER DELETE ON replies BEGIN DELETE FROM memos; END;
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS dropped (
    exam TEXT NOT NULL, model TEXT NOT NULL, prompt TEXT NOT NULL, PRIMARY KEY (exam, model, prompt)
);
CREATE TABLE IF NOT EXISTS looks (
    domain TEXT NOT NULL, task TEXT NOT NULL, subject TEXT NOT NULL, notes TEXT,
    PRIMARY KEY (domain, task, subject)
);
CREATE TABLE IF NOT EXISTS weights (
    digest TEXT PRIMARY KEY, described TEXT NOT NULL, signature TEXT NOT NULL
);
INSERT OR IGNORE INTO looks SELECT
    json_extract(body, '$.scope.domain'), json_extract(body, '$.scope.task'),
    json_extract(body, '$.setup.installed.digest') || ' ' || json_extract(body, '$.requests_hash'),
    NULL
FROM results
WHERE json_extract(body, '$.scope.split') = 'test' AND json_type(body, '$.setup') = 'object'
    AND (SELECT user_version FROM pragma_user_version) = 1;
"""
REPLY_COLUMNS = (
    "status, content, thoughts, seconds, load_seconds, prompt_tokens, reply_tokens, window, "
    "hardware, concurrency"
)
# A reply that was timed alone on a quiet machine, and never compared, has no row of these.
TIMING_COLUMNS = "busy, timed_again, batch_seconds, changed_in_batch"
# A model's pace is told by its replies of this many tokens or more, once it has this many.
PACE_TOKENS, PACE_REPLIES = 16, 8


def reply_key(model: InstalledModel, request: Request) -> str:
    """A hash of everything that can change a reply. Stored keys depend on this order."""
    return fingerprint(
        model.digest,
        model.server_version,
        request.messages,
        request.schema,
        sorted(request.options.items()),
        request.thinking,
        request.max_context,
        request.repeat,
    )


class Store:
    """The SQLite file of replies and results. Each write is a transaction, and outlives a kill."""

    def __init__(self, file: Database) -> None:
        self._connection = file.connect(SCHEMA, FORMAT_VERSION)
        self._file, self._lock = file, threading.Lock()
        self._paces: dict[tuple[str, str], float | None] = {}

    def _execute(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._file.explain_errors():
            return self._connection.execute(query, values).fetchall()

    def _read(self, parse: Callable[[str], T], stored: str) -> T:
        try:
            return parse(stored)
        except ValueError:
            raise self._file.damaged(UNREADABLE) from None

    def begin_run(self) -> None:
        """Refuse a damaged file, since writing to it could spoil what can still be recovered."""
        if self._execute("PRAGMA quick_check(1)") != [("ok",)]:
            raise self._file.damaged("it fails SQLite's check")
        # That check passes garbled text, and a rerun does not read the replies of a complete case.
        with self._lock, self._file.explain_errors():
            rows = self._connection.execute("SELECT status, content, thoughts FROM replies")
            statuses = {status for status, _, _ in rows}
        for status in statuses:
            self._read(Status, status)
        # A write then waits for no disk. A power cut can cost the last ones, but not the file.
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        """Close the file, once no thread of an interrupted run is writing."""
        with self._lock:
            self._connection.close()

    def reply(self, key: str) -> Reply | None:
        tables = "replies LEFT JOIN timings USING (key)"
        query = f"SELECT {REPLY_COLUMNS}, {TIMING_COLUMNS} FROM {tables} WHERE key = ?"
        for status, *row, busy, timed_again, batch_seconds, changed in self._execute(query, key):
            return Reply(
                self._read(Status, status),
                **dict(zip(REPLY_COLUMNS.split(", ")[1:], row, strict=True)),
                busy=bool(busy),
                timed_again=bool(timed_again),
                batch_seconds=batch_seconds,
                changed_in_batch=None if changed is None else bool(changed),
                cached=True,
            )
        return None

    def put_reply(self, key: str, model: InstalledModel, request: Request, reply: Reply) -> None:
        row = {
            "key": key,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "model": model.tag,
            "digest": model.digest,
            "server_version": model.server_version,
            "options": json.dumps(request.options),
            "thinking": json.dumps(request.thinking),
            "repeat": request.repeat,
        } | {name: getattr(reply, name) for name in REPLY_COLUMNS.split(", ")}
        names, marks = ", ".join(row), ", ".join("?" * len(row))
        self._execute(f"INSERT OR REPLACE INTO replies ({names}) VALUES ({marks})", *row.values())
        self._paces.pop((model.digest, reply.hardware), None)
        if reply.busy or reply.batch_seconds is not None:
            self._put_marks(key, reply)

    def put_timing(self, key: str, reply: Reply) -> None:
        """Replace what is known of how a stored reply was timed."""
        timing = reply.seconds, reply.hardware, reply.concurrency
        # The time goes first: after a kill in between, a busy reply is merely timed once more.
        self._execute(
            "UPDATE replies SET seconds = ?, hardware = ?, concurrency = ? "
            "WHERE key = ? AND (seconds, hardware, concurrency) IS NOT (?, ?, ?)",
            *timing,
            key,
            *timing,
        )
        self._put_marks(key, reply)

    def _put_marks(self, key: str, reply: Reply) -> None:
        marks = (getattr(reply, name) for name in TIMING_COLUMNS.split(", "))
        self._execute("INSERT OR REPLACE INTO timings VALUES (?, ?, ?, ?, ?)", key, *marks)

    def seconds_per_token(self, digest: str, hardware: str) -> float | None:
        """How quickly a model writes: the lower quartile, which a busy spell does not move."""
        if (digest, hardware) not in self._paces:
            query = (
                "SELECT seconds / reply_tokens FROM replies WHERE digest = ? AND hardware = ? "
                "AND seconds > 0 AND concurrency = 1 AND reply_tokens >= ? ORDER BY 1"
            )
            paces = self._execute(query, digest, hardware, PACE_TOKENS)
            known = len(paces) >= PACE_REPLIES
            self._paces[digest, hardware] = paces[len(paces) // 4][0] if known else None
        return self._paces[digest, hardware]

    def _first_reply_at(self, digest: str) -> datetime | None:
        [(created,)] = self._execute("SELECT min(created) FROM replies WHERE digest = ?", digest)
        return self._read(datetime.fromisoformat, created) if created else None

    def digest_of(self, described: str, signature: WeightsSignature) -> str:
        """The digest that keys these weights' replies, though a server describes others alike.

        The first weights that a store meets keep the digest of their description. So what was
        stored with no signature still holds, unless the files have been written since.
        """
        query = "SELECT digest, signature FROM weights WHERE described = ? ORDER BY rowid"
        known: dict[str, WeightsSignature] = {
            digest: self._read(WeightsSignature.model_validate_json, body)
            for digest, body in self._execute(query, described)
        }
        if signature.problem:
            if known or self._first_reply_at(described):
                raise UserError(
                    f"{signature.problem}. Its stored replies may be of other weights: run again."
                )
            return described  # the model's own cases will fail, and the others may still run
        for digest, earlier in known.items():
            if signature.comparable(earlier) and not signature.differs(earlier):
                return digest
        first, files = self._first_reply_at(described), signature.files
        rewritten = first and files and files.modified.replace(microsecond=0) > first
        stored = signature.model_dump_json()
        digest = fingerprint(described, stored) if known or rewritten else described
        if files or signature.predictions:
            insert = "INSERT OR IGNORE INTO weights VALUES (?, ?, ?)"
            self._execute(insert, digest, described, stored)
        return digest

    def result(self, key: str, parse: Callable[[str], T]) -> T | None:
        rows = self._execute("SELECT body FROM results WHERE key = ?", key)
        return self._read(parse, rows[0][0]) if rows else None

    def results(self, parse: Callable[[str], T]) -> list[T]:
        return [self._read(parse, body) for (body,) in self._execute("SELECT body FROM results")]

    def put_result(self, key: str, body: str) -> None:
        self._execute("INSERT OR REPLACE INTO results VALUES (?, ?)", key, body)

    def memo(self, name: str, inputs: str, parse: Callable[[str], T]) -> T | None:
        """A value that can be worked out again. All are dropped when a stored reply changes."""
        rows = self._execute("SELECT body FROM memos WHERE name = ? AND inputs = ?", name, inputs)
        return self._read(parse, rows[0][0]) if rows else None

    def put_memo(self, name: str, inputs: str, body: str) -> None:
        self._execute("INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", name, inputs, body)

    def add_dropped(self, evaluation: str, model: str, prompt: str) -> None:
        self._execute("INSERT OR IGNORE INTO dropped VALUES (?, ?, ?)", evaluation, model, prompt)

    def dropped(self, evaluation: str) -> list[tuple[str, str]]:
        return self._execute("SELECT model, prompt FROM dropped WHERE exam = ?", evaluation)

    def looks(self) -> list[tuple[str, str, str, str | None]]:
        """The looks at `test` that a store of format 2 or earlier holds."""
        return self._execute("SELECT domain, task, subject, notes FROM looks")


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    make_private_folder(folder)
    if_damaged = "restore it from a backup, or move it aside to start afresh"
    with closing(Store(Database(folder / FILE_NAME, if_damaged))) as store:
        yield store


@contextmanager
def store_for_run(folder: Path) -> Iterator[Store]:
    """Open the store for one run alone: two would repeat requests, and spoil their timings."""
    make_private_folder(folder)
    try:
        held = filelock.FileLock(folder / "run.lock", blocking=False).acquire()
    except filelock.Timeout:
        raise UserError(f"another run is using {folder}. Wait for it, or stop it.") from None
    except OSError as error:
        raise UserError(
            f"{folder}: cannot be written ({error.strerror}), and a run keeps its replies there. "
            "Check the disk's space and permissions."
        ) from None
    with held, open_store(folder) as store:
        store.begin_run()
        yield store
