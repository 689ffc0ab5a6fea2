"""A fine-tuned model, where no torch is needed: its replies, its import and its options."""

import json
import tomllib

import pytest
from drug_lists import DRUGS
from helpers import NOTES, edit, figures, in_process
from standin import said
from standin_openai import OpenAIStandIn

from cartella import errors
from cartella.corpus import apply
from cartella.errors import UserError
from cartella.study.codebook import Codebook
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.tasks import Task
from cartella.systems.learned.lora.answers import keys_of, schema_of, taught_reply
from cartella.systems.learned.lora.saved import SERVING, WEIGHTS, Serving
from cartella.systems.trained.seen import SeenNotes
from cartella.systems.trained.store import TrainedSystem
from cartella.systems.trained.training import drafting

FIELDS = """
[fields.febbre]
type = "condition"
description = "febbre"
[fields.hb]
type = "number"
description = "emoglobina"
"""
SCHEMA = schema_of(
    Task.EXTRACTION,
    Codebook(**tomllib.loads(DRUGS.replace("[fields.farmaci]", FIELDS + "[fields.farmaci]"))),
)
TEXT, TUNED = NOTES[0]["text"], "learned:Tuned"


@pytest.mark.parametrize(
    ("fields", "unscored", "written"),
    [
        ({}, [], '{"farmaci":[]}'),
        (
            {"hb": "9", "febbre": "sì", "farmaci": [{"dose": "5 mg", "nome": "x"}]},
            [],
            '{"farmaci":[{"nome":"x","dose":"5 mg"}],"febbre":"sì","hb":"9"}',
        ),
        ({"hb": "9", "febbre": "no"}, ["febbre"], '{"farmaci":[]<,"hb">:"9"}'),
        ({"febbre": "no"}, ["hb"], '{"farmaci":[],"febbre":"no"<}>'),
        ({"hb": "9"}, ["farmaci"], '{"farmaci"<:[]>,"hb":"9"}'),
    ],
)
def test_a_reply_is_in_the_grammars_order_and_teaches_nothing_of_an_unscored_field(
    fields, unscored, written
):
    pieces = taught_reply(Note("1", "", fields=fields, unscored=frozenset(unscored)), SCHEMA)
    assert "".join(text if known else f"<{text}>" for text, known in pieces) == written


def save(root, task=Task.EXTRACTION, weights=b"weights"):
    study = Study.find(root)
    target = study.trained_dir("obstetrics") / "Tuned"
    keys = keys_of(schema_of(task, study.domain("obstetrics").codebook))
    with drafting(study, target, replace=True) as draft:
        (folder := draft.folder / WEIGHTS).mkdir()
        (folder / "config.json").write_text('{"architectures": ["LlamaForCausalLM"]}')
        (folder / "model.safetensors").write_bytes(weights)
        serving = Serving(template="<{{ .Prompt }}>", stop="END", keys=keys)
        (draft.folder / SERVING).write_text(serving.model_dump_json())
        counts = {"seed": 0, "training_notes": 1, "validation_f1": None}
        draft.write_card(SeenNotes(), [], kind="lora", task=task, labels=[], **counts)
    return TrainedSystem(target)


def test_it_is_imported_once_for_each_training_and_its_replies_are_stored(study, server):
    first = save(study).card.digest
    for _ in range(2):
        [answer] = apply("extraction", [TEXT], model=TUNED)
    assert TEXT[slice(*answer.evidence["peso_neonato"])] == "3100"
    [created], [(_, request)] = server.created, server.asked
    assert (created["template"], created["parameters"]) == ("<{{ .Prompt }}>", {"stop": ["END"]})
    assert request["messages"] == [{"role": "user", "content": TEXT}]
    assert request["format"]["required"] == []

    second = save(study, weights=b"others").card.digest
    server.answer = lambda *_: said(json.dumps({"pH": "7.31"}))
    [answer] = apply("extraction", [TEXT], model=TUNED)
    assert (answer.fields, "not_in_note: pH=7.31" in map(str, answer.flags)) == ({}, True)
    names = [f"cartella-tuned:{digest[:12]}" for digest in (first, second)]
    assert [created["model"] for created in server.created] == names


def test_the_benchmark_ranks_it_and_the_report_rebuilds_it(study, server, bench):
    digest = save(study, Task.CORRECTION).card.digest
    done = bench(models=[TUNED], prompts=[])
    assert done.ret == 0, done.stdout
    assert [("format" in request) for _, request in server.asked] == [False] * len(NOTES)
    (study / "reports/out/leaderboard.csv").unlink()
    in_process("report")
    assert figures(study, "seconds_per_note")["learned-Tuned", "gold"]["digest"] == digest


def test_the_weights_go_only_where_notes_may_and_only_to_ollama(study, server, monkeypatch):
    save(study)
    other = OpenAIStandIn(NOTES)
    with pytest.raises(UserError, match="Only Ollama serves a fine-tuned model"):
        apply("extraction", [TEXT], model=TUNED, host=other.url)
    other.close()
    assert other.blobs == {}
    # This name is not taken for loopback, though it leads to the stand-in.
    monkeypatch.setenv("OLLAMA_HOST", f"127.1:{server.server_port}")
    with pytest.raises(UserError, match="OLLAMA_HOST names another machine"):
        apply("extraction", [TEXT], model=TUNED)
    assert server.seen == []


def test_a_codebook_with_other_fields_is_refused(study, server):
    save(study)
    new = '[fields.febbre]\ntype = "condition"\ndescription = "febbre"\n[fields.extra]'
    edit(study / "fixtures/obstetrics/codebook.toml", "[fields.extra]", new)
    with pytest.raises(
        UserError, match=r"fields changed since learned:Tuned was trained \(febbre\)"
    ):
        apply("extraction", [TEXT], model=TUNED)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ner --kind lora", "a language model does not do ner"),
        ("extraction --epochs 3", "are for --kind lora"),
        ("extraction --kind lora", r'--kind lora needs peft\. .*pip install "peft'),
    ],
)
@pytest.mark.usefixtures("study")
def test_a_mistake_in_the_command(line, message, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(UserError, match=message):
        in_process("learn", *line.split())
