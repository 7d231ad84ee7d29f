"""Whole alignments, through the library and the command."""

import gzip

import numpy as np
import pytest

from fstmt.align import aligner, grids
from fstmt.align.aligner import MAX_WORDS, AlignSettings, align
from fstmt.core.lines import read_lines
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.formats.links import read_gold
from fstmt.metrics.alignment import alignment_error_rate


def aligned(sources, targets, threads=1, **settings):
    vocabs = Vocab.by_frequency(sources), Vocab.by_frequency(targets)
    return align(
        vocabs[0].encode(sources), vocabs[1].encode(targets), *vocabs, AlignSettings(**settings), Workers(threads)
    )


def cipher(pairs, reorder, length=8, words=60):
    """Random sentences, word-for-word translations in another script and order, and the true links."""
    random, sources, targets, links = np.random.default_rng(5), [], [], []
    for _ in range(pairs):
        sentence = random.choice(words, random.integers(length // 2, length), replace=False)
        order = reorder(np.arange(len(sentence)))
        sources.append([chr(0x4E00 + word) for word in sentence])
        targets.append([chr(0xAC00 + word) for word in sentence[order]])
        links.append([place for link in enumerate(np.argsort(order)) for place in link])
    return sources, targets, Ragged.from_rows(links)


@pytest.mark.parametrize("model", ["ibm1", "ibm2", "hmm", "ibm3", "ibm4", "ibm5"])
@pytest.mark.parametrize("reorder", [np.sort, np.flip, np.random.default_rng(6).permutation])
def test_a_cipher_is_broken_in_any_word_order(model, reorder):
    sources, targets, truth = cipher(500, reorder)
    assert alignment_error_rate(aligned(sources, targets, model=model), truth, truth) < 1


def test_a_corpus_of_long_sentences_only_is_learned():
    sources, targets, truth = cipher(60, np.sort, length=200, words=1000)
    assert alignment_error_rate(aligned(sources, targets), truth, truth) < 1


def test_words_outside_the_warm_up_sample_are_learned(monkeypatch):
    monkeypatch.setattr(aligner, "WARM_UP_CELLS", 10_000)
    sources, targets, truth = cipher(4000, np.flip, words=1000)
    assert alignment_error_rate(aligned(sources, targets), truth, truth) < 1


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(grids, "SHARD_CELLS", 500)
    sources, targets, _ = cipher(300, np.random.default_rng(7).permutation, words=600)
    assert aligned(sources, targets, 1).to_lists() == aligned(sources, targets, 3).to_lists()


def test_spelling_alone_aligns_one_pair():
    links = aligned([["nuclear", "energy", "2019"]], [["2019", "Énergie", "nucléaire"]])
    assert links.to_lists() == [[0, 2, 1, 1, 2, 0]]


@pytest.mark.parametrize(("sources", "targets"), [([], []), ([[]], [["a"]]), ([["a"] * (MAX_WORDS + 1)], [["a"]])])
def test_nothing_to_align(sources, targets):
    assert aligned(sources, targets).to_lists() == [[]] * len(sources)


def test_error_rate_on_a_real_development_set(shared, tmp_path):
    files = [shared / f"alignments/xl-wa/en-es.{part}.tsv.gz" for part in ("dev", "train")]
    dev, train = ([line.lower().split("\t") for line in read_lines(file)] for file in files)
    (tmp_path / "gold").write_text("\n".join(fields[2] for fields in dev))
    links = aligned(*([fields[side].split() for fields in dev + train] for side in (0, 1)))
    assert alignment_error_rate(links.slice(0, len(dev)), *read_gold(tmp_path / "gold")) < 18


def test_command_prints_a_line_for_every_pair_however_the_files_were_saved(cli, tmp_path):
    source = ["<s> ||| one\u3000token", "", "long " * (MAX_WORDS + 1), "paris\rlondon", "alone"]
    target = ["one\u3000token\t<s>  |||", "alone", "long", "london paris", " "]
    (tmp_path / "target.gz").write_bytes(gzip.compress(("\ufeff" + "\r\n".join(target)).encode()))
    done = cli("align", "--source", "-", "--target", tmp_path / "target.gz", stdin="\n".join(source))
    assert done.stdout == "0-1 1-2 2-0\n\n\n0-1 1-0\n\n"
    assert "3 of 5 pairs" in done.stderr
    assert "line 2" in done.stderr


def test_command_refuses_bad_input(cli, tmp_path):
    (tmp_path / "target").write_bytes("un\ncafé\n".encode("latin-1"))
    command = "align", "--source", "-", "--target", tmp_path / "target"
    assert "target, line 2" in cli(*command, stdin="a\nb\n", fails=True).stderr
    uneven = cli(*command, "--encoding", "latin-1", stdin="a\nb\nc\n", fails=True).stderr
    assert "has 3 lines" in uneven
    assert "has 2" in uneven
    assert "--threshold" in cli(*command, "--threshold", "nan", fails=True).stderr
