"""What may leave the ward: pseudonyms, shifted dates, and nobody's name or number."""

import json
import re
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import in_process, owner_only
from ward import BY_PATIENT, add_ward, applied, dataset, dictionary, in_clear, rows_of, visit

from cartella.corpus.dataset.pseudonyms import PseudonymKey
from cartella.errors import UserError

KEY = Path("cartella-data/pseudonyms/key.json")
NAME, PHONE = "Zelinda Quercioli", "347 5512876"


@pytest.fixture(autouse=True)
def _ward(clinic):
    add_ward(clinic)


def readable(path):
    """All that a file holds, unpacked."""
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    unpacked = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else b""
    return path.name.encode() + path.read_bytes() + unpacked


@pytest.mark.parametrize(
    "options",
    [
        ["d.xlsx"],
        ["d.csv", *BY_PATIENT],
        ["d.parquet", *BY_PATIENT, "--long"],
        ["d.sav", *BY_PATIENT],
        ["d.dta", "--by=id"],
        ["d.csv", *BY_PATIENT, "--redcap"],
    ],
    ids=" ".join,
)
def test_a_planted_name_and_phone_number_are_in_no_output(options):
    planted = f"{NAME} {PHONE}"
    drugs = [{"nome": "ramipril", "dose": PHONE, "da": NAME}, {"nome": "quercioli"}]
    answer = {"diagnosi": NAME, "medico": NAME, "altro": planted, "diabete": f"sì, {NAME}"}
    columns = {"id": planted, "nota": f"sig.ra {planted}", "x": planted}
    flags = [f"not_in_note: peso={planted}", f"unclaimed_number: {PHONE}", planted]
    visits = [
        visit(planted, columns=columns, flags=flags, farmaci=drugs, fe="3475512876", **answer)
    ]
    applied(visits, "quercioli.jsonl", export="zelinda.csv")
    said = dataset(*options[1:], values="quercioli.jsonl", out=f"out/{options[0]}")
    everything = b"".join(readable(path) for path in Path("out").rglob("*") if path.is_file())
    assert b"ramipril" in everything
    secret = json.loads(KEY.read_text())["key"]
    assert (
        re.findall(f"zelinda|quercioli|5512876|{secret}|anonym".encode(), everything.lower()) == []
    )
    assert ("pseudonymised" in said, "Held back 1 value of farmaci.dose" in said) == (True, True)
    assert owner_only(*Path("out").glob("d.*"))


HARMLESS = [
    *("Ramipril", "acido acetilsalicilico", "Fibrillazione Atriale", "vitamina B12", "MS Contin"),
    *("875/125 mg", "2.400.000 UI", "100000 UI", "160/12,5/5 mg", "20/10/10 mg", "1-0-1", "100"),
    *("120/80 - 130/85", "150.000-400.000", "policitemia vera", "I21.0", "QTc 450 ms lungo"),
    *("diabete mellito", "sala parto", "ACE inibitore", "mild MR severe", "Bisoprololo"),
]
IDENTIFYING = [
    *("+39 02 1234 5678", "333.123.45.67", "tel 0551234567", "(415) 555-2671", "555-2671"),
    *(
        "RSSMRA80A01H501U",
        "rssmra 80a01 h501u",
        "a.b@example.org",
        "dal 03/04/2021",
        "3 aprile 2021",
    ),
    *(
        "dott. Zurlo",
        "Sig.ra Zurlo",
        "dr zurlo",
        "asa (Giuseppe)",
        "Brambati",
        "K7712X",
        "Ugolotti",
    ),
    *(
        "pezzotta tecla",
        "De Vecchi",
        "devecchi",
        "Nardulli",
        "Fumagalli",
        "Pezzotta",
        "Gatti",
        "Lupo",
        "uno due " * 7,
    ),
]


def test_terms_come_out_unless_they_may_identify_somebody():
    columns = {
        "id": "k7712x",
        "CognomeMadre": "BRAMBATI",
        "medico curante": "De Vecchi",
        "commento": "chiamare Tecla Pezzotta o GATTI MARIO",
        "tipo paziente": "Acido",
        "nome farmaco": "Ramipril",
        "diagnosi ingresso": "Fibrillazione Atriale",
        "nota": "Vista la signora Nardulli. Dott. Ugolotti Bisoprololo 5 mg. Con Anna Lupo.",
    }
    drugs = [{"nome": term} for term in HARMLESS + IDENTIFYING]
    others = [visit("100", medico="Fumagalli"), visit("1ace7f", medico="Bisoprololo")]
    applied([visit("A", columns=columns, farmaci=drugs), *others], "values.jsonl")
    dataset(values="values.jsonl")
    assert rows_of("d.farmaci.csv", "nome", "withheld") == [
        *((term, "") for term in HARMLESS),
        *(("", "nome") for _ in IDENTIFYING),
    ]
    remarks = dictionary(table="farmaci")["nome"]["remarks"]
    assert f"{len(IDENTIFYING)} values held back" in remarks


