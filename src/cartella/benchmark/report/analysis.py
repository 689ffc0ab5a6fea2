"""A board's analysis: its tables, averages and figures, and their files for a paper."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter

from cartella.benchmark.memos import Memo
from cartella.benchmark.report.boards import Board, RankedRow
from cartella.benchmark.report.table import DIFFERENCE, SECONDS, Line, PaperTable
from cartella.benchmark.report.tasks import REPORTING
from cartella.files.pages.svg import SvgFigure
from cartella.scoring.grader import GRADES_VERSION
from cartella.scoring.statistics.bootstrap import Blend, BootstrapDraws, Ratio, ratio
from cartella.scoring.statistics.paired import p_text
from cartella.study.roster import UNLISTED

ENDINGS = ("csv", "tex", "svg")
BEST_SHOWN = 10
SIZE_CLASSES = ["tiny", "small", "medium", "large"]
REPEATED = re.compile(r"(?:(double|triple)_)?(.*)")
MOST_BLOCKS = 3
PARETO = "pareto-front"
DRAWINGS, TABLES = TypeAdapter(dict[str, SvgFigure | None]), TypeAdapter(list[PaperTable])
Attributes = Mapping[str, str]
"""What a row can be grouped by: its model, prompt, family and so on."""
Block = tuple[list[Line], str]
"""Lines that can be compared, and what they were all averaged over."""
Unit = TypeVar("Unit", bound=Hashable)


@dataclass(frozen=True)
class PaperExhibit:
    """A table with its figure, if it has one, and the name that their files share."""

    name: str
    table: PaperTable
    drawing: SvgFigure | None

    @property
    def files(self) -> list[str]:
        return [f"{self.name}.{ending}" for ending in ENDINGS if ending != "svg" or self.drawing]


@dataclass(frozen=True)
class ReportChapter:
    board: Board
    scatter: SvgFigure | None
    exhibits: list[PaperExhibit]


def build_chapter(board: Board) -> ReportChapter:
    tables = _tables(board)
    # A chart compares configurations.
    drawings = _drawings(board, tables) if len(board.ranked) > 1 else {}
    exhibits = [
        PaperExhibit(f"{board.slug}--{table.key}", table, drawings.get(table.key))
        for table in tables
    ]
    return ReportChapter(board, drawings.get(PARETO), exhibits)


def _drawings(board: Board, tables: list[PaperTable]) -> dict[str, SvgFigure | None]:
    """Each table's figure, by the table's key."""

    def draw() -> dict[str, SvgFigure | None]:
        from cartella.benchmark.report.chart import interval_chart, quality_against_time

        drawings = {table.key: interval_chart(board, table) for table in tables}
        return drawings | {PARETO: quality_against_time(board)}

    points = [
        (_line(board, row), row.rank, row.result.setup and row.result.setup.family)
        for row in board.rows
    ]
    shown = repr([tables, points, board.scorecard.at_least])
    return Memo(board.evaluation.store, f"figures {board.slug}", DRAWINGS, shown).or_else(draw)


def paper_texts(chapters: list[ReportChapter]) -> dict[str, str]:
    """The text of each file for a paper, by the file's name."""
    texts = {}
    for chapter in chapters:
        about = f"{chapter.board.scope.task.kind.heading}, {chapter.board.title}"
        if chapter.board.synthetic:
            about += ", synthetic"
        for exhibit in chapter.exhibits:
            texts[f"{exhibit.name}.csv"] = exhibit.table.as_csv()
            texts[f"{exhibit.name}.tex"] = exhibit.table.as_latex(exhibit.name, about)
            if exhibit.drawing:
                texts[f"{exhibit.name}.svg"] = exhibit.drawing.svg
    return texts


def paper_files(folder: Path) -> list[Path]:
    """An earlier report's files, to be deleted so that no outdated table ends up in a paper."""
    return [path for ending in ENDINGS for path in sorted(folder.glob(f"*--*.{ending}"))]


def _tables(board: Board) -> list[PaperTable]:
    task, tables = board.scope.task, [_top_table(board)]
    if task.kind.checked:
        tables.append(_as_applied_table(board))
    tables += [_pareto_table(board), *BoardAverages(board).tables(), *_noise_tables(board)]
    tables += [*REPORTING[task].tables(board), *board.annotators.tables]
    return [table for table in tables if table.lines]


