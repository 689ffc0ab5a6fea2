"""A domain: one folder of `fixtures/`, read on first use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cartella.errors import UserError
from cartella.study.codebook import Codebook
from cartella.study.glossary import Glossary
from cartella.study.gold import Note, read_gold
from cartella.study.prompts import Prompts
from cartella.study.tasks import Task
from cartella.tables.records import read_toml
from cartella.tables.text import keep_private


@dataclass(frozen=True)
class Domain:
    folder: Path
    shared_prompts: Path

    @cached_property
    def codebook(self) -> Codebook:
        return read_toml(self.folder / "codebook.toml", Codebook)

    @cached_property
    def glossary(self) -> Glossary:
        path = self.folder / "glossary.toml"
        return read_toml(path, Glossary) if path.exists() else Glossary()

    @cached_property
    def examples(self) -> list[Note]:
        path = self.folder / "examples.jsonl"
        return read_gold([path], self.codebook) if path.exists() else []

    @cached_property
    def gold_files(self) -> list[Path]:
        """The user's own gold where there is any, else the domain's `gold.jsonl`."""
        private = self.folder / "private"
        if not private.exists():
            return [self.folder / "gold.jsonl"]
        keep_private(private)
        present = sorted(private.glob("[!.]*"))
        files = [path for path in present if path.suffix.lower() == ".jsonl"]
        if present and not files:
            # Falling back would pass off scores on synthetic notes as scores on theirs.
            raise UserError(
                f"{present[0]}: is not a .jsonl file. Save your gold there as JSON Lines "
                "(say gold.jsonl), or empty the folder to use the notes that ship with the study."
            )
        return files or [self.folder / "gold.jsonl"]

    @cached_property
    def gold(self) -> list[Note]:
        return read_gold(self.gold_files, self.codebook)

    @property
    def private(self) -> bool:
        return self.gold_files[0].parent != self.folder

    @property
    def gold_source(self) -> str:
        return ", ".join(map(str, self.gold_files))

    def prompts(self, task: Task) -> Prompts:
        variables = {
            "subject": self.codebook.subject,
            "rules": self.codebook.rules,
            "fields": self.codebook.fields,
            "glossary": self.glossary.entries,
            "examples": [note for note in self.examples if note.labelled_for(task)],
        }
        return Prompts(task, [self.folder / "prompts", self.shared_prompts], variables)
