"""The rules and learned systems give on several cores what they give on one."""

import time
from dataclasses import replace

import pytest
from helpers import edit, in_process, write_jsonl

from cartella.corpus import applying
from cartella.corpus.quick_systems import QuickSystem
from cartella.errors import UserError
from cartella.files import cores
from cartella.files.documents.failures import FileFailure, UnreadNote

CODEBOOK = """
subject = "note di reparto"
language = { code = "it", yes = ["sì"], no = ["no"] }
fields.punteggio = { type = "integer", description = "punteggio", range = [0, 999] }
"""
AWKWARD = ["", "<p>ps <b>f</b> 3180</p>", "a" * 100_001, UnreadNote.of(next(iter(FileFailure)))]


@pytest.fixture
def notes(obstetrics):
    texts = [note.text for note in obstetrics.gold]
    return [*texts[:5], *AWKWARD, *texts[5:]]


@pytest.fixture
def with_a_worker(monkeypatch):
    """Start one, and slow this process so that it gets notes. Gives those that are read here."""

    def start():
        read, here = QuickSystem.read, []

        def slowly(self, for_drift, note):
            here.append(note)
            time.sleep(0.1)
            return read(self, for_drift, note)

        monkeypatch.setattr(QuickSystem, "read", slowly)
        monkeypatch.setattr(cores, "count_processes", lambda *_: 2)
        monkeypatch.setattr(cores, "BATCH_SECONDS", 1)
        return here

    return start


def answered(system, notes):
    answers = system.answers(notes, for_drift=True)
    words = system.drift.words.profile([[note] for note in notes])
    return [(note, replace(answer, seconds=None)) for note, answer in answers.items()], words


def assert_alike_with_a_worker(system, notes, with_a_worker):
    alone = answered(system, notes)
    here = with_a_worker()
    assert answered(system, notes) == alone
    assert len(here) < len(set(notes))
    assert [note for note, _ in alone[0]] == list(dict.fromkeys(notes))
    assert sum(bool(answer.values) for _, answer in alone[0]) > len(notes) / 2


def test_a_worker_gives_the_same_answers_in_the_same_order(study, notes, with_a_worker):
    with applying("extraction", model="rules") as system:
        assert_alike_with_a_worker(system, notes, with_a_worker)


def test_so_does_one_with_a_learned_system(study, with_a_worker):
    gold = [
        {"id": str(n), "text": f"letto {n}, zq {n + 100}", "fields": {"punteggio": str(n + 100)}}
        for n in range(300)
    ]
    (private := study / "fixtures/ward/private").mkdir(parents=True)
    write_jsonl(private / "gold.jsonl", gold[:30])
    private.with_name("codebook.toml").write_text(CODEBOOK, encoding="utf-8")
    in_process("learn", "extraction", "--domain=ward", "--no-augment")
    with applying("extraction", domain="ward", model="learned:extraction") as system:
        assert_alike_with_a_worker(system, [note["text"] for note in gold], with_a_worker)


def test_a_worker_that_finds_another_codebook_stops_the_run(study, notes, with_a_worker):
    with applying("extraction", model="rules") as system:
        edit(study / "fixtures/obstetrics/codebook.toml", 'subject = "', 'subject = "altre ')
        with_a_worker()
        with pytest.raises(UserError, match="changed after the run began"):
            system.answers(notes)


def test_a_few_notes_start_no_worker(study, notes, monkeypatch):
    monkeypatch.setattr(cores, "_new_pool", None)
    with applying("extraction", model="rules") as system:
        assert len(system.answers(notes[:3])) == 3
