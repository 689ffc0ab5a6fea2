"""End a run: write the report, print the short table, and fail if no case ran."""

from collections.abc import Generator

import pytest

from cartella.errors import UserError
from cartella.plugin.state import CELL, STATE, State

LINES = pytest.StashKey[list[str]]()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    # After the fixtures have stopped what they started, and before pytest prints its summary.
    yield
    config, state = session.config, session.config.stash[STATE]
    if not state.collected or config.option.collectonly or config.option.setuponly:
        return
    lines = config.stash[LINES] = _missing(state, verbose=not state.results or config.option.model)
    lines += [f'Skipped {task}: no gold note has "{task.key}".' for task in state.unlabelled]
    if state.in_mid_case:
        lines.append("Stopped early. The replies so far are stored: run again to resume.")
    if state.results:
        try:
            lines += _report(state)
        except UserError as error:
            lines.append(f"The replies are stored, but the report failed: {error}")
            session.exitstatus = 2
    elif session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        lines.append(f"No case ran: {_why_nothing_ran(session, state)}")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def _missing(state: State, *, verbose: bool) -> list[str]:
    if state.missing and not verbose and len(state.missing) > 3:
        return [f"Skipped, not installed (-rs shows how to get each): {', '.join(state.missing)}"]
    return [
        f"Skipped {tag}, not installed. Get it with: {how}" for tag, how in state.missing.items()
    ]


def _report(state: State) -> list[str]:
    from cartella.report.build import build_report
    from cartella.report.terminal import summary

    return summary(build_report(state.study), state.results)


def _why_nothing_ran(session: pytest.Session, state: State) -> str:
    if state.missing:
        return "none of the selected models is installed. Get one as shown above, or add --pull."
    if any(CELL in item.stash for item in session.items):
        return "every selected case was skipped. -rs shows why."
    return (
        "the selection matches none. List the cases with --collect-only; "
        "name a model outside the roster with --model TAG."
    )


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if lines := config.stash.get(LINES, []):
        terminalreporter.section("cartella")
        for line in lines:
            terminalreporter.write_line(line)
