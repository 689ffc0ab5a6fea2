"""`cartella ner train`, `evaluate` and `list` on the dictionary, and what all taggers share."""

import json
import random
from pathlib import Path

import pytest
from helpers import SECRET, edit, in_process, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from taught import DOMAIN, GOLD, evaluate, new_study, rows, saved, train

from cartella.errors import UserError
from cartella.study.folder import Study
from cartella.study.gold.notes import Note
from cartella.study.gold.spans import Span
from cartella.systems.taggers.dictionary import DictionaryTagger
from cartella.systems.taggers.presets import find_hyperparameters
from cartella.systems.taggers.system import load_tagger
from cartella.systems.taggers.windows import WindowCutter
from cartella.systems.trained.training import hold_out_validation

DEV, TEST = rows(20, "dev"), rows(5, "test")
PRESETS = Path("fixtures/taggers.toml")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return new_study(tmp_path, DEV + TEST)


def marked(text, *phrases, **keys):
    """A gold row with these (phrase, label) pairs."""
    spans = [Span(at := text.index(phrase), at + len(phrase), label) for phrase, label in phrases]
    return {"id": text, "text": text, "spans": spans, **keys}


def learnt(*phrases):
    notes = [Note("", text, spans=(Span(0, len(text), label),)) for text, label in phrases]
    dictionary = DictionaryTagger.learn(notes, "it")
    return lambda text: [(text[a:b], label) for a, b, label in dictionary.tag_all([text])[0]]


def test_the_longest_phrase_wins_even_if_it_starts_later():
    tag = learnt(("nota fa", "A"), ("fa parossistica atriale", "B"), ("fa", "C"))
    assert tag("Nota FA  parossistica\natriale; fa. Farmaci") == [
        ("FA  parossistica\natriale", "B"),
        ("fa", "C"),
    ]


def test_a_phrase_takes_its_most_frequent_label_then_the_commoner_one():
    tag = learnt(("dm", "DB"), ("DM", "NODB"), ("Dm", "NODB"), ("db", "DB"), ("db", "NODB"))
    assert tag("dm e db") == [("dm", "NODB"), ("db", "NODB")]


def test_a_phrase_matches_however_its_accents_and_apostrophes_are_typed():
    text = "obesita\u0300 dell\u2019addome"
    assert learnt(("obesità dell'addome", "X"))(f"\ud800 {text}") == [(text, "X")]


@pytest.mark.parametrize("seed", range(5))
def test_the_split_keeps_patients_and_copies_together(seed):
    notes = [Note(f"p{n}", f"visita {n}", group=f"g{n // 2}") for n in range(30)]
    notes += [Note(f"c{n}", f"Copia {n // 2}" + " " * (n % 2)) for n in range(20)]
    training, validation = hold_out_validation(notes, seed, by_document=True)
    assert (len(training), len(validation)) == (40, 10)
    assert not {note.group or note.text.strip() for note in training} & {
        note.group or note.text.strip() for note in validation
    }
    shuffled = random.Random(0).sample(notes, len(notes))
    assert set(hold_out_validation(shuffled, seed, by_document=True)[1]) == set(validation)
    assert hold_out_validation(notes, seed + 1, by_document=True)[1] != validation


def test_a_patient_with_most_of_the_notes_stays_in_training():
    notes = [Note(str(n), f"visita {n}", group="one" if n > 2 else "") for n in range(20)]
    assert {len(hold_out_validation(notes, seed, by_document=True)[1]) for seed in range(10)} == {3}


def test_it_learns_from_dev_and_has_all_the_codebooks_labels(study):
    output = train("dictionary").stdout
    assert "Left out: 5 notes of the test split" in output
    assert "16 notes for training and 4 for validation" in output
    assert "No training note has these labels: BBDx," in output
    tagger, cardiology = saved(study, "dictionary"), Study.find(study).domain("cardiology")
    assert set(tagger.card.labels) == set(cardiology.codebook.span_labels)
    assert [tagger.seen.saw(note) for note in cardiology.gold] == [True] * 20 + [False] * 5
    assert [span[:2] for span in load_tagger(tagger)("È noto per BPCO")] == [(11, 15)]


