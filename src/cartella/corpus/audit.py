"""Estimate a table's error rate from a random audit of the rows that no flag points to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from cartella.corpus.decisions import Decision, note_key
from cartella.hashing import fingerprint
from cartella.systems.answer import Answer
from cartella.tables.table import counted

USUAL_SIZE = 100


@dataclass(frozen=True)
class Rate:
    """With its 95% interval."""

    value: float | None
    low: float
    high: float

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:.1%}, with every row checked"
        interval = f"{self.low:.1%} to {self.high:.1%}"
        return interval if self.value is None else f"{self.value:.1%} (95% interval {interval})"


@dataclass(frozen=True)
class Audit:
    """Counts are of rows that have a note."""

    rows: int
    flagged: int
    flagged_left: int
    drawn: int
    checked: int
    wrong: int
    wrong_by_field: dict[str, int]
    unflagged_rate: Rate | None
    """The share of unflagged rows with an error, as the system wrote them."""
    table_rate: Rate | None
    """The share of all rows with an error now. A flagged row that is left may be either."""

    @property
    def lines(self) -> list[str]:
        done = self.flagged - self.flagged_left
        lines = [f"Flagged or failed: {done:,} of {counted(self.flagged, 'row')} decided."]
        lines += [f"Audit: {self.checked:,} of {counted(self.drawn, 'unflagged row')} checked."]
        if self.unflagged_rate:
            lines[-1] += f" {self.wrong:,} had an error: {self.unflagged_rate}."
        if self.table_rate:
            left = f", with the {self.flagged_left:,} undecided as all right or all wrong"
            early = " The audit is unfinished: finish it before you report this."
            lines.append(
                f"Rows of the whole table with an error now: {self.table_rate}"
                f"{left * bool(self.flagged_left)}.{early * (self.checked < self.drawn)}"
            )
        return lines


def needs_a_look(answer: Answer) -> bool:
    return answer.failed or bool(answer.flags)


def audit_order(texts: Sequence[str], answers: Mapping[str, Answer]) -> list[str]:
    """The note of each unflagged row, shuffled. One that many rows have comes up as often.

    By hash, so that the draw is the same after a rerun, however the export is sorted.
    """
    rows = [
        (fingerprint("audit", key, copy), text)
        for text, count in Counter(texts).items()
        if text.strip() and not needs_a_look(answers[text])
        for key in [note_key(text)]
        for copy in range(count)
    ]
    return [text for _, text in sorted(rows)]


def audit(
    texts: Sequence[str],
    answers: Mapping[str, Answer],
    decisions: Mapping[str, Decision],
    drawn: Sequence[str],
) -> Audit:
    rows = Counter(text for text in texts if text.strip())
    flagged = {text for text in rows if needs_a_look(answers[text])}
    clear = Counter({text: count for text, count in rows.items() if text not in flagged})
    left = sum(rows[text] for text in flagged - decisions.keys())
    # Up to the first that is undecided: passing over the hard ones would bias the rest.
    checked = list(takewhile(decisions.__contains__, drawn))
    errors = [names for text in checked if (names := decisions[text].wrong)]
    rate = _rate(len(errors), len(checked), clear.total()) if checked else None
    table = None
    if rows and (rate or not clear):
        value, low, high = _still_wrong(clear, decisions, checked, rate) if rate else (0, 0, 0)
        total = rows.total()
        table = Rate(None if left else value / total, low / total, (high + left) / total)
    return Audit(
        rows=rows.total(),
        flagged=rows.total() - clear.total(),
        flagged_left=left,
        drawn=len(drawn),
        checked=len(checked),
        wrong=len(errors),
        wrong_by_field=dict(Counter(name for names in errors for name in names).most_common()),
        unflagged_rate=rate,
        table_rate=table,
    )


def _rate(wrong: int, checked: int, of: int) -> Rate:
    """Clopper and Pearson's, which never covers less than it says. A census has no interval."""
    from scipy.stats import binomtest

    share = wrong / checked
    low, high = (share, share) if checked == of else binomtest(wrong, checked).proportion_ci()
    return Rate(share, float(low), float(high))


def _still_wrong(
    clear: Counter[str], decisions: Mapping[str, Decision], checked: Sequence[str], rate: Rate
) -> tuple[float, float, float]:
    """How many undecided rows have an error, with limits.

    The wrong notes that were drawn once stand for those never drawn, as in Good and Turing's
    estimate. A note that was drawn twice is a common one, and is mended in all its rows.
    """
    total, times = clear.total(), Counter(checked)
    mended = {text for text in clear.keys() & decisions.keys() if decisions[text].wrong}
    unseen = sum(clear[text] for text in clear.keys() - decisions.keys())
    once = (clear[text] for text in mended if times[text] == 1)
    value = sum(total - size - len(checked) + 1 for size in once) / len(checked)
    value -= sum(clear[text] for text in mended - times.keys())
    low, high = (one * total - sum(map(clear.__getitem__, mended)) for one in (rate.low, rate.high))
    value, low, high = (min(max(one, 0), unseen) for one in (value, low, high))
    return value, min(low, value), max(high, value)
