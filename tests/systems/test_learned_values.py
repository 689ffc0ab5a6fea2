"""The learners of values and mentions: what they learn from gold that gives no places."""

import random
import re
from dataclasses import replace
from unicodedata import normalize

import pytest
from helpers import bare_study

from cartella.errors import UserError
from cartella.scoring.cells import SAME_VALUE, compare_note
from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span
from cartella.study.tasks import Task
from cartella.study.values import squeeze
from cartella.systems.learned.augmenting import altered_copies
from cartella.systems.learned.values.calibration import Calibration, Verdict
from cartella.systems.learned.values.extraction import ExtractionLearner
from cartella.systems.learned.values.marking import MarkingLearner
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.rules import Rules

# The notes below write these fields in words that neither the codebook nor the rules know.
CODEBOOK = """
subject = "note di reparto"
language = { code = "it", yes = ["sì"], no = ["no"] }
[fields]
punteggio = { type = "integer", description = "punteggio di gravità", range = [0, 99] }
esito = { type = "category", description = "esito", values = ["A", "B"] }
presidio = { type = "condition", description = "uso di un presidio" }
mai = { type = "number", description = "ferritina", unit = "ng/ml", range = [1, 2000] }
[fields.cure]
type = "list"
description = "cure"
key = "nome"
fields.nome = { type = "term", description = "nome" }
fields.giorni = { type = "integer", description = "durata", range = [1, 60] }
"""


def invented(number):
    rng = random.Random(number)
    score, outcome = rng.randrange(10, 99), rng.choice("AB")
    parts = [
        f"zq {score}",
        f"letto {rng.randrange(10, 99)}",
        {"A": "verdix", "B": "rossox"}[outcome],
    ]
    fields = {"punteggio": str(score), "esito": outcome}
    if has := rng.choice(["", "sì", "no"]):
        parts.append("tubolo in sede" if has == "sì" else "senza tubolo")
        fields["presidio"] = has
    names = ("".join(rng.choices(["ba", "lu", "fo", "ki", "ne"], k=3)) + "zel" for _ in "ab")
    records = [{"nome": name, "giorni": str(rng.randrange(2, 30))} for name in dict.fromkeys(names)]
    parts += [f"dato {record['nome']} per {record['giorni']} gg" for record in records]
    rng.shuffle(parts)
    return Note(str(number), ", ".join(parts), fields={**fields, "cure": records})


def f1(answer, notes, codebook):
    compared = (compare_note(note, answer(note.text), codebook).cells for note in notes)
    cells = [cell for cells in compared for cell in cells if cell.field.normalised]
    right = sum(cell.outcome in SAME_VALUE for cell in cells)
    return 2 * right / sum(bool(cell.gold) + bool(cell.given) for cell in cells)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    found = bare_study(tmp_path_factory.mktemp("bare"))
    (found.root / "fixtures/ward").mkdir()
    (found.root / "fixtures/ward/codebook.toml").write_text(CODEBOOK, encoding="utf-8")
    return found


@pytest.fixture(scope="module")
def ward(study):
    return ExtractionLearner(Lexer(study.domain("ward")), augment=False)


@pytest.fixture(scope="module")
def model(ward):
    fitted = ward.fit([invented(number) for number in range(40)])
    return ward.calibrated(fitted, [(fitted, [invented(number) for number in range(200, 260)])])


@pytest.fixture(scope="module")
def obstetrics(study):
    return ExtractionLearner(Lexer(study.domain("obstetrics")), augment=False)


@pytest.fixture(scope="module")
def dev(study):
    return [note for note in study.domain("obstetrics").gold if note.split == "dev"]


def test_it_learns_a_wards_own_words_for_numbers_categories_conditions_and_lists(ward, model):
    new, codebook = [invented(number) for number in range(100, 130)], ward.lexer.codebook
    assert f1(model.answer, new, codebook) > 0.97
    assert f1(Rules(Task.EXTRACTION, ward.lexer).read, new, codebook) < 0.5


def test_each_value_has_the_place_that_shows_it(model):
    note = "letto 31, dato lufonezel per 12 gg, rossox, zq 47, senza tubolo"
    answer = model.answer(note)
    shown = {cell.field: note[slice(*cell.span)] for value in answer.values for cell in value.cells}
    assert shown == {
        "punteggio": "47",
        "esito": "rossox",
        "presidio": "tubolo",
        "nome": "lufonezel",
        "giorni": "12",
    }
    assert answer.fields["presidio"] == "no"
    assert {value.by for value in answer.values} == {"learned"}


def test_a_field_with_no_example_is_named_and_flagged_and_never_filled(ward, model):
    assert ward.check([invented(number) for number in range(12)]) == [
        "No note has an example, so these are not learnt, and stay empty: mai."
    ]
    answer = model.answer("zq 47, verdix, ferritina 230 ng/ml")
    assert "mai" not in answer.fields
    assert "missed: mai=230" in map(str, answer.flags)


def test_two_rival_values_are_flagged_and_doubted(model):
    assert not model.answer("zq 47, verdix").flags
    [flag] = model.answer("zq 47, verdix, zq 52").flags
    assert (flag.kind, flag.field) == ("uncertain", "punteggio")
    assert set(flag.value.split(" | ")) == {"47", "52"}
    assert model.doubt("zq 47, verdix, zq 52") > model.doubt("zq 47, verdix") + 0.2


def test_a_gold_that_says_no_to_whatever_is_not_mentioned_is_followed(ward):
    notes = [invented(number) for number in range(60)]
    silent = (note for note in notes if note.fields.get("presidio") != "no")
    model = ward.fit([replace(note, fields={"presidio": "no", **note.fields}) for note in silent])
    assert model.answer("zq 47, tubolo in sede, verdix").fields["presidio"] == "sì"
    answer = model.answer("zq 47, verdix")
    assert answer.fields["presidio"] == "no"
    assert "presidio" not in answer.evidence


