"""Seeded simulations of the verdicts' error rates. Run them with `make simulate`."""

from cartella.study.tasks import Task

# The tasks of the obstetric notes, which the simulations draw on.
TASKS = (Task.CORRECTION, Task.EXTRACTION)
