"""Load a language's word lists, once. A language with no folder here has none."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

from cartella.files.records import Settings, read_toml
from cartella.study.cues import Phrases, ScopeCue, Slots, TimeWords

FOLDER = Path(__file__).parent
# The components that are scopes, in the order in which they apply. Negation goes last.
QUALIFIERS, NEGATION = ("family", "hedges", "plans", "samples"), "negation"
T = TypeVar("T", bound=Settings)


class RegisterWords(Settings):
    """The words that differ between sentences and shorthand."""

    cut_short: tuple[str, ...] = ()
    fillers: Slots = ()
    qualifiers: Slots = ()
    joins: Slots = ()
    ends: Slots = ()
    other_units: Phrases = ()


class CommonWords(Settings):
    """`words.toml`: small words, numerals and the sets that cues may name."""

    minus: Slots = ()
    half: Slots = ()
    amends: Slots = ()
    negations: Slots = ()
    particles: Slots = ()
    chatter: Phrases = ()
    sentences: RegisterWords = RegisterWords()
    shorthand: RegisterWords = RegisterWords()
    numerals: dict[str, int] = {}
    sets: dict[str, Slots] = {}


class ComponentScopes(Settings):
    """The scopes of `negation.toml` and the like, which name the `KINDS` of grammar.py."""

    sentences: dict[str, ScopeCue] = {}
    shorthand: dict[str, ScopeCue] = {}
    both: dict[str, ScopeCue] = {}
    """For running text and shorthand alike."""


class UnitWords(Settings):
    """`units.toml`: units and the words that stand around a number."""

    counted: tuple[str, ...] = ()
    links: dict[str, str] = {}
    half: tuple[str, ...] = ()
    multipliers: dict[str, int] = {}
    endings: tuple[str, ...] = ()
    ordinals: dict[str, int] = {}
    names: tuple[str, ...] = ()
    between: str = ""
    units: dict[str, dict[str, Decimal]] = {}


class AgeWords(Settings):
    """`ages.toml`: patterns that tell an age from another length of time."""

    names: tuple[str, ...] = ()
    label: str = "(?!)"
    bare: str = "(?!)"
    opening: str = "(?!)"
    sure_before: tuple[str, ...] = ()
    sure_after: tuple[str, ...] = ()
    weak_before: tuple[str, ...] = ()
    never_before: tuple[str, ...] = ()
    never_after: tuple[str, ...] = ()


class WordsOfOneSex(Settings):
    values: tuple[str, ...] = ()
    stated: tuple[str, ...] = ()
    implied: tuple[str, ...] = ()


class SexWords(Settings):
    """`sex.toml`: the words that give the patient's sex."""

    names: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    male: WordsOfOneSex = WordsOfOneSex()
    female: WordsOfOneSex = WordsOfOneSex()


class HeadingWords(Settings):
    """`sections.toml`: the headings of sections, and of each patient's part in a handover."""

    family: tuple[str, ...] = ()
    earlier: tuple[str, ...] = ()
    unreal: tuple[str, ...] = ()
    planned: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()
    sample: tuple[str, ...] = ()
    open_ends: tuple[str, ...] = ()
    mother: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    also_own: tuple[str, ...] = ()
    bare: tuple[str, ...] = ()
    relatives: tuple[str, ...] = ()
    still_pregnant: tuple[str, ...] = ()
    births: tuple[str, ...] = ()
    earlier_brackets: tuple[str, ...] = ()
    several_patients: tuple[str, ...] = ()
    maybe_patients: tuple[str, ...] = ()
    patients: tuple[str, ...] = ()


class FormWords(Settings):
    """`forms.toml`: a form's answers and a table's titles."""

    yes: tuple[str, ...] = ()
    no: tuple[str, ...] = ()
    blank: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    letters: dict[str, Literal["yes", "no", "blank"]] = {}
    answer_labels: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    result_columns: tuple[str, ...] = ()
    other_columns: tuple[str, ...] = ()
    totals: tuple[str, ...] = ()
    timed_scores: tuple[str, ...] = ()
    minutes: tuple[str, ...] = ()
    at: tuple[str, ...] = ()
    ordinals: dict[str, int] = {}


class DamageWords(Settings):
    """`damage.toml`: the words that need each accented letter."""

    accents: dict[str, str] = {}


class SurroundingWords(Settings):
    """`surroundings.toml`: what a word near a mention does to it."""

    plain: str = ""
    clinical: str = ""
    unreal: str = ""
    people: str = ""
    patient: str = ""
    carrying: str = ""
    turning: str = ""
    passing: str = ""
    instruction: str = "(?!)"
    purpose: str = ""
    pronouns: dict[str, str] = {}
    course: str = ""
    back: str = ""
    again: str = ""
    describing: str = ""
    confirming: str = ""
    patient_at_birth: str = ""
    future: str = "(?!)"
    conditions: tuple[str, ...] = ()
    conditional: str = ""
    adding: str = ""
    not_measured: str = ""
    retracting: str = ""
    not_unreal: tuple[str, ...] = ()


class HistoryWords(Settings):
    """`history.toml`: the words which say that something is over, or never was."""

    ended_before: str = ""
    ended_after: str = ""
    past: str = ""
    earlier: str = ""
    normal: str = ""
    never: str = ""
    former: str = ""
    current: str = ""


