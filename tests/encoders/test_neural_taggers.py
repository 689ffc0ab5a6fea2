"""The three neural taggers, really trained on a tiny encoder that starts from random weights."""

import json
import random
import shutil
import socket
import string
import tempfile
from pathlib import Path

import pytest
import torch
from helpers import FORMATS, SECRET, edit, in_process, owner_only, write_jsonl
from safetensors.torch import load_file
from taught import DOMAIN, GOLD, anamnesis, evaluate, new_study, rows, saved, train
from transformers import BertConfig, BertModel, BertTokenizerFast
from watched import watching

from cartella.errors import UserError
from cartella.models.encoder import revision
from cartella.study.folder import Study
from cartella.study.gold.spans import Span
from cartella.systems.taggers.encoders import _fetch, choose_device
from cartella.systems.taggers.neural import NeuralTagger
from cartella.systems.taggers.system import load_tagger
from cartella.systems.taggers.training_data import TrainingData

KINDS = ["spacy", "flair", "crf"]
DEV, TEST = rows(50, "dev"), rows(20, "test")
PRESET = """
[presets.tiny.{kind}]
encoder = "encoder"
layers = 1
epochs = 7
batch = 4
rate = 3e-3
head_rate = 1e-2
empty_share = 0.1
dropout = 0
"""
PIECES = "riferisce nega diabete mellito iper ##tensione arteriosa bpco vive dolore torace"


def write_encoder(folder):
    signs = string.ascii_lowercase + string.digits + ".,"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *PIECES.split(), *signs]
    pieces += [f"##{sign}" for sign in signs]
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(pieces))
    BertTokenizerFast(str(folder / "vocab.txt"), do_lower_case=True).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 48}
    # Large weights, so that a word's neighbours count from the start.
    config = BertConfig(
        len(pieces), num_hidden_layers=2, num_attention_heads=2, initializer_range=0.15, **sizes
    )
    BertModel(config).save_pretrained(folder)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """On tensors this small, threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its name has what spaCy's settings would take for a variable."""
    folder = new_study(tmp_path_factory.mktemp("studies") / "${là} bas", DEV + TEST)
    write_encoder(folder / "encoder")
    presets = "".join(PRESET.format(kind=kind) for kind in KINDS)
    (folder / "fixtures/taggers.toml").write_text(presets)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module", params=KINDS)
def kind(request, study):
    train(request.param, "--preset=tiny")
    return request.param


@pytest.fixture
def add_keys(study):
    """Add keys to every preset, for one test."""
    path = study / "fixtures/taggers.toml"
    before = path.read_text()
    yield lambda keys: edit(path, "dropout = 0", keys)
    path.write_text(before)


def retrain(study, kind, *args):
    done = train(kind, "--preset=tiny", "--name=again", "--replace", *args)
    return saved(study, "again"), done


def f1(name):
    return evaluate(name)["metrics"]["span_f1"]["value"]


def test_it_learns_denials_which_a_dictionary_cannot(kind):
    train("dictionary", "--preset=tiny", "--replace")
    assert f1(kind) > 0.95 > 0.7 > f1("dictionary") > 0.3


def test_untrained_it_scores_near_zero(study, kind):
    tagger, _ = retrain(study, kind, "--epochs=0")
    assert f1("again") < 0.1
    assert tagger.card.validation_f1 < 0.1


