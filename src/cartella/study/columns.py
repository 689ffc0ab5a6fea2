"""Find the note's column in a user's table, and name our own columns beside theirs."""

from collections.abc import Iterable

from cartella.errors import UserError
from cartella.tables.cells import name_key
from cartella.tables.table import Table

ID = "id"
TEXT_NAMES = ("text", "note", "nota", "testo", "anamnesi")
PATIENT_NAMES = ("group", "patient", "patient_id", "paziente", "id_paziente")
# Goes before the name of a column that we add, where the user's table has one of that name.
PREFIX = "cartella_"


def text_column(table: Table, fix: str) -> int:
    """`fix` tells how to choose, where it is not plain."""
    found = table.find(TEXT_NAMES)
    # In our own format, that key is the note whatever else a row holds.
    if table.kind == "json" and "text" in table.columns:
        return table.columns.index("text")
    if len(found) == 1:
        return found[0]
    if found:
        names = " or ".join(table.columns[at] for at in found)
        raise UserError(f"{table.path}: the note could be in {names}. {fix} {table.listing}")
    raise UserError(
        f"{table.path}: has no column called {', '.join(TEXT_NAMES[:-1])} or {TEXT_NAMES[-1]}. "
        f"{fix} {table.listing}"
    )


def patient_column(table: Table, named: str | None) -> int | None:
    if not named:
        return next((at for name in PATIENT_NAMES for at in table.find([name])), None)
    if (at := table.column(named)) is None:
        raise UserError(
            f"{table.path}: has no column {named!r}, which --group-column names. {table.listing}"
        )
    return at


def added_name(name: str, taken: Iterable[str]) -> str:
    keys = set(map(name_key, taken))
    while name_key(name) in keys:
        name = PREFIX + name
    return name


def added_column(table: Table, name: str) -> int | None:
    """The column that was last added under this name, or else the user's own."""
    while table.find([PREFIX + name]):
        name = PREFIX + name
    return table.column(name)
