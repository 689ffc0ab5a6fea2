"""Seeded simulations of the verdicts' error rates. Run them with `make simulate`."""
