"""Find the stretches of a note that stand under a heading such as `Anamnesi familiare:`."""

import re
from dataclasses import dataclass

from cartella.language.pack import Headings
from cartella.study.values import fold

FAMILY, PLANNED, DENIED = "family", "planned", "denied"
LINE = re.compile(r"[^\n]*\n?")
# A few words that open a line, and either close it or end in a colon.
HEADING = re.compile(r"[ \t#*]*(?P<words>[^\W\d_][^:\n\d.,]{0,40}?)[ \t*]*(?P<colon>:|\r?$)")
BULLET = re.compile(r"\s*([-\u2022\u00b7*]|\d\d?[.)])")


@dataclass(frozen=True)
class Section:
    kind: str
    start: int
    end: int
    sure: bool
    """Not for a line that may as well have left the section: a later one with no bullet."""


class Sections:
    def __init__(self, headings: Headings, relatives: frozenset[str]) -> None:
        self._kinds = {fold(words): kind for kind, own in headings for words in own}
        self._relatives = relatives

    def find(self, flat: str) -> list[Section]:
        """The lines below a heading that has its line to itself, up to a blank line or a heading.

        What follows a heading on its own line is the business of the scopes.
        """
        found: list[Section] = []
        kind, lines, bulleted = "", 0, False
        for line in LINE.finditer(flat):
            heading = HEADING.match(line[0])
            words = " ".join(heading["words"].strip("'").split()) if heading else ""
            colon = heading and heading["colon"] == ":" and words not in self._relatives
            if heading and (words in self._kinds or colon):
                alone = not line[0][heading.end() :].strip()
                kind, lines = self._kinds.get(words, "") if alone else "", 0
            elif not line[0].strip():
                kind = "" if lines else kind
            elif kind in (FAMILY, PLANNED, DENIED):
                bullet = bool(BULLET.match(line[0]))
                if lines and bulleted and not bullet:
                    kind = ""
                    continue
                found.append(Section(kind, *line.span(), sure=bullet or not lines))
                lines, bulleted = lines + 1, bullet
        return found
