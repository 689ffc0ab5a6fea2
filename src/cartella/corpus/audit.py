"""Estimate a table's error rate from a random audit of the rows that no flag points to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile

from cartella.corpus.decisions import Decision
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


@lru_cache(maxsize=1)
def _shuffled(rows: int) -> list[int]:
    """The same after a rerun, and under every release."""
    return sorted(range(rows), key=lambda row: fingerprint("audit", row))


def audited(texts: Sequence[str], answers: Mapping[str, Answer], size: int) -> list[str]:
    """The note of each drawn row. Rows are drawn, so a note that many have may come up twice."""
    notes = (texts[row] for row in _shuffled(len(texts)))
    return list(
        islice((one for one in notes if one.strip() and not needs_a_look(answers[one])), size)
    )


def audit(
    texts: Sequence[str],
    answers: Mapping[str, Answer],
    decisions: Mapping[str, Decision],
    size: int,
) -> Audit:
    rows = Counter(text for text in texts if text.strip())
    flagged = {text for text in rows if needs_a_look(answers[text])}
    left = sum(rows[text] for text in flagged - decisions.keys())
    drawn = audited(texts, answers, size)
    # Up to the first that is undecided: passing over the hard ones would bias the rest.
    checked = [decisions[text] for text in takewhile(decisions.__contains__, drawn)]
    wrong = sum(bool(one.wrong) for one in checked)
    clear = rows.keys() - flagged
    unflagged = sum(rows[text] for text in clear)
    unseen = sum(rows[text] for text in clear - decisions.keys())
    mended = sum(rows[text] for text in clear & decisions.keys() if decisions[text].wrong)
    rate = _rate(wrong, len(checked), unflagged) if checked else None
    table = None
    if rows and (rate or not unflagged):
        shares = (rate.value or 0, rate.low, rate.high) if rate else (0, 0, 0)
        value, low, high = (min(max(one * unflagged - mended, 0), unseen) for one in shares)
        total = rows.total()
        table = Rate(None if left else value / total, low / total, (high + left) / total)
    return Audit(
        rows=rows.total(),
        flagged=rows.total() - unflagged,
        flagged_left=left,
        drawn=len(drawn),
        checked=len(checked),
        wrong=wrong,
        wrong_by_field=dict(Counter(name for one in checked for name in one.wrong).most_common()),
        unflagged_rate=rate,
        table_rate=table,
    )


def _rate(wrong: int, checked: int, of: int) -> Rate:
    """Clopper and Pearson's, which never covers less than it says. A census has no interval."""
    from scipy.stats import binomtest

    share = wrong / checked
    low, high = (share, share) if checked == of else binomtest(wrong, checked).proportion_ci()
    return Rate(share, float(low), float(high))
