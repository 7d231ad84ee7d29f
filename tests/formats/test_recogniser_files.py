"""Real recognisers' files, against the answers of the tools that wrote them."""

import pytest
from lattice_samples import list_timed_words
from pytest import approx

from fstmt.core.errors import InputError
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import read_lattices
from fstmt.formats.transcripts import ErrorCount, Transcripts

PATTERNS = "slf/* sphinx/* plf/* mesh/* moses-cn/* ctm/* k2/* openfst/utt* kaldi/*.lat.* kaldi/*.ark.* kaldi/*.sau"
DEFECTS = {
    "sctk-mandarin-not-utf8.ctm": "line 1: .*--encoding",
    "sctk-validator-partly-invalid.ctm": "line 13: .*expected",
}


def read(path, format=None, **options):
    batches = read_lattices(path, format, ReadOptions(numbers_as_words=True, **options))
    return [lattice for batch in batches for lattice in batch]


def table(path):
    return {key: values for key, *values in map(str.split, path.read_text().splitlines())}


def test_every_sample_is_read_or_refused_for_its_defect(shared):
    paths = [path for pattern in PATTERNS.split() for path in (shared / "formats").glob(pattern)]
    assert len(paths) >= 36
    for path in paths:
        if path.name in DEFECTS:
            with pytest.raises(InputError, match=DEFECTS[path.name]):
                read(path)
        else:
            lattices = read(path, "openfst" if path.parent.name == "openfst" else None)
            assert lattices and all(lattice.best().words for lattice in lattices), path
    assert read(shared / "formats/ctm/sctk-mandarin-not-utf8.ctm", encoding="gb18030")


@pytest.mark.parametrize("name", ["compact.lat.txt", "noncompact.lat.txt"])
@pytest.mark.parametrize("scale", ["0.0833", "1"])
def test_kaldis_best_paths(shared, name, scale):
    expected = table(shared / f"formats/kaldi/best-path-acwt{scale}.tra")
    for lattice in read(shared / "formats/kaldi" / name, acoustic_scale=float(scale)):
        assert lattice.best().words == expected[lattice.name]


def test_a_binary_archive_equals_its_text_copy(shared):
    binary, text = (read(shared / "formats/kaldi" / name) for name in ("compact.lat.bin.gz", "compact.lat.txt"))
    assert len(binary) == 5
    for ours, theirs in zip(binary, text, strict=True):
        assert (ours.name, ours.vocab.words, ours.weights) == (theirs.name, theirs.vocab.words, theirs.weights)
        assert [part.tolist() for part in ours.graph[:4]] == [part.tolist() for part in theirs.graph[:4]]
        assert ours.graph.features == approx(theirs.graph.features, rel=5e-6)  # the text has six digits
        assert ours.times == approx(theirs.times)


def test_times_are_those_that_kaldi_wrote_in_other_formats(shared):
    def read_times(name):
        return list_timed_words(read(shared / "formats" / name, symbols=symbols, acoustic_scale=0.0833)[-1])

    symbols = shared / "formats/kaldi/words.txt"
    expected = read_times("slf/kaldi-words-on-links.slf")
    assert expected[0] == ("people", 0.17, 0.56)
    assert read_times("slf/kaldi-words-on-nodes.slf") == read_times("kaldi/compact-aligned-words.lat.txt") == expected


def test_pocketsphinx_gives_the_same_starts_in_both_its_formats(shared):
    paths = ("slf/pocketsphinx-all-p1.slf.gz", "sphinx/pocketsphinx-native.lat.gz")
    slf, native = (list_timed_words(read(shared / "formats" / path)[0]) for path in paths)
    assert [word[:2] for word in slf] == [word[:2] for word in native] != []


def test_kaldis_five_best(shared):
    kaldi = shared / "formats/kaldi"
    words, lm, acoustic = (table(kaldi / f"nbest5.{suffix}") for suffix in ("tra", "graph-cost", "acoustic-cost"))
    lattices = read(kaldi / "compact.lat.txt", acoustic_scale=0.0833)
    found = {f"{lattice.name}-{rank}": path for lattice in lattices for rank, path in enumerate(lattice.nbest(5), 1)}
    assert {key: path.words for key, path in found.items()} == words
    for key, path in found.items():
        assert path.features["lm"] == approx(float(*lm[key]), abs=1e-3)
        assert path.features["acoustic"] == approx(float(*acoustic[key]), rel=5e-6)  # the text has six digits


def test_kaldis_sausages(shared):
    kaldi = shared / "formats/kaldi"
    consensus = table(kaldi / "mbr.tra")
    lattices = read(kaldi / "compact.lat.txt", acoustic_scale=0.0833)
    for lattice, sausage in zip(lattices, read(kaldi / "mbr.sau"), strict=True):
        ours = lattice.confusion_network().best()
        assert ours.words == consensus[lattice.name]
        assert ours.cost == approx(sausage.best().cost, abs=0.05)


def test_one_utterance_in_every_format(shared):
    symbols = shared / "formats/kaldi/words.txt"
    expected = read(shared / "formats/kaldi/compact.lat.txt", symbols=symbols, acoustic_scale=0.0833)[-1].nbest(5)
    for pattern in ("slf/kaldi-*", "openfst/utt*", "k2/*", "kaldi/lattice-to-fst*", "kaldi/compact-aligned*"):
        for path in (shared / "formats").glob(pattern):
            format = "openfst" if "openfst" in pattern else None
            found = read(path, format, symbols=symbols, acoustic_scale=0.0833)[-1].nbest(5)
            assert [path.words for path in found] == [path.words for path in expected]
            assert [path.cost for path in found] == approx([path.cost for path in expected], abs=0.01)


def test_dense_lattices(shared):
    (batch,) = read_lattices(sorted((shared / "speech/lattices").iterdir())[:10])
    count, stats = ErrorCount(), table(shared / "speech/stats.tsv")
    count.add(batch, Transcripts(shared / "speech/ref.norm.en").get_references(batch.names))
    assert count.oracle == sum(int(stats[name][-1]) for name in batch.names)
    for whole, small in zip(batch, batch.simplified(), strict=True):
        assert small.best().words == whole.best().words
        assert len(small.graph.label) <= 20 * (len(whole.best().words) + 1)
