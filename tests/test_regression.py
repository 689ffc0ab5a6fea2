"""The gate's decision, on counts alone."""

import numpy as np
import pytest

from cartella.statistics.regression import Trial, rule


def trial(lost=0, won=0, *, size=200, changed=True, chosen_from=1):
    """So many notes go from right to wrong, and so many from wrong to right."""
    before, after = np.ones((2, size, 2))
    after[:lost, 0], before[lost : lost + won, 0] = 0, 0
    return Trial(before, after, changed, 0.05, chosen_from)


def outcomes(*trials):
    return [one.outcome for one in rule(trials)]


def test_a_small_sure_drop_fails_and_a_gain_or_noise_does_not():
    assert outcomes(trial(lost=6)) == ["worse"]
    assert outcomes(trial(won=30), trial(lost=12, won=10), trial()) == ["holds"] * 3


def test_unchanged_cases_take_no_power_from_a_changed_one():
    others = [trial(changed=False), trial(2, 1, changed=False), trial()] * 80
    [own, *rest] = rule([trial(lost=6), *others])
    assert (own.outcome, own.p) == ("worse", 1 / 64)
    assert {one.outcome for one in rest} == {"holds"}


def test_changed_cases_are_corrected_for_each_other():
    [own, *_] = rule([trial(lost=6), *[trial(1, 1)] * 3])
    assert (own.outcome, own.p) == ("holds", 4 / 64)


def test_the_luck_of_the_best_baseline_is_allowed_for():
    assert outcomes(trial(lost=6, chosen_from=4)) == ["holds"]


@pytest.mark.parametrize(("lost", "outcome"), [(25, "holds"), (26, "inconclusive")])
def test_a_drop_above_the_limit_fails_without_significance(lost, outcome):
    assert outcomes(trial(lost, 20, size=100)) == [outcome]


def test_an_unchanged_case_fails_only_on_strong_evidence():
    assert outcomes(trial(lost=3, size=10, changed=False)) == ["holds"]
    assert outcomes(trial(lost=8, size=10, changed=False)) == ["worse"]
