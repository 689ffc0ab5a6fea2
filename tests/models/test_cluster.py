"""`--cluster`, on a real local Dask cluster with a stand-in server beside each worker."""

import csv
import os
import re
from contextlib import ExitStack, closing
from pathlib import Path

import dask
import pytest
from dask_cluster import cluster
from distributed import LocalCluster, Security
from helpers import SECRET, figures, in_process, many_notes, write_jsonl
from standin import HANG_UP, StandIn, said

from cartella.corpus import applying
from cartella.errors import NOTICES, UserError
from cartella.models.cluster import driver

NOTES = many_notes(12)
CALL = ["apply", "extraction", "in.jsonl", "-o", "out.csv", "--model=gemma3:4b", "--prompt=basic"]
IN_PROCESS = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}


@pytest.fixture
def pair(study, tmp_path):
    write_jsonl(study / "in.jsonl", NOTES)
    with ExitStack() as stack:
        servers = [stack.enter_context(closing(StandIn(NOTES))) for _ in range(2)]
        environments = [os.environ | {"OLLAMA_HOST": standin.url} for standin in servers]
        started = stack.enter_context(cluster(tmp_path, environments))
        started.servers, started.option = servers, f"--cluster={started.address}"
        yield started


def test_the_benchmark_goes_model_by_model_on_every_server(pair, bench, study, server):
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", NOTES)
    tags = ["gemma3:4b", "gemma3:12b"]
    pair.servers[0].models[tags[1]] = {"digest": "b" * 64}
    refused = bench(pair.option, models=tags)
    assert (refused.ret, "the workers differ in gemma3:12b" in refused.stdout.str()) == (2, True)

    bench(pair.option, "--pull", models=tags[:1], prompts=["basic"]).assert_outcomes(passed=1)
    for standin in pair.servers:
        standin.models[tags[1]] = {"digest": "b" * 64}
        standin.events.clear()
    bench(pair.option, models=tags).assert_outcomes(passed=4)
    assert sum(len(standin.asked) for standin in pair.servers) == 4 * len(NOTES)
    for standin in pair.servers:
        loads = [event for event in standin.events if event[0] != "warm"]
        assert loads == [(kind, tag) for tag in tags for kind in ("load", "unload")]
    line = figures(study, "norm_f1")["gemma3-12b", "basic"]
    assert float(line["value"]) == 1
    # Two workers on one machine slow each other down, so only the notes that went alone count.
    assert figures(study, "seconds_per_note")["gemma3-12b", "basic"]["notes_timed"] == "8"
    assert server.seen == []


def test_apply_outlives_a_killed_worker_and_stops_when_all_are_gone(pair, server, monkeypatch):
    def dying(worker):
        def answer(*_):
            worker.kill()
            worker.wait()
            return HANG_UP

        return answer

    with applying("extraction", model="gemma3:4b", cluster=pair.address):
        other = Path("other")
        other.mkdir()
        (other / "fixtures").symlink_to(Path("fixtures").absolute())
        (other / "prompts").symlink_to(Path("prompts").absolute())
        second = applying("extraction", model="gemma3:4b", cluster=pair.address, study=other)
        with pytest.raises(UserError, match="another run is using this cluster"), second:
            pass

    pair.servers[0].answer = dying(pair.workers[0])
    assert in_process(*CALL, pair.option).exit_code == 0
    assert pair.workers[0].poll() is not None
    assert sorted(name for name, _ in pair.servers[1].asked) == sorted(n["id"] for n in NOTES)
    table = Path("out.csv").read_bytes()

    Path(".cartella/store.sqlite").unlink()
    monkeypatch.setattr(driver, "WORKERLESS_SECONDS", 0)
    pair.servers[1].answer = dying(pair.workers[1])
    with pytest.raises(UserError, match="no worker left"):
        in_process(*CALL, pair.option)
    with pytest.raises(UserError, match="has no worker"):
        in_process(*CALL, pair.option)

    server.notes = NOTES
    in_process(*CALL)
    assert Path("out.csv").read_bytes() == table
    assert SECRET not in pair.log.read_text()


