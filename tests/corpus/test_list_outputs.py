"""The sheet or file that an output of `apply` has for each list."""

import json
import subprocess
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import edit, in_process, owner_only, write_jsonl
from sheets import write_csv
from therapy import DRUGS, FIELDS, TWINS, add_therapy

import cartella
from cartella.corpus import list_output
from cartella.corpus.answered import read_answered
from cartella.corpus.notes import read_notes
from cartella.corpus.output_file import check_place, reopen
from cartella.errors import UserError
from cartella.files.tables import xlsx_writing
from cartella.files.tables.side_tables import sheet_names
from cartella.study.folder import Study
from cartella.study.gold.notes import read_gold

EXPORT = [["Ricoveri"], [], ["id", "nota"], ["7", DRUGS], ["7", TWINS], ["", DRUGS], ["8", "bene"]]
LISTS = ["allergie", "farmaci", "neonati"]


@pytest.fixture
def run(clinic):
    add_therapy(clinic)
    write_csv(clinic / "in.csv", EXPORT)

    def apply(out, *options):
        system = "--domain=own", "--model=system:mine"
        return in_process("apply", "extraction", "in.csv", "-o", out, *system, *options)

    return apply


def reopened(out):
    return reopen(Study.find(Path.cwd()), Path(out), None)


def files():
    return {path.name: path.read_bytes() for path in Path().glob("values*")}


@pytest.mark.parametrize(
    "call",
    ["v.csv", "v.tsv", "v.xlsx", "v.parquet", "v.csv --decimal-comma", "v.tsv --decimal-comma"],
)
def test_every_format_gives_back_the_records_and_evidence_of_json_lines(run, call):
    run("v.jsonl")
    line = json.loads(Path("v.jsonl").read_text().splitlines()[0])
    assert line["fields"] == FIELDS[DRUGS]
    assert DRUGS[slice(*line["evidence"]["farmaci"][1]["dose"])] == "1/2"
    run(*call.split())
    wanted, (output, _) = reopened("v.jsonl")[0].answers, reopened(call.split()[0])
    assert {text: answer.fields for text, answer in output.answers.items()} == FIELDS | {"bene": {}}
    assert all(answer.evidence == wanted[text].evidence for text, answer in output.answers.items())
    assert output.decimal_comma == ("comma" in call)


def test_a_list_has_a_typed_row_for_each_record_that_names_its_note(run):
    run("values.parquet")
    main, twins = pd.read_parquet("values.parquet"), pd.read_parquet("values.neonati.parquet")
    assert list(main["row"]) == [4, 5, 6, 7]
    assert main["farmaci"][0].startswith(
        "ramipril (dose: 1,50); bisoprololo (dose: 1/2); aspirina;"
    )
    assert main["neonati"][1] == "peso: 2.45, apgar: 9, nato: 03/04/2019, ittero: sì; peso: 2.1"
    assert list(twins) == ["id", "row", "record", "peso", "apgar", "nato", "ittero", "evidence"]
    assert list(twins.iloc[0])[:-1] == ["7", 5, 1, 2.45, 9, date(2019, 4, 3), "sì"]
    assert "2,1" in TWINS[slice(*json.loads(twins["evidence"][1])["peso"])]

    run("values.xlsx")
    sheets = pd.read_excel("values.xlsx", sheet_name=None, dtype=object)
    assert list(sheets) == ["cartella", "farmaci", "neonati", "allergie"]
    assert list(sheets["farmaci"]["row"]) == [4] * 5 + [6] * 5
    assert list(sheets["farmaci"]["dose"].dropna()[:4]) == ["1,50", "1/2", "007", "+1"]
    # The sheet allergie has a column `nota` too.
    assert read_notes(Path("values.xlsx")).texts == [DRUGS, TWINS, DRUGS, "bene"]


def test_list_files_are_private_ignored_and_hashed(run):
    subprocess.run(["git", "init", "-q"], check=True)
    run("values.csv")
    lists = reopened("values.csv")[1].output.lists
    for name in LISTS:
        path = Path(f"values.{name}.csv")
        assert (owner_only(path), lists[name].name) == (True, path.name)
        subprocess.run(["git", "check-ignore", "-q", path], check=True)


def test_an_edited_list_file_is_never_replaced_and_a_missing_one_is_written_again(run):
    run("values.csv")
    edit(Path("values.farmaci.csv"), "warfarin", "coumadin")
    before = files()
    with pytest.raises(UserError, match=r"values.farmaci.csv: was changed after cartella wrote"):
        reopened("values.csv")
    with pytest.raises(UserError, match=r"values.farmaci.csv: holds other data"):
        run("values.csv")
    assert files() == before
    Path("values.farmaci.csv").unlink()
    with pytest.raises(UserError, match=r"values.farmaci.csv: is missing"):
        reopened("values.csv")
    run("values.csv")
    assert reopened("values.csv")[0].answers[DRUGS].fields == FIELDS[DRUGS]


def test_somebodys_file_of_a_lists_name_is_kept(run):
    Path("values.farmaci.csv").write_text("mine")
    with pytest.raises(UserError, match=r"values.farmaci.csv: holds other data"):
        check_place(Path("values.csv"), read_notes(Path("in.csv")), "extraction", "own", LISTS)
    with pytest.raises(UserError, match=r"values.farmaci.csv: holds other data"):
        run("values.csv")
    assert Path("values.farmaci.csv").read_text() == "mine"
    assert not Path("values.csv").exists()


