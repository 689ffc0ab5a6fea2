"""Which model and prompt best turn a noisy note into a clean one?

One case for each model in fixtures/models.toml and each file in prompts/correction/,
held to the scorecard in metrics/correction.py.
"""

import pytest


@pytest.mark.correction
def test_correction(case, benchmark):
    result = case.run(benchmark)
    case.check(result)
