"""Part two scores that were typed as one number, where the corrections do so after that word."""

import re
from collections.abc import Mapping

from cartella.systems.learned.correction.memory import commonest

TWO_NUMBERS = re.compile(r"([0-9]{1,3})([^\w.,]{1,3})([0-9]{1,3})")
FEWEST_PARTED = 2
# A part may lie this far outside those that were seen.
MARGIN = 2


def parted(digits: str, seen: Mapping[str, float]) -> tuple[str, float] | None:
    """The number in two parts, and how often such numbers were parted. None if it stays whole.

    `seen` counts how the whole numbers after the same word were written.
    """
    pairs = {text: match for text in seen if (match := TWO_NUMBERS.fullmatch(text))}
    cut = sum(seen[text] for text in pairs)
    if cut < FEWEST_PARTED:
        return None
    parts = [int(match[group]) for match in pairs.values() for group in (1, 3)]
    usual = {str(part) for part in range(max(min(parts) - MARGIN, 1), max(parts) + 1)}

    def cuts(number: str) -> list[int]:
        places = range(1, min(len(number), 4))
        return [at for at in places if number[:at] in usual and number[at:] in usual]

    whole = sum(count for text, count in seen.items() if text.isdigit() and cuts(text))
    if whole >= cut or len(places := cuts(digits)) != 1:
        return None
    between = pairs[commonest({text: seen[text] for text in pairs})][2]
    return digits[: places[0]] + between + digits[places[0] :], (cut + 1) / (cut + whole + 2)
