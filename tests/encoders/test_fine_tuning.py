"""`cartella learn --kind lora`, really run on a tiny model that starts from random weights."""

import json
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from statistics import fmean

import pytest
import torch
from helpers import PYTEST, SECRET, edit, figures, in_process, write_jsonl
from safetensors.torch import load_file
from tiny_chat import CHATML, POSITIONS, write_chat_model
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer
from watched import watching

from cartella.corpus import apply
from cartella.errors import UserError
from cartella.labelling.learn import lora, run
from cartella.labelling.learn.options import LearningOptions, LoraOptions
from cartella.study.folder import Study, init_study
from cartella.study.tasks import Task
from cartella.systems.learned.lora import fitting, network
from cartella.systems.learned.lora.answers import Piece
from cartella.systems.learned.lora.base import find_base
from cartella.systems.learned.lora.markup import NO_LOSS, ChatMarkup
from cartella.systems.trained.training import TrainingConsole

CODEBOOK = """
subject = "casi clinici"
language = { code = "it", yes = ["sì"], no = ["no"] }
[fields]
febbre = { type = "condition", description = "febbre" }
dolore = { type = "integer", description = "dolore", range = [1, 9] }
"""
GOLD = "fixtures/ward/gold.jsonl"
CHECKPOINT = "cartella-data/taggers/ward/.checkpoints/tiny.safetensors"


def rows(count, split):
    rng = random.Random(split)
    return [
        {
            "id": f"{split}-{number}",
            "text": text,
            "corrected": text.replace("dr", "dottor"),
            "fields": {"febbre": fever, "dolore": str(pain)},
            "split": split,
            "group": f"{split}-{number // 2}",
        }
        for number in range(count)
        for pain, fever in [(rng.randint(2, 4), rng.choice(["sì", "no"]))]
        for verb, bed in [("ha" if fever == "sì" else "nega", "".join(rng.sample("bcdfglmt", 6)))]
        for text in [f"dr {SECRET} {bed}: {verb} febbre, dolore {pain}"]
    ]


DEV, TEST = rows(40, "dev"), rows(10, "test")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    texts = [json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in DEV]
    return write_chat_model(tmp_path_factory.mktemp("base") / "tiny", texts)


@pytest.fixture
def ward(tmp_path, monkeypatch):
    init_study(tmp_path)
    (tmp_path / "fixtures/ward").mkdir()
    (tmp_path / "fixtures/ward/codebook.toml").write_text(CODEBOOK, encoding="utf-8")
    write_jsonl(tmp_path / GOLD, DEV + TEST)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def learn(ward, base):
    """Fine-tune, with Ctrl-C at the progress line that holds `stop_at`. Lines go in `said`."""

    def train(stop_at=None, task="extraction", epochs=2, base=base, **changes):
        def show(line):
            if stop_at and stop_at in line:
                raise KeyboardInterrupt

        chosen = {"kind": "lora", "replace": True, "augment": False} | changes
        settings = LoraOptions(str(base), epochs, "cpu")
        options = LearningOptions(Task(task), "ward", "tiny", lora=settings, **chosen)
        train.said = []
        return run.learn(Study.find(ward), options, TrainingConsole(train.said.append, show))

    return train