def test_the_same_seed_gives_the_same_tagger(study, kind, add_keys):
    add_keys("dropout = 0.2\naccumulate = 2")
    first, again, other = (
        retrain(study, kind, "--epochs=1", f"--seed={seed}")[0].card.digest for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_copy_tags_as_before_it_was_saved_with_no_encoder_or_network(
    study, kind, monkeypatch, tmp_path
):
    # Half-trained, on nonsense: there, any weight that is lost changes the tags.
    words = random.Random(0).choices(PIECES.replace(" ##", "").split(), k=300)
    texts, before, save = [" ".join(words), TEST[0]["text"]], [], NeuralTagger.save

    def tag_and_save(tagger, folder):
        before.extend(tagger.tag_all(texts))
        save(tagger, folder)

    monkeypatch.setattr(NeuralTagger, "save", tag_and_save)
    retrain(study, kind, "--epochs=2")
    shutil.copytree(study, tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy/encoder")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    tag = load_tagger(saved(tmp_path / "copy", "again"))
    assert list(map(tag, texts)) == before
    assert before[0]


def test_a_long_note_is_tagged_to_its_end(study, kind):
    tag, rng, text, spans = load_tagger(saved(study, kind)), random.Random(1), "", []
    for _ in range(150):
        more, added = anamnesis(rng)
        spans += [Span(start + len(text), end + len(text), label) for start, end, label in added]
        text += more
    assert len(set(tag(text)) & set(spans)) > 0.95 * len(spans)
    # With no full stops it is one sentence, of 2,000 tokens. That is unlike its training, so it is
    # only asked for some right spans in each tenth.
    right = {span.start for span in tag(text.replace(".", ","))} & {span.start for span in spans}
    assert {10 * start // len(text) for start in right} == set(range(10))


@pytest.mark.parametrize(
    "odd",
    ["", " \n", "\u200b \x00 \ud800 🫀 [SEP] [PAD].", "x" * 99 + ".", "心" * 3000 + "."],
    ids=["empty", "blank", "no pieces", "99 pieces", "3000 pieces"],
)
def test_odd_text_shifts_no_offset(study, kind, odd):
    tag = load_tagger(saved(study, kind))
    assert tag(odd + " Nega bpco.")[-1] == Span(len(odd) + 6, len(odd) + 10, "NOCOPD")
    assert odd.strip() or tag(odd) == []


def test_apply_uses_it(study, kind, tmp_path):
    notes = write_jsonl(tmp_path / "notes.jsonl", [{"id": "1", "text": "Nega bpco."}])
    answers = {}
    for task in ("ner", "extraction"):
        out = tmp_path / f"{task}.jsonl"
        in_process("apply", task, notes, "-o", out, DOMAIN, f"--model=tagger:{kind}")
        answers[task] = json.loads(out.read_text())
    assert answers["ner"]["spans"] == [{"start": 5, "end": 9, "label": "NOCOPD"}]
    assert {key: value for key, value in answers["extraction"]["fields"].items() if value} == {
        "COPD": "absent"
    }


def test_it_leaves_no_text_and_only_private_json_and_safetensors(
    study, kind, tmp_path, monkeypatch, capfd, caplog
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(study.rglob("*"))
    tagger, done = retrain(study, kind, "--epochs=1")
    assert "Epoch 1/1: loss" in done.stdout
    assert SECRET not in "".join([done.output, *capfd.readouterr(), caplog.text])
    added = [path for path in set(study.rglob("*")) - before if path.suffix != ".lock"]
    assert all(path.is_relative_to(tagger.folder) for path in added)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    for path in (entry for entry in tagger.folder.rglob("*") if entry.is_file()):
        assert path.suffix in (".json", ".safetensors")
        assert owner_only(path)
        assert SECRET.encode() not in path.read_bytes()


def test_a_tagger_of_version_1_still_tags(kind):
    tagger = NeuralTagger.open(FORMATS / f"tagger-1-{kind}", "cpu")
    assert tagger.tag_all(["Nega bpco. Riferisce diabete mellito."]) == [
        [Span(5, 9, "NOCOPD"), Span(21, 36, "DB")]
    ]


@pytest.mark.parametrize("patience", ["patience = 2", "patience_steps = 30"])
def test_it_stops_early_and_keeps_the_best_epoch(study, add_keys, monkeypatch, patience):
    """An epoch has 23 steps. Validation's verdicts are set here, and what it saw is noted."""
    verdicts, by_epoch = iter([0, 0, 0, 0.5, 0.4, 0.3]), []
    monkeypatch.setattr(TrainingData, "f1", lambda *_: next(verdicts))
    tag_all = NeuralTagger.tag_all

    def note_weights(tagger, texts):
        by_epoch.append(tagger.network.head["feedforward.weight"].detach().clone())
        return tag_all(tagger, texts)

    monkeypatch.setattr(NeuralTagger, "tag_all", note_weights)
    add_keys(patience)
    tagger, done = retrain(study, "crf")
    assert (tagger.card.epochs, tagger.card.best_epoch, tagger.card.validation_f1) == (6, 4, 0.5)
    kept = load_file(tagger.folder / "head.safetensors")["feedforward.weight"]
    assert [torch.equal(kept, weights) for weights in by_epoch] == [False] * 3 + [True] + [
        False
    ] * 2
    assert "Stopped early" in done.stdout


def test_frozen_weights_stay_and_dropped_layers_go(study, add_keys):
    add_keys("frozen_layers = 0")
    tagger, _ = retrain(study, "crf", "--epochs=1")
    before, after = (
        load_file(folder / "encoder/model.safetensors") for folder in (study, tagger.folder)
    )
    changed = {name.split(".")[0] for name in after if not torch.equal(before[name], after[name])}
    assert changed == {"encoder"}
    assert {name.split(".")[2] for name in before.keys() - after.keys()} == {"1"}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--encoder=fixtures", "the encoder fixtures could not be loaded"),
        ("--device=tpu", "Use auto, cpu"),
        ("--device=cuda:99", "no such GPU"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_draft(study, option, message):
    with pytest.raises(UserError, match=message):
        train("crf", "--preset=tiny", "--name=wrong", option)
    left = [entry.name for entry in (study / "cartella-data/taggers/cardiology").glob("*")]
    assert not [name for name in left if name == "wrong" or "draft" in name]


def test_a_damaged_tagger_is_explained(study):
    tagger, _ = retrain(study, "crf", "--epochs=0")
    (tagger.folder / "head.safetensors").write_bytes(b"cut")
    with pytest.raises(UserError, match="cannot be opened"):
        load_tagger(tagger)


def test_a_gpu_is_chosen_where_torch_has_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("thinc.compat.has_cupy_gpu", False)
    chosen = [choose_device(asked, "crf") for asked in ("auto", "cuda:1", "cpu")]
    assert chosen == ["cuda:0", "cuda:1", "cpu"]
    assert choose_device("auto", "spacy") == "cpu"
    with pytest.raises(UserError, match="CuPy"):
        choose_device("cuda", "spacy")


@pytest.mark.parametrize("name", KINDS)
def test_a_tagger_needs_no_network_and_spells_no_note(study, tmp_path, name):
    new_study(tmp_path, DEV[:10] + TEST[:4])
    shutil.copytree(study / "encoder", tmp_path / "encoder")
    shutil.copy(study / "fixtures/taggers.toml", tmp_path / "fixtures")
    with watching(tmp_path) as watch:
        watch.give(GOLD, (tmp_path / GOLD).read_bytes())
        watch.run(f"ner train {name} --preset tiny --epochs 1 {DOMAIN}")
        watch.run(f"ner evaluate {name} {GOLD} {DOMAIN}")
        weights = list(Path("cartella-data/taggers/cardiology").glob("[!.]*/**/*.*"))
        assert weights
        watch.check(derived=map(str, weights))


def test_an_encoder_that_was_downloaded_is_opened_with_no_network(tmp_path):
    """A real one, since transformers asks the hub only about a large vocabulary."""
    revision(minilm := Study.find(tmp_path).roster.encoders["minilm"])  # fetches it, if need be
    with watching(tmp_path) as watch:
        _, tokenizer = _fetch(minilm.model)
        assert len(tokenizer) > 100_000
        watch.check()
