"""Metrics for a corrected note: its words, BLEU and cosine, and whether it keeps the numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from cartella.models.encoder import embed_all
from cartella.scoring.counts import Confusion, Metric
from cartella.scoring.statistics.bootstrap import Floats, Ratio
from cartella.study.codebook import Codebook
from cartella.study.gold.notes import Note
from cartella.study.roster import EncoderEntry
from cartella.study.values import DASHES
from cartella.systems.answer import Answer

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

BLEU_ORDERS = (1, 2, 3, 4)
# Each metric of each system asks about the same gold, and many about the same answer.
TEXTS_KEPT = 4096
TOKEN = re.compile(
    r"""
    (?: (?<!\d) [+-] (?=\d) )?            # a sign, unless it joins two numbers, as in 8-9
    (?: [^\W_] | (?<=\d) [.,] (?=\d) )+   # letters and digits, and a number's decimal mark
    """,
    re.VERBOSE,
)
# A date, or a number with its minus sign. The dash of `8-9` is no minus sign.
FIGURE = re.compile(r"\d+([./-])\d+\1\d+|(?:(?<!\d)-)?\d+(?:[.,]\d+)?")


@lru_cache(TEXTS_KEPT)
def tokens(text: str) -> Sequence[str]:
    """The words, in lower case, with accents and without punctuation. `peso3000` is one word."""
    return TOKEN.findall(unicodedata.normalize("NFC", text).lower().translate(DASHES))


def written_words(text: str) -> list[tuple[str, str]]:
    """Each token, with the text from it to the next."""
    text = unicodedata.normalize("NFC", text)
    matches = list(TOKEN.finditer(text.translate(DASHES)))
    cuts = [0, *(match.start() for match in matches[1:]), len(text)]
    words = [(match[0].lower(), text[cuts[n] : cuts[n + 1]]) for n, match in enumerate(matches)]
    return [("", text)] if text and not words else words


@lru_cache(TEXTS_KEPT)
def word_counts(answer: str, gold: str) -> Confusion:
    """Match the words by frequency: each surplus occurrence is an error."""
    given, wanted = tokens(answer), tokens(gold)
    matched = (Counter(given) & Counter(wanted)).total()
    return Confusion(matched, len(given) - matched, len(wanted) - matched)


def _empty_score(note: Note, answer: Answer) -> float:
    """The score where a ratio is 0/0: right only when gold and answer both hold no word."""
    return float(not (answer.failed or tokens(answer.corrected) or tokens(note.corrected or "")))


def word_metrics(note: Note, answer: Answer, _: Codebook) -> dict[str, float]:
    counts = word_counts(answer.corrected, note.corrected or "")
    ratios = {"accuracy": (counts.tp, counts.tp + counts.fp + counts.fn), **counts.ratios()}
    return {
        f"word_{name}": part / whole if whole else _empty_score(note, answer)
        for name, (part, whole) in ratios.items()
    }


def numbers_intact(note: Note, answer: Answer) -> Ratio:
    """The share of the gold's numbers and dates that the answer has, read without the lexer."""
    wanted = _figures(note.corrected or "")
    return (wanted & _figures(answer.corrected)).total(), wanted.total()


@lru_cache(TEXTS_KEPT)
def _figures(text: str) -> Counter[str]:
    return Counter(match[0].replace(",", ".") for match in FIGURE.finditer(text.translate(DASHES)))


@cache
def _bleu() -> "BLEU":
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(max_ngram_order=max(BLEU_ORDERS), effective_order=True, tokenize="none")


def bleu_metrics(note: Note, answer: Answer, _: Codebook) -> dict[str, float]:
    given, wanted = (" ".join(tokens(text)) for text in (answer.corrected, note.corrected or ""))
    if not (given and wanted):
        return {f"bleu_{order}": _empty_score(note, answer) for order in BLEU_ORDERS}
    # The n-grams are counted once, for the highest order.
    bleu = _bleu()
    top = bleu.sentence_score(given, [wanted])
    sizes, smoothing = (top.sys_len, top.ref_len), (bleu.smooth_method, bleu.smooth_value)
    scores = {
        n: bleu.compute_bleu(top.counts[:n], top.totals[:n], *sizes, *smoothing, True, n).score
        for n in BLEU_ORDERS
    }
    # Rounded, because sacrebleu gives identical texts 100.00000000000004.
    return {f"bleu_{order}": round(score / 100, 12) for order, score in scores.items()}


def bleu_signature() -> str:
    bleu = _bleu()
    bleu.sentence_score("a", ["a"])  # the signature exists only after a first score
    return str(bleu.get_signature())


@lru_cache(maxsize=4096)
def embed(encoder: EncoderEntry, text: str) -> Floats:
    # On the CPU, so that it takes no memory from the model that is being timed.
    vector: Floats = embed_all(encoder, [text], gpu=False)[0]
    return vector


def cosine_metric(name: str, encoder: EncoderEntry) -> Metric:
    def cosine(note: Note, answer: Answer, _: Codebook) -> dict[str, float]:
        given, wanted = answer.corrected.strip(), (note.corrected or "").strip()
        if not (given and wanted):
            # An encoder finds even the empty text quite similar to anything.
            return {f"cosine_{name}": float(given == wanted and not answer.failed)}
        value = embed(encoder, given) @ embed(encoder, wanted)
        return {f"cosine_{name}": float(np.clip(value.round(9), 0, 1))}

    return cosine
