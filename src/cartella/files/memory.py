"""Run Python's garbage collector less often: it would take a fifth of a quick run's time."""

import gc

# Python's own is 700, which suits programs that build no large tables.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_less_often() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
