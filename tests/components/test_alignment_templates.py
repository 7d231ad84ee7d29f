import random
from collections import Counter, defaultdict
from itertools import combinations, product
from math import log

import numpy as np

import fstmt
from fstmt.components.alignment_templates import AlignmentTemplates
from fstmt.core.ragged import Ragged
from fstmt.models.bitext import Bitext

CLASSES = np.array([-1, -1, -1, -1, 0, 0, 1, 1, 1, -1], np.int32)


def random_pair(rng):
    source, target = (rng.choices(range(4, 10), [3, 3, 3, 2, 2, 1], k=rng.randint(2, 5)) for _ in range(2))
    links = {(rng.randrange(len(source)), place) for place in range(len(target)) if rng.random() < 0.9}
    return source, target, sorted(links | ({(0, 0)} if rng.random() < 0.2 else set()))


def list_templates(source, target, links):
    for (a, b), (c, d) in product(combinations(range(len(source) + 1), 2), combinations(range(len(target) + 1), 2)):
        inside = {j: i - a for i, j in links if a <= i < b and c <= j < d}
        touching = [(i, j) for i, j in links if a <= i < b or c <= j < d]
        fits = 2 <= b - a <= 4 and d - c <= 4 and min(CLASSES[source[a:b] + target[c:d]]) >= 0
        if fits and len(inside) == len(touching) and len(set(inside.values())) == b - a:
            slots = [(CLASSES[target[j]], inside[j]) if j in inside else (target[j], None) for j in range(c, d)]
            yield tuple(CLASSES[source[a:b]]), tuple(slots)


def test_every_phrase_has_the_translations_that_the_definition_gives():
    rng = random.Random(0)
    pairs = [random_pair(rng) for _ in range(1200)]
    counts, lexicon = defaultdict(Counter), defaultdict(Counter)
    for source, target, links in pairs:
        for classes, slots in list_templates(source, target, links):
            counts[classes][slots] += 1
        for i, j in links:
            lexicon[source[i]][target[j]] += 1
    sides = [[source, target, [place for link in links for place in link]] for source, target, links in pairs]
    bitext = Bitext.from_links(*map(Ragged.from_rows, zip(*sides, strict=True)))
    templates, checked = AlignmentTemplates.extract(bitext, CLASSES, CLASSES), 0

    def fill(word, wanted):
        uses, best = max((uses, other) for other, uses in lexicon[word].items() if CLASSES[other] == wanted)
        return best, log(lexicon[word].total() / uses)

    for phrase in (each for length in (1, 2, 3) for each in product(range(4, 10), repeat=length)):
        own, expected = counts[tuple(CLASSES[list(phrase)])], []
        for slots in (slots for slots, uses in own.items() if uses >= 2):
            words, costs = zip(
                *((slot, 0) if at is None else fill(phrase[at], slot) for slot, at in slots), strict=True
            )
            expected.append((words, round(log(own.total() / own[slots]) + sum(costs), 6)))
        assert sorted((words, round(cost, 6)) for cost, words in templates.translate(phrase)) == sorted(expected)
        checked += len(expected)
    assert checked > 300


def test_a_pair_that_was_never_seen_is_swapped_by_its_classes(tmp_path):
    adjectives, nouns = ["red", "big", "old", "new", "wet"], ["cat", "dog", "hen", "cow", "fox", "owl"]
    seen = [pair for pair in product(adjectives, nouns) if pair != ("red", "cat")]
    pairs = [(f"the {one} {other} ran", f"THE {other} {one} RAN".upper()) for one, other in seen]
    pairs += [(word, word.upper()) for word in nouns] + [(f"so {word}", f"SO {word}".upper()) for word in adjectives]
    (tmp_path / "links").write_text(("0-0 1-2 2-1 3-3\n" * len(seen) + "0-0\n" * 6 + "0-0 1-1\n" * 5) * 3)
    settings = {"reorder.method": "none", "tune.iterations": 0, "components.alignment-templates.classes": 4}
    source, target = map(list, zip(*pairs * 3, strict=True))
    options = {"tokenized": True, "links": tmp_path / "links", "settings": settings, "threads": 1}
    fstmt.train("phrase", tmp_path / "model", source=source, target=target, **options)
    system = fstmt.load(tmp_path / "model").with_weights({"template-uses": 0})
    without = fstmt.System(system.model.without_component("alignment-templates"))
    assert "THE CAT RED RAN" not in [each.text for each in without.nbest("the red cat ran", 20)]
    assert system.translate(["the red cat ran", "", "new 5 unknown"])[:2] == ["THE CAT RED RAN", ""]
    features = system.nbest("the red cat ran", 1)[0].features
    assert features["words"] + features["template-words"] == -4
