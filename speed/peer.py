"""The same work in Inspect AI, with its defaults: send each request, score it, write the log."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import f1


@task
def notes(requests: str, targets: str) -> Task:
    messages = (json.loads(line)["messages"] for line in Path(requests).read_bytes().splitlines())
    pairs = zip(messages, json.loads(Path(targets).read_bytes()), strict=True)
    return Task([Sample(input=sent, target=gold) for sent, gold in pairs], scorer=f1())
