"""Benchmark local language models and prompts on short, noisy clinical notes."""

__version__ = "0.8.0"
