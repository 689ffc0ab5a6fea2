import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import FORMATS, NOTES, SECRET, edit, in_process, owner_only, write_jsonl
from served import EDIT_LOG, GOLD, at_annotate, read_lines, write_csv

from cartella.errors import UserError
from cartella.study.folder import Study
from cartella.study.tasks import Task

HEADER = ["id", "nota", "split"]
ROWS = [
    ["a", "03 ps f peso3180 no diabete", "dev"],
    ["b", "tc m 2900 apgar 8/9", "test"],
    ["c", "🙂 ph 7,21", "dev"],
]


@pytest.fixture(autouse=True)
def _notes(clinic):
    write_csv("notes.csv", HEADER, ROWS)


def gold():
    return {note.id: note for note in Study.find(Path.cwd()).domain("obstetrics").gold}


def test_only_what_is_confirmed_is_gold():
    with at_annotate() as person:
        anna = person()
        anna.open()
        values = {"peso_neonato": "3180", "diabete": "n", "pH": "?", "apgar1": "8", "apgar2": "9"}
        assert anna.confirm("extraction", **values)
        anna.type(corrected="half typed", comment="vedi cartella")
        anna.open("next")
        assert anna.confirm("correction", corrected=" taglio cesareo \n")
        anna.type(sesso="m")
    first, second = gold().values()
    apgar = {"apgar1": "8", "apgar2": "9", "apgar": "8/9"}
    assert first.fields == {"peso_neonato": "3.180", "diabete": "no", **apgar}
    assert (first.unscored, first.corrected, first.spans) == ({"pH"}, None, None)
    assert (second.corrected, second.fields, second.split) == ("taglio cesareo", None, "test")
    assert read_lines()[0]["cartella_annotate"]["comments"] == {"Anna": "vedi cartella"}
    assert owner_only(GOLD)


def test_a_value_that_cannot_be_read_is_kept_but_cannot_be_confirmed():
    with at_annotate() as person:
        anna = person()
        anna.open()
        assert not anna.confirm("extraction", pH="72")
        assert not anna.confirm("correction", corrected=" ")
    with at_annotate() as person:
        assert person().open()["state"]["typed"]["field:pH"] == "72"
    assert not GOLD.exists()


def test_a_label_stands_until_its_edit_is_confirmed_so_half_a_number_is_never_gold():
    with at_annotate() as person:
        anna = person()
        anna.open(2)
        anna.confirm("extraction", peso_neonato="2900")
        anna.type(peso_neonato="3")
        state = person().open()["state"]
        assert (state["confirmed"], state["done"]) == (["extraction"], [])
        assert "Edited, but not confirmed: 1 note" in "".join(person.workspace.summary())
        person.workspace.publish()
        assert gold()["b"].fields == {"peso_neonato": "2.900"}
        anna.post("confirm", task="extraction", shown=None)
    assert not GOLD.exists()


def test_a_draft_that_arrives_late_does_not_replace_newer_work():
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.confirm("extraction", peso_neonato="3100")
        late = {"key": "field:peso_neonato", "value": "31", "page": "closed", "late": True}
        state = anna.post("save", edits=[late])["state"]
        assert (state["typed"][late["key"]], state["done"]) == ("3100", ["extraction"])
        assert state["displaced"] == {late["key"]: "31"}
        assert anna.post("history")["changes"][0]["value"] == "31"


def test_why_a_note_was_skipped_reaches_the_gold_file():
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.type(comment="di un'altra paziente")
        anna.skip()
        anna.confirm("correction")
    assert read_lines()[0]["cartella_annotate"]["comments"] == {"Anna": "di un'altra paziente"}
    assert not any(map(gold()["a"].labelled_for, Task))


def test_a_sample_drawn_meanwhile_stops_notes_whose_split_it_did_not_know():
    with at_annotate() as person:
        anna = person()
        anna.open()
        write_csv("later.csv", HEADER, [["a", "altra nota", "test"]])
        in_process("sample", "later.csv")
        with (
            pytest.raises(UserError, match="sample changed"),
            person.workspace.edit_log.transaction(),
        ):
            person.workspace.queues["label"].put("Anna", anna.state["note"], "corrected", "x")


def test_spans_count_code_points_and_are_gold_only_if_somebody_marked_them():
    with at_annotate() as person:
        anna = person()
        anna.open(3)
        assert not anna.confirm("ner")
        assert not anna.confirm("ner", spans='[[5,9,"nothing"]]')
        assert anna.confirm("ner", spans='[[4,9,"pH"]]')
    assert read_lines()[0]["spans"] == [{"start": 5, "end": 9, "label": "pH", "text": "7,21"}]
    with at_annotate(tasks=[Task.NER]) as person:
        anna = person()
        assert anna.open(1)["state"]["tasks"] == ["ner"]
        assert anna.confirm("ner")
    assert gold()["a"].spans == ()


def test_going_on_passes_over_what_is_done_or_skipped():
    with at_annotate(tasks=[Task.CORRECTION]) as person:
        anna = person()
        anna.open(2)
        anna.confirm("correction")
        assert anna.open("onward")["position"] == 3
        assert anna.skip()["position"] == 1
        anna.confirm("correction")
        assert anna.open("onward") is None
        found = anna.post("overview")
        assert found["progress"]["label"].items() >= {("notes", 3), ("done", 2), ("skipped", 1)}
        [loose] = found["loose_ends"]["label"]["lines"]
        assert (loose["row"], loose["id"], loose["status"]) == (4, "c", "skipped")
        assert person("Bruno").open()["state"]["status"] == "new"


