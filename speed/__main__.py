"""Print the times of docs/figures.md: `python -m speed [PART ...]`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from speed.cores import cores
from speed.dataset import dataset
from speed.export import corpus
from speed.harness import overhead, rerun, start
from speed.interfaces import interfaces
from speed.lexer import rules
from speed.model import model, order
from speed.pages import annotate, browser
from speed.quoted import quoted
from speed.slots import real_slots, slots
from speed.workbook import workbook

USUAL = (start, slots, overhead, rerun, corpus, workbook, rules, cores, annotate, interfaces)
ON_A_MODEL = (real_slots, quoted, model, order)
PARTS = {part.__name__: part for part in (*USUAL, dataset, browser, *ON_A_MODEL)}

if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(f"The parts are: {', '.join(PARTS)}")
    for part in [PARTS[name] for name in sys.argv[1:]] or USUAL:
        print(f"\n{part.__name__}")
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder), np.random.default_rng(2026))
