"""Small labelled notes for the taggers' tests, and a study that holds them."""

import json
import random

from helpers import SECRET, in_process, write_jsonl

from cartella.study.folder import Study, init_study
from cartella.study.gold.spans import Span
from cartella.systems.trained.store import find_trained

GOLD = "fixtures/cardiology/private/gold.jsonl"
DOMAIN = "--domain=cardiology"
CONDITIONS = {"diabete mellito": "DB", "ipertensione arteriosa": "HY", "bpco": "COPD"}
FILLERS = ["Vive con la figlia.", "Dolore al torace.", "Già fumatore."]


def anamnesis(rng):
    """Only the verb tells a condition from its denial, so no dictionary gets both right."""
    text, spans = "", []
    for phrase in rng.sample(sorted(CONDITIONS), 2):
        verb, prefix = rng.choice([("Riferisce", ""), ("Nega", "NO")])
        text += f"{rng.choice(FILLERS)} {verb} "
        spans.append(Span(len(text), len(text) + len(phrase), prefix + CONDITIONS[phrase]))
        text += f"{phrase}. "
    return text, spans


def rows(count, split):
    rng = random.Random(split)
    return [
        {"id": f"{split}-{n}", "text": f"{text}Dr {SECRET} {split} {n}", "spans": spans}
        | {"split": split}
        for n in range(count)
        for text, spans in [anamnesis(rng)]
    ]


def new_study(folder, gold):
    init_study(folder)
    write_jsonl(folder / GOLD, gold)
    return folder


def train(*args):
    done = in_process("ner", "train", *args, DOMAIN)
    assert done.exit_code == 0, done.output
    return done


def evaluate(name, file=GOLD, *args):
    return json.loads(in_process("ner", "evaluate", name, file, DOMAIN, "--json", *args).stdout)


def saved(study, name):
    return find_trained(Study.find(study), "cardiology", name)
