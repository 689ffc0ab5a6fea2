"""Metrics and scorecards. A study's `metrics/` files import from here."""

from cartella.scoring.fields import field_metrics
from cartella.scoring.scorecard import Scorecard
from cartella.scoring.spans import span_metrics
from cartella.scoring.words import bleu_metrics, word_metrics

__all__ = ["Scorecard", "bleu_metrics", "field_metrics", "span_metrics", "word_metrics"]
