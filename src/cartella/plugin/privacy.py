"""Keep patient text out of a failing case's report, and so out of logs and JUnit XML."""

import traceback
from collections.abc import Generator

import pytest

from cartella.plugin.state import CELL, STATE


def _without_values(error: BaseException) -> str:
    """Where it happened. The message, arguments and locals are left out: any may hold a note."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "_pytest" not in frame.filename and "pluggy" not in frame.filename
    ]
    return (
        f"{type(error).__name__} (its message may hold patient text: see it with --pdb)\n"
        + "".join(traceback.format_list(frames))
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if CELL in item.stash and call.excinfo and not isinstance(report.longrepr, tuple):
        error = call.excinfo.value
        if not isinstance(error, pytest.fail.Exception):
            report.longrepr = _without_values(error)
        elif error.pytrace:
            report.longrepr = str(error)
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """An interrupted run prints a traceback that passes through no report."""
    if session.config.stash[STATE].collected:
        session.config.option.showlocals = False
        session.config.option.fulltrace = False
