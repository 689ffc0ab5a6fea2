"""The evaluation on codebooks with no cue lists, which docs/figures.md reports."""
