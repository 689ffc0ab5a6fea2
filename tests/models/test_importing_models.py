"""`--pull` of a roster entry that has a `source`."""

import json

import pytest
from helpers import edit

from cartella.errors import UserError
from cartella.models.servers.discovery import connect
from cartella.models.servers.ollama.pulling import pull
from cartella.study.folder import Study

TAG = "mine:1b"
GGUF = b"GGUF\x03\0\0\0\xff weights"
WITH_JINJA = GGUF + b" tokenizer.chat_template"
TEMPLATE = 'template = "<u>{{ .Prompt }}</u>"'


def add_model(study, *keys):
    with (study / "fixtures/models.toml").open("a", encoding="utf-8") as roster:
        roster.write(f'\n[[models]]\ntag = "{TAG}"\n[models.source]\n' + "\n".join(keys) + "\n")


def fetch(study, server, tag=TAG):
    with connect(server.url, 10) as ollama:
        pull(ollama, *Study.find(study).roster.named([tag]))


def safetensors(folder, architecture):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"architectures": [architecture]}))
    for name in ("model.safetensors", "tokenizer.json", "README.md"):
        (folder / name).write_text(name)


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    """The folder that stands for any repository, and the list of what was downloaded from it."""
    folder, downloads = tmp_path_factory.mktemp("hub") / "commit", []

    def one_file(repository, name, **_):
        downloads.append((repository, name))
        (folder / name).stat()
        return folder / name

    def snapshot(repository, **_):
        downloads.append((repository, "weights"))
        return folder

    monkeypatch.setattr("huggingface_hub.hf_hub_download", one_file)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    monkeypatch.setattr("cartella.models.servers.ollama.pulling.ask_hub", lambda _: None)
    return folder, downloads


def test_a_gguf_on_disk_is_imported_as_it_is_and_then_benchmarked(study, server, bench):
    (study / "mine.gguf").write_bytes(GGUF)
    add_model(study, 'gguf = "mine.gguf"', TEMPLATE, 'stop = ["</u>"]')
    bench("--pull", prompts=["basic"], models=[TAG]).assert_outcomes(passed=1)
    (made,) = server.created
    assert server.blobs[made["files"]["mine.gguf"]] == GGUF
    assert (made["template"], made["parameters"]) == ("<u>{{ .Prompt }}</u>", {"stop": ["</u>"]})
    assert "quantize" not in made


@pytest.mark.parametrize("path", ["models/mine.gguf", "~/mine.gguf"])
def test_a_path_starts_at_the_study_or_at_home(study, server, monkeypatch, path):
    (study / "models").mkdir()
    (study / "models/mine.gguf").write_bytes(GGUF)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(study / "models"))
    monkeypatch.chdir(study / "prompts")
    add_model(study, f'gguf = "{path}"', TEMPLATE, 'quantize = "q4_K_M"')
    fetch(study, server)
    assert server.created[0]["quantize"] == "q4_K_M"


def test_the_rosters_smollm3_downloads_one_gguf_and_nothing_else(study, server, hub):
    folder, downloads = hub
    with pytest.raises(UserError, match=r"Q4_K_M\.gguf of ggml-org/\S+ could not be downloaded"):
        fetch(study, server, "smollm3:3b")
    folder.mkdir()
    (folder / "SmolLM3-Q4_K_M.gguf").write_bytes(GGUF)
    fetch(study, server, "smollm3:3b")
    assert set(downloads) == {("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf")}
    assert server.created[0]["template"].endswith("{{ if not .Think }}\n</think>\n{{ end }}")


@pytest.mark.parametrize("cause", ["dial tcp: network is unreachable", "context deadline exceeded"])
def test_a_registry_out_of_reach_gets_advice(study, server, monkeypatch, cause):
    def respond(path, request):
        failure = 200, {"error": f"pull model manifest: {cause}"}
        return failure if path == "/api/pull" else usual(path, request)

    usual = server.respond
    monkeypatch.setattr(server, "respond", respond)
    with pytest.raises(UserError, match=r"cannot reach its registry.* docs/install\.md"):
        fetch(study, server, "qwen3:8b")


