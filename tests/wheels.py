"""Check that the package and each extra resolve to wheels alone, on Windows and macOS.

`python make.py wheels` runs this, from any system. It asks the index, and installs nothing.
Name parts, such as `core` or `topics`, to check only those.
"""

import os
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
CLAIMED = [line.rpartition(" ")[2] for line in PROJECT["classifiers"] if "Python :: 3." in line]
SYSTEMS = {
    "Windows": "x86_64-pc-windows-msvc",
    "Apple silicon": "aarch64-apple-darwin",
    "Intel Mac": "x86_64-apple-darwin",
}
# The oldest that Ollama's own installer supports.
MACOS = "14.0"
PARTS = {
    "core": [],
    **{extra: [f"--extra={extra}"] for extra in PROJECT["optional-dependencies"]},
    "tests": ["--group=test", "--group=lint"],
}
# Flair needs these, which are published only as source. They are pure Python: no compiler runs.
FROM_SOURCE = ("langdetect", "pptree", "sqlitedict")
# What docs/install.md says is not available: torch's last wheel for an Intel Mac is of 2.2.
KNOWN_GAPS = set(product(("encoders", "finetune", "taggers", "topics"), ["Intel Mac"]))


def failure(part: str, system: str, python: str) -> str:
    """Why no set of wheels satisfies the part, if none does."""
    command = ["uv", "pip", "compile", "--quiet", "pyproject.toml", *PARTS[part]]
    target = [f"--python-platform={SYSTEMS[system]}", f"--python-version={python}"]
    wheels = ["--only-binary=:all:", *(f"--no-binary={name}" for name in FROM_SOURCE)]
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": MACOS}
    done = subprocess.run(
        [*command, *target, *wheels], cwd=ROOT, env=env, capture_output=True, encoding="utf-8"
    )
    return done.stderr if done.returncode else ""


def main(parts: list[str]) -> None:
    if unknown := sorted({*parts} - PARTS.keys()):
        sys.exit(f"There is no part called {unknown[0]}. Choose from: {', '.join(PARTS)}.")
    surprises = 0
    for case in product(parts or PARTS, SYSTEMS, (CLAIMED[0], CLAIMED[-1])):
        why, is_known = failure(*case), case[:2] in KNOWN_GAPS
        print("{:<12}{:<15}{:<6}".format(*case), "no wheels" if why else "ok", flush=True)
        if bool(why) != is_known:
            surprises += 1
            print(why or "This gap has closed. Take it out of KNOWN_GAPS and docs/install.md.")
    sys.exit(f"{surprises} differ from docs/install.md." if surprises else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
