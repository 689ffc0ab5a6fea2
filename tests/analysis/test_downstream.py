"""`cartella downstream` as a user runs it, on four splits and boosters of a few trees."""

import csv
import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import SECRET, in_process, write_jsonl

from cartella.analysis.downstream import run as study_run
from cartella.analysis.downstream import splits
from cartella.analysis.downstream.experiment import CLASSIFIERS
from cartella.analysis.downstream.findings import AVERAGE
from cartella.benchmark.looks import count_looks
from cartella.errors import UserError
from cartella.models.store import open_store
from cartella.study.folder import Study, init_study
from cartella.study.gold.notes import read_gold
from cartella.study.tasks import Task
from simulations.outcomes import outcomes_csv

SHORT = {
    "XGBoost": {"n_estimators": (4, 8), "learning_rate": (0.4,), "max_depth": (3,)},
    "CatBoost": {"iterations": (4, 8), "learning_rate": (0.4,), "depth": (3,)},
}
MENTIONS = {"PM": "pacemaker", "DB": "diabete mellito", "HY": "ipertensione arteriosa"}


def anamneses(count):
    """With outcomes that follow PM and a low EF."""
    random, notes, outcomes = np.random.default_rng(0), [], []
    for number in range(count):
        present = [name for name in MENTIONS if random.random() < 0.5]
        fraction = int(random.integers(20, 70))
        mentions = "".join(f"Presenta {MENTIONS[name]}. " for name in present)
        notes.append(
            {
                "id": f"{SECRET}-{number:03d}",
                "text": f"{mentions}FE {fraction}%. Stanza {number} del reparto {SECRET}.",
                "fields": dict.fromkeys(present, "present") | {"EF": str(fraction)},
                "split": "test" if number % 2 else "dev",
            }
        )
        odds = 6 * ("PM" in present) - 3 - (fraction - 45) / 10
        outcomes.append(odds + random.logistic() > 0)
    return notes, outcomes


NOTES, OUTCOMES = anamneses(160)


def write_outcomes(outcomes, notes=NOTES):
    rows = [
        f"{note['id']};{'sì' if outcome else 'no'}\n"
        for note, outcome in zip(notes, outcomes, strict=False)
    ]
    Path("esiti.csv").write_text("id;esito\n" + "".join(rows), encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, grid in SHORT.items():
        monkeypatch.setitem(CLASSIFIERS, name, replace(CLASSIFIERS[name], grid=grid))
    monkeypatch.setattr(splits, "SPLITS", 4)
    init_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "fixtures/cardiology/private/gold.jsonl", NOTES)
    write_outcomes(OUTCOMES)
    return tmp_path


@pytest.fixture
def no_page(monkeypatch):
    """Its charts take longer than these fits."""
    monkeypatch.setattr(study_run, "render_page", lambda *_: "")


def run(*args, answers=None, outcomes=("--outcomes=esiti.csv",), jobs=1):
    answer_file = (
        [] if answers is None else ["--answers", write_jsonl(Path("answers.jsonl"), answers)]
    )
    return in_process(
        "downstream", "--domain=cardiology", f"--jobs={jobs}", *outcomes, *answer_file, *args
    )


def figures(*args, **options):
    return json.loads(run("--json", *args, **options).stdout)


def without(*names, notes=NOTES):
    return [
        {"id": note["id"], "fields": {k: v for k, v in note["fields"].items() if k not in names}}
        for note in notes
    ]


def test_a_signal_is_found_and_its_loss_is_detected(folder, browse):
    result = run(answers=without("PM"))
    assert result.exit_code == 0
    assert "The extracted table predicts worse than the gold one" in result.stdout
    page, sheet = (
        folder / f"reports/out/downstream--cardiology--answers.jsonl--esito.{ending}"
        for ending in ("html", "csv")
    )
    lines = list(csv.DictReader(sheet.read_text(encoding="utf-8").splitlines()))

    def picked(**wanted):
        return [line for line in lines if wanted.items() <= line.items()]

    for name in CLASSIFIERS:
        [gold] = picked(figure="score", table="gold", classifier=name, metric="f1")
        assert float(gold["value"]) > 0.8
        shares = picked(figure="importance", table="gold", classifier=name)
        assert max(shares, key=lambda line: float(line["value"]))["of"] == "PM"
        counts = picked(figure="confusion", table="extracted", classifier=name)
        assert sum(float(line["value"]) for line in counts) == 4 * 32
    [gap] = picked(figure="difference", classifier=AVERAGE, metric="f1")
    [effect] = picked(figure="anova", metric="f1", of="table")
    assert float(gap["high"]) < 0
    assert float(effect["p"]) < float(gap["p"])
    for text in (
        result.stdout,
        page.read_text(encoding="utf-8"),
        sheet.read_text(encoding="utf-8"),
    ):
        assert SECRET not in text
        assert "Synthetic" not in text
    opened = browse(page)
    assert (opened.requested, opened.complaints) == ([page.as_uri()], [])
    assert f"{float(gap['value']):+.3f}" in opened.inner_text("#differences .headline")
    assert opened.locator(".chart svg").count() == 3
    assert opened.locator("table.heat").count() == 6


