"""Train a tagger of any kind, and save it with its card."""

from dataclasses import asdict, dataclass
from pathlib import Path

from cartella.errors import UserError
from cartella.files.text import scratch_folder
from cartella.files.wording import counted
from cartella.study.folder import Study
from cartella.systems.taggers.dictionary import DictionaryTagger
from cartella.systems.taggers.encoders import choose_device, copy_encoder, silence_transformers
from cartella.systems.taggers.options import DEFAULT_PRESET, TaggerKind
from cartella.systems.taggers.presets import Hyperparameters, find_hyperparameters
from cartella.systems.taggers.system import require_libraries
from cartella.systems.taggers.training_data import (
    FitSummary,
    TrainingData,
    read_training_data,
)
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.store import TrainedSystem
from cartella.systems.trained.training import TrainingConsole, drafting, folder_to_train

# The distribution whose version a card records, besides spaCy, torch and transformers.
LIBRARIES = {"spacy": "spacy-transformers", "flair": "flair", "crf": "pytorch-crf"}


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `ner train`. `encoder` and `epochs` take the place of the preset's."""

    kind: TaggerKind
    domain: str
    name: str
    preset: str = DEFAULT_PRESET
    encoder: str | None = None
    epochs: int | None = None
    seed: int = 0
    data: Path | None = None
    annotator: str | None = None
    device: str = "auto"
    replace: bool = False
    encoding: str | None = None


def _train_neural(
    data: TrainingData,
    language: str,
    folder: Path,
    options: TrainingOptions,
    hyper: Hyperparameters,
    console: TrainingConsole,
) -> tuple[FitSummary, str]:
    """Train a neural tagger and save it in the folder. Also returns the device that it used."""
    console.show(f"Loading {hyper.encoder}")
    device = choose_device(options.device, options.kind)
    silence_transformers()
    import torch
    from transformers import set_seed

    from cartella.systems.taggers.neural import NetworkConfig, NeuralTagger, fit

    set_seed(options.seed)
    with scratch_folder(folder.parent) as start:
        window = copy_encoder(hyper.encoder, hyper.layers, hyper.window, start)
        console.say(
            f"Training {options.kind} on {device}: {hyper.encoder}, preset {options.preset}."
        )
        if device == "cpu" and options.preset == DEFAULT_PRESET:
            console.say("This preset takes hours or days on a CPU. --preset quick takes minutes.")
        config = NetworkConfig(
            kind=options.kind, labels=data.labels, language=language, join=hyper.join, window=window
        )
        try:
            tagger = NeuralTagger.new(config, start, device, hyper.dropout)
            fitted = fit(tagger, data, hyper, options.seed, console)
        except torch.OutOfMemoryError:
            raise UserError(
                f"{device} ran out of memory. Raise `accumulate` in the preset, which splits each "
                "batch into parts and learns the same."
            ) from None
        console.show("Saving")
        tagger.save(folder)
    return fitted, device


def train_tagger(study: Study, options: TrainingOptions, console: TrainingConsole) -> TrainedSystem:
    domain = study.domain(options.domain)
    target = folder_to_train(study, options.domain, options.name, replace=options.replace)
    hyper = find_hyperparameters(study, options.preset, options.kind)
    asked = {"encoder": options.encoder, "epochs": options.epochs}
    overrides = {key: value for key, value in asked.items() if value is not None}
    if hyper:
        hyper = hyper.model_copy(update=overrides)
    elif overrides:
        console.say(f"Not used by a dictionary: {', '.join(f'--{key}' for key in overrides)}.")
    require_libraries(options.kind)
    data = read_training_data(
        domain, options.data, options.annotator, options.seed, options.encoding
    )
    language = domain.codebook.language.code
    for remark in data.remarks:
        console.say(remark)
    console.say(
        f"{counted(len(data.training), 'note')} for training and {len(data.validation):,} "
        f"for validation, with {counted(len(data.labels), 'label')}."
    )
    plain = data.in_plain_text()
    with drafting(study, target, replace=options.replace) as draft:
        folder = draft.folder
        if hyper is None:
            dictionary = DictionaryTagger.learn(plain.training, language)
            dictionary.save(folder)
            f1 = plain.f1(dictionary.tag_all([note.text for note in plain.validation]))
            fitted, device, libraries = FitSummary(1, 1, f1), "cpu", ["spacy"]
        else:
            libraries = ["spacy", "torch", "transformers", LIBRARIES[options.kind]]
            fitted, device = _train_neural(plain, language, folder, options, hyper, console)
        draft.write_card(
            SeenNotes.of([*data.training, *data.validation], by_sentence=not data.by_document),
            libraries,
            kind=options.kind,
            labels=data.labels,
            encoder=hyper.encoder if hyper else None,
            preset=options.preset,
            settings=hyper.model_dump(exclude={"encoder"}, exclude_none=True) if hyper else {},
            seed=options.seed,
            training_notes=len(data.training),
            validation_notes=len(data.validation),
            device=device,
            **asdict(fitted),
        )
    return TrainedSystem(target)
