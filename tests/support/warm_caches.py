"""Imported by the process that tests are forked from, so that no run reads the word lists again."""

import gc

from cartella.study.folder import Study, packaged_root
from cartella.systems.lexer.lexer import Lexer

domain = Study.find(packaged_root()).domain("obstetrics")
lexer = Lexer(domain)
for example in domain.examples:
    lexer.read(example.text)
gc.freeze()
