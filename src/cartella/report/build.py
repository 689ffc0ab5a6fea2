"""Write the leaderboard's files from the store."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cartella.errors import UserError
from cartella.report.boards import Board, gather
from cartella.report.figures import figures_csv
from cartella.report.page import render_page
from cartella.store import FILE_NAME, open_store
from cartella.study.folder import Study
from cartella.tables.text import write_text


@dataclass(frozen=True)
class Report:
    page: Path
    csv: Path
    boards: list[Board]
    left_out: Counter[str]


def build_report(study: Study) -> Report:
    if not (study.store_dir / FILE_NAME).exists():
        raise UserError("there are no results here yet. In a study, run: pytest benchmarks")
    with open_store(study.store_dir) as store:
        boards, left_out = gather(study, store)
    if not boards:
        why = "".join(f"\n  {reason}" for reason in left_out)
        raise UserError(f"no stored result fits the study now. Run `pytest benchmarks`.{why}")
    report = Report(
        study.out_dir / "leaderboard.html", study.out_dir / "leaderboard.csv", boards, left_out
    )
    write_text(report.page, render_page(study, boards, left_out.total()))
    write_text(report.csv, figures_csv(boards))
    return report
