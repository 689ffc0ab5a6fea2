"""The main path, on a real llama-server. The first run downloads it, and the model."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from helpers import NOTES, PYTEST, edit, figures, wait_until, write_jsonl
from real import CACHE, ENDLESS, MODELS, TAG, ollama_with_model, replies

from cartella.corpus import apply
from cartella.errors import UserError
from cartella.models.chat import Request
from cartella.models.servers.discovery import connect
from cartella.models.servers.ollama.install import install_package, program_folders
from cartella.study.folder import init_study
from cartella.study.roster import ModelOptions

BUILD = 9222
WIDTH = 576


def request(text, tokens=1, **options):
    given = ModelOptions(num_predict=tokens, **options).model_dump(mode="json", exclude_none=True)
    return Request([{"role": "user", "content": text}], None, given, False, 32768, 0)


QUESTION = request("What is the capital of Italy?", 6)


@pytest.fixture(scope="module")
def ollamas_reply():
    """Ollama also makes the GGUF file, from the weights on Hugging Face."""
    with ollama_with_model() as server:
        return server.chat(TAG, QUESTION, 1024)


@pytest.fixture(scope="module")
def gguf(ollamas_reply):
    manifest = json.loads(next(MODELS.glob("manifests/*/library/smollm2/135m")).read_text())
    [digest] = [
        layer["digest"] for layer in manifest["layers"] if layer["mediaType"].endswith("model")
    ]
    return MODELS / "blobs" / digest.replace(":", "-")


@pytest.fixture(scope="module")
def serve(gguf):
    prefix = CACHE / f"llama-{BUILD}"
    folders = os.pathsep.join(map(str, program_folders(prefix)))
    if not shutil.which("llama-server", path=folders):
        install_package(f"llama.cpp {BUILD}.* cpu*", prefix)
    program = shutil.which("llama-server", path=folders)

    def ready(url, process):
        assert process.poll() is None
        with suppress(UserError), connect(url, 60):
            return True

    @contextmanager
    def serving(*flags, weights=gguf):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = str(probe.getsockname()[1])
        # ChatML as in the roster: the file's own template adds a system message.
        command = [program, "-m", weights, "--alias", TAG, "--chat-template", "chatml", *flags]
        # On a busy machine, several threads spend their time waiting for each other.
        command += ["--threads", "1", "--host", "127.0.0.1", "--port", port]
        with subprocess.Popen(command) as process:
            try:
                wait_until(lambda: ready(f"127.0.0.1:{port}", process))
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()

    return serving


def test_from_gold_to_leaderboard_to_apply_and_from_the_cache_after_a_restart(serve, tmp_path):
    def run(url):
        options = [f"--host={url}/v1", f"--model={TAG}", "--model=qwen3:8b", "--prompt=basic"]
        done = subprocess.run([*PYTEST, *options], cwd=tmp_path, capture_output=True, text=True)
        assert "1 skipped" in done.stdout, done.stdout + done.stderr
        assert "1 xfailed" in done.stdout
        assert f"serves {TAG}." in done.stdout
        return figures(tmp_path, "seconds_per_note")["smollm2-135m", "basic"]

    init_study(tmp_path)
    edit(tmp_path / "fixtures/models.toml", "seed = 1", "seed = 1\nnum_predict = 40")
    write_jsonl(tmp_path / "fixtures/obstetrics/private/gold.jsonl", [NOTES[0], ENDLESS])
    with serve("-c", "4096") as url:
        before = run(url)
    stored = (_, content, seconds, _), (status, *_) = replies(tmp_path)
    assert content.lstrip("{ \n").startswith('"codice_ambulatoriale"')
    assert (seconds > 0, status, before["cached"]) == (True, "prompt_too_long", "0")
    assert before["server_version"].startswith("llama-server b")

    text = "tc ph 7,21 ph 7,35 peso 3200"
    with serve("-c", "4096") as url:
        # A reply that met other work on this machine is timed again, and keeps its words.
        assert run(url)["cached"] == ("1" if before["busy"] == "True" else "2")
        assert [reply[:2] for reply in replies(tmp_path)] == [reply[:2] for reply in stored]
        [answer] = apply("extraction", [text], model=TAG, host=url, study=tmp_path)
    chosen = json.loads(replies(tmp_path)[-1][1]).replace(",", ".").strip("?")
    assert answer.status == "ok"
    assert answer.fields.get("pH", "") == chosen in ("7.21", "7.35", "")


def test_a_sample_is_timed_alone_and_the_rest_share_the_slots(serve, tmp_path):
    init_study(tmp_path)
    edit(tmp_path / "fixtures/models.toml", "seed = 1", "seed = 1\nnum_predict = 2")
    (tmp_path / "prompts/correction/bare.j2").write_text("{{ note }}")
    notes = [{"id": str(n), "text": f"ps {n}", "corrected": f"parto {n}"} for n in range(16)]
    write_jsonl(tmp_path / "fixtures/obstetrics/private/gold.jsonl", notes)
    with serve("-c", "1024", "-np", "4") as url:
        options = [f"--host={url}", f"--model={TAG}", "--prompt=bare", "-m", "correction"]
        done = subprocess.run([*PYTEST, *options], cwd=tmp_path, capture_output=True, text=True)
    assert "the rest went 4 at a time" in done.stdout, done.stdout + done.stderr
    timing = figures(tmp_path, "seconds_per_note")["smollm2-135m", "bare"]
    assert (timing["slots"], timing["replies_compared"], len(replies(tmp_path))) == ("4", "8", 16)
    assert timing["notes_timed"] == ("0" if timing["busy"] == "True" else "8")


@pytest.mark.parametrize("in_reach", [True, False], ids=["file in reach", "file out of reach"])
def test_new_weights_at_the_old_path_are_asked_again(serve, gguf, tmp_path, monkeypatch, in_reach):
    def cached():
        with serve("-c", "2048", weights=path) as url:
            named = {"model": TAG, "prompt": "basic_ita", "host": url, "study": tmp_path}
            return apply("correction", ["ps"], **named)[0].replies[0].cached

    if not in_reach:
        monkeypatch.setattr(
            "cartella.models.servers.openai.client.sample_files", lambda paths: None
        )
    init_study(tmp_path)
    edit(tmp_path / "fixtures/models.toml", "seed = 1", "seed = 1\nstop = [' ']")
    path = shutil.copy(gguf, tmp_path / "model.gguf")
    assert [cached(), cached()] == [False, True]
    # Another model of the same shape and size: the file ends with the last layer's scales.
    scales = np.memmap(path, np.float32, offset=path.stat().st_size - 4 * WIDTH)
    scales[::2] *= 0.7
    scales.flush()
    assert not cached()


def test_a_server_started_with_awkward_flags_still_answers_as_asked(
    serve, ollamas_reply, monkeypatch
):
    monkeypatch.setenv("CARTELLA_API_KEY", "key")
    samplers = "--temp 2 --repeat-penalty 3 --mirostat 2 --dry-multiplier 5 --ignore-eos"
    flags = f"-c 256 -np 2 --kv-unified --context-shift --api-key key {samplers}"
    with serve(*flags.split()) as url, connect(url, 120) as server:

        def ask(sent):
            return server.chat(TAG, sent, 0)

        assert (server.slots, server.find(TAG).context_length) == (2, 256)
        assert ask(replace(request(""), messages=[])).status == "ok"
        reply = ask(QUESTION)
        assert reply.content == ollamas_reply.content == "The capital of Italy is Rome"
        assert reply.prompt_tokens == ollamas_reply.prompt_tokens
        seeded = [ask(request("Tell a story.", 8, temperature=1, seed=n)) for n in (1, 1, 2)]
        assert seeded[0].content == seeded[1].content != seeded[2].content
        assert ask(request("1" * 256)).status == "prompt_too_long"
        # Each fits the window alone, but not beside the other.
        with ThreadPoolExecutor(2) as pool:
            both = pool.map(ask, [request("1" * 200, 4), request("2" * 200, 4)])
        assert [reply.prompt_tokens for reply in both] == [209, 209]
        # The schema makes it write past the window's end, where the server shifts and goes on.
        shifted = ask(replace(request("1" * 230, 100), schema={"enum": ["7" * 30]}))
        assert (shifted.status, json.loads(shifted.content)) == ("cut_off", "7" * 30)
