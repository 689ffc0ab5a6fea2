"""The manual's worked pages that need no model: every step does what the page says."""

import json
import os
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT, need
from ward import dictionary, rows_of
from worked_pages import follow, run

from cartella.corpus import apply


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_own_fields(serve, chromium):
    follow("own-fields.md", serve, chromium)
    record = json.loads(Path("values.csv.provenance.json").read_text("utf-8"))
    assert record["review"]["audit"]["finished"] is False  # the page leaves it to its reader


def test_dictionary_to_spss():
    pspp = need(shutil.which("pspp"), "PSPP")
    follow("dictionary-to-spss.md")
    commands = "GET FILE='study.sav'.\nSAVE TRANSLATE /OUTFILE='read.csv' /TYPE=CSV /FIELDNAMES.\n"
    Path("read.sps").write_text(commands)
    subprocess.run([pspp, "read.sps"], capture_output=True, check=True)
    assert sorted(rows_of("read.csv", "smoking", "hb", "history_diabetes", "n_notes")) == [
        ("0", "14.1", "0", "1"),
        ("1", " ", " ", "1"),
        ("1", "12.6", "1", "2"),
    ]
    assert dictionary("study.sav.dictionary.csv")["hb"]["accuracy"].startswith("1.000 [")
    sent = b"".join(path.read_bytes() for path in Path().glob("study.*"))
    assert [word for word in (b"Marlowe", b"900123", b"H104") if word in sent] == []


def test_the_readme_leads_from_a_codebook_and_a_spreadsheet_to_a_dataset():
    readme = (ROOT / "README.md").read_text("utf-8")
    init, *commands = re.findall(r"^cartella (?:init|apply|dataset) .*", readme, re.MULTILINE)
    run(init)
    os.chdir(init.split()[-1])
    (folder := Path("fixtures/admissions")).mkdir()
    (folder / "codebook.toml").write_text(re.search(r"```toml\n(.*?)```", readme, re.DOTALL)[1])
    visits = [
        ("H1", date(2024, 3, 1), "Fever since Monday. Haemoglobin 11.2 g/dl."),
        ("H1", date(2024, 5, 9), "No fever. Haemoglobin 12.6 g/dl."),
        ("H2", date(2024, 4, 2), "No fever. Haemoglobin 14.1 g/dl."),
    ]
    pd.DataFrame(visits, columns=["patient", "admitted", "note"]).to_excel(
        "export.xlsx", index=False
    )
    for command in commands:
        run(command)
    table, _ = pyreadstat.read_sav("study.sav")
    assert sorted(zip(table["fever"], table["hb"], strict=True)) == [(0, 14.1), (1, 12.6)]


def test_add_a_field():
    follow("add-a-field.md")
    [answer] = apply("extraction", ["ps senza episiotomia"])
    assert answer.fields["episiotomia"] == "no"
