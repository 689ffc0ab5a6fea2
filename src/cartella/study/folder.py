"""A study's folder: write a new one, find one, and find the files inside it."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cartella.errors import UserError, unknown
from cartella.files.privacy import make_durable_folder
from cartella.files.records import read_toml
from cartella.files.text import explain_write_errors
from cartella.study.data_folder import DATA_FOLDER, make_folder, move_out_of_cache
from cartella.study.domain import Domain
from cartella.study.roster import OWN_SYSTEM, SLUG, Model, Roster

ROSTER = Path("fixtures", "models.toml")
SYSTEMS = Path("fixtures", "systems")

# Named one by one, as in pyproject.toml, so that private/ and out/ can never come along.
STUDY_FILES = (
    ".gitignore",
    "conftest.py",
    "pytest.ini",
    "benchmarks/*.py",
    "metrics/*.py",
    "prompts/*/*.j2",
    "prompts/*/*/*.j2",
    "reports/*.j2",
    "fixtures/*.toml",
    "fixtures/*/*.toml",
    "fixtures/*/README.md",
    "fixtures/*/gold.jsonl",
    "fixtures/*/examples.jsonl",
    "fixtures/cardiology/outcomes.csv",
    "fixtures/*/prompts/*/*.j2",
)


def packaged_root() -> Path:
    """The study that ships with the engine: inside a wheel, or else the checkout itself."""
    package = Path(__file__).parents[1]
    return package / "_study" if (package / "_study").is_dir() else package.parents[1]


@dataclass(frozen=True)
class Study:
    """A user's folder of fixtures, prompts and benchmarks, and where its results are stored."""

    root: Path
    store_dir: Path
    out_dir: Path

    @classmethod
    def find(cls, start: Path) -> "Study":
        """The study that holds `start`; outside any, the packaged one, storing in `start`."""
        for folder in (start, *start.parents):
            if (folder / ROSTER).is_file():
                study = cls(folder, folder / ".cartella", folder / "reports" / "out")
                break
        else:
            study = cls(packaged_root(), start / ".cartella", start / ".cartella" / "reports")
        move_out_of_cache(study.store_dir, study.data_dir)
        return study

    @property
    def data_dir(self) -> Path:
        """The folder for what cannot be made again. All of `store_dir` can be."""
        return self.store_dir.with_name(DATA_FOLDER)

    def prepare_to_write(self, path: Path) -> None:
        """Make the folders of a file that is about to be written, if it is in `data_dir`."""
        if path.is_relative_to(self.data_dir):
            make_folder(self.data_dir)
            make_durable_folder(self.data_dir / path.relative_to(self.data_dir).parts[0])

    @property
    def packaged(self) -> bool:
        """Whether this is the engine's own study, used from outside any."""
        return self.store_dir.parent != self.root

    @property
    def records_dir(self) -> Path:
        """Where baselines and frozen choices are kept."""
        return self.data_dir if self.packaged else self.root / "benchmarks"

    def trained_dir(self, domain: str) -> Path:
        """Where a domain's taggers and learned systems are: out of git, as they hold its words."""
        return self.data_dir / "taggers" / domain

    def trained_names(self, domain: str) -> list[str]:
        return sorted(card.parent.name for card in self.trained_dir(domain).glob("[!.]*/card.json"))

    @property
    def systems_dir(self) -> Path:
        """The folder of the user's own systems. Outside a study, it is in the working folder."""
        return self.store_dir.parent / SYSTEMS

    @property
    def system_names(self) -> list[str]:
        paths = sorted(self.systems_dir.glob("[!._]*.py"))
        for path in paths:
            if not re.fullmatch(SLUG, path.stem):
                raise UserError(
                    f"{path}: a system's name becomes a test id, so it may hold only "
                    "ASCII letters, digits, '_', '-' and '.'. Rename the file."
                )
        return [path.stem for path in paths]

    def system_path(self, name: str) -> Path:
        if name not in self.system_names:
            raise UserError(
                f"{unknown('system', name, self.system_names)} {OWN_SYSTEM}:NAME is "
                f"{SYSTEMS / 'NAME.py'}, which has a function `extract(note, codebook)`."
            )
        return self.systems_dir / f"{name}.py"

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

    def models(self, tags: list[str], trained: Sequence[str] = ()) -> list[Model]:
        """The models named. With none: the roster, the `trained` tags and the user's systems."""
        if not tags:
            other_tags = [*trained, *(f"{OWN_SYSTEM}:{name}" for name in self.system_names)]
            models = [*self.roster.models, *(self.roster.named(other_tags) if other_tags else [])]
            return list({model.id: model for model in models}.values())
        models = self.roster.named(tags)
        for name in filter(None, (model.own_system for model in models)):
            self.system_path(name)
        return models

    @property
    def own_fixtures(self) -> Path:
        """The folder of the user's own domains. Outside a study, it is in the working folder."""
        return self.systems_dir.parent

    @property
    def _domain_folders(self) -> dict[str, Path]:
        """Outside a study, a domain that ships comes before the user's own of that name."""
        places = (self.own_fixtures, self.root / "fixtures")
        folders = (path.parent for place in places for path in place.glob("*/codebook.toml"))
        return {folder.name: folder for folder in folders if folder.name != SYSTEMS.name}

    @property
    def domains(self) -> list[str]:
        return sorted(self._domain_folders)

    def domain(self, name: str) -> Domain:
        if name not in self.domains:
            raise UserError(
                f"{unknown('domain', name, self.domains)} "
                "A domain is a folder of fixtures/ with a codebook.toml."
            )
        folder = self._domain_folders[name]
        return Domain(folder, self.root / "prompts", packaged_root() / "prompts")


def init_study(target: Path) -> None:
    source = packaged_root()
    names = [path.relative_to(source) for pattern in STUDY_FILES for path in source.glob(pattern)]
    with explain_write_errors(target):
        if taken := [name for name in names if os.path.lexists(target / name)]:
            raise UserError(
                f"{target / taken[0]}: already exists, so nothing was written. Name a new folder."
            )
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)
    for codebook in target.glob("fixtures/*/codebook.toml"):
        make_durable_folder(codebook.parent / "private")
