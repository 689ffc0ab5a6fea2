"""Fine-tune a language model on the lessons, and save it for Ollama."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from cartella.errors import UserError
from cartella.files.privacy import OWNER_ONLY
from cartella.files.text import write_text
from cartella.files.wording import counted, listed
from cartella.labelling.learn.lessons import FEWEST_PATIENTS, Lessons
from cartella.labelling.learn.options import LearningOptions
from cartella.study.gold.notes import Note
from cartella.study.gold.selection import clusters
from cartella.systems.learned.augmenting import altered_copies
from cartella.systems.learned.lora.answers import keys_of, schema_of, taught_reply
from cartella.systems.learned.lora.base import find_base
from cartella.systems.learned.lora.checkpoint import Checkpoint
from cartella.systems.learned.lora.fitting import SETTINGS, Course, Fitting
from cartella.systems.learned.lora.markup import ChatMarkup, Example
from cartella.systems.learned.lora.network import AdaptedModel, explaining_memory, load_tokenizer
from cartella.systems.learned.lora.saved import SERVING, WEIGHTS, Serving
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.taggers.encoders import choose_device, silence_transformers
from cartella.systems.trained.seen import apart_from
from cartella.systems.trained.training import Draft, TrainingConsole, hold_out_validation

# Of a note with its reply.
MOST_TOKENS = 8192
# Each epoch has new altered copies: so many for each note, up to a limit.
COPIES_PER_NOTE, MOST_COPIES_PER_EPOCH, MOST_COPIES = 3, 1000, 20_000


class LoraTraining:
    def __init__(
        self, lexer: Lexer, target: Path, options: LearningOptions, console: TrainingConsole
    ) -> None:
        """It checks the device and the base at once, since a teacher's work may take hours."""
        self._lexer, self._options, self._console = lexer, options, console
        self.checkpoint = Checkpoint.beside(target)
        self._device = choose_device(options.lora.device, options.kind)
        silence_transformers()
        self._base = find_base(options.lora.base)
        tokenizer, positions = load_tokenizer(self._base)
        self._markup = ChatMarkup.of(tokenizer, options.task.kind.heading)
        self._most_tokens = min(positions or MOST_TOKENS, MOST_TOKENS)
        self._schema = schema_of(options.task, lexer.codebook)
        self._augment = options.augment and self._schema is not None

    def run(self, lessons: Lessons, draft: Draft) -> None:
        options, console = self._options, self._console
        training, validation = self._split(lessons.notes)
        learnt = self._fields_shown(training)
        console.show("Preparing the notes")
        checks = [self._example(self._without_free_text(note)) for note in validation]
        course = Course(self._base.digest(), options.seed, self._epochs(training), checks)
        copies = len(course.examples[0]) - len(training)
        console.say(
            f"Fine-tuning {self._base.name} on {self._device}: {counted(len(training), 'note')} "
            f"for training and {len(validation):,} for validation."
            + (f" Each epoch adds {copies:,} altered copies." if copies else "")
        )
        with explaining_memory(self._device):
            console.show(f"Loading {self._base.name}")
            model = AdaptedModel(self._base, self._device, options.seed, len(course.longest.tokens))
            fitting = Fitting(model, course, self.checkpoint, console)
            fitting.run()
            console.show("Saving")
            model.save_merged(draft.folder / WEIGHTS)
        markup, state = self._markup, fitting.state
        serving = Serving(template=markup.template, stop=markup.end, keys=keys_of(self._schema))
        write_text(draft.folder / SERVING, serving.model_dump_json(indent=2) + "\n", OWNER_ONLY)
        used = lessons.among(training)
        replace(draft, started=draft.started - fitting.earlier_seconds).write_card(
            lessons.seen,
            ["peft", "torch", "transformers"],
            kind=options.kind,
            task=options.task,
            labels=learnt,
            encoder=self._base.name,
            settings=SETTINGS
            | {"rate": fitting.rate, "augment": self._augment, "validation_losses": state.losses},
            seed=options.seed,
            training_notes=len(used.gold),
            validation_notes=len(validation),
            teacher=lessons.teacher,
            teacher_notes=len(used.taught),
            epochs=len(state.losses),
            best_epoch=state.best_epoch,
            validation_f1=None,
            device=self._device,
        )

    def _example(self, note: Note) -> Example:
        return self._markup.example(note.text, taught_reply(note, self._schema))

    def _without_free_text(self, note: Note) -> Note:
        """Free text can be worded in many ways, so its loss would drown that of the values."""
        fields = self._options.task.kind.fields(self._lexer.codebook)
        free = {name for name, field in fields.items() if field.kind.free_text}
        return note if free == fields.keys() else replace(note, unscored=note.unscored | free)

    def _fits(self, example: Example) -> bool:
        return len(example.tokens) <= self._most_tokens

    def _split(self, notes: Sequence[Note]) -> tuple[list[Note], list[Note]]:
        """The training and validation notes. A note is never cut, as its labels would not be."""
        usable = [note for note in notes if self._fits(self._example(note))]
        too_long = (
            f"{counted(len(notes) - len(usable), 'note')} of over {self._most_tokens:,} tokens, "
            "counting the answer"
        )
        if len(set(clusters(usable))) < FEWEST_PATIENTS:
            larger = self._most_tokens < MOST_TOKENS
            raise UserError(
                f"too few notes to fine-tune on, without {too_long}. "
                + ("Give --base a model with a longer context, or use" if larger else "Use")
                + " --kind quick."
            )
        if len(usable) < len(notes):
            self._console.say(f"Left out: {too_long}.")
        training, validation = hold_out_validation(usable, self._options.seed, by_document=True)
        if not (training := apart_from(training, validation)):
            raise UserError(
                "the notes are all near copies of each other, so none is left to learn from "
                "once some are held out. Label notes that differ more."
            )
        return training, validation

    def _fields_shown(self, training: Sequence[Note]) -> list[str]:
        """The fields that have an example. It remarks on the others."""
        fields = self._options.task.kind.fields(self._lexer.codebook)
        shown = [name for name in fields if any(note.texts.get(name) for note in training)]
        if fields and not shown:
            raise UserError("no training note has a value for any field. Label notes that do.")
        if lacking := [name for name in fields if name not in shown]:
            self._console.say(f"No training note has a value for: {listed(lacking)}.")
        return shown

    def _epochs(self, training: Sequence[Note]) -> list[list[Example]]:
        """The examples of each epoch: every training note, and its share of the altered copies."""
        seed, epochs = self._options.seed, self._options.lora.epochs
        each = min(COPIES_PER_NOTE * len(training), MOST_COPIES_PER_EPOCH)
        copies: list[Example] = []
        if self._augment:
            per_note = math.ceil(min(each * epochs, MOST_COPIES) / len(training))
            altered = altered_copies(self._lexer, training, seed, per_note)
            copies = list(filter(self._fits, map(self._example, altered)))
            random.Random(seed).shuffle(copies)
        notes, in_turn = list(map(self._example, training)), cycle(copies)
        return [[*notes, *islice(in_turn, min(each, len(copies)))] for _ in range(epochs)]
