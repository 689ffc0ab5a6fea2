"""Run a task of tox.ini, on any system that has Python: `python make.py TASK [OPTION...]`."""

import configparser
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
RUNNER = ROOT / ".tox" / "runner"
PROGRAMS = RUNNER / ("Scripts" if sys.platform == "win32" else "bin")
OLDEST_PYTHON = (3, 11)


def usage() -> str:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(ROOT / "tox.ini", encoding="utf-8")
    return "Usage: python make.py TASK [OPTION...]\n" + "".join(
        f"\n  {name.partition(':')[2]:<15}{settings[name]['description']}"
        for name in settings
        if name.startswith("testenv:")
    )


def install_tox() -> None:
    print("Building the environment. This happens once.", flush=True)
    for step in (
        [sys.executable, "-m", "venv", RUNNER],
        [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "tox>=4.22"],
    ):
        if subprocess.call(step):
            sys.exit("tox could not be installed: see above, and docs/install.md.")


def main(task: str = "", *options: str) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("cartella needs Python 3.11 or later. Run this with one: python3.12 make.py ...")
    if not task or f"\n  {task} " not in usage():
        sys.exit(usage())
    if not any(PROGRAMS.glob("tox*")):
        install_tox()
    # Ctrl-C reaches tox too, which then needs time to stop the model's server.
    signal.signal(signal.SIGINT, lambda *_: None)
    passed_on = ["--", *options] if options else []
    return subprocess.call([PROGRAMS / "tox", "run", "-q", "-e", task, *passed_on], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
