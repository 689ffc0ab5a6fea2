"""`cartella explore`: its counts, the short forms that it offers, and its page."""

import csv
import html
import re
from collections import Counter

import pytest
from helpers import SECRET, edit, owner_only
from typer import Typer
from typer.testing import CliRunner

from cartella.analysis.explore.abbreviations import missing_abbreviations
from cartella.analysis.explore.survey import LengthDistribution, cloud_layout, count_words
from cartella.cli.analysis import explore
from cartella.errors import UserError
from cartella.study.folder import Study
from cartella.study.tasks import Task
from cartella.systems.lexer.lexer import Lexer
from cartella.systems.rules import Rules

MARKUP = "<script>alert(1)</script><img/src=x/onerror=alert(2)>"
SHORTHAND = [
    "03 ps neon peso3180 eseguito zkt ok",
    "05 tc apgar 8-9 z.k.t. negativo, qrv2 alto",
    "07 gravidanza a termine ZKT da ripetere qrv2 basso",
]
PROSE = (
    "La paziente viene ricoverata nel nostro reparto per la comparsa di febbre e di dolore al "
    "torace, che dura da alcuni giorni e non risponde alla terapia prescritta dal medico curante. "
    "Durante la degenza le condizioni restano stabili, e si decide di eseguire {} come controllo."
)


def offered(lexer, notes):
    repeats = Counter(notes)
    words = count_words(repeats, ()).no_digits.in_notes
    missing = missing_abbreviations(repeats.items(), lexer, words)
    return {entry.spellings[0]: entry for entry in missing}


def lexer_in(study):
    return Lexer(Study.find(study).domain("obstetrics"))


def paste(study, lines):
    edit(study / "fixtures/obstetrics/glossary.toml", "entries = [\n", f"entries = [\n{lines}\n")


def table_rows(page, section):
    part = re.search(rf'<section id="{section}">.*?</section>', page, re.S)[0]
    rows = (re.sub("<[^>]*>", " ", row) for row in re.findall("<tr>.*?</tr>", part, re.S))
    return [" ".join(html.unescape(row).split()) for row in rows]


