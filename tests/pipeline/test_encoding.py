"""Whole texts as ids, against the functions for single lines. The text here is model-written."""

import random
from collections import Counter
from itertools import pairwise
from operator import not_

import pytest

from fstmt.core.lines import split_tokens
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.vocab import Vocab
from fstmt.pipeline.data.encoding import encode_corpus
from fstmt.text import splitting
from fstmt.text.language import Language
from fstmt.text.processor import TextSettings
from fstmt.text.spacing import classify_tokens
from fstmt.text.splitting import encode_lines, split_lines

WORDS = split_tokens("""
    the a of dog houses running paris Paris NATO iPhone etc. e.g. Mr. l'ami l’eau d'un don't İz été t-shirt 3,5 字典
    : - pre- ışık ʻa . . . ! ? , " ' ‘ ’ ( ) <s> <unk> <b> {name} www.a.org/X 🐕 \u00ad \u200f \u200b \ud800 \0
""")
GAPS = [*" " * 20, "", "", "  ", "\t", "\n", "\r", "\x1c", "\x85", "\xa0", "\u3000"]


def random_lines(seed, count):
    generator = random.Random(seed)

    def line():
        cases = generator.choice([[str], [str], [str.upper], [str.title], [str, str, str.title, str.upper]])
        words = generator.choices(WORDS, k=generator.randrange(10))
        return "".join(generator.choice(cases)(word) + generator.choice(GAPS) for word in words)

    return [line() for _ in range(count)]


def assert_encodes(vocab, sentences, expected):
    assert vocab == Vocab.by_frequency(expected)
    assert [row for part in sentences for row in part.to_lists()] == vocab.encode(expected).to_lists()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 2000])
def test_tokenized_lines_in_many_shards(monkeypatch, count, threads):
    monkeypatch.setattr(splitting, "_SHARD_CHARACTERS", 1000)
    lines = random_lines(count, count)
    vocab, sentences = encode_lines(iter(lines), Workers(threads))
    assert_encodes(vocab, [sentences], list(map(split_tokens, lines)))


@pytest.mark.parametrize(("ascii_only", "split"), [(True, split_tokens), (False, str.split)])
def test_every_character_is_a_space_or_not_as_in_a_single_line(ascii_only, split):
    lines = ["".join(map(chr, range(0x110000))), "", "a b c", " ", "a"]
    vocab, sentences = split_lines(lines, ONE_THREAD, ascii_only)
    assert vocab.decode(sentences) == list(map(split, lines))


@pytest.mark.parametrize("count", [0, 1, 10, 1500])
@pytest.mark.parametrize(
    "settings",
    [
        TextSettings(),
        TextSettings(tokenized=True),
        TextSettings(speech=True),
        TextSettings(morphs="both"),
        TextSettings(tokenized=True, speech=True, morphs="target"),
        TextSettings(level="characters"),
    ],
)
def test_a_corpus_has_the_tokens_that_its_lines_have(settings, count):
    source, target, extra = random_lines(1, count), random_lines(2, count), random_lines(3, 300)
    corpus = encode_corpus(source, target, extra, settings, Workers(2))
    assert_encodes(corpus.source_vocab, [corpus.source], list(map(corpus.text.source_tokens, source)))
    expected = [*map(corpus.text.target_tokens, target), *filter(None, map(corpus.text.target_tokens, extra))]
    assert_encodes(corpus.target_vocab, [corpus.target, corpus.extra_target], expected)
    assert corpus.target.size == count


def test_spacing_is_that_of_most_lines():
    lines, votes = random_lines(4, 1000), Counter()
    language, _ = Language.learn(lines, ONE_THREAD)
    for line in lines:
        pairs = map(" ".join, pairwise(classify_tokens(language.split(line))))
        for pair, touches in set(zip(pairs, map(not_, language.tokenizer.find_gaps(line)[1:]), strict=True)):
            votes[pair] += 1 if touches else -1
    assert language.spacing.touching == {pair: lead > 0 for pair, lead in votes.items()}


def test_casing_heeds_neither_headlines_nor_first_words():
    lines = ["Dogs chase cats, etc. and mice.", "Dogs bark. Dogs bite dogs in Rome.", "CATS IN ROME", "", "mice hide."]
    language, (vocab, sentences) = Language.learn(lines, ONE_THREAD)
    assert " ".join(language.casing.forms) == ". mice and bark bite cats chase dogs etc hide in , Rome"
    assert (language.casing.abbreviations, language.casing.capital_share) == (["etc"], 0.75)
    assert vocab.decode(sentences)[2] == ["cats", "in", "Rome"]
