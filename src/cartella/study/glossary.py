"""The glossary: a domain's abbreviations."""

from typing import Literal

from cartella.tables.records import Settings


class Entry(Settings):
    short: tuple[str, ...]
    long: str
    when: str = ""


class Glossary(Settings):
    version: Literal[1] = 1
    entries: tuple[Entry, ...] = ()
