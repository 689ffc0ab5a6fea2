"""The prompts in full and the TRIPOD-LLM checklist, and that neither shows a patient's text."""

import json

import pytest
from helpers import NOTES, SECRET, write_jsonl

PAGE = "reports/out/methods.html"
EXAMPLES = "fixtures/obstetrics/examples.jsonl"


def test_a_prompt_is_shown_word_for_word_as_it_was_sent(bench, study, server, browse):
    (study / "prompts/extraction/odd.j2").write_text("<img src=x> & co\n{{ note }}")
    bench(prompts=["few_shot", "complete", "odd", "self_check"])
    page = browse(study / PAGE)
    shown = set(page.locator("#prompts pre").all_text_contents())
    sent = [request["messages"] for note, request in server.asked if note == NOTES[0]["id"]]
    whole = [
        messages
        for messages in sent
        if {turn["content"].replace(NOTES[0]["text"], "<the note>") for turn in messages} <= shown
    ]
    # Those of self_check have examples that are picked for the note: its templates show how.
    assert len(whole) == 4
    assert (study / "prompts/partials/repair.j2").read_text(encoding="utf-8") in shown
    assert page.get_by_text("The 36 invented examples").count() == 2
    assert (page.locator("img").count(), SECRET in page.content()) == (0, False)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_users_examples_are_never_shown_even_if_marked_synthetic(bench, study):
    lines = (study / EXAMPLES).read_text(encoding="utf-8").splitlines()
    first, second, *rest = map(json.loads, lines)
    first |= {"id": SECRET, "text": f"tc dr {SECRET}", "corrected": f"cesareo dottor {SECRET}"}
    second["fields"]["dottore"] = SECRET
    write_jsonl(study / EXAMPLES, [first, second, *rest])
    bench(prompts=[])
    text = (study / PAGE).read_text(encoding="utf-8")
    assert SECRET not in text
    assert "&lt;example 1, corrected&gt;" in text
    assert "2 examples of your own" in text
    assert "Left out, since" not in text


@pytest.mark.parametrize(
    "pasted",
    [
        f"Esempio: {NOTES[1]['text'].upper()}",
        "{# " + NOTES[1]["corrected"].partition(" ")[2].replace(" peso", ",\npeso") + " #}",
    ],
)
def test_a_prompt_that_quotes_a_gold_note_is_left_out(bench, study, pasted):
    (study / "prompts/partials/mine.j2").write_text(pasted)
    (study / "prompts/extraction/mine.j2").write_text('{% include "partials/mine.j2" %}{{ note }}')
    bench(prompts=["mine", "basic"])
    text = (study / PAGE).read_text(encoding="utf-8")
    assert SECRET not in text.lower()
    assert text.count("shares a passage with a note of yours (fixtures/obstetrics/private/") == 1
    assert "extraction/basic.j2" in text


def test_the_checklist_has_every_item_and_says_who_answers_it(bench, study, browse):
    bench(prompts=["basic"])
    page = browse(study / PAGE)
    rows = page.locator("[id^=tripod-]").all()
    items = {row.get_attribute("id").removeprefix("tripod-"): row.locator("td") for row in rows}
    letters = {3: 2, 5: 5, 6: 5, 7: 5, 8: 3, 9: 2, 14: 6, 16: 4, 19: 7}
    assert list(items) == [
        f"{number}{letter}"
        for number in range(1, 20)
        for letter in "abcdefg"[: letters.get(number, 0)] or [""]
    ]
    said = {number: cell.inner_text() for number, cell in items.items()}
    assert all(said.values())
    assert "gemma3:4b (digest aaaaaaaaaaaa)" in said["6a"]
    assert "seed=1, temperature=0.0" in said["6c"]
    assert "4 in the split, 0 unlabelled, 0 seen by a trained system, 4 scored" in said["16a"]
    assert "rules/lexer. On dev" in said["17"]
    assert "You supply: the figure on test" in said["17"]
    assert said["13"].startswith("You supply: the committee")