def _line(board: Board, row: RankedRow) -> Line:
    result, is_top = row.result, row.rank == 1
    others = board.shown_metrics[1:]
    return {
        "model": result.model,
        "prompt": result.prompt,
        board.evaluation.headline: row.headline,
        DIFFERENCE: None if is_top else row.against_best.difference,
        "p": "" if is_top else p_text(row.against_best.p),
        "against top": row.mark,
        **{name: result.grades.estimates.get(name) for name in others},
        SECONDS: result.timing.per_note if row.timed_alike else None,
    }


def _top_table(board: Board) -> PaperTable:
    groups = [board.ranked[:BEST_SHOWN], [row for row in board.rows if not row.rank]]
    return PaperTable(
        "best",
        "The top configurations",
        f"The first {len(groups[0])} of {len(board.ranked)}, and the baselines, with 95% "
        f"intervals. The difference is from the top row, paired by note; "
        f"p is corrected for {board.comparisons} comparisons, and the intervals are not.",
        [[_line(board, row) for row in group] for group in groups],
        labels=("model", "prompt"),
    )


def _as_applied_table(board: Board) -> PaperTable:
    """The best as applied, then the other rows of `grounded` and `quoted`, then the rules."""
    rows = sorted(board.against_rules, key=lambda row: -(row.applied.value or 0))
    grounded = [row for row in rows[BEST_SHOWN:] if row.result.prompt in ("grounded", "quoted")]
    evaluation = board.evaluation

    def line(row: RankedRow) -> Line:
        pair, estimates = board.against_rules.get(row), row.result.grades.estimates
        audited = {name: estimates[name] for name in evaluation.audited[1:]}
        return {
            "model": row.result.model,
            "prompt": row.result.prompt,
            evaluation.headline: row.headline,
            evaluation.applied: row.applied,
            DIFFERENCE: pair.difference if pair else None,
            "p": p_text(pair.p) if pair and pair.p is not None else "",
            **{name: None if score.value is None else score for name, score in audited.items()},
        }

    groups = [rows[:BEST_SHOWN] + grounded, [board.rules]]
    return PaperTable(
        "as-applied",
        "As given and as applied",
        "As applied, what the note does not support is withheld. The difference is from the "
        "rules, as applied and paired by note; p is not corrected.",
        [[line(row) for row in group] for group in groups if group],
    )


def _pareto_table(board: Board) -> PaperTable:
    return PaperTable(
        PARETO,
        "The quality and time Pareto front",
        "The configurations that no other matches in both score and time, quickest first, by "
        "observed values." + (f" Timed on {board.hardware}." if board.hardware else ""),
        [[_line(board, row) for row in board.front]],
    )


def _noise_tables(board: Board) -> Iterator[PaperTable]:
    repeats, headline = board.scope.repeats, board.evaluation.headline
    if repeats == 1:
        return
    lines: list[Line] = []
    for row in board.complete:
        counts = np.array(row.result.grades.counts[headline]).reshape(repeats, board.notes, 2)
        runs = np.nan_to_num(ratio(*counts.sum(axis=1).T))
        lines.append(
            {
                "model": row.result.model,
                "prompt": row.result.prompt,
                headline: row.headline,
                "lowest run": float(runs.min()),
                "highest run": float(runs.max()),
                "standard deviation": float(runs.std(ddof=1)),
                "notes that varied": int(np.any(counts != counts[0], axis=(0, 2)).sum()),
            }
        )
    caption = (
        f"{headline} in each of {repeats} runs over the same {board.notes} notes, with another "
        f"seed each time and {board.scope.sampling} sampling."
    )
    yield PaperTable("noise", "Run-to-run noise", caption, [lines])


def _by_size_class(attributes: Attributes) -> tuple[float, ...]:
    name = attributes["size class"]
    return (SIZE_CLASSES.index(name) if name in SIZE_CLASSES else len(SIZE_CLASSES),)


