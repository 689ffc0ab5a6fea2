"""Know a note again when another export has changed its spacing or its Unicode form."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace

from cartella.corpus.edits.log import DONE, SHARED, EditLog
from cartella.files.hashing import fingerprint
from cartella.study.gold.spans import Span
from cartella.systems.answer import Answer, Place

# The kind of fact that keeps a note as the reviewer saw it. Their spans count its characters.
TEXT = "text"
EXCEL_LINE_ENDS = {"_x000D_": "\r", "_x000A_": "\n"}
LINE_END = re.compile(r"\r*+\n|[\r\x0b\x85\u2028]")
# Not tabs, whose number tells which cell of a table is empty.
SPACES = re.compile(r"[^\S\t\n]{2,}|[^\S\t\n ]")


def note_key(text: str) -> str:
    """Decisions are stored with the key of the text that the reviewer saw."""
    return fingerprint(text)[:32]


def standard_form(text: str) -> str:
    """What all exports of a note share. Case, tabs and line breaks can change its meaning."""
    for escape, character in EXCEL_LINE_ENDS.items():
        text = text.replace(escape, character)
    text = unicodedata.normalize("NFC", text)
    # The patterns are slow, and most notes have no white space that they would change.
    if "  " in text or not text.replace("\n", "").isprintable():
        text = SPACES.sub(" ", LINE_END.sub("\n", text))
    return text.replace(" \n", "\n").replace("\n ", "\n").strip()


def keep_text(edit_log: EditLog, text: str) -> None:
    edit_log.setdefault_fact(TEXT, note_key(text), text)


def recover_texts(edit_log: EditLog, texts: Iterable[str]) -> None:
    """Migrate a log of 0.7.0, which has only the keys: find its notes among these."""
    unknown = edit_log.by_note(SHARED).keys() - edit_log.facts(TEXT).keys()
    for text in texts if unknown else ():
        for earlier in dict.fromkeys([text, text.rstrip(), text.strip(), standard_form(text)]):
            if note_key(earlier) in unknown:
                keep_text(edit_log, earlier)


def shown_texts(edit_log: EditLog, forms: Mapping[str, str]) -> dict[str, str]:
    """For each text, given with its standard form, the text under which it is reviewed.

    That is the one that the log has, or else the first of its form. Texts of one form that were
    decided separately, as they were up to 0.7.0, each keep their own decision.
    """
    kept = edit_log.facts(TEXT)
    decided = {
        text: None
        for key, text in kept.items()
        if any(name.startswith(DONE) for name in edit_log.latest(SHARED, key))
    }
    by_form: dict[str, str] = {}
    for text in (*decided, *kept.values()):
        by_form.setdefault(standard_form(text), text)
    return {
        text: text if text in decided else by_form.setdefault(form, text)
        for text, form in forms.items()
    }


def with_spans_moved(answer: Answer, source: str, target: str) -> Answer:
    """The answer to `source`, with its places counted in `target`, which has the same form."""
    if source == target:
        return answer
    old, new = _places(source), _places(target)

    def moved(place: Place) -> Place | None:
        first, past = (bisect_left(old, edge) for edge in place)
        return (new[first], new[past - 1] + 1) if first < past else None

    return replace(
        answer,
        values=[value.moved(moved) for value in answer.values],
        spans=[Span(*place, span.label) for span in answer.spans if (place := moved(span[:2]))],
    )


def _places(text: str) -> list[int]:
    """Where each visible character is, with accents apart. All texts of a form have as many."""
    for escape in EXCEL_LINE_ENDS:
        text = text.replace(escape, " " * len(escape))
    return [
        at
        for at, character in enumerate(text)
        if not character.isspace()
        for _ in unicodedata.normalize("NFD", character)
    ]
