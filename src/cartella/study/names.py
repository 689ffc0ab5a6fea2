"""The names that options take. Importing them costs nothing, so `--help` stays instant."""

from typing import Literal

DEFAULT_DOMAIN = "obstetrics"
DEFAULT_SAMPLING = "default"
Split = Literal["dev", "test"]
