"""Read a field's value by its codebook type, so that two spellings of one value are equal."""

import re
import unicodedata
from collections.abc import Callable, Hashable
from datetime import date
from decimal import Decimal
from functools import lru_cache

from cartella.study.codebook import Codebook, Field

# No value is this long. The limit keeps a model's ramblings away from the number parsers.
MAX_VALUE_LENGTH = 500
DASHES = dict.fromkeys([0x2010, 0x2011, 0x2012, 0x2013, 0x2212], "-")
NUMBER = re.compile(r"([+-]?)([0-9]*[.,]?[0-9]+)")
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


def normalise(codebook: Codebook, name: str, value: str) -> Hashable | None:
    """The value's normal form, or None when it cannot be read as the field's type."""
    field = codebook.fields[name]
    if field.type == "text":
        return value
    if len(value) > MAX_VALUE_LENGTH:
        return None
    return READERS[field.type](value, field, codebook)


def fold(text: str) -> str:
    # By the character: on a whole text, `normalize` sorts a run of accents in quadratic time.
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character.casefold().translate(DASHES))
    return "".join(one for one in decomposed if not unicodedata.combining(one))


def _words(text: str) -> list[str]:
    # Twice, since a styled letter, such as a bold R, first folds to a plain capital.
    return re.findall(r"[^\W_]+", fold(fold(text)))


@lru_cache(maxsize=4096)
def _squeeze(text: str) -> str:
    """Letters and digits only, so that `T.C.` meets `tc` and `De Luca` meets `deluca`."""
    return "".join(_words(text))


def _among(word: str, choices: tuple[str, ...]) -> bool:
    return any(word == _squeeze(choice) for choice in choices)


def _number(value: str, field: Field, _: Codebook) -> Decimal | None:
    text = re.sub(r"(?<=[+-])\s+", "", fold(value))
    factors = {field.unit: Decimal(1), **field.other_units}
    for unit in sorted(filter(None, factors), key=len, reverse=True):
        written = rf"{re.escape(fold(unit))}\.?"
        if match := re.fullmatch(rf"{written}\s*(.+)|(.+?)\s*{written}", text):
            text, factors = match[1] or match[2], {unit: factors[unit]}
            break
    if not (match := NUMBER.fullmatch(text)):
        return None
    sign, digits = match.groups()
    readings = [digits.replace(",", ".")]
    if THOUSANDS.fullmatch(digits):
        readings.append(re.sub("[.,]", "", digits))
    # The plausible range settles a missing unit (3300) and a thousands mark (3.300 g).
    numbers = [Decimal(sign + one) * factor for factor in factors.values() for one in readings]
    return next(filter(field.plausible, numbers), numbers[0])


def _integer(value: str, field: Field, codebook: Codebook) -> Decimal | None:
    number = _number(value, field, codebook)
    return number if number is not None and number == number.to_integral_value() else None


def _code(value: str, field: Field, _: Codebook) -> str | None:
    code = _squeeze(value)
    if not field.values:
        return code or None
    # A spreadsheet drops the zero of `03`.
    return next((one for one in field.values if _squeeze(one) == code.zfill(len(one))), None)


def _category(value: str, field: Field, _: Codebook) -> str | None:
    written = _squeeze(value)
    matches = (one for one in field.values if _among(written, (one, *field.aliases.get(one, ()))))
    # Squeezing drops signs, so values such as `Rh+` and `Rh-` are told apart as written.
    exact = (one for one in field.values if fold(one) == fold(value))
    candidates = list(exact) or list(matches)
    return candidates[0] if len(candidates) == 1 else None


def _condition(value: str, field: Field, codebook: Codebook) -> bool | None:
    language = codebook.language
    first, *rest = _words(value) or [""]
    denied = len(rest) == 1 and _among(rest[0], language.no)
    if _among(first, language.yes):
        return None if denied else True  # `yes/no` echoes the instructions
    if _among(first, language.no):
        return False
    if not _among(first, field.details):
        return None
    if denied:
        return False
    return None if any(_among(word, language.no + language.doubt) for word in rest) else True


def read_date(value: str, codebook: Codebook) -> date | None:
    parts = re.findall(r"[0-9]+|[^\W\d_]+", fold(value))
    parts = [one for one in parts if not _among(one, codebook.language.in_dates)]
    if len(parts) == 1 and len(parts[0]) in (6, 8):
        parts = [parts[0][:2], parts[0][2:4], parts[0][4:]]
    if len(parts) != 3:
        return None
    day, month, year = reversed(parts) if len(parts[0]) == 4 else parts
    for number, name in enumerate(codebook.language.months, start=1):
        if len(month) >= 3 and fold(name).startswith(month):
            month = str(number)
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except (ValueError, OverflowError):
        return None


def date_text(day: date) -> str:
    # `%Y` drops the zeros of a mistyped 0020, which would then read as 2020.
    return f"{day:%d/%m}/{day.year:04}"


def _name(value: str, _: Field, codebook: Codebook) -> str | None:
    words = (word for word in _words(value) if not _among(word, codebook.language.titles))
    return "".join(words) or None


def _joined(value: str, field: Field, codebook: Codebook) -> tuple[Decimal, ...] | None:
    if not re.fullmatch(r"[0-9]+(\W+[0-9]+)*", value):
        return None
    numbers = tuple(map(Decimal, re.findall("[0-9]+", value)))[: len(field.parts)]
    pairs = zip(field.parts, numbers, strict=False)
    return numbers if all(codebook.fields[part].plausible(one) for part, one in pairs) else None


READERS: dict[str, Callable[[str, Field, Codebook], Hashable | None]] = {
    "number": _number,
    "integer": _integer,
    "code": _code,
    "category": _category,
    "condition": _condition,
    "date": lambda value, _, codebook: read_date(value, codebook),
    "name": _name,
    "joined": _joined,
}
