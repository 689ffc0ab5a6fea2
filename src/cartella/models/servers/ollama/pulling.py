"""Fetch a model into Ollama, from its registry or from a roster `source`, when the user asks."""

import gc
import json
import mmap
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import ollama
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from cartella.errors import NO_INTERNET, UserError
from cartella.files.text import read_text
from cartella.models.chat import Server
from cartella.models.hub import OUT_OF_REACH, ask_hub
from cartella.models.servers.ollama.client import Ollama
from cartella.study.roster import LEARNED, Model, WeightsSource

Release = tuple[int, ...]
SAFETENSORS_QUANTIZATION = "q8_0"
# What Ollama shows for a model that it has no chat markup for.
NO_TEMPLATE = "{{ .Prompt }}"
# From this release on, Ollama can run the Jinja template inside a GGUF file.
RUNS_JINJA = (0, 30)
CONFIG = "config.json"
MODEL_FILES = ["model*.safetensors", CONFIG, "tokenizer*.json", "special_tokens_map.json"]
# A model that was trained or saved locally may have its vocabulary only in this older form.
SENTENCEPIECE_FILES = ["tokenizer.model", "added_tokens.json"]
GGUF_MAGIC, GGUF_TEMPLATE_KEY = b"GGUF", b"tokenizer.chat_template"
# A GGUF file's metadata come first, and even with a large vocabulary end well before this.
GGUF_METADATA_BYTES = 64 * 2**20
GGUF_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
# How Go says that it could make no connection.
NO_CONNECTION = re.compile(r"dial tcp|proxyconnect|handshake timeout|deadline exceeded")
USE_A_GGUF = (
    "In fixtures/models.toml, name a GGUF file of the model as `source.gguf` "
    "(docs/study.md shows how to make one)."
)
GIVE_A_TEMPLATE = "In fixtures/models.toml, give it a `source.template`, in Ollama's Go syntax."
# Every architecture in Ollama's convert/convert.go, from the first release up to the second.
LISTED_FROM, LISTED_BEFORE = (0, 7), (0, 33)
IMPORTABLE = frozenset(
    """
    BertModel CohereForCausalLM DeepseekOCRForCausalLM DeepseekV3ForCausalLM Gemma2ForCausalLM
    Gemma3ForCausalLM Gemma3ForConditionalGeneration Gemma3TextModel Gemma3nForConditionalGeneration
    Gemma4ForCausalLM Gemma4ForConditionalGeneration GemmaForCausalLM Glm4MoeLiteForCausalLM
    GlmOcrForConditionalGeneration GptOssForCausalLM LagunaForCausalLM Lfm2ForCausalLM
    Lfm2MoeForCausalLM Lfm2VlForConditionalGeneration Llama4ForConditionalGeneration
    LlamaForCausalLM Ministral3ForCausalLM Mistral3ForConditionalGeneration MixtralForCausalLM
    MllamaForConditionalGeneration NemotronHForCausalLM NemotronH_Nano_Omni_Reasoning_V3
    NemotronH_Nano_VL_V2 NomicBertMoEModel NomicBertModel Olmo3ForCausalLM Phi3ForCausalLM
    Qwen2ForCausalLM Qwen2_5_VLForConditionalGeneration Qwen3NextForCausalLM
    Qwen3VLForConditionalGeneration Qwen3VLMoeForConditionalGeneration
    Qwen3_5ForConditionalGeneration Qwen3_5MoeForConditionalGeneration
    """.split()  # noqa: SIM905
)


def _client(server: Ollama) -> ollama.Client:
    def signed(request: Any) -> Any:
        # The client adds OLLAMA_API_KEY, a key to ollama.com, whatever the host.
        request.headers.pop("authorization", None)
        request.headers.update(server.key)
        return request

    return ollama.Client(
        server.address.url,
        trust_env=False,
        follow_redirects=False,
        verify=ssl.create_default_context(),
        timeout=server.timeout,
        auth=signed,
    )


