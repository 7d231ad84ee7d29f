"""The BTG parser against the enumeration of all trees, and what it does for training and for long lines."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from lattice_samples import assert_well_formed
from toy_data import train_toy
from toy_orders import FEATURES, STOP, mirrored, reordered, swapping, trained

from fstmt import FstmtError
from fstmt.align.settings import AlignSettings
from fstmt.components.draft_order import learn_draft_order, realign_if_distant
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.arc_context import compute_context
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.models.bitext import AlignedText
from fstmt.models.tuple_corpus import segment_corpus
from fstmt.reorder.btg_chart import LEFT, RIGHT, SWAPPED, WHOLE, BtgChart
from fstmt.reorder.btg_features import SpanFeatures
from fstmt.reorder.btg_parser import BtgParser, _sample_steps, _SentencePieces


@pytest.fixture(scope="module")
def mirror():
    return trained(mirrored, method="btg")


def list_trees(scores, start, end):
    """The order and the score of every tree over a span."""
    if end - start == 1:
        yield (start,), 0.0
    for split, inverted in product(range(start + 1, end), range(2)):
        own = scores[start, end, WHOLE + inverted] + scores[start, split, LEFT + inverted]
        own += scores[split, end, RIGHT + inverted]
        own += inverted * scores[start:split, split + 1 : end + 1, SWAPPED].sum()
        for (left, first), (right, second) in product(list_trees(scores, start, split), list_trees(scores, split, end)):
            yield (right + left if inverted else left + right), own + first + second


@pytest.mark.parametrize("seed", range(3))
def test_samples_and_the_best_order_agree_with_all_the_trees(seed):
    weights = np.random.default_rng(seed).integers(-5, 6, (256, 8), np.int8)
    words, chart, draws = Ragged.from_rows([[4, 5, 6, 7, 8]]), BtgChart.allocate(5), 1000
    steps = _sample_steps(
        weights, 1 / 32, _SentencePieces(*words, words.values), SpanFeatures.allocate(5), chart, draws
    )
    trees, expected, found = list(list_trees(chart.scores, 0, 5)), Counter(), Counter()
    total = sum(np.exp(score) for _, score in trees)
    for order, score in trees:
        expected.update(dict.fromkeys(zip((-1, *order), order, strict=False), np.exp(score) / total))
    for step in steps:
        found[step["last"], step["word"]] += step["draws"] / draws
    assert max(abs(found[pair] - share) for pair, share in expected.items()) < 0.03
    best = BtgParser(weights, np.zeros(9, np.float32), 16, 1 / 32).find_best_order(words, words.values)
    scores = [score for order, score in trees if order == tuple(best)]
    assert max(scores) == max(score for _, score in trees)


def test_a_parser_stored_with_float_weights_gives_the_same_orders(mirror):
    new, given = mirror.parser, Graph.from_sentences(Ragged.from_rows([[4, 9, 10, 11, 5, 12, STOP]]))
    weights = new.weights * np.float32(new.weight_step)
    weights[:, -1] = 50  # they were stored with AdaGrad's sums
    old = BtgParser(weights, new.breaks, new.longest)
    found = (reordered(replace(mirror, parser=each), given)[0] for each in (old, replace(new, draws=100)))
    assert all(map(np.array_equal, *found))


def test_readings_of_a_line_share_the_pieces_in_which_they_agree(mirror):
    def count_arcs(bins):
        rows = Ragged.from_rows(bins)
        given = chains(np.array([0, len(bins)]), rows, np.zeros((len(rows.values), 1)))
        orders, origin = mirror.reorder(given, compute_context(given, given.features[:, 0], FEATURES), is_text=True)
        assert_well_formed(orders)
        assert set(origin) == set(range(len(given.label)))
        return len(origin)

    line = [[4], [5], [6], [STOP]] * 50
    assert count_arcs([[4, 5, 6, 7], *line[1:]]) < 1.2 * count_arcs(line)


def test_a_long_sentence_has_a_bounded_lattice_and_a_longer_one_is_refused(monkeypatch):
    system, words = train_toy(settings={"reorder.method": "btg"}), ["a1", "n1", "and"] * 20
    monkeypatch.setattr("fstmt.reorder.reorderer._MAX_ARCS", 1)
    monkeypatch.setattr("fstmt.components.reordering._MAX_DRAWN_WORDS", 60 * 32)
    assert sorted(system.translate(" ".join(words)).lower().split()) == sorted(words)
    with pytest.raises(FstmtError, match=r'begins "a1 n1 and .* more than the 60 words'):
        system.translate(" ".join([*words, "n2"]))


def make_text(rule, dropped):
    """Pairs whose target is the source in the rule's order, without a share of their links; and all the links."""
    random = np.random.default_rng(0)
    rows = [[*random.choice(np.arange(4, STOP), random.integers(3, 9), False).tolist(), STOP] for _ in range(800)]
    source, target = Ragged.from_rows(rows), Ragged.from_rows([[row[at] for at in rule(row)] for row in rows])
    links = [sorted((at, place) for place, at in enumerate(rule(row))) for row in rows]
    kept = [[link for link in row if random.random() >= dropped] for row in links]
    some, every = (Ragged.from_rows([[at for link in row for at in link] for row in each]) for each in (kept, links))
    return AlignedText(source, target, some), every


def test_only_distant_languages_are_aligned_again():
    vocab = Vocab(map("".join, combinations("abcdefg", 2)))
    (distant, links), (close, _) = make_text(mirrored, 0.1), make_text(swapping, 0.1)
    assert realign_if_distant(distant, vocab, vocab, AlignSettings(), 10).to_lists() == links.to_lists()
    assert realign_if_distant(close, vocab, vocab, AlignSettings(), 10) is close.links


def test_unaligned_words_take_their_predicted_places():
    text, _ = make_text(mirrored, 0.1)

    def share_in_place(draft):
        order = segment_corpus(text, None, True, False, draft).order
        return np.mean(text.source.values[order] == text.target.values)

    assert share_in_place(learn_draft_order(text, STOP + 1, 10)) > share_in_place(None) + 0.05
