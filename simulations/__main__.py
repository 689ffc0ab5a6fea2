"""Print the figures of docs/figures.md: `python -m simulations [PART ...]`."""

import sys

import numpy as np
from numpy.random import Generator

from simulations import TASKS, coverage, gate, race, real
from simulations.grids import population


def noise(random: Generator) -> None:
    for task in TASKS:
        level = np.mean([run.score for run in real.runs(task)])
        counts = population(task, np.full((2, 2), level), random, 20_000).counts
        found = np.round([real.paired_noise(pair) for _, pair in real.pairs(task)], 2)
        prompts, models = (real.paired_noise(counts[:, [0, other]]) for other in (1, 2))
        print(f"{task} at {level:.2f}: real prompts {found}")
        print(f"  invented prompts {prompts:.2f}, invented models {models:.2f}")


def false_alarms(random: Generator) -> None:
    draws = [gate.no_change(pair) for task in TASKS for _, pair in real.pairs(task)]
    for changed, drifting, runs in ((1, 0, 4000), (1, 237, 400), (14, 0, 2000), (140, 0, 400)):
        shares = [
            gate.failing_share(draws, changed, drifting, runs, random, one) for one in (0.05, 1)
        ]
        print(
            f"{changed} changed, {drifting} drifting, {runs} runs: "
            f"{shares[0]:.1%}; by the test alone, {shares[1]:.1%}"
        )
    shares = [gate.new_prompt_alarms(2000, random, one) for one in (0.05, 1)]
    print(f"a new prompt, 2000 runs: {shares[0]:.1%}; by the test alone, {shares[1]:.1%}")


def power(random: Generator) -> None:
    for task in TASKS:
        shares = []
        for name, pair in real.pairs(task):
            draws = [gate.true_drop(pair, notes) for notes in (100, 200)]
            shares.append([gate.failing_share([one], 1, 0, 400, random) for one in draws])
            print(f"  {name}: noise {real.paired_noise(pair):.3f}, {np.round(shares[-1], 3)}")
        few, many = np.mean(shares, axis=0)
        print(f"{task}, {len(shares)} pairs of 400 runs: {few:.1%}; on 200 notes, {many:.1%}")


def intervals(random: Generator) -> None:
    for task in TASKS:
        for level in (0.70, 0.93, 0.99):
            _shares(f"{task} at {level}, 2000 runs", coverage.coverage(task, level, 2000, random))


def ties(random: Generator) -> None:
    for task in TASKS:
        for all_equal, runs in ((True, 300), (False, 50)):
            share = coverage.best_is_tied(task, runs, random, all_equal=all_equal)
            print(f"{task}, {'20 equal' if all_equal else 'thesis grid'}, {runs} runs: {share:.1%}")


def races(random: Generator) -> None:
    for task in TASKS:
        _shares(f"{task}, 1000 runs", race.races(task, 1000, random))


def _shares(title: str, shares: dict[str, float]) -> None:
    print(f"{title}: " + "; ".join(f"{name} {share:.1%}" for name, share in shares.items()))


PARTS = {one.__name__: one for one in (noise, false_alarms, power, intervals, ties, races)}

if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(f"The parts are: {', '.join(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}", flush=True)
        PARTS[part](np.random.default_rng(2026))
