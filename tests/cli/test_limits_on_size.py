"""Inputs that once took gigabytes or hours. Where nothing else is checked, a relapse shows as a hang."""

import bz2
import gzip
import lzma
import random
import subprocess
import sys
import zipfile
from itertools import product

import numpy as np
import openpyxl
import pytest
import sacrebleu

from fstmt import FstmtError
from fstmt.cascade import input_sizes
from fstmt.cascade.results import Options
from fstmt.core import compression
from fstmt.core.errors import is_out_of_memory
from fstmt.core.lines import HeldFile, open_binary, read_lines
from fstmt.core.parallel import Workers
from fstmt.formats import glossaries
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import read_lattices
from fstmt.fst.acceptors import build_term_filter
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.tables import read_rewrites
from fstmt.pipeline.reports import streamed_scoring
from fstmt.system import combination
from fstmt.text.long_sentences import MAX_SENTENCE_CHARACTERS, cut_long_sentences

PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress}


def make_lines(count, seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices("abcdef", k=generator.randrange(9))) for _ in range(count)]


@pytest.mark.parametrize("unit", ["A. ", "(", "a b  ", "a\ufffc\ufffc,", "e\u0301\u0323"])
def test_an_endless_sentence_is_cut_and_loses_nothing(unit):
    parts = cut_long_sentences(["Hello.", " ", text := (unit * 9000).strip()])
    assert "".join(parts) == f"Hello. {text}" and not "".join(parts[1::2]).strip()
    assert all(0 < len(part) <= MAX_SENTENCE_CHARACTERS and part[0] != "\ufffc" for part in parts[::2])


def test_a_long_word_is_not_cut():
    assert cut_long_sentences(["a" * 12_000 + " b"]) == ["a" * 12_000 + " b"]


