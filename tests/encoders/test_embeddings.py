"""The cache of embeddings, on a real encoder."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import SECRET, owner_only
from huggingface_hub import get_session

from cartella.analysis import embeddings as module
from cartella.analysis.embeddings import open_embedder
from cartella.errors import UserError
from cartella.models.encoder import load, revision
from cartella.scoring.words import embed
from cartella.study.folder import Study
from cartella.study.roster import EncoderEntry

TEXTS = ["parto spontaneo. " * 80 + "emorragia", f"dottor {SECRET}", "taglio cesareo urgente"]


@pytest.fixture
def minilm(tmp_path):
    return open_embedder(Study.find(tmp_path), "minilm")


@pytest.fixture
def embedded(monkeypatch):
    """The texts that reach the encoder. It is interrupted at the text `stop`, once."""
    seen, real = [], module.embed_all

    def spy(encoder, texts, gpu):
        if "stop" in texts and None not in seen:
            seen.append(None)
            raise KeyboardInterrupt
        seen.extend(texts)
        return real(encoder, texts, gpu=gpu)

    monkeypatch.setattr(module, "embed_all", spy)
    return seen


def test_a_batch_gives_each_text_the_vector_that_cosine_does(minilm):
    alone = [embed(minilm.encoder, text) for text in TEXTS]
    assert minilm.vectors(TEXTS, print) == pytest.approx(np.array(alone), abs=1e-5)


def test_each_text_is_embedded_once_and_is_not_stored(minilm, embedded):
    first = minilm.vectors(TEXTS * 2, print)
    again = minilm.vectors([*TEXTS[::-1], "nuova"], print)
    assert sorted(embedded) == sorted([*TEXTS, "nuova"])
    assert np.array_equal(again[:3], first[:3][::-1])
    path = minilm.folder / "embeddings.sqlite"
    assert owner_only(path)
    assert SECRET.encode() not in path.read_bytes()


def test_a_stopped_run_resumes(minilm, embedded, monkeypatch):
    monkeypatch.setattr(module, "BATCH_CHARACTERS", 1)
    texts, shown = ["ps", "tc", "stop", "gemelli"], []
    with pytest.raises(KeyboardInterrupt):
        minilm.vectors(texts, print)
    minilm.vectors(texts, shown.append)
    assert embedded == ["ps", "tc", None, "stop", "gemelli"]
    assert "2 new texts" in shown[-1]


def test_whatever_changes_a_vector_misses_the_cache(minilm, embedded):
    changes = [{"prefix": "query: "}, {"pooling": "cls"}, {"default": True}]
    others = [replace(minilm, encoder=minilm.encoder.model_copy(update=keys)) for keys in changes]
    counts = []
    for embedder in (minilm, replace(minilm, revision="newer"), *others):
        embedder.vectors(["ps"], print)
        counts.append(len(embedded))
    assert counts == [1, 2, 3, 4, 4]


def test_a_folders_revision_follows_its_contents(tmp_path):
    def with_weights(data):
        (tmp_path / "model.safetensors").write_bytes(data)
        return revision(EncoderEntry(model=str(tmp_path)))

    assert with_weights(b"a") == with_weights(b"a") != with_weights(b"b")


def test_an_encoder_that_cannot_be_had_names_the_option(tmp_path):
    with pytest.raises(UserError, match=r"could not be loaded.*--encoder"):
        revision(EncoderEntry(model=str(tmp_path / "absent")))


def test_a_cached_encoder_needs_no_hub_and_another_fails_at_once(minilm, monkeypatch):
    tries = []

    def unreachable(*args, **options):
        tries.append(args)
        raise OSError

    monkeypatch.setattr(type(get_session()), "request", unreachable)
    uncached = load.__wrapped__
    assert uncached(minilm.encoder, gpu=False).max_seq_length == 128
    with pytest.raises(UserError, match=r"Hugging Face is out of reach.*--encoder"):
        uncached(EncoderEntry(model="nobody/nothing"), gpu=False)
    assert len(tries) == 1


def test_a_newer_or_damaged_cache_is_refused(minilm):
    minilm.vectors(["ps"], print)
    path = minilm.folder / "embeddings.sqlite"
    with closing(sqlite3.connect(path)) as cache:
        cache.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="newer cartella"):
        minilm.vectors(["ps"], print)
    path.write_bytes(b"not a database" * 20)
    with pytest.raises(UserError, match="only a cache"):
        minilm.vectors(["ps"], print)