def test_only_the_training_part_is_learnt(study):
    write_jsonl(study / GOLD, [marked(f"caso {word}", (word, "HY")) for word in "bdefghilmn"])
    train("dictionary")
    tagger = saved(study, "dictionary")
    assert len(load_tagger(tagger)("b d e f g h i l m n")) == 8
    assert tagger.card.validation_f1 == 0


def test_a_test_note_is_never_learnt_from_a_file_even_without_its_split(study):
    ours = marked("ha un flutter", ("flutter", "FL"), split="test")
    write_jsonl(study / GOLD, [ours])
    theirs = [marked(f"ha un pacemaker {n}", ("pacemaker", "PM"), split="test") for n in range(9)]
    copies = [marked(f"Ha un  flutter{' ' * n}", ("flutter", "FL"), id=n) for n in range(9)]
    data = write_jsonl(study / "more.jsonl", DEV + theirs + copies)
    assert "Left out: 18 notes of the test split" in train("dictionary", "--data", data).stdout
    assert load_tagger(saved(study, "dictionary"))("flutter e pacemaker") == []


def test_sentences_with_no_documents_are_validated_on_their_last_fifth(study):
    words = ["febbre"] * 7 + ["tosse", "febbre", "edema"]
    sentences = (f"caso O\n{n} O\n{word} B-ety\n" for n, word in enumerate(words))
    (study / "train.txt").write_text("\n".join(sentences))
    assert "last fifth" in train("dictionary", "--data=train.txt").stdout
    tagger = saved(study, "dictionary")
    assert (tagger.card.labels, tagger.card.validation_f1) == (["ety"], pytest.approx(2 / 3))
    assert load_tagger(tagger)("edema, tosse") == [Span(7, 12, "ety")]


def test_evaluate_counts_exact_spans_on_the_notes_that_were_not_seen(study):
    training = [marked(f"{n} bpco e dm", ("bpco", "COPD"), ("dm", "DB")) for n in range(5)]
    write_jsonl(study / GOLD, training)
    train("dictionary")
    others = [
        marked("bpco; dm tipo 2", ("bpco", "COPD"), ("dm tipo 2", "DB")),
        marked("padre con bpco, lei dm", ("dm", "DB")),
        marked("bpco e febbre", ("bpco", "COPD"), ("febbre", "ety")),
        marked("dm mai annotato", unscored=["DB"]),
    ]
    file = write_jsonl(study / "external.jsonl", training[:2] + others)
    scores = evaluate("dictionary", file)
    assert [scores[key] for key in ("notes", "seen", "tp", "fp", "fn")] == [4, 2, 3, 2, 2]
    f1 = scores["metrics"]["span_f1"]
    assert f1["low"] < f1["value"] == 0.6 < f1["high"]
    by_label = {label: row["span_f1"]["value"] for label, row in scores["labels"].items()}
    assert by_label == {"COPD": 0.8, "DB": 0.5, "ety": 0}
    assert scores["labels"]["ety"]["span_precision"]["value"] is None

    lines = in_process("ner", "evaluate", "dictionary", file, DOMAIN).stdout.splitlines()
    assert lines[0] == "4 notes scored; 2 left out that dictionary saw."
    assert lines[1].endswith("no such label: ety.")
    assert lines[-1].split()[:2] + lines[-1].split()[-3:] == ["(all)", "0.600", "3", "2", "2"]
    with pytest.raises(UserError, match="saw all these notes"):
        evaluate("dictionary")


def test_a_tagger_is_replaced_only_when_asked_and_only_by_a_whole_one(study):
    assert "No tagger yet" in in_process("ner", "list").stdout
    train("dictionary", "--name=base")
    with pytest.raises(UserError, match="add --replace"):
        train("crf", "--name=base")
    with pytest.raises(UserError, match="cannot be read"):
        train("dictionary", "--name=base", "--replace", "--data=nowhere.jsonl")
    assert saved(study, "base").card.seed == 0
    output = train("dictionary", "--name=base", "--replace", "--seed=1", "--epochs=3").stdout
    assert "Not used by a dictionary: --epochs." in output
    assert saved(study, "base").card.seed == 1
    [_, line] = in_process("ner", "list").stdout.splitlines()
    assert line.split()[:3] == ["cardiology", "base", "dictionary"]
    assert "16 + 4" in line


