"""Copies are found on arrays. Here they are found again, pair by pair."""

import random
from itertools import permutations

import pytest

from cartella.labelling.sample import copies as module
from cartella.labelling.sample.copies import FORM_SHARE, copies
from cartella.systems.trained.seen import FEWEST_RUNS, NEAR_COPY, hashed_word_runs, plain_words


def pairs(texts):
    return {(one, other) for one, other in copies(texts) if one != other}


def test_near_copies_are_those_that_comparing_every_pair_finds(monkeypatch):
    monkeypatch.setattr(module, "NOTES_AT_ONCE", 7)
    draw = random.Random(0)

    def words(count):
        return ["".join(draw.choices("abcdeè", k=6)) for _ in range(count)]

    form, texts = words(40), []
    for original in (words(draw.randrange(8, 80)) for _ in range(15)):
        for _ in range(6):
            kept = original[draw.randrange(5) :]
            kept[draw.randrange(len(kept))] = str(draw.random())
            texts.append(" ".join([*form, *kept, *words(draw.randrange(15))]))
    draw.shuffle(texts)
    runs = [hashed_word_runs(plain_words(text)) for text in texts]
    most = FORM_SHARE * len(texts)
    rare = [{run for run in own if sum(run in each for each in runs) <= most} for own in runs]
    wanted = {
        (one, other)
        for one, other in permutations(range(len(texts)), 2)
        if len(rare[one]) >= FEWEST_RUNS
        if len(rare[one] & runs[other]) >= NEAR_COPY * len(rare[one])
    }
    assert 20 < len(wanted) < 15 * 6 * 5
    assert pairs(texts) == wanted


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        ([], set()),
        (["ps"], set()),
        (["ps f 3180", "f ps 3180", "PSF, 3.180"], {(2, 0)}),
        (["obesità", "", "OBESITA'", "..."], {(2, 0), (3, 1)}),
    ],
)
def test_texts_with_the_same_letters_and_digits_are_copies(texts, wanted):
    assert pairs(texts) == wanted
