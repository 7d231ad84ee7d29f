"""A made-up language pair that any system can learn, and shortcuts for files."""

import random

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


def train_toy(pairs=400, recipe="default", **options):
    source, target = toy_corpus(pairs)
    return fstmt.train(recipe, source=source, target=target, tokenized=True, **options)


def write(path, lines):
    path.write_text("".join(line + "\n" for line in lines), "utf-8")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
