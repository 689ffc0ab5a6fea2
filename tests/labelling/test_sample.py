import random
from collections import Counter
from pathlib import Path

import pytest
from helpers import NOTES, SECRET, in_process, owner_only, write_jsonl
from served import EDIT_LOG, at_annotate, read_lines, write_csv

from cartella.errors import UserError
from cartella.study.folder import Study


def export(count=400, patients=150, shuffle=0):
    """Note n has n words more than the shortest, and patients have several notes."""
    dice = random.Random(1)
    words = [["".join(dice.choices("abcdefgh", k=5)) for _ in range(n + 1)] for n in range(count)]
    rows = [[f"r{n}", f"p{dice.randrange(patients)}", " ".join(words[n])] for n in range(count)]
    random.Random(shuffle).shuffle(rows)
    return rows


def sampled(rows, *options, header=("id", "paziente", "nota")):
    write_csv("notes.csv", header, rows)
    sampled.said = in_process("sample", "notes.csv", "-o", "sample.jsonl", *options).output
    return read_lines("sample.jsonl")


def both_sides(notes, key):
    dev, test = ({note[key] for note in notes if note["split"] == side} for side in ("dev", "test"))
    return dev & test


def test_the_default_is_the_twenty_longest_distinct_notes_and_eighty_others(clinic):
    rows = export()
    longest = next(row for row in rows if row[0] == "r399")
    notes = sampled([*rows, ["again", "p999", longest[2].upper() + "  "], ["none", "p1", ""]])
    by_kind = Counter((note["chosen"], note["split"]) for note in notes)
    assert {note["id"] for note in notes if note["chosen"] == "longest"} == {
        f"r{n}" for n in range(380, 400)
    }
    assert by_kind == {
        ("longest", "dev"): 10,
        ("longest", "test"): 10,
        ("random", "dev"): 40,
        ("random", "test"): 40,
    }
    assert len({note["group"] for note in notes}) < 100
    assert not both_sides(notes, "group")
    assert {note["chosen"] for note in notes[:20]} == {"longest", "random"}
    assert owner_only(EDIT_LOG, "sample.jsonl") * 2


@pytest.mark.parametrize(
    ("size", "kinds"),
    [
        ("--random=10", {"random": 10}),
        ("--longest=4", {"longest": 4}),
        ("--longest=0", {"random": 80}),
    ],
)
def test_asking_for_one_kind_adds_no_other(clinic, size, kinds):
    assert Counter(note["chosen"] for note in sampled(export(), size)) == kinds


def test_the_draw_follows_the_seed_and_not_the_order_of_the_rows(clinic):
    first = sampled(export(), "--longest=3", "--random=17", "--test-share=0.25")
    assert Counter(note["split"] for note in first) == {"dev": 15, "test": 5}
    sizes = ["--longest=3", "--random=17", "--test-share=0.25", "--replace"]
    assert sampled(export(shuffle=5), *sizes) == first
    other = sampled(export(), *sizes, "--seed=1")
    assert 3 <= len({note["id"] for note in other} & {note["id"] for note in first}) < 10


@pytest.mark.parametrize("seed", range(4))
def test_no_patient_is_on_both_sides_over_several_batches(clinic, seed):
    rows = [[patient, f"{text} 4471 x 250"] for _, patient, text in export(120, patients=25)]
    header = "id", "nota"
    sampled(rows, "--longest=5", "--random=10", f"--seed={seed}", header=header)
    sampled(rows, "--add", "--random=20", "--test-share=1", header=header)
    notes = sampled(rows, "--add", "--disagreed=10", header=header)
    assert len({note["text"] for note in notes}) == len(notes) > 35
    assert {note["split"] for note in notes if note["batch"] == 3} == {"dev"}
    assert not both_sides(notes, "id")


def test_a_note_that_was_copied_forward_stays_with_its_copy(clinic):
    texts = [text for *_, text in export(50) if text.count(" ") > 30]
    rows = [
        [copy] for text in texts for copy in (text, f"{text} oggi bene", text.replace(" ", ", "))
    ]
    notes = sampled(rows, header=["nota"])
    assert {note["split"] for note in notes} == {"dev", "test"}
    assert not both_sides([note | {"start": note["text"][:5]} for note in notes], "start")
    assert "Only 57 notes of the 100" in sampled.said


@pytest.mark.parametrize("words", [25, 300])
def test_a_form_that_all_notes_share_neither_hides_copies_nor_makes_them(clinic, words):
    texts = {text.count(" "): text for *_, text in export()}
    rows = [[f"{texts[words]} {texts[n]}{end}"] for n in range(30, 50) for end in ("", " dimessa")]
    notes = sampled([[f"{texts[words]} {texts[399]}"], *rows], header=["nota"])
    assert 18 <= sum(note["split"] == "test" for note in notes) <= 23
    pairs = [note | {"pair": note["text"].removesuffix(" dimessa")} for note in notes]
    assert not both_sides(pairs, "pair")


def test_a_patient_follows_their_own_split_wherever_it_is_given(clinic):
    rows = [
        [f"p{n % 20}", text, "test" if n < 20 else ""] for n, (*_, text) in enumerate(export(40))
    ]
    header = ["paziente", "nota", "split"]
    notes = sampled(rows, "--longest=0", "--random=10", header=header)
    assert [note["split"] for note in notes] == ["test"] * 10
    with pytest.raises(UserError, match="row 42, column split: differs from this patient's row 2"):
        sampled([*rows, ["p0", "x", "dev"]], header=header)


