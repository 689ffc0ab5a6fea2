"""What a check for drift found: in words, as a Python warning, and for the provenance record."""

import warnings
from dataclasses import dataclass
from datetime import date
from typing import Any

from cartella.benchmark.profile import NoteRate, Profile
from cartella.corpus.drift.comparison import Drift, RateChange
from cartella.corpus.drift.words import ANY_UNKNOWN
from cartella.files.terminal import table_lines
from cartella.files.wording import listed


class DriftWarning(UserWarning):
    """The notes are unlike those on which the system was certified, or run before."""


@dataclass(frozen=True)
class Reference:
    """What a run is compared with."""

    profile: Profile
    run_on: date | None = None
    """The day of an earlier run. None for the test notes."""

    def __str__(self) -> str:
        if self.run_on:
            return f"the {self.profile.notes:,} notes of the run of {self.run_on}"
        return f"the {self.profile.notes:,} test notes"


@dataclass(frozen=True)
class DriftReport:
    reference: Reference | None = None
    drift: Drift | None = None
    accepted: bool = False
    """Whether the user has accepted this change."""
    unchecked: str = ""
    """Why the run was compared with nothing."""
    problem: str = ""

    @property
    def record(self) -> dict[str, Any]:
        """The keys to add to the provenance record's `system`: none, unless the run drifted."""
        if not (self.drift and self.reference):
            return {}
        drift, run_on = self.drift, self.reference.run_on
        found = {
            "reference": f"run of {run_on}" if run_on else "test",
            "accepted": self.accepted,
            "fields": [change.name for change in drift.fields],
            "rates": _by_name(drift.fields),
            "flags": _by_name(drift.flags),
            "failures": _by_name(drift.failures),
            "unknown_words": _by_name(drift.unknown_words),
            "new_words": list(map(_rates, drift.new_words)),
        }
        return {"drift": found}

    def lines(self, explore: str) -> list[str]:
        """The summary. `explore` is the command that shows the notes' words."""
        problem = [self.problem] if self.problem else []
        if not self.drift:
            alike = f"These notes are like {self.reference}, within chance."
            return [alike, *problem] if self.reference else problem
        if self.accepted:
            names = listed([change.name for change in self.drift.fields])
            where = f" in {names}" if names else ""
            accepted = f"These notes differ from {self.reference}{where}: an accepted drift."
            return [accepted, *problem]
        lines = [f"Drift: these notes differ from {self.reference}, beyond chance."]
        if rows := _rows(self.drift):
            lines += ["", *table_lines(["distinct notes with", "before", "now"], rows), ""]
        return [
            *lines,
            *_new_word_lines(self.drift),
            f"They may be worded differently. To see their words: {explore}",
            "If the change is real and the answers are right, run again with --accept-drift.",
            *problem,
        ]

    def warn(self, stacklevel: int = 1) -> None:
        """Warn a Python caller of a drift that is not accepted. `stacklevel` 1 is the caller."""
        if self.problem:
            warnings.warn(self.problem, stacklevel=stacklevel + 1)
        if self.accepted or not self.drift:
            return
        sentences = [
            f"Drift: these notes differ from {self.reference}, beyond chance, so no earlier "
            "score vouches for the answers.",
            *(
                f"Notes with {what}: {then} before, {now} now."
                for what, then, now in _rows(self.drift)
            ),
            *_new_word_lines(self.drift),
            "`cartella explore` shows their words, and `cartella apply --accept-drift` accepts it.",
        ]
        warnings.warn(" ".join(sentences), DriftWarning, stacklevel=stacklevel + 1)


def _rows(drift: Drift) -> list[tuple[str, str, str]]:
    named = [
        *((f"{change.name} filled", change) for change in drift.fields),
        *((f"the flag {change.name}", change) for change in drift.flags),
        *((f"the failure {change.name}", change) for change in drift.failures),
        *(
            ("an unknown word" if change.name == ANY_UNKNOWN else "many unknown words", change)
            for change in drift.unknown_words
        ),
    ]
    return [(what, _in_words(change.before), _in_words(change.now)) for what, change in named]


def _new_word_lines(drift: Drift) -> list[str]:
    if not drift.new_words:
        return []
    top = drift.new_words[0]
    return [
        f"Unknown words or short forms that are new and frequent: {len(drift.new_words):,}. "
        f"The commonest is in {_in_words(top.now)} notes, and was in {_in_words(top.before)}."
    ]


def _in_words(rate: NoteRate) -> str:
    return f"{rate.count:,} of {rate.of:,} ({rate.share:.1%})"


def _by_name(changes: list[RateChange]) -> dict[str, Any]:
    return {change.name: _rates(change) for change in changes}


def _rates(change: RateChange) -> dict[str, Any]:
    sides = {"before": change.before, "now": change.now}
    return {
        when: {"count": rate.count, "of": rate.of, "rate": round(rate.share, 4)}
        for when, rate in sides.items()
    }
