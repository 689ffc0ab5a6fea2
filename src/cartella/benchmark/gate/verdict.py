"""The gate's verdict on a whole run, and its text for a terminal, a pull request and JUnit."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.gate.baselines import Baseline, BaselineReference, CaseGate, gated_counts
from cartella.benchmark.options import GridCase
from cartella.benchmark.result import Result
from cartella.benchmark.timing import time_ratios
from cartella.errors import UserError
from cartella.files.outputs import write_report_files
from cartella.files.wording import counted
from cartella.scoring.cells import cell_fields
from cartella.scoring.fields import FieldCounts
from cartella.scoring.free_text import TEXT_F1
from cartella.scoring.statistics import regression
from cartella.scoring.statistics.bootstrap import Estimate, Floats, cluster_sums, estimate_mean
from cartella.scoring.statistics.paired import compare, p_equals, p_text
from cartella.scoring.statistics.regression import BaselineComparison, GateDecision, WorsePool
from cartella.study.gold.selection import clusters

# The name, in a `BaselineComparison`, of the case's own baseline.
OWN_BASELINE = ""
# A test that finds only a drop above this is no safeguard.
LARGEST_USEFUL_DROP = 0.25
VERDICTS = {
    "worse": "significantly worse",
    "worse together": "worse, with the cases that share its change",
    "collapsed": "collapsed",
    "over the limit": "large drop, inconclusive",
}
FAILS_WITHOUT_THE_TEST = {
    "collapsed": "It lost most of its score, so it fails, though these notes are few for the test.",
    "over the limit": "The drop is above the scorecard's max_drop, {max_drop:g}, so it fails, "
    "though the test is inconclusive: chance could explain it. More gold notes would settle it.",
}
NOTHING_RAN = (
    "Nothing ran, so nothing was checked. The selection has no case of an installed model."
)
ROWS_NAMED = 20
# Below this, a ratio of times measures the machine's load rather than the prompt.
LEAST_EXTRA_SECONDS = 0.1
# Keeps the Markdown within the size of a pull request's comment.
CHECKS_SHOWN = 25
COLUMNS = ["Case", "Change", "Metric", "Baseline", "Now", "Difference [95%]", "p", "Verdict"]
METHOD = (
    "p is from a one-sided paired permutation test of the case alone, corrected for the tests of "
    "the other cases and of their pools. Changed and new configurations fail at "
    f"{regression.ALPHA_SEVERAL}, or at {regression.ALPHA_CHANGED} if only one moved, and "
    f"unchanged ones, corrected apart, at {regression.ALPHA_UNCHANGED}. The intervals are not "
    "corrected."
)


@dataclass(frozen=True)
class CheckFigures:
    metric: str
    before: float
    after: float
    difference: Estimate
    p: float


@dataclass(frozen=True)
class CaseCheck:
    """The gate's finding on one case. It holds no patient text."""

    cell: GridCase
    verdict: str
    failed: bool
    details: list[str] = field(default_factory=list)
    change: str = ""
    figures: CheckFigures | None = None
    too_few_notes: bool = False
    """Whether it passed, but the test could have missed even a very large drop."""

    @property
    def name(self) -> str:
        return f"{self.cell.model.id}/{self.cell.prompt}"

    @property
    def title(self) -> str:
        return f"{self.cell.task} {self.name}"

    @property
    def notable(self) -> bool:
        return self.failed or self.change != "unchanged" or bool(self.details)


@dataclass(frozen=True)
class GateVerdict:
    checks: list[CaseCheck]
    remarks: list[str] = field(default_factory=list)
    pools: list[WorsePool] = field(default_factory=list)
    """The groups of cases that got worse together."""

    @property
    def failed(self) -> bool:
        return not self.checks or any(check.failed for check in self.checks)