def test_the_user_names_what_else_to_keep():
    columns = {
        "cognome": "Ferro",
        "eta": "71",
        "peso": "1",
        "nascita": "01/03/1950",
        "cap": "00100",
    }
    drugs = [{"nome": "ferro", "da": "Neri"}]
    applied([visit("A", columns=columns, medico="Neri", peso="70", farmaci=drugs)])
    dataset(*BY_PATIENT)
    assert rows_of("d.csv", "withheld") == [("farmaci",)]
    kept = [f"--keep={name}" for name in ("eta", "peso", "nascita", "cap", "medico", "farmaci.da")]
    dataset(*BY_PATIENT, *kept, "--allow=ferro")
    (row,) = rows_of()
    names = ("eta", "export_peso", "peso", "cap", "medico")
    assert [row[name] for name in names] == ["71", "1", "70", "00100", "Neri"]
    assert rows_of("d.farmaci.csv", "nome", "da") == [("ferro", "Neri")]
    born, seen = (date.fromisoformat(row[name]) for name in ("nascita", "last_date"))
    assert (seen - born, "cognome" in row) == (date(2021, 3, 1) - date(1950, 3, 1), False)


def test_all_of_a_patients_dates_move_together_with_or_without_by():
    drugs = [{"nome": "asa", "dal": "01/03/2021"}]
    visits = [visit(f"p{at // 2}", esordio="01/03/2021", farmaci=drugs) for at in range(60)]
    applied(visits)
    dataset(*BY_PATIENT)
    days = dict(rows_of("d.csv", "paziente", "esordio"))
    assert dict(rows_of("d.csv", "paziente", "first_date")) == days
    assert dict(rows_of("d.farmaci.csv", "paziente", "dal")) == days
    shifts = {(date(2021, 3, 1) - date.fromisoformat(day)).days for day in days.values()}
    assert (len(shifts) > 10, min(shifts) >= 1, max(shifts) <= 365) == (True, True, True)
    dataset()
    assert sorted(rows_of("d.csv", "patient", "esordio")) == sorted([*days.items()] * 2)


def test_pseudonyms_last_between_exports_and_give_the_order():
    applied([visit(f"{number:03}", fe=str(number)) for number in range(30)])
    assert "Made a new key" in dataset(*BY_PATIENT)
    first = rows_of("d.csv", "paziente", "fe", "last_date")
    assert first == sorted(first)
    assert [int(row[1]) for row in first] != list(range(30))
    applied([visit(number, fe=str(number)) for number in reversed(range(30))], "v.xlsx")
    assert "Made a new key" not in dataset(*BY_PATIENT, values="v.xlsx")
    assert rows_of("d.csv", "paziente", "fe", "last_date") == first
    assert owner_only(KEY, KEY.parent)
    KEY.unlink()
    dataset(*BY_PATIENT, values="v.xlsx")
    assert not {row[:1] for row in first} & set(rows_of("d.csv", "paziente"))


def test_a_key_of_version_1_always_gives_the_same():
    key = PseudonymKey(bytes(32))
    assert (key.pseudonym("7"), key.shift(key.pseudonym("7")).days) == ("DTMMVFRHLGGXZRFB", -259)


@pytest.mark.parametrize(
    ("text", "said"), [("", "restore that file"), ('{"version": 2}', "upgrade cartella")]
)
def test_a_key_that_cannot_be_read_is_never_replaced(text, said):
    applied([visit("A")])
    dataset()
    KEY.write_text(text)
    with pytest.raises(UserError, match=said):
        dataset()
    assert KEY.read_text() == text


def test_no_dataset_goes_beside_the_key():
    applied([visit("A")])
    with pytest.raises(UserError, match="is beside the key"):
        dataset(out=KEY.with_name("d.csv"))


def test_the_ward_looks_up_a_pseudonym_or_an_id():
    applied([visit("A1", fe="1"), visit("B2", fe="2"), visit("A1")])
    dataset(*BY_PATIENT)
    pseudonym = dict(rows_of("d.csv", "fe", "paziente"))["1"]
    for given in (pseudonym.lower(), "A1"):
        said = in_process("dataset", "values.csv", "--by=paziente", "--look-up", given).output
        assert said == f"{pseudonym} is the paziente in values.csv, row 2, 4.\n"
    with pytest.raises(UserError, match="no row has"):
        in_process("dataset", "values.csv", "--look-up=C3")
    assert in_clear().keys() == {"A1", "B2"}