@pytest.fixture
def interrupt(learn, monkeypatch):
    def stop(at, **options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(fitting, "SAVE_EVERY_SECONDS", -1)
            learn(at, **options)

    return stop


def weights(saved):
    return (saved.folder / "model/model.safetensors").read_bytes()


def test_ollama_serves_what_was_learnt_and_the_benchmark_ranks_it(ward, base, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(ward / "ollama"))
    # Other tests have the other cores.
    edit(ward / "fixtures/models.toml", "[sampling.default]", "[sampling.default]\nnum_thread = 1")
    options = f"--base={base}", "--domain=ward", "--epochs=16", "--no-augment"
    said = in_process("learn", "extraction", "--kind=lora", *options).output
    assert "16 epochs will take about" in said
    assert "pytest benchmarks --domain ward --model learned:extraction --split test" in said

    command = [*PYTEST, "--domain=ward", "--model=learned:extraction", "--split=test", "--pull"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    line = figures(ward, "norm_f1")["learned-extraction", "gold"]
    assert float(line["value"]) >= 0.9
    assert f"cartella-extraction:{line['digest'][:12]}" in said
    assert (
        "fine-tuned learned-extraction with LoRA" in (ward / "reports/out/methods.html").read_text()
    )

    # Ollama read as many tokens as the training did, so it has the same markup.
    markup = ChatMarkup.of(AutoTokenizer.from_pretrained(base), "Extraction")
    trained_on = [len(markup.example(row["text"], []).tokens) - 1 for row in TEST]
    with closing(sqlite3.connect(ward / ".cartella/store.sqlite")) as store:
        served = [count for (count,) in store.execute("SELECT prompt_tokens FROM replies")]
    assert sorted(served) == sorted(trained_on)

    text = f"dr {SECRET} tmlgbc: ha febbre, dolore 3"
    [answer] = apply("extraction", [text], domain="ward", model="learned:extraction")
    assert answer.fields == {"febbre": "sì", "dolore": "3"}
    assert text[slice(*answer.evidence["dolore"])] == "3"


def test_the_seed_decides_the_weights(learn):
    assert weights(learn()) == weights(learn()) != weights(learn(seed=1))


@pytest.mark.parametrize(("stop_at", "step"), [("step 3/", 3), ("step 11/", 11), ("Saving", 16)])
def test_a_resumed_training_gives_the_weights_of_an_unbroken_one(
    ward, learn, interrupt, stop_at, step
):
    interrupt(stop_at)
    assert Study.find(ward).trained_names("ward") == []
    resumed = learn()
    digest = resumed.card.digest
    assert f"Going on from step {step} of 16." in learn.said
    assert not (ward / CHECKPOINT).exists()
    assert learn().card.digest == digest


@pytest.mark.parametrize("change", ["seed", "epochs", "label", "base", "damage"])
def test_a_checkpoint_of_another_training_is_not_resumed(ward, base, learn, interrupt, change):
    interrupt("step 3/")
    options = {"seed": {"seed": 1}, "epochs": {"epochs": 1}}.get(change, {})
    if change == "label":
        write_jsonl(ward / GOLD, [DEV[0] | {"fields": {"dolore": "9"}}, *DEV[1:]])
    elif change == "base":
        options = {"base": shutil.copytree(base, ward / "other")}
        tensors = ward / "other/model.safetensors"
        tensors.write_bytes(tensors.read_bytes()[:-4] + bytes(4))
    elif change == "damage":
        (ward / CHECKPOINT).write_bytes((ward / CHECKPOINT).read_bytes()[:-100])
    learn(**options)
    starts = [line.split()[0] for line in learn.said]
    assert ("Starting" in starts, "Going" in starts) == (True, False)


def test_it_stops_early_and_keeps_the_best_epoch(learn, monkeypatch):
    losses, adapters, kept = iter([3.0, 1.0, 2.0, 1.0, 4.0, 0.5]), [], []
    measure, save = network.AdaptedModel.loss, network.AdaptedModel.save_merged

    def flat(model):
        return torch.cat([part.detach().flatten() for part in model.adapter.values()])

    def scripted(model, batch, *, learn):
        if learn:
            return measure(model, batch, learn=learn)
        adapters.append(flat(model))
        return next(losses)

    def saving(model, folder):
        kept.append(flat(model))
        save(model, folder)

    monkeypatch.setattr(network.AdaptedModel, "loss", scripted)
    monkeypatch.setattr(network.AdaptedModel, "save_merged", saving)
    card = learn(epochs=9).card
    assert (card.epochs, card.best_epoch) == (5, 2)
    assert [torch.equal(adapter, kept[0]) for adapter in adapters] == [0, 1, 0, 0, 0]
    assert "Stopped early: no better since epoch 2." in learn.said


def test_free_text_is_learnt_but_does_not_decide_when_to_stop(ward, base, learn, monkeypatch):
    courses, course = [], lora.Course
    monkeypatch.setattr(lora, "Course", lambda *given: courses.append(course(*given)) or courses[0])
    free = 'altro = { type = "text", description = "altro" }\n'
    (ward / "fixtures/ward/codebook.toml").write_text(CODEBOOK + free, encoding="utf-8")
    write_jsonl(ward / GOLD, [row | {"fields": row["fields"] | {"altro": "dr"}} for row in DEV])
    learn(epochs=1)
    decode = AutoTokenizer.from_pretrained(base).decode
    parts = courses[0].examples[0], courses[0].validation
    assert [{'"altro"' in decode(row.tokens) for row in part} for part in parts] == [
        {True},
        {False},
    ]


def test_only_training_patients_are_copied_and_none_is_of_test(ward, learn, monkeypatch):
    copied, alter = [], lora.altered_copies

    def altering(lexer, notes, *rest):
        copied.extend(notes)
        return alter(lexer, notes, *rest)

    monkeypatch.setattr(lora, "altered_copies", altering)
    saved = learn(augment=True, epochs=1)
    patients = {note.group for note in copied}
    assert (len(copied), len(patients), saved.card.validation_notes) == (32, 16, 8)
    assert any("altered copies" in line for line in learn.said)
    gold = Study.find(ward).domain("ward").gold
    assert [saved.cannot_score(note) for note in gold] == [note.split == "dev" for note in gold]


def test_only_the_known_pieces_of_the_reply_are_taught(base):
    tokenizer = AutoTokenizer.from_pretrained(base)
    reply = [Piece("febbre"), Piece(" dolore", known=False), Piece(" 3")]
    example = ChatMarkup.of(tokenizer, "Extraction").example("nega", reply)
    assert tokenizer.decode(example.tokens) == (
        "<|im_start|>system\nExtraction<|im_end|>\n<|im_start|>user\nnega<|im_end|>\n"
        "<|im_start|>assistant\nfebbre dolore 3<|im_end|>"
    )
    taught = [label for label in example.labels if label != NO_LOSS]
    assert tokenizer.decode(taught) == "febbre 3<|im_end|>"


def test_a_template_with_no_system_turn_and_an_added_first_token(base):
    """Gemma's is like this. Ollama adds that token too, so its template must not have it."""
    first = "<|endoftext|>"
    tokenizer = AutoTokenizer.from_pretrained(base, bos_token=first)
    added = TemplateProcessing(f"{first} $A", special_tokens=[(first, tokenizer.bos_token_id)])
    tokenizer.backend_tokenizer.post_processor = added
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    tokenizer.chat_template = "{{ bos_token }}" + refusal + CHATML
    markup = ChatMarkup.of(tokenizer, "Extraction")
    assert markup.template.startswith('{{ "<|im_start|>user\\n" }}')
    assert tokenizer.decode(markup.example("x", []).tokens).startswith(f"{first}<|im_start|>user")


def test_a_tokenizer_with_no_pattern_of_its_own_cuts_as_ollama_will(base, tmp_path):
    """SmolLM2's is one. Ollama leaves the default base's as it is."""

    def words(folder):
        tokenizer, _ = network.load_tokenizer(find_base(str(folder)))
        return [
            word for word, _ in tokenizer.backend_tokenizer.pre_tokenizer.pre_tokenize_str("a ,")
        ]

    path = shutil.copytree(base, tmp_path / "other") / "tokenizer.json"
    plain = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"pre_tokenizer": plain}))
    assert (words(base), words(path.parent)) == (["a", "Ġ,"], ["a", "Ġ", ","])


