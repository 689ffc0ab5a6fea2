"""How marked spans are scored, and what a tagger must reach."""

from cartella.scoring import Scorecard, span_metrics

SCORECARD = Scorecard(
    headline="span_f1",
    metrics=[span_metrics],
    columns=["span_precision", "span_recall"],
    at_least={"span_f1": 0.50},
    max_failures=0.05,
)