def test_gold_that_names_no_patient_is_tied_by_its_ids(clinic):
    write_jsonl(EDIT_LOG.with_name("mine.jsonl"), NOTES)
    rows = [[note["id"], text] for note, (*_, text) in zip(NOTES, export(4), strict=True)]
    assert {note["split"] for note in sampled(rows, header=["id", "nota"])} == {"dev"}


def test_a_sample_is_never_drawn_over_by_accident(clinic):
    first = sampled(export())
    assert sampled(export()) == first
    with pytest.raises(UserError, match="has a sample already"):
        sampled(export(), "--seed=1")
    with at_annotate() as person:
        anna = person()
        assert anna.open()["text"] == first[0]["text"]
        anna.type(pH="7")
    with pytest.raises(UserError, match="labelling has begun"):
        sampled(export(), "--replace")


def test_the_list_is_not_written_over_labels_or_among_the_gold(clinic):
    sampled(export())
    write_jsonl(Path("sample.jsonl"), [note | {"corrected": "x"} for note in sampled(export())])
    with pytest.raises(UserError, match="holds other data"):
        sampled(export())
    with pytest.raises(UserError, match="would be read as gold"):
        in_process("sample", "notes.csv", "-o", EDIT_LOG.with_name("list.csv"))


def test_earlier_gold_and_examples_are_not_sampled_and_patients_keep_their_side(clinic, obstetrics):
    gold = [note | {"group": f"p{n}", "split": "test"} for n, note in enumerate(NOTES)]
    write_jsonl(EDIT_LOG.with_name("mine.jsonl"), gold)
    rows = [*export(30, patients=8), ["a", "q", NOTES[0]["text"]]]
    notes = sampled([*rows, ["b", "q", obstetrics.examples[0].text]], "--test-share=0")
    assert len(notes) == 30
    assert {note["group"] for note in notes if note["split"] == "test"} == {"p0", "p1", "p2", "p3"}
    assert SECRET not in sampled.said


def test_a_sample_alone_leaves_the_shipped_gold_in_use(clinic):
    sampled(export())
    assert not Study.find(clinic).domain("obstetrics").private


def test_a_later_batch_has_the_notes_on_which_the_systems_differ(clinic):
    rows = [[f"n{n}", f"p{n}", f"ps f peso {3000 + n}"] for n in range(40)]
    first = {note["id"] for note in sampled(rows, "--longest=0", "--random=4")}
    disputed = sorted({row[0] for row in rows} - first)[10:13]
    usual = {"tipologia_parto": "ps", "sesso": "femmina"}
    answers = [
        {"id": name, "fields": usual | {"peso_neonato": "2" if name in disputed else text[-4:]}}
        for name, _, text in rows
    ]
    write_jsonl(Path("other.jsonl"), answers)
    notes = sampled(rows, "--add", "--disagreed=3", "--answers=other.jsonl")
    assert sorted(note["id"] for note in notes if note["batch"] == 2) == disputed
    assert "disagree on 3 of 36 notes" in sampled.said


def test_with_no_other_system_the_rules_doubts_choose(clinic):
    rows = [[f"n{n}", f"p{n}", f"peso neonato {3000 + n}"] for n in range(20)]
    sampled(rows, "--longest=0", "--random=2")
    notes = sampled([*rows, ["torn", "q", "ph 7,1 ph 7,3"]], "--add", "--disagreed=3")
    assert [note["id"] for note in notes[2:]] == ["torn"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test-share=50"], "from 0 to 1"),
        (["--longest=0", "--random=0"], "no note"),
        (["--group-column=cf"], "no column 'cf'"),
        (["--model=rules"], "--disagreed"),
    ],
)
def test_a_mistaken_call_is_explained(clinic, options, message):
    with pytest.raises(UserError, match=message):
        sampled(export(5), *options)


def test_columns_are_named_once_so_a_later_batch_keeps_the_patients_apart(clinic, serve):
    header, rows = ("N. cartella", "cf", "Note cliniche"), export(patients=40)
    named = "--id-column=N. cartella", "--group-column=cf", "--text-column=Note cliniche"
    sampled(rows, *named, "--longest=0", "--random=20", header=header)
    notes = sampled(rows, "--add", "--random=60", header=header)
    assert (
        "--id-column 'N. cartella' --text-column 'Note cliniche' --group-column cf" in sampled.said
    )
    assert len(notes) == 80
    assert [[note["id"], note["group"], note["text"]] in rows for note in notes] == [True] * 80
    assert not both_sides(notes, "group")
    assert "To label: the sample's 80 notes" in serve("annotate", "notes.csv", "--no-browser").said


def test_a_remembered_column_is_of_one_file_and_can_be_dropped(clinic):
    sampled(export(5), "--group-column=cf", "--text-column=x", header=("id", "cf", "x"))
    write_csv("other.csv", ["nota"], [["ps f"]])
    assert "As last time" not in in_process("sample", "other.csv", "--add", "--random=1").output
    with pytest.raises(UserError, match=r"no column 'cf'.* give it as \"\""):
        sampled(export(9), "--add", "--random=1", header=("id", "other", "x"))
    for dropping in (["--group-column="], []):
        sampled(export(9), "--add", "--random=1", *dropping, header=("id", "other", "x"))
        assert "As last time for this file: --text-column x\n" in sampled.said