@pytest.mark.parametrize(
    ("note", "flag"),
    [
        ("verdix, zq >47", "uncertain: punteggio=>47"),
        ("verdix, punteggio < 20", "uncertain: punteggio=< 20"),
        ("verdix, ferritina 9000 ng/ml", "implausible: mai=9000 ng/ml"),
    ],
)
def test_a_bound_or_a_number_out_of_range_is_withheld_and_flagged(model, note, flag):
    answer = model.answer(note)
    assert answer.fields.keys().isdisjoint(["punteggio", "mai"])
    assert flag in map(str, answer.flags)


def test_a_number_is_not_rescaled_against_its_unit(obstetrics, dev):
    model = obstetrics.fit(dev[:60])
    assert model.answer("ps femmina peso 3200").fields["peso_neonato"] == "3.200"
    assert "peso_neonato" not in model.answer("ps femmina peso 3200 kg").fields


def test_an_unscored_field_is_not_learnt_as_empty(ward):
    notes = [invented(number) for number in range(60)]
    for at, note in enumerate(notes[12:], start=12):
        fields = {name: value for name, value in note.fields.items() if name != "punteggio"}
        notes[at] = replace(note, fields=fields, unscored=frozenset(["punteggio"]))
    assert ward.fit(notes).answer("verdix, zq 47, letto 20").fields["punteggio"] == "47"


@pytest.mark.parametrize("note", ["", " ", "...", "\u0301", "9" * 400, "zq " * 3000, "\ud800 zq 4"])
def test_a_strange_note_gets_an_answer(model, note):
    assert not model.answer(note).failed


def test_accents_that_are_typed_apart_give_the_same_words(obstetrics):
    text = "già obesità, nessunpeso più 3"
    composed, apart = (obstetrics.splitter.pieces(normalize(form, text)) for form in ("NFC", "NFD"))
    assert [piece.word for piece in apart] == [piece.word for piece in composed]
    assert apart[1].word == "obesita"


def test_obstetrics_is_learnt_from_its_codebook_alone_and_shuffled_labels_teach_nothing(
    obstetrics, dev
):
    training, scored, codebook = dev[:90], dev[90:], obstetrics.lexer.codebook
    assert f1(obstetrics.fit(training).answer, scored, codebook) > 0.85
    labels = random.Random(0).sample([note.fields for note in training], len(training))
    shuffled = [replace(note, fields=own) for note, own in zip(training, labels, strict=True)]
    assert "Mostly not found in their notes" in " ".join(obstetrics.check(shuffled))
    assert f1(obstetrics.fit(shuffled).answer, scored, codebook) < 0.03


def test_altered_copies_differ_and_keep_their_labels_true(obstetrics, dev):
    copies = altered_copies(obstetrics.lexer, dev, 0, 2)
    assert copies == altered_copies(obstetrics.lexer, dev, 0, 2)
    pairs = list(zip(dev * 2, copies, strict=True))
    assert sum(note.text != copy.text for note, copy in pairs) > 200
    assert sum(copy.fields.keys() > note.fields.keys() for note, copy in pairs) > 30
    assert sum(copy.fields.get("pH") != note.fields.get("pH") for note, copy in pairs) > 10
    for copy in copies:
        digits = re.sub(r"\D", "", copy.text)
        for name in copy.fields.keys() & {"pH", "reparto", "pCO2_mmHg", "peso_materno"}:
            assert re.sub(r"\D", "", copy.fields[name]) in digits
        assert squeeze(copy.fields.get("dottore", "")) in squeeze(copy.text)


def test_a_saved_model_answers_the_same_and_refuses_a_changed_field(study, ward, model, tmp_path):
    model.save(tmp_path)
    note = invented(500).text
    assert ward.open(tmp_path).answer(note).fields == model.answer(note).fields
    (study.root / "fixtures/changed").mkdir()
    changed = CODEBOOK.replace('["A", "B"]', '["B", "A", "C"]')
    (study.root / "fixtures/changed/codebook.toml").write_text(changed, encoding="utf-8")
    with pytest.raises(UserError, match="changed the type, unit or values of esito"):
        ExtractionLearner(Lexer(study.domain("changed"))).open(tmp_path)
    (tmp_path / "weights.npz").write_bytes((tmp_path / "weights.npz").read_bytes()[:99])
    with pytest.raises(UserError, match="is missing or damaged"):
        ward.open(tmp_path)


def test_mentions_are_learnt_from_spans(ward):
    def marked(number):
        note = invented(number)
        starts = {record["nome"]: note.text.index(record["nome"]) for record in note.fields["cure"]}
        spans = sorted(Span(start, start + len(name), "cure") for name, start in starts.items())
        return replace(note, spans=tuple(spans))

    model = MarkingLearner(ward.lexer).fit([marked(number) for number in range(30)])
    for note in map(marked, range(100, 110)):
        assert tuple(model.answer(note.text).spans) == note.spans


def test_calibration_brings_an_overconfident_model_down_to_its_record():
    outcomes = [(Verdict("x", True, 0.99), at % 10 < 7) for at in range(1000)]
    outcomes += [(Verdict("x", False, 0.8), at % 100 > 0) for at in range(1000)]
    calibration = Calibration.fit(outcomes)
    assert calibration.confidence(Verdict("x", True, 0.99)) == pytest.approx(0.7, abs=0.02)
    assert calibration.confidence(Verdict("x", False, 0.8)) == pytest.approx(0.99, abs=0.01)
    assert Calibration.fit([]).confidence(Verdict("x", True, 0.8)) == pytest.approx(0.8)
