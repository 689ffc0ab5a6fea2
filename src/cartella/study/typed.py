"""A field's value as a table's typed cell, and back."""

import re
from datetime import date
from decimal import Decimal

from cartella.study.codebook import Codebook
from cartella.study.values import NUMBER, date_text, normalise
from cartella.tables.cells import Cell, as_text

TIME_OF_DAY = re.compile(r"(?<=[0-9])[ T][0-9]{1,2}(:[0-9]{2}){1,2}([.,][0-9]+)?$")
CELL_TYPES: dict[str, type] = {"number": Decimal, "integer": int, "date": date}


def cell_type(codebook: Codebook, name: str) -> type:
    return CELL_TYPES.get(codebook.fields[name].type, str)


def typed(codebook: Codebook, name: str, value: str) -> Decimal | int | date | str | None:
    """Numbers are in the field's unit. None if it is empty, or cannot be read as its type."""
    if not value or cell_type(codebook, name) is str:
        return value or None
    normal = normalise(codebook, name, value)
    if not isinstance(normal, Decimal | date):
        return None
    if isinstance(normal, Decimal) and cell_type(codebook, name) is int:
        return int(normal)
    return normal


def padded(number: Decimal, decimals: int | None) -> str | None:
    """With that many decimals, unless it would be rounded."""
    text = None if decimals is None else f"{number:.{decimals}f}"
    return text if text and Decimal(text) == number else None


def untyped(codebook: Codebook, name: str, cell: Cell, decimals: int | None) -> str:
    """Undo what a spreadsheet does to a value's form: `7,28`, `3` for `03`, `3.3` for `3.300`."""
    field, language = codebook.fields[name], codebook.language
    if isinstance(cell, bool) and field.type == "condition":
        return (language.yes if cell else language.no)[0]
    if isinstance(cell, date):
        return date_text(cell)
    text = as_text(cell).strip()
    if field.type == "date":
        text = TIME_OF_DAY.sub("", text)
    normal = normalise(codebook, name, text) if text else None
    if isinstance(normal, date):
        return date_text(normal)
    if isinstance(normal, Decimal) and NUMBER.fullmatch(text):
        return padded(normal, decimals) or text.replace(",", ".")
    return str(normal) if normal and field.type == "code" and field.values else text
