"""Prompts take examples from private dev gold, and never one that gives the answer away."""

import json
import random
from pathlib import Path

import pytest
from helpers import NOTES, SECRET, cartella, in_process, write_jsonl
from served import write_csv

from cartella.corpus import applying
from cartella.errors import UserError
from cartella.study.folder import Study
from cartella.study.tasks import Task
from cartella.systems.prompted.examples import prompts_with_gold

GOLD = Path("fixtures/obstetrics/private/gold.jsonl")
MODEL = ["--model=gemma3:4b", "--prompt=retrieved"]


def prose(seed, words=40):
    dice = random.Random(seed)
    return " ".join("".join(dice.choices("abcdefgh", k=5)) for _ in range(words))


def row(name, text, **more):
    return {"id": name, "text": text, "corrected": f"{text}.", "fields": {"sesso": "M"}, **more}


def domain():
    return Study.find(Path.cwd()).domain("obstetrics")


def prompts(rows, task=Task.EXTRACTION):
    write_jsonl(GOLD, rows)
    return prompts_with_gold(domain(), task)


def examples_in(messages):
    return [turn["content"] for turn in messages[:-1] if turn["role"] == "user"]


def shown(rows, text, task=Task.EXTRACTION, prompt="retrieved"):
    """The ids of the gold notes among the examples, in their order."""
    ids = {note["text"]: note["id"] for note in rows}
    examples = examples_in(prompts(rows, task).messages(prompt, text))
    return [ids[example] for example in examples if example in ids]


@pytest.mark.parametrize("task", [Task.EXTRACTION, Task.CORRECTION])
def test_the_nearest_gold_comes_last_and_invented_notes_make_up_the_number(clinic, task):
    rows = [row("far", prose(1)), row("near", "ps neonato peso 3100 apgar 9/10")]
    examples = examples_in(prompts(rows, task).messages("retrieved", "ps neonato peso 2750"))
    assert examples[1:] == [rows[0]["text"], rows[1]["text"]]
    assert examples[0] in [note.text for note in domain().examples]


@pytest.mark.parametrize(
    "given",
    [prose(1), prose(1).upper(), prose(1)[:-3], f"{prose(1)} {prose(9, 80)}", prose(1, 20)],
    ids=["same", "capitals", "mended", "longer", "shorter"],
)
def test_a_note_is_not_shown_its_copy_or_its_patients_notes(clinic, given):
    rows = [
        row("own", f"<p>{prose(1)}</p>", group="Rossi", unscored=["pH"]),
        row("copy", f"{prose(1)} fine"),
        row("visit", prose(2), group="ROSSI"),
        row("other", prose(3), group="Neri"),
    ]
    assert shown(rows, given) == ["other"]
    assert sorted(shown(rows, prose(4))) == ["copy", "other", "visit"]


def test_a_short_note_with_a_typo_is_a_copy_unless_its_numbers_differ(clinic):
    rows = [row("short", "parto spontaneo neonato peso 3100")]
    assert shown(rows, "parto spotnaneo neonato peso 3100") == []
    assert shown(rows, "parto spontaneo neonato peso 3200") == ["short"]


def test_nothing_of_test_is_an_example(clinic):
    rows = [
        row("test", prose(1), split="test", group="a"),
        row("copy", f"{prose(1)} fine"),
        row("visit", prose(2), group="a"),
        row("other", prose(3)),
    ]
    assert shown(rows, prose(4)) == ["other"]


def test_a_partly_labelled_or_long_note_is_no_example(clinic):
    rows = [row("part", prose(1), unscored=["pH"]), row("long", prose(2, 700))]
    assert shown(rows, prose(4)) == []
    assert shown(rows, prose(4), Task.CORRECTION) == ["part"]
    rows = [row(str(seed), prose(seed, 500)) for seed in range(3)]
    assert [len(shown(rows, prose(4, words))) for words in (40, 1200, 2100)] == [3, 1, 0]


