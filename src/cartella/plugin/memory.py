"""Keep Python's garbage collector out of the way of a run of the benchmark."""

import gc

import pytest

from cartella.files.memory import collect_less_often
from cartella.plugin.state import STATE


def pytest_collection_finish(session: pytest.Session) -> None:
    if session.config.stash[STATE].collected:
        collect_less_often()


def pytest_unconfigure(config: pytest.Config) -> None:
    """Exempt what is left from the full collections with which pytest and Python both end."""
    if STATE in config.stash and config.stash[STATE].collected:
        gc.freeze()