def test_two_tabs_lose_neither_value_and_confirm_nothing_unseen():
    with at_annotate() as person:
        first, other = person(page="first"), person(" anna ", page="other")
        first.open(), other.open()
        first.type(pH="7,1", sesso="f")
        assert not other.confirm("extraction")
        other.state["versions"] = {}
        other.type(pH="7,2")
        assert other.state["displaced"] == {"field:pH": "7,1"}
        assert other.confirm("extraction")
        assert other.state["displaced"] == {}
        changes = other.post("history")["changes"]
    assert [change["value"] for change in changes if change["key"] == "field:pH"] == ["7,2", "7,1"]
    assert {change["who"] for change in changes} == {"Anna"}
    assert gold()["a"].fields == {"pH": "7.2", "sesso": "F"}


def test_history_keeps_what_was_deleted_and_not_each_keystroke():
    with at_annotate() as person:
        anna = person()
        anna.open()
        for value in ("p", "parto", "parto spontaneo", "", "x", "x"):
            anna.type(corrected=value)
        assert [change["value"] for change in anna.post("history")["changes"]] == [
            "x",
            "parto spontaneo",
        ]


def test_suggestions_are_off_by_default_and_never_sent_for_a_test_note():
    with at_annotate() as person:
        assert person().open(1)["state"]["options"] == {}
    with at_annotate(suggest="rules") as person:
        anna = person()
        view = anna.open(2)
        assert view["state"]["options"] == {}
        assert "cesareo" not in json.dumps(view | {"hints": []})
        options = anna.open(1)["state"]["options"]
        assert options["field:peso_neonato"] == [{"origin": "rules", "value": "3.180"}]
        assert anna.state["typed"]["field:peso_neonato"] == ""
        anna.type(origin="rules", peso_neonato="3.180")
        anna.confirm("extraction", sesso="f")
    record = read_lines()[0]["cartella_annotate"]
    assert (record["accepted"], record["suggested"]) == (["peso_neonato"], {"extraction": "rules"})


def test_a_note_that_had_suggestions_never_becomes_a_test_note():
    with at_annotate(suggest="rules") as person:
        person().open(1)
    write_csv("notes.csv", HEADER, [[*ROWS[0][:2], "test"]])
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.confirm("correction")
    assert gold()["a"].split == "dev"


def test_a_model_is_asked_about_dev_notes_alone(server):
    write_csv("notes.csv", HEADER, [["a", "ph 7,1 ph 7,3", "dev"], ["b", "ph 7,2 ph 7,4", "test"]])
    with at_annotate(suggest="gemma3:4b", tasks=[Task.EXTRACTION]):
        sent = json.dumps(server.seen)
    assert "7,1" in sent
    assert "7,4" not in sent


def test_ids_stay_unique_beside_other_gold_and_among_a_patients_visits():
    write_jsonl(GOLD.with_name("mine.jsonl"), [NOTES[0] | {"id": "7"}])
    write_csv("notes.csv", ["id", "nota"], [["7", "ps"], ["7", NOTES[0]["text"]], ["7", "tc"]])
    with at_annotate(tasks=[Task.CORRECTION]) as person:
        anna = person()
        while anna.open("onward"):
            anna.confirm("correction")
    notes = gold()
    assert [notes[name].text for name in ("7#2", "7#3")] == ["ps", "tc"]
    assert len(notes) == 3
    assert notes["7#2"].split == notes["7#3"].split


def test_gold_that_was_edited_or_has_lost_its_edit_log_is_not_written_over():
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.confirm("correction", corrected=SECRET)
    kept = GOLD.read_bytes()
    edit(GOLD, SECRET, "mended")
    for _ in ("edited", "without its edit log"):
        with pytest.raises(UserError, match="would be lost"), at_annotate():
            pass
        assert GOLD.exists()
        GOLD.write_bytes(kept)
        EDIT_LOG.unlink()


def test_a_field_that_the_codebook_gains_later_is_unscored_and_not_empty():
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.confirm("extraction", sesso="f")
    added = '[fields.parita]\ntype = "integer"\ndescription = "parti"\n\n[fields.extra]'
    edit(Path("fixtures/obstetrics/codebook.toml"), "[fields.extra]", added)
    with at_annotate():
        pass
    assert (gold()["a"].fields, gold()["a"].unscored) == ({"sesso": "F"}, {"parita"})
    with at_annotate() as person:
        anna = person()
        assert (anna.open()["position"], anna.state["done"]) == (1, [])
        assert anna.confirm("extraction")
    assert (gold()["a"].fields, gold()["a"].unscored) == ({"sesso": "F"}, set())


def test_outside_a_study_nothing_is_written_into_the_package(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    write_csv("notes.csv", HEADER, ROWS)
    with at_annotate() as person:
        anna = person()
        anna.open()
        anna.confirm("correction")
    assert len(read_lines("cartella-data/obstetrics/annotated.jsonl")) == 1
    assert not Path(".cartella").exists()


def test_an_edit_log_of_format_1_opens_whole_and_a_newer_one_is_refused():
    stored = FORMATS
    with closing(sqlite3.connect(EDIT_LOG)) as edit_log:
        edit_log.executescript((stored / "labels-1.sql").read_text("utf-8"))
    with at_annotate() as person:
        assert person().open(2)["state"]["typed"]["field:pH"] == "7,"
    assert read_lines() == read_lines(stored / "annotated-1.jsonl")
    assert len(gold()["a"].labelling.independent) == 2
    with closing(sqlite3.connect(EDIT_LOG)) as edit_log:
        edit_log.execute("PRAGMA user_version = 2")
    shutil.copy(EDIT_LOG, "before")
    with pytest.raises(UserError, match="newer cartella"), at_annotate():
        pass
    assert EDIT_LOG.read_bytes() == Path("before").read_bytes()
