"""Floors on real corpora, with default settings. Each lies a little below the figure in docs/benchmarks.md."""

import polib
import pytest
import sacrebleu

import fstmt
from benchmarks.negations import count_negations
from fstmt.core.lines import read_lines


@pytest.fixture(scope="module")
def captions(shared):
    raw = shared / "multi30k/raw"
    return fstmt.train(source=raw / "train.en.gz", target=raw / "train.fr.gz", threads=1)


def test_bleu_on_raw_captions(shared, captions):
    source, references = (list(read_lines(shared / f"multi30k/raw/test.{side}.gz")) for side in ("en", "fr"))
    assert sacrebleu.corpus_bleu(captions.translate(source), [references]).score >= 57


def test_no_training_word_comes_out_blank(captions):
    words = [word for word in captions.model.source_vocab.words if any(map(str.isalnum, word))]
    outputs = captions.translate(words)
    assert [word for word, output in zip(words, outputs, strict=True) if not any(map(str.isalnum, output))] == []


def test_words_beside_a_fork_are_kept(cli, captions, tmp_path):
    captions.save(tmp_path / "model")
    (tmp_path / "speech.cn").write_text("a 1\nbrown 1\ndig 0.7 dog 0.3\nruns 1\nin 1\nthe 1\npark 1\n")
    assert "chien brun" in cli("translate", tmp_path / "model", tmp_path / "speech.cn").stdout


def test_chrf_on_a_small_corpus(shared):
    folder = shared / "americasnlp/bzd"
    system = fstmt.train(source=folder / "train.es", target=folder / "train.bzd", threads=1)
    source, references = (list(read_lines(folder / f"dev.{side}")) for side in ("es", "bzd"))
    assert sacrebleu.corpus_chrf(system.translate(source), [references]).score >= 23


def test_real_catalogues_keep_their_meaning(shared, cli, tmp_path):
    folder = shared / "l10n/pl"
    cli("train", "default", "-o", tmp_path / "model", "--pairs", folder / "train", "--languages", "en,pl")
    entries = []
    for program in ("geany", "gedit", "thunar"):
        filled = polib.pofile(cli("translate", tmp_path / "model", folder / f"test/{program}.blank.po").stdout)
        outputs = {(entry.msgctxt, entry.msgid): entry.msgstr for entry in filled}
        wanted = [
            entry for entry in polib.pofile(str(folder / f"test/{program}.po")).translated_entries() if entry.msgstr
        ]
        entries += [(entry.msgid, entry.msgstr, outputs[entry.msgctxt, entry.msgid]) for entry in wanted]
    _, references, found = zip(*entries, strict=True)
    assert sacrebleu.corpus_chrf(found, [references]).score >= 55.2
    negations = count_negations("pl", entries)
    assert len(negations.lost + negations.invented) <= 0.05 * negations.negated


def test_negations_are_counted_as_the_benchmarks_say():
    entries = [
        ("Do not save", "Nicht speichern", "Nicht speichern"),
        ("Do _not open", "Nicht öffnen", "Öffnen"),
        ("Not valid", "Nicht gültig", "Ungültig"),
        ("Failed to save", "Speichern gescheitert", "Konnte nicht speichern"),
        ("Display it", "Anzeigen", "Nicht anzeigen"),
    ]
    assert count_negations("de", entries) == (3, ["Do _not open"], ["Display it"])