def test_the_file_of_a_list_that_the_codebook_lost_is_deleted(run):
    run("values.csv")
    Path("values.mine.csv").write_text("mine")
    Path("values.empty.csv").touch()
    edit(Path("fixtures/own/codebook.toml"), "[fields.allergie]", "[fields.reazioni]")
    with pytest.raises(UserError, match="other fields than the codebook's"):
        reopened("values.csv")
    run("values.csv")
    parts = sorted(path.name.split(".")[1] for path in Path().glob("values.*.csv"))
    assert parts == ["empty", "farmaci", "mine", "neonati", "reazioni"]


@pytest.mark.parametrize("out", ["v.csv", "v.jsonl"])
def test_an_output_whose_records_have_other_fields_is_not_reopened(run, out):
    run(out)
    edit(Path("fixtures/own/codebook.toml"), "fields.dose", "fields.posologia")
    with pytest.raises(UserError, match="other fields than the codebook's"):
        reopened(out)


def test_a_full_disk_leaves_every_file_as_it_was(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    run("values.csv")
    before = files()
    write_csv(Path("in.csv"), EXPORT[:-2])
    monkeypatch.setattr(list_output, "_record_cells", full)
    with pytest.raises(UserError, match="No space left"):
        run("values.csv")
    assert files() == before


def test_more_records_than_a_sheet_holds_are_refused(run, monkeypatch):
    monkeypatch.setattr(xlsx_writing, "MOST_ROWS", 10)
    with pytest.raises(UserError, match=r"values.xlsx, sheet farmaci: a sheet holds 9 rows"):
        run("values.xlsx")
    assert not files()


def test_sheet_names_are_ones_that_excel_accepts():
    names = ["History", "cartella", "a/b", "a:b", "x" * 40, "x" * 41]
    wanted = ["History_2", "cartella_2", "a_b", "a_b_2", "x" * 31, "x" * 29 + "_2"]
    assert list(sheet_names(names).values()) == wanted


def score(gold, answers, **options):
    scores = cartella.score("extraction", gold=gold, answers=answers, domain="own", **options)
    return scores.loc["norm_f1", "value"]


@pytest.fixture
def gold(run):
    """Notes with an id each, and the values that the system gives."""
    write_csv(Path("in.csv"), [["id", "nota"], ["1", DRUGS], ["2", TWINS], ["3", "bene"]])
    rows = enumerate((FIELDS | {"bene": {}}).items(), start=1)
    lines = [{"id": number, "text": text, "fields": values} for number, (text, values) in rows]
    return write_jsonl(Path("gold.jsonl"), lines)


@pytest.mark.parametrize("out", ["v.csv", "v.xlsx", "v.parquet"])
def test_an_output_serves_as_answers_and_as_gold(run, gold, out):
    run(out)
    run("v.jsonl")
    assert (score(gold, out), score(out, "v.jsonl")) == (1, 1)


@pytest.mark.parametrize("out", ["v.csv", "v.xlsx", "v.jsonl"])
def test_records_find_their_note_where_ids_repeat_or_are_empty(run, out):
    run(out)
    output = reopened(out)[0]
    answers = read_answered(
        Path(out), read_notes(Path("in.csv")), output.task, output.domain.codebook
    )
    wanted = [output.answers[text] for text in output.notes.texts]
    assert [(got.fields, got.evidence) for got in answers] == [
        (a.fields, a.evidence) for a in wanted
    ]


def test_a_corrected_list_is_gold_and_a_corrected_summary_is_refused(run, gold):
    run("v.csv")
    edit(Path("v.farmaci.csv"), "warfarin", "coumadin")
    [first, *_] = read_gold([Path("v.csv")], Study.find(Path.cwd()).domain("own").codebook)
    assert first.fields["farmaci"][3] == {"nome": "coumadin", "dose": "007"}
    with pytest.raises(UserError, match=r"v.farmaci.csv: was changed after cartella wrote it"):
        score(gold, "v.csv")
    edit(Path("v.csv"), "aspirina; ", "")
    with pytest.raises(UserError, match=r"v.csv, row 2, column farmaci: differs from that note's"):
        score("v.csv", gold)


@pytest.mark.parametrize("name", ["farmaci", "allergie"])
def test_a_summary_is_never_scored_in_place_of_a_missing_file(run, gold, name):
    run("v.csv")
    Path(f"v.{name}.csv").unlink()
    with pytest.raises(UserError, match=rf"records are missing: they must be in v.{name}.csv"):
        score(gold, "v.csv")


def test_the_python_api_gives_typed_records_and_takes_them_back(gold):
    edit(Path("fixtures/own/codebook.toml"), '"ittero" }', '"ittero", details = ["lieve"] }')
    notes = pd.DataFrame({"id": [1, 2, 3, 4, 5], "text": [DRUGS, TWINS, "bene", "guasto", DRUGS]})
    with pytest.warns(UserWarning, match="1 note failed"):
        frame = cartella.extract(notes, domain="own", model="system:mine")
    drugs = FIELDS[DRUGS]["farmaci"]
    assert list(frame["farmaci"]) == [drugs, [], [], None, drugs]
    assert frame["farmaci"][0][0] is not frame["farmaci"][4][0]
    first = {"peso": 2.45, "apgar": 9, "nato": pd.Timestamp(2019, 4, 3), "ittero": True}
    assert frame["neonati"][1] == [first | {"ittero_text": "sì"}, {"peso": 2.1}]
    assert DRUGS[slice(*json.loads(frame["evidence"][0])["farmaci"][3]["dose"])] == "007"
    frame = frame[:3]
    assert (score(gold, frame), score(frame.assign(text=notes["text"]), gold)) == (1, 1)
    frame.to_parquet("frame.parquet")
    assert score(gold, "frame.parquet") == 1
    assert not cartella.compare("extraction", frame, gold, gold=gold, domain="own")[
        "difference"
    ].any()