@pytest.mark.usefixtures("no_page")
def test_shuffled_outcomes_score_at_chance(folder):
    notes, outcomes = anamneses(1000)
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", notes)
    write_outcomes(np.random.default_rng(0).permutation(outcomes), notes)
    findings = figures(answers=without("HY", notes=notes))
    share = findings["positive"] / findings["notes"]
    chance = {"accuracy": 0.5, "roc_auc": 0.5, "average_precision": share}
    for name, table in product(CLASSIFIERS, ("gold", "extracted")):
        scores = {
            metric: findings["classifiers"][name][table][metric]["value"] for metric in chance
        }
        assert scores == pytest.approx(chance, abs=0.05)
    assert findings["beats_chance"] == {"gold": False, "extracted": False}
    assert "not shown to beat chance" in findings["verdict"][1]


def test_the_rules_give_the_gold_table_and_nothing_is_claimed_from_that(folder):
    findings = figures("--model=rules", "--split=test")
    assert (findings["system"], findings["notes"]) == ("rules", 80)
    assert findings["left_out"] == {"outside the test split": 80}
    assert "identical on these notes" in findings["verdict"][0]
    gap = findings["classifiers"][AVERAGE]["difference"]["f1"]
    assert gap == {"splits": 4, "value": 0, "low": None, "high": None, "p": None}
    assert findings["tests"]["f1"]["anova"]["table"]["p"] is None
    study = Study.find(folder)
    with open_store(study.store_dir) as store:
        assert (
            count_looks(
                study, store, "cardiology", Task.EXTRACTION, study.domain("cardiology").gold
            )
            == 1
        )


@pytest.mark.usefixtures("no_page")
def test_every_note_is_accounted_for_and_failed_ones_stay(folder):
    gold = [{"id": "bare", "text": "x"}, *(note | {"unscored": ["NYHA"]} for note in NOTES)]
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", gold)
    write_outcomes(OUTCOMES[:150])
    answers = [{"id": NOTES[0]["id"], "status": "timeout"}, *without("HY")[3:]]
    answers.append({"id": NOTES[1]["id"], "status": SECRET})
    result = run(answers=answers)
    assert result.exit_code == 1
    for sentence in (
        "Used 150 notes",
        "Left out: 1 note with no labelled fields; 10 notes with no row in the outcomes.",
        "Fields left out (not labelled in the gold): NYHA.",
        "3 notes failed. A failed note stays in the study",
        "(1 timeout, 1 other, 1 missing)",
        "has no provenance record",
        "No F1 difference was detected, which does not show that the tables are equivalent",
    ):
        assert sentence in result.stdout


@pytest.mark.usefixtures("no_page")
def test_the_figures_follow_the_seed_and_not_the_order_of_rows_or_the_jobs(folder):
    first = figures(answers=NOTES)["classifiers"]
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", NOTES[::-1])
    assert figures(answers=NOTES, jobs=2)["classifiers"] == first
    assert figures("--seed=1", answers=NOTES)["classifiers"] != first


def test_a_system_that_extracts_nothing_scores_as_the_majority_class():
    findings = figures(answers=without("EF", *MENTIONS))
    for name in CLASSIFIERS:
        assert findings["classifiers"][name]["extracted"] == findings["baselines"]["Majority class"]


@pytest.mark.usefixtures("no_page")
def test_another_domain_whose_outcome_is_one_of_its_fields(folder, obstetrics):
    dev = [note for note in obstetrics.gold if note.split == "dev" and "sesso" in note.fields]
    rows = "".join(f"{note.id},{note.fields['sesso']}\n" for note in dev)
    (folder / "sesso.csv").write_text(f"id,sesso\n{rows}", encoding="utf-8")
    findings = figures("--domain=obstetrics", "--positive=F", outcomes=["--outcomes=sesso.csv"])
    assert findings["positive"] == sum(note.fields["sesso"] == "F" for note in dev)
    assert findings["fields_left_out"]["the outcome itself"] == ["sesso"]
    assert {"pH", "tipologia_parto", "diabete"} <= findings["differing"].keys()