def test_the_loss_is_the_librarys_whatever_the_padding_parts_or_recomputing(base, monkeypatch):
    monkeypatch.setattr(network, "quickest_type", lambda _: torch.float32)
    markup = ChatMarkup.of(AutoTokenizer.from_pretrained(base), "Extraction")
    batch = [markup.example("nega " * size, [Piece("dolore " * size)]) for size in (1, 9, 4)]

    def learnt():
        model = network.AdaptedModel(find_base(str(base)), "cpu", 0, 100)
        loss = model.loss(batch, learn=True)
        return model._model, loss, torch.cat([p.grad.flatten() for p in model.adapter.values()])

    plain, loss, gradient = learnt()
    counts = [sum(label != NO_LOSS for label in row.labels) for row in batch]
    each = [plain(torch.tensor([t]), labels=torch.tensor([y])).loss.item() for t, y in batch]
    assert loss == pytest.approx(fmean(each, counts), 1e-4)
    monkeypatch.setitem(network.TOKENS_AT_ONCE, "cpu", 1)
    monkeypatch.setattr(network, "free_bytes", lambda _: 4 * 2**20)
    frugal, _, in_parts = learnt()
    assert (plain.is_gradient_checkpointing, frugal.is_gradient_checkpointing) == (False, True)
    assert torch.allclose(gradient, in_parts, atol=1e-4)


