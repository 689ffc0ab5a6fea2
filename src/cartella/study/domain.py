"""A domain: one kind of note, and its folder of `fixtures/`, which is read on first use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from cartella.errors import UserError
from cartella.files.encodings import known_encoding, remember_encoding
from cartella.files.hashing import fingerprint
from cartella.files.outputs import SET_ASIDE
from cartella.files.privacy import make_durable_folder
from cartella.files.records import Settings, read_optional_toml, read_toml
from cartella.files.tables.reading import OTHER_WORKBOOKS, READABLE
from cartella.study.codebook import Codebook
from cartella.study.cues import Cues
from cartella.study.glossary import Dictionary, Glossary, GlossaryEntry, Vocabulary
from cartella.study.gold.columns import renamed_gold_columns
from cartella.study.gold.notes import GoldRow, Note, read_gold
from cartella.study.gold.rows import open_rows
from cartella.study.language import PROMPTS_LANGUAGE
from cartella.study.options import format_options
from cartella.study.prompts import ExamplePool, Prompts, Retriever
from cartella.study.tasks import Task

PageLanguage = Literal["it", "en"]
Translations = dict[PageLanguage, str]
# In `private/`: the sample, and all that was typed in `cartella annotate`.
LABEL_LOG = "labels.sqlite"


class FormGroup(Settings):
    """Some fields that the form shows under one title, each with a title of its own."""

    title: Translations = {}
    fields: dict[str, Translations] = {}


class FormWording(Settings):
    """A domain's `form.toml`, for the labelling form. A person types `blank` and `unreadable`."""

    version: Literal[1] = 1
    blank: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    rules: dict[PageLanguage, tuple[str, ...]] = {}
    hints: dict[str, Translations] = {}
    labels: dict[str, Translations] = {}
    groups: tuple[FormGroup, ...] = ()


class StopWords(Settings):
    """A domain's `stop_words.toml`: words too common to list, separated by white space."""

    version: Literal[1] = 1
    words: str = ""


