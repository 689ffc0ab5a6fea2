"""The owner-only page that shows each note."""

import json

from helpers import NOTES, SECRET, cartella, edit, in_process, owner_only, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from standin import said

from cartella.benchmark.evaluation import Evaluation
from cartella.benchmark.report.tasks import word_diff
from cartella.scoring.fields import counts_by_field, field_metrics
from cartella.study.gold.notes import Note
from cartella.systems.answer import Answer, plain_values

MARKUP = "</script><img src=x onerror=alert(1)><!-- {{ 1 + 1 }}"


def test_the_diff_ignores_what_the_metric_ignores():
    assert word_diff("Parto spontaneo, pH 7,28.", "parto cesareo PH 7,28") == [
        ("", "parto "),
        ("invented", "cesareo "),
        ("missed", "spontaneo, "),
        ("", "PH 7,28"),
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(*[st.text("aİ7,-\u2212 <\n😀", max_size=20)] * 2)
def test_the_diff_keeps_the_whole_answer(gold, answer):
    assert "".join(text for kind, text in word_diff(gold, answer) if kind != "missed") == answer


def test_the_kinds_of_error_add_up_to_the_headline(codebook):
    gold = {"pH": "7.30", "sesso": "F", "apgar1": "9", "reparto": "4410", "dottore": "Neri"}
    given = {"pH": "7,3", "sesso": "M", "apgar1": "9", "diabete": "no", "dottore": "Bianchi"}
    note, answer = (
        Note("1", "", fields=gold, unscored=frozenset({"dottore"})),
        Answer(values=plain_values(given)),
    )
    found = counts_by_field([(note, answer)], codebook)
    assert {
        name: kind for name, tally in found.items() for kind, n in vars(tally).items() if n
    } == {
        "pH": "format_only",
        "sesso": "wrong_value",
        "apgar1": "right",
        "reparto": "missed",
        "diabete": "invented",
    }
    pooled = [
        sum(side)
        for side in zip(*(tally.confusion.ratios()["f1"] for tally in found.values()), strict=True)
    ]
    assert pooled == [4, 8] == list(field_metrics(note, answer, codebook)["norm_f1"])


def test_two_configurations_side_by_side_in_chromium(bench, study, server, browse):
    server.notes = [NOTES[0] | {"text": f"{SECRET} {MARKUP}", "id": MARKUP}, *NOTES[1:]]
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", server.notes)

    def answer(note, request):
        if note is not server.notes[0] or "Che cosa" in request["messages"][0]["content"]:
            return server.perfect(note, request)
        cells = {"dottore": MARKUP, "peso_neonato": "3100 g", "sesso": "M"}
        return said(json.dumps(cells) if "format" in request else f"01 parto {MARKUP}")

    server.answer = answer
    bench(prompts=["basic_ita", "basic", "field_desc"])
    path = study / ".cartella/drilldown.html"
    assert owner_only(path)
    page = browse(path)
    page.locator("[name=a]").select_option(label="gemma3-4b/basic_ita")
    first = page.locator("article").first
    assert first.inner_text().count(MARKUP) == 3
    assert "spontaneo neonato" in "".join(first.locator("del").all_inner_texts())

    page.get_by_label("Board").select_option(index=1)
    page.locator("[name=a]").select_option(label="gemma3-4b/field_desc")
    page.locator("[name=b]").select_option(label="gemma3-4b/basic")
    totals = page.locator("#totals > div").last.inner_text()
    assert "2 missed 1 invented 1 wrong value 1 format only" in totals
    doctor = page.locator("#fields tr", has_text="dottore").locator("td").all_inner_texts()
    assert doctor[10:16] == ["0.750", "0.750", "0.750", "3", "1", "1"]
    assert page.locator("article").count() == 4
    page.get_by_label("Show").select_option("differ")
    assert page.locator("article").count() == 1
    assert f"{MARKUP} wrong value" in first.inner_text()
    assert (page.locator("img").count(), page.requested, page.complaints) == (0, [page.url], [])


def chosen(page, name):
    return page.locator(f"[name={name}] option:checked").inner_text()


def test_every_configuration_is_offered_and_any_can_be_opened_by_name(bench, study, server, browse):
    bench("-k", "extraction", prompts=[])
    server.models["llama3:8b"], server.answer = {"digest": "b" * 64}, lambda *_: said("{}")
    bench(prompts=["basic"], models=["llama3:8b"])
    cartella("report", cwd=study)
    page = browse(study / ".cartella/drilldown.html")
    assert (page.locator("[name=a] option").count(), chosen(page, "a")) == (14, "rules/lexer")
    page.locator("[name=a]").select_option(label="llama3-8b/basic")
    assert "16 missed" in page.locator("#totals").inner_text()

    cartella("report", "--drill=llama3-8b/basic", "--drill=gemma3-4b/complete", cwd=study)
    page.reload()
    assert (chosen(page, "a"), chosen(page, "b")) == ("llama3-8b/basic", "gemma3-4b/complete")
    weight = page.locator("article tr", has_text="peso_neonato").first.locator("td")
    assert [text.strip() for text in weight.all_inner_texts()] == ["3.100", "missed", "3.100"]
    assert not page.complaints
    assert "Did you mean 'gemma3-4b/basic'" in cartella("report", "--drill=gemma3/basic").stderr


def test_answers_are_read_again_only_when_something_behind_them_changed(bench, study, monkeypatch):
    def read_by_report():
        read = []
        with monkeypatch.context() as patch:
            answers = Evaluation.answers
            patch.setattr(
                Evaluation, "answers", lambda *args: read.append(args[1].name) or answers(*args)
            )
            in_process("report")
        return set(read)

    bench(prompts=["basic", "field_desc"])
    path = study / ".cartella/drilldown.html"
    assert (read_by_report(), 'wrong_value","3.100' in path.read_text()) == (set(), False)
    edit(study / "fixtures/obstetrics/private/gold.jsonl", '"3.100"', '"2.100"')
    assert len(read_by_report()) == 2
    assert path.read_text().count('["wrong_value","3.100"]') == 3
    # A page that somebody edited is set aside, and nothing is taken from it.
    edit(path, '["wrong_value","3.100"]', '["wrong_value","9.999"]')
    assert (len(read_by_report()), "9.999" in path.read_text()) == (2, False)


def test_a_phone_shows_two_answers_without_scrolling_sideways(bench, study, browse):
    bench(prompts=["basic_ita", "triple_field_desc"])
    page = browse(study / ".cartella/drilldown.html")
    page.set_viewport_size({"width": 390, "height": 800})
    for board, part, least in [(0, ".sides p.written", 300), (1, "tbody td", 100)]:
        page.get_by_label("Board").select_option(index=board)
        page.locator("[name=b]").select_option(index=2)
        boxes = [cell.bounding_box() for cell in page.locator(f"article {part}").all()]
        assert min(box["width"] for box in boxes) > least
        assert page.evaluate("document.documentElement.scrollWidth") == 390
