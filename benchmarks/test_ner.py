"""Which tagger best marks the codebook's spans in a note?

One case for each tagger that `cartella ner train` saved, and for `--model rules`,
held to the scorecard in metrics/ner.py.
"""

import pytest


@pytest.mark.ner
def test_ner(case, benchmark):
    result = case.run(benchmark)
    case.check(result)
