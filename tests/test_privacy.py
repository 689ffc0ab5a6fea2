"""Notes stay on the machine, and out of everything but the files documented as holding them."""

import subprocess
from contextlib import closing

import pytest
from helpers import NOTES, SECRET, edit
from standin import StandIn, said

from cartella.backends.address import Address, choose_address
from cartella.errors import UserError

LOUD = [
    "-vvv",
    "-rA",
    "--showlocals",
    "--full-trace",
    "--log-level=DEBUG",
    "-o",
    "junit_logging=all",
]
FILES = ["--junitxml=junit.xml", "--benchmark-json=bench.json", "--log-file=run.log"]


@pytest.fixture
def elsewhere():
    with closing(StandIn(NOTES)) as other:
        yield other


def files_with_text(study):
    files = (path for path in study.rglob("*") if path.is_file())
    return {
        path.relative_to(study).as_posix() for path in files if SECRET.encode() in path.read_bytes()
    }


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("conftest.py", "", ""),
        (
            "benchmarks/test_correction.py",
            "case.check(result)",
            "int(open('fixtures/obstetrics/private/gold.jsonl').read())",
        ),
        (
            "metrics/correction.py",
            "bleu_metrics],",
            "bleu_metrics, lambda note, *_: {}[note.text]],",
        ),
        (
            "prompts/partials/correction_note.j2",
            "{{ note }}",
            "{{ note }}{{ {}[note] if 'dr' in note }}",
        ),
    ],
    ids=["failing cases", "a crash in a test", "a crash in a metric", "a crash in a prompt"],
)
def test_no_text_in_any_output(bench, study, server, file, old, new):
    edit(study / file, old, new)
    faults = [said(SECRET), (500, {"error": SECRET}), (400, {"error": SECRET}), (200, SECRET)]
    server.answer = lambda note, _: faults[NOTES.index(note)]
    run = bench(*LOUD, *FILES)
    assert run.ret in (1, 2)
    assert run.outlines
    assert SECRET not in run.stdout.str() + run.stderr.str()
    assert files_with_text(study) <= {
        "fixtures/obstetrics/private/gold.jsonl",
        ".cartella/store.sqlite",
        ".cartella/drilldown.html",
    }


def test_git_sees_neither_the_private_gold_nor_the_store(bench, study):
    bench()
    (study / ".gitignore").unlink()
    subprocess.run(["git", "init", "-q"], cwd=study, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    visible = subprocess.check_output(listing, cwd=study, text=True).splitlines()
    assert len(files_with_text(study)) == 3
    assert "conftest.py" in visible
    assert not files_with_text(study) & set(visible)


def test_no_proxy_and_no_api_key(bench, server, elsewhere, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OLLAMA_API_KEY", "key-to-the-cloud")
    bench().assert_outcomes(passed=2)
    assert elsewhere.seen == []
    assert "key-to-the-cloud" not in str(server.seen)


def test_a_redirect_is_not_followed(bench, server, elsewhere):
    server.answer = lambda *_: (307, {}, ("Location", f"{elsewhere.url}/api/chat"))
    bench(prompts=["basic"]).stdout.fnmatch_lines(["*4 server_error", "HTTP 307"])
    assert elsewhere.seen == []


@pytest.mark.parametrize("tag", ["gpt-oss:120b-cloud", "glm:CLOUD", "innocent:latest"])
def test_a_cloud_model_is_refused_before_it_is_described_or_pulled(bench, server, tag):
    server.models["innocent:latest"] = {"digest": "d" * 64, "remote_host": "https://cloud.invalid"}
    result = bench("--pull", models=[tag])
    result.stdout.fnmatch_lines([f"*{tag} is a cloud model*"])
    assert {path for path, _, _ in server.seen} == {"/api/version", "/api/tags"}


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("http://localhost", "http://localhost:11434"),
        ("[::1]:9000/", "http://[::1]:9000"),
    ],
)
def test_ollama_host_may_choose_a_loopback_port(monkeypatch, variable, url):
    monkeypatch.setenv("OLLAMA_HOST", variable)
    assert choose_address(None) == Address(url, loopback=True)


@pytest.mark.parametrize("host", ["gpu.invalid", "localhost.invalid", "192.0.2.1"])
def test_only_the_option_may_name_another_machine(monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host)
    with pytest.raises(UserError, match="OLLAMA_HOST names another machine"):
        choose_address(None)
    assert choose_address(host) == Address(f"http://{host}:11434", loopback=False)


@pytest.mark.parametrize("host", ["ftp://x.invalid", "me:pw@x.invalid", "x.invalid:port", "::1"])
def test_a_malformed_host_is_refused(host):
    with pytest.raises(UserError, match="--host must look like"):
        choose_address(host)
