"""`apply` with the rules on a wide workbook, from XLSX to XLSX, against release 0.7.0."""

from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import xlsxwriter
from numpy.random import Generator

from cartella.files.tables.writing import write_table
from speed.export import COLUMNS, invent_export
from speed.timing import CARTELLA, OLD_CARTELLA, at_least, seconds

RUNS, LEAST_RATIO = 3, 2
FURTHER_COLUMNS = [
    *("ricovero", "nascita", "ingresso", "dimissione", "reparto", "medico", "comune", "diagnosi"),
    *("gravidanze", "altezza", "peso", "bmi", "emoglobina", "esenzione", "esito"),
]


def further_cells(random: Generator) -> list[object]:
    """The cells of `FURTHER_COLUMNS` for one row."""
    number = int(random.integers(10**9))
    admitted = datetime.fromisoformat("2015-01-01") + timedelta(minutes=number % 4_000_000)
    height, weight = int(random.normal(164, 7)), round(random.normal(68, 11), 1)
    return [
        f"R{admitted.year}/{number % 10**6:06d}",
        date(1975, 1, 1) + timedelta(number % 9000),
        admitted,
        admitted.date() + timedelta(2 + number % 5),
        ("Ostetricia", "Sala parto", "Day hospital", "Pronto soccorso")[number % 4],
        f"Medico {number % 41}",
        f"Comune {number % 311}",
        f"6{number % 79:02d}.{number % 7}1",
        1 + number % 3,
        height,
        weight,
        round(weight / (height / 100) ** 2, 2),
        round(random.normal(11.8, 1.2), 1),
        "M50" if number % 11 < 7 else None,
        ("dimessa", "trasferita", "dimissione volontaria")[number % 13 // 6],
    ]


def _save_as_excel(path: Path, columns: list[str], rows: list[list[object]]) -> None:
    """Excel keeps each text once, in a list of its own. Many exports put it in the cell."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([columns, *rows]):
            sheet.write_row(at, 0, row)


def _apply(cartella: list[Path], notes: Path) -> float:
    """In a new folder, since a run is compared with an earlier one that it finds."""
    call = [*cartella, "apply", "extraction", notes, "-o", "out.xlsx", "--model=rules"]
    return seconds(call, Path(mkdtemp(dir=notes.parent)))


def workbook(folder: Path, random: Generator) -> None:
    columns = [*COLUMNS, *FURTHER_COLUMNS]
    rows = [[*row, *further_cells(random)] for row in invent_export(1, random)]
    print(f"{len(rows):,} rows of {len(columns)} columns; medians of {RUNS} runs, in turn")
    for how, save in (("as Excel saves it", _save_as_excel), ("with texts in cells", write_table)):
        save(notes := folder / "export.xlsx", columns, rows)
        times = [(_apply(OLD_CARTELLA, notes), _apply(CARTELLA, notes)) for _ in range(RUNS)]
        old, new = map(median, zip(*times, strict=True))
        ratio = at_least(old / new, LEAST_RATIO, "x")
        print(f"{how}: {new:.1f} s, and {old:.1f} s in 0.7.0: {ratio}")
