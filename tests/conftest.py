import shutil
import socket

# pytester unloads what a test first imported, and cached settings would then not fit the library.
import inscriptis  # noqa: F401
import pytest
from forked import run_pytest
from helpers import NOTES, edit, need, prompted_system, write_jsonl
from served import Served
from standin import StandIn

from cartella.models.chat import Reply, Status
from cartella.study.folder import Study, init_study, packaged_root
from cartella.systems.lexer.lexer import Lexer

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True, scope="session")
def _no_other_server():
    """Point OLLAMA_HOST at a closed port of our own, so no test meets the developer's server."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed.getsockname()[1]}")
        # Inherited by an inner pytest, this would turn its timings off.
        patch.delenv("PYTEST_XDIST_WORKER", raising=False)
        yield


@pytest.fixture(scope="session")
def obstetrics():
    return Study.find(packaged_root()).domain("obstetrics")


@pytest.fixture(scope="session")
def codebook(obstetrics):
    return obstetrics.codebook


@pytest.fixture(scope="session")
def lexer(obstetrics):
    return Lexer(obstetrics)


@pytest.fixture
def answered(lexer):
    """A shipped prompt's answer when the model says these things. Requests go in `sent`."""

    def answer(task, prompt, note, *replies):
        def ask(request):
            answer.sent.append(request)
            reply = replies[len(answer.sent) - 1]
            return reply if isinstance(reply, Reply) else Reply(Status.OK, reply, seconds=1)

        answer.sent = []
        return prompted_system(lexer, task, prompt).answer(note, ask)

    return answer


@pytest.fixture
def study(pytester):
    """A new study, as the working folder, with four private gold notes."""
    init_study(pytester.path)
    write_jsonl(pytester.path / "fixtures/obstetrics/private/gold.jsonl", NOTES)
    edit(pytester.path / "fixtures/models.toml", "backoff_seconds = 1", "backoff_seconds = 0.01")
    return pytester.path


@pytest.fixture
def server(monkeypatch):
    standin = StandIn(NOTES)
    monkeypatch.setenv("OLLAMA_HOST", standin.url)
    yield standin
    standin.close()


@pytest.fixture
def bench(study, server):
    """Run `pytest benchmarks` in the study; unless told otherwise, on one prompt a task."""

    def run(*args, prompts=("basic_ita", "basic"), models=("gemma3:4b",)):
        chosen = [
            *(f"--prompt={name}" for name in prompts),
            *(f"--model={name}" for name in models),
        ]
        return run_pytest("benchmarks", *chosen, *args)

    return run


@pytest.fixture
def chromium():
    # Not at the top: the encoders' environment shares this file, and has no Playwright.
    from playwright.sync_api import sync_playwright

    program = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browse(chromium):
    """Open a file in Chromium, offline, noting its requests and its errors."""

    def open_page(path):
        page = chromium.new_page(offline=True)
        page.requested, page.complaints = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: page.complaints.append(error))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(path.as_uri())
        return page

    return open_page


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    """A new study, as the working folder, with no gold of its own."""
    init_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def serve(tmp_path_factory):
    """Start `cartella annotate` or `review` in a process of its own."""
    started = []

    def start(*args):
        started.append(Served(args, tmp_path_factory.mktemp("served")))
        return started[-1].ready()

    yield start
    for app in started:
        app.kill()


@pytest.fixture
def visit(clinic, chromium):
    """Open a link in a new tab of one browser. No tab may fail, or reach for another server."""
    from pages import STOPPED_CLOCK, enter

    browser, faults = chromium.new_context(viewport={"width": 1366, "height": 660}), []
    browser.add_init_script(STOPPED_CLOCK)

    def open_tab(app, who="Anna"):
        page = browser.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(app.origin) or faults.append(sent.url))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.goto(app.link)
        enter(page, who)
        return page

    yield open_tab
    assert faults == []