def test_the_pin_follows_the_examples_and_nothing_else_of_the_gold(clinic):
    def pins(rows):
        return [prompts(rows).pin(name) for name in ("retrieved", "complete")]

    shipped = prompts_with_gold(domain(), Task.EXTRACTION).pin("retrieved")
    assert shipped == domain().prompts(Task.EXTRACTION).pin("retrieved")
    first, second = row("a", prose(1)), row("b", prose(2))
    before = pins([first, second])
    assert before[0] != shipped
    assert pins([second, first | {"corrected": "x"}, row("t", prose(3), split="test")]) == before
    for changed in ([first], [first, second | {"fields": {}}], [first, second | {"group": "g"}]):
        after = pins(changed)
        assert (after[0] != before[0], after[1]) == (True, before[1])


@pytest.mark.parametrize(
    ("start", "call", "ids"),
    [
        ("", "examples_for(note[:20], 2)", ["other"]),
        ("", "invented_examples_for(note, 2)", []),
        ('{% set strategy = "quoted_whole" %}', "examples_for(note, 2)", []),
    ],
)
def test_a_template_cannot_reach_the_note_that_it_answers(clinic, start, call, ids):
    loop = "{% call message('user') %}{{ example.text }}{% endcall %}{% endfor %}{{ note }}"
    Path("prompts/extraction/mine.j2").write_text(f"{start}{{% for example in {call} %}}{loop}")
    assert shown([row("own", prose(1)), row("other", prose(2))], prose(1), prompt="mine") == ids


def test_apply_goes_by_the_patients_of_the_gold_and_of_the_export(clinic, server):
    rows = [row(name, prose(name), group=name[0]) for name in ("a1", "a2", "b1")]
    write_jsonl(GOLD, rows)
    server.notes = [rows[0], row("new", prose("new"))]
    table = [["", rows[0]["text"]], ["b", prose("new")]]
    write_csv("notes.csv", ["paziente", "nota"], table)
    said = in_process("apply", "extraction", "notes.csv", "-o", "out.csv", *MODEL).output
    assert "from 3 notes of your dev gold" in said
    sent = {name: examples_in(request["messages"]) for name, request in server.asked}
    ids = {name: [note["id"] for note in rows if note["text"] in sent[name]] for name in sent}
    assert ids == {"a1": ["b1"], "new": ["a1", "a2"]}
    for prompt, saw in (("retrieved", True), ("complete", False)):
        with applying("extraction", model="gemma3:4b", prompt=prompt) as applier:
            assert applier.system.seen.saw(domain().gold[0]) == saw
            assert prose("a1") not in json.dumps(applier.system.warm_up.messages)


def test_a_frozen_choice_holds_no_example_and_is_refused_once_they_change(bench, study, server):
    rows = [*NOTES[:3], NOTES[3] | {"split": "test"}]
    write_jsonl(GOLD, rows)
    ran = bench("-k", "extraction", "--save-baseline", prompts=["retrieved"])
    assert any(SECRET in text for text in examples_in(server.asked[0][1]["messages"]))
    frozen = cartella("freeze", "extraction", *MODEL)
    assert "among 3 dev notes of the gold" in Path("reports/out/methods.html").read_text("utf-8")
    public = [*Path("reports/out").rglob("*"), *Path("benchmarks").rglob("*.json")]
    assert Path("benchmarks/frozen/obstetrics/extraction.json") in public
    assert not [path for path in public if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert SECRET not in f"{ran.stdout}{frozen.stdout}"
    write_jsonl(Path("notes.jsonl"), NOTES)
    assert "frozen choice" in in_process("apply", "extraction", "notes.jsonl", "-o", "a.csv").output
    write_jsonl(GOLD, rows[1:])
    with pytest.raises(UserError, match="or the dev gold that it takes examples from, changed"):
        in_process("apply", "extraction", "notes.jsonl", "-o", "a.csv")
