"""What the tests on real servers share."""

import sqlite3
from contextlib import closing

import platformdirs
from helpers import NOTES

# The tests keep their model and their llama-server apart from the developer's own.
CACHE = platformdirs.user_cache_path("cartella")
MODELS = CACHE / "test-models"
# A digit is a token, so this is past the model's 8,192.
ENDLESS = NOTES[0] | {"id": "endless", "text": "1234567890" * 900}


def replies(study):
    with closing(sqlite3.connect(study / ".cartella/store.sqlite")) as store:
        return store.execute("SELECT status, content, seconds, digest FROM replies").fetchall()
