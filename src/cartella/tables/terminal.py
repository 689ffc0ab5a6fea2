"""Lay out a table as lines of text."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table


def table_lines(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Never folded to the terminal's width: a cut-off figure is a wrong one."""
    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(width=1000, color_system=None, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]
