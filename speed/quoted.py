"""`quoted` on a real model: its time beside that of its requests, and how well they are ordered."""

import json
import shutil
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import httpx
from numpy.random import Generator
from rapidfuzz.distance import Prefix

from cartella.files.tables.writing import write_table
from cartella.study.folder import Study, init_study
from speed.servers import recording, relayed
from speed.slots import own_server
from speed.timing import CARTELLA, PYTEST, against, seconds

DOMAIN, NOTES, WAIT, TARGET = "plain", 40, 600, 1.03


def _to_read(prompts: Sequence[str]) -> int:
    """The characters that a server reads if it keeps only the last prompt."""
    return sum(len(new) - Prefix.similarity(old, new) for old, new in pairwise(["", *prompts]))


def quoted(folder: Path, _: Generator) -> None:
    """On cardiology's codebook without its cues, as a researcher's own would be."""
    init_study(folder)
    (own := folder / "fixtures" / DOMAIN).mkdir()
    for name in ("codebook.toml", "gold.jsonl"):
        shutil.copy(folder / "fixtures" / "cardiology" / name, own)
    dev = [note for note in Study.find(folder).domain(DOMAIN).gold if note.split == "dev"]
    write_table(folder / "notes.csv", ["text"], [[note.text] for note in dev[-NOTES:]])
    host, model = own_server()
    with (
        httpx.Client(base_url=host, timeout=WAIT, trust_env=False) as client,
        recording(relayed(client)) as server,
    ):
        chosen = ["--domain", DOMAIN, "--host", server.url, "--model", model, "--prompt", "quoted"]
        calls = {
            "pytest": [*PYTEST, "-m", "extraction", f"--notes={NOTES}"],
            "apply": [*CARTELLA, "apply", "extraction", "notes.csv", "-o", "values.csv"],
        }
        for name, call in calls.items():
            shutil.rmtree(folder / ".cartella", ignore_errors=True)
            whole = seconds([*call, *chosen, "--jobs=1"], folder, exits=(0, 1))
            asking = sum(taken for _, taken in server.chats)
            print(f"{name}: {whole:.1f} s, with {len(server.chats)} requests")
            print(f"  over the time of its requests: {against(whole / asking, TARGET)}")
            server.take(sent := folder / "requests.jsonl")
            lines = sent.read_bytes().splitlines()
            prompts = [json.dumps(json.loads(line)["messages"]) for line in lines]
            # No order shares more than the sorted one.
            extra = _to_read(prompts) / _to_read(sorted(prompts))
            print(f"  it reads {extra:.3f} times as much as in the best order")
