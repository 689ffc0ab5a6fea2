import json
import re
import sqlite3
from contextlib import closing
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from helpers import FORMATS, SECRET, in_process, owner_only, wait_until, write_jsonl
from served import at_review, read_lines, write_csv

from cartella.corpus.provenance import record_path
from cartella.errors import UserError
from cartella.files.tables.cells import as_text
from cartella.files.tables.reading import read_table
from cartella.files.tables.table import HeaderColumns
from cartella.files.tables.writing import write_table
from cartella.labelling.review.workspace import worst_first
from cartella.systems.answer import Answer, Flag

TORN = f"dr {SECRET} ph 7,10 ph 7,35 peso 3180"
COLUMNS = ["id", "reparto", "giorno", "dose", "nota"]
ROWS = [
    ["007", "=A1", date(2020, 1, 2), Decimal("1.50"), "03 ps f peso3300 apgar 8/9 il 3/4/2021"],
    ["008", "b", time(3, 4), -1e-05, "tc 4471 x"],
    ["009", None, date(2020, 1, 3), 2.5, TORN],
    ["010", "d", None, None, None],
    ["011", "-3 kg", timedelta(hours=30), None, TORN],
    ["012", "f", None, None, "-3 kg; be -2,5 lat 3,0"],
]


@pytest.fixture(autouse=True)
def _notes(clinic):
    write_table(Path("notes.xlsx"), COLUMNS, ROWS)


def apply(out, *options, task="extraction", notes="notes.xlsx"):
    return in_process("apply", task, notes, "-o", out, *options).output


def rows_of(path):
    table = read_table(Path(path), HeaderColumns(["status"]))
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def decide(out, **values):
    with at_review(out) as person:
        anna = person()
        assert anna.open(1)["text"] == TORN
        assert anna.confirm("extraction", **values)


@pytest.mark.parametrize(
    "call", ["o.xlsx", "o.parquet", "o.csv", "o.csv --decimal-comma", "o.tsv --decimal-comma"]
)
def test_a_decision_changes_its_rows_and_no_other_cell_as_a_rerun_does(call):
    out, *options = call.split()
    apply(out, *options)
    before = rows_of(out)
    decide(out, pH="7,35", sesso="m")
    after = rows_of(out)
    for old, new in zip(before, after, strict=True):
        changed = {name: as_text(new[name]) for name in old if repr(old[name]) != repr(new[name])}
        if old["nota"] != TORN:
            assert (changed, as_text(new["review"])) == ({}, "")
            continue
        assert json.loads(changed.pop("evidence")).keys() == {"dottore", "peso_neonato"}
        assert changed == {"pH": "7,35" if options else "7.35", "sesso": "M", "flags": ""}
        assert (new["review"], new["reviewed_by"]) == ("changed: pH, sesso", "Anna")
    assert "2 rows decided, 2 changed" in apply(out, *options)
    assert rows_of(out) == after
    assert SECRET not in record_path(Path(out)).read_text()
    assert owner_only(f"{out}.review.sqlite")


def test_a_value_that_stands_is_no_change_though_the_table_dropped_its_zero():
    apply("o.parquet")
    decide("o.parquet")
    apply("o.parquet")
    assert rows_of("o.parquet")[2]["review"] == "confirmed"


@pytest.mark.parametrize("out", ["o.csv", "o.parquet", "o.jsonl"])
def test_a_row_has_the_exports_number_and_columns_in_the_terminal_and_the_page(out):
    rows = [[], ["letto", "nota"], ["7", "peso 3000"], [], ["8", TORN], ["9", TORN]]
    write_csv("n.csv", ["Estrazione di marzo"], rows)
    assert re.search(r"conflict +2 +6, 7", apply(out, notes="n.csv"))
    with at_review(out) as person:
        view = person().open()
    assert (view["row"], view["id"], view["columns"]) == (6, "", [["letto", "8"]])


def test_every_note_can_be_opened_in_row_order_and_decided():
    apply("o.csv")
    with at_review("o.csv", audit=1) as person:
        anna = person(queue="all")
        assert [anna.open(at)["id"] for at in range(1, 5)] == ["007", "008", "009", "012"]
        assert anna.confirm("extraction", sesso="m")
        assert anna.post("overview")["progress"]["all"].items() >= {("notes", 4), ("done", 1)}
    assert rows_of("o.csv")[5]["sesso"] == "M"


