"""How a corrected note is scored, and what a model and prompt must reach."""

from cartella.scoring import Scorecard, bleu_metrics, word_metrics

SCORECARD = Scorecard(
    headline="word_f1",
    metrics=[word_metrics, bleu_metrics],
    columns=["word_precision", "word_recall", "bleu_2"],
    # ["sapbert", "e5"] adds their cosines to every run, as --cosine does to one. They need torch.
    encoders=[],
    at_least={"word_f1": 0.65},
    max_failures=0.05,
    expected_to_miss=["tiny"],
)
