"""Which model and prompt best fill the codebook's fields from a note?

One case for each model in fixtures/models.toml and each file in prompts/extraction/,
held to the scorecard in metrics/extraction.py.
"""

import pytest


@pytest.mark.extraction
def test_extraction(case, benchmark):
    result = case.run(benchmark)
    case.check(result)