class MeasurementPair(Settings):
    """Two measurements that are written as one, such as a blood pressure's."""

    whole: str
    parts: tuple[str, str]


class DescriptionWords(Settings):
    """`descriptions.toml`: the words by which a field's description is read."""

    head: Literal["first", "last"] = "first"
    endings: str = "(?!)"
    small: str = ""
    ordinary: str = ""
    alternatives: str = ""
    remarks: str = ""
    instructions: str = ""
    including: str = ""
    empty: str = ""
    moments: str = ""
    samples: str = ""
    date: str = ""
    sides: str = "/"
    first: str = ""
    recent: str = ""
    highest: str = ""
    lowest: str = ""
    family: str = ""
    ongoing: str = ""
    qualities: str = ""
    grades: str = ""
    pairs: tuple[MeasurementPair, ...] = ()


class DrugWords(Settings):
    """How a note speaks of drugs. From `changed_to` on, each is a pattern."""

    subject: str = ""
    other_subject: str = ""
    labels: str = ""
    ongoing: str = ""
    brands: str = ""
    before: str = ""
    after: str = ""
    stopped: str = ""
    started: str = ""
    refused: str = ""
    no_longer: str = ""
    weak: str = ""
    dose_of: str = ""
    moments: dict[str, str] = {}
    changed_to: str = "(?!)"
    before_dose: str = "(?!)"
    counted: str = "(?!)"
    frequency: str = "(?!)"
    route: str = "(?!)"
    duration: str = "(?!)"


class ResultWords(Settings):
    """How a note gives a test and its result. From `units` on, each is a pattern."""

    subject: str = ""
    names: str = ""
    unlike: str = ""
    like: str = ""
    between: str = ""
    inside: str = ""
    respectively: str = ""
    not_before: str = ""
    not_tests: str = ""
    clause_openers: str = ""
    after_unit: str = ""
    scores: str = ""
    units: str = "(?!)"
    singular: str = "(?!)"
    decisive: str = "(?!)"
    worded: str = "(?!)"
    noun: str = "(?!)"
    sought: str = "(?!)"
    reference: str = "(?!)"


class NameClass(Settings):
    """Names that are known by their head word, such as the diseases."""

    subject: str
    heads: str
    short_forms: str = ""
    unlike: str = ""
    labels: str = ""
    cues: str = ""
    longest: int = 4
    unmistakable: bool = False


class ItemWords(Settings):
    """Patterns for several like things, such as twins."""

    opening: str = "(?!)"
    scores: str = "(?!)"


class RecordWords(Settings):
    """`records.toml`: the words by which terms, and the records of a list, are found."""

    stops: str = ""
    joins: str = ""
    label_links: str = ""
    nothing: str = ""
    inside_names: str = ""
    beside_names: str = ""
    plain: str = ""
    cells: dict[str, str] = {}
    drugs: DrugWords = DrugWords()
    tests: ResultWords = ResultWords()
    classes: dict[str, NameClass] = {}
    items: ItemWords = ItemWords()


class ThesaurusEntry(Settings):
    """One entry of the thesaurus. Each of its lists is phrases between commas."""

    same: str = ""
    kinds: str = ""
    absent: str = ""
    unlike: str = ""
    levels: str = ""
    hints: str = ""
    unit: str = ""
    molar_mass: Decimal | None = None
    done: bool = False
    site: bool = False


class ThesaurusFile(Settings):
    """`thesaurus.toml`: clinical things, and the other words for each."""

    terms: dict[str, ThesaurusEntry] = {}


class HintWords(Settings):
    """`hints.toml`: words that mean about the same to a learned system."""

    before_year: str = ""
    of: str = ""
    sets: dict[str, str] = {}


@dataclass(frozen=True, eq=False)
class LanguagePack:
    """All the word lists of one language. `it/` explains each file's keys."""

    code: str
    components: dict[str, ComponentScopes]
    words: CommonWords
    time: TimeWords
    units: UnitWords
    ages: AgeWords
    sex: SexWords
    headings: HeadingWords
    forms: FormWords
    damage: DamageWords
    surroundings: SurroundingWords
    history: HistoryWords
    descriptions: DescriptionWords
    records: RecordWords
    hints: HintWords
    concepts: dict[str, ThesaurusEntry]


@cache
def pack_of(code: str) -> LanguagePack:
    def read(name: str, model: type[T]) -> T:
        path = FOLDER / code / f"{name}.toml"
        return read_toml(path, model) if code.isalpha() and path.exists() else model()

    return LanguagePack(
        code,
        {name: read(name, ComponentScopes) for name in (*QUALIFIERS, NEGATION)},
        read("words", CommonWords),
        read("time", TimeWords),
        read("units", UnitWords),
        read("ages", AgeWords),
        read("sex", SexWords),
        read("sections", HeadingWords),
        read("forms", FormWords),
        read("damage", DamageWords),
        read("surroundings", SurroundingWords),
        read("history", HistoryWords),
        read("descriptions", DescriptionWords),
        read("records", RecordWords),
        read("hints", HintWords),
        read("thesaurus", ThesaurusFile).terms,
    )
