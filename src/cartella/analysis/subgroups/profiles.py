"""Divide the notes into subgroups by their values, and profile each subgroup."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cartella.analysis.run import AnalysisRun, ShowProgress, field_named, read_values
from cartella.analysis.subgroups.mixture import (
    MISSING,
    MOST_CLASSES,
    Codes,
    MixtureFit,
    choose_mixture,
)
from cartella.errors import UserError
from cartella.files.tables.cells import Cell
from cartella.files.terminal import table_lines
from cartella.files.wording import counted
from cartella.scoring.statistics.bootstrap import Floats
from cartella.study.codebook import Codebook

Mask = NDArray[np.bool_]

# Where a number is cut into levels, by how many notes fill it. More notes afford finer tails.
CUTS = {
    0: (0.5,),
    100: (1 / 3, 2 / 3),
    500: (0.1, 1 / 3, 2 / 3, 0.9),
    2000: (0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97),
}
MOST_LEVELS = 15
# A difference is named only if this many notes on each side fill the field.
LEAST_COMPARED = 5
LEAST_NOTES, LEAST_FILLED = 30, 10
# One value says nothing of how values go together.
LEAST_VALUES = 2
FAILED, EMPTY = "not_extracted", "empty_note"
LEAST_PROBABILITY = 0.7
LEAST_EFFECT = 0.2
CONTRASTS_NAMED = 3
PLACED, UNCLEAR, FEW, NO_GROUPS = "ok", "unclear", "too_few_values", "no_subgroups"


@dataclass(frozen=True)
class FieldSummary:
    """A field's quartiles or shares, among the notes that fill it."""

    filled: int
    quartiles: tuple[float, ...] = ()
    shares: Sequence[tuple[str, float]] = ()


@dataclass(frozen=True)
class FieldContrast:
    """How a field differs between a subgroup and the others: medians, or one level's shares."""

    field: str
    effect: float
    """From -1 to 1: Cliff's delta for a number, and the difference in share for a level."""
    inside: float
    outside: float
    level: str | None = None

    @property
    def direction(self) -> str:
        return "higher" if self.effect > 0 else "lower"


def _mid_ranks(numbers: Floats) -> Floats:
    """As SciPy's `rankdata`, whose import would double the time of a small file."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2).astype(np.float64)[places]


@dataclass(frozen=True, repr=False)
class FieldColumn:
    """One field's values over the distinct notes."""

    name: str
    unit: str
    cells: Floats
    """The number, or the index in `labels`. NaN where it is empty."""
    labels: list[str] | None

    @property
    def filled(self) -> Mask:
        return np.isfinite(self.cells)

    @cached_property
    def _decimals(self) -> int:
        known = self.cells[self.filled]
        return next((count for count in range(4) if np.allclose(known, known.round(count))), 4)

    def format_number(self, number: float) -> str:
        """Format a number with the field's decimals. A median of whole numbers may need one."""
        return f"{number:.{self._decimals}f}" if self._decimals else f"{number:.10g}"

    def codes(self, among: Mask) -> Codes:
        """The level of each of these notes, for the mixture. Numbers are cut at quantiles."""
        cells = self.cells[among]
        known = cells[filled := np.isfinite(cells)]
        if self.labels is None:
            cuts = CUTS[max(least for least in CUTS if len(known) >= least)]
            # By mid-rank, so that equal values share a level.
            levels = np.searchsorted(cuts, (_mid_ranks(known) - 0.5) / len(known))
        else:
            levels = np.minimum(known, MOST_LEVELS - 1).astype(int)
        codes = np.full(len(cells), MISSING)
        codes[filled] = np.unique(levels, return_inverse=True)[1]
        return codes

    def _shares(self, known: Floats) -> Floats:
        return np.bincount(known.astype(int), minlength=len(self.labels or ())) / len(known)

    def summary(self, among: Mask) -> FieldSummary:
        if not len(known := self.cells[among & self.filled]):
            return FieldSummary(0)
        if self.labels is None:
            return FieldSummary(len(known), tuple(np.quantile(known, [0.25, 0.5, 0.75]).tolist()))
        pairs = zip(self.labels, self._shares(known).tolist(), strict=True)
        return FieldSummary(len(known), shares=[(label, share) for label, share in pairs if share])

    def contrast(self, group: Mask, rest: Mask) -> FieldContrast | None:
        inside, outside = self.cells[group & self.filled], self.cells[rest & self.filled]
        if min(len(inside), len(outside)) < LEAST_COMPARED:
            return None
        if self.labels is None:
            ranks = _mid_ranks(np.concatenate([inside, outside]))[: len(inside)]
            delta = 2 * (ranks.mean() - (len(inside) + 1) / 2) / len(outside) - 1
            medians = float(np.median(inside)), float(np.median(outside))
            return FieldContrast(self.name, delta, *medians)
        inside, outside = self._shares(inside), self._shares(outside)
        at = int(np.argmax(inside - outside))
        gap = inside[at] - outside[at]
        return FieldContrast(self.name, gap, inside[at], outside[at], self.labels[at])


