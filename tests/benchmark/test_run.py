"""A run's verdicts, model handling and timings, on the stand-in server."""

import json
import re
import time

import pytest
from helpers import NOTES, figures, write_jsonl
from standin import said

from cartella.files.terminal import Progress
from cartella.study.folder import packaged_root


def test_a_good_model_passes_and_every_request_is_explicit(bench, study, server):
    result = bench()
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines([f"Report: {study}/reports/out/leaderboard.html"])
    assert [note for note, _ in server.asked] == [note["id"] for note in NOTES] * 2
    correction, extraction = server.asked[0][1], server.asked[-1][1]
    assert (correction["truncate"], correction["shift"], correction["think"]) == (False,) * 3
    assert correction["model"] == "gemma3:4b:local"
    neutral = {"temperature": 0, "seed": 1, "repeat_penalty": 1, "presence_penalty": 0}
    assert correction["options"].items() >= neutral.items()
    assert "format" not in correction
    assert len(extraction["format"]["required"]) == 28
    assert figures(study, "norm_f1")["gemma3-4b", "basic"]["value"] == "1.000000"


def test_each_model_is_loaded_once_in_one_window_then_unloaded(bench, server):
    server.models["qwen3:8b"] = {"digest": "b" * 64}
    server.capabilities.append("thinking")
    bench(models=[], prompts=["basic", "triple_complete"]).assert_outcomes(passed=6, skipped=51)
    life = ["load", "warm", "warm", "warm", "unload"]
    assert server.events == [(step, tag) for tag in ("gemma3:4b", "qwen3:8b") for step in life]
    sent = [json.loads(body) for _, _, body in server.seen if "num_ctx" in body]
    settings = {
        (request["model"], request["think"], request["options"]["num_ctx"]) for request in sent
    }
    assert sorted(setting[:2] for setting in settings) == [
        ("gemma3:4b:local", False),
        ("qwen3:8b:local", True),
    ]


def test_a_model_that_somebody_else_loaded_is_left_loaded(bench, server):
    server.loaded.add("gemma3:4b")
    bench().assert_outcomes(passed=2)
    assert server.loaded == {"gemma3:4b"}


def test_a_model_that_answers_nothing_fails_with_the_figures(bench, server):
    server.answer = lambda note, request: said("{}" if "format" in request else " ")
    result = bench()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            "word_f1 0.000 [[]0.000, 0.???[]] is below the threshold 0.65",
            "failures 1.000 [[]0.???, 1.000[]] is above the threshold 0.05",
            "failed notes, of 4: 4 empty_reply",
            "norm_f1 0.000 [[]0.000, 0.???[]] is below the threshold 0.5",
        ]
    )


def test_copying_fails_even_on_notes_clean_enough_to_clear_the_threshold(bench, study, server):
    server.notes = [note | {"text": note["corrected"].replace("dottor", "dr")} for note in NOTES]
    write_jsonl(study / "fixtures/obstetrics/private/gold.jsonl", server.notes)
    server.answer = lambda note, _: said(note["text"])
    result = bench(prompts=["basic_ita"])
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["word_f1 0.875 * does not beat the copy baseline, 0.875 *"])


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(said("boh"), "xfailed"), ((500, {}), "failed"), (None, "passed")],
    ids=["wrong", "broken server", "right"],
)
def test_a_tiny_model_is_only_expected_to_be_wrong(bench, server, answer, outcome):
    server.models = {"smollm2:135m": {"digest": "c" * 64}}
    server.answer = lambda note, request: answer or server.perfect(note, request)
    bench(models=["smollm2:135m"]).assert_outcomes(**{outcome: 2})


def test_a_missing_model_is_skipped_with_its_pull_command(bench, server):
    result = bench(models=["gemma3:4b", "qwen3:8b"])
    result.assert_outcomes(passed=2, skipped=2)
    result.stdout.fnmatch_lines(["*qwen3:8b*ollama pull qwen3:8b"])
    assert "/api/pull" not in [path for path, _, _ in server.seen]


def test_pull_fetches_only_the_selected_models(bench, server):
    bench("--pull", "-k", "mistral-7b", models=[]).assert_outcomes(passed=2)
    assert list(server.models) == ["gemma3:4b", "mistral:7b"]


@pytest.mark.parametrize(
    ("selection", "why"),
    [
        ("qwen3", "none of the selected models is installed"),
        ("nothing", "the selection matches none"),
    ],
)
def test_a_run_in_which_no_case_ran_fails(bench, selection, why):
    result = bench("-k", selection, models=[])
    assert result.ret != 0
    result.stdout.fnmatch_lines([f"No case ran: {why}*"])


def test_benchmark_json_has_one_round_a_note_and_keeps_first_timings(bench, study, server):
    def slow(note, request):
        time.sleep(0.05)
        status, reply = server.perfect(note, request)
        # All but a millisecond of the first note's time went on loading the model again.
        return status, reply | {"load_duration": 49_000_000 if note is NOTES[0] else 0}

    def run():
        bench("--benchmark-json=out.json", prompts=["basic"]).assert_outcomes(passed=1)
        [case] = json.loads((study / "out.json").read_text())["benchmarks"]
        return case["stats"]["data"], case["extra_info"]

    server.answer = slow
    (first, fresh), (second, cached) = run(), run()
    assert len(first) == len(server.asked) == 4
    assert min(first[1:]) >= 0.05
    assert second == first
    assert (fresh["cached"], cached["cached"]) == (0, 4)
    assert cached["setup"]["load_seconds"] == fresh["setup"]["load_seconds"] > 0


@pytest.mark.parametrize("option", ["--benchmark-disable", "--benchmark-cprofile=cumtime"])
def test_other_benchmark_modes_still_ask_each_note_once(bench, server, option):
    bench(option, prompts=["basic"]).assert_outcomes(passed=1)
    assert len(server.asked) == 4


def test_repeats_use_new_seeds_and_do_not_narrow_the_interval(bench, study, server):
    bench("--sampling=thesis", prompts=["basic"])
    once = figures(study, "norm_f1")["gemma3-4b", "basic"]
    bench("--sampling=thesis", "--repeats=3", prompts=["basic"]).assert_outcomes(passed=1)
    options = [request["options"] for _, request in server.asked]
    assert [sent["seed"] for sent in options] == [1] * 4 + [2] * 4 + [3] * 4
    assert {sent["temperature"] for sent in options} == {0.8}
    thrice = figures(study, "norm_f1")["gemma3-4b", "basic"]
    assert (thrice["repeats"], thrice["low"]) == ("3", once["low"])


def test_the_manuals_own_scorecard_runs_and_can_fail_a_case(bench, study, server):
    manual = (packaged_root() / "docs/study.md").read_text(encoding="utf-8")
    (study / "metrics/correction.py").write_text(re.search("```python(.*?)```", manual, re.S)[1])
    server.answer = lambda note, _: said(note["corrected"][3:])
    result = bench(prompts=["basic_ita"])
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["numbers_kept 0.500 * is below the threshold 0.99"])


def test_time_left_uses_each_kinds_own_pace(monkeypatch):
    clock = iter([0, 10, 70])
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    progress = Progress()
    for kind in ("quick", "slow", "unseen"):
        progress.expect(("model", kind), 11)
    progress.advance(("model", "quick"))
    progress.advance(("model", "slow"))
    monkeypatch.undo()
    # 10 more at 10 s, 10 more at 60 s, and 11 at the mean of the two.
    assert str(progress) == "2/33 replies, about 18 min left"
