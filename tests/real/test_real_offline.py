"""Ollama and a model, carried as docs/install.md says to a machine that has no route."""

import os
import shutil
import subprocess

import pytest
from helpers import NOTES, PYTEST, figures, write_jsonl
from real import MODELS, TAG, ollama_with_model, replies

from cartella.errors import NO_INTERNET
from cartella.models.servers.ollama.install import install_folder
from cartella.study.folder import init_study

# A network of its own, with loopback and nothing else.
CUT_OFF = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-"]


@pytest.fixture
def offline(tmp_path):
    """Run the benchmark in a new study, for a user whose home is `offline.home`."""
    if not shutil.which("unshare") or subprocess.call([*CUT_OFF, "true"]):
        pytest.skip("cannot make a network namespace")

    def run(*options):
        command = [*CUT_OFF, *PYTEST, "--prompt=basic", *options]
        env = {"HOME": str(run.home)} | {
            name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ
        }
        done = subprocess.run(command, cwd=run.study, env=env, capture_output=True, timeout=120)
        return done.returncode, (done.stdout + done.stderr).decode()

    run.home, run.study = tmp_path / "home", tmp_path / "study"
    run.home.mkdir()
    init_study(run.study)
    write_jsonl(run.study / "fixtures/obstetrics/private/gold.jsonl", NOTES[:1])
    return run


def test_what_is_carried_works_and_what_is_not_gets_advice(offline):
    def advises(tag, problem):
        code, said = offline(f"--model={tag}", "--pull")
        assert (code, problem in said, NO_INTERNET in said) == (2, True, True), said

    with ollama_with_model():
        pass
    if not shutil.which("ollama"):
        advises(TAG, "Ollama could not be installed")
        shutil.copytree(install_folder(), offline.home / ".local/share/cartella/ollama")
    shutil.copytree(MODELS, offline.home / ".ollama/models")

    code, said = offline(f"--model={TAG}")
    assert code == 0, said
    [(_, content, *_)] = replies(offline.study)
    assert content.lstrip("{ \n").startswith('"codice_ambulatoriale"')
    assert ("smollm2-135m", "basic") in figures(offline.study, "norm_f1")

    advises("smollm2:360m", "Hugging Face is out of reach")
    advises("gemma3:4b", "Ollama cannot reach its registry")
