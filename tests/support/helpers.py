"""Data and small tools that several test modules share."""

import csv
import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from forked import run_forked
from typer.testing import CliRunner

from cartella.cli import app
from cartella.study.folder import Study, init_study
from cartella.study.roster import Model, ModelOptions
from cartella.study.tasks import Task
from cartella.systems.build import SystemSpec, build_system

ROOT = Path(__file__).parents[2]
# Files that earlier releases wrote.
FORMATS = ROOT / "tests/formats"

# Every text holds SECRET, so that one search finds a leak.
SECRET = "zanzibar"
NOTES = [
    {
        "id": f"paziente-{SECRET}-{number}",
        "text": f"0{number} ps neon peso3{number}00 dr {SECRET}",
        "corrected": f"0{number} parto spontaneo neonato peso 3{number}00 dottor {SECRET}",
        "fields": {
            "codice_ambulatoriale": f"0{number}",
            "dottore": SECRET,
            "tipologia_parto": "spontaneo",
            "peso_neonato": f"3.{number}00",
        },
    }
    for number in range(1, 5)
]
PYTEST = [sys.executable, "-m", "pytest", "benchmarks"]
CARTELLA = [sys.executable, "-c", "from cartella.cli import main; main()"]
ON_WINDOWS = sys.platform == "win32"


def posix_only(what):
    return pytest.mark.skipif(ON_WINDOWS, reason=f"Windows has no {what}")


def linux_only(what):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {what}")


def each_stop_signal(test):
    """Give the test, as `how`, a kill and a Ctrl-C."""
    signals = [getattr(signal, "SIGKILL", signal.SIGTERM), signal.SIGINT]
    return posix_only("signals to send")(pytest.mark.parametrize("how", signals)(test))


def owner_only(*paths):
    """Whether nobody else may use any of them. Windows has no modes, so there they only exist."""
    modes = [Path(path).stat().st_mode for path in paths]
    return bool(modes) and (ON_WINDOWS or not any(mode & 0o077 for mode in modes))


def write_jsonl(path, rows):
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    path.write_text(lines, encoding="utf-8", newline="\n")
    return path


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")


def figures(study, metric):
    """The CSV's lines for one metric, by model and prompt."""
    with (study / "reports/out/leaderboard.csv").open(encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["metric"] == metric]
    return {(line["model"], line["prompt"]): line for line in lines}


def cartella(*args, cwd=None):
    return run_forked("cartella", *args, cwd=cwd)


def in_process(*args):
    """Quicker than `cartella`. A mistake is raised, rather than printed."""
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


def prompted_system(lexer, task, prompt):
    """The system behind a prompt of the lexer's study, to be answered without a server."""
    study, task = Study.find(lexer.domain.folder), Task(task)
    prompts, model = lexer.domain.prompts(task), Model(tag="any")
    return build_system(
        SystemSpec(study, task, lexer, model, prompts, prompt, ModelOptions(), False)
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def need(found, what):
    """CI on Linux installs everything, so there a missing program fails rather than skips."""
    if not found:
        installed = os.environ.get("CI") and sys.platform == "linux"
        (pytest.fail if installed else pytest.skip)(f"needs {what}")
    return found


def many_notes(count, split="dev"):
    """Notes like the first of NOTES, none of whose texts holds another."""
    return [
        NOTES[0]
        | {"id": f"{SECRET}-{split}-{n}", "split": split}
        | {key: f"{NOTES[0][key]} <{split} {n}>" for key in ("text", "corrected")}
        for n in range(count)
    ]


def bare_study(folder):
    """A study whose obstetric domain has only its codebook and its gold."""
    init_study(folder)
    for name in ("cues", "glossary", "vocabulary"):
        (folder / f"fixtures/obstetrics/{name}.toml").unlink()
    return Study.find(folder)
