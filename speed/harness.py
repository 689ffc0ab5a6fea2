"""What cartella costs when the model costs nothing: its start, a new run, and a cached one."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

from numpy.random import Generator

from cartella.study.folder import Study
from cartella.study.options import DEFAULT_DOMAIN
from cartella.study.tasks import Task
from simulations import TASKS
from speed.notes import PRIVATE_GOLD, imperfect, numbered_study
from speed.scale import weigh
from speed.servers import instant, recording
from speed.timing import (
    BARE,
    CARTELLA,
    INSPECT,
    OLD_CARTELLA,
    OLD_PYTEST,
    PYTEST,
    against,
    at_least,
    seconds,
)

TAG, MANY, ROUNDS, CACHED_ROUNDS = "gemma3:4b", 1000, 5, 3
PROMPTS = {Task.CORRECTION: "few_shot", Task.EXTRACTION: "field_desc"}
# The thesis's grid: the roster's first models, and every prompt but cartella's own.
MODELS, NOTES, OURS = 14, 100, ("grounded", "retrieved", "self_check", "quoted")


def start(folder: Path, _: Generator) -> None:
    taken = median(seconds([*CARTELLA, "--help"], folder) for _ in range(21))
    print(f"cartella --help: {against(taken, 0.4, ' s')}")


def overhead(folder: Path, random: Generator) -> None:
    notes, requests = numbered_study(folder, MANY), folder / "requests.jsonl"
    shutil.copy(Path(__file__).with_name("peer.py"), folder)
    with recording(instant([TAG], imperfect(notes, random))) as server:
        for task, prompt in PROMPTS.items():
            call = [*PYTEST, "-m", task, "--host", server.url, "--model", TAG, "--prompt", prompt]
            ours, bare = [], []
            for _ in range(ROUNDS):  # in turns, since a machine's pace drifts
                shutil.rmtree(folder / ".cartella", ignore_errors=True)
                ours.append(seconds(call, folder))
                assert len(server.take(requests)) == MANY
                bare.append(seconds([*BARE, server.url, requests], folder))
                assert len(server.take()) == MANY
            targets = [str(getattr(note, task.kind.key)) for note in notes]
            (folder / "targets.json").write_text(json.dumps(targets))
            peer = _inspect(folder, server.url, requests)
            assert len(server.take()) == MANY
            own = median(ours)
            print(f"{task}, {MANY} notes: {own:.2f} s")
            print(f"  the bare loop, {median(bare):.2f} s: {against(own / median(bare), 2.5)}")
            print(f"  Inspect AI, {peer:.1f} s: {against(own / peer, 0.1)}")


def _inspect(folder: Path, url: str, requests: Path) -> float:
    model = ["--model", f"ollama/{TAG}", "--model-base-url", f"{url}/v1"]
    files = ["-T", f"requests={requests}", "-T", f"targets={folder / 'targets.json'}"]
    return seconds([INSPECT, "eval", "peer.py", *model, *files], folder)


def rerun(folder: Path, random: Generator) -> None:
    """Each release fills a store of its own, with the same notes and the same shipped prompts."""
    notes, study = numbered_study(new := folder / "new", NOTES), Study.find(new)
    seconds([*OLD_CARTELLA, "init", old := folder / "old"], folder)
    shutil.copy(new / PRIVATE_GOLD, old / PRIVATE_GOLD)
    tags = [model.tag for model in study.roster.models[:MODELS]]
    prompts = [name for task in TASKS for name in study.domain(DEFAULT_DOMAIN).prompts(task).files]
    cases = len(tags) * sum(not name.startswith(OURS) for name in prompts)
    with recording(instant(tags, imperfect(notes, random))) as server:
        chosen = ["--host", server.url, "-k", f"not ({' or '.join(OURS)})"]
        calls = {new: [*PYTEST, *chosen], old: [*OLD_PYTEST, *chosen]}
        first, again = {}, defaultdict(list)
        for root, call in calls.items():
            first[root] = seconds(call, root, exits=(0, 1))
            assert len(server.take()) == cases * NOTES
        for root in [*calls] * CACHED_ROUNDS:
            shutil.rmtree(root / "reports" / "out")
            again[root].append(seconds(calls[root], root, exits=(0, 1)))
            assert not server.take()
            assert (root / "reports" / "out" / "leaderboard.html").exists()
    ours, theirs = median(again[new]), median(again[old])
    print(f"{cases} cases of {NOTES} notes: {first[new]:.1f} s; 0.7.0, {first[old]:.1f} s")
    print(f"  from the cache: {ours:.1f} s; 0.7.0, {theirs:.1f} s: {at_least(theirs / ours, 3)}")
    weigh(study)
