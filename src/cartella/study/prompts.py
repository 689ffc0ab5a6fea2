"""Render a task's prompts around a note, with the glossary entries and examples that fit it."""

import json
import re
import traceback
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Literal, Protocol

import jinja2
import jinja2.meta
import jinja2.nodes

from cartella.errors import UserError
from cartella.files.hashing import fingerprint
from cartella.files.records import Settings, validate
from cartella.files.text import read_text
from cartella.study.field_types import Field
from cartella.study.glossary import GlossaryEntry
from cartella.study.gold.notes import Note
from cartella.study.similarity import TextIndex
from cartella.study.tasks import Task
from cartella.study.values import fold
from cartella.study.verbatim import only_pastes_note

# Notepad adds `.txt` to the name that was typed, hence any run of these endings.
ENDINGS = re.compile(r"(\.(j2|jinja2?|txt))+$", re.IGNORECASE)
ROLES = ("system", "user", "assistant")
# `apply` relies on these, so a study that lacks their files uses the packaged ones.
ALWAYS_THERE = ("quoted", "quoted_whole")
STAND_IN = "<the note>"
# Marks where the note goes, in a rendering that serves every note. No template holds it.
SLOT = "\0note\0"
LOOKUPS = ("glossary_for", "examples_for")
GOLD_LOOKUP = re.compile(r"\bexamples_for\b")
# The others render a passage, which does not tell whose note it is from.
WHOLE_NOTE_STRATEGIES = ("plain", "self_check", "grounded")
# Every model is asked the same, and each request is needed to plan, to send and to report.
CACHED_RENDERINGS = 4096

Turns = list[tuple[str, str]]
"""Each message's role, and its text as it was rendered."""


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d_]+|[0-9]+|\+", fold(text)))


def as_reply(
    values: Mapping[str, Any], fields: Mapping[str, Field], *, omit_empty: bool = False
) -> dict[str, object]:
    """An example's values in the codebook's order, which is the only one that the schema allows."""
    reply: dict[str, object] = {}
    for name, field in fields.items():
        if omit_empty and name not in values:
            continue
        if field.kind.has_records:
            records = values.get(name, ())
            reply[name] = [as_reply(row, field.fields, omit_empty=omit_empty) for row in records]
        else:
            reply[name] = values.get(name, "")
    return reply


class Retriever:
    def __init__(self, entries: Sequence[GlossaryEntry], examples: Sequence[Note]) -> None:
        self._entries, self._examples = entries, examples

    @cached_property
    def hash(self) -> str:
        entries = [(entry.short, entry.long, entry.when) for entry in self._entries]
        notes = [(note.text, note.corrected, dict(note.fields or {})) for note in self._examples]
        return fingerprint(entries, notes)

    @cached_property
    def _forms(self) -> list[list[tuple[str, ...]]]:
        return [list(map(_words, entry.short)) for entry in self._entries]

    def glossary_for(self, note: str) -> list[GlossaryEntry]:
        words = _words(note)
        sizes = {len(form) for forms in self._forms for form in forms}
        runs = {words[at : at + size] for size in sizes for at in range(len(words))}
        pairs = zip(self._entries, self._forms, strict=True)
        return [entry for entry, forms in pairs if not runs.isdisjoint(forms)]

    @cached_property
    def _index(self) -> TextIndex:
        return TextIndex([note.text for note in self._examples])

    def examples_for(self, note: str, count: int = 3) -> list[Note]:
        """The examples most like the note, by cosine. The nearest comes last, next to the note."""
        return [self._examples[at] for at in reversed(self._index.by_nearness(note)[:count])]


class ExamplePool(Protocol):
    """Gold notes that a prompt may show. They are patient text."""

    @property
    def notes(self) -> Sequence[Note]: ...

    @property
    def hash(self) -> str: ...

    def nearest(self, text: str, count: int, answered: str) -> list[Note]:
        """Those most like `text`, the nearest first, that cannot give `answered` away."""


class PromptSettings(Settings):
    """What a template declares with `{% set name = value %}`, outside any block."""

    strategy: Literal["plain", "grounded", "self_check", "quoted", "quoted_whole"] = "plain"
    omit_empty: bool = False


