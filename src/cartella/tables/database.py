"""Open an owner-only SQLite file at its format's version."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cartella.errors import UserError
from cartella.tables.writing import OWNER_ONLY


@dataclass(frozen=True)
class Database:
    path: Path
    if_damaged: str

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"{self.path}: {error}. Check the disk's space and permissions. "
                f"If the file is damaged, {self.if_damaged}."
            ) from None

    def connect(self, schema: str, version: int) -> sqlite3.Connection:
        """`schema` makes a new file, or brings an older one up to `version`."""
        with self.explained():
            self.path.touch(mode=OWNER_ONLY)
            connection = sqlite3.connect(
                self.path, isolation_level=None, timeout=60, check_same_thread=False
            )
            try:
                found = connection.execute("PRAGMA user_version").fetchone()[0]
                if found > version:
                    raise UserError(
                        f"{self.path}: was written by a newer cartella. Upgrade cartella."
                    )
                if found < version:
                    script = f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT;"
                    connection.executescript(script)
            except BaseException:
                connection.close()
                raise
        return connection
