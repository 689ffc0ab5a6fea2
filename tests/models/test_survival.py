"""A long run survives each fault, in the benchmark and in `apply`.

After every one, no stored reply is lost, nothing wrong is reused, no process is left, and the
next run ends with the table of a clean one.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import count

import psutil
import pytest
from doors import KINDS, Door
from helpers import SECRET, linux_only, posix_only, wait_until
from standin import HANG_UP, StandIn, said

NOTES = [
    {
        "id": f"{SECRET}-{n}",
        "text": f"03 ps peso 3{n}0 dr {SECRET}",
        "corrected": f"03 parto spontaneo peso 3{n}0 dottor {SECRET}",
        "fields": {"tipologia_parto": "spontaneo", "peso_neonato": f"3.{n}0", "dottore": SECRET},
    }
    for n in range(10, 40)
]
GOOD = 4
HEAD = b"HTTP/1.0 200 OK\r\n"


@pytest.fixture(scope="module", params=KINDS)
def clean(request, tmp_path_factory):
    door = Door(request.param, tmp_path_factory.mktemp("clean")).furnish(NOTES)
    with closing(StandIn(NOTES)) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_HOST", server.url)
        assert door.run()[0] == 0
    return door


@pytest.fixture
def door(clean, server, tmp_path):
    server.notes = NOTES
    return replace(clean, study=tmp_path).furnish(NOTES)


@pytest.fixture
def recovers(door, clean, server):
    def check(asked):
        right = {(key, content) for key, _, content, _ in clean.stored()}
        kept = {row for row in door.stored() if (row[0], row[2]) in right}
        wait_until(lambda: not door.processes(), seconds=10)
        server.answer, server.outage, server.warm = server.perfect, None, lambda: said("ok")
        server.asked.clear()
        code, output = door.run()
        assert code == 0, output
        assert door.table() == clean.table()
        assert kept <= door.stored()
        assert len(server.asked) == asked
        assert not list(door.study.rglob(".cartella-draft-*"))

    return check


def after(server, good, fault):
    """From then on, `fault` answers the notes."""
    server.answer = lambda note, request: (
        server.perfect(note, request) if note in NOTES[:good] else fault()
    )


def hang():
    return threading.Event().wait(30) or HANG_UP


def half(out):
    out.write(HEAD + b'Content-Length: 500\r\n\r\n{"message": {"role": "assistant", "content": "{')


def trickle(out):
    out.write(HEAD + b"\r\n")
    while True:
        out.write(b" ")
        time.sleep(0.1)


def flood(out):
    out.write(HEAD + b"\r\n")
    while True:
        out.write(b"peso " * 100_000)


def stopped_once(outcome, message):
    code, output = outcome
    lines = [line for line in output.splitlines() if message in line]
    assert (code, len(lines)) == (2, 1), output


def test_fifty_kills_at_random_moments(door, server, recovers):
    dice, start = random.Random(8), time.monotonic()
    door.run()
    whole = time.monotonic() - start
    for _ in range(2):
        shutil.rmtree(door.store.parent)
        shutil.rmtree(door.output.parent)
        server.asked.clear()
        before, kills = set(), 0
        while kills < 25:
            run, reached = door.start(), len(server.asked) + dice.randint(1, 3)
            # Anywhere in the run, or just as a reply arrives and is stored.
            if dice.random() < 0.4 or len(before) > len(NOTES) - 3:
                time.sleep(dice.uniform(0, whole))
            else:
                while len(server.asked) < reached and run.is_alive():
                    time.sleep(0.0005)
                time.sleep(dice.uniform(0, 0.004))
            run.kill()
            kills += door.ended(run)[0] < 0
            earlier, before = before, door.stored()
            assert earlier <= before
        # A kill costs at most the reply that was on its way.
        assert len(server.asked) <= len(before) + kills
        recovers(len(NOTES) - len(before))


def test_the_draft_of_a_killed_run_is_swept_and_a_live_one_is_not(door):
    with subprocess.Popen(["true"]) as dead:
        pass
    left, live = (
        door.output.with_name(f".cartella-draft-{pid}-x") for pid in (dead.pid, os.getpid())
    )
    for folder in (left, live):
        folder.mkdir(parents=True)
        (folder / "table.csv").write_text(SECRET)
    door.run()
    assert (left.exists(), live.exists()) == (False, True)


@posix_only("signals to send")
def test_ctrl_c_while_the_server_hangs(door, server, recovers):
    after(server, GOOD, hang)
    run = door.start()
    wait_until(lambda: len(server.asked) > GOOD)
    os.kill(run.pid, signal.SIGINT)
    code, output = door.ended(run)
    assert (bool(code), "run again to resume" in output, server.loaded) == (True, True, set())
    recovers(len(NOTES) - GOOD)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        pytest.param(lambda: (500, {"error": SECRET}), "server_error", id="500"),
        pytest.param(lambda: (503, {"error": "busy"}), "server_error", id="503"),
        pytest.param(hang, "timeout", id="hang"),
        pytest.param(lambda: half, "connection_lost", id="half a reply"),
        pytest.param(lambda: trickle, "timeout", id="a trickle"),
        pytest.param(lambda: flood, "server_error", id="a reply with no end"),
        pytest.param(
            lambda: said("{}", done=False, done_reason=None), "server_error", id="not done"
        ),
        pytest.param(lambda: said(f"Il peso è {SECRET}"), "invalid_json", id="prose"),
        pytest.param(lambda: said('{"peso": "3"}'), "invalid_json", id="another schema"),
    ],
)
def test_a_fault_of_the_server_fails_its_note_until_the_next_run(
    door, server, recovers, fault, status
):
    if status == "timeout":
        door.limit("timeout_seconds = 600", "timeout_seconds = 2")
        door.limit("attempts = 3", "attempts = 1")
    after(server, len(NOTES) - 1, fault)
    door.run()
    if door.kind == "apply":
        assert [row["status"] for row in door.table()] == ["ok"] * (len(NOTES) - 1) + [status]
    else:
        assert f"1 {status}" in {row["failures"] for row in door.table()}
    recovers(1)


@pytest.mark.parametrize("ending", [{"done_reason": "length"}, {"done": False}])
def test_endless_repetition_is_a_failure_that_only_apply_asks_again(door, server, recovers, ending):
    after(server, len(NOTES) - 1, lambda: said('{"pH": "' + "7" * 400, **ending))
    door.run()
    assert "cut_off" in door.output.read_text(encoding="utf-8")
    if door.kind == "apply":
        recovers(1)
    # To the benchmark it is the model's answer: asked until it is good, any model would be.
    server.asked.clear()
    scored = replace(door, kind="benchmark")
    scored.run()
    assert (server.asked, scored.table()[-1]["metric"]) == ([], "failure_rate")
    assert "1 cut_off" in {row["failures"] for row in scored.table()}


@pytest.mark.parametrize(("task", "prompt"), [("extraction", "basic"), ("correction", "few_shot")])
def test_thinking_in_the_answer_changes_nothing(door, server, task, prompt):
    def thinking(note, request):
        content = server.perfect(note, request)[1]["message"]["content"]
        return said(f'<think>\n{{"pH": "7"}} peso 9\n</think>\n\n{content}')

    door.task, door.prompt = task, prompt
    assert door.run()[0] == 0
    unthinking, server.answer = door.table(), thinking
    shutil.rmtree(door.store.parent)
    for asked in (len(NOTES), 0):
        server.asked.clear()
        assert (door.run()[0], door.table(), len(server.asked)) == (0, unthinking, asked)


@pytest.mark.parametrize("death", [lambda: HANG_UP, lambda: (503, {})], ids=["gone", "503"])
def test_a_dead_server_stops_the_run_with_one_message(door, server, recovers, death):
    def die():
        server.outage = death
        return death()

    after(server, GOOD, die)
    stopped_once(door.run(), f"the server at {server.url} stopped answering")
    carried = [body for _, _, body in server.seen if SECRET in body]
    assert (len(carried), door.output.exists()) == (GOOD + 1, False)
    recovers(len(NOTES) - GOOD)


def test_a_short_outage_costs_no_note(door, clean, server):
    left = count(-3)

    def restarting():
        if next(left) == 0:
            server.answer, server.outage = server.perfect, None
        return HANG_UP

    after(server, GOOD, lambda: setattr(server, "outage", restarting) or HANG_UP)
    assert (door.run()[0], door.table()) == (0, clean.table())


def test_a_hung_model_costs_two_time_outs_and_not_one_a_note(door, server, recovers):
    door.limit("timeout_seconds = 600", "timeout_seconds = 2")
    after(server, GOOD, lambda: setattr(server, "warm", hang) or hang())
    code, output = door.run()
    assert "the model stopped answering: no reply in" in output
    # The benchmark goes on, since it may have other models.
    assert (code, len(server.asked)) == (2 if door.kind == "apply" else 1, GOOD + 1)
    recovers(len(NOTES) - GOOD)


def test_a_server_that_loses_every_note_is_sent_few(door, server, recovers):
    after(server, 0, lambda: (500, {}))
    assert "the server lost 10 notes in a row: HTTP 500" in door.run()[1]
    assert 10 <= len(dict(server.asked)) <= 13
    recovers(len(NOTES))


def test_notes_that_trip_the_server_never_block_those_behind_them(door, server, recovers):
    # With none answered yet, only `apply` looks further: the benchmark's case has failed by then.
    tripping = NOTES[:20] if door.kind == "apply" else NOTES[1:21]
    server.answer = lambda note, request: (
        (500, {}) if note in tripping else server.perfect(note, request)
    )
    for _ in range(2):
        assert door.run()[0] == 1
        assert len(door.stored()) == len(NOTES) - 20
    recovers(20)


@pytest.mark.parametrize("change", ["model", "server"])
def test_a_model_pulled_again_or_a_server_upgraded_in_mid_run(door, server, recovers, change):
    def other():
        if change == "model":
            server.models["gemma3:4b"]["digest"] = "e" * 64
        else:
            server.version = "0.30.0"
            time.sleep(1.1)
        return said(json.dumps({"sesso": "M"}))

    after(server, GOOD, other)
    stopped_once(door.run(), "gemma3:4b was replaced during the run")
    assert len(door.stored()) == GOOD
    server.models["gemma3:4b"]["digest"], server.version = "a" * 64, "0.24.0"
    recovers(len(NOTES) - GOOD)


def test_a_second_run_is_refused_and_the_first_goes_on(door, server, recovers):
    go_on = threading.Event()
    server.answer = lambda note, request: go_on.wait(120) and server.perfect(note, request)
    first = door.start()
    wait_until(lambda: server.asked)
    for kind in KINDS:
        stopped_once(replace(door, kind=kind).run(), "another run is using")
    go_on.set()
    assert (door.ended(first)[0], len(server.asked)) == (0, len(NOTES))
    recovers(0)


@linux_only("prlimit")
def test_a_disk_that_fills_while_replies_are_stored(door, server, recovers):
    def fill(note, request):
        if note is NOTES[GOOD]:
            psutil.Process(run.pid).rlimit(psutil.RLIMIT_FSIZE, (2000, 2000))
        return server.perfect(note, request)

    server.answer = fill
    run = door.start()
    stopped_once(door.ended(run), "store.sqlite: disk I/O error. Check the disk's space")
    recovers(len(NOTES) - GOOD)


@linux_only("prlimit")
def test_a_disk_with_no_room_for_the_output_keeps_the_earlier_one(door, recovers):
    door.run()
    grown = door.study / ("in.jsonl" if door.kind == "apply" else "reports/leaderboard.html.j2")
    earlier, small, room = door.table(), grown.read_bytes(), 2_000_000
    grown.write_bytes(small * 1000 if door.kind == "apply" else b"x" * 2 * room)
    stopped_once(door.run_under("prlimit", f"--fsize={room}"), "cannot be written (File too large)")
    assert door.table() == earlier
    grown.write_bytes(small)
    recovers(0)


@posix_only("modes")
@pytest.mark.parametrize("place", ["store", "output"])
def test_a_read_only_folder(door, recovers, place):
    door.run()
    shutil.rmtree(door.output.parent)
    (folder := getattr(door, place).parent).mkdir(exist_ok=True)
    folder.chmod(0o500)
    # Without this power, permissions bind root too.
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    stopped_once(door.run_under(*bound), "ermission")
    folder.chmod(0o700)
    recovers(0)


def newer(path):
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA user_version = 99")


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def holed(path):
    data = path.read_bytes()
    page = data.index(SECRET.encode()) // 4096 * 4096
    path.write_bytes(data[:page] + bytes(4096) + data[page + 4096 :])


def garbled(path):
    path.write_bytes(path.read_bytes().replace(b"spontaneo", b"spont\xffneo"))


@pytest.mark.parametrize("harm", [newer, cut_short, holed, garbled])
def test_a_damaged_or_newer_store_is_refused_and_left_as_it_is(door, clean, server, recovers, harm):
    door.store.parent.mkdir()
    shutil.copy(clean.store, door.store)
    harm(door.store)
    harmed = door.store.read_bytes()
    stopped_once(door.run(), "by a newer cartella" if harm is newer else "is damaged")
    assert server.asked == []
    # Garbled text passes SQLite's check, and is met only when it is read.
    assert harm is garbled or door.store.read_bytes() == harmed
    door.store.rename(door.study / "aside.sqlite")
    recovers(len(NOTES))
