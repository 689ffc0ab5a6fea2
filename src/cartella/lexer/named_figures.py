"""Find numbers, dates and codes by the codebook's own words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from cartella.language.ages import Ages
from cartella.language.measures import Fit, Measure
from cartella.language.pack import Pack
from cartella.language.quantities import Quantity
from cartella.language.text import is_listed
from cartella.language.thesaurus import thesaurus_of
from cartella.language.units import TIME
from cartella.language.wording import Wording
from cartella.lexer.amounts import day, written
from cartella.lexer.candidate import TRUSTS, Candidate
from cartella.lexer.grammar import Grammar
from cartella.lexer.named_words import strongest
from cartella.lexer.page import Page
from cartella.lexer.terms import Hit
from cartella.lexer.tokens import BREAKS, DATE, MARK, NUMBER, WORD
from cartella.study.cues import Trust

# In tokens, from a name to its number; and how many of them may be unexpected words.
LONGEST_WALK, MOST_STRANGE = 18, 6
# A number with a unit of these dimensions is seldom of anything else.
TELLING = {"rate": "sure", "temperature": "sure", "breaths": "sure"}
# With a unit of these it may be the field's, where no name says whose it is.
SUGGESTIVE = ("length", "mass", "pressure")
YEAR = re.compile(r"(19|20)\d\d")
CODE = re.compile(r"[A-Za-z]{0,4}\d(?:[\w./+-]*\w)?")


def weakest(*trusts: Trust) -> Trust:
    return max(trusts, key=TRUSTS.index)


class NamedFigures:
    def __init__(self, grammar: Grammar, pack: Pack, measures: Mapping[str, Measure]) -> None:
        self._grammar, self._measures, self._ages = grammar, measures, Ages(pack.ages)
        self._thesaurus = thesaurus_of(pack)
        self._passed = f"{pack.descriptions.small} {pack.descriptions.empty} {pack.units.between}"

    def numbers(
        self, page: Page, name: str, wording: Wording, *, bare: bool
    ) -> Iterator[Candidate]:
        """With `bare`, also those that only their unit points to."""
        if wording.is_age:
            yield from self._age(page, name) if bare else ()
        labels, taken = self._labels(page, name), set[int]()
        for hit in labels:
            found = list(self._after(page, hit, wording)) or list(self._before(page, hit, wording))
            for candidate in found:
                if candidate.span[0] not in taken:
                    taken.add(candidate.span[0])
                    yield candidate
        if bare and not wording.is_age:
            unlabelled = self._by_unit(page, name, wording)
            yield from (found for found in unlabelled if found.span[0] not in taken)

    def _labels(self, page: Page, name: str) -> list[Hit]:
        """The most trusted first, without those inside another measurement's longer name."""
        hits = [hit for hit in page.hits[name] if hit.term.role in ("name", "anchor")]
        longer = {
            at: other.past - other.first
            for field in self._measures
            if hits and field != name
            for other in page.hits.get(field, ())
            if other.term.role == "name" and other.term.trust == "sure"
            if other.past - other.first > 1
            for at in range(other.first, other.past)
        }
        free = [hit for hit in hits if longer.get(hit.first, 0) <= hit.past - hit.first]
        return list(
            strongest(free + [h for h in hits if h.term.role == "anchor" and h not in free])
        )

    def _age(self, page: Page, name: str) -> Iterator[Candidate]:
        ages = list(self._ages.find(page.flat, page.quantities))
        any_sure = any(trust == "sure" for _, trust in ages)
        for quantity, trust in ages:
            if found := self._read(
                page, name, quantity, trust if trust == "sure" or not any_sure else "unlikely"
            ):
                yield found

    def _read(self, page: Page, name: str, quantity: Quantity, trust: Trust) -> Candidate | None:
        if not (amount := self._measures[name].best(quantity)):
            return None
        whole = quantity.whole or quantity
        start = quantity.start - (amount.number < 0)
        end = whole.past if amount.converted and whole.unit else whole.end
        if quantity.link == "+" and quantity.following and amount.converted:
            end = quantity.following.end
        value = written(amount.number, self._grammar.rules[name])
        found = page.at_span(name, value, (start, end), trust)
        found.past = page.place(start, max(whole.past, end))[1]
        field = self._measures[name].field
        ambiguous = field.kind.fractional and sum(map(field.plausible, quantity.numbers)) > 1
        guessed = amount.fit is Fit.ODD or (amount.fit is Fit.BARE and amount.converted)
        if guessed or quantity.bound or (ambiguous and not amount.converted):
            found.doubt()
        found.exact = amount.fit is Fit.UNIT and (amount.converted or quantity.multiplied)
        return found

    def _walk(self, page: Page, hit: Hit) -> Iterator[tuple[int, int]]:
        """The tokens after a name that may be its value, each with the strange words before it."""
        tokens, strange = page.tokens, 0
        again = (
            {
                at
                for other in page.hits[hit.field]
                if 0 <= other.first - hit.first < LONGEST_WALK
                for at in range(other.first, other.past)
            }
            if len(page.hits[hit.field]) < 200
            else set()
        )
        for at in range(hit.past, min(hit.past + LONGEST_WALK, len(tokens))):
            token = tokens[at]
            if token.word in BREAKS and not (token.word == "\n" and tokens[at - 1].word == ":"):
                # The dot of `creat. 1,3` ends a word, and no sentence.
                cut = at == hit.past and token.word == "." and page.word(at + 1)[:1].isdigit()
                if not cut:
                    return
            if at in again:
                continue
            if token.kind != MARK:
                yield at, strange
            if token.word == ",":
                strange += MOST_STRANGE - 2
            elif token.kind == WORD and not is_listed(token.word, self._passed):
                if self._is_label(page, at):
                    return
                strange += 1
            elif token.word in ("e", "ed", "and") and not strange:
                strange += 1
            if strange > MOST_STRANGE:
                return

    def _is_label(self, page: Page, at: int) -> bool:
        """Whether the word names something else that is measured."""
        token = page.tokens[at]
        if self._thesaurus.stem(token.word) in self._thesaurus.measurements and len(token.word) > 1:
            return True
        acronym = page.note[token.start : token.end].isupper() and not page.note[:200].isupper()
        return acronym and len(token.word) > 1 and page.word(at + 1)[:1].isdigit()

    def _after(self, page: Page, hit: Hit, wording: Wording) -> Iterator[Candidate]:
        measure, passed_over = self._measures[hit.field], 0
        for at, strange in self._walk(page, hit):
            quantity = page.quantity_at.get(at)
            if not quantity or quantity.follows or (quantity.glued and at != hit.past):
                continue
            if (
                quantity.spelt
                and not quantity.unit
                and (strange or self._is_no_number(page, at, measure))
            ):
                continue
            if self._is_time(page, quantity, measure):
                passed_over += 1
                continue
            strange += passed_over
            found = list(self._values(page, hit.field, wording, quantity, hit))
            if not found:
                if not strange and hit.term.trust == "sure" and hit.term.role == "name":
                    wild = page.at_span(hit.field, "", (quantity.start, quantity.past), "sure")
                    wild.value, wild.plausible = page.note[slice(*wild.span)], False
                    yield wild
                return
            has_unit = bool(quantity.unit and measure.units) or wording.pair is not None
            trust = _trust(strange, has_unit=has_unit)
            if self._in_a_list(page, hit):
                trust = weakest(trust, "likely")
            # A unit that tells the field also tells that a part of its name means the whole.
            named = (
                "likely"
                if hit.term.trust == "unlikely" and has_unit and not strange
                else hit.term.trust
            )
            for candidate in found:
                candidate.trust = weakest(candidate.trust, trust, named)
                candidate.first = hit.first if candidate is found[0] else candidate.first
                candidate.direct = not strange
                yield candidate
            return

    def _is_no_number(self, page: Page, at: int, measure: Measure) -> bool:
        """A number in letters, with no unit, is taken only as a count or a grade."""
        return (
            bool(measure.units) or self._thesaurus.is_small(page.word(at)) and page.word(at) != "i"
        )

    def _is_time(self, page: Page, quantity: Quantity, measure: Measure) -> bool:
        """In `Hb dopo 3 giorni 9` and `Hb nel 2019 9`, the first number says when."""
        if quantity.unit:
            return (
                quantity.unit.dimension == TIME
                and bool(measure.units)
                and measure.dimension != TIME
            )
        year = YEAR.fullmatch(page.note[quantity.start : quantity.end])
        return bool(year) and self._thesaurus.is_small(
            page.word(page.place(quantity.start, quantity.end)[0] - 1)
        )

    def _in_a_list(self, page: Page, hit: Hit) -> bool:
        """In `AST e ALT 30 e 40` the first number is not the nearest name's."""
        joined = page.word(hit.first - 1) in ("e", "ed", "and", "/")
        stem = self._thesaurus.stem(page.word(hit.first - 2))
        return (
            joined
            and stem in self._thesaurus.measurements
            and hit.first - 1 not in page.quantity_before
        )

    def _values(
        self, page: Page, name: str, wording: Wording, quantity: Quantity, hit: Hit | None
    ) -> Iterator[Candidate]:
        """What a quantity and those tied to it give the field."""
        other, link = quantity.following, quantity.link
        if wording.pair is not None and other and link in "/-":
            if quantity.numbers[0] > other.numbers[0]:
                yield from filter(
                    None, [self._read(page, name, (quantity, other)[wording.pair], "sure")]
                )
            return
        if wording.pair is not None and (hit is None or hit.term.role == "anchor"):
            if wording.pair == 0 and hit:
                yield from filter(None, [self._read(page, name, quantity, "likely")])
            return
        if link == "x":
            while quantity.following and quantity.link == "x" and other:
                quantity, other = (
                    max(quantity, other, key=lambda q: q.numbers[0]),
                    other.following if other.link == "x" else None,
                )
            yield from filter(None, [self._read(page, name, quantity, "sure")])
            return
        first = self._read(page, name, quantity, "sure")
        second = self._read(page, name, other, "sure") if other and link in "-/a" else None
        if first and second and link != "a":
            # `15/15` is a score out of its top. Otherwise these are a range, or two readings.
            top = self._measures[name].field.range
            if link == "/" and top and Decimal(second.value) == top[1]:
                second = None
            else:
                first.doubt()
                second.trust = "unlikely"
        yield from filter(None, [first, second if first else None])

    def _before(self, page: Page, hit: Hit, wording: Wording) -> Iterator[Candidate]:
        """`12.000 globuli bianchi`, `38 °C di febbre`, `III NYHA`."""
        linked = self._thesaurus.is_small(page.word(hit.first - 1)) and page.word(
            hit.first - 1
        ) not in ("e", "ed", "con", "and", "with")
        quantity = page.quantity_before.get(hit.first - linked)
        inside = page.quantity_at.get(hit.first - 1)
        # In `4 giorni di degenza` and `5ª giornata` the name starts with the number's unit.
        quantity = quantity or (inside if inside and inside.unit else None)
        if not quantity or quantity.glued or quantity.follows or hit.term.role != "name":
            return
        first = page.place(quantity.start, quantity.end)[0]
        if self._is_label(page, first - 1 - (page.word(first - 1) == ":")):
            return
        if (
            quantity.spelt
            and not quantity.unit
            and page.word(first).isalpha()
            and self._is_no_number(page, first, self._measures[hit.field])
        ):
            return
        trust: Trust = "sure" if linked and quantity.unit else "likely"
        for found in self._values(page, hit.field, wording, quantity, hit):
            found.trust, found.past = (
                weakest(found.trust, trust, hit.term.trust),
                max(hit.past, found.past),
            )
            yield found

    def _by_unit(self, page: Page, name: str, wording: Wording) -> Iterator[Candidate]:
        measure = self._measures[name]
        dimension, paired = measure.dimension, wording.pair is not None
        if not (
            paired
            or dimension in TELLING
            or dimension in SUGGESTIVE
            or (dimension == TIME and page.hits[name])
        ):
            return
        alone = sum(other.dimension == dimension for other in self._measures.values()) == 1
        for quantity in page.quantities:
            if quantity.follows or quantity.glued:
                continue
            fits = quantity.unit is not None and quantity.unit.dimension == dimension
            if not (fits or (paired and quantity.link == "/" and not quantity.unit)):
                continue
            if dimension == TIME and quantity.unit != measure.units[0][0]:
                continue
            at = page.place(quantity.start, quantity.end)[0]
            trust: Trust = "unlikely"
            if paired:
                trust = "sure" if fits else "likely"
            elif dimension in TELLING and alone:
                trust = "sure" if wording.plain else "likely"
            elif self._is_label(page, at - 1 - (page.word(at - 1) == ":")):
                continue
            for found in self._values(page, name, wording, quantity, None):
                found.trust = weakest(found.trust, trust)
                yield found

    def joined(self, page: Page, name: str, *, bare: bool) -> Iterator[Candidate]:
        """Numbers in a row, each plausible as its part: `120/80`, `38+4`."""
        field = self._grammar.codebook.fields[name]
        labelled: dict[int, tuple[Hit, Trust]] = {}
        hits = [
            hit
            for own in (name, *field.parts)
            for hit in page.hits[own]
            if hit.term.role != "absent"
        ]
        for hit in strongest(hits):
            ahead = ((at, n) for at, n in self._walk(page, hit) if at in page.quantity_at)
            for at, strange in list(ahead)[:1]:
                named: Trust = "likely" if hit.term.trust == "unlikely" else hit.term.trust
                labelled.setdefault(at, (hit, weakest(named, _trust(strange, has_unit=True))))
        if not (labelled or bare):
            return
        for at, quantity in sorted(page.quantity_at.items()):
            if quantity.follows or not (row := self._row(quantity, field.parts)):
                continue
            usual = quantity.link == field.kind.separator(field)
            if at in labelled:
                trust = labelled[at][1]
            elif bare and usual:
                trust = "sure" if row[-1][1].unit and quantity.link == "+" else "likely"
            else:
                continue
            value = field.kind.join(field, [number for number, _ in row])
            found = page.at_span(name, value, (quantity.start, row[-1][1].end), trust)
            found.parts = [(number, (part.start, part.end)) for number, part in row]
            found.direct = at in labelled and trust == "sure"
            yield found

    def _row(self, quantity: Quantity, parts: Sequence[str]) -> list[tuple[str, Quantity]]:
        row, current = [], quantity
        for name in parts:
            number = current.numbers[0]
            whole = number == number.to_integral_value() and not current.spelt
            if not (whole and self._measures[name].field.plausible(number)):
                return []
            row.append((f"{number:f}", current))
            if len(row) < len(parts):
                if not current.following or current.link not in "/+-":
                    return []
                current = current.following
        return row if len(row) > 1 else []

    def dates(self, page: Page, name: str, *, bare: bool) -> Iterator[Candidate]:
        trusts: dict[int, Trust] = {}
        for hit in strongest([hit for hit in page.hits[name] if hit.term.role != "absent"]):
            dated = ((at, n) for at, n in self._walk(page, hit) if page.tokens[at].kind == DATE)
            for at, strange in list(dated)[:1]:
                named: Trust = "likely" if hit.term.trust == "unlikely" else hit.term.trust
                trusts.setdefault(at, weakest(named, _trust(strange, has_unit=True)))
        for at, token in enumerate(page.tokens) if trusts or bare else ():
            if token.kind == DATE and (value := day(token.word, self._grammar.codebook)):
                yield page.at_span(
                    name, value, (token.start, token.end), trusts.get(at, "unlikely")
                )

    def codes(self, page: Page, name: str) -> Iterator[Candidate]:
        """A code with no list of values is the word with a digit that follows the field's name."""
        for hit in strongest([hit for hit in page.hits[name] if hit.term.role == "name"]):
            for at, strange in self._walk(page, hit):
                code = CODE.match(page.note, page.tokens[at].start)
                if code and page.tokens[at].kind in (NUMBER, WORD) and strange < 2:
                    trust = weakest(hit.term.trust, _trust(strange, has_unit=False))
                    found = page.at_span(name, code[0], code.span(), trust)
                    found.first, found.direct = hit.first, not strange
                    yield found
                    break


def _trust(strange: int, *, has_unit: bool) -> Trust:
    """By the unexpected words between a name and its value. The right unit excuses a few."""
    excess = strange - 2 if has_unit else strange
    if excess <= 0:
        return "sure"
    return "likely" if excess <= 2 else "unlikely"
