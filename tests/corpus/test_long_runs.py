"""`apply` on a model: several requests at once, progress, and a run that is stopped."""

import json
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
from helpers import (
    CARTELLA,
    each_stop_signal,
    figures,
    in_process,
    many_notes,
    wait_until,
    write_jsonl,
)
from standin import said

from cartella.corpus import apply, applying

NOTES = sorted(many_notes(12), key=lambda note: note["text"])
CALL = ["apply", "extraction", "in.jsonl", "-o", "out.csv", "--model=gemma3:4b", "--prompt=basic"]


@pytest.fixture(autouse=True)
def _corpus(study, server):
    server.notes = NOTES
    write_jsonl(study / "in.jsonl", NOTES * 2)


def stored(query="SELECT concurrency FROM replies"):
    with closing(sqlite3.connect(".cartella/store.sqlite")) as store:
        return [value for (value,) in store.execute(query)]


@pytest.mark.parametrize(("options", "slots"), [([], "4"), (["--jobs=4"], "2")])
def test_every_slot_is_used_and_the_table_is_the_serial_one(server, monkeypatch, options, slots):
    four, inside, crowds = threading.Barrier(4, timeout=30), set(), []

    def together(note, request):
        inside.add(note["id"])
        four.wait()
        crowds.append(len(inside))
        four.wait()
        inside.remove(note["id"])
        return server.perfect(note, request)

    in_process(*CALL)
    serial = Path("out.csv").read_bytes()
    assert stored() == [1] * 12
    Path(".cartella/store.sqlite").unlink()
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", slots)
    server.answer = together
    assert in_process(*CALL, *options).exit_code == 0
    assert (crowds, stored(), Path("out.csv").read_bytes()) == ([4] * 12, [4] * 12, serial)
    assert server.events.count(("load", "gemma3:4b")) == 2
    system = json.loads(Path("out.csv.provenance.json").read_text())["system"]
    assert (system["installed"]["digest"], system["options"]["seed"]) == ("a" * 64, 1)


@each_stop_signal
def test_a_stopped_run_ends_at_once_and_resumes(server, how):
    freed = threading.Event()

    def five_then_hang(note, request):
        if note not in NOTES[:5]:
            freed.wait(120)
        return server.perfect(note, request)

    server.answer = five_then_hang
    with subprocess.Popen([*CARTELLA, *CALL, "--jobs=3"], stderr=subprocess.PIPE) as run:
        wait_until(lambda: len(server.asked) == 8)
        run.send_signal(how)
        assert b"Traceback" not in run.communicate(timeout=60)[1]
    freed.set()
    assert (len(stored()), Path("out.csv").exists()) == (5, False)
    server.asked.clear()
    assert in_process(*CALL).exit_code == 0
    assert [name for name, _ in server.asked] == [note["id"] for note in NOTES[5:]]


def test_notes_go_sorted_and_give_the_benchmark_their_replies_but_no_time(study, server, bench):
    write_jsonl(study / "in.jsonl", NOTES[8::-1])
    in_process(*CALL)
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", NOTES)
    bench(prompts=["basic"]).assert_outcomes(passed=1)
    assert [name for name, _ in server.asked] == [note["id"] for note in NOTES]
    line = figures(study, "seconds_per_note")["gemma3-4b", "basic"]
    assert (line["cached"], float(line["whole"])) == ("9", 3)


def test_a_repair_that_was_cut_off_is_no_failure_and_gets_no_second_try(server):
    wrong = said('{"pH": "7.1"}')
    server.answer = lambda *_: wrong if len(server.asked) == 1 else said("{", done_reason="length")
    for _ in range(2):
        [answer] = apply("extraction", NOTES[0]["text"], model="gemma3:4b", prompt="self_check")
        assert (answer.status, len(server.asked)) == ("ok", 2)


def test_progress_counts_only_the_notes_that_need_the_model(monkeypatch):
    monkeypatch.setattr("cartella.files.terminal.SHOW_EVERY_SECONDS", -1)
    texts, shown = [note["text"] for note in NOTES], []
    with applying("extraction", model="gemma3:4b", prompt="basic") as system:
        system.answers(texts[:9])
        assert len(system.answers([*texts, *texts, ""], shown.append)) == 13
    assert shown[-4] == "0/3 notes put to the model"
    assert shown[-1] == "3/3 notes put to the model, about 0 s left"