def _by_model_size(attributes: Attributes) -> tuple[float, ...]:
    count = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MB])", attributes["parameters"].upper())
    millions = float(count[1]) * {"M": 1, "B": 1000}[count[2]] if count else 0
    return *_by_size_class(attributes), millions


def _by_repetition(attributes: Attributes) -> tuple[float, ...]:
    return (["single", "double", "triple"].index(attributes["repetition"]),)


@dataclass(frozen=True)
class AverageGrouping:
    """One table of averages: what it compares, and what it averages over."""

    key: str
    title: str
    level: str
    """What is compared."""
    over: tuple[str, ...]
    """What is held equal, and averaged over."""
    within: str = ""
    """What the table is split by, if anything."""
    order: Callable[[Attributes], tuple[float, ...]] | None = None
    """By default the best comes first. The difference is always from the first."""


GROUPINGS = [
    AverageGrouping("by-prompt", "By prompt", "prompt", ("model",)),
    AverageGrouping(
        "by-prompt-and-size", "By prompt, in each size class", "prompt", ("model",), "size class"
    ),
    AverageGrouping(
        "by-size", "By size class", "size class", ("family", "prompt"), order=_by_size_class
    ),
    AverageGrouping(
        "gain", "The gain from small to large", "model", ("prompt",), "family", _by_model_size
    ),
    AverageGrouping(
        "by-family", "By family, in each size class", "family", ("prompt",), "size class"
    ),
    AverageGrouping(
        "repetition", "Prompt repetition", "repetition", ("model",), "base prompt", _by_repetition
    ),
    AverageGrouping("by-model", "By model, with response times", "model", ("prompt",)),
]


