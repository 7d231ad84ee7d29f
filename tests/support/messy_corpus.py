"""A seeded, made-up language pair with the faults of real translation memories."""

from random import Random

NOUNS, VERBS, ADJECTIVES = (
    [f"{kind}{rank}" for rank in range(size)] for kind, size in [("n", 300), ("v", 60), ("a", 80)]
)


def pick(random, words):
    return random.choices(words, [1 / (rank + 3) for rank in range(len(words))])[0]


def sentence(random):
    words = []
    for _ in range(random.randint(1, 2)):
        words += ["with"] if words else [pick(random, NOUNS), *["not"] * (random.random() < 0.15), pick(random, VERBS)]
        words += ["the", *[pick(random, ADJECTIVES)] * (random.random() < 0.5), pick(random, NOUNS)]
    return " ".join(words)


def translation(random, source):
    """Words become capitals, "the" is optional, and NICHT goes last. Translators vary, and now and then skip a word."""
    words = []
    for word in source.split():
        if word != "not" and random.random() > (0.6 if word == "the" else 0.02):
            words.append(word.upper() + "X" * (random.random() < 0.15))
    return " ".join(words + ["NICHT"] * ("not" in source.split()))


def clean_pairs(size, seed):
    random = Random(seed)
    return [(source := sentence(random), translation(random, source)) for _ in range(size)]


def messy_pairs(size, seed):
    """With repeated sources, several translations of one source, blank sides and one-word strings."""
    random, pairs = Random(-seed - 1), []
    for source, target in clean_pairs(size, seed):
        pairs.append((source, target))
        if random.random() < 0.2:
            pairs += [(source, translation(random, source)) for _ in range(random.randint(1, 4))]
        if random.random() < 0.4:
            pairs.append((word := pick(random, NOUNS), word.upper()))
        if random.random() < 0.05:
            pairs.append(random.choice([(source, ""), ("", target), (sentence(random), " ")]))
    return pairs
