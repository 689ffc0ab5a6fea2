"""Benchmark local language models on clinical notes, and turn the notes into a clean table.

`extract`, `correct`, `score`, `compare` and `leaderboard` do over DataFrames what the commands do
over files. A mistake in a call raises `cartella.errors.UserError`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cartella.study.options import DEFAULT_DOMAIN
from cartella.version import __version__

if TYPE_CHECKING:  # pandas and the engine load on the first call, so that the import is instant
    from collections.abc import Iterable, Sequence
    from pathlib import Path

    from pandas import DataFrame

    from cartella.study.options import Split

__all__ = ["__version__", "compare", "correct", "extract", "leaderboard", "score"]


def extract(
    notes: DataFrame | Iterable[str | None],
    *,
    domain: str = DEFAULT_DOMAIN,
    model: str | None = None,
    prompt: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    host: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    study: str | Path = ".",
) -> DataFrame:
    """Extract the codebook's fields from each note, as `cartella apply extraction` does.

    Args:
        notes: A DataFrame, a Series or a list. A missing note is an empty one.
        domain: The folder of `fixtures/` that has the codebook.
        model: A model's tag, `rules`, `learned:NAME`, `tagger:NAME` or `system:NAME`.
            By default the frozen choice.
        prompt: The model's prompt. By default `quoted`.
        text_column: The column of the notes, if it has no usual name such as `text` or `nota`.
        id_column: The column of the ids, if it is not called `id`.
        host: The model server's address.
        jobs: How many requests a server is sent at once. By default, one for each of its slots.
            For the rules or a learned system, the most processes. By default, the cores.
        cluster: A Dask scheduler's address.
        study: The study's folder.

    Returns:
        A row for each note, on the same index: the input's `id`, a typed column for each field,
        and `status`, `flags` and `evidence`. A missing value is NA, as are all of a failed note's.
        A list's column holds lists of dicts with typed cells: `[]` where the note gives no record.

    Example:
        >>> import cartella
        >>> values = cartella.extract(["ps f peso3180", "tc urg m, no diabete"], model="rules")
        >>> values[["sesso", "peso_neonato", "diabete", "status"]]
          sesso  peso_neonato  diabete status
        0     F          3.18     <NA>     ok
        1     M          <NA>    False     ok
    """
    from cartella.corpus.frames import answer_frame

    system = {"model": model, "prompt": prompt, "host": host, "jobs": jobs, "cluster": cluster}
    return answer_frame("extraction", notes, id_column, text_column, domain, study, system)


def correct(
    notes: DataFrame | Iterable[str | None],
    *,
    domain: str = DEFAULT_DOMAIN,
    model: str | None = None,
    prompt: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    host: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    study: str | Path = ".",
) -> DataFrame:
    """Write each note out in full, as `cartella apply correction` does.

    The arguments are those of `extract`, and a model's default prompt is `grounded`.

    Returns:
        A row for each note, on the same index: the input's `id`, `corrected`, `status` and `flags`.

    Example:
        >>> import cartella
        >>> cartella.correct(["ps f peso3180"], model="rules").loc[0, "corrected"]
        'parto spontaneo femminile peso 3180'
    """
    from cartella.corpus.frames import answer_frame

    system = {"model": model, "prompt": prompt, "host": host, "jobs": jobs, "cluster": cluster}
    return answer_frame("correction", notes, id_column, text_column, domain, study, system)


def score(
    task: str,
    *,
    gold: DataFrame | str | Path,
    answers: DataFrame | str | Path,
    domain: str = DEFAULT_DOMAIN,
    split: Split | None = None,
    subset: bool = False,
    fields: Sequence[str] = (),
    cosine: bool = False,
    encoders: Sequence[str] = (),
    encoding: str | None = None,
    study: str | Path = ".",
) -> DataFrame:
    """Score answers against gold, as `cartella score` does. A note with no answer has failed.

    Args:
        task: `extraction`, `correction` or `ner`.
        gold: The labelled notes: a DataFrame, or a file's path.
        answers: What `extract` or `correct` returned, another DataFrame, or a file's path.
        domain: The folder of `fixtures/` that has the codebook.
        split: Score only the `dev` or the `test` notes.
        subset: The gold labels only some of the answers, and the others are passed over.
        fields: The gold labels only these fields.
        cosine: Also score a correction's cosine, with the roster's default encoders.
        encoders: Also score its cosine with these encoders of the roster.
        encoding: The encoding of the files, if it is an unusual one.
        study: The study's folder.

    Returns:
        A row for each metric: its `value`, `bootstrap_mean`, and 95% interval from `low` to `high`.

    Example:
        >>> import cartella, pandas as pd
        >>> gold = pd.DataFrame({"id": [1, 2], "text": ["ps f", "bimbo?"], "sesso": ["F", "M"]})
        >>> answers = pd.DataFrame({"id": [1, 2], "sesso": ["F", None]})
        >>> scores = cartella.score("extraction", gold=gold, answers=answers, fields=["sesso"])
        >>> print(scores.loc["norm_recall", "value"])
        0.5
    """
    from cartella.corpus.frames import score_frame

    options: dict[str, Any] = {"domain": domain, "split": split, "subset": subset, "study": study}
    options |= {"fields": fields, "cosine": cosine, "encoders": encoders, "encoding": encoding}
    return score_frame(task, gold, {"answers": answers}, **options)


def compare(
    task: str,
    a: DataFrame | str | Path,
    b: DataFrame | str | Path,
    *,
    gold: DataFrame | str | Path,
    **options: Any,
) -> DataFrame:
    """Test two sets of answers note by note, as `cartella compare` does.

    The other arguments are those of `score`.

    Returns:
        A row for each metric: the `difference` of `b` minus `a`, its 95% interval from `low` to
        `high`, and a two-sided, uncorrected `p`.

    Example:
        >>> import cartella, pandas as pd
        >>> gold = pd.DataFrame({"id": [1, 2], "text": ["ps f", "ps m"], "sesso": ["F", "M"]})
        >>> theirs = pd.DataFrame({"id": [1, 2], "sesso": ["F", None]})
        >>> ours = cartella.extract(gold, model="rules")
        >>> tests = cartella.compare("extraction", theirs, ours, gold=gold, fields=["sesso"])
        >>> print(tests.loc["norm_recall", "difference"])
        0.5
    """
    from cartella.corpus.frames import score_frame

    return score_frame(task, gold, {"a": a, "b": b}, **options)


def leaderboard(study: str | Path = ".") -> DataFrame:
    """The results of `pytest benchmarks`, as `leaderboard.csv` has them. It needs no server.

    Returns:
        A row for each configuration and metric, in the order of their ranks.

    Example:
        >>> import cartella
        >>> board = cartella.leaderboard()  # after: pytest benchmarks --model rules
        >>> board.query("metric == 'norm_f1'")[["rank", "model", "value"]].iloc[0]["model"]
        'rules'
    """
    from cartella.corpus.frames import leaderboard_frame

    return leaderboard_frame(study)
