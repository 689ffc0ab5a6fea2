"""The main path, on a real Ollama and a real model. The first run downloads both."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from codebooks import add_domain
from doors import KINDS, Door
from helpers import NOTES, PYTEST, alive, each_stop_signal, edit, figures, wait_until, write_jsonl
from real import ENDLESS, MODELS, TAG, ollama_with_model, replies

from cartella.corpus import apply
from cartella.models.servers.ollama.client import Ollama
from cartella.study.folder import init_study

MODEL = ["--model=smollm2:135m", "--prompt=few_shot", "--prompt=basic"]
TWO_FIELDS = """
subject = "casi clinici"
language = { code = "it", yes = ["sì"], no = ["no"] }
[fields]
febbre = { type = "condition", description = "febbre" }
hb = { type = "number", description = "emoglobina", unit = "g/dl", range = [2, 25] }
"""


@pytest.fixture(scope="module")
def env():
    return os.environ | {"OLLAMA_MODELS": str(MODELS)}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, env):
    study = tmp_path_factory.mktemp("real")
    init_study(study)
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", [*NOTES[:2], ENDLESS])
    run = subprocess.run(
        [*PYTEST, *MODEL, "--pull"], cwd=study, env=env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return study, run.stdout


def test_from_gold_to_leaderboard_and_again_from_the_cache(first_run, env):
    study, output = first_run
    assert "2 xfailed" in output
    stored = replies(study)
    statuses = [status for status, *_ in stored]
    assert (len(statuses), statuses[2], statuses[5]) == (6, "prompt_too_long", "prompt_too_long")
    for _, content, seconds, _ in stored[3:5]:
        assert content.lstrip("{ \n").startswith('"codice_ambulatoriale"')
        assert seconds > 0
    assert all(content for _, content, *_ in stored[:2])
    before = figures(study, "seconds_per_note")["smollm2-135m", "basic"]
    assert (before["digest"], before["cached"]) == (stored[0][3], "0")
    assert stored[0][3] in (study / "reports/out/leaderboard.html").read_text(encoding="utf-8")

    subprocess.run([*PYTEST, *MODEL], cwd=study, env=env, check=True)
    after = figures(study, "seconds_per_note")["smollm2-135m", "basic"]
    assert [reply[:2] for reply in replies(study)] == [reply[:2] for reply in stored]
    # A reply that met other work on this machine is timed again.
    assert before["busy"] == "True" or (after["value"], after["cached"]) == (before["value"], "3")


@pytest.mark.usefixtures("first_run")
@each_stop_signal
def test_a_private_server_stays_on_loopback_and_ends_with_its_run(tmp_path, env, how):
    def started():
        return psutil.Process(run.pid).children(recursive=True)

    init_study(tmp_path)
    own = env | {"OLLAMA_DEBUG": "2", "OLLAMA_NUM_PARALLEL": "2"}
    with subprocess.Popen([*PYTEST, *MODEL], cwd=tmp_path, env=own) as run:
        try:
            wait_until(
                lambda: (tmp_path / ".cartella/store.sqlite").exists() and len(started()) > 1
            )
            wait_until(lambda: replies(tmp_path))
            processes = started()
            [server] = [child for child in processes if child.cmdline()[1:] == ["serve"]]
            assert server.environ()["OLLAMA_NO_CLOUD"] == "1"
            assert server.environ()["OLLAMA_NUM_PARALLEL"] == "2"
            assert "OLLAMA_DEBUG" not in server.environ()
            assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
        finally:
            run.send_signal(how)
    assert len(processes) >= 3  # the watchdog, the server and its runner
    wait_until(lambda: not any(map(alive, processes)), seconds=30)


@pytest.mark.usefixtures("first_run")
@pytest.mark.parametrize("kind", KINDS)
def test_a_server_killed_in_mid_answer(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("OLLAMA_MODELS", str(MODELS))
    clean, door = (
        Door(kind, tmp_path / name, "correction", TAG, "few_shot").furnish(NOTES)
        for name in ("clean", "killed")
    )
    code, _ = clean.run()
    run = door.start()
    wait_until(door.stored)
    [server] = [child for child in door.processes() if child.cmdline()[1:] == ["serve"]]
    assert server.children(), "the model's own process"
    server.kill()
    stopped, output = door.ended(run)
    assert (stopped, output.count("stopped answering"), door.processes()) == (2, 1, [])
    kept = door.stored()
    assert 0 < len(kept) < len(NOTES)
    assert (door.run()[0], door.table()) == (code, clean.table())
    assert kept < door.stored()


def test_a_prompt_that_is_cut_is_noticed_and_one_that_is_cached_is_not(tmp_path, monkeypatch):
    def without_our_switches(server, path, body):
        """As a gateway would pass it on, which also sets a window of its own."""
        options = body["options"] | {"num_ctx": 256}
        return post(server, path, body | {"truncate": True, "shift": True, "options": options})

    post = Ollama._post
    monkeypatch.setattr(Ollama, "_post", without_our_switches)
    init_study(tmp_path)
    edit(tmp_path / "fixtures/models.toml", "seed = 1", "seed = 1\nstop = [' ']\nnum_thread = 1")
    notes = ["peso " * 30 + "3100", "peso " * 30 + "3200", "peso " * 600]
    with ollama_with_model() as server:
        named = {"model": TAG, "prompt": "basic_ita", "host": server.address.url}
        first, cached, cut = apply("correction", notes, **named, study=tmp_path)
    assert first.replies[0].prompt_tokens == cached.replies[0].prompt_tokens > 60
    assert cut.status == "prompt_too_long"


def applied(folder, env, text, *options):
    write_jsonl(folder / "notes.jsonl", [{"id": "a", "text": text}])
    command = [
        shutil.which("cartella", path=Path(sys.executable).parent),
        "apply",
        "extraction",
        "notes.jsonl",
    ]
    options = ["-o", "out.jsonl", "--model=smollm2:135m", *options]
    subprocess.run([*command, *options], cwd=folder, env=env, check=True)
    return json.loads((folder / "out.jsonl").read_text())


@pytest.mark.usefixtures("first_run")
def test_with_only_a_codebook_the_model_writes_search_words_and_judges_a_doubt(tmp_path, env):
    init_study(tmp_path)
    domain = add_domain(tmp_path, TWO_FIELDS)
    text = "Non è chiaro da quando abbia febbre. Hb 9,1 g/dl."
    answer = applied(tmp_path, env, text, "--domain=own")
    assert (answer["status"], answer["fields"]["hb"]) == ("ok", "9.1")
    assert "9,1" in text[slice(*answer["evidence"]["hb"])]
    words = tomllib.loads((domain / "search_words/smollm2-135m.toml").read_text(encoding="utf-8"))
    assert [entry["name"] for entry in words["fields"]] == ["febbre", "hb"]
    assert {content.strip() for _, content, *_ in replies(tmp_path)} & {"true", "false"}


@pytest.mark.usefixtures("first_run")
def test_a_grounded_model_returns_only_what_the_note_holds(tmp_path, env):
    text = "tc ph 7,21 ph 7,35 peso 3200"
    answer = applied(tmp_path, env, text, "--prompt=grounded")
    [(status, content, *_)] = replies(tmp_path)
    assert (status, answer["status"]) == ("ok", "ok")
    assert answer["fields"].get("pH", "") == json.loads(content)["pH"] in ("7.21", "7.35", "")
    assert text[slice(*answer["evidence"]["peso_neonato"])] == "3200"


@pytest.mark.usefixtures("first_run")
def test_the_gate_passes_a_prompt_as_it_is_and_fails_it_broken(tmp_path, env):
    def run(option):
        command = [*PYTEST, "--model=smollm2:135m", "--prompt=echo", option]
        return subprocess.run(command, cwd=tmp_path, env=env).returncode

    def teach(reply):
        turns = [
            f'{{% call message("user") %}}{text}{{% endcall %}}'
            f'{{% call message("assistant") %}}{reply or text}{{% endcall %}}'
            for text in ("neonato sano", "peso 2900", "madre 31 anni", "parto alle 9")
        ]
        (tmp_path / "prompts/correction/echo.j2").write_text("".join(turns) + "{{ note }}")

    init_study(tmp_path)
    edit(tmp_path / "fixtures/models.toml", "seed = 1", "seed = 1\nnum_predict = 20")
    texts = [f"peso {weight}" for weight in range(3000, 3800, 100)]
    gold = [{"id": text, "text": text, "corrected": text} for text in texts]
    write_jsonl(tmp_path / "fixtures/obstetrics/private/gold.jsonl", gold)
    teach(None)
    assert run("--save-baseline") == 0
    shutil.rmtree(tmp_path / ".cartella")
    assert run("--gate") == 0
    teach("Non lo so.")
    assert run("--gate") == 1
    assert "echo: significantly worse" in (tmp_path / "reports/out/gate.md").read_text()