@pytest.fixture
def run(study):
    """Explore these notes in the study. Returns what was printed."""
    app = Typer()
    app.command()(explore)

    def invoke(notes, *args):
        with (study / "notes.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "nota"), *((SECRET, note) for note in notes)])
        result = CliRunner().invoke(app, ["notes.csv", *args], catch_exceptions=False)
        assert result.exit_code == 0
        return result.output

    return invoke


def test_each_stage_merges_words_as_the_thesis_does():
    repeats = {"T.C. peso3000 8-9 (peso)": 3, "tc t.c.12/12/12 89 e -": 1}
    words = count_words(repeats, {"e"})
    assert len(words.as_typed.in_notes) == 9
    assert (words.with_punctuation, words.with_digit, words.with_both) == (5, 4, 2)
    stripped = {"tc": 2, "peso3000": 1, "peso": 1, "tc121212": 1, "e": 1}
    assert words.no_punctuation.in_notes == stripped | {"89": 2}
    assert words.no_numbers.in_notes == stripped
    assert words.no_digits.top(5) == [("tc", 3), ("peso", 2), ("e", 1)]
    assert words.no_stop_words.in_rows == {"tc": 5, "peso": 6}


def test_accents_and_vowel_signs_are_not_punctuation():
    words = count_words({"età, eta\u0300 हिन्दी। ٣٤": 1}, ())
    assert words.no_digits.in_notes == {"età": 2, "हिन्दी": 1}


def test_quantiles_are_weighted_and_an_outlier_is_counted_but_not_drawn():
    lengths = LengthDistribution.of([*((size, 2) for size in range(1, 101)), (5000, 1)])
    assert list(lengths.quantiles.values()) == [6, 26, 51, 76, 96, 100]
    assert lengths.mean == pytest.approx(15100 / 201)
    assert lengths.bars() == {range(first, first + 2): 4 for first in range(1, 101, 2)}
    assert lengths.undrawn == 1


def test_a_cloud_is_seeded_and_sized_by_count():
    stage = count_words({"uno due due tre tre tre": 1}, ()).as_typed
    placed = cloud_layout(stage)
    assert placed == cloud_layout(stage)
    assert [(item.word, item.count) for item in placed] == [("tre", 3), ("due", 2), ("uno", 1)]
    assert placed[0].size > placed[1].size > placed[2].size


def test_forms_are_ranked_by_distinct_notes_with_their_spellings(lexer):
    missing = offered(lexer, [*SHORTHAND, *[SHORTHAND[1]] * 4, *["ps jjk una volta sola"] * 9])
    assert [(entry.spellings, entry.notes, entry.rows) for entry in missing.values()] == [
        (["zkt", "z.k.t."], 3, 7),
        (["qrv2"], 2, 6),
    ]
    assert missing["zkt"].contexts[0] == ("03 ps neon peso3180 eseguito ", "zkt", " ok")


@pytest.mark.parametrize(
    "text",
    [
        "gnu oca",
        "t.c. p.s. ivg ctg cond gen dott.ssa izzo",
        "pco2 hco3 HbA1c",
        "dr zuin",
        "dott.ssa De Zan",
        "dr A. ZUIN",
        "vista da Zuin",
        "izzo",
        "qundi cesaero gravidnaza",
        "pesoneonato",
        "rivaroxaban ciclosporina",
        "12 ng/dl",
        "VIII",
        "nell'utero",
        "роды вес",
    ],
)
def test_words_known_forms_names_typos_and_units_are_not_offered(lexer, text):
    notes = [f"03 parto spontaneo {text} zkt", f"gravidanza a termine {text} zkt"]
    assert list(offered(lexer, notes)) == ["zkt"]


def test_a_surname_is_known_by_its_title_in_other_notes(lexer):
    untitled = ["ps visita zuin", "tc visita zuin"]
    assert list(offered(lexer, untitled)) == ["zuin"]
    assert not offered(lexer, [*untitled, "ps dr zuin"])


def test_a_short_typo_is_told_by_being_rarer_than_its_word(lexer):
    typed = ["ps condizioni bune", "tc condizioni bune"]
    assert list(offered(lexer, typed)) == ["bune"]
    assert not offered(lexer, [*typed, "buone buone buone"])


def test_prose_offers_only_what_is_marked_as_short(lexer):
    text = "ECG, IgG, FT4 e uno stent ileale e.v."
    missing = offered(lexer, [f"G.B. {PROSE.format(text)}", f"G.B. {PROSE.format(text + ' oggi')}"])
    assert list(missing) == ["e.v.", "ecg", "ft4", "igg"]


def test_a_cut_off_word_says_what_it_starts(lexer):
    missing = offered(lexer, ["ps terap rivarox", "tc terap rivarox", "assume rivaroxabano"])
    assert {form: (entry.completion, entry.starts) for form, entry in missing.items()} == {
        "rivarox": ("", ("rivaroxabano",)),
        "terap": ("terapia", ()),
    }


def test_forms_taken_out_of_the_glossary_are_offered_on_the_dev_notes(study, obstetrics, lexer):
    notes = [note.text for note in obstetrics.gold if note.split == "dev"]
    before = offered(lexer, notes)
    assert all(entry.completion for entry in before.values())
    (study / "fixtures/obstetrics/glossary.toml").unlink()
    new = offered(lexer_in(study), notes).keys() - before.keys()
    listed = {
        word for entry in obstetrics.glossary.entries for word in " ".join(entry.short).split()
    }
    assert {"tc", "ctg", "prom", "pa", "iugr", "ivg", "mef", "mipp", "pove", "neon"} <= new
    assert new <= listed


def test_the_page_counts_rows_and_distinct_notes_apart(run, study):
    printed = run([f"ps {SECRET}"] * 3 + ["t.c. peso3000 e peso 3000", "", "  "])
    path = study / ".cartella/explore.html"
    page = path.read_text(encoding="utf-8")
    assert table_rows(page, "repeats")[1:] == [f"3 50.00% ps {SECRET}"]
    assert table_rows(page, "lengths")[3:5] == [
        "Note, in words distinct notes 2 3.5 2 2 2 2 5 5 5 5",
        "rows with a note 4 2.8 2 2 2 2 2 5 5 5",
    ]
    assert table_rows(page, "vocabulary")[-1].endswith("5 71.4% 6 10")
    assert table_rows(page, "top")[-4:] == ["peso 2 2", "ps 1 3", "tc 1 1", f"{SECRET} 1 3"]
    assert "This file holds patient text" in page
    assert owner_only(path)
    assert (study / ".cartella/.gitignore").exists()
    assert "6 rows, 2 distinct notes, 2 with no note" in printed
    assert re.search(r"and without any digit +5\n", printed)
    assert SECRET not in printed


@pytest.mark.parametrize(
    ("notes", "says"),
    [
        (["ps"], "No note is in more than one row"),
        (["", " "], "Every note is empty"),
        (["123", "45 6"], "No word is left"),
        (["роды 3500", "自然分娩", "ولادة طبيعية"], "自然分娩<title>1 use</title>"),
        (["x" * 5000, "\u200b \u0300"], "(5,000)"),
    ],
)
def test_odd_corpora_get_a_page(run, study, notes, says):
    run(notes, "-o", "odd.html")
    assert says in (study / "odd.html").read_text(encoding="utf-8")
    assert owner_only(study / "odd.html")


def test_a_domain_needs_only_its_codebook(run, study, obstetrics):
    (study / "fixtures/obstetrics/stop_words.toml").unlink()
    assert lexer_in(study).domain.lexicon_hash == obstetrics.lexicon_hash
    for name in ("cues", "glossary", "vocabulary"):
        (study / f"fixtures/obstetrics/{name}.toml").unlink()
    run(SHORTHAND)
    page = (study / ".cartella/explore.html").read_text(encoding="utf-8")
    assert "has no dictionary" in page
    assert "without stop words" not in page
    assert table_rows(page, "short")[1].startswith("zkt, z.k.t. 3 3")


def test_stop_words_keep_the_negations(obstetrics):
    assert {"di", "è"} <= obstetrics.stop_words
    assert obstetrics.stop_words.isdisjoint({"non", "no", "né", "senza"})


@pytest.mark.parametrize(("out", "says"), [("notes.csv", "is the input"), ("a.pdf", r"\.html")])
def test_a_wrong_output_is_refused(run, out, says):
    with pytest.raises(UserError, match=says):
        run(["ps"], "-o", out)


def test_entries_from_the_page_teach_the_rules_and_blank_ones_do_no_harm(run, study, browse):
    notes = [*SHORTHAND, *[f"ps {MARKUP} zkt"] * 2]
    run(notes)
    page, before = browse(study / ".cartella/explore.html"), lexer_in(study)
    assert MARKUP in page.inner_text("#repeats")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)

    blank, unchanged = page.text_content("#blank"), before.hash
    assert len(blank.splitlines()) == 2
    paste(study, blank)
    assert lexer_in(study).hash == unchanged

    page.get_by_label("Meaning of zkt").fill(' test "zeta" ')
    paste(study, page.input_value("#filled"))
    assert (page.complaints, page.requested) == ([], [page.url])
    assert list(offered(lexer_in(study), notes)) == ["qrv2"]

    glossary = study / "fixtures/obstetrics/glossary.toml"
    edit(glossary, '# { short = ["qrv2"]', '{ short = ["qrv2"]')
    with pytest.raises(UserError, match=r"not valid TOML.*line \d"):
        lexer_in(study)
    edit(glossary, '["qrv2"], long = ?', '["qrv2"], long = "quoziente"')
    after = lexer_in(study)
    assert not offered(after, notes)
    corrected = [Rules(Task.CORRECTION, after).read(note).corrected for note in SHORTHAND]
    assert all('test "zeta"' in text for text in corrected)
    assert corrected[1].endswith("negativo, quoziente alto")


def test_typed_meanings_outlast_the_page_and_another_run(run, study, browse):
    run([*SHORTHAND, "tc ZKT ok qrv2 alto"])
    page = browse(study / ".cartella/explore.html")
    page.get_by_label("Meaning of zkt").fill("test zeta")
    page.get_by_label("Meaning of qrv2").fill("a slip")
    page.get_by_label("Meaning of qrv2").fill("")
    assert page.evaluate("Object.values(localStorage)") == ["test zeta"]
    run([note.lower().replace("zkt", "z.k.t.") for note in SHORTHAND], "-o", "later.html")
    page.goto((study / "later.html").as_uri())
    assert page.get_by_label("Meaning of z.k.t.").input_value() == "test zeta"
    assert page.input_value("#filled") == '  { short = ["z.k.t."], long = "test zeta" },\n'
    assert page.complaints == []
