"""`cartella learn correction`: what it learns from notes and their corrections, and what not."""

import json
import random
import re
import shutil
import tomllib
from dataclasses import replace
from statistics import fmean

import pytest
from helpers import bare_study, in_process, owner_only, write_jsonl

from cartella.errors import UserError
from cartella.scoring.words import word_metrics
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.tasks import Task
from cartella.systems.learned.correction.alignment import align
from cartella.systems.learned.correction.learner import CorrectionLearner
from cartella.systems.learned.correction.pieces import Scanner
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.rules import Rules


def notes(*pairs, patient=None):
    return [
        Note(f"{text}-{at}", text, corrected, group=patient or f"{text}-{at}")
        for at, (text, corrected) in enumerate(pairs)
    ]


def f1(answer, scored):
    return fmean(word_metrics(note, answer(note.text), None)["word_f1"] for note in scored)


def flagged(answer, kind):
    return [flag.value for flag in answer.flags if flag.kind == kind]


def offered(model):
    entries = tomllib.loads(model.offer.text)["entries"] if model.offer else []
    return {(short, entry["long"]) for entry in entries for short in entry["short"]}


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    return CorrectionLearner(
        Lexer(bare_study(tmp_path_factory.mktemp("bare")).domain("obstetrics"))
    )


@pytest.fixture(scope="module")
def dev(obstetrics):
    return [note for note in obstetrics.gold if note.split == "dev"]


@pytest.fixture(scope="module")
def model(learner, dev):
    return learner.fit(dev[:90])


@pytest.mark.parametrize(
    ("note", "correction", "links"),
    [
        ("t.c. urg", "taglio cesareo urgente", {"tc": "taglio cesareo", "urg": "urgente"}),
        (
            "mef a 38w",
            "morte endouterina fetale a 38 settimane",
            {"mef": "morte endouterina fetale", "w": "settimane"},
        ),
        ("sessofpeso3160", "sesso femminile, peso 3160", {"sessofpeso": "sesso femminile peso"}),
        (
            "grav+ab",
            "gravidanza, pregresso aborto",
            {"grav": "gravidanza", "+ab": "pregresso aborto"},
        ),
        ("apgar89 nasicta", "apgar 8/9 nascita", {"89": "8/9", "nasicta": "nascita"}),
    ],
)
def test_it_aligns_a_note_with_its_correction(note, correction, links):
    scan = Scanner([]).pieces
    found = align(note, scan(note), correction, scan(correction))
    pairs = (("".join(piece.key for piece in link.typed), link.written) for link in found)
    assert {typed: written for typed, written in pairs if typed != written} == links


def test_it_beats_the_rules_on_other_notes(learner, model, dev):
    assert f1(Rules(Task.CORRECTION, learner.lexer).read, dev[90:]) < 0.7
    assert f1(model.answer, dev[90:]) > 0.88


@pytest.mark.parametrize(
    ("note", "correction"),
    [
        ("t.c.3/4/19 x ctg patol", "taglio cesareo 3/4/19 per cardiotocografia patologica"),
        ("vista in ps, poi ps 3200gr", "vista in pronto soccorso, poi parto spontaneo 3200 grammi"),
        ("tc per distoica, cardiotoc", "taglio cesareo per distocia, cardiotocografia"),
        ("tc, liquidotinto", "taglio cesareo, liquido tinto"),
        ("TC URG DR ESPOSITO", "taglio cesareo urgente dottor Esposito"),
        ("dott.ssa rossini, ph7,21", "dottoressa Rossini, pH 7,21"),
    ],
)
def test_it_writes_a_new_note_out(model, note, correction):
    assert model.answer(note).corrected == correction


@pytest.mark.parametrize(
    "note",
    [
        "L'anticoagulante dell'anno scorso è stato ripreso da entrambi i coniugi.",
        "Ecocardiogramma transesofageo e pacemaker, vitamina b12 + acido folico.",
        "tipo 2 +obesità, con la figlia Nora",
        "",
        " \n.",
        "\u0301 " + "a" * 500,
    ],
)
def test_it_leaves_alone_what_is_right(model, note):
    assert model.answer(note).corrected == note


def test_a_changed_number_is_flagged_and_not_applied(model):
    answer = model.answer("tc urg apgar 89")
    assert answer.corrected == "taglio cesareo urgente Apgar 8/9"
    assert flagged(answer, "numbers_changed")
    assert answer.applied.corrected == "taglio cesareo urgente Apgar 89"
    assert model.answer("apgar 10 peso 89").corrected == "Apgar 10 peso 89"


def test_a_changed_negation_is_flagged_and_not_applied(learner):
    taught = notes(*((f"paz nn fuma da {n} anni", f"paziente non fuma da {n} anni") for n in "234"))
    answer = learner.fit(taught).answer("paz nn beve")
    assert answer.corrected == "paziente non beve"
    assert flagged(answer, "negation_changed")
    assert answer.applied.corrected == "paziente nn beve"