def test_a_workbook_keeps_its_times_and_durations():
    apply("o.xlsx")
    assert [rows_of("o.xlsx")[at]["giorno"] for at in (1, 4)] == [time(3, 4), timedelta(hours=30)]


def test_an_unconfirmed_edit_and_a_rerun_meanwhile_leave_the_decisions_in_the_table():
    apply("o.csv")
    with at_review("o.csv") as person:
        anna = person()
        anna.open(1)
        anna.confirm("extraction", pH="7,2")
        wait_until(lambda: "review" in rows_of("o.csv")[0] and record_path(Path("o.csv")).exists())
        write_table(Path("notes.xlsx"), [*COLUMNS, "more"], [[*row, "x"] for row in ROWS])
        apply("o.csv")
        anna.confirm("extraction", pH="7,3")
        anna.type(pH="7")
    assert [rows_of("o.csv")[2][name] for name in ("pH", "more")] == ["7.3", "x"]


def test_an_audit_cannot_be_cut_down_to_a_better_figure():
    write_csv("n.csv", ["nota"], [[f"peso neonato {3000 + n}"] for n in range(5)])
    apply("o.csv", notes="n.csv")
    with at_review("o.csv", audit=3) as person:
        anna = person(queue="audit")
        while anna.open("onward"):
            anna.confirm("extraction")
    with pytest.raises(UserError, match="3 rows checked"), at_review("o.csv", audit=2):
        pass


def test_json_lines_take_their_notes_from_the_input_beside_them():
    apply("o.jsonl")
    before = read_lines("o.jsonl")
    decide("o.jsonl", pH="?")
    after = read_lines("o.jsonl")
    assert [old == new for old, new in zip(before, after, strict=True)].count(False) == 2
    assert "pH" not in after[2]["fields"]
    assert (after[2]["flags"], after[2]["review"]["changed"]) == (["unreadable: pH"], ["pH"])
    Path("notes.xlsx").rename("moved.xlsx")
    with pytest.raises(UserError, match="--notes"), at_review("o.jsonl"):
        pass
    with at_review("o.jsonl", Path("moved.xlsx")) as person:
        assert person().open(1)["state"]["status"] == "done"


def test_evidence_is_right_where_the_table_changed_the_line_ends():
    write_jsonl(Path("n.jsonl"), [{"id": 1, "text": "🙂\r\n\r\n" + TORN}])
    apply("o.csv", notes="n.jsonl")
    with at_review("o.csv") as person:
        view = person().open()
    assert {view["text"][start:end] for start, end, *_ in view["doubts"]} == {"7,10", "7,35"}
    assert "3180" in {view["text"][start:end] for start, end, *_ in view["evidence"]}


def test_a_note_with_markup_is_shown_as_text_with_its_evidence():
    write_jsonl(Path("n.jsonl"), [{"id": 1, "text": f"<p><b>{TORN}</b></p>"}])
    apply("o.csv", notes="n.jsonl")
    with at_review("o.csv") as person:
        view = person().open()
    assert view["text"] == TORN
    assert "3180" in {TORN[start:end] for start, end, *_ in view["evidence"]}


def test_decisions_follow_their_notes_into_a_later_export_and_wait_for_absent_ones():
    apply("o.csv")
    decide("o.csv", pH="7,35")
    write_csv("less.csv", ["nota"], [["ps"]])
    assert "Not applied: the decisions on 1 note" in apply("o.csv", notes="less.csv")
    write_csv("more.csv", ["nota"], [["ph 7,2"], [TORN]])
    apply("o.csv", notes="more.csv")
    assert [row["pH"] for row in rows_of("o.csv")] == ["7.2", "7.35"]


def test_withdrawing_a_decision_gives_the_systems_row_back():
    apply("o.csv")
    before = Path("o.csv").read_bytes()
    decide("o.csv", pH="7,2")
    with at_review("o.csv") as person:
        anna = person()
        assert [offer["value"] for offer in anna.open(1)["state"]["options"]["field:pH"]] == [
            "7.10",
            "7.35",
        ]
        anna.post("confirm", task="extraction", shown=None)
    assert Path("o.csv").read_bytes() == before


