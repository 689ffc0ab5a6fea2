"""The cache: what it answers, what it never does, and what it survives."""

import json
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from helpers import (
    FORMATS,
    NOTES,
    PYTEST,
    cartella,
    each_stop_signal,
    edit,
    figures,
    owner_only,
    wait_until,
    write_jsonl,
)

from cartella.errors import UserError
from cartella.models.chat import InstalledModel, Reply, Request, Status
from cartella.models.store import open_store, reply_key

MODEL = InstalledModel("m:1", "abc", "0.24.0", False, 8192, "1B", "Q8_0")
REQUEST = Request([{"role": "user", "content": "è"}], None, {"b": 1, "a": 0.0}, False, 32768, 0)


def test_the_key_of_format_1_never_changes():
    assert (
        reply_key(MODEL, REQUEST)
        == "77249c659105ab0367ce804550391cb502867ca5e7c6f1901cf9fbfb8dfa168d"
    )


def test_everything_that_can_change_a_reply_changes_its_key():
    requests = [
        replace(REQUEST, **{name: value})
        for name, value in {
            "messages": [{"role": "system", "content": "è"}],
            "schema": {"type": "object"},
            "options": {"b": 2, "a": 0.0},
            "thinking": "low",
            "max_context": 4096,
            "repeat": 1,
        }.items()
    ]
    models = [MODEL, replace(MODEL, digest="abd"), replace(MODEL, server_version="0.30.0")]
    keys = [reply_key(MODEL, changed) for changed in requests] + [
        reply_key(changed, REQUEST) for changed in models
    ]
    assert len(set(keys)) == len(keys)


def test_a_reply_comes_back_whole_and_marked_cached(tmp_path):
    reply = Reply(Status.CUT_OFF, "è\n", "hm", 1.5, 0.1, 10, 20, 1024, "cpu", 1)
    with open_store(tmp_path / "s") as store:
        store.put_reply(reply_key(MODEL, REQUEST), MODEL, REQUEST, reply)
    with open_store(tmp_path / "s") as store:
        assert store.reply(reply_key(MODEL, REQUEST)) == replace(reply, cached=True)
    assert owner_only(tmp_path / "s")
    assert owner_only(tmp_path / "s/store.sqlite")


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "store.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for content, message in [(path.read_bytes(), "newer cartella"), (b"x" * 200, "not a database")]:
        path.write_bytes(content)
        with pytest.raises(UserError, match=message), open_store(tmp_path):
            pass
        assert path.read_bytes() == content


def test_a_rerun_loads_nothing_and_any_change_asks_again(bench, study, server):
    def asked():
        server.asked.clear()
        server.events.clear()
        bench(prompts=["basic"]).assert_outcomes(passed=1)
        return len(server.asked)

    bench(prompts=["basic", "triple_complete"])
    assert (asked(), server.events) == (0, [])
    edit(study / "prompts/partials/extraction_task.j2", "Leggi", "Guarda")
    assert asked() == 4
    edit(
        study / "fixtures/models.toml", 'tag = "gemma3:4b"', 'tag = "gemma3:4b"\noptions.top_k = 5'
    )
    assert asked() == 4
    server.models["gemma3:4b"]["digest"] = "e" * 64
    assert asked() == 4


def test_a_result_is_reused_only_while_nothing_behind_it_can_have_changed(bench, study, server):
    def rerun(metric="norm_recall"):
        bench("--benchmark-json=out.json", prompts=["basic"])
        [timed] = json.loads((study / "out.json").read_text())["benchmarks"]
        assert timed["stats"]["rounds"] == 4
        line = figures(study, metric)["gemma3-4b", "basic"]
        return line["value"], line["cached"]

    def change(query):
        with closing(sqlite3.connect(study / ".cartella/store.sqlite")) as store, store:
            store.execute(query)

    assert rerun() == ("1.000000", "0")
    # Only a result that is reused keeps a planted score.
    change("UPDATE results SET body = json_set(body, '$.grades.estimates.norm_recall.value', 0.9)")
    assert rerun() == ("0.900000", "4")
    change("UPDATE replies SET content = '{}' WHERE rowid = 1")
    assert rerun() == ("0.750000", "4")
    change("DELETE FROM replies WHERE rowid = 1")
    assert rerun() == ("1.000000", "3")
    own = "lambda *_: {'own': float(open('weight.txt').read())}"
    edit(study / "metrics/extraction.py", "[field_metrics]", f"[field_metrics, {own}]")
    for weight in ("0.250000", "0.500000"):
        (study / "weight.txt").write_text(weight)
        assert rerun("own") == (weight, "4")


@each_stop_signal
def test_a_killed_run_resumes_with_the_note_that_it_was_on(bench, study, server, how):
    release = threading.Event()

    def answer(note, request):
        if note is NOTES[2]:
            release.wait()
        return server.perfect(note, request)

    server.answer = answer
    with subprocess.Popen([*PYTEST, "--model=gemma3:4b", "--prompt=basic"], cwd=study) as run:
        wait_until(lambda: len(server.asked) == 3)
        run.send_signal(how)
    release.set()
    assert bool(server.loaded) is (how is signal.SIGKILL)
    server.asked.clear()
    bench(prompts=["basic"]).assert_outcomes(passed=1)
    assert [note for note, _ in server.asked] == [note["id"] for note in NOTES[2:]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_store_opens_whole(bench, study, server, version):
    (study / ".cartella").mkdir()
    with closing(sqlite3.connect(study / ".cartella/store.sqlite")) as connection:
        connection.executescript((FORMATS / f"store-{version}.sql").read_text())
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", NOTES[:2])
    (study / "prompts/correction/bare.j2").write_text("{{ note }}")
    assert cartella("report", cwd=study).returncode == 0
    assert figures(study, "word_f1")["gemma3-4b", "bare"]["value"] == "1.000000"
    bench(prompts=["bare"]).assert_outcomes(passed=1)
    assert server.asked == []