class BoardAverages:
    """Builds a board's tables of averages. It refers to each row by its position."""

    def __init__(self, board: Board) -> None:
        self._evaluation, self._metrics = board.evaluation, board.shown_metrics
        self._name = f"averages {board.slug}"
        # The lost notes of an incomplete row say nothing of its model, so it counts as a hole.
        self._rows = [row for row in board.complete if row.result.prompted]
        self._attributes = [self._attributes_of(row) for row in self._rows]

    def _attributes_of(self, row: RankedRow) -> Attributes:
        result, setup = row.result, row.result.setup
        repeated = REPEATED.fullmatch(result.prompt)
        assert setup
        assert repeated
        listed = {model.id: model.parameters for model in self._evaluation.study.roster.models}
        return {
            "model": result.model,
            "prompt": result.prompt,
            "family": setup.family,
            "size class": setup.size_class,
            "parameters": listed.get(result.model) or setup.installed.parameters,
            "repetition": repeated[1] or "single",
            "base prompt": repeated[2],
        }

    @cached_property
    def _counts(self) -> dict[str, list[list[Ratio]]]:
        results = [row.result for row in self._rows]
        counts = {
            name: [result.grades.counts[name] for result in results]
            for name in self._metrics
            if all(name in result.grades.counts for result in results)
        }
        counts[SECONDS] = [result.timing.counts for result in results]
        return counts

    @cached_property
    def _draws(self) -> dict[str, BootstrapDraws]:
        sums = self._evaluation.sums
        return {name: BootstrapDraws(sums(counts)) for name, counts in self._counts.items()}

    def tables(self) -> list[PaperTable]:
        evaluation, timed_alike = self._evaluation, [row.timed_alike for row in self._rows]
        inputs = self._counts, self._attributes, timed_alike, evaluation.grader.clusters
        memo = Memo(evaluation.store, self._name, TABLES, GRADES_VERSION, *inputs)
        return memo.or_else(lambda: list(self._work_out()))

    def _work_out(self) -> Iterator[PaperTable]:
        for grouping in GROUPINGS:
            keys = grouping.level, grouping.within, *grouping.over
            usable = [
                at
                for at, attributes in enumerate(self._attributes)
                if UNLISTED not in map(attributes.get, keys)
            ]
            if grouping.within == "size class":
                usable.sort(key=lambda at: _by_size_class(self._attributes[at]))
            parts = defaultdict(list)
            for at in usable:
                parts[self._attributes[at].get(grouping.within, "")].append(at)
            if grouping.key == "by-prompt-and-size" and len(parts) < 2:
                continue
            blocks = [block for part in parts.items() for block in self._blocks(grouping, *part)]
            if blocks:
                yield self._table(grouping, blocks)

    def _table(self, grouping: AverageGrouping, blocks: list[Block]) -> PaperTable:
        groups: list[list[Line]] = []
        by_basis = defaultdict(list)
        for number, (lines, basis) in enumerate(blocks, start=1):
            groups.append([{"block": number, **line} for line in lines])
            by_basis[basis].append(str(number))
        names = " and ".join(grouping.over)
        over = f"{names}s" if len(grouping.over) == 1 else f"pairs of {names}"
        caption = (
            f"Means with 95% intervals. Within a block, every line averages the same "
            f"{over}, and {DIFFERENCE} is the paired difference in "
            f"{self._evaluation.headline} from the block's first line."
        )
        notes = [
            f"Block{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}: averaged over {basis}."
            for basis, numbers in by_basis.items()
        ]
        labels = tuple(filter(None, [grouping.within, grouping.level]))
        return PaperTable(grouping.key, grouping.title, caption, groups, notes, labels)

    def _blocks(self, grouping: AverageGrouping, part: str, rows: list[int]) -> Iterator[Block]:
        cells: defaultdict[str, dict[tuple[str, ...], list[int]]] = defaultdict(dict)
        for at in rows:
            attributes = self._attributes[at]
            unit = tuple(attributes[name] for name in grouping.over)
            cells[attributes[grouping.level]].setdefault(unit, []).append(at)
        for levels, units in complete_blocks({level: ran.keys() for level, ran in cells.items()}):
            blends = {
                level: _blend([cells[level][unit] for unit in sorted(units)]) for level in levels
            }
            ordered = sorted(blends.items(), key=lambda pair: self._sort_key(grouping, pair[1]))
            first = ordered[0][1]
            lines = [
                ({grouping.within: part} if grouping.within else {})
                | {grouping.level: level}
                | self._figures(blend, None if blend is first else first)
                for level, blend in ordered
            ]
            names = (", ".join(sorted(set(side))) for side in zip(*units, strict=True))
            yield lines, " with ".join(names)

    def _sort_key(self, grouping: AverageGrouping, blend: Blend) -> tuple[float, ...]:
        if grouping.order:
            return grouping.order(self._attributes[next(iter(blend))])
        return (-fmean([self._rows[at].headline.value or 0 for at in blend], list(blend.values())),)

    def _figures(self, blend: Blend, first: Blend | None) -> Line:
        headline, draws = self._evaluation.headline, self._draws
        scores = {name: column.score(blend) for name, column in draws.items() if name != SECONDS}
        timed = all(self._rows[at].timed_alike for at in blend)
        return {
            headline: scores.pop(headline),
            DIFFERENCE: draws[headline].difference(first, blend) if first else None,
            **scores,
            SECONDS: draws[SECONDS].mean(blend) if timed else None,
        }


def _blend(units: list[list[int]]) -> Blend:
    """Weigh each unit the same, however many models of one family and size it holds."""
    return {at: 1 / len(units) / len(unit) for unit in units for at in unit}


def complete_blocks(units: Mapping[str, Set[Unit]]) -> list[tuple[list[str], frozenset[Unit]]]:
    """Find the blocks of a grid with holes in which every level was run on every unit.

    A level is what is compared, such as a prompt, and a unit what it was run on, such as a model.
    The largest block comes first. A later one is kept only if it compares a new pair of levels.
    """
    sets = list(map(frozenset, units.values()))
    shared = {first & other for first, other in combinations(sets, 2)}
    if len(sets) > 1:
        shared.add(frozenset.intersection(*sets))
    blocks = [([name for name in units if common <= units[name]], common) for common in shared]
    blocks.sort(key=lambda block: (-len(block[0]) * len(block[1]), -len(block[0]), block[0]))
    kept: list[tuple[list[str], frozenset[Unit]]] = []
    compared: set[tuple[str, str]] = set()
    for levels, common in blocks:
        pairs = set(combinations(levels, 2))
        if common and not pairs <= compared:
            kept.append((levels, common))
            compared |= pairs
    return kept[:MOST_BLOCKS]