def judge_run(gate: CaseGate, cells: Sequence[GridCase], results: Sequence[Result]) -> GateVerdict:
    store = gate.store
    ran = {(result.scope.task, result.model, result.prompt): result for result in results}
    checks: dict[GridCase, CaseCheck] = {}
    pairs: dict[GridCase, tuple[BaselineReference, Result]] = {}
    for cell in cells:
        if not store.grid.can_run(cell):
            if store.files(cell):
                why = "It has baselines, but its model is not installed or no gold is labelled."
                checks[cell] = CaseCheck(cell, "did not run", True, [why])
            continue
        try:
            reference = store.reference(cell)
        except UserError as error:
            why = store.study.relative(error)
            checks[cell] = CaseCheck(cell, "no usable baseline", True, [why])
            continue
        result = ran.get((cell.task, cell.model.id, cell.prompt))
        if cell in gate.skipped:
            checks[cell] = CaseCheck(cell, "not run again", False, change="unchanged")
        elif result is None:
            why = "Its case was skipped or stopped."
            checks[cell] = CaseCheck(cell, "did not run", True, [why])
        elif result.unanswered:
            lost = f"The server lost {result.unanswered} of {result.answers} notes. Run again."
            checks[cell] = CaseCheck(cell, "incomplete", True, [lost, *result.problems])
        else:
            pairs[cell] = reference, result
    evaluations = store.grid.evaluations
    places = _cluster_places(evaluations.values())
    comparisons = [_comparison(evaluations[cell.task], *pairs[cell], places) for cell in pairs]
    decisions = regression.decide(comparisons)
    for cell, comparison, decision in zip(pairs, comparisons, decisions, strict=True):
        check = _check(evaluations[cell.task], cell, *pairs[cell], comparison, decision)
        checks[cell] = replace(check, details=list(map(store.study.relative, check.details)))
    in_order = [checks[cell] for cell in cells if cell in checks]
    pools = dict.fromkeys(decision.pool for decision in decisions if decision.pool)
    return GateVerdict(in_order, _orphan_remarks(gate, cells), list(pools))


def pool_names(task: str, model: str, prompt: str, *, new: bool) -> list[str]:
    """The changes that a case may share, the widest first: a partial, a model or a prompt."""
    if new:
        return [f"the new {task} prompt {prompt}"]
    return ["this run", task, f"the model {model}", f"the {task} prompt {prompt}"]


def _cluster_places(evaluations: Iterable[Evaluation]) -> dict[str, int]:
    """Each note's cluster, by its id. The tasks share notes, and so must share their swaps."""
    notes = {note.id: note for evaluation in evaluations for note in evaluation.notes}
    return dict(zip(notes, clusters(list(notes.values())), strict=True))


def _comparison(
    evaluation: Evaluation, reference: BaselineReference, result: Result, places: Mapping[str, int]
) -> BaselineComparison:
    answer_places = [places[note.id] for note in evaluation.notes] * evaluation.scope.repeats
    padding = [(0, max(places.values()) - max(answer_places)), (0, 0)]

    def sums(counts: Sequence[tuple[float, float]]) -> Floats:
        return np.pad(cluster_sums([counts], answer_places)[:, 0], padding)

    if reference.new:
        baselines = {rival.prompt: sums(rival.counts) for rival in reference.rivals}
    else:
        baselines = {OWN_BASELINE: sums(reference.baseline.counts)}
    return BaselineComparison(
        baselines,
        sums(gated_counts(evaluation, result)),
        reference.changed,
        pool_names(result.scope.task, result.model, result.prompt, new=reference.new),
        evaluation.grader.scorecard.max_drop,
    )


def _check(
    evaluation: Evaluation,
    cell: GridCase,
    reference: BaselineReference,
    result: Result,
    comparison: BaselineComparison,
    decision: GateDecision,
) -> CaseCheck:
    baseline = reference.baseline
    sums = evaluation.sums([baseline.counts, gated_counts(evaluation, result)])
    [pair] = compare(sums[:, :1], sums[:, 1:])
    after = result.grades.value(evaluation.headline)
    details = [*reference.changes]
    if reference.new:
        details.insert(0, f"A new prompt, held against this model's best, {baseline.prompt}.")
    elif not reference.changed and pair.differing:
        details.append("The requests and the model are the same, yet some scores differ.")
    faults, too_few_notes = [], False
    if decision.outcome != "holds":
        faults.append(VERDICTS[decision.outcome])
        if why := FAILS_WITHOUT_THE_TEST.get(decision.outcome):
            details.append(why.format(max_drop=comparison.max_drop))
        if result.grades.failed > baseline.failed:
            counts = f"{baseline.failed} to {result.grades.failed}"
            details.append(f"Failed notes: {counts} ({result.grades.failure_summary}).")
        details += _worse_fields(evaluation, baseline, result)
        details += _worse_rows(evaluation, baseline, result)
    elif reference.changed or pair.differing:
        least = regression.detectable_drop(comparison, decision)
        too_few_notes = baseline.score > 0 and (least is None or least > LARGEST_USEFUL_DROP)
        details.append(_what_a_pass_shows(baseline.score, least, len(evaluation.notes)))
    if reference.changed and result.grades.wrong_text:
        details.append(f"Its free text is wrong: {TEXT_F1} {result.grades.estimates[TEXT_F1]}.")
    # An unchanged case can be slower only because of the machine, and a new one may be by design.
    if reference.changed and not reference.new:
        slower, remarks = _slowdown(evaluation, baseline, result)
        details += remarks
        if slower:
            faults.append("slower")
    return CaseCheck(
        cell,
        " and ".join(faults) or ("too few notes to tell" if too_few_notes else "holds"),
        bool(faults),
        details,
        "new" if reference.new else "changed" if reference.changed else "unchanged",
        CheckFigures(evaluation.headline, baseline.score, after, pair.difference, decision.p),
        too_few_notes and not faults,
    )


