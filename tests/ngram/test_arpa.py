"""ARPA files and `fstmt lm`, against a reader and scorer that follow the format's definition."""

import gzip
import math
import random
import re

import numpy as np
import pytest

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_lines, split_tokens
from fstmt.core.vocab import Vocab
from fstmt.ngram.arpa import read_arpa, write_arpa
from fstmt.ngram.arpa_lines import encode_symbols, format_ngram_lines
from fstmt.ngram.compile import compile_model, decompile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_words

SMALL = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99\t<s>\t-0.5
-1\t</s>
-2\t<unk>
-0.5\tété\t-0.25

\\2-grams:
-0.125\t<s> été
-0.75\tété </s>

\\end\\
"""
ODD_WORDS = "<s> </s> <unk> <UNK> <eps> \\<s> | ||| [] ((( _ } # \\ \\end\\ &apos; %s -1.5 a\u3000b a\xa0b a\u2028b 🙂"
TEXT = "le chat dort\nle chien a été là\n\nle chat a été là\n"


def plain_read(path):
    table, order = {("<unk>",): (-100, 0)}, 0
    for fields in filter(None, map(split_tokens, read_lines(path))):
        if heading := re.fullmatch(r"\\(\d+)-grams:", fields[0]):
            order = int(heading[1])
        elif order and fields != ["\\end\\"]:
            table[tuple(fields[1 : order + 1])] = float(fields[0]), sum(map(float, fields[order + 1 :]))
    return table, order


def plain_logs(table, order, sentence):
    def log(ngram):
        return table[ngram][0] if ngram in table else table.get(ngram[:-1], (0, 0))[1] + log(ngram[1:])

    text = ("<s>", *(word if (word,) in table else "<unk>" for word in sentence), "</s>")
    return [log(text[max(0, end - order) : end]) for end in range(2, len(text) + 1)]


def logs(model, vocab, sentences):
    fst = compile_model(model)
    return score_words(fst, vocab.encode(sentences), fst.start, add_end=True) / -math.log(10)


def check_scores(path, folder):
    """The file scores as defined, and so does the file that is written from its machine."""
    table, order = plain_read(path)
    generator = random.Random(0)
    phrases = [[word for word in ngram if word not in ("<s>", "</s>")] for ngram in table] + [["unheard-of"]]
    sentences = [[word for phrase in generator.choices(phrases, k=n % 4) for word in phrase] for n in range(300)]
    expected = [log for sentence in sentences for log in plain_logs(table, order, sentence)]
    model, vocab = read_arpa(path)
    assert logs(model, vocab, sentences) == pytest.approx(expected, abs=1e-4)
    write_arpa(folder / "again.arpa", decompile_model(compile_model(model)), vocab)
    again = plain_read(folder / "again.arpa")
    assert [log for words in sentences for log in plain_logs(*again, words)] == pytest.approx(expected, abs=1e-4)


def test_files_from_other_tools(shared, tmp_path):
    paths = sorted((shared / "formats/arpa").iterdir())
    assert paths
    for path in paths:
        check_scores(path, tmp_path)


@pytest.mark.parametrize("seed", range(15))
def test_unsorted_files_with_absent_parts_and_stray_markers(seed, tmp_path):
    generator, words = random.Random(seed), ["</s>", "a", "b", "c", "d", "<s>", "<unk>"][: 5 + seed % 3]
    sections = [[(word,) for word in words]]
    for order in range(2, 2 + seed % 5):
        sections.append(sorted({tuple(generator.choices(words, k=order)) for _ in range(generator.choice([0, 5, 40]))}))
    lines = ["\\data\\", *(f"ngram {order}={len(ngrams)}" for order, ngrams in enumerate(sections, 1))]
    for order, ngrams in enumerate(sections, 1):
        lines.append(f"\\{order}-grams:")
        for ngram in generator.sample(ngrams, len(ngrams)):
            backoff = generator.choice(["", generator.uniform(-1, 0.5)])
            lines.append(f"{generator.uniform(-3, -2)} {' '.join(ngram)} {backoff}")
    (tmp_path / "lm.arpa").write_text("\n".join([*lines, "\\end\\"]))
    check_scores(tmp_path / "lm.arpa", tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "\ufeff" + SMALL.replace("\n", "\r\n").rstrip(),
        "Made by some tool\n" + SMALL.replace("\t", "  ").replace("ngram ", "ngram   ").replace("=", "=   "),
        SMALL.replace("<s>", "<S>").replace("</s>", "</S>").replace("<unk>", "<UNK>"),
        SMALL.replace("-99", "-inf"),
        SMALL.replace("2=2\n", "2=2\nngram 3=0\n"),
    ],
)
def test_spellings_of_one_file(text, tmp_path):
    (tmp_path / "lm.arpa").write_bytes(text.encode())
    model, vocab = read_arpa(tmp_path / "lm.arpa")
    assert vocab.words == ["été"]
    assert logs(model, vocab, [["été"], ["x"]]) == pytest.approx([-0.125, -0.75, -2.5, -1])


def test_numbers_are_spelled_as_python_spells_them():
    numbers = np.array([[-1e-7, 0.5], [-9.99999999, 10.0], [-99.0, -123456.125], [0.0, -1e-9]])
    text = format_ngram_lines(np.array([[0, 1]] * 4, np.int32), numbers, encode_symbols(["é", "ab"])).decode()
    expected = [f"{first:.7f}\té ab\t{second:.7f}" for first, second in numbers[:3]]
    assert text.split("\n") == [*expected, "0\té ab\t0", ""]


def test_another_tools_epsilon_is_a_word(tmp_path):
    (tmp_path / "lm.arpa").write_text(SMALL.replace("été", "<eps>"))
    assert logs(*read_arpa(tmp_path / "lm.arpa"), [["<eps>"]]) == pytest.approx([-0.125, -0.75])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "lm.arpa: this is not an ARPA file"),
        ("ngram 1=4\n", "", "line 2: expected 'ngram 1=COUNT'"),
        ("2=2", "2=3", "line 15: the header promises 3 2-grams but there are 2"),
        ("1=4", "1=999999999999", "line 11: the header promises"),
        ("-0.75\tété </s>\n\n\\end\\\n", "", "line 12: .* cut short"),
        ("\\end\\", "", "found the end of the file"),
        ("\\2-grams:", "\\3-grams:", "line 11: expected .2-grams:"),
        ("-0.125", "-0,125", "line 12: expected a number"),
        ("<s> été", "<s>", "line 12: expected a number"),
        ("<s> été", "<s> été été", "line 12: expected a number"),
        ("-0.125", "nan", "line 12: expected a number"),
        ("-0.125", "0.125", "line 12: the log probability"),
        ("-0.25", "inf", "line 9: the back-off weight"),
        ("<s> été", "<s> hiver", "line 12: the word 'hiver' is not among"),
        ("<s> été", "été </s>", "line 13: this 2-gram is listed twice"),
        ("<unk>", "été", "line 9: this 1-gram is listed twice"),
        ("\t</s>", "\tfin", "</s> is not among the 1-grams"),
        ("2=2\n", "2=2\n" + "".join(f"ngram {order}=0\n" for order in range(3, 40)), "limit of 32"),
    ],
)
def test_defects_are_named(old, new, message, tmp_path):
    (tmp_path / "lm.arpa").write_bytes(SMALL.replace(old, new).encode())
    with pytest.raises(InputError, match=message):
        read_arpa(tmp_path / "lm.arpa")


@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz", "lm.arpa.xz"])
def test_odd_words_are_ordinary_and_read_back(name, tmp_path):
    words = split_tokens(ODD_WORDS)
    sentences, vocab = [words, words[::-1], words[::2]], Vocab(words)
    model = estimate(vocab.encode(sentences), len(vocab), NgramSettings(3))
    write_arpa(tmp_path / name, model, vocab)
    read, read_vocab = read_arpa(tmp_path / name)
    assert read_vocab == vocab
    sentences.append([*sorted(words), "new"])
    assert logs(read, vocab, sentences) == pytest.approx(logs(model, vocab, sentences), abs=1e-6)


@pytest.mark.parametrize(("word", "error"), [("a b", FstmtError), ("", FstmtError), ("\ud800", UnicodeError)])
def test_a_failed_write_leaves_the_old_file(word, error, tmp_path):
    vocab, path = Vocab([word]), tmp_path / "lm.arpa"
    path.write_text("old")
    with pytest.raises(error):
        write_arpa(path, estimate(vocab.encode([[word]]), len(vocab), NgramSettings()), vocab)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_train_then_score(cli, tmp_path):
    text, model = tmp_path / "text.gz", tmp_path / "lm.arpa"
    text.write_bytes(gzip.compress(TEXT.replace("\n", "\r\n").encode("cp1252")))
    cli("lm", "train", text, "--order", 3, "-o", model, "--encoding", "cp1252")
    piped = cli("lm", "train", "-", "--order", 3, "-o", "-", stdin=TEXT)
    assert piped.stdout.encode() == model.read_bytes()
    assert "empty sentences, and the text has 1" in piped.stderr

    test = ["le chat a été", "", "le loup dort"]
    expected = [plain_logs(*plain_read(model), line.split()) for line in test]
    lines = cli("lm", "score", model, "--by-line", stdin="\n".join(test)).stdout.split()
    assert list(map(float, lines)) == pytest.approx(list(map(sum, expected)), abs=1e-4)
    report = cli("lm", "score", model, "-", "--encoding", "cp1252", stdin="\n".join(test).encode("cp1252")).stdout
    total = sum(map(sum, expected))
    assert [float(line.split("\t")[1]) for line in report.splitlines()] == pytest.approx(
        [10 ** (-total / 10), 10 ** ((expected[2][1] - total) / 9), 1, 10], abs=1e-3
    )


def test_commands_refuse_clearly_and_lose_nothing(cli, tmp_path):
    text, link, model = tmp_path / "text", tmp_path / "link", tmp_path / "lm.arpa"
    text.write_bytes(TEXT.encode("cp1252"))
    model.write_bytes(SMALL.encode("cp1252"))
    link.symlink_to(text)
    assert "is one of the inputs" in cli("lm", "train", text, "-o", link, fails=True).stderr
    assert "folder" in cli("lm", "train", text, "-o", tmp_path, fails=True).stderr
    assert re.search("line 2: .* --encoding", cli("lm", "train", text, "-o", model, fails=True).stderr)
    assert "no words" in cli("lm", "train", "-", "-o", model, stdin="\n", fails=True).stderr
    assert re.search("line 9: .* --model-encoding", cli("lm", "score", model, stdin="a", fails=True).stderr)
    assert (text.read_bytes(), model.read_bytes()) == (TEXT.encode("cp1252"), SMALL.encode("cp1252"))


def test_files_and_texts_of_several_blocks(cli, tmp_path):
    generator, vocab, path = random.Random(0), Vocab(map(str, range(300))), tmp_path / "lm.arpa"
    sentences = [generator.choices(vocab.words, k=10) for _ in range(4000)]
    model = estimate(vocab.encode(sentences), len(vocab), NgramSettings(3))
    write_arpa(path, model, vocab)
    path.write_text(text := path.read_text().replace("7\n", "7\n\n"))
    report = cli("lm", "score", path, stdin="\n".join(map(" ".join, sentences))).stdout.splitlines()
    assert float(report[0].split("\t")[1]) == pytest.approx(10 ** -logs(model, vocab, sentences).mean(), rel=1e-4)
    path.write_text(text.replace("\\end\\", "-1 1 2 x"))
    last_line = text.count("\n")
    with pytest.raises(InputError, match=f"line {last_line}: the word 'x'"):
        read_arpa(path)
