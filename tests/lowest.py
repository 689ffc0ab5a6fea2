"""Test the package, and then each extra alone, on the lowest versions that pyproject.toml allows.

`make test-lowest` runs this. Name parts, such as `core` or `topics`, to run only those.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
# Between them, these call every dependency of the part.
TESTS = {
    "core": """
        apply bootstrap checked_replies clean_table cli compare drift explore importing_models
        letters markup reading report web_guards words
    """,
    "cluster": "cluster",
    "downstream": "downstream_statistics downstream",
    "ner": "annotation_tokens taggers",
    "encoders": "cosine",
    "topics": "topics",
    "taggers": "neural_taggers",
    "finetune": "fine_tuning",
}
# These also need a browser, and the `ner` extra.
LEFT_OUT = "test_a_signal_is_found_and_its_loss or test_a_taggers_training_notes_are_left_out"
FOR_TESTS = {"core": ["playwright"], "cluster": ["cryptography"], "ner": ["hypothesis"]}


def passes(part: str, folder: Path) -> bool:
    python = folder / "env" / PYTHON
    # Only torch is not at its lowest: any other build of it would bring gigabytes of CUDA.
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    (torch := folder / "torch.txt").write_text(next(p for p in pins if p.startswith("torch==")))
    install = ["uv", "pip", "install", "--quiet", "--python", python]
    package = "." if part == "core" else f".[{part}]"
    modules = [next(ROOT.glob(f"tests/*/test_{name}.py")) for name in TESTS[part].split()]
    steps = [
        ["uv", "venv", "--quiet", "--python", sys.executable, folder / "env"],
        [*install, "--resolution=lowest-direct", "--constraint", torch, "--editable", package],
        [*install, "pytest", *FOR_TESTS.get(part, [])],
        [python, "-m", "pytest", "-q", "--disable-warnings", "-k", f"not ({LEFT_OUT})", *modules],
    ]
    # uv reads none of pip's settings, which say where torch's CPU build is.
    pips = ("FIND_LINKS", "EXTRA_INDEX_URL")
    env = {f"UV_{name}": os.environ[f"PIP_{name}"] for name in pips if f"PIP_{name}" in os.environ}
    if "UV_EXTRA_INDEX_URL" in env:
        # PyTorch's index also has a few old versions of common packages.
        env["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return all(subprocess.call(step, cwd=ROOT, env=env | os.environ) == 0 for step in steps)


def main(parts: list[str]) -> None:
    if unknown := sorted({*parts} - TESTS.keys()):
        sys.exit(f"There is no part called {unknown[0]}. Choose from: {', '.join(TESTS)}.")
    failed = []
    for part in parts or TESTS:
        print(f"Lowest versions: {part}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if not passes(part, Path(folder)):
                failed.append(part)
    sys.exit(f"Failed on the lowest versions: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