@dataclass(frozen=True)
class Domain:
    folder: Path
    shared_prompts: Path
    packaged_prompts: Path

    @cached_property
    def codebook(self) -> Codebook:
        return read_toml(self.folder / "codebook.toml", Codebook)

    @cached_property
    def glossary(self) -> Glossary:
        return read_optional_toml(self.folder / "glossary.toml", Glossary)

    @cached_property
    def _written_vocabulary(self) -> Vocabulary:
        return read_optional_toml(self.folder / "vocabulary.toml", Vocabulary)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The domain's vocabulary. If it names no dictionary, it gets that of its language.

        With none, an ordinary word would be doubted, or mended into a field's name.
        """
        written, language = self._written_vocabulary, self.codebook.language
        # A codebook that names no language may be in any.
        known = "code" in language.model_fields_set and language.primary in get_args(Dictionary)
        if written.dictionary or not known:
            return written
        return written.model_copy(update={"dictionary": language.primary})

    @property
    def plain_entries(self) -> list[GlossaryEntry]:
        """The short forms whose meaning does not depend on the words beside them."""
        free = [entry for entry in self.vocabulary.entries if not (entry.after or entry.before)]
        return [*self.glossary.entries, *free]

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """The words that lists of words leave out, in lower case. The lexer does not use them."""
        listed = read_optional_toml(self.folder / "stop_words.toml", StopWords)
        return frozenset(listed.words.lower().split())

    @property
    def form_wording(self) -> FormWording:
        return read_optional_toml(self.folder / "form.toml", FormWording)

    @property
    def cues_path(self) -> Path:
        return self.folder / "cues.toml"

    @cached_property
    def cues(self) -> Cues:
        return read_optional_toml(self.cues_path, Cues)

    @property
    def decimals(self) -> dict[str, int]:
        rules = self.cues.fields.items()
        return {name: rule.decimals for name, rule in rules if rule.decimals is not None}

    @cached_property
    def lexicon_hash(self) -> str:
        """A hash of all that the lexer reads. It omits defaults, so a new key changes nothing."""
        prose: Any = {"subject": True, "rules": True, "fields": {"__all__": {"description"}}}
        codebook = self.codebook.model_dump(mode="json", exclude=prose, exclude_defaults=True)
        # The dictionary follows from the codebook, as a release may improve.
        files = self.cues, self.glossary, self._written_vocabulary
        dumps = (file.model_dump(mode="json", exclude_defaults=True) for file in files)
        return fingerprint(codebook, *dumps)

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
        make_durable_folder(private)
        # Excel keeps a `~$` file beside a workbook that is open.
        named = sorted(private.glob("[!.~]*"), key=str)  # Windows would ignore a path's case
        present = [path for path in named if not path.name.startswith((LABEL_LOG, SET_ASIDE))]
        files = [path for path in present if path.suffix.lower() in READABLE]
        strays = [path for path in present if path.suffix.lower() in OTHER_WORKBOOKS]
        passed_over = strays if files else present
        if passed_over:
            # Falling back would pass off scores on synthetic notes as scores on theirs.
            raise UserError(
                f"{passed_over[0]}: is not read as gold. Save it there as XLSX, CSV or JSON Lines, "
                "or move it out. An empty folder uses the notes that ship with the study."
            )
        return files or [self.folder / "gold.jsonl"]

    def set_gold_encoding(self, encoding: str | None) -> None:
        """Remember the encoding of the user's gold, so that every later command reads the same."""
        if encoding is None:
            return
        if not self.private:
            raise UserError(
                f"--encoding is that of your own gold, and {self.folder / 'private'} has none. "
                "Is --domain right?"
            )
        remember_encoding(self.gold_files, known_encoding(encoding))

    @cached_property
    def gold(self) -> list[Note]:
        if not (self.private or self.gold_files[0].exists()):
            name = self.folder.name
            raise UserError(
                f"{self.folder}: has no gold notes. Put a spreadsheet of them in its private/ "
                f"folder, or make them with: cartella annotate NOTES{format_options(domain=name)}"
            )
        return read_gold(self.gold_files, self.codebook, self.decimals)

    def upgrade_notice(self, step: str) -> str:
        """Name the gold's columns that 0.7.0 ignored, if any: they change a gold nobody edited."""
        tables = (open_rows(path, GoldRow, self.codebook) for path in self.gold_files)
        columns = {
            f"{table.columns[at]} as {key}": None
            for table in tables
            for at, key in renamed_gold_columns(table, self.codebook).items()
            if key != "source"
        }
        if not columns:
            return ""
        return (
            f" If you only upgraded: cartella now reads the gold's column {', '.join(columns)}, "
            f"which 0.7.0 ignored. {step}"
        )

    @property
    def private(self) -> bool:
        """Whether the gold is the user's own, in `private/`."""
        return self.gold_files[0].parent != self.folder

    @property
    def gold_source(self) -> str:
        return ", ".join(map(str, self.gold_files))

    def _by_language(self, prompts: Path) -> list[Path]:
        """The folders of prompts to search, in order. English stands in for a missing language."""
        code = self.codebook.language.primary
        languages = [code] if code == PROMPTS_LANGUAGE else [code, "en"]
        return [*(prompts / language for language in languages), prompts]

    def prompts(
        self, task: Task, examples: list[Note] | None = None, gold: ExamplePool | None = None
    ) -> Prompts:
        """The task's prompts. They show the domain's own examples, unless others are given.

        To send a prompt or to pin it, use `prompts_with_gold`, which gives the `gold`.
        """
        if examples is None:
            examples = [note for note in self.examples if note.labelled_for(task)]
        variables = {
            "subject": self.codebook.subject,
            "rules": self.codebook.rules,
            "fields": self.codebook.fields,
            "language": self.codebook.language,
            "glossary": self.glossary.entries,
            "examples": examples,
        }
        retriever = Retriever(self.plain_entries, examples)
        folders = [self.folder / "prompts", *self._by_language(self.shared_prompts)]
        packaged = self._by_language(self.packaged_prompts)
        return Prompts(task, folders, variables, retriever, packaged, gold)
