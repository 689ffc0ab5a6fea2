"""Run commands in a study under watch, then search for SECRET wherever they could have put it."""

import base64
import logging
import os
import shlex
import socketserver
import sqlite3
import subprocess
import sys
import tempfile
import threading
import warnings
import zipfile
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import forkserver
from pathlib import Path

import forked
import pyarrow.parquet
import pytest
from helpers import SECRET, owner_only
from offline import REFUSALS, install_hook

from cartella.cli import main

PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
FOLDERS = ["HOME", "TMPDIR", *(f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE"))]
RUN_FORKED = forked._run


def _run_watched(*call):
    install_hook()
    os.umask(0o022)
    tempfile.tempdir = None
    RUN_FORKED(*call)


def _spellings():
    for word in (SECRET, SECRET.upper(), SECRET.title()):
        yield from (word.encode(), word.encode("utf-16-le")[:-1], word.encode().hex().encode())
        # Base64 spells a word in three ways, and its ends depend on its neighbours.
        for shift in range(3):
            yield base64.b64encode(bytes(shift) + word.encode())[(0, 2, 3)[shift] :].strip(b"=")[
                :-1
            ]


def _contents(path):
    yield (data := path.read_bytes())
    if data.startswith(b"PK\3\4") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())
    elif data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        yield str(pyarrow.parquet.read_table(path).to_pydict()).encode()
    elif data.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            yield "\n".join(database.iterdump()).encode()


def holds_secret(path):
    return any(word in part for part in _contents(path) for word in _spellings())


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, text=True)


class Proxy(socketserver.TCPServer):
    """Counts connections, whatever they would have said."""

    callers = 0

    def finish_request(self, *_):
        self.callers += 1


class Watch:
    def __init__(self, study, outside, proxy):
        self.study, self.outside, self.proxy = study, outside, proxy
        self.given = {}

    def give(self, name, content):
        """A file of the user's own, which may hold anything for as long as it stays the same."""
        path = self.study / name
        self.given[path] = content.encode() if isinstance(content, str) else content
        path.write_bytes(self.given[path])

    def heard(self, said):
        assert SECRET not in said.lower(), said
        return said

    def run(self, line, code=0):
        """`cartella LINE` in this process, which has done the imports. `None` takes any code."""
        said = StringIO()
        with (
            pytest.MonkeyPatch.context() as patch,
            warnings.catch_warnings(record=True, action="always") as warned,
            redirect_stdout(said),
            redirect_stderr(said),
        ):
            patch.setattr(sys, "argv", ["cartella", *shlex.split(line)])
            # A library's handler keeps the stream that it first saw.
            patch.setattr(
                logging.Logger, "callHandlers", lambda _, record: print(record.getMessage())
            )
            with pytest.raises(SystemExit) as ended:
                main()
        told = "\n".join([line, said.getvalue(), *(str(warning.message) for warning in warned)])
        assert code in (None, ended.value.code or 0), told
        return self.heard(told)

    def fork(self, line, code):
        done = forked.run_forked(*shlex.split(line))
        assert done.returncode == code, f"{line}\n{done.stdout}{done.stderr}"
        return self.heard(done.stdout + done.stderr)

    def holders(self):
        """The files that were written with SECRET. Those of the study are named from its root."""
        paths = [*self.study.rglob("*"), *self.outside.rglob("*")]
        assert not [path for path in paths if SECRET in path.name.lower()]
        return {
            path.as_posix().removeprefix(f"{self.study.as_posix()}/")
            for path in paths
            if path.is_file() and self.given.get(path) != path.read_bytes() and holds_secret(path)
        }

    def check(self, *expected, derived=()):
        """Exactly these hold SECRET. `derived` give notes away without spelling them."""
        assert (found := self.holders()) == set(expected), found ^ set(expected)
        private = [*expected, *derived]
        shared = [name for name in private if not owner_only(self.study / name)]
        assert not shared, f"others can read {shared}"
        (self.study / "seen-by-git").touch()
        visible = git(self.study, "ls-files", "--others", "--exclude-standard").splitlines()
        assert "seen-by-git" in visible
        assert set(private).isdisjoint(visible), f"git sees {set(private) & set(visible)}"
        assert self.proxy.callers == 0
        assert not (hosts := (self.outside / "refused").read_text()), f"it tried to reach {hosts}"


@contextmanager
def watching(study):
    """The study becomes a repository, on a machine with an empty home, proxies and no network."""
    install_hook()
    # It outlives the folders below, and so must not start in them.
    if forked.FORKS.get_start_method() == "forkserver":
        forkserver.ensure_running()
    with (
        tempfile.TemporaryDirectory() as folder,
        Proxy(("127.0.0.1", 0), None) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        outside = Path(folder)
        # The encoders that are on disk stay in reach.
        cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        for name in FOLDERS:
            (outside / name).mkdir()
            patch.setenv(name, str(outside / name))
        for name in (*PROXIES, *map(str.lower, PROXIES)):
            patch.setenv(name, f"http://127.0.0.1:{proxy.server_address[1]}")
        for name in ("NO_PROXY", "no_proxy", "HF_HUB_OFFLINE"):
            patch.delenv(name, raising=False)
        (outside / "refused").touch()
        patch.setenv(REFUSALS, str(outside / "refused"))
        patch.setattr(tempfile, "tempdir", str(outside / "TMPDIR"))
        patch.setattr(forked, "_run", _run_watched)
        patch.chdir(study)
        git(study, "init", "-q")
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        umask = os.umask(0o022)
        try:
            yield Watch(study, outside, proxy)
        finally:
            os.umask(umask)
            proxy.shutdown()
