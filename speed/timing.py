"""Time whole processes, and hold a figure against its target."""

import os
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path

CARTELLA = [Path(sys.executable).with_name("cartella")]
PYTEST = [Path(sys.executable).with_name("pytest"), "benchmarks"]
INSPECT = Path(sys.prefix, "peer", "bin", "inspect")
# Release 0.7.0, which tox installs from this repository's history.
OLD_CARTELLA = [Path(sys.prefix, "released", "bin", "cartella")]
OLD_PYTEST = [Path(sys.prefix, "released", "bin", "pytest"), "benchmarks"]
BARE = [sys.executable, "-I", Path(__file__).with_name("bare.py")]


def environment(command: Sequence[str | Path]) -> dict[str, str]:
    """A `PYTHONPATH` that points at this checkout would have the release run today's code."""
    released = command[0] in (*OLD_CARTELLA, *OLD_PYTEST)
    return {**os.environ, "PYTHONPATH": ""} if released else {**os.environ}


def seconds(command: Sequence[str | Path], cwd: Path, exits: Collection[int] = (0,)) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=cwd, env=environment(command), capture_output=True, text=True, check=False
    )
    taken = time.perf_counter() - start
    if done.returncode not in exits:
        sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return taken


def seconds_and_peak(command: Sequence[str | Path], cwd: Path) -> tuple[float, float]:
    """The time of a command that must succeed, and its peak memory in MB."""
    start = time.perf_counter()
    env = environment(command)
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def against(figure: float, most: float, unit: str = "") -> str:
    return _verdict(figure, most, unit, met=figure <= most)


def at_least(figure: float, least: float, unit: str = "") -> str:
    return _verdict(figure, least, unit, met=figure >= least)


def _verdict(figure: float, target: float, unit: str, *, met: bool) -> str:
    return f"{figure:.3f}{unit} ({'meets' if met else 'MISSES'} the target of {target:g}{unit})"