def _what_a_pass_shows(score: float, least: float | None, notes: int) -> str:
    if not score:
        return "Its baseline scores 0, so it cannot get worse."
    if least is None:
        return (
            f"Too few notes: on {counted(notes, 'note')}, the test may miss a drop of any size in "
            "this case. Gate on more notes."
        )
    return (
        f"In this case alone, the test finds a true drop of {least:.3f} at least four times in "
        "five. It may miss a smaller one."
    )


def _orphan_remarks(gate: CaseGate, cells: Sequence[GridCase]) -> list[str]:
    store = gate.store
    return [
        f"{store.study.relative(path)}: its prompt is gone. Delete or rename it."
        for cell in {(cell.task, cell.model.id): cell for cell in cells}.values()
        if cell.task in store.grid.evaluations
        for prompt, path in store.files(cell).items()
        if not store.grid.evaluations[cell.task].has_prompt(cell.model.id, prompt)
    ]


def _worse_fields(evaluation: Evaluation, baseline: Baseline, result: Result) -> list[str]:
    cells = cell_fields(evaluation.domain.codebook)
    new = {name: tally.errors for name, tally in result.grades.fields.items() if name in cells}
    old = {name: baseline.fields.get(name, FieldCounts()).errors for name in new}
    names = sorted(new, key=lambda name: old[name] - new[name])
    worse = [f"{name} ({old[name]} to {new[name]})" for name in names if new[name] > old[name]]
    return [f"Fields with more errors: {', '.join(worse)}."] if worse else []


def _worse_rows(evaluation: Evaluation, baseline: Baseline, result: Result) -> list[str]:
    """Name the gold rows that got worse, the greatest loss first."""
    sides = np.array([baseline.counts, gated_counts(evaluation, result)])
    part, whole = sides.reshape(2, -1, len(evaluation.notes), 2).sum(axis=1).transpose(2, 0, 1)
    # A note with nothing to find, and nothing found, is right.
    before, after = np.divide(part, whole, out=np.ones_like(part), where=whole > 0)
    loss = (before - after) * whole.max(axis=0)
    worse = [at for at in np.argsort(-loss, kind="stable") if loss[at] > 1e-9]
    by_file: dict[str, list[str]] = {}
    for at in worse[:ROWS_NAMED]:
        file, _, row = evaluation.notes[at].where.rpartition(", ")
        by_file.setdefault(file, []).append(f"{row} ({before[at]:.2f} to {after[at]:.2f})")
    if not worse:
        return []
    count = f"Gold rows that got worse: {len(worse)} of {len(evaluation.notes)}"
    named = "; ".join(f"{file}, {', '.join(rows)}" for file, rows in by_file.items())
    return [f"{count}. The worst: {named}." if len(worse) > ROWS_NAMED else f"{count}. {named}."]


def _slowdown(evaluation: Evaluation, baseline: Baseline, result: Result) -> tuple[bool, list[str]]:
    """Whether it is clearly slower than the scorecard allows, and what to say of its time."""
    limit, timing = evaluation.grader.scorecard.max_slowdown, result.timing
    if limit is None or not timing.hardware:
        return False, []
    if timing.busy:
        return False, ["Latency is not gated: the machine was busy. Run again when it is quiet."]
    if len(timing.hardware) != 1 or timing.hardware != baseline.hardware:
        return False, ["Latency is not gated: the baseline was timed on other hardware."]
    old, timed_before = np.array(time_ratios(baseline.seconds)).T
    new, _ = np.array(time_ratios(timing.seconds)).T
    _, weights = np.array(timing.counts).T
    both = timed_before * weights
    if not both.any():
        return False, ["Latency is not gated: no note was timed both then and now."]
    allowed = np.maximum(limit * old, old + LEAST_EXTRA_SECONDS)
    excess = list(zip((new - allowed) * both, both, strict=True))
    mean_excess = estimate_mean(excess, evaluation.grader.clusters * evaluation.scope.repeats)
    slower = (mean_excess.low or 0) > 0
    then, now = np.average(old, weights=both), np.average(new, weights=both)
    verdict = f", over {limit:g} times as long" if slower else ""
    return slower, [f"Latency: {then:.2f} to {now:.2f} s a note{verdict}."]


