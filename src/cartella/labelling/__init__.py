"""Gold from the user's own clinicians: `sample` and `annotate`."""
