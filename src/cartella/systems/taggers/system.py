"""A trained tagger as a system. Its spans are stored once, and serve both of its tasks."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from threading import Lock

from cartella.errors import UserError, require_extra, unknown
from cartella.models.chat import Reply, Status
from cartella.models.hardware import this_machine
from cartella.study.codebook import Codebook
from cartella.study.field_types import Field
from cartella.study.gold.spans import Span
from cartella.study.roster import TAGGER_PROMPT
from cartella.systems.answer import BETWEEN_VALUES, Answer, DecidedBy, Flag, FlagKind, Value
from cartella.systems.checks.claims import naming_cell
from cartella.systems.checks.flags import text_flags
from cartella.systems.checks.records import check_marked
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.lexer.spans import values_of
from cartella.systems.system import LocalSystem
from cartella.systems.taggers.dictionary import DictionaryTagger
from cartella.systems.taggers.encoders import choose_device, silence_transformers
from cartella.systems.taggers.options import KINDS
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.store import TrainedSystem

# The module that each neural kind imports, besides torch and transformers.
MODULES = {"spacy": "spacy_transformers", "flair": "flair", "crf": "torchcrf"}


class TaggerSystem(LocalSystem):
    """Marks a note's spans with a trained tagger. That is the answer of the `ner` task."""

    prompt = TAGGER_PROMPT
    deterministic = True

    def __init__(self, saved: TrainedSystem, lexer: Lexer) -> None:
        super().__init__()
        self._saved, self._lexer, self._hardware = saved, lexer, ""
        self._tag: Callable[[str], list[Span]] | None = None

    @property
    def seen(self) -> SeenNotes:
        return self._saved.seen

    def run(self, note: str) -> Reply:
        tag = self._tag or self._load()
        start = time.perf_counter()
        spans = tag(note)
        seconds = time.perf_counter() - start
        return Reply(Status.OK, json.dumps(spans), seconds=seconds, hardware=self._hardware)

    def _load(self) -> Callable[[str], list[Span]]:
        """Only a note that the store lacks comes here, so a cached run needs no torch."""
        start = time.perf_counter()
        self._tag = load_tagger(self._saved)
        self._tag("x")  # so that the first note is not timed for what loads on first use
        self.load_seconds = time.perf_counter() - start
        torch = sys.modules.get("torch") if self._saved.card.encoder else None
        self._hardware = this_machine(on_gpu=bool(torch and torch.cuda.is_initialized()))
        return self._tag

    def close(self) -> None:
        self._tag = None

    def read(self, note: str, output: str) -> Answer:
        return Answer(spans=[Span(*span) for span in json.loads(output)])


class TaggerExtraction(TaggerSystem):
    """Fills the codebook's fields from the spans that a tagger marks."""

    def read(self, note: str, output: str) -> Answer:
        codebook, marked = self._lexer.codebook, super().read(note, output).spans
        lists = [name for name, field in codebook.fields.items() if _takes_records(field)]
        labels = codebook.span_labels.keys() - lists
        spans = [span for span in marked if span.label in labels]
        values, reading = values_of(self._lexer, note, spans), self._lexer.read(note)
        voided = frozenset().union(*reading.voids.values())
        conflicts = [
            Flag(FlagKind.CONFLICT, name, BETWEEN_VALUES.join(rivals))
            for name, rivals in values.conflicts.items()
        ]
        missed = [Flag(FlagKind.MISSED, name) for name in values.unread]
        found = {
            name: Value(name, text, values.evidence[name], DecidedBy.TAGGER)
            for name, text in values.fields.items()
        }
        flags = [*text_flags(reading), *conflicts, *missed]
        for name in lists:
            places = [span[:2] for span in sorted(marked) if span.label == name]
            checked = check_marked(self._lexer, reading, name, places, DecidedBy.TAGGER)
            flags += checked.flags
            if checked.kept:
                found[name] = checked.kept
        kept = [found[name] for name in codebook.fields if name in found and name not in voided]
        return Answer(values=kept, flags=flags)


def _takes_records(field: Field) -> bool:
    """Whether it is a list, and one span can stand for a record of it."""
    return field.kind.has_records and bool(naming_cell(field))


def label_mismatch(saved: TrainedSystem, codebook: Codebook) -> str:
    """Why the tagger cannot fill this codebook. Empty if it can."""
    known = sorted(codebook.span_labels.keys() & saved.card.labels)
    lists = {name: field for name, field in codebook.fields.items() if field.kind.has_records}
    if any(label not in lists or _takes_records(lists[label]) for label in known):
        return ""
    if known:
        return (
            f"marks only {known[0]}, a list with no `key`, so its spans fill no cell. "
            "In the codebook, set `key` to the field that a span holds."
        )
    return "has none of the codebook's labels. Score it with: cartella ner evaluate"


def require_libraries(kind: str) -> None:
    """Check that this kind's extra is installed. Call it before torch is imported."""
    if kind in MODULES:
        # Threads that spin while they wait make a shared CPU several times slower.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        require_extra("taggers", "spacy", "torch", "transformers", MODULES[kind])
    else:
        require_extra("ner", "spacy")


def _open(saved: TrainedSystem) -> Callable[[Sequence[str]], list[list[Span]]]:
    if (kind := saved.card.kind) not in KINDS:
        raise UserError(f"{saved.folder}: {unknown('kind', kind, KINDS)} Upgrade cartella.")
    require_libraries(kind)
    if kind == "dictionary":
        return DictionaryTagger.open(saved.folder).tag_all
    silence_transformers()
    from cartella.systems.taggers.neural import NeuralTagger

    try:
        return NeuralTagger.open(saved.folder, choose_device("auto", kind)).tag_all
    except UserError:
        raise
    except Exception as error:  # four libraries read the files, and share no base class
        raise UserError(
            f"{saved.folder}: cannot be opened ({type(error).__name__}). If a file is missing or "
            "cut short, copy the folder again, or train the tagger again with --replace."
        ) from None


def load_tagger(saved: TrainedSystem) -> Callable[[str], list[Span]]:
    """A function from a text to its spans, in order and never overlapping. It is thread-safe."""
    tag_all, lock = _open(saved), Lock()

    def tag(text: str) -> list[Span]:
        with lock:
            return tag_all([text])[0]

    return tag
