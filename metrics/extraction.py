"""How extracted fields are scored, and what a model and prompt must reach."""

from cartella.scoring import Scorecard, field_metrics

SCORECARD = Scorecard(
    headline="norm_f1",
    metrics=[field_metrics],
    columns=["norm_precision", "norm_recall", "foef_f1", "exact_f1"],
    at_least={"norm_f1": 0.50},
    max_failures=0.05,
    expected_to_miss=["tiny"],
)
