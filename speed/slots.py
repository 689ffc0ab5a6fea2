"""The benchmark through all of a server's slots, against one request at a time."""

import csv
import os
import shutil
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from numpy.random import Generator

from cartella.study.folder import Study, init_study
from speed.notes import imperfect, numbered_study
from speed.servers import instant, recording
from speed.timing import CARTELLA, PYTEST, against, seconds

TAG, NOTES, SLOTS, SECONDS_A_REPLY, TARGET = "gemma3:4b", 120, 8, 1.0, 0.25


def own_server() -> tuple[str, str]:
    """The address and the model of a server that the user has started."""
    if not (os.environ.get("SPEED_HOST") and os.environ.get("SPEED_MODEL")):
        sys.exit("Start a server, and name it and its model in SPEED_HOST and SPEED_MODEL.")
    return os.environ["SPEED_HOST"], os.environ["SPEED_MODEL"]


def slots(folder: Path, random: Generator) -> None:
    """On a stand-in whose slots do not slow each other down, which is the most that a GPU gives."""
    say, free = imperfect(numbered_study(folder, NOTES), random), threading.Semaphore(SLOTS)

    said: dict[str, str] = {}

    def slowly(request: dict) -> str:
        with free:
            time.sleep(SECONDS_A_REPLY)
            return said.setdefault(request["messages"][-1]["content"], say(request))

    with recording(instant([TAG], slowly)) as server:
        chosen = ["--host", server.url, "--model", TAG, "--prompt", "few_shot"]
        serial = _compare(folder, [*PYTEST, "-m", "correction", *chosen], [f"--jobs={SLOTS}"])
        shutil.rmtree(folder / ".cartella")
        raced = seconds([*CARTELLA, "race", "correction", *chosen, f"--jobs={SLOTS}"], folder)
        print(f"  race, {raced:.1f} s: {against(raced / serial, TARGET)}")


def real_slots(folder: Path, _: Generator) -> None:
    """Replies are cut short, so that no small model's loop sets the time."""
    init_study(folder)
    roster = folder / "fixtures" / "models.toml"
    roster.write_text(roster.read_text().replace("seed = 1", "seed = 1\nnum_predict = 64"))
    host, model = own_server()
    chosen = ["--host", host, "--model", model, "--prompt", "few_shot"]
    _compare(folder, [*PYTEST, "-m", "correction", *chosen], [])


def _compare(folder: Path, call: list[str | Path], batched: list[str]) -> float:
    """The serial time. The batches go first, so that the server's cache can only help the rival."""
    study, taken, replies = Study.find(folder), [], []
    for options in (batched, ["--jobs=1"]):
        shutil.rmtree(study.store_dir, ignore_errors=True)
        taken.append(seconds([*call, *options], folder, exits=(0, 1)))
        with closing(sqlite3.connect(study.store_dir / "store.sqlite")) as store:
            replies.append(dict(store.execute("SELECT key, content FROM replies")))
        with (study.out_dir / "leaderboard.csv").open(encoding="utf-8") as file:
            [row] = (row for row in csv.DictReader(file) if row["metric"] == "seconds_per_note")
        timing = ("value", "low", "high", "notes_timed", "notes_per_minute", "replies_changed")
        told = ", ".join(f"{name} {row[name]}" for name in timing if row[name])
        print(f"{row['slots'] or 1} at once, {row['notes']} notes: {taken[-1]:.1f} s; {told}")
    differing = len(replies[1].items() - replies[0].items())
    print(
        f"  {against(taken[0] / taken[1], TARGET)}; {differing} of {len(replies[1])} replies differ"
    )
    return taken[1]
