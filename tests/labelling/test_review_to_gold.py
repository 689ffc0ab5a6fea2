"""`review --to-gold` makes dev gold of what a person confirmed, and of nothing of `test`."""

import json
import random
from pathlib import Path

import pytest
from helpers import SECRET, edit, in_process, owner_only, write_jsonl
from pages import at, click_on, confirm, confirm_after_reading
from served import at_annotate, at_review, read_lines, write_csv
from therapy import DRUGS, FIELDS, TWINS, add_therapy

from cartella.errors import UserError
from cartella.study.folder import Study
from cartella.study.tasks import Task

pytestmark = pytest.mark.usefixtures("clinic")

PRIVATE = Path("fixtures/obstetrics/private")
REVIEWED = PRIVATE / "reviewed.jsonl"


def note(number):
    dice = random.Random(number)
    words = " ".join("".join(dice.choices("qwxz", k=7)) for _ in range(25))
    return f"ph 7,{10 + number} {words} {SECRET}"


def export(rows, header=("id", "paziente", "nota"), out="values.csv", task="extraction", more=()):
    write_csv("notes.csv", header, rows)
    in_process("apply", task, "notes.csv", "-o", out, *more)


def three_notes(**options):
    export([[f"n{number}", f"p{number}", note(number)] for number in (1, 2, 3)], **options)


def decide(changes, out="values.csv", task="extraction"):
    """Confirm the notes at these positions, with these changes."""
    with at_review(out) as person:
        anna = person(queue="all")
        for position, values in changes.items():
            anna.open(position)
            assert anna.confirm(task, **values)


def to_gold(out="values.csv", *options):
    said = in_process("review", out, "--to-gold", *options).output
    assert SECRET not in said
    return said


def gold(domain="obstetrics"):
    return {note.id: note for note in Study.find(Path.cwd()).domain(domain).gold}


def test_a_row_that_is_mended_by_mouse_becomes_gold_and_an_unconfirmed_one_does_not(serve, visit):
    export([[n, f"p{n}", f"ph 7,1{n} ph 7,35 x 3{n}00"] for n in (1, 2, 3)])
    app = serve("review", "values.csv", "--no-browser")
    page = visit(app)
    page.get_by_label("Sesso: M").click()
    confirm(page)
    at(page, 2)
    confirm_after_reading(page)
    at(page, 3)
    click_on(page, "3300")
    page.locator(".picks").get_by_role("button", name="Peso neonato").click()
    assert "cartella review values.csv --to-gold" in app.stop()
    said = to_gold()
    assert "240 synthetic notes of gold.jsonl are no longer scored" in said
    assert "You have no test notes" in said
    notes = gold()
    assert {name: note.fields.get("sesso") for name, note in notes.items()} == {"1": "M", "2": None}
    assert (notes["1"].split, notes["1"].group) == ("dev", "p1")
    assert notes["1"].labelling.suggested == {Task.EXTRACTION: "rules"}
    assert owner_only(REVIEWED)


def test_a_second_run_follows_the_decisions_and_changes_nothing_else():
    three_notes()
    with pytest.raises(UserError, match="nobody has confirmed a row"):
        to_gold()
    decide({1: {}, 2: {"sesso": "?"}})
    assert "2 new, 0 changed, 0 taken out" in to_gold()
    first = REVIEWED.read_bytes()
    assert "0 new, 0 changed, 0 taken out" in to_gold()
    assert REVIEWED.read_bytes() == first
    assert gold()["n2"].unscored == {"sesso"}
    decide({2: {"sesso": "f"}, 3: {}})
    with at_review("values.csv") as person:
        (anna := person(queue="all")).open(1)
        anna.post("confirm", task="extraction", shown=None)
    assert "1 new, 1 changed, 1 taken out" in to_gold()
    assert (list(gold()), gold()["n2"].fields["sesso"]) == (["n2", "n3"], "F")
    edit(REVIEWED, '"F"', '"M"')
    with pytest.raises(UserError, match="was changed after cartella wrote it"):
        to_gold()


