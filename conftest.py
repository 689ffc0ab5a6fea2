"""Load cartella's plugin, for this study only."""

pytest_plugins = ["cartella.plugin"]
