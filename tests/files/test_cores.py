"""Work on several cores: when workers start, and that none outlives its run."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from helpers import alive, wait_until

from cartella.files import cores
from cartella.files.cores import count_processes, on_cores

# It has no guard for `__main__`. Its items are large, so that the workers' pipe fills.
SCRIPT = """
import os, time
from cartella.errors import UserError
from cartella.files import cores

def work(item):
    time.sleep(0.05)
    return os.getpid()

print("began", flush=True)
cores.count_processes = lambda *_: 3
seen = {os.getpid()}
try:
    for _, process in cores.on_cores(work, work, ["x" * 100_000] * 5000, None):
        if process not in seen:
            seen.add(process)
            print(process, flush=True)
except (KeyboardInterrupt, UserError) as error:
    print(repr(error))
"""


@pytest.mark.parametrize(
    ("seconds", "jobs", "machine", "gigabytes", "wanted"),
    [
        (2, None, 64, 256, 1),
        (6, None, 64, 256, 4),
        (600, None, 2, 256, 2),
        (600, 3, 64, 256, 3),
        (600, 1, 64, 256, 1),
        (600, 8, 4, 256, 4),
        (600, None, 64, 256, 32),
        (600, None, 64, 2, 6),
        (600, None, 64, 0, 1),
    ],
)
def test_the_work_the_cores_and_the_memory_limit_the_processes(
    monkeypatch, seconds, jobs, machine, gigabytes, wanted
):
    monkeypatch.setattr("joblib.cpu_count", lambda: machine)
    memory = SimpleNamespace(available=gigabytes * 2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert count_processes(seconds, jobs) == wanted


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_system_that_can_have_no_workers_does_it_all_itself(monkeypatch, count):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor", refuse)
    monkeypatch.setattr(cores, "count_processes", lambda *_: 2)
    monkeypatch.setattr(cores, "TRIAL_SECONDS", 0)
    assert list(on_cores(str, str, range(count), None)) == [(n, str(n)) for n in range(count)]


def test_an_item_that_loads_something_does_not_set_the_pace(monkeypatch):
    clock, asked = [0], []

    def work(item):
        clock[0] += 0.3 if item < 2 else 0.001

    monkeypatch.setattr(cores, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(cores, "count_processes", lambda seconds, _: asked.append(seconds) or 1)
    assert len(list(on_cores(work, work, range(1020), None))) == 1020
    assert asked == [pytest.approx(1)]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one group")
@pytest.mark.parametrize(
    ("stop", "said"),
    [
        (lambda script, _: os.killpg(script, signal.SIGINT), "KeyboardInterrupt()"),
        (lambda _, worker: os.kill(worker, signal.SIGKILL), "a worker process stopped"),
        (lambda script, _: os.kill(script, signal.SIGKILL), None),
    ],
    ids=["ctrl-c", "worker killed", "parent killed"],
)
def test_no_process_outlives_a_run_that_is_stopped(tmp_path, stop, said):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as script:
        try:
            began, worker, _ = (script.stdout.readline() for _ in range(3))
            children = psutil.Process(script.pid).children()
            stop(script.pid, int(worker))
            out, errors = script.communicate(timeout=60)
        finally:
            script.kill()
    wait_until(lambda: not any(map(alive, children)))
    assert (began + out).count("began") == 1
    if said:
        assert said in out
        assert (script.returncode, errors) == (0, "")