def test_it_doubts_what_it_has_not_seen(model):
    known, strange = "tc urg 3/4/19", "tc urg x qzr e bfk"
    assert not model.answer(known).flags
    assert flagged(model.answer(strange), "uncertain") == ["qzr", "bfk"]
    assert model.doubt(known) < 0.3 < 1 < model.doubt(strange)


def test_its_confidence_follows_the_notes_held_out(learner, model, dev):
    held_out = dev[90:]
    other_ward = [replace(note, corrected=note.text) for note in held_out]
    usual, wary = (learner.calibrated(model, [(model, part)]) for part in (held_out, other_ward))
    expected = sum(usual.doubt(note.text) for note in held_out)
    assert 0 < 2 * expected < sum(wary.doubt(note.text) for note in held_out)


def test_shuffled_corrections_teach_nothing(learner, dev):
    corrections = [note.corrected for note in dev[:90]]
    random.Random(0).shuffle(corrections)
    shuffled = [
        replace(note, corrected=other)
        for note, other in zip(dev, corrections, strict=False)
        if other != note.corrected
    ]
    model, rules = learner.fit(shuffled), Rules(Task.CORRECTION, learner.lexer)
    assert f1(model.answer, dev[90:]) == pytest.approx(f1(rules.read, dev[90:]), abs=0.01)
    assert model.offer is None
    with pytest.raises(UserError, match="no correction resembles its note"):
        learner.check(shuffled)
    assert "Left out: 3 notes" in learner.check([*dev[90:100], *shuffled[:3]])[0]


def test_gold_outweighs_a_teacher(learner):
    def meaning(words, count):
        return notes(
            *((f"vista in so alle {n}", f"vista in {words} alle {n}") for n in range(count))
        )

    gold, taught = meaning("sala operatoria", 2), meaning("sala ostetrica", 4)
    assert learner.fit(gold, taught).answer("in so").corrected == "in sala operatoria"
    student = learner.fit([], taught)
    assert student.answer("in so").corrected == "in sala ostetrica"
    assert student.offer is None


def test_it_keeps_what_a_glossary_knows(lexer, dev):
    model = CorrectionLearner(lexer).fit(dev[:40])
    assert f1(model.answer, dev[40:]) > f1(Rules(Task.CORRECTION, lexer).read, dev[40:]) - 0.01
    assert model.answer("tc, tia").corrected == "taglio cesareo, attacco ischemico transitorio"
    assert "tc" not in dict(offered(model))


def test_it_offers_no_name_no_typo_and_nothing_of_one_patient(learner):
    note = "espos va in so con dr {0}, sorela alle {1}"
    correction = "Esposito va in sala operatoria con dottor {0}, sorella alle {1}"
    shared = notes(*((note.format("iann", n), correction.format("iannone", n)) for n in "12"))
    alone = notes(
        *((f"ha la sla dal {n}", f"ha la sclerosi laterale dal {n}") for n in "12"), patient="a"
    )
    model = learner.fit([*shared, *alone])
    assert offered(model) == {("so", "sala operatoria"), ("dr", "dottor")}
    assert model.answer("ha la sla").corrected == "ha la sclerosi laterale"


def test_a_saved_model_is_the_same_each_time(learner, model, dev, tmp_path):
    model.save(tmp_path)
    opened = learner.open(tmp_path)
    assert opened.saved == CorrectionLearner(learner.lexer).fit(dev[:90]).saved
    for note in dev[90:]:
        assert opened.answer(note.text) == model.answer(note.text)


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"cesareo":', '"cesareo":-', 1), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "upgrade cartella"),
    ],
)
def test_a_damaged_file_is_refused_without_its_words(learner, model, tmp_path, damage, error):
    model.save(tmp_path)
    file = tmp_path / "corrector.json"
    file.write_text(damage(file.read_text()))
    with pytest.raises(UserError, match=error) as raised:
        learner.open(tmp_path)
    assert "cesareo" not in str(raised.value)


def test_the_command_offers_a_glossary_that_helps_the_rules(tmp_path, monkeypatch, dev):
    study = bare_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "fixtures/obstetrics"
    rows = [{"id": note.id, "text": note.text, "corrected": note.corrected} for note in dev[:30]]
    write_jsonl(folder / "private/gold.jsonl", rows)

    def score_of_rules():
        lexer = Lexer(Study.find(tmp_path).domain("obstetrics"))
        return f1(Rules(Task.CORRECTION, lexer).read, dev[40:])

    said = in_process("learn", "correction").output
    file = study.trained_dir("obstetrics") / "correction/short_forms.toml"
    assert re.search(rf"lacks \d\d short forms.*: {file.relative_to(tmp_path)}", said)
    assert owner_only(file)
    assert not (folder / "glossary.toml").exists()
    before = score_of_rules()
    shutil.copy(file, folder / "glossary.toml")
    assert score_of_rules() > before + 0.08
