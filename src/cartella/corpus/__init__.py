"""Work on a whole export: answer its notes, score the answers, and lay a review over them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cartella.corpus.applier import apply, applying
    from cartella.corpus.drift.report import DriftWarning
else:

    def __getattr__(name):
        """Load these on first use: a worker process, or `annotate`, needs none of them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "drift.report" if name == "DriftWarning" else "applier"
        return getattr(import_module(f"{__name__}.{module}"), name)


__all__ = ["DriftWarning", "apply", "applying"]
