"""Find a study, and the files inside it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cartella.errors import UserError, unknown
from cartella.study.domain import Domain
from cartella.study.roster import TAGGER, Model, Roster
from cartella.tables.records import read_toml

ROSTER = Path("fixtures", "models.toml")


def packaged_root() -> Path:
    """The study that ships with the engine: inside a wheel, or else the checkout itself."""
    package = Path(__file__).parents[1]
    return package / "_study" if (package / "_study").is_dir() else package.parents[1]


@dataclass(frozen=True)
class Study:
    root: Path
    store_dir: Path
    out_dir: Path

    @classmethod
    def find(cls, start: Path) -> "Study":
        """The study that holds `start`; outside any, the packaged one, storing in `start`."""
        for folder in (start, *start.parents):
            if (folder / ROSTER).is_file():
                return cls(folder, folder / ".cartella", folder / "reports" / "out")
        return cls(packaged_root(), start / ".cartella", start / ".cartella" / "reports")

    @property
    def packaged(self) -> bool:
        """Whether this is the engine's own study, used from outside any."""
        return self.store_dir.parent != self.root

    @property
    def records_dir(self) -> Path:
        """Where baselines and frozen choices are kept."""
        return self.store_dir if self.packaged else self.root / "benchmarks"

    def taggers_dir(self, domain: str) -> Path:
        """In the store's folder, since a tagger holds words of the notes that it learnt from."""
        return self.store_dir / "taggers" / domain

    def tagger_names(self, domain: str) -> list[str]:
        return sorted(card.parent.name for card in self.taggers_dir(domain).glob("[!.]*/card.json"))

    def relative(self, place: object) -> str:
        """A path or a message, without the study's own place on this machine."""
        return str(place).replace(f"{self.root}{os.sep}", "")

    @cached_property
    def roster(self) -> Roster:
        roster = read_toml(self.root / ROSTER, Roster)
        models = tuple(
            model.model_copy(update={"source": model.source and model.source.under(self.root)})
            for model in roster.models
        )
        return roster.model_copy(update={"models": models})

    def models(self, domain: str, tags: list[str]) -> list[Model]:
        """Those named. With none named, the roster and the domain's trained taggers."""
        taggers = [] if tags else [f"{TAGGER}:{name}" for name in self.tagger_names(domain)]
        return self.roster.named(tags) + (self.roster.named(taggers) if taggers else [])

    @property
    def domains(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("fixtures/*/codebook.toml"))

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            raise UserError(
                f"{unknown('domain', name, self.domains)} "
                "A domain is a folder of fixtures/ with a codebook.toml."
            )
        return Domain(self.root / "fixtures" / name, self.root / "prompts")
