"""Write a table as an SPSS or a Stata file, with variable and value labels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from cartella.corpus.dataset.variables import DatasetTable, Variable, value_labels
from cartella.errors import UserError
from cartella.study.codebook import Codebook
from cartella.study.options import shell_word
from cartella.study.values import fold

FILE_LABEL = "Pseudonymised dataset, made by cartella"
# Stata 14 is the first to read UTF-8.
STATA_RELEASE = 14
MOST_DECIMALS = 6
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class StatisticsProgram:
    """What one program's files can hold."""

    title: str
    name: re.Pattern[str]
    reserved: re.Pattern[str]
    name_rule: str
    ignores_case: bool
    longest_label: int
    longest_value_label: int
    longest_text: int
    """These three are in bytes."""


SPSS = StatisticsProgram(
    "SPSS",
    re.compile(r"[^\W\d_](?:[\w.$#@]*[\w$#@])?"),
    re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE),
    "a letter and then letters, digits or _, up to 64 bytes, and none of its own words",
    ignores_case=True,
    longest_label=255,
    longest_value_label=120,
    longest_text=32_767,
)
STATA = StatisticsProgram(
    "Stata",
    re.compile(r"(?![0-9])[0-9A-Za-z_À-ÖØ-öø-ž]{1,32}"),
    re.compile(
        "_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_n|_N|_pi|_pred|_rc|_se|_skip"
        "|str[0-9].*|strL|using|with"
    ),
    "a letter and then letters, digits or _, up to 32 in all, and none of its own words",
    ignores_case=False,
    longest_label=80,
    longest_value_label=32_000,
    longest_text=2_000_000,
)
LONGEST_SPSS_NAME, LONGEST_STATA_NAME = 64, 32
PROGRAMS = {".sav": SPSS, ".dta": STATA}


def takes_name(program: StatisticsProgram, name: str) -> bool:
    fits = program is not SPSS or len(name.encode()) <= LONGEST_SPSS_NAME
    return fits and bool(program.name.fullmatch(name)) and not program.reserved.fullmatch(name)


def plain_name(name: str) -> str:
    """A name like this one that both programs take."""
    plain = re.sub("[^0-9A-Za-z]+", "_", name if name.isascii() else fold(name)).strip("_")
    plain = plain[:LONGEST_STATA_NAME].rstrip("_")
    if not all(takes_name(program, plain) for program in PROGRAMS.values()):
        plain = f"v_{plain}"[:LONGEST_STATA_NAME]
    return plain


def check_names(out: Path, program: StatisticsProgram, names: Iterable[tuple[str, str]]) -> None:
    """Refuse, all at once, the names of one table that the program cannot take.

    Each is given as `--rename` knows it, and as it would be written.
    """
    seen, refused, fixes = Counter[str](), [], []
    for given, written in names:
        seen[alike := written.casefold() if program.ignores_case else written] += 1
        if seen[alike] > 1 or not takes_name(program, written):
            refused.append(repr(written))
            better = plain_name(written)
            if seen[better.casefold() if program.ignores_case else better]:
                better = f"{better[: LONGEST_STATA_NAME - 3]}_{len(refused) + 1}"
            seen[better.casefold() if program.ignores_case else better] += 1
            fixes.append(f"--rename {shell_word(f'{given}={better}')}")
    if refused:
        case = " It ignores case." if program.ignores_case else ""
        raise UserError(
            f"{out}: {program.title} cannot take the name {', '.join(refused)}. A name there is "
            f"{program.name_rule}.{case} Rename it, as with: {' '.join(fixes)}"
        )


def write_labelled(
    path: Path, program: StatisticsProgram, table: DatasetTable[Any], codebook: Codebook
) -> None:
    import pandas as pd
    import pyreadstat

    columns, formats, labels = {}, {}, {}
    for variable in table.variables:
        codes = value_labels(variable.field, codebook)
        cells = [variable.cell(source) for source in table.sources]
        cells, dtype, shown = _stored(path, program, variable, cells, codes)
        columns[variable.name] = pd.Series(cells, dtype=dtype)
        if shown:
            formats[variable.name] = shown
        if codes:
            labels[variable.name] = {
                code: _cut(label, program.longest_value_label) for code, label in codes.items()
            }
    options: dict[str, Any] = {
        "file_label": FILE_LABEL,
        "column_labels": [
            _cut(variable.label, program.longest_label) for variable in table.variables
        ],
        "variable_value_labels": labels,
        "variable_format": formats,
    }
    frame = pd.DataFrame(columns, copy=False)
    try:
        if program is STATA:
            pyreadstat.write_dta(frame, path, version=STATA_RELEASE, **options)
            return
        measures = {
            variable.name: "nominal"
            if variable.cell_type is str or variable.name in labels
            else "scale"
            for variable in table.variables
        }
        pyreadstat.write_sav(frame, path, row_compress=True, variable_measure=measures, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        raise UserError(
            f"{path.name}: cannot be written for {program.title}. Check the disk's space, or "
            "write .xlsx or .csv instead."
        ) from None


def _stored(
    path: Path,
    program: StatisticsProgram,
    variable: Variable[Any],
    cells: list[Any],
    codes: dict[int, str],
) -> tuple[list[Any], str, str]:
    """A column as the file stores it: its cells, their pandas type, and its display format."""
    is_spss = program is SPSS
    if codes:
        numbers = (
            {label: code for code, label in codes.items()} if variable.cell_type is str else {}
        )
        return [numbers.get(cell, cell) for cell in cells], "Int32", "F10.0" if is_spss else ""
    if variable.cell_type is str:
        texts = [(cell or "").replace("\0", "\ufffd") for cell in cells]
        if max(map(len, map(str.encode, texts)), default=0) > program.longest_text:
            raise UserError(
                f"{path.name}: {variable.name} has a text over {program.longest_text:,} bytes, "
                f"which {program.title} cannot hold. Do not --keep it, or write .csv."
            )
        return texts, "string", ""
    # Dates go as the numbers that each program counts, since a column of none has no type to show.
    if variable.cell_type is date:
        epoch, unit = (date(1582, 10, 14), SECONDS_A_DAY) if is_spss else (date(1960, 1, 1), 1)
        counts = [cell and (cell - epoch).days * unit for cell in cells]
        return counts, "float64", "EDATE10" if is_spss else "%td"
    exponents = (Decimal(str(cell)).as_tuple().exponent for cell in set(cells) - {None})
    places = min(max([0, *(-int(exponent) for exponent in exponents)]), MOST_DECIMALS)
    floats = [cell if cell is None else float(cell) for cell in cells]
    return floats, "float64", f"F{10 + places}.{places}" if is_spss else ""


def _cut(label: str, most_bytes: int) -> str:
    """The label on one line, cut between characters. The dictionary has all of it."""
    return " ".join(label.split()).encode()[:most_bytes].decode(errors="ignore")
