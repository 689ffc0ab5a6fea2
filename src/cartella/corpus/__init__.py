"""Work on notes that have no gold. `apply` and `applying` are the Python API."""

from cartella.corpus.api import apply, applying

__all__ = ["apply", "applying"]
