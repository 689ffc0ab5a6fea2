"""The table that `apply` writes, as pandas and LibreOffice open it."""

import csv
import hashlib
import json
import shutil
import subprocess
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import NOTES, SECRET, in_process, need, owner_only, write_jsonl
from sheets import write_csv, write_parquet, write_xlsx

from cartella.errors import UserError
from cartella.files.tables import delimited
from cartella.systems.rules import Rules

BIRTH = f"03 ps 3/4/19 f peso3180 be -3,2 apgar 8/9 dr {SECRET}"
EXPORT = [
    ["ID", "Età", "Sesso", "Nota", "icd"],
    ["007", "34", "F", BIRTH, "250.10"],
    ["007", "-3.2", "F", "", "650"],
    ["NA", "", "F", "=1+1 ph 7,2 ph 7,3", "@a"],
    ["12345678901234567", "41", "F", BIRTH, "+a"],
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", EXPORT, ";", "cp1252", "\r\n")

    def apply(out, *options, task="extraction", notes="in.csv"):
        return in_process("apply", task, notes, "-o", out, *options)

    return apply


def lines(path, **options):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


def test_a_csv_has_every_row_its_own_columns_and_then_ours(run, codebook):
    done = run("out.csv")
    assert (done.exit_code, "prefixed: cartella_sesso." in done.stdout) == (0, True)
    assert "4 rows, 2 distinct notes, 1 with no note; notes in Nota, ids in ID" in done.stdout
    first, empty, formula, last = lines("out.csv")
    ours = [name.replace("sesso", "cartella_sesso") for name in codebook.fields]
    assert list(first) == [*EXPORT[0], *ours, "status", "flags", "evidence"]
    assert [row["ID"] for row in (first, empty, formula, last)] == [r[0] for r in EXPORT[1:]]
    wanted = ["03", "2019-04-03", "3.180", "-3.2", "8/9", "F"]
    names = ["codice_ambulatoriale", "data_nascita", "peso_neonato", "base_excess_mmol_L", "apgar"]
    assert [first[name] for name in (*names, "cartella_sesso")] == wanted
    assert BIRTH[slice(*json.loads(first["evidence"])["peso_neonato"])] == "3180"
    assert [cell for cell in empty.values() if cell] == ["007", "-3.2", "F", "650", "ok"]
    assert (formula["Nota"], formula["icd"], last["icd"]) == ("'" + EXPORT[3][3], "'@a", "'+a")
    assert formula["flags"] == "conflict: pH=7.2 | 7.3"
    assert pd.read_csv("out.csv")["base_excess_mmol_L"][0] == -3.2

    run("it.csv", "--decimal-comma")
    assert lines("it.csv", delimiter=";")[0]["peso_neonato"] == "3,180"


def test_parquet_has_the_codebooks_types_even_in_empty_columns(run):
    run("out.parquet")
    frame = pd.read_parquet("out.parquet")
    kinds = {"apgar1": "Int64", "peso_neonato": "float64", "lattato_mmol_L": "float64"}
    assert {name: str(frame[name].dtype) for name in kinds} == kinds
    assert str(pq.read_schema("out.parquet").field("reparto").type) == "string"
    names = ["ID", "Età", "icd", "codice_ambulatoriale", "data_nascita", "peso_neonato", "apgar1"]
    assert list(frame.loc[0, names]) == ["007", 34, "250.10", "03", date(2019, 4, 3), 3.18, 8]
    assert frame.loc[1, names[3:]].isna().all()


def test_typed_input_keeps_its_own_types(run):
    rows = [
        ["text", "n", "when", "cost"],
        ["ps", 2**60, datetime.fromisoformat("2019-04-03 08:30"), Decimal("1.50")],
    ]
    run("out.parquet", notes=write_parquet(Path("in.parquet"), rows))
    assert pq.read_table("out.parquet", columns=rows[0]).equals(pq.read_table("in.parquet"))
    run("out.xlsx", notes="in.parquet")
    cells = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2][:5]]
    assert cells == ["ps", str(2**60), rows[1][2], 1.5, "1"]

    rows = [["text", "a", "a", None, "d"], ["ps", 1, "x", 2, date(2019, 4, 3)], ["tc", 2.5, 3]]
    run("mixed.parquet", notes=write_xlsx(Path("in.xlsx"), rows))
    assert pq.read_table("mixed.parquet").select(range(1, 5)).to_pydict() == {
        "a": [1, 2.5],
        "a_3": ["x", "3"],
        "column_4": [2, None],
        "d": [date(2019, 4, 3), None],
    }