@pytest.mark.parametrize(
    ("gold", "option", "message"),
    [
        (TEST, "--seed=0", "nothing to learn from"),
        (DEV[:1], "--seed=0", "too small to split"),
        ([row | {"group": SECRET} for row in DEV], "--seed=0", "too small to split"),
        (DEV, "--preset=quik", "Did you mean 'quick'"),
        (DEV, "--name=../up", "cannot be called"),
    ],
)
def test_a_mistake_is_explained_and_saves_nothing(study, gold, option, message):
    write_jsonl(study / GOLD, gold)
    with pytest.raises(UserError, match=message) as raised:
        train("dictionary", option)
    assert SECRET not in str(raised.value)
    assert not (study / "cartella-data/taggers").exists()


def test_presets_are_the_studys_own_or_else_the_packaged_ones(study):
    def batch():
        return find_hyperparameters(Study.find(study), "paper", "spacy").batch

    edit(PRESETS, "batch = 128", "batch = 32")
    assert batch() == 32
    edit(PRESETS, "batch = 32", "batch = 0")
    with pytest.raises(UserError, match=r"key presets\.paper\.spacy\.batch"):
        batch()
    PRESETS.write_text("[presets.paper]")
    with pytest.raises(UserError, match=r"has no \[presets\.paper\.spacy\]"):
        batch()
    PRESETS.unlink()
    assert batch() == 128


def test_a_saved_dictionary_of_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    first = {"version": 1, "language": "it", "phrases": {"diabete mellito": "DB"}}
    (tmp_path / "dictionary.json").write_text(json.dumps(first))
    assert DictionaryTagger.open(tmp_path).tag_all(["Diabete mellito"]) == [[Span(0, 15, "DB")]]
    (tmp_path / "dictionary.json").write_text(json.dumps(first | {"version": 2}))
    with pytest.raises(UserError, match="upgrade cartella"):
        DictionaryTagger.open(tmp_path)


def cutter(size, join=0):
    """Each character is a piece, but for one that is a hundred."""

    def count_pieces(words):
        return [
            (word, len(word) + 99 * word.count("\ufdfa")) if word else ("?", 1) for word in words
        ]

    return WindowCutter("it", ["A", "B"], join, size, count_pieces)


WORDS = st.sampled_from(["a", "Bb", "cccc", "d" * 9, "e" * 70, "\ufdfa", ".", "\n"])


@given(st.lists(st.tuples(WORDS, st.sampled_from(["", "A", "B"]))), st.integers(8, 40))
@settings(deadline=None, derandomize=True, database=None)
def test_windows_fit_and_their_tags_give_every_span_back(words, size):
    text, spans = "", []
    for word, label in words:
        if label and word.strip():
            spans.append(Span(len(text), len(text) + len(word), label))
        text += f"{word} "
    cutting = cutter(size)
    windows = list(cutting.windows(text, spans))
    assert all(sum(map(len, window.words)) == window.pieces <= size for window in windows)
    read = (text[start:end] for window in windows for start, end in window.tokens[window.kept])
    assert "".join(read) == "".join(text.split())
    assert (
        cutting.spans(windows, [window.tags for window in cutting.examples(text, spans)]) == spans
    )


def test_a_word_at_a_windows_edge_is_kept_where_it_has_context():
    windows = cutter(16).windows(" ".join("abcdefghijklmnopqrstuvwxyz"))
    assert [("".join(window.words), "".join(window.words[window.kept])) for window in windows] == [
        ("abcdefghijklmnop", "abcdefghijklmn"),
        ("mnopqrstuvwxyz", "opqrstuvwxyz"),
    ]


def test_short_sentences_are_read_together():
    windows = cutter(99, join=4).windows("Uno. Due. Tre e quattro.")
    assert [window.words for window in windows] == [
        ["Uno", ".", "Due", "."],
        ["Tre", "e", "quattro", "."],
    ]
