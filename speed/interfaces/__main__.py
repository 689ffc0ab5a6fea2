"""Time only some rows of the table: `python -m speed.interfaces ROW ...`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from speed.interfaces import interfaces
from speed.interfaces.rows import ROWS

if __name__ == "__main__":
    if not ROWS.keys() >= set(sys.argv[1:]):
        sys.exit(f"The rows are: {', '.join(ROWS)}")
    with tempfile.TemporaryDirectory() as folder:
        interfaces(Path(folder), np.random.default_rng(2026), sys.argv[1:] or ROWS)
