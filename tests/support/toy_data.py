"""A made-up language pair that any system can learn, and shortcuts for files."""

import random
from functools import cache

import pytest

import fstmt

NOUNS, ADJECTIVES = [f"n{index}" for index in range(30)], [f"a{index}" for index in range(20)]


def toy_corpus(pairs, seed=0):
    """A language pair in which adjectives change sides, and every word becomes its capitals."""
    rng, source, target = random.Random(seed), [], []
    for _ in range(pairs):
        phrases = [(rng.choice(ADJECTIVES), rng.choice(NOUNS)) for _ in range(rng.randint(1, 3))]
        phrases = [phrase[rng.random() < 0.4 :] for phrase in phrases]
        source.append(" and ".join(" ".join(phrase) for phrase in phrases))
        target.append(" and ".join(" ".join(phrase[::-1]) for phrase in phrases).upper())
    return source, target


def lettered_corpus(pairs, seed=0):
    """The toy corpus with letters for its digits, as a word with a digit is a number to some components."""
    source, _ = sides = toy_corpus(pairs, seed)
    return [
        [line.translate(str.maketrans("0123456789", "bcdfghjklm" if side is source else "BCDFGHJKLM")) for line in side]
        for side in sides
    ]


def train_toy(pairs=400, recipe="default", **options):
    source, target = toy_corpus(pairs)
    return fstmt.train(recipe, source=source, target=target, tokenized=True, **options)


def write(path, lines):
    path.write_text("".join(line + "\n" for line in lines), "utf-8")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


NEURAL = {
    "classes": 4,
    "tune.iterations": 0,
    "neural.min_words": 0,
    "neural.width": 32,
    "neural.epochs": 14,
    "neural.dropout": 0,
}


def agreement_corpus(pairs, seed=0):
    """Sentences whose last word agrees with their first, which is further away than the log-linear model can see."""
    rng, rows = random.Random(seed), []
    for _ in range(pairs):
        (subject, pronoun), nouns = rng.choice([("he", "HIM"), ("she", "HER")]), " ".join(rng.sample(NOUNS[:6], 3))
        rows.append((f"{subject} {nouns} self", f"X {nouns.upper()} {pronoun}"))
    return rows


@cache
def train_neural():
    """A system with a tiny network. Both subjects are translated alike, so no n-gram model of words can help."""
    pytest.importorskip("torch")
    pairs = [*zip(*toy_corpus(200), strict=True), *agreement_corpus(800)]
    return fstmt.train("neural", pairs=pairs, tokenized=True, settings=NEURAL | {"search.beam": 12}, threads=1)
