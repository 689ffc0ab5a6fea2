"""Which notes are timed alone, what batching is seen to do, and times from a busy machine."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from helpers import cartella, figures, write_jsonl
from standin import said

from cartella.benchmark.timing import Timing
from cartella.files import terminal
from cartella.files.hashing import fingerprint
from cartella.files.terminal import Progress, tracked
from cartella.models import load
from cartella.models.cache import CachedModel, Sending
from cartella.models.chat import InstalledModel, Reply, Request, Status
from cartella.models.clock import SharedClock
from cartella.models.store import open_store
from cartella.systems.answer import Answer

SLOTS, CASE = 4, ("gemma3-4b", "basic")
NOTES = [
    {
        "id": f"n{number}",
        "text": f"ps neon peso 3{number:02}0",
        "fields": {"tipologia_parto": "spontaneo", "peso_neonato": f"3.{number:02}0"},
        "split": "dev" if number < 24 else "test",
    }
    for number in range(44)
]
DEV = sorted((note["id"] for note in NOTES[:24]), key=fingerprint)
SAMPLE = set(DEV[:8])


class Slots:
    """Answers perfectly, and notes how many requests each one met."""

    def __init__(self, server):
        self.server, self.lock, self.open, self.met = server, threading.Lock(), [], []
        self.in_company = server.perfect

    def __call__(self, note, request):
        with self.lock:
            self.open.append(mine := [note["id"], 0])
            for entry in self.open:
                entry[1] = max(entry[1], len(self.open))
        time.sleep(0.05)
        with self.lock:
            self.open = [entry for entry in self.open if entry is not mine]
            self.met.append(tuple(mine))
        return (self.server.perfect if mine[1] == 1 else self.in_company)(note, request)


@pytest.fixture
def slots(study, server, monkeypatch):
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", NOTES)
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", str(SLOTS))
    server.notes, server.answer = NOTES, Slots(server)
    return server.answer


@pytest.fixture
def run(bench):
    return lambda *args, prompts=("basic",): bench("-m", "extraction", *args, prompts=prompts)


def line(study, case=CASE):
    return figures(study, "seconds_per_note")[case]


def change_store(study, statement):
    with closing(sqlite3.connect(study / ".cartella/store.sqlite")) as connection, connection:
        connection.execute(statement)


def test_a_sample_goes_alone_and_the_rest_fill_the_slots(run, slots, study):
    result = run("--benchmark-json=out.json")
    alone, batch, again = slots.met[:8], slots.met[8:24], slots.met[24:]
    assert set(alone) == {(name, 1) for name in SAMPLE}
    assert {name for name, _ in batch} == set(DEV[8:])
    assert max(met for _, met in batch) == SLOTS
    assert sorted(name for name, _ in again) == sorted(SAMPLE)
    timing = line(study)
    assert [timing[name] for name in ("notes_timed", "slots", "busy")] == ["8", "4", "False"]
    assert (timing["replies_compared"], timing["replies_changed"]) == ("8", "0")
    assert float(timing["value"]) >= 0.05
    assert 0 < float(timing["notes_per_minute"]) <= 60 / 0.05 * SLOTS
    assert figures(study, "norm_f1")[CASE]["value"] == "1.000000"
    result.stdout.fnmatch_lines(["*s/note*notes/min*", "*went 4 at a time*changed none of the 8*"])
    [case] = json.loads((study / "out.json").read_text())["benchmarks"]
    assert case["stats"]["rounds"] == 8
    assert "Of 8 replies" in (study / "reports/out/methods.html").read_text(encoding="utf-8")

    slots.met.clear()
    run().assert_outcomes(passed=1)
    assert line(study) == timing | {"cached": "24"}
    run("--notes=10").assert_outcomes(passed=1)
    assert slots.met == []


def test_replies_that_a_batch_changes_are_counted_and_the_first_are_scored(run, slots, study):
    def reworded(note, _):
        return said(json.dumps({} if note["id"] in DEV[:3] else note["fields"]))

    slots.in_company = reworded
    result = run()
    changed = sum(name in DEV[:3] and met > 1 for name, met in slots.met)
    assert changed > 0
    assert line(study)["replies_changed"] == str(changed)
    assert figures(study, "norm_f1")[CASE]["value"] == "1.000000"
    result.stdout.fnmatch_lines([f"*Batching changed {changed} of the 8 *gemma3-4b/basic*"])


def test_one_job_times_every_note(run, slots, study):
    run("--jobs=1").assert_outcomes(passed=1)
    assert slots.met == [(note["id"], 1) for note in NOTES[:24]]
    assert (line(study)["notes_timed"], line(study)["slots"]) == ("24", "")


def test_a_note_that_joins_the_sample_is_timed_alone(run, slots, study):
    run()
    kept = [note for note in NOTES if note["id"] != DEV[0]]
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", kept)
    slots.met.clear()
    run()
    assert slots.met == [(DEV[8], 1)]
    assert line(study)["notes_timed"] == "8"


def test_race_and_freeze_fill_the_slots_too(slots, study):
    chosen = ["extraction", "--model=gemma3:4b", "--prompt=basic"]
    assert cartella("race", *chosen).returncode == 0
    assert len(slots.met) == 24 + 8
    assert max(met for _, met in slots.met[:24]) == SLOTS
    assert all((name, 1) in slots.met for name in SAMPLE)
    assert (line(study)["notes_timed"], line(study)["replies_compared"]) == ("8", "8")
    slots.met.clear()
    assert cartella("freeze", *chosen).returncode == 0
    assert len(slots.met) == 20 + 8
    assert max(met for _, met in slots.met) == SLOTS


def test_a_stored_time_far_beyond_the_models_pace_is_left_out_and_taken_again(
    run, slots, study, server
):
    def counted(note, request):
        status, reply = slots(note, request)
        return status, reply | {"eval_count": 140}

    server.answer, slow = counted, ("gemma3-4b", "field_desc")
    run("--jobs=1", "--save-baseline", prompts=["basic", "field_desc"])
    change_store(study, "UPDATE replies SET seconds = iif(rowid > 24, 193, 28)")
    # As after an upgrade, which grades the stored replies again.
    change_store(study, "UPDATE results SET body = json_set(body, '$.scoring_hash', 'old')")
    report = cartella("report")
    assert "No time is given for gemma3-4b/field_desc" in report.stdout
    assert [line(study, slow)[name] for name in ("value", "busy")] == ["", "True"]
    assert line(study, slow)["pareto_front"] == "False"
    assert line(study)["value"] == "28.000000"

    slots.met.clear()
    run("--jobs=1", prompts=["field_desc"]).assert_outcomes(passed=1)
    assert sorted(slots.met) == sorted((name, 1) for name in SAMPLE)
    assert (line(study, slow)["notes_timed"], line(study, slow)["busy"]) == ("8", "False")
    assert float(line(study, slow)["value"]) < 28
    slots.met.clear()
    run("--jobs=1", prompts=["field_desc"])
    assert slots.met == []


def test_a_remembered_case_is_checked_again_against_a_quicker_pace(run, slots, study, server):
    def counted(note, request):
        status, reply = slots(note, request)
        return status, reply | {"eval_count": 140}

    server.answer = counted
    run("--jobs=1")
    change_store(study, "UPDATE replies SET seconds = 193")
    run("--jobs=1")
    assert line(study)["value"] == "193.000000"
    run("--jobs=1", prompts=["field_desc"])
    run("--jobs=1")
    assert float(line(study)["value"]) < 193


def test_remembered_averages_and_charts_follow_the_scores(run, study):
    def paper():
        run(prompts=["basic", "field_desc"])
        return {
            path.name: path.read_bytes() for path in study.glob("reports/out/paper/*by-prompt*")
        }

    first = paper()
    assert paper() == first
    gold = study / "fixtures/obstetrics/private/gold.jsonl"
    gold.write_text(gold.read_text().replace("3.100", "3.900"))
    after = paper()
    assert len(after) == 3
    assert all(after[name] != first[name] for name in first)


def test_the_gate_does_not_judge_a_time_from_a_busy_machine(run, slots, study, server):
    run("--jobs=1", "--save-baseline")
    change_store(study, "UPDATE replies SET seconds = 30")
    change_store(study, "INSERT INTO timings SELECT key, 1, 0, NULL, NULL FROM replies")
    server.answer = lambda *_: (500, {})  # so that it cannot be timed again
    baseline = next(study.rglob("baselines/**/*.json"))
    baseline.write_text(baseline.read_text().replace('"digest": "a', '"digest": "b'))
    assert run("--jobs=1", "--gate").ret == 0
    assert "the machine was busy" in (study / "reports/out/gate.md").read_text(encoding="utf-8")


# On one model, with the machine's load set by the test.

REQUEST = Request([{"role": "user", "content": "nota"}], None, {}, False, 100, 0)


class Scripted:
    slots, load_seconds, on_this_machine = 1, 1.0, True

    def __init__(self, *replies):
        self.replies = list(replies)

    def send(self, *_):
        words, seconds = self.replies.pop(0)
        return Reply(Status.OK, words, seconds=seconds)


def set_load(monkeypatch, *, server, others, in_a_pause=None):
    """Shares of a machine of eight cores."""
    used = load.CoresInUse(8 * (server + others), 0, 8 * server)
    monkeypatch.setattr(load, "_cores", lambda: 8)
    monkeypatch.setattr(load.ProcessorTimes, "since", lambda *_: used)
    paused = others > 0 if in_a_pause is None else in_a_pause
    monkeypatch.setattr(load, "busy_in_a_pause", lambda: paused)


@pytest.mark.parametrize(
    ("server", "others", "in_a_pause", "seconds", "spoiled"),
    [
        pytest.param(0.95, 0.05, False, 5, False, id="the server alone"),
        pytest.param(0.6, 0.4, False, 5, True, id="work that ends with the request"),
        pytest.param(0.1, 0.4, True, 5, False, id="a GPU server, with cores to spare"),
        pytest.param(0, 1, False, 5, False, id="a server in a virtual machine"),
        pytest.param(0, 1, True, 5, True, id="the same, beside other work"),
        pytest.param(0.6, 0.4, True, 0.1, False, id="too short to tell"),
    ],
)
def test_what_spoils_a_timing(monkeypatch, server, others, in_a_pause, seconds, spoiled):
    set_load(monkeypatch, server=server, others=others, in_a_pause=in_a_pause)
    assert load.LoadWatch().watched(lambda: Reply(Status.OK, seconds=seconds))[1] == spoiled


def test_a_reply_on_a_busy_machine_is_timed_again_once_that_is_quiet(tmp_path, monkeypatch):
    client = Scripted(("first", 193), ("second", 170), ("third", 28))

    def ask(store, *, others, times=1):
        set_load(monkeypatch, server=1 - others, others=others)
        model = CachedModel(store, InstalledModel("m", "d", "1"), client)
        for _ in range(times):
            reply = model.asker(REQUEST)(REQUEST, Sending.RETIMED)
        return reply.content, reply.seconds, reply.busy

    with open_store(tmp_path) as store:
        assert ask(store, others=0.5) == ("first", 193, True)
        # One more try shows that the machine is still busy, and no other is made.
        assert ask(store, others=0.5, times=3) == ("first", 170, True)
        assert ask(store, others=0) == ("first", 28, False)
        assert ask(store, others=0) == ("first", 28, False)
    assert client.replies == []


def test_programs_that_fill_the_processor_are_seen():
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    others = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in range(os.cpu_count())]
    try:
        for process in others:
            process.stdout.readline()
        assert load.busy_in_a_pause()
    finally:
        for process in others:
            process.kill()
            process.communicate()


def answer(seconds, *, asks=True, **marks):
    replies = [Reply(Status.OK, seconds=seconds, **marks)] if asks else []
    return Answer(replies=replies, seconds=seconds)


def test_the_sample_stands_only_for_the_notes_that_ask_the_model():
    batched = answer(50, concurrency=8, batch_seconds=2)
    answers = [*[answer(10)] * 8, *[batched] * 12, *[answer(0, asks=False)] * 80]
    timing = Timing.of(answers, range(100), range(100))
    assert timing.per_note.value == pytest.approx(20 * 10 / 100)
    assert timing.batching.seconds_per_note == pytest.approx(20 * 2 / 100)
    assert timing.measured == [10] * 8


@pytest.mark.parametrize(("slowed", "seconds"), [(2, 1), (10, None)])
def test_a_short_busy_spell_costs_only_its_own_notes(slowed, seconds):
    answers = [*[answer(9, busy=True)] * slowed, *[answer(1)] * (20 - slowed)]
    timing = Timing.of(answers, range(20), range(20))
    assert (timing.per_note.value, timing.busy) == (seconds, seconds is None)


def test_overlapping_calls_share_the_time(monkeypatch):
    ticks, clock = iter([0, 2, 6, 7]), SharedClock()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    (_, inner), outer = clock.timed(lambda: clock.timed(lambda: None))
    monkeypatch.undo()
    assert (inner, outer) == (2, 5)


def test_a_long_run_says_at_once_how_long_it_takes_by_an_earlier_pace():
    progress = Progress()
    progress.expect(("rest", "model"), 100)
    assert progress.forecast() == ""
    progress.assume(("rest", "model"), 36)
    assert progress.forecast() == "This will take about 60 min, for 100 more replies.\n"
    assert progress.forecast() == ""


def test_a_first_run_says_so_once_it_knows_its_pace(monkeypatch):
    now, shown = [0], []

    def notes():
        for number in range(100):
            now[0] += 80 * (number % 8 == 0)  # eight end together
            yield number

    monkeypatch.setattr(terminal.time, "monotonic", lambda: now[0])
    list(tracked(notes(), 100, "notes", shown.append, at_once=8))
    monkeypatch.undo()
    [kept] = [text for text in shown if text.endswith("\n")]
    assert kept == "This will take about 16 min, for 75 more notes.\n"
