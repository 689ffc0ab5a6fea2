"""A workbook's cells are spelt as XlsxWriter spells them, and read as any program stores them."""

import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
import xlsxwriter
from sheets import write_xlsx

from cartella.errors import UserError
from cartella.files.tables import xlsx_cells
from cartella.files.tables.reading import read_table
from cartella.files.tables.table import HeaderColumns, width
from cartella.files.tables.writing import write_table

SHEET = "xl/worksheets/sheet1.xml"
FORMATS = {
    date(1900, 3, 1): "dd/mm/yyyy",
    datetime.fromisoformat("2019-04-03 07:05:09"): "dd/mm/yyyy hh:mm:ss",
    time(23, 59, 1): "hh:mm:ss",
    timedelta(days=70, minutes=1): "[h]:mm:ss",
}
CELLS = [
    *((cell, None) for cell in (1, 1.0, True, "1", -0.1, 1e-20, 10**15 - 1)),
    *((text, None) for text in (" a\nb ", "<a> & è", "=1+1", "\x1b_x0041_")),
    (Decimal("3.3"), "0.0"),
    (Decimal("3.300"), "0.000"),
    *FORMATS.items(),
]


def part(path, name):
    with zipfile.ZipFile(path) as archive:
        return archive.read(name).decode()


def rows_of(path):
    return read_table(path, HeaderColumns(["text"])).rows


def test_cells_are_spelt_as_the_library_spells_them_and_read_back(tmp_path):
    write_table(ours := tmp_path / "ours.xlsx", ["text"], [[cell] for cell, _ in CELLS])
    options = {"constant_memory": True, "strings_to_formulas": False}
    with xlsxwriter.Workbook(theirs := tmp_path / "theirs.xlsx", options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "text", workbook.add_format({"bold": True}))
        for row, (cell, pattern) in enumerate(CELLS, start=1):
            style = pattern and workbook.add_format({"num_format": pattern})
            sheet.write(row, 0, float(cell) if isinstance(cell, Decimal) else cell, style)
    for sought in ("<sheetData>.*</sheetData>", "<dimension .*?>"):
        written, wanted = (re.search(sought, part(path, SHEET), re.S)[0] for path in (ours, theirs))
        assert written == wanted
    assert part(ours, "xl/styles.xml") == part(theirs, "xl/styles.xml")
    assert rows_of(ours) == [[cell] for cell, _ in CELLS]


def stored(tmp_path, rows):
    """A workbook with a header of three columns, and these rows of XML under it."""
    plain = write_xlsx(tmp_path / "plain.xlsx", [["text", "b", "c"]])
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, part(plain, name).replace("</sheetData>", f"{rows}</sheetData>"))
    return tmp_path / "a.xlsx"


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ("<row><c><v>1</v></c><c/><c><v>2.5</v></c></row>", [[1, None, 2.5]]),
        ('<row r="9"><c r="C9"><v>3</v></c><c r="A9"><v>1E2</v></c></row>', [[100, None, 3]]),
        ('<row><c t="e"><v>#N/A</v></c><c t="b"><v>0</v></c></row>', [["#N/A", False]]),
        ('<row><c t="d"><v>2019-04-03T00:00:00</v></c></row>', [[date(2019, 4, 3)]]),
        (
            '<row><c t="inlineStr"><is><r><t>no </t></r><r><rPr><b/></rPr><t>diabete</t></r>'
            "<rPh><t>how it is said</t></rPh></is></c></row>",
            [["no diabete"]],
        ),
        (
            '<row><c r="A2"><f t="shared" si="0" ref="A2:A3">B2</f></c></row>'
            '<row><c r="A3"><f t="shared" si="0"/><v/></c></row>',
            [["=B2"], ["=B3"]],
        ),
        ('<row><c t="str"><f>B2</f><v>ps</v></c><c><f>1-1</f><v>0</v></c></row>', [["ps", 0]]),
    ],
)
def test_cells_are_read_however_they_are_stored(tmp_path, monkeypatch, rows, wanted):
    monkeypatch.setattr(xlsx_cells, "BYTES_AT_ONCE", 7)
    assert [row[: width(row)] for row in rows_of(stored(tmp_path, rows))] == wanted


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('<row r="3"><c><v>1</v></c></row><row r="2"><c><v>1</v></c></row>', "not a whole XLSX"),
        ("<row><c><v>1</v></c>", "not a whole XLSX"),
        ('<row r="999999999999"><c><v>1</v></c></row>', "over the limit"),
    ],
)
def test_a_damaged_sheet_is_refused(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        rows_of(stored(tmp_path, rows))


def test_dates_of_a_mac_count_from_1904(tmp_path):
    options = {"date_1904": True, "default_date_format": "dd/mm/yy"}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["text", date(2019, 4, 3)])
    assert rows_of(tmp_path / "a.xlsx") == [[date(2019, 4, 3)]]