def die_at_a_note(standin):
    def answer(*_):
        standin.outage = lambda: HANG_UP
        return HANG_UP

    standin.answer = answer


def test_the_others_finish_when_a_workers_server_dies(pair, bench, study, caplog):
    def asked_by_the_second():
        asked = sorted(name for name, _ in pair.servers[1].asked)
        pair.servers[1].asked.clear()
        return asked

    every_note = sorted(note["id"] for note in NOTES)
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", NOTES)
    for standin in pair.servers:
        standin.models["gemma3:12b"] = {"digest": "b" * 64}
    die_at_a_note(pair.servers[0])
    done = bench(pair.option, models=["gemma3:4b", "gemma3:12b"], prompts=["basic"])
    done.assert_outcomes(passed=2)
    assert done.stdout.str().count("stopped answering") == 1
    done.stdout.fnmatch_lines(["On the worker at *. The other workers take its notes."])
    assert asked_by_the_second() == sorted(every_note * 2)
    scores = figures(study, "norm_f1")
    assert [float(scores[f"gemma3-{size}", "basic"]["value"]) for size in ("4b", "12b")] == [1, 1]

    # In the second run the server lives, and only its model fails.
    for fault in ("the server at .* stopped answering", "gemma3:4b: the model did not load"):
        Path(".cartella/store.sqlite").unlink()
        pair.servers[0].outage = None
        caplog.clear()
        assert in_process(*CALL, pair.option).exit_code == 0
        [notice] = [record for record in caplog.records if record.name == NOTICES.name]
        assert re.search(fault, notice.message)
        assert asked_by_the_second() == every_note
        rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
        assert [row["status"] for row in rows] == ["ok"] * len(NOTES)
        pair.servers[0].load = lambda: (500, {"error": "out of memory"})

    Path(".cartella/store.sqlite").unlink()
    pair.servers[1].load = pair.servers[0].load
    with pytest.raises(UserError, match=r"the model did not load.* run again to resume"):
        in_process(*CALL, pair.option)
    for standin in pair.servers:
        standin.load = lambda: said("", done_reason="load")
        die_at_a_note(standin)
    with pytest.raises(UserError, match=r"^no worker has a server left\..* run again to resume"):
        in_process(*CALL, pair.option)
    assert SECRET not in pair.log.read_text()


def test_a_lost_scheduler_gets_one_message(pair):
    for standin in pair.servers:
        standin.answer = lambda *_: pair.scheduler.kill() or HANG_UP
    with pytest.raises(UserError, match="scheduler is gone"):
        in_process(*CALL, pair.option)


def test_a_worker_that_may_spill_to_its_disk_is_refused(study, server):
    write_jsonl(study / "in.jsonl", server.notes)
    with (
        LocalCluster(protocol="tcp://", **IN_PROCESS) as local,
        pytest.raises(UserError, match=r"on the worker at .* --memory-limit 0"),
    ):
        in_process(*CALL, f"--cluster={local.scheduler_address}")
    assert server.seen == []


def test_notes_cross_a_network_only_under_tls(study, server, tmp_path):
    write_jsonl(study / "in.jsonl", server.notes)
    # Refused by its form: no connection is tried.
    with pytest.raises(UserError, match="would travel unencrypted"):
        in_process(*CALL, "--cluster=tcp://scheduler.invalid:8786")

    security = Security.temporary()
    with LocalCluster(security=security, protocol="tls://", memory_limit=0, **IN_PROCESS) as local:
        option = f"--cluster={local.scheduler_address}"
        with pytest.raises(UserError, match="the certificates"):
            in_process(*CALL, option)
        (pem := tmp_path / "own.pem").write_text(security.tls_client_key + security.tls_ca_file)
        settings = {"ca-file": str(pem), "client.cert": str(pem)}
        with dask.config.set(
            {f"distributed.comm.tls.{key}": value for key, value in settings.items()}
        ):
            assert in_process(*CALL, option).exit_code == 0
    assert len(server.asked) == 4