def test_it_needs_no_network_and_keeps_its_files_private(ward, base, interrupt):
    with watching(ward) as watch:
        watch.give(GOLD, (ward / GOLD).read_bytes())
        interrupt("step 3/", task="correction")
        watch.check(derived=[CHECKPOINT])
        line = f"learn correction --kind lora --domain ward --name tiny --epochs 2 --base {base}"
        assert "Going on from step 3" in watch.run(f"{line} --device cpu")
        folder = ward / "cartella-data/taggers/ward/tiny"
        files = [path for path in folder.rglob("*") if path.is_file()]
        watch.give(tokenizer := folder / "model/tokenizer.json", tokenizer.read_bytes())
        watch.check(derived=[str(path.relative_to(ward)) for path in files])
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert load_file(folder / "model/model.safetensors").keys() == (
        load_file(base / "model.safetensors").keys()
    )


def test_a_note_that_is_too_long_is_left_out(ward, learn):
    long = [row | {"text": row["text"] + " 7" * POSITIONS} for row in DEV]
    write_jsonl(ward / GOLD, long[:2] + DEV[2:])
    card = learn(epochs=1).card
    assert card.training_notes + card.validation_notes == 38
    assert "Left out: 2 notes of over 1,024 tokens, counting the answer." in learn.said
    write_jsonl(ward / GOLD, long[:30] + DEV[30:])
    with pytest.raises(UserError, match=r"too few notes .* without 30 notes of over 1,024 tokens"):
        learn()


def test_a_lack_of_memory_is_told_before_the_first_step(learn, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(network, "free_bytes", lambda _: 2**20)
        with pytest.raises(UserError, match=r"GB of memory, and cpu has 0\.0 GB free"):
            learn("step 1/")
    monkeypatch.setattr(network, "pad_sequence", lambda *_: torch.empty(2**60, dtype=torch.int8))
    with pytest.raises(UserError, match=r"cpu ran out of memory\. .* a smaller model"):
        learn("step 1/")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.json", "Qwen2For", "SmolLM3For", "SmolLM3ForCausalLM, which Ollama cannot import"),
        ("config.json", "Qwen2ForCausalLM", "BertModel", "not a model of text alone that writes"),
        ("config.json", "{", '{"quantization_config": {"bits": 4},', "is quantised"),
        ("config.json", "{", "[", "is not a JSON object"),
        ("chat_template.jinja", "turn.content", "turn.role", "cannot lay out a note"),
        ("chat_template.jinja", None, None, "has no chat template"),
        ("model.safetensors", None, None, "has no model.safetensors"),
        ("tokenizer.json", '"BPE"', '"none"', "could not be loaded"),
    ],
)
def test_a_base_that_will_not_do_is_refused_before_the_notes_are_read(
    ward, base, learn, file, old, new, message
):
    other = shutil.copytree(base, ward / "other")
    if old:
        edit(other / file, old, new)
    else:
        (other / file).unlink()
    with pytest.raises(UserError, match=message):
        learn(base=other)
    assert learn.said == []