def headline(verdict: GateVerdict) -> str:
    if not verdict.checks:
        return f"Gate failed. {NOTHING_RAN}"
    checks = verdict.checks
    kinds = Counter(check.change or "not compared" for check in checks)
    tally = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    if skipped := sum(not (check.failed or check.figures) for check in checks):
        tally += f", of which {skipped} not run again"
    if failed := sum(check.failed for check in checks):
        return f"Gate failed on {failed} of {len(checks)} cases ({tally})."
    if unseen := sum(check.too_few_notes for check in checks):
        return (
            f"Gate passed: {tally}. But it had too few notes to see a drop in "
            f"{counted(unseen, 'case')}, so this pass says little."
        )
    return f"Gate passed: {tally}."


def _pool_remark(pool: WorsePool) -> str:
    return (
        f"Significantly worse together: the {pool.size} cases of {pool.name} whose scores moved "
        f"fell by {pool.drop:.3f} on average, {p_equals(pool.p)}."
    )


def _figures(check: CaseCheck) -> list[str]:
    if (figures := check.figures) is None:
        return [""] * 5
    scores = (f"{score:.3f}" for score in (figures.before, figures.after))
    return [figures.metric, *scores, f"{figures.difference:+.3f}", p_text(figures.p)]


def _sentences(check: CaseCheck) -> list[str]:
    if check.figures is None:
        return check.details
    metric, before, after, difference, _ = _figures(check)
    p = p_equals(check.figures.p)
    return [f"{metric} {before} to {after}, difference {difference}, {p}.", *check.details]


def _notable(verdict: GateVerdict) -> tuple[list[CaseCheck], list[str]]:
    """The checks worth a reader's time, failures first, and the closing remarks."""
    checks = [check for check in verdict.checks if check.notable]
    checks.sort(key=lambda check: not check.failed)
    remarks = [*map(_pool_remark, verdict.pools), *verdict.remarks]
    if more := len(checks[CHECKS_SHOWN:]):
        remarks.insert(0, f"And {more} more, in gate.xml.")
    return checks[:CHECKS_SHOWN], remarks


def terminal_lines(verdict: GateVerdict) -> list[str]:
    checks, remarks = _notable(verdict)
    lines = []
    for check in checks:
        lines.append(f"{'FAIL' if check.failed else 'ok  '} {check.title}: {check.verdict}")
        lines += [f"     {line}" for line in _sentences(check)]
    return [*lines, *remarks, headline(verdict)]


def _escaped(text: str) -> str:
    """Escape a text, so that a server's words cannot start a tag, link, mention or table cell."""
    return re.sub(r"[\\`*<>|&@]|(?<=\])\(|:(?=//)", r"\\\g<0>", " ".join(text.split()))


def markdown(verdict: GateVerdict) -> str:
    checks, remarks = _notable(verdict)
    blocks = [f"## {headline(verdict)}"]
    if checks:
        rows = [[check.title, check.change, *_figures(check), check.verdict] for check in checks]
        table = [COLUMNS, ["---"] * len(COLUMNS), *rows]
        blocks.append("\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in table))
    for check in checks:
        blocks.append(f"### {check.title}: {check.verdict}")
        blocks.append("\n".join(f"- {_escaped(line)}" for line in check.details))
    blocks += map(_escaped, remarks)
    if any(check.figures for check in checks):
        blocks.append(METHOD)
    return "\n\n".join(blocks) + "\n"


def junit(verdict: GateVerdict) -> str:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="cartella gate", errors="0")
    if not verdict.checks:
        case = ElementTree.SubElement(suite, "testcase", classname="gate", name="gate")
        ElementTree.SubElement(case, "failure", message=NOTHING_RAN)
    for check in verdict.checks:
        names = {"classname": f"gate.{check.cell.task}", "name": check.name}
        case = ElementTree.SubElement(suite, "testcase", names)
        kind = "failure" if check.failed else "system-out" if check.figures else "skipped"
        message = {} if kind == "system-out" else {"message": check.verdict}
        text = "\n".join(_sentences(check))
        ElementTree.SubElement(case, kind, message).text = re.sub("[\0-\t\v-\x1f]", " ", text)
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        suite.set(name, str(len(list(suite.iter(tag)))))
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode") + "\n"


def write_outputs(verdict: GateVerdict, folder: Path) -> str:
    write_report_files({folder / "gate.md": markdown(verdict), folder / "gate.xml": junit(verdict)})
    return f"Verdict: {folder / 'gate.md'} and gate.xml"