class Prompts:
    """The prompts of one task. Of two folders that hold the same name, the first wins."""

    def __init__(
        self,
        task: Task,
        folders: list[Path],
        variables: Mapping[str, object],
        retriever: Retriever,
        packaged: list[Path],
        gold: ExamplePool | None = None,
    ) -> None:
        self._task, self._folders, self.retriever = task, folders, retriever
        self._packaged, self._gold = packaged, gold
        shipped, study_files = _prompts_in(packaged, task), _prompts_in(folders, task)
        self.files = {name: shipped[name] for name in shipped if name in ALWAYS_THERE} | study_files
        self.study_names = list(study_files)
        """The study's own prompts. A packaged one runs only if named, so upgrades add no case."""
        self._jinja = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._jinja.globals.update(variables, **{key: getattr(retriever, key) for key in LOOKUPS})
        self._jinja.globals["invented_examples_for"] = retriever.examples_for
        # Jinja's own `tojson` is for HTML: it would show the model escapes for `ì` and `'`.
        self._jinja.filters["json"] = partial(json.dumps, ensure_ascii=False)
        self._jinja.filters["as_reply"] = as_reply
        self._parse = cache(self._jinja.parse)
        self._render_cached = lru_cache(CACHED_RENDERINGS)(self._render)
        self._shared_turns = cache(self._turns_for_any_note)
        self.settings = cache(self._settings)
        self.gold_shown_by = cache(self._gold_shown_by)

    def _source(self, name: str) -> tuple[str, str, None] | None:
        # A packaged partial never stands in for one that the study has lost.
        shipped = Path(name).stem in ALWAYS_THERE
        for folder in [*self._folders, *self._packaged] if shipped else self._folders:
            if (folder / name).is_file():
                return read_text(folder / name), str(folder / name), None
        return None

    def asks_for_gold(self, name: str) -> bool:
        """Whether the prompt takes its examples from the gold, where there is any."""
        whole = self.settings(name).strategy in WHOLE_NOTE_STRATEGIES
        return whole and any(map(GOLD_LOOKUP.search, self.sources(name).values()))

    def _gold_shown_by(self, name: str) -> ExamplePool | None:
        """The gold that the prompt takes examples from. No other prompt needs it to be read."""
        return self._gold if self._gold and self.asks_for_gold(name) and self._gold.notes else None

    def _with_gold(self, gold: ExamplePool, answered: str, note: str, count: int = 3) -> list[Note]:
        """`examples_for`, from the gold. Invented examples make up the number."""
        own = gold.nearest(note, count, answered)
        return [*self.retriever.examples_for(note, count - len(own)), *reversed(own)]

    def messages(self, name: str, note: str, **shown: object) -> list[dict[str, str]]:
        """Render a prompt: its `{% call message(role) %}` blocks, then the rest as the user."""
        if shown:
            turns = self._render(name, note, **shown)
        elif note != STAND_IN and (shared := self._shared_turns(name)):
            turns = [(role, text.replace(SLOT, note)) for role, text in shared]
        else:
            turns = self._render_cached(name, note)
        texts = [(role, text.strip()) for role, text in turns]
        return [{"role": role, "content": text} for role, text in texts if text]

    def _turns_for_any_note(self, name: str) -> Turns | None:
        """The prompt around a SLOT, or None if more than that depends on the note."""
        self.settings(name)  # names the line of any mistake, which parsing alone would not
        templates = map(self._parse, self.sources(name).values())
        return self._render(name, SLOT) if all(map(only_pastes_note, templates)) else None

    def _render(self, name: str, note: str, **shown: object) -> Turns:
        path = self.files[name]
        turns: Turns = []

        def message(role: str, caller: Callable[[], str]) -> str:
            if role not in ROLES:
                raise ValueError(f"a message's role must be one of {', '.join(ROLES)}")
            turns.append((role, caller()))
            return ""

        # The report shows the stand-in's messages, and a server's error on the warm-up is printed.
        if note not in ("", STAND_IN) and (gold := self.gold_shown_by(name)):
            shown["examples_for"] = partial(self._with_gold, gold, note)
        try:
            template = self._jinja.get_template(f"{path.parent.name}/{path.name}")
            # Only some strategies give these, and a template may use them under any.
            unset: dict[str, object] = {"draft": note, "first": "", "question": None}
            unset |= {"doubts": [], "worked": [], "findings": []}
            rest = template.render(unset | shown, note=note, message=message)
        except UserError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if ENDINGS.search(frame.filename)]
            where = f"{ours[-1].filename}, line {ours[-1].lineno}" if ours else path
            # The error's own words may quote the note.
            detail = f": {error}" if note == STAND_IN else " on one of the notes"
            raise UserError(f"{where}: {type(error).__name__}{detail}.") from None
        return [*turns, ("user", rest)]

    def sources(self, name: str) -> dict[str, str]:
        """The text of a prompt's template, and of each one that it includes, by their paths."""
        path = self.files[name]
        sources: dict[str, str] = {}
        waiting = [f"{path.parent.name}/{path.name}"]
        while waiting:
            if (template := waiting.pop()) not in sources and (source := self._source(template)):
                sources[template] = source[0]
                included = jinja2.meta.find_referenced_templates(self._parse(source[0]))
                waiting += filter(None, included)
        return sources

    def pin(self, name: str) -> str:
        """Hash a prompt's template, what it includes and renders, and what it may look up."""
        rendered, sources = self.messages(name, STAND_IN), self.sources(name)
        parts: list[object] = [sorted(sources.values()), rendered]
        if any(lookup in source for lookup in LOOKUPS for source in sources.values()):
            parts.append(self.retriever.hash)
        if gold := self.gold_shown_by(name):
            parts.append(gold.hash)
        return fingerprint(*parts)

    def _settings(self, name: str) -> PromptSettings:
        self.messages(name, STAND_IN)
        declared = {
            node.target.name: getattr(node.node, "value", None)
            for node in self._parse(read_text(self.files[name])).body
            if isinstance(node, jinja2.nodes.Assign) and isinstance(node.target, jinja2.nodes.Name)
            if node.target.name in PromptSettings.model_fields
        }
        settings = validate(PromptSettings, declared, str(self.files[name]))
        if settings.strategy not in self._task.kind.strategies:
            raise UserError(
                f"{self.files[name]}: {self._task} has no strategy {settings.strategy}. "
                f"It has: {', '.join(self._task.kind.strategies) or 'none'}."
            )
        return settings

    def check(self, name: str) -> None:
        """Render without a real note, to find mistakes before any model time is spent."""
        self.settings(name)
        if self.messages(name, STAND_IN) == self.messages(name, ""):
            raise UserError(f"{self.files[name]}: never shows the note. Add {{{{ note }}}} to it.")


def _prompts_in(folders: list[Path], task: Task) -> dict[str, Path]:
    return dict(ChainMap(*(_prompt_files(folder / task) for folder in folders)))


def _prompt_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!._]*")):
        name = ENDINGS.sub("", path.name)
        if name == path.name:
            continue
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
            raise UserError(
                f"{path}: a prompt's name becomes a test id, so it may hold only "
                "ASCII letters, digits, '_', '-' and '.'. Rename the file."
            )
        if files.setdefault(name, path) != path:
            raise UserError(f"{path}: has the same name as {files[name].name}. Rename one.")
    return files