def test_the_reviews_of_two_tasks_share_a_row_and_another_exports_ids_do_not_clash():
    three_notes()
    three_notes(out="clean.csv", task="correction")
    export([["n1", "p9", note(9)]], out="later.csv")
    decide({1: {"pH": "7,11"}})
    decide({1: {"corrected": "pH 7,11"}, 2: {"corrected": "?"}}, "clean.csv", "correction")
    decide({1: {"pH": "7,19"}}, "later.csv")
    to_gold()
    assert "1 note in which nothing could be read" in to_gold("clean.csv")
    to_gold("later.csv")
    first = REVIEWED.read_bytes()
    to_gold()
    assert REVIEWED.read_bytes() == first
    assert {name: (each.fields["pH"], each.corrected) for name, each in gold().items()} == {
        "n1": ("7.11", "pH 7,11"),
        "n1#2": ("7.19", None),
    }


def test_no_test_note_near_copy_test_patient_or_duplicate_becomes_gold():
    known = [
        {"id": "t", "text": note(1), "split": "test", "group": "named otherwise", "fields": {}},
        {"id": "n5", "text": note(4), "fields": {}},
    ]
    before = write_jsonl(PRIVATE / "mine.jsonl", known).read_bytes()
    rows = [("a", note(1)), ("b", f"{note(1)} fine"), ("a", note(3)), ("d", note(4))]
    rows += [("e", note(5)), ("f", note(6))]
    export([[f"n{at}", *row] for at, row in enumerate(rows, 1)], ["id", "chi", "nota"])
    decide({position: {} for position in range(1, 7)})
    said = to_gold("values.csv", "--group-column=chi")
    assert "3 notes of the test split" in said
    assert "1 note that your other gold" in said
    assert list(gold()) == ["t", "n5", "n5#2", "n6"]
    assert (PRIVATE / "mine.jsonl").read_bytes() == before
    write_jsonl(PRIVATE / "new.jsonl", [{"id": "u", "text": "ps", "split": "test", "group": "f"}])
    assert "1 taken out" in to_gold()
    assert [row["group"] for row in read_lines(REVIEWED)] == ["e"]


def test_the_sample_is_left_to_annotate_which_works_on_beside_it():
    export([[f"n{n}", f"p{n // 2}", note(n)] for n in range(8)], ["id", "chi", "nota"])
    sample = ["sample", "notes.csv", "--random=2", "--group-column=chi", "-o", "sample.jsonl"]
    in_process(*sample)
    drawn = {row["split"]: row for row in read_lines("sample.jsonl")}
    decide({position: {} for position in range(1, 9)})
    assert "1 note of the sample" in (said := to_gold())
    assert "label some: cartella annotate NOTES" in said
    assert len(gold()) == 5
    assert drawn["test"]["group"] not in {each.group for each in gold().values()}
    assert "drawn before" in in_process(*sample).output
    with at_annotate(group="chi") as person:
        for position in (1, 2):
            (anna := person()).open(position)
            assert anna.confirm("extraction", sesso="m")
    assert len(gold()) == 7


def test_lists_are_kept_and_what_was_not_on_the_form_is_unscored(clinic):
    folder = add_therapy(clinic)
    rows, mine = [["a", "", DRUGS], ["b", "", TWINS]], ["--domain=own", "--model=system:mine"]
    export(rows, more=mine)
    decide({1: {}, 2: {"allergie": json.dumps([{"nota": "lattice"}, {"nota": "?"}])}})
    with (folder / "codebook.toml").open("a", encoding="utf-8") as codebook:
        codebook.write('[fields.febbre]\ntype = "condition"\ndescription = "febbre"\n')
    export(rows, more=["--domain=own", "--model=rules"])
    to_gold()
    drugs, twins = gold("own").values()
    assert (drugs.fields, drugs.unscored) == (FIELDS[DRUGS], {"febbre"})
    assert (list(twins.fields), twins.unscored) == (["neonati"], {"febbre", "allergie"})
    assert "mine" in drugs.labelling.suggested[Task.EXTRACTION]


def test_the_shipped_notes_never_become_gold_and_a_users_own_are_not_displaced():
    shipped = next(each for each in gold().values() if each.split == "test")
    export([["a", "", shipped.text]])
    decide({1: {}})
    assert "1 note of the test split" in to_gold()
    assert not REVIEWED.exists()
    write_jsonl(PRIVATE.with_name("gold.jsonl"), [{"id": "x", "text": "ps", "fields": {}}])
    with pytest.raises(UserError, match=r"gold\.jsonl: would no longer be read"):
        to_gold()