def field_column(codebook: Codebook, name: str, values: list[Hashable | None]) -> FieldColumn:
    field = codebook.fields[name]
    if field.numeric:
        return FieldColumn(name, field.unit, np.array(values, dtype=float), None)
    counts = Counter(value for value in values if value is not None)
    order = sorted(counts, key=lambda value: (-counts[value], str(value)))
    positions: dict[Hashable, int] = {value: at for at, value in enumerate(order)}
    cells = np.array([positions.get(value) for value in values], dtype=float)
    labels = [field.kind.shown(field, value, codebook) for value in order]
    return FieldColumn(name, "", cells, labels)


@dataclass(frozen=True, repr=False)
class SubgroupCohort:
    """The distinct notes to cluster. Copies would pass for evidence of a subgroup."""

    columns: list[FieldColumn]
    usable: Mask
    """Whether each note has enough values."""
    by_row: list[int | str]
    """For each row of the file, the index of its note, or why it has none."""
    remarks: list[str]


def read_cohort(run: AnalysisRun, fields: list[str], show: ShowProgress) -> SubgroupCohort:
    codebook = run.domain.codebook
    names = _field_names(codebook, fields)
    values = read_values(run, show)
    keys: list[tuple[str, ...] | str] = []
    for text, row in zip(run.notes.texts, values.rows, strict=True):
        key = FAILED if row is None else (text, *(row.get(name, "") for name in names))
        keys.append(key if text.strip() else EMPTY)
    # Sorted, so that the order of the rows changes nothing.
    notes = sorted({key for key in keys if isinstance(key, tuple)})
    positions = {key: at for at, key in enumerate(notes)}
    candidates = [
        field_column(codebook, name, [values.normal[name].get(key[at]) for key in notes])
        for at, name in enumerate(names, start=1)
    ]
    columns, usable = _drop_sparse(run, candidates)
    remarks, used = list(values.remarks), {column.name for column in columns}
    if empty := keys.count(EMPTY):
        remarks.append(f"Left out, for an empty note: {counted(empty, 'row')}.")
    open_fields = [
        name
        for name, field in codebook.fields.items()
        if field.kind.found_by in ("term", "records")
    ]
    if open_fields and not fields:
        remarks.append(
            f"Left out, as terms and lists have no fixed values: {', '.join(open_fields)}."
        )
    if few := int(np.sum(~usable)):
        count = counted(few, "distinct note")
        remarks.append(f"Left out, for under {LEAST_VALUES} values: {count}.")
    if unused := ", ".join(name for name in names if name not in used):
        remarks.append(f"Left out, for under {LEAST_FILLED} values or no variety: {unused}.")
    by_row = [key if isinstance(key, str) else positions[key] for key in keys]
    return SubgroupCohort(columns, usable, by_row, remarks)


def _field_names(codebook: Codebook, fields: list[str]) -> list[str]:
    named = list(dict.fromkeys(field_named(codebook, name, "--field") for name in fields))
    for name in named:
        field = codebook.fields[name]
        if field.kind.clustered == "never":
            raise UserError(
                f"--field {name}: a {field.type} field cannot be clustered. Leave it out."
            )
    if len(named) == 1:
        raise UserError("--field: subgroups come from how fields go together. Name two or more.")
    names = named or [
        name for name, field in codebook.fields.items() if field.kind.clustered == "by_default"
    ]
    if not names:
        raise UserError(
            "subgroups come from numbers, categories and conditions, and the codebook has none "
            "outside a list. Add some, or check --domain."
        )
    return names


def _drop_sparse(run: AnalysisRun, columns: list[FieldColumn]) -> tuple[list[FieldColumn], Mask]:
    """The usable fields and notes. Dropping either may leave the other with too few values."""
    while True:
        usable = np.sum([column.filled for column in columns], axis=0) >= LEAST_VALUES
        if usable.sum() < LEAST_NOTES:
            raise UserError(
                f"{run.notes.path}: subgroups need {LEAST_NOTES} distinct notes with at least "
                f"{LEAST_VALUES} values each, in fields that vary and that {LEAST_FILLED} notes "
                f"fill. It has {usable.sum()}. Use more notes or fields, or check --domain."
            )
        kept = [column for column in columns if column.filled[usable].sum() >= LEAST_FILLED]
        kept = [column for column in kept if column.codes(usable).max() > 0]
        if len(kept) == len(columns):
            return kept, usable
        columns = kept


@dataclass(frozen=True, repr=False)
class Subgroup:
    number: int
    """From 1, by size. The whole is 0."""
    notes: int
    rows: int
    probability: float
    profile: dict[str, FieldSummary]
    contrasts: dict[str, FieldContrast]
    """What sets it apart, the largest first."""


@dataclass(frozen=True, repr=False)
class SubgroupAnalysis:
    """The subgroups beside the whole cohort, and the BIC of each number of groups tried."""

    cohort: SubgroupCohort
    whole: Subgroup
    groups: list[Subgroup]
    bics: dict[int, float]
    seed: int
    unclear: int
    cells: list[list[Cell]]
    """Each row's subgroup, probability and status."""
    warnings: list[str]


