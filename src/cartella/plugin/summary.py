"""End a run: write the report, print the short table, and fail if no case ran."""

from collections.abc import Generator
from logging.handlers import BufferingHandler

import pytest

from cartella.errors import NOTICES, RESUME, UserError
from cartella.files.wording import counted
from cartella.plugin.gate import gate_verdict
from cartella.plugin.state import CELL, STATE, SessionState

NOTHING_FAILED = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
LINES = pytest.StashKey[list[str]]()
NOTICED = pytest.StashKey[BufferingHandler]()


def pytest_configure(config: pytest.Config) -> None:
    """Keep the notices for the summary: pytest hides what a case logs, unless the case fails."""
    kept = config.stash[NOTICED] = BufferingHandler(capacity=10_000)
    NOTICES.addHandler(kept)
    config.add_cleanup(lambda: NOTICES.removeHandler(kept))


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None]:
    # After the fixtures have stopped what they started, and before pytest prints its summary.
    yield
    config, state = session.config, session.config.stash[STATE]
    if config.option.collectonly or config.option.setuponly:
        return
    if not (state.collected or config.option.gate):
        return
    lines = config.stash[LINES] = _missing_lines(state, models_named=bool(config.option.model))
    lines += [f'Skipped {task}: no gold note has "{task.kind.key}".' for task in state.unlabelled]
    lines += [f"Skipped, as {excuse}" for excuse in state.excused]
    lines += [line for result in state.results if result.own_system for line in result.problems]
    lines += [notice.getMessage() for notice in config.stash[NOTICED].buffer]
    if state.in_mid_case:
        lines.append(f"Stopped early. {RESUME}")
    if state.results:
        try:
            lines += _write_report(state)
        except UserError as error:
            lines.append(f"The replies are stored, but the report failed: {error}")
            lines.append("Once that is mended, `cartella report` writes it with no model.")
            session.exitstatus = 2
    elif not config.option.gate and session.exitstatus in NOTHING_FAILED:
        lines.append(f"No case ran: {_why_nothing_ran(session, state)}")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
    if saved := len(state.saved):
        folder = state.study.records_dir / "baselines"
        lines += [f"Saved {counted(saved, 'baseline')} in {folder}", *filter(None, state.saved)]
    if config.option.gate and session.exitstatus != pytest.ExitCode.INTERRUPTED:
        try:
            lines += _write_verdict(session, state)
        except UserError as error:
            lines.append(f"The gate's verdict was not written: {error}")
            session.exitstatus = 2


def _write_verdict(session: pytest.Session, state: SessionState) -> list[str]:
    from cartella.benchmark.gate.verdict import terminal_lines, write_outputs

    verdict = gate_verdict(session)
    if verdict.failed:
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
    reported = state.gate_reported and session.config.option.tbstyle != "no"
    lines = terminal_lines(verdict)[-1 if reported else 0 :]
    return ["", *lines, write_outputs(verdict, state.study.out_dir)]


def _missing_lines(state: SessionState, *, models_named: bool) -> list[str]:
    if state.results and not models_named and len(state.missing) > 3:
        return [f"Skipped, not installed (-rs shows how to get each): {', '.join(state.missing)}"]
    # A server that cannot fetch models has the same advice for them all.
    tags: dict[str, list[str]] = {}
    for tag, advice in state.missing.items():
        tags.setdefault(advice, []).append(tag)
    return [f"Skipped {', '.join(some)}, not installed. {advice}" for advice, some in tags.items()]


def _write_report(state: SessionState) -> list[str]:
    from cartella.benchmark.report.build import build_report
    from cartella.benchmark.report.terminal import summary_lines

    return summary_lines(build_report(state.study, evaluations=state.evaluations), state.results)


def _why_nothing_ran(session: pytest.Session, state: SessionState) -> str:
    if state.missing:
        return "none of the selected models is installed. See above; with Ollama, --pull gets them."
    if any(CELL in item.stash for item in session.items):
        return "every selected case was skipped. -rs shows why."
    return (
        "the selection matches none. List the cases with --collect-only; "
        "name a model outside the roster with --model TAG. test_ner needs gold with spans "
        "(--domain cardiology has some), and a trained tagger or --model rules."
    )


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if lines := config.stash.get(LINES, []):
        terminalreporter.section("cartella")
        for line in lines:
            terminalreporter.write_line(line)
