"""Render the study's page and its charts. It holds no note, id or value, so it can be shared."""

from collections import Counter
from importlib.metadata import version

import catboost
import numpy as np
import xgboost
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cartella.analysis.downstream import summary
from cartella.analysis.downstream.experiment import (
    ALWAYS_POSITIVE,
    CLASSIFIERS,
    GOLD,
    METRICS,
    RECALLS,
    TABLES,
)
from cartella.analysis.downstream.findings import AVERAGE, StudyResults
from cartella.analysis.downstream.splits import FOLDS
from cartella.files.pages.drawing import COLOURS, canvas, inline
from cartella.files.pages.rendering import environment
from cartella.files.pages.svg import INK
from cartella.scoring.statistics.paired import p_equals
from cartella.version import __version__

WIDTH = 9.5
COLOUR_OF = dict(zip(TABLES, COLOURS, strict=False))
MOST_FIELDS = 15


def render_page(findings: StudyResults, csv_name: str) -> str:
    def picks(table: str, name: str, key: str) -> Counter[float]:
        return Counter(point[key] for point in findings.results[table, name].chosen)

    versions = {
        "cartella": __version__,
        **{name: version(name) for name in ("scikit-learn", "scipy", "statsmodels")},
        **{module.__name__: module.__version__ for module in (xgboost, catboost)},
    }
    template = environment(__package__).get_template("downstream.html.j2")
    return template.render(
        findings=findings,
        setup=findings.setup,
        csv_name=csv_name,
        charts={chart.__name__: chart for chart in (paired_splits, curves, importances)},
        most_fields=MOST_FIELDS,
        summary=summary,
        picks=picks,
        p_equals=p_equals,
        versions=versions,
        classifiers=CLASSIFIERS,
        metrics=METRICS,
        tables=TABLES,
        average=AVERAGE,
        folds=FOLDS,
    )


def _axes_by_classifier(figure: Figure, findings: StudyResults) -> dict[str, Axes]:
    row = figure.subplots(1, len(findings.classifiers), sharex=True, sharey=True)
    by_name = dict(zip(findings.classifiers, row, strict=True))
    for name, axes in by_name.items():
        axes.set_title(name, size=10)
    return by_name


def _draw_chance_line(axes: Axes, findings: StudyResults, metric: str) -> None:
    level = findings.baseline(ALWAYS_POSITIVE, metric).value or 0
    axes.axhline(level, color=INK, linestyle=":", linewidth=0.9, label=ALWAYS_POSITIVE.lower())
    axes.set_ylim(-0.05, 1.05)


def _with_legend(figure: Figure) -> Markup:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return inline(figure)


def paired_splits(findings: StudyResults) -> Markup:
    with canvas("splits", WIDTH, 3.1) as figure:
        for name, axes in _axes_by_classifier(figure, findings).items():
            scores = np.array([findings.by_split(table, name, "f1") for table in TABLES])
            numbers = np.arange(1, findings.setup.splits + 1)
            axes.vlines(numbers, *scores, color=INK, linewidth=0.8, alpha=0.4)
            for table, values in zip(TABLES, scores, strict=True):
                # The markers have two sizes, so that equal scores both show.
                size, colour = 8 if table == GOLD else 4.5, COLOUR_OF[table]
                axes.plot(numbers, values, "o", color=colour, markersize=size, label=table)
            _draw_chance_line(axes, findings, "f1")
            axes.set(xticks=numbers, xlabel="split")
        figure.axes[0].set_ylabel("F1")
        return _with_legend(figure)


def curves(findings: StudyResults) -> Markup:
    with canvas("curves", WIDTH, 3.3) as figure:
        for name, axes in _axes_by_classifier(figure, findings).items():
            for table in TABLES:
                precisions = findings.results[table, name].scores.precisions
                width = 2.3 if table == GOLD else 1.3
                axes.step(RECALLS, precisions, color=COLOUR_OF[table], linewidth=width, label=table)
            _draw_chance_line(axes, findings, "precision")
            axes.set(xlim=(0, 1), xlabel="recall")
        figure.axes[0].set_ylabel("precision")
        return _with_legend(figure)


def importances(findings: StudyResults) -> Markup:
    def weight(field: str) -> float:
        return sum(result.importances[field] for result in findings.results.values())

    fields = sorted(findings.setup.differing, key=weight, reverse=True)[:MOST_FIELDS]
    places = -np.arange(len(fields))
    with canvas("importances", WIDTH, 1.2 + 0.24 * len(fields)) as figure:
        for name, axes in _axes_by_classifier(figure, findings).items():
            for table, shift in zip(TABLES, (0.19, -0.19), strict=True):
                shares = [findings.results[table, name].importances[field] for field in fields]
                axes.barh(places + shift, shares, 0.36, color=COLOUR_OF[table], label=table)
            axes.set_yticks(places, fields)
            axes.set_xlabel("share of importance")
            axes.grid(axis="y", visible=False)
        figure.axes[0].set_xlim(left=0)
        return _with_legend(figure)
