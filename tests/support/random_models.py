"""Small models, trained on seeded random text."""

from functools import cache

import numpy as np

import fstmt

WORDS = list("abcdefg")


def random_pair(random):
    """Words have two translations of up to two words each, and neighbours sometimes swap."""
    source = list(random.choice(WORDS, random.integers(1, 7)))
    pieces = []
    for word in source:
        sense = np.random.default_rng([ord(word), random.integers(2)])
        pieces.append([*sense.choice([*"UVWXYZ", "a"], sense.choice([0, 1, 1, 1, 1, 2]))])
    for place in range(len(pieces) - 1):
        if random.random() < 0.25:
            pieces[place : place + 2] = pieces[place + 1], pieces[place]
    return " ".join(source), " ".join(word for piece in pieces for word in piece) or "U"


@cache
def trained(seed, reordering):
    random = np.random.default_rng(seed)
    source, target = zip(*(random_pair(random) for _ in range(random.integers(20, 80))), strict=True)
    settings = {"reorder.method": reordering, "reorder.window": 3, "classes": 3, "units.max_translations": 3}
    settings |= {"source_context": seed % 4 != 3, "ngrams.class-lm.order": 4, "ngrams.lm.order": 3}
    return fstmt.train(source=source, target=target, tokenized=True, settings=settings, threads=1).model
