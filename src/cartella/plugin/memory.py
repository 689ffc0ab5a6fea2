"""Keep Python's collector off what lasts as long as the run: it took a fifth of a quick one."""

import gc

import pytest

from cartella.plugin.state import STATE

# Python's own is 700, which suits programs that build no large tables.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def pytest_collection_finish(session: pytest.Session) -> None:
    if session.config.stash[STATE].collected:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def pytest_unconfigure(config: pytest.Config) -> None:
    """pytest ends with five full collections, and the interpreter with more."""
    if STATE in config.stash and config.stash[STATE].collected:
        gc.freeze()
