"""A trained tagger among the other systems: in the benchmark, the gate, the report and `apply`."""

import shutil

import pytest
from forked import run_pytest
from helpers import SECRET, cartella, figures, in_process, write_jsonl

from cartella.errors import UserError
from cartella.study.folder import init_study

GOLD = "fixtures/cardiology/private/gold.jsonl"
DOMAIN, TAGGER = "--domain=cardiology", "--model=tagger:dictionary"


def note(number, split, word="iperteso"):
    """The dictionary learns only the words of `dev`."""
    text = f"nega diabete. {word}. {SECRET} {split} {number}"
    return {
        "id": f"{split}-{number}",
        "text": text,
        "fields": {"HY": "present", "DB": "absent"},
        "spans": [[5, 12, "NODB"], [14, 14 + len(word), "HY"]],
        "split": split,
    }


DEV = [note(number, "dev") for number in range(10)]
TEST = [note(number, "test", "iperteso" if number % 2 else "ipertensione") for number in range(20)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    init_study(folder)
    write_jsonl(folder / GOLD, DEV + TEST)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        in_process("ner", "train", "dictionary", DOMAIN)
    return folder


@pytest.fixture
def study(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def bench(*args):
    return run_pytest("benchmarks", DOMAIN, "-m", "not correction", *args)


def test_taggers_models_and_rules_stand_in_one_table(study, server, browse):
    server.notes = [row | {"fields": {"HY": "present", "FA": "present"}} for row in TEST]
    bench("--split=test", TAGGER, "--model=rules", "--model=gemma3:4b", "--prompt=basic")
    table = {key: float(line["value"]) for key, line in figures(study, "norm_f1").items()}
    assert table["tagger-dictionary", "spans"] == pytest.approx(60 / 70)
    assert (table["rules", "lexer"], table["gemma3-4b", "basic"]) == (1, 0.5)
    spans = figures(study, "span_f1")
    assert spans.keys() == {("rules", "lexer"), ("tagger-dictionary", "spans"), ("empty", "")}
    assert spans["tagger-dictionary", "spans"]["against_best"] == "behind"

    paper = study / "reports/out/paper"
    matrix = (paper / "cardiology-ner-test--confusion-tagger-dictionary.csv").read_text("utf-8-sig")
    assert matrix.splitlines()[:3] == [
        "gold,HY,NODB,other edges,not found",
        "HY,10,0,0,10",
        "NODB,0,20,0,0",
    ]
    shares = (paper / "cardiology-extraction-test--states.csv").read_text("utf-8-sig")
    [denied] = [line.split(",")[1:] for line in shares.splitlines() if line.startswith("DB,")]
    assert list(map(float, denied)) == [20, 0, 1, 0, 0, 1, 0]
    assert not any(SECRET in path.read_text() for path in paper.parent.rglob("[!.]*.*"))
    page = browse(study / ".cartella/drilldown.html")
    page.select_option("[name=board]", label="NER: cardiology, 20 test notes")
    page.select_option("[name=a]", label="tagger-dictionary/spans")
    assert page.locator("article del").first.inner_text().strip() == "[HY: ipertensione]"
    assert not page.complaints


def test_a_tagger_is_never_scored_on_a_note_that_it_saw(study):
    refused = bench(TAGGER)
    assert refused.ret == 2
    assert (
        "learnt from every one of the 10 dev notes" in refused.stderr.str() + refused.stdout.str()
    )

    fresh = [note(number, "dev", "ipertensione") for number in range(10, 14)]
    write_jsonl(study / GOLD, DEV + fresh + TEST)
    bench("-k", "tagger").stdout.fnmatch_lines(["*learnt from 10 of the 14 dev notes*"])
    bench(TAGGER, "--model=rules").stdout.fnmatch_lines(["*4 dev notes, unseen by dictionary"])
    assert {line["notes"] for line in figures(study, "norm_f1").values()} == {"4"}
    assert f"--model rules --model {TAGGER.partition('=')[2]}\n" in cartella("report").stdout

    assert cartella("freeze", "extraction", DOMAIN, TAGGER).returncode == 0
    in_process("apply", "extraction", GOLD, "-o", "out.jsonl", DOMAIN)
    said = in_process("score", "extraction", "--gold", GOLD, "--answers=out.jsonl", DOMAIN).output
    assert said.startswith("24 notes, 0 failed\nNot scored: 10 that the system learnt from.")
    shutil.copy("out.jsonl", "mailed.jsonl")
    mailed = in_process("score", "extraction", "--gold", GOLD, "--answers=mailed.jsonl", DOMAIN)
    assert "learnt from 10 of the notes" in mailed.stderr

    in_process("ner", "train", "dictionary", DOMAIN, "--replace")
    with pytest.raises(UserError, match="no longer has as it was"):
        in_process("score", "extraction", "--gold", GOLD, "--answers=out.jsonl", DOMAIN)
    with pytest.raises(UserError, match="was frozen with"):
        in_process("apply", "extraction", GOLD, "-o", "again.jsonl", DOMAIN)


def test_the_gate_fails_a_tagger_that_was_trained_again_and_got_worse(study):
    assert bench("--split=test", TAGGER, "--save-baseline").ret == 0
    write_jsonl(study / GOLD, [row | {"spans": row["spans"][1:]} for row in DEV] + TEST)
    in_process("ner", "train", "dictionary", DOMAIN, "--replace")
    with pytest.raises(UserError, match="has been trained again since"):
        in_process("report")
    gated = bench("--split=test", TAGGER, "--gate")
    assert gated.ret == 1
    gated.stdout.fnmatch_lines(["*significantly worse*", "*DB (0 to 20)*"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (["correction", DOMAIN, TAGGER], "cannot do correction"),
        (["ner", DOMAIN, "--model=gemma3:4b"], "cannot do ner"),
        (["ner", DOMAIN, "--model=tagger:dictionery"], "Did you mean 'dictionary'"),
        (["extraction", TAGGER], "Add --domain cardiology"),
    ],
)
def test_apply_says_what_a_tagger_cannot_do(study, call, cause):
    with pytest.raises(UserError, match=cause):
        in_process("apply", call[0], GOLD, "-o", "out.jsonl", *call[1:])
