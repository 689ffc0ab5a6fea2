"""What differs on Windows and macOS. Each is simulated, unless a test says that it is real."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path, PureWindowsPath

import psutil
import pytest
from helpers import CARTELLA, NOTES, ON_WINDOWS, alive, in_process, wait_until, write_jsonl

from cartella.corpus.applier import Applier
from cartella.errors import UserError, how_to_add
from cartella.files import windows
from cartella.files.outputs import Output, free_name, lock_output
from cartella.files.text import write_text
from cartella.models.servers.ollama import install, watchdog
from cartella.study.options import shell_word

APPLY = ["apply", "extraction", "in.jsonl", "-o", "out.csv"]
# Starts a process that would outlive it, as Ollama's runner does, and names it.
SERVER = """
import subprocess, sys, time
runner = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
print(runner.pid, flush=True)
time.sleep(120)
"""


@pytest.fixture
def notes(clinic):
    write_jsonl(Path("in.jsonl"), [{"text": note["text"]} for note in NOTES])


@pytest.fixture
def open_in_excel(monkeypatch):
    """Hold a file as Excel holds a CSV, with no lock file. Gives the function that lets it go."""
    held = {}

    def refusing(move):
        def guarded(source, target):
            if Path(target).absolute() not in held:
                return move(source, target)
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = windows.SHARING_VIOLATION if source == target else 5
            raise error

        return guarded

    def hold(name):
        path = Path(name).absolute()
        held[path] = path.open("rb")
        return lambda: held.pop(path).close()

    monkeypatch.setattr(windows, "PAUSES", (0, 0))
    if not ON_WINDOWS:
        monkeypatch.setattr(windows, "ON_WINDOWS", True)
        for name in ("rename", "replace"):
            monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    yield hold
    for file in held.values():
        file.close()


@pytest.mark.usefixtures("notes")
def test_an_open_csv_is_refused_before_the_work(open_in_excel, monkeypatch):
    in_process(*APPLY)
    close = open_in_excel("out.csv")
    with monkeypatch.context() as patch:
        patch.delattr(Applier, "answers")
        with pytest.raises(UserError, match=r"^out\.csv: is open in another program.* Close it"):
            in_process(*APPLY)
    close()
    assert in_process(*APPLY).exit_code == 0


@pytest.mark.usefixtures("notes")
def test_a_csv_that_is_opened_during_the_work_costs_none_of_it(open_in_excel, monkeypatch):
    def meanwhile(*args, **options):
        open_in_excel("out.csv")
        return answers(*args, **options)

    in_process(*APPLY)
    answers = Applier.answers
    monkeypatch.setattr(Applier, "answers", meanwhile)
    with pytest.raises(UserError, match=r"is open in another program.* is in out-2\.csv instead"):
        in_process(*APPLY)
    assert Path("out-2.csv").read_bytes() == Path("out.csv").read_bytes()


def test_a_file_that_is_opened_at_the_last_moment_costs_no_work(clinic, open_in_excel, monkeypatch):
    def late(draft, path):
        if path.name == "a.csv":
            open_in_excel(path)
        windows.replace_patiently(draft, path)

    Output(Path("a.csv"), "test").write_text("old")
    monkeypatch.setattr("cartella.files.outputs.replace_patiently", late)
    with pytest.raises(UserError, match=r"a-2\.csv instead"), Output(Path("a.csv"), "test") as out:
        out.write_text("new")
    assert [Path(name).read_text() for name in ("a.csv", "a-2.csv")] == ["old", "new"]


def test_an_open_leaderboard_is_refused_before_any_note_is_sent(bench, study, server):
    (study / "reports/out").mkdir()
    (study / "reports/out/~$leaderboard.csv").touch()
    refused = bench()
    assert (refused.ret, server.seen) == (2, [])
    assert "leaderboard.csv: is open in Excel. Close it" in refused.stdout.str()


def test_a_scanner_that_holds_a_file_for_a_moment_is_waited_for(clinic, open_in_excel, monkeypatch):
    write_text(path := Path("a.toml"), "old")
    close = open_in_excel(path)
    with pytest.raises(UserError, match="is open in another program"):
        write_text(path, "new")
    monkeypatch.setattr(windows.time, "sleep", lambda _: close())
    write_text(path, "new")
    assert path.read_text() == "new"


@pytest.mark.usefixtures("notes")
def test_a_folder_that_refuses_us_is_tried_once(monkeypatch):
    def refuse(usual):
        def guarded(path, *args, **options):
            if Path(path).parent.name != "closed":
                return usual(path, *args, **options)
            tries.append(path)
            raise PermissionError(errno.EACCES, "Permission denied")

        return guarded

    Path("closed").mkdir()
    tries = []
    for name in ("mkdir", "open"):
        monkeypatch.setattr(os, name, refuse(getattr(os, name)))
    # On Windows it would try two thousand million names.
    monkeypatch.delattr(tempfile, "_get_candidate_names")
    with pytest.raises(UserError, match=r"cannot be written \(Permission denied\)\. Name a file"):
        in_process(*APPLY[:-1], "closed/out.csv")
    with pytest.raises(UserError, match="cannot be written"):
        write_text(Path("closed/a.toml"), "")
    assert len(tries) == 2


@pytest.mark.usefixtures("notes")
@pytest.mark.parametrize("name", ["gemma3:4b.csv", "why?.csv", "aux.csv", "NUL.values.csv"])
def test_a_name_that_windows_forbids_is_refused(name, monkeypatch):
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    with pytest.raises(UserError, match="Windows allows none"):
        in_process(*APPLY[:-1], name)
    windows.check_name(Path("auxiliary (2) è.csv"))


def test_names_that_differ_only_in_case_are_one_file(tmp_path):
    (tmp_path / "VALUES-2.CSV").touch()
    assert free_name(tmp_path / "Values.csv").name == "Values-3.csv"
    second = lock_output(tmp_path / "A.csv")
    with lock_output(tmp_path / "a.csv"), pytest.raises(UserError, match="another run"), second:
        pass


def test_files_have_the_same_bytes_on_every_system(notes, monkeypatch):
    def as_on_windows(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
        if "w" in mode and "b" not in mode:
            encoding = "cp1252" if encoding in (None, "locale") else encoding
            newline = "\r\n" if newline is None else newline
        return usual(path, mode, buffering, encoding, errors, newline)

    usual = Path.open
    monkeypatch.setattr(Path, "open", as_on_windows)
    Output(Path("page.html"), "test").write_text("≥\n")
    assert Path("page.html").read_bytes() == "≥\n".encode()
    in_process(*APPLY[:-1], "out.jsonl")
    assert [b"\r" in path.read_bytes() for path in Path().glob("out.*")] == [False, False]


def test_a_checkout_with_windows_line_ends_passes_the_gate_unchanged(bench, study, server):
    bench("--save-baseline").assert_outcomes(passed=2)
    server.asked.clear()
    for pattern in ("*.j2", "*.toml", "*.py", "*.json", "*.jsonl"):
        for path in study.rglob(pattern):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "gemma3-4b" in in_process("report").output
    gated = bench("--gate", "--changed")
    assert (gated.ret, gated.parseoutcomes()["skipped"], server.asked) == (0, 2, [])


def test_a_sign_that_the_code_page_lacks_does_not_end_a_command(tmp_path):
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    said = subprocess.check_output([*CARTELLA, "init", "età≥18"], cwd=tmp_path, env=env)
    assert said.startswith("Wrote a study to età\\u226518.".encode("cp1252"))


@pytest.mark.parametrize(
    ("system", "word", "shown"),
    [
        ("win32", PureWindowsPath("C:/dati/città.xlsx"), r"C:\dati\città.xlsx"),
        ("win32", PureWindowsPath("my notes/a&b.csv"), r'"my notes\a&b.csv"'),
        ("win32", "l'esame", '"l\'esame"'),
        ("darwin", "my notes/$a.csv", "'my notes/$a.csv'"),
    ],
)
def test_a_printed_command_is_quoted_for_the_systems_shell(system, word, shown, monkeypatch):
    monkeypatch.setattr(sys, "platform", system)
    assert shell_word(word) == shown


def test_an_extra_is_added_with_no_clone_at_hand():
    assert how_to_add("cluster").endswith('pip install "distributed>=2025.1"')
    assert "spacy" in how_to_add("taggers")
    assert "cartella" not in how_to_add("taggers")


@pytest.mark.parametrize(
    ("system", "place", "needs_dlls"),
    [
        ("win32", "data/cartella/ollama/Library/bin", True),
        ("win32", "data/Programs/Ollama", False),
        ("darwin", "home/Applications/Ollama.app/Contents/Resources", False),
        ("darwin", "data/cartella/ollama/bin", False),
        ("linux", "data/cartella/ollama/bin", False),
    ],
)
def test_ollama_is_found_where_it_is_installed(system, place, needs_dlls, tmp_path, monkeypatch):
    def which(name, path):
        return str(path / name) if path and (path / name).is_relative_to(tmp_path / place) else None

    monkeypatch.setattr(install.shutil, "which", which)
    monkeypatch.setattr(
        install.platformdirs, "user_data_path", lambda name="": tmp_path / "data" / name
    )
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(sys, "platform", system)
    assert install.find_ollama() == tmp_path / place / "ollama"
    searched = install.search_path(install.find_ollama()).split(os.pathsep)
    assert (str(tmp_path / place) in searched) is needs_dlls


def test_what_a_server_started_really_ends_with_the_watchdog():
    command = [sys.executable, "-I", watchdog.__file__, sys.executable, "-c", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as watching:
        runner = psutil.Process(int(watching.stdout.readline()))
    wait_until(lambda: not alive(runner), seconds=30)
