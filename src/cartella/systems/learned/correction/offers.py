"""Offer the glossary the short forms that it lacks, as a file to copy from."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from cartella.files.wording import counted
from cartella.study.domain import Domain
from cartella.study.glossary import GlossaryEntry
from cartella.study.values import fold
from cartella.systems.learned.correction.memory import AS_TYPED, Example
from cartella.systems.learned.correction.pieces import PLAIN_WORD, PLUS, plain_words
from cartella.systems.learned.learner import Offer

FILE_NAME = "short_forms.toml"
# What one patient alone has may identify her.
FEWEST_PATIENTS = 2
# A form that more than this share of the patients' corrections leave as typed is also a word.
MOST_KEPT = 0.2
HEADER = """\
# Short forms from your corrected notes, which the glossary lacks.
# Git tracks glossary.toml, and prompts show it. So read each line, and copy only those that are
# right and name nobody. Paste them after `entries = [`. With no glossary.toml, copy this file.
version = 1
entries = [
"""


@dataclass(repr=False)
class Usage:
    """The patients for whom a form had one meaning: all, by spelling and by the word before."""

    text: str = ""
    patients: set[int] = field(default_factory=set)
    spelt: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    after: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


def offer_short_forms(
    examples: Sequence[Example], domain: Domain, is_name: Callable[[str], bool]
) -> Offer | None:
    entries = (*domain.glossary.entries, *domain.vocabulary.entries)
    listed = {re.sub(r"[\s.]", "", fold(short)) for entry in entries for short in entry.short}
    offered = [
        found
        for key, meanings in sorted(_usages(examples).items())
        if key.removeprefix(PLUS).isalpha() and key not in listed
        if (found := list(_entries(key, meanings, is_name)))
    ]
    if not offered:
        return None
    lines = "".join(f"  {_inline(entry)},\n" for found in offered for entry in found)
    summary = f"The glossary lacks {counted(len(offered), 'short form')}. To read and paste"
    return Offer(FILE_NAME, f"{HEADER}{lines}]\n", summary)


def _usages(examples: Sequence[Example]) -> dict[str, dict[str, Usage]]:
    usages = defaultdict[str, dict[str, Usage]](dict)
    for example in examples:
        rows = zip(
            example.note.segments,
            example.written,
            example.meanings,
            example.neighbours,
            strict=True,
        )
        for part, text, meaning, (previous, _) in rows:
            if text is None or meaning is None:
                continue
            usage = usages[part.key].setdefault(meaning, Usage())
            # A capital may only have opened a sentence.
            usage.text = max(usage.text, text)
            dotted = "." * ("." in part.typed and len(plain_words(part.typed)[-1]) == 1)
            for patients in (
                usage.patients,
                usage.spelt[part.typed.lower() + dotted],
                usage.after[previous],
            ):
                patients.add(example.patient)
    return usages


def _entries(
    key: str, meanings: dict[str, Usage], is_name: Callable[[str], bool]
) -> Iterator[GlossaryEntry]:
    """The form's entries. A rarer meaning comes with the words that it follows, if they tell."""

    def may_show(text: str) -> bool:
        return not any(map(is_name, PLAIN_WORD.findall(text)))

    kept = meanings.get(AS_TYPED, Usage()).patients
    if len(kept) > MOST_KEPT * sum(len(usage.patients) for usage in meanings.values()):
        return
    shown = [
        usage
        for meaning, usage in sorted(meanings.items())
        if meaning and len(usage.patients) >= FEWEST_PATIENTS
        if _is_short_for(key, meaning) and may_show(usage.text) and may_show(key)
    ]
    shown.sort(key=lambda usage: -len(usage.patients))
    shorts = sorted({form for usage in shown for form in _shared(usage.spelt)}) or [key]
    for rank, usage in enumerate(shown):
        elsewhere = {
            word for other in meanings.values() if other is not usage for word in other.after
        }
        telling = [
            word for word in _shared(usage.after) if word.isalpha() and word not in elsewhere
        ]
        after = "|".join(filter(may_show, telling)) if rank else ""
        yield GlossaryEntry(short=tuple(shorts), long=usage.text, after=(after,) if after else ())


def _shared(patients: dict[str, set[int]]) -> list[str]:
    return sorted(text for text, having in patients.items() if len(having) >= FEWEST_PATIENTS)


def _is_short_for(key: str, meaning: str) -> bool:
    """Whether the form is neither a typo nor two words run together."""
    whole = "".join(PLAIN_WORD.findall(fold(meaning)))
    return len(whole) > len(key) and (whole.startswith(key) or OSA.distance(key, whole) > 1)


def _inline(entry: GlossaryEntry) -> str:
    keys = entry.model_dump(exclude_defaults=True).items()
    pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in keys)
    return f"{{ {', '.join(pairs)} }}"