def test_a_models_withheld_values_are_offered_tidy_unless_it_made_them_up(server):
    server.notes = [
        {"id": 1, "text": "stima eco 3300", "fields": {"peso_neonato": "3300", "pH": "7"}}
    ]
    write_csv("n.csv", ["nota"], [["stima eco 3300"]])
    apply("o.csv", "--model=gemma3:4b", "--prompt=basic", notes="n.csv")
    with at_review("o.csv") as person:
        offered = person().open()["state"]["options"]
    assert offered == {"field:peso_neonato": [{"origin": "misplaced", "value": "3.300"}]}


def test_a_failed_row_is_filled_in_and_a_decision_outlasts_another_system(server):
    write_csv("n.csv", ["nota"], [[TORN]])
    apply("o.csv", notes="n.csv")
    decide("o.csv", pH="7,35")
    write_csv("n.csv", ["nota"], [["peso 3000"], [TORN]])
    apply("o.csv", "--model=gemma3:4b", "--prompt=basic", notes="n.csv")
    found = [(row["status"], row["peso_neonato"]) for row in rows_of("o.csv")]
    assert found == [("invalid_json", ""), ("ok", "3.180")]
    with at_review("o.csv") as person:
        anna = person()
        assert anna.open(2)["state"]["typed"]["field:peso_neonato"] == "3.180"
        assert anna.open()["failure"] == "invalid_json"
        anna.confirm("extraction", peso_neonato="3")
    assert (rows_of("o.csv")[0]["status"], rows_of("o.csv")[0]["peso_neonato"]) == ("ok", "3.000")


@pytest.mark.parametrize(
    ("task", "key", "typed"),
    [("correction", "corrected", "=mended"), ("ner", "spans", '[[0,2,"pH"]]')],
)
def test_corrections_and_spans_are_reviewed_too(task, key, typed):
    write_csv("n.csv", ["nota"], [["ps f"]])
    apply("o.xlsx", task=task, notes="n.csv")
    with at_review("o.xlsx") as person:
        anna = person(queue="audit")
        anna.open()
        assert anna.confirm(task, **{key: typed})
        assert anna.post("overview")["audit"]["wrong"] == 1
    assert rows_of("o.xlsx")[0][key] in (typed, '[{"start": 0, "end": 2, "label": "pH"}]')
    with pytest.raises(UserError, match=f"review of an output for {task}"):
        apply("o.xlsx", notes="n.csv")


def test_nobodys_work_is_written_over():
    apply("o.csv")
    decide("o.csv", pH="7,35")
    Path("o.csv.review.sqlite").rename("aside")
    with pytest.raises(UserError, match="holds a review's decisions"):
        apply("o.csv")
    Path("aside").rename("o.csv.review.sqlite")
    opened = at_review("o.csv")
    opened.__enter__()
    Path("o.csv").write_text("mine")
    with pytest.raises(UserError, match="decisions are kept"):
        opened.__exit__(None, None, None)
    assert Path("o.csv").read_text() == "mine"
    Path("o.csv").unlink()
    apply("o.csv")
    assert rows_of("o.csv")[2]["pH"] == "7.35"


def test_a_kill_between_the_table_and_its_record_costs_nothing():
    apply("o.csv")
    stale = record_path(Path("o.csv")).read_bytes()
    decide("o.csv", pH="7,35")
    record_path(Path("o.csv")).write_bytes(stale)
    decide("o.csv", pH="7,2")
    assert json.loads(record_path(Path("o.csv")).read_bytes())["review"]["rows_changed"] == 2


def test_decisions_of_format_1_still_stand():
    with closing(sqlite3.connect("o.csv.review.sqlite")) as edit_log:
        edit_log.executescript((FORMATS / "review-1.sql").read_text("utf-8"))
    apply("o.csv")
    assert [rows_of("o.csv")[2][name] for name in ("pH", "reviewed_by")] == ["7.35", "Anna"]


def test_failures_come_first_then_values_that_may_be_wrong_then_the_commonest():
    answers = {
        "clean": Answer(),
        "loose": Answer(flags=[Flag("unclaimed_number")] * 4),
        "lacking": Answer(flags=[Flag("missed")]),
        "lacking often": Answer(flags=[Flag("twins")]),
        "torn": Answer(flags=[Flag("conflict")]),
        "failed": Answer("timeout"),
    }
    rows = dict.fromkeys(answers, 1) | {"lacking often": 5}
    assert worst_first(answers, rows) == ["failed", "torn", "lacking often", "lacking", "loose"]