@pytest.mark.parametrize("unit", ["A. ", "(", "*", "_", "7 "])
def test_100_kb_of_one_pattern_is_translated(demo_system, unit):
    translation = demo_system.translate("The dog %s" + unit * (100_000 // len(unit)))
    assert "perro" in translation and (unit[0] == "A" or translation.count(unit[0]) == 100_000 // len(unit))


def test_searching_in_parts_changes_no_result(demo_system, monkeypatch):
    lines = ["The dog is black. I have a red bicycle.", "", "The cat is ж.", "I have <b>3</b> dogs."] * 3

    def translate():
        ((_, results),) = demo_system.run_blocks([lines], Options(), Workers(1))
        return [(result.text, result.warnings) for result in results]

    whole = translate()
    monkeypatch.setattr(input_sizes, "_TOKENS_AT_ONCE", 6)
    assert translate() == whole and any(warnings for _, warnings in whole)


def test_what_is_too_long_to_translate_is_refused(demo_system):
    for given, problem in [
        (["Hello.", "a " * 500_001], "line 2: .* 1,000,000 characters"),
        (["Hello.", "A dog. " * 20_001], "line 2: .* 60,000 tokens"),
        (LatticeBatch.from_sentences([["a"] * 200_001]), "200,000 arcs"),
    ]:
        with pytest.raises(FstmtError, match=problem):
            demo_system.with_glossary({}, forbidden=["gato"]).translate(given)


def test_terms_of_3000_words_are_forced_and_forbidden(demo_system):
    target, banned = (" ".join(f"{letter}{number}" for number in range(3000)) for letter in "wv")
    system = demo_system.with_glossary({"dog": target}, forbidden=[banned, "gato"])
    assert target in system.translate("The dog is black.")


@pytest.mark.parametrize(("suffix", "row"), list(product(PACKERS, [b"a\tb\n", b"a b "])))
def test_a_file_that_unpacks_to_far_too_much_is_refused_early(tmp_path, suffix, row):
    (path := tmp_path / f"rows.tsv.{suffix}").write_bytes(PACKERS[suffix](row * 10_000) * 500)
    for given in path, HeldFile.of(path.name, path.read_bytes()):
        read = []
        with pytest.raises(FstmtError, match=r"rows\.tsv.* unpacks to more than the limit"):
            read.extend(read_lines(given))
        assert len(read) < 150_000


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_real_file_is_read_whole_even_if_it_begins_with_repeats(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(compression, "FREE_BYTES", 0)
    monkeypatch.setattr(compression, "FREE_LINES", 0)
    generator = random.Random(0)
    lines = ["a" * 99] * 10_000 + [generator.randbytes(20).hex() for _ in range(2000)]
    (path := tmp_path / f"text.{suffix}").write_bytes(PACKERS[suffix]("\n".join(lines).encode()))
    assert list(read_lines(path)) == lines


def test_a_memory_of_short_terms_with_many_properties_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "FREE_LINES", 0)
    generator, properties = random.Random(0), '<prop type="x-Origin">TM</prop>\n' * 12
    terms = [(generator.randbytes(3).hex(), generator.randbytes(3).hex()) for _ in range(1000)]
    unit = '<tu>\n{}<tuv xml:lang="en">\n<seg>{}</seg>\n</tuv>\n<tuv xml:lang="de">\n<seg>{}</seg>\n</tuv>\n</tu>\n'
    text = f'<tmx><header srclang="en"/><body>{"".join(unit.format(properties, *pair) for pair in terms)}</body></tmx>'
    (path := tmp_path / "terms.tmx.xz").write_bytes(lzma.compress(text.encode()))
    assert text.count("\n") > path.stat().st_size
    with open_binary(path) as file:
        assert file.read().decode() == text


def test_an_archive_that_unpacks_to_far_too_much_is_refused(demo_system, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", "<w:p/>" * 10**6)
    (tmp_path / "a.xlsx").write_bytes((tmp_path / "a.docx").read_bytes())
    np.savez_compressed(tmp_path / "a.npz", np.zeros((10**6, 3)))
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "a": 2}')
    for read in (
        lambda: demo_system.document(tmp_path / "a.docx"),
        lambda: demo_system.with_glossary(tmp_path / "a.xlsx"),
        lambda: list(read_lattices(tmp_path / "a.npz", options=ReadOptions(tmp_path / "vocab.json"))),
    ):
        with pytest.raises(FstmtError, match="100 times its size"):
            read()


def test_tables_past_their_limits_are_refused(demo_system, tmp_path, monkeypatch):
    monkeypatch.setattr(glossaries, "MAX_LINES", 3)
    for text, read, problem in [
        ("a\tb\n" * 4, demo_system.with_glossary, "3 lines"),
        ("a\t" * 1001, demo_system.with_memory, "line 1: .* 1,000 cells"),
        ("a\tb\ndog\t" + "a " * 3000, read_rewrites, "line 2: .* 2,000 characters"),
    ]:
        (path := tmp_path / "table.tsv").write_text(text)
        with pytest.raises(FstmtError, match=problem):
            read(path)


def test_a_workbook_of_far_cells_is_refused(demo_system, tmp_path, monkeypatch):
    monkeypatch.setattr("fstmt.formats.workbooks._FREE_CELLS", 0)
    book = openpyxl.Workbook()
    for row in range(1, 20):
        book.active.cell(row, 16_000, "a")
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(FstmtError, match="blank cells"):
        demo_system.with_glossary(tmp_path / "far.xlsx")


def test_scoring_in_blocks_equals_sacrebleu(monkeypatch):
    monkeypatch.setattr(streamed_scoring, "_BLOCK_CHARACTERS", 1)
    output, first = make_lines(12), [f"{line} a" for line in make_lines(12, 1)]
    second = [""] * 6 + [f"a {line}" for line in output[6:]]
    names, options, theirs = ["bleu"], (None, False), sacrebleu.BLEU()
    expected = theirs.corpus_score(output, [first, [line or None for line in second]]).score
    for outputs, rows in ([output], 1), ([output, first], 12):
        ((scorer, tables),) = streamed_scoring.measure_texts(names, [*outputs, first, second], len(outputs), options)
        assert len(tables[0]) == rows and scorer.value(tables[0].sum(axis=0)) == pytest.approx(expected)
        assert scorer.signature == str(theirs.get_signature())


def test_combining_keeps_lines_together_across_blocks(tmp_path):
    lines = make_lines(450)
    (tmp_path / "short").write_text("\n".join(lines) + "\n")
    (tmp_path / "padded").write_text("".join(line + " " * 400 + "\n" for line in lines))  # read in other blocks
    blocks = list(combination.combine_files([tmp_path / "padded", tmp_path / "short"]))
    assert len(blocks) > 1 and [line for block in blocks for line in block] == lines


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on the address space")
@pytest.mark.parametrize("threads", [1, 2])
def test_running_out_of_memory_is_a_message(demo_model, threads):
    """The limit is set once the kernels are loaded, a little above what the process then has.

    No thread's stack fits in that room. If one only just did, CPython would wait for ever for the thread to start.
    """
    program = f"""
import resource, threading, fstmt
from fstmt.cli.app import main
fstmt.load({str(demo_model)!r}).translate("The dog is black.")
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 20_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
threading.stack_size(64 << 20)
main()
"""
    command = [sys.executable, "-c", program, "translate", demo_model, f"--threads={threads}"]
    text = "the dog " * 120_000
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False, timeout=120)
    assert (done.returncode, done.stderr[:33]) == (1, "error: there is not enough memory")


def test_a_lack_of_memory_is_told_from_other_errors():
    error = OSError("the library could not be loaded")
    error.__context__ = OSError("lib.so: failed to map segment from shared object")
    assert is_out_of_memory(error) and is_out_of_memory(RuntimeError("can't start new thread"))
    assert not is_out_of_memory(RuntimeError("other"))


def test_the_term_filter_bans_what_a_plain_search_finds():
    generator = random.Random(0)
    for _ in range(30):
        terms = ["".join(generator.choices("45", k=generator.randint(1, 5))) for _ in range(3)]
        machine = build_term_filter([list(map(int, term)) for term in terms], 7).to_arcs()
        arcs = dict(zip(zip(machine.source, machine.label, strict=True), range(len(machine.cost)), strict=True))
        text, state = "".join(generator.choices("44556", k=60)), machine.start
        for end, label in enumerate(map(int, text), 1):
            while (state, label) not in arcs:
                state = machine.failure_state[state]
            arc = arcs[state, label]
            assert np.isinf(machine.cost[arc]) == text[:end].endswith(tuple(terms))
            state = machine.next_state[arc]
