"""Each feature through each interface, on a small input and on one of the size of real use."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from numpy.random import Generator

from cartella.study.folder import Study, init_study
from cartella.study.options import DEFAULT_DOMAIN
from speed.interfaces.inputs import INPUTS
from speed.interfaces.rows import MODELS, ROWS, Row
from speed.notes import imperfect
from speed.servers import instant, recording


@dataclass
class Timings:
    """The rows' times at one size. Each runs in its own copy, so that it warms no other's cache."""

    folder: Path
    large: bool
    random: Generator
    taken: dict[str, float] = field(default_factory=dict)

    def of(self, name: str) -> float:
        if name not in self.taken:
            study = shutil.copytree(self._study_before(ROWS[name]), self.folder / name)
            gold = Study.find(study).domain(DEFAULT_DOMAIN).gold
            with recording(instant(MODELS, imperfect(gold, self.random))) as server:
                self.taken[name] = ROWS[name].timer(study, server.url)
        return self.taken[name]

    def _study_before(self, row: Row) -> Path:
        if row.after:
            self.of(row.after)
            return self.folder / row.after
        if not (study := self.folder / f"new-{row.input}").exists():
            init_study(study)
            if given := INPUTS.get(row.input):
                given.write(study, given.large if self.large else given.small, self.random)
        return study


def interfaces(folder: Path, random: Generator, names: Iterable[str] = ROWS) -> None:
    small = Timings(folder / "small", large=False, random=random)
    large = Timings(folder / "large", large=True, random=random)
    print("| Row | Input | Small, s | Large, s | Time grows by | Input grows by |")
    print("|---|---|---|---|---|---|")
    for name in names:
        few, unit = small.of(name), ROWS[name].input
        if not unit:
            print(f"| `{name}` | | {few:.2f} | | | |")
            continue
        many, growth = large.of(name), INPUTS[unit].large / INPUTS[unit].small
        print(f"| `{name}` | {unit} | {few:.2f} | {many:.2f} | {many / few:.1f} | {growth:g} |")
