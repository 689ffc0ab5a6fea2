"""A prompt that is rendered once for all notes gives what a rendering for each would."""

import jinja2
import pytest

from cartella.study.folder import Study, packaged_root
from cartella.study.prompts import SLOT, Prompts, Retriever
from cartella.study.tasks import Task
from cartella.study.verbatim import only_pastes_note

NOTES = ["ps f", "tc urg, <b>m</b> {{ note }}", " spaced \n", "", SLOT]


def messages_each_time(prompts, name, note):
    """Whatever else is shown makes it render afresh."""
    return prompts.messages(name, note, unused=None)


@pytest.mark.parametrize("domain", ["obstetrics", "cardiology"])
@pytest.mark.parametrize("task", [Task.CORRECTION, Task.EXTRACTION])
def test_shipped_prompts_give_the_same_messages(domain, task):
    prompts = Study.find(packaged_root()).domain(domain).prompts(task)
    for name in prompts.files:
        for note in NOTES:
            assert prompts.messages(name, note) == messages_each_time(prompts, name, note)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ note | upper }}", "PS F"),
        ("{{ note[:2] }}", "ps"),
        ("{{ draft | upper }}", "PS F"),
        ("{% if 'ps' in note %}born {% endif %}{{ note }}", "born ps f"),
        ("{% for word in note.split() %}[{{ word }}]{% endfor %}", "[ps][f]"),
        ("{% filter upper %}{{ note }}{% endfilter %}", "PS F"),
        ("{% filter upper %}{% include 'bare.j2' %}{% endfilter %}", "PS F"),
        ("{% set kept %}{{ note }}{% endset %}{{ kept | length }}", "4"),
        ("{% include 'shouted.j2' %}", "PS F"),
        ("{% include 'shouted' ~ '.j2' %}", "PS F"),
        ("{% extends 'shouted.j2' %}", "PS F"),
        ("{% import 'shouted.j2' as text with context %}{{ text }}", "PS F"),
        ("{% block own %}{{ note }}{% endblock %}{{ self.own() | upper }}", "ps fPS F"),
        (
            "{% macro message(role) %}{{ caller() | upper }}{% endmacro %}"
            "{% call message('user') %}{{ note }}{% endcall %}",
            "PS F",
        ),
        (
            "{% for more in [[[]]] recursive %}{{ note }}{{ loop(more) | upper }}{% endfor %}",
            "ps fPS F",
        ),
    ],
)
def test_a_prompt_may_do_more_with_the_note_than_paste_it(tmp_path, source, expected):
    (tmp_path / "correction").mkdir()
    (tmp_path / "correction/mine.j2").write_text(source)
    (tmp_path / "bare.j2").write_text("{{ note }}")
    (tmp_path / "shouted.j2").write_text("{{ note | upper }}")
    prompts = Prompts(Task.CORRECTION, [tmp_path], {}, Retriever([], []), [])
    assert prompts.messages("mine", "ps f") == [{"role": "user", "content": expected}]


@pytest.mark.parametrize(
    ("source", "shared"),
    [
        ("{% for _ in range(2) %}{% include 'a.j2' %}{{ note }}{% endfor %}", True),
        ("{% if rules %}{% call message('user') %}{{ note }}{% endcall %}{% endif %}", True),
        ("{{ (examples | random).text }}{{ note }}", False),
        ("{{ examples_for('fixed') }}{{ note }}", False),
    ],
)
def test_which_templates_are_rendered_once(source, shared):
    assert only_pastes_note(jinja2.Environment().parse(source)) is shared
