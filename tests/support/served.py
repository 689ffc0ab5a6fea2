"""Work at the web app: as a process with a link, or in process through its routes."""

import csv
import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from forked import start_forked
from helpers import ON_WINDOWS, wait_until

from cartella.corpus.notes import read_notes
from cartella.labelling.annotate.workspace import open_annotation
from cartella.labelling.queues.workspace import BackgroundWriter
from cartella.labelling.review.workspace import open_review
from cartella.labelling.web.app import create_app
from cartella.study.folder import Study

GOLD = Path("fixtures/obstetrics/private/annotated.jsonl")
EDIT_LOG = GOLD.with_name("labels.sqlite")


def write_csv(path, header, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return Path(path)


def read_lines(path=GOLD):
    path = Path(path)
    return list(map(json.loads, path.read_text("utf-8").splitlines())) if path.exists() else []


class Served:
    """`cartella annotate` or `review`, in a process of its own. `said` is what it printed."""

    def __init__(self, args, folder):
        self._streams = [folder / "out", folder / "err"]
        self.process = start_forked(["cartella", *args], None, self._streams)

    @property
    def said(self):
        return "".join(path.read_text("utf-8") for path in self._streams if path.exists())

    def ready(self):
        wait_until(lambda: "Ctrl-C" in self.said or not self.process.is_alive())
        found = re.search(r"(http://127\.0\.0\.1:(\d+))/\?token=(\S+)", self.said)
        assert found, self.said
        self.link, self.origin, self.port, self.token = found[0], found[1], int(found[2]), found[3]
        return self

    def admit(self, client):
        """Give the client the cookie and the key, as a browser gets them by following the link."""
        page = client.get(self.link)
        client.headers["Cartella-Key"] = re.search(r'name="key" content="(.+)"', page.text)[1]
        return page

    def stop(self):
        if ON_WINDOWS:
            pytest.skip("Windows has no signal that stops the server in good order")
        self.process.terminate()
        self.process.join(60)
        assert self.process.exitcode == 0, self.said
        return self.said

    def kill(self):
        self.process.kill()
        self.process.join()


class Person:
    """Sends the requests that one person's page would."""

    def __init__(self, client, who, queue, page="page"):
        self.client, self.body, self.page = client, {"who": who, "queue": queue}, page

    def post(self, route, **more):
        reply = self.client.post(f"/api/{route}", json=self.body | more)
        assert reply.status_code == 200, reply.text
        self.state = reply.json.get("state") or getattr(self, "state", None)
        return reply.json

    def open(self, move="resume", **more):
        if view := self.post("open", move=move, **more)["view"]:
            self.state, self.body["note"] = view["state"], view["state"]["note"]
        return view

    def skip(self):
        self.post("skip")
        return self.open("onward")

    def type(self, origin="", **values):
        typed = self.state["typed"]
        keys = {name if name in typed else f"field:{name}": values[name] for name in values}
        edits = [
            {"key": key, "value": value, "page": self.page, "origin": origin}
            | {"seen": self.state["versions"].get(key, 0)}
            for key, value in keys.items()
        ]
        self.post("save", edits=edits)

    def confirm(self, task, **values):
        if values:
            self.type(**values)
        prefix = {"correction": "corrected", "extraction": "field:", "ner": "spans"}[task]
        shown = {key: text for key, text in self.state["typed"].items() if key.startswith(prefix)}
        return task in self.post("confirm", task=task, shown=shown)["state"]["done"]


@contextmanager
def _in_process(opening):
    """Serve a workspace in this process, and give a function that makes a `Person` in it."""
    with opening as workspace:
        writer = BackgroundWriter(workspace.publish, lambda _: None)
        client = create_app(workspace, writer, None).test_client()

        def person(who="Anna", queue=next(iter(workspace.queues)), page="page"):  # noqa: B008
            return Person(client, who, queue, page)

        person.workspace = workspace
        try:
            yield person
        finally:
            writer.request()
            writer.close()


def at_annotate(notes="notes.csv", domain="obstetrics", **options):
    study = Study.find(Path.cwd())
    usual = {"group": None, "tasks": [], "everything": False, "suggest": None, "host": None}
    read = read_notes(Path(notes))
    return _in_process(
        open_annotation(study, study.domain(domain), read, say=print, **usual | options)
    )


def at_review(out, notes=None, audit=None):
    return _in_process(open_review(Study.find(Path.cwd()), Path(out), notes, audit, print))