def pull(server: Server, model: Model) -> None:
    if not isinstance(server, Ollama):
        raise UserError(
            f"--pull fetches only into Ollama, so it cannot get {model.tag}. Drop it. "
            + server.how_to_install(model)
        )
    notice = f"Fetching {model.tag}"
    if model.family == LEARNED and model.source:
        notice = f"Copying {model.tag} into Ollama. Its weights hold patient text."
        if not _on_disk(folder := model.source.folder or "").is_dir():
            raise UserError(
                f"{folder}: is missing, so Ollama cannot import the fine-tuned model. Restore it, "
                "or train it again. On a cluster, every worker needs it at this path."
            )
    Console().print(notice, markup=False)
    # The official client lets through the errors of whichever HTTP library it is built on.
    with server.asking(f"fetch {model.tag}", Exception), closing(_client(server)) as client:
        if model.source:
            # Download and upload now, so that the hub's progress bars end before ours starts.
            paths = weight_files(model.source, server.release)
            files = {path.name: client.create_blob(path) for path in paths}
            steps = _create(client, server.release, model.tag, model.source, files)
        else:
            steps = _from_registry(client, model.tag)
        with Progress(*Progress.get_default_columns(), DownloadColumn()) as progress:
            bar = progress.add_task(model.tag, total=None)
            for step in steps:
                # The last layers are a few bytes each: the bar stays on the weights.
                if step.total and step.total >= (progress.tasks[0].total or 0):
                    progress.update(bar, total=step.total, completed=step.completed or 0)


def _from_registry(client: ollama.Client, tag: str) -> Iterator[ollama.ProgressResponse]:
    try:
        yield from client.pull(tag, stream=True)
    except ollama.ResponseError as error:
        if NO_CONNECTION.search(error.error):
            raise UserError(
                f"{tag} is not installed, and Ollama cannot reach its registry. Behind a proxy, "
                f"set HTTPS_PROXY for Ollama. {NO_INTERNET}"
            ) from None
        raise


def _create(
    client: ollama.Client, release: Release, tag: str, source: WeightsSource, files: dict[str, str]
) -> Iterator[ollama.ProgressResponse]:
    quantize = source.quantize
    if quantize is None and not source.gguf:
        quantize = SAFETENSORS_QUANTIZATION
    # An empty list would replace the stops that come with a template which Ollama recognises.
    parameters = {"stop": list(source.stop)} if source.template or source.stop else None
    try:
        yield from client.create(
            tag,
            files=files,
            quantize=quantize,
            template=source.template,
            parameters=parameters,
            stream=True,
        )
    except ollama.ResponseError as error:
        if "unsupported architecture" in error.error and not source.gguf:
            problem = f"this Ollama cannot import the architecture of {tag} from safetensors"
            raise UserError(f"{problem}. {USE_A_GGUF}") from None
        raise
    if source.gguf and not source.template and release < RUNS_JINJA:
        _refuse_without_markup(client, tag)


def _refuse_without_markup(client: ollama.Client, tag: str) -> None:
    """Ollama swaps the file's template for a similar one of its own, or silently for none."""
    shown = client.show(tag)
    has_renderer = re.search("^RENDERER ", shown.modelfile or "", re.MULTILINE)
    if (shown.template or NO_TEMPLATE).strip() == NO_TEMPLATE and not has_renderer:
        client.delete(tag)
        raise UserError(
            f"this Ollama does not recognise the chat template of {tag}, and would send it no chat "
            f"markup, so the model was not kept. {GIVE_A_TEMPLATE}"
        )


def weight_files(source: WeightsSource, release: Release) -> list[Path]:
    """The files to upload to an Ollama of that release."""
    if source.gguf:
        return [_gguf(source, source.gguf)]
    if source.folder:
        return _local_safetensors(_on_disk(source.folder), release)
    assert source.huggingface
    return _hub_safetensors(source.huggingface, release)


def _on_disk(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on an unknown user)