@pytest.mark.parametrize(
    ("outcomes", "args", "answers", "message"),
    [
        ([True] * 4 + [False] * 99, ["--model=absent:1b"], None, "4 positive and 99 negative.*57"),
        ([False] * 160, [], NOTES, "too small to split, with 0 positive and 160 negative"),
        (OUTCOMES, ["--model=rules"], NOTES, "--answers are already extracted"),
        (OUTCOMES, [], [{"id": NOTES[0]["id"], "status": "timeout"}], "for none of the 160 notes"),
    ],
)
def test_a_study_that_cannot_be_run_says_why(folder, outcomes, args, answers, message):
    write_outcomes(outcomes)
    with pytest.raises(UserError, match=message):
        run(*args, answers=answers)
    assert not list(folder.glob("reports/out/[!.]*"))


def test_five_notes_of_one_patient_are_one_case(folder):
    gold = [note | {"group": SECRET} if n < 5 else note for n, note in enumerate(NOTES)]
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", gold)
    write_outcomes([True] * 8 + [False] * 152)
    with pytest.raises(UserError, match="4 positive and 152 negative cases"):
        run(answers=NOTES)


@pytest.mark.usefixtures("no_page")
def test_a_gold_that_labels_only_some_fields(folder):
    partial = [note | labels for note, labels in zip(NOTES, without("HY", "DB"), strict=True)]
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", partial)
    assert "It never fills HY, as the" in run("--fields=PM,EF,HY", answers=NOTES).stdout


@pytest.mark.usefixtures("no_page")
def test_a_taggers_training_notes_are_left_out_however_it_answers(folder):
    def spans(text):
        mentions = [
            (text.find(phrase), phrase, label)
            for label, phrase in MENTIONS.items()
            if phrase in text
        ]
        return [
            {"start": at, "end": at + len(phrase), "label": label} for at, phrase, label in mentions
        ]

    gold = [note | {"spans": spans(note["text"])} for note in NOTES]
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", gold)
    train = ["ner", "train", "dictionary", "--domain=cardiology", "--name=mine", "--replace"]
    in_process(*train)
    write_jsonl(
        folder / "notes.jsonl", [{"id": note["id"], "text": note["text"]} for note in NOTES]
    )
    model = ["--domain=cardiology", "--model=tagger:mine"]
    in_process("apply", "extraction", "notes.jsonl", "-o", "values.csv", *model)
    direct, applied = figures(*model), figures("--answers=values.csv")
    assert direct == applied
    assert direct["left_out"] == {"that tagger:mine learnt from, by text or by patient": 80}
    assert (direct["system"], direct["notes"]) == ("tagger-mine", 80)
    assert direct["differing"]["EF"] == 80  # it was shown no such span
    others = gold[40:]  # they teach the same entries
    write_jsonl(folder / "fixtures/cardiology/private/gold.jsonl", others)
    in_process(*train)
    with pytest.raises(UserError, match="the notes that it learnt from cannot be left out"):
        run("--answers=values.csv")


def test_the_shipped_outcomes_are_marked_everywhere_and_come_from_their_script(folder):
    domain = folder / "fixtures/cardiology"
    (domain / "private/gold.jsonl").unlink()
    codebook = Study.find(folder).domain("cardiology").codebook
    made = outcomes_csv(read_gold([domain / "gold.jsonl"], codebook), codebook)
    assert (domain / "outcomes.csv").read_text(encoding="utf-8") == made
    result = run("--split=dev", f"--answers={domain / 'gold.jsonl'}", outcomes=())
    [page], [sheet] = (list(folder.glob(f"reports/out/*.{ending}")) for ending in ("html", "csv"))
    assert "Synthetic outcomes." in result.stdout
    assert "Synthetic outcomes." in page.read_text(encoding="utf-8")
    lines = csv.DictReader(sheet.read_text(encoding="utf-8").splitlines())
    assert {line["synthetic_outcomes"] for line in lines} == {"True"}


@pytest.mark.parametrize("place", ["private/gold.jsonl", "gold.jsonl", "named.jsonl"])
def test_the_shipped_outcomes_are_never_joined_to_a_users_gold(folder, place):
    domain = folder / "fixtures/cardiology"
    (domain / "private/gold.jsonl").unlink()
    shipped = csv.DictReader((domain / "outcomes.csv").read_text(encoding="utf-8").splitlines())
    same_ids = [note | {"id": row["id"]} for note, row in zip(NOTES, shipped, strict=False)]
    path = write_jsonl(domain / place, same_ids)
    options = [f"--gold={path}"] if place == "named.jsonl" else []
    with pytest.raises(UserError, match="name your outcomes with --outcomes"):
        run(*options, outcomes=())


def test_an_edited_file_of_figures_is_refused_before_the_fits(no_page, monkeypatch):
    sheet = Path(figures(answers=without("PM"))["csv"])
    assert Path(figures("--seed=1", answers=without("PM"))["csv"]) == sheet
    sheet.write_text("my own sums")
    monkeypatch.delattr(study_run, "run_classifiers")
    with pytest.raises(UserError, match="would be lost"):
        run(answers=without("PM"))
    assert sheet.read_text() == "my own sums"