def find_subgroups(
    cohort: SubgroupCohort, wanted: int | None, seed: int, show: ShowProgress
) -> SubgroupAnalysis:
    columns, usable, by_row = cohort.columns, cohort.usable, cohort.by_row
    codes = np.column_stack([column.codes(usable) for column in columns])
    most = len(codes) // LEAST_FILLED
    if wanted and wanted > most:
        raise UserError(f"--groups: {len(codes):,} notes allow {most} at most.")
    fit, bics = choose_mixture(codes, wanted, seed, show)
    numbers, certainty = np.zeros(len(usable), dtype=int), np.zeros(len(usable))
    numbers[usable] = _assign_subgroups(fit)
    certainty[usable] = fit.posterior.max(axis=1)
    unplaced = UNCLEAR if fit.classes > 1 else NO_GROUPS
    statuses = np.select([numbers > 0, usable], [PLACED, unplaced], FEW).tolist()
    rows = np.bincount([at for at in by_row if isinstance(at, int)], minlength=len(usable))

    def group(number: int, members: Mask, rest: Mask) -> Subgroup:
        contrasts = filter(None, (column.contrast(members, rest) for column in columns))
        ranked = sorted(contrasts, key=lambda contrast: -abs(contrast.effect))
        large = {gap.field: gap for gap in ranked if abs(gap.effect) >= LEAST_EFFECT}
        profile = {column.name: column.summary(members) for column in columns}
        sizes = int(members.sum()), int(rows[members].sum())
        return Subgroup(number, *sizes, float(certainty[members].mean()), profile, large)

    whole = group(0, usable, np.zeros_like(usable))
    groups = [
        group(number, numbers == number, (numbers != number) & (numbers > 0))
        for number in range(1, numbers.max() + 1)
    ]
    by_note: list[list[Cell]] = [
        [number or None, round(sure, 3) if status in (PLACED, UNCLEAR) else None, status]
        for number, sure, status in zip(numbers.tolist(), certainty.tolist(), statuses, strict=True)
    ]
    cells: list[list[Cell]] = [
        by_note[at] if isinstance(at, int) else [None, None, at] for at in by_row
    ]
    warnings = list(_warnings(fit, bics, numbers[usable], wanted))
    unclear = statuses.count(UNCLEAR)
    return SubgroupAnalysis(cohort, whole, groups, bics, seed, unclear, cells, warnings)


def _assign_subgroups(fit: MixtureFit) -> Codes:
    """Each note's subgroup, from 1 by size; 0 where its values do not settle that."""
    likeliest = fit.posterior.argmax(axis=1)
    sure = (fit.posterior.max(axis=1) >= LEAST_PROBABILITY) & (fit.classes > 1)
    by_size = np.argsort(-np.bincount(likeliest[sure], minlength=fit.classes), kind="stable")
    return np.where(sure, np.argsort(by_size)[likeliest] + 1, 0)


def _warnings(
    fit: MixtureFit, bics: dict[int, float], placed: Codes, wanted: int | None
) -> Iterator[str]:
    best = min(bics, key=bics.__getitem__)
    if best == 1:
        forced = " Those below exist only because --groups asks for them." if wanted else ""
        yield (
            "The values show no subgroups: one group explains them best. There may be none, or "
            f"too few notes and values to find them.{forced}"
        )
    elif wanted and wanted != best:
        yield f"--groups asks for {wanted}, but {best} explain the values better."
    elif not wanted and best == MOST_CLASSES:
        yield (
            f"The search ends at {MOST_CLASSES} subgroups, and more may fit better. That often "
            "means that the values vary by degrees. Name fewer fields with --field."
        )
    if fit.classes > 1 and (unclear := np.mean(placed == 0)) > 0.25:
        yield f"The subgroups overlap: {unclear:.0%} of the notes fit none of them clearly."
    if fit.classes > 1 and (empty := fit.classes - placed.max()):
        yield f"No note is clearly in {empty} of the {fit.classes} subgroups, which are not shown."


def report_subgroups(run: AnalysisRun, result: SubgroupAnalysis) -> list[str]:
    """Write the table and the page. Returns the terminal's lines, which hold no note or id."""
    total, cohort, rows = result.whole.notes, result.cohort, []
    lines = [*run.notes.remarks, *cohort.remarks]
    lines.append(f"Clustered {total:,} distinct notes on {len(cohort.columns)} fields.")
    for group in result.groups:
        leading = list(group.contrasts.values())[:CONTRASTS_NAMED]
        names = (gap.field if gap.level else f"{gap.field} {gap.direction}" for gap in leading)
        notes = f"{group.notes:,} ({group.notes / total:.0%})"
        rows.append([str(group.number), notes, f"{group.rows:,}", ", ".join(names)])
    if rows:
        lines += ["", *table_lines(["subgroup", "notes", "rows", "set apart by"], rows), ""]
        lines.append(f"In no subgroup clearly: {counted(result.unclear, 'note')}.")
    table = run.write_table(["subgroup", "probability", "status"], result.cells)
    return [*lines, *result.warnings, *table, run.write_page(result)]
