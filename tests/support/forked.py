"""Run pytest or cartella in a process of its own, forked from one that has done the imports.

Importing takes most of a short run. A test of what is imported must start a real interpreter.
"""

import multiprocessing
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

import pytest

# Windows cannot fork, and macOS's own libraries may crash in a forked process.
FORKS = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
FORKS.set_forkserver_preload(
    [
        "pytest",
        "cartella.cli",
        "cartella.benchmark.choice.freeze",
        "cartella.corpus",
        "cartella.benchmark.report.build",
        "cartella.benchmark.report.chart",
        "matplotlib.backends.backend_svg",
        "sacrebleu",
        "cartella.labelling.web.server",
        "cartella.labelling.annotate.workspace",
        "cartella.corpus.apply_to_file",
        "warm_caches",
    ]
)
# Without the plugin that only the engine's own tests use, and with some already imported.
QUIETLY = ["-p", "no:hypothesispytest", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
PROGRAMS = {"pytest": ("pytest", "console_main"), "cartella": ("cartella.cli", "main")}


def _run(argv, cwd, environment, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = argv
    module, function = PROGRAMS[argv[0]]
    sys.exit(getattr(import_module(module), function)())


def start_forked(argv, cwd, streams):
    call = list(map(str, argv)), cwd or Path.cwd(), dict(os.environ), streams
    process = FORKS.Process(target=_run, args=call)
    with pytest.MonkeyPatch.context() as patch:
        # The first start makes the server, which gets no `sys.path` before Python 3.12.8.
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        process.start()
    return process


def run_forked(*args, cwd=None, timeout=300):
    argv = list(map(str, args))
    with TemporaryDirectory() as folder:
        streams = [Path(folder, "out"), Path(folder, "err")]
        process = start_forked(argv, cwd, streams)
        try:
            process.join(timeout)
            assert process.exitcode is not None, "gave up waiting"
        finally:
            process.kill()
        out, err = (path.read_text(encoding="utf-8") for path in streams)
    return CompletedProcess(argv, process.exitcode, out, err)


def run_pytest(*args):
    """As pytester's own runs, with the output shown when the test fails."""
    start = time.monotonic()
    done = run_forked("pytest", *QUIETLY, *args)
    print(done.stdout, done.stderr)
    lines = done.stdout.splitlines(), done.stderr.splitlines()
    return pytest.RunResult(done.returncode, *lines, time.monotonic() - start)