@contextmanager
def _downloading(what: str, repository: str) -> Iterator[bool]:
    """Gives whether the hub is out of reach, in which case its cache may still have the files."""
    offline = False
    try:
        try:
            ask_hub(repository)
        except ConnectionError:
            offline = True
        yield offline
    except Exception as error:  # the hub's errors share no base class
        reason = f"{OUT_OF_REACH}. {NO_INTERNET}" if offline else str(error).partition("\n")[0]
        raise UserError(f"{what} could not be downloaded: {reason}") from None
    gc.collect()  # the hub's progress bars close only when collected, and would overwrite ours


def _gguf(source: WeightsSource, name: str) -> Path:
    if GGUF_PART.search(name):
        raise UserError(
            f"{name}: is one part of a split model, which Ollama cannot import. Join the parts "
            "with llama.cpp's `llama-gguf-split --merge`, and name the result as `source.gguf`."
        )
    if source.huggingface:
        with _downloading(f"{name} of {source.huggingface}", source.huggingface) as offline:
            from huggingface_hub import hf_hub_download

            path = Path(hf_hub_download(source.huggingface, name, local_files_only=offline))
    else:
        path = _on_disk(name)
    if not path.is_file():
        raise UserError(
            f"{path}: there is no such file. In fixtures/models.toml, `source.gguf` is a GGUF "
            "file's path from the study's root; a folder of safetensors goes in `source.folder`."
        )
    _check_gguf(path, needs_template=not source.template)
    return path


def _check_gguf(path: Path, *, needs_template: bool) -> None:
    try:
        with path.open("rb") as file:
            if file.read(len(GGUF_MAGIC)) != GGUF_MAGIC:
                raise UserError(
                    f"{path}: is not a GGUF file. If it is a Git LFS pointer or a download that "
                    "failed, fetch it again; else convert the model (docs/study.md shows how)."
                )
            if not needs_template:
                return
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(GGUF_TEMPLATE_KEY, 0, GGUF_METADATA_BYTES) < 0:
                    raise UserError(f"{path}: has no chat template of its own. {GIVE_A_TEMPLATE}")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from None


def _local_safetensors(folder: Path, release: Release) -> list[Path]:
    if not (folder / CONFIG).is_file():
        raise UserError(
            f"{folder}: is not a folder with a {CONFIG}. In fixtures/models.toml, `source.folder` "
            "is a path from the study's root; a GGUF file goes in `source.gguf`."
        )
    _check_architecture(folder / CONFIG, str(folder), release)
    return _safetensors_in(folder, str(folder), [*MODEL_FILES, *SENTENCEPIECE_FILES])


def _hub_safetensors(repository: str, release: Release) -> list[Path]:
    with _downloading(f"{CONFIG} of {repository}", repository) as offline:
        from huggingface_hub import hf_hub_download, snapshot_download

        config = Path(hf_hub_download(repository, CONFIG, local_files_only=offline))
    _check_architecture(config, repository, release)
    with _downloading(repository, repository) as offline:
        # A mirror's description of a model may name another commit than the one that it serves.
        commit = config.parent.name
        folder = Path(
            snapshot_download(
                repository, revision=commit, allow_patterns=MODEL_FILES, local_files_only=offline
            )
        )
    return _safetensors_in(folder, repository, MODEL_FILES)


def _safetensors_in(folder: Path, where: str, patterns: list[str]) -> list[Path]:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if not any(path.suffix == ".safetensors" for path in paths):
        raise UserError(f"{where}: has no {MODEL_FILES[0]} file. {USE_A_GGUF}")
    return paths


def _check_architecture(config: Path, where: str, release: Release) -> None:
    try:
        architecture = str(json.loads(read_text(config))["architectures"][0])
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{where}: its {CONFIG} names no architecture. {USE_A_GGUF}") from None
    # Another release may know more of them, so it is left to refuse for itself.
    if architecture not in IMPORTABLE and LISTED_FROM <= release < LISTED_BEFORE:
        problem = f"is a {architecture}, which this Ollama cannot import from safetensors"
        raise UserError(f"{where}: {problem}. {USE_A_GGUF}")
