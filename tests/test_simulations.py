"""Short seeded runs of the simulations behind docs/figures.md, held to its targets."""

import numpy as np
import pytest

from cartella.statistics.racing import race
from cartella.study.tasks import Task
from simulations import TASKS, coverage, gate, real
from simulations.grids import scores
from simulations.race import races


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_gate_seldom_cries_wolf(random):
    draws = [gate.no_change(pair) for task in TASKS for _, pair in real.pairs(task)]
    # 5%, and two standard errors of so few runs.
    assert 0.02 < gate.failing_share(draws, 1, 0, 400, random) <= 0.072


def test_the_gate_catches_a_drop_among_rewordings_noise(random):
    draw = gate.true_drop(dict(real.pairs(Task.CORRECTION))["duties, few_shot"])
    before, after = scores(np.concatenate([draw(random) for _ in range(300)]))
    assert before - after == pytest.approx(0.05, abs=0.003)
    assert gate.failing_share([draw], 1, 0, 200, random) >= 0.8


def test_intervals_near_1_cover_where_percentiles_do_not(random):
    found = coverage.coverage(Task.EXTRACTION, 0.99, 300, random)
    assert found["score"] >= 0.93 > found["percentile"]


@pytest.mark.parametrize("task", TASKS)
def test_a_race_keeps_the_best_for_a_third_of_the_cost(task, random):
    found = races(task, 40, random)
    assert found["winner within 0.01 of the full grid's"] >= 0.95
    assert found["generations"] <= 1 / 3


@pytest.mark.parametrize("size", [1, 8, 9, 30])
def test_a_race_of_equals_drops_nobody_and_asks_each_note_once(size):
    asked = []

    def measure(entrant, clusters):
        asked.extend((entrant, one) for one in clusters)
        return np.ones((len(clusters), 2))

    laps = race([("m", "a"), ("m", "b")], size, measure)
    assert [lap.clusters for lap in laps.values()] == [size, size]
    assert len(asked) == len(set(asked)) == 2 * size