def test_libreoffice_opens_both_with_the_right_types_and_runs_no_formula(run, tmp_path):
    office = need(shutil.which("soffice"), "LibreOffice")
    run("a.xlsx"), run("b.csv")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "opened"]
    subprocess.run([*command, "a.xlsx", "b.csv"], check=True, capture_output=True)
    for name in "ab":
        header, *rows = openpyxl.load_workbook(f"opened/{name}.xlsx").active.rows
        assert "f" not in {cell.data_type for row in rows for cell in row}
        first = {title.value: cell.value for title, cell in zip(header, rows[0], strict=True)}
        assert (rows[0][1].value, first["base_excess_mmol_L"], first["apgar1"]) == (34, -3.2, 8)
        assert first["data_nascita"].date() == date(2019, 4, 3)
    frame = pd.read_excel("opened/a.xlsx", engine="openpyxl", dtype=object, keep_default_na=False)
    assert list(frame["ID"]) == [row[0] for row in EXPORT[1:]]
    assert list(frame.loc[0, ["codice_ambulatoriale", "apgar"]]) == ["03", "8/9"]
    assert frame["Nota"][2] == EXPORT[3][3]


@pytest.mark.parametrize("task", ["correction", "extraction"])
def test_each_format_scores_the_same(run, task):
    gold = write_jsonl(Path("gold.jsonl"), [*NOTES, NOTES[0] | {"id": "007", "text": "-3 kg ps"}])
    scores = set()
    for suffix in ("jsonl", "csv", "tsv", "xlsx", "parquet"):
        run(f"out.{suffix}", task=task, notes=gold)
        options = [f"--gold={gold}", f"--answers=out.{suffix}", "--json"]
        scores.add(in_process("score", task, *options).stdout)
    assert len(scores) == 1
    assert json.loads(scores.pop())["notes"] == 5


def test_a_repeated_note_is_read_once_and_a_failed_row_says_so(run, monkeypatch):
    seen, read = [], Rules._read
    monkeypatch.setattr(Rules, "_read", lambda rules, note: seen.append(note) or read(rules, note))
    write_csv(Path("in.csv"), [["testo"], ["ps"], ["a" * 100_001], ["ps"]])
    done = run("out.tsv", task="correction")
    assert (done.exit_code, seen) == (1, ["ps"])
    assert [list(row.values())[1:4] for row in lines("out.tsv", delimiter="\t")] == [
        ["1", "parto spontaneo", "ok"],
        ["2", "", "note_too_long"],
        ["3", "parto spontaneo", "ok"],
    ]
    with pytest.raises(UserError, match=r"in\.csv, row 3: has a cell that a spreadsheet would cut"):
        run("out.xlsx")


def test_the_record_ties_the_output_to_its_input_and_holds_no_patient_text(run):
    run("out.xlsx")
    text = Path("out.xlsx.provenance.json").read_text()
    record = json.loads(text)
    for side, name in (("input", "in.csv"), ("output", "out.xlsx")):
        assert record[side]["sha256"] == hashlib.sha256(Path(name).read_bytes()).hexdigest()
    assert (record["version"], record["system"]["model"]) == (1, "rules")
    assert (record["rows_by_status"], record["rows_by_flag"]) == ({"ok": 4}, {"conflict": 1})
    assert SECRET not in text.lower()
    assert owner_only("out.xlsx")


def files_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_nothing_of_the_users_is_overwritten(run):
    Path("link.csv").symlink_to("in.csv")
    write_xlsx(Path("other.xlsx"), [["id", "diario"], [1, "ps"]])
    assert [run("out.csv").exit_code for _ in range(2)] == [0, 0]
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"3.180", b"3.810"))
    before = files_here()
    for out, words in [
        ("link.csv", "is the input"),
        ("other.xlsx", "holds"),
        ("out.csv", "changed"),
    ]:
        with pytest.raises(UserError, match=words):
            run(out)
    for out in ("other.xlsx", "out.csv"):
        with pytest.raises(UserError, match="holds other data"):
            in_process("subgroups", "in.csv", "--table", out)
    assert files_here().items() >= before.items()


def test_a_write_that_fails_leaves_the_last_output_whole(run, monkeypatch):
    def full(cell):
        raise OSError(28, "No space left on device")

    run("out.csv")
    before = files_here()
    monkeypatch.setattr(delimited, "as_text", full)
    with pytest.raises(UserError, match=r"out\.csv: cannot be written \(No space"):
        run("out.csv")
    assert files_here() == before