def test_a_folder_of_safetensors_is_imported_and_quantized(study, server):
    safetensors(study / "mine", "LlamaForCausalLM")
    add_model(study, 'folder = "mine"', TEMPLATE)
    fetch(study, server)
    (made,) = server.created
    assert sorted(made["files"]) == ["config.json", "model.safetensors", "tokenizer.json"]
    assert made["quantize"] == "q8_0"


def test_an_architecture_that_ollama_lacks_is_refused_before_the_weights(study, server, hub):
    folder, downloads = hub
    safetensors(folder, "SmolLM3ForCausalLM")
    add_model(study, 'huggingface = "some/model"', TEMPLATE)
    with pytest.raises(UserError, match=r"is a SmolLM3ForCausalLM.*`source\.gguf`"):
        fetch(study, server)
    assert (downloads, server.blobs) == ([("some/model", "config.json")], {})

    # A newer Ollama may know it, and if not, its own refusal gets the same advice.
    server.version = "0.40.1"
    fetch(study, server)
    server.create = lambda: (200, {"error": 'unsupported architecture "SmolLM3ForCausalLM"'})
    with pytest.raises(UserError, match=r"`source\.gguf`"):
        fetch(study, server)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (['gguf = "gone.gguf"', TEMPLATE], "gone.gguf: there is no such file"),
        (['gguf = "~nobody-at-all/x.gguf"', TEMPLATE], "there is no such file"),
        (['gguf = "pointer.gguf"', TEMPLATE], "is not a GGUF file"),
        (['gguf = "x-00001-of-00002.gguf"', TEMPLATE], "llama-gguf-split"),
        (['gguf = "mine.gguf"'], "has no chat template"),
        (['folder = "mine.gguf"', TEMPLATE], "is not a folder with a config.json"),
        (['folder = "granite"', TEMPLATE], "is a GraniteForCausalLM"),
        (['folder = "granite"'], "safetensors need a `template`"),
        (['folder = "granite"', 'gguf = "mine.gguf"'], "stands alone"),
        ([TEMPLATE], "names no weights"),
    ],
)
def test_a_mistake_in_a_source_is_met_before_any_upload(study, server, keys, words):
    (study / "mine.gguf").write_bytes(GGUF)
    (study / "pointer.gguf").write_text("version 1, size 1915305312")
    safetensors(study / "granite", "GraniteForCausalLM")
    add_model(study, *keys)
    with pytest.raises(UserError, match=words):
        fetch(study, server)
    assert (server.blobs, server.created) == ({}, [])


def test_a_gguf_that_would_get_no_chat_markup_is_not_kept(study, server):
    (study / "mine.gguf").write_bytes(WITH_JINJA)
    add_model(study, 'gguf = "mine.gguf"')
    server.shown = {"template": "{{ .Prompt }}"}
    with pytest.raises(UserError, match=r"`source\.template`"):
        fetch(study, server)
    assert TAG not in server.models
    edit(study / "fixtures/models.toml", 'gguf = "mine.gguf"', f'gguf = "mine.gguf"\n{TEMPLATE}')
    fetch(study, server)
    assert TAG in server.models


@pytest.mark.parametrize(
    ("version", "shown"),
    [
        ("0.24.0", {"template": "<|im_start|>{{ .Prompt }}"}),
        ("0.24.0", {"template": "{{ .Prompt }}", "modelfile": "FROM x\nRENDERER gemma4\n"}),
        ("0.30.0", {"template": "{{ .Prompt }}"}),
    ],
)
def test_a_gguf_keeps_its_own_template_where_ollama_can_use_it(study, server, version, shown):
    (study / "mine.gguf").write_bytes(WITH_JINJA)
    add_model(study, 'gguf = "mine.gguf"')
    server.version, server.shown = version, shown
    fetch(study, server)
    assert (TAG in server.models, "parameters" in server.created[0]) == (True, False)
