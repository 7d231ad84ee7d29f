"""Training and translating as a user does them, on awkward input."""

import gzip
import shutil
import subprocess
import sys

import pytest
from toy_data import ADJECTIVES, NOUNS, contents, toy_corpus, train_toy, write

import fstmt
from fstmt import FstmtError
from fstmt.pipeline.recipe import list_bundled_recipes, load_recipe

ODD = ["<s>", "</s>", "<unk>", "<eps>", "|", "|||", "[]", "(((", "_", "}", "#", "\\", "&apos;", "x\u3000y", "x\xa0y"]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy") / "model"
    train_toy(output=folder)
    return folder


def test_the_default_recipe_learns_words_and_their_order(toy):
    source, target = toy_corpus(100, seed=1)
    assert fstmt.load(toy).translate(source) == target


def test_the_monotone_recipe_moves_words_only_as_it_has_seen_them_moved():
    system, (source, target) = train_toy(recipe="monotone"), toy_corpus(400)
    assert system.translate(source[:50]) == target[:50]
    unseen = next(f"{a} {n}" for a in ADJECTIVES for n in NOUNS if not any(f"{a} {n}" in line for line in source))
    assert system.translate(unseen) == unseen.upper()


def test_a_saved_model_translates_as_it_did(toy):
    source = [*toy_corpus(50, seed=2)[0], "a1 zebra and and n2"]
    assert fstmt.load(toy).translate(source) == train_toy().translate(source)


def test_four_pairs_train_with_no_dev_set():
    system = fstmt.train(source=["a b", "a c", "d b", "d"], target=["A B", "A C", "D B", "D"], tokenized=True)
    assert system.translate("d c") == "D C"


def test_odd_tokens_are_ordinary_words(tmp_path):
    source = [f"{word} {noun}" for word in ODD for noun in NOUNS[:5]]
    target = [f"{word} {noun.upper()}" for word in ODD[::-1] for noun in NOUNS[:5]]
    fstmt.train("default", tmp_path / "m", source=source, target=target, tokenized=True)
    assert fstmt.load(tmp_path / "m").translate(source) == target


def test_unknown_words_and_blank_lines_pass_through_in_place(cli, toy):
    done = cli("translate", toy, stdin="n1 and 🙂 and http://x.org/?a=1 and 猫\n\n \nn2 and <s>\nЖ\n")
    assert done.stdout == "N1 AND 🙂 AND http://x.org/?a=1 AND 猫\n\n\nN2 AND <s>\nЖ\n"
    assert done.stderr.count("warning") == 1
    assert "猫" in done.stderr


def test_a_very_long_line_is_reordered_and_none_of_it_dropped(toy):
    source, target = toy_corpus(1200, seed=3)
    ours, wanted = fstmt.load(toy).translate(" and ".join(source)).split(), " AND ".join(target).split()
    assert sorted(ours) == sorted(wanted)
    assert sum(map(str.__eq__, ours, wanted)) > 0.99 * len(wanted) > 4950


def test_one_thread_and_two_give_the_same_bytes(tmp_path, monkeypatch):
    for threads in (1, 2):
        monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / f"stages{threads}"))
        train_toy(4000, output=tmp_path / str(threads), threads=threads)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_held_out_pairs_are_tuned_on_and_then_learned(cli, tmp_path):
    source, target = [f"w{index} and n1" for index in range(2100)], [f"W{index} AND N1" for index in range(2100)]
    files = "--source", write(tmp_path / "s", source), "--target", write(tmp_path / "t", target)
    assert (
        "210 of the pairs were held out" in cli("train", "default", "-o", tmp_path / "m", "--tokenized", *files).stderr
    )
    assert fstmt.load(tmp_path / "m").translate(source) == target


def test_files_saved_on_windows_or_compressed_give_the_same_model(toy, tmp_path):
    source, target = toy_corpus(400)
    (tmp_path / "s").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(source).encode())
    (tmp_path / "t.gz").write_bytes(gzip.compress("\n".join(target).encode()))
    fstmt.train("default", tmp_path / "m", source=tmp_path / "s", target=tmp_path / "t.gz", tokenized=True)
    assert contents(tmp_path / "m") == contents(toy)


def test_unusable_pairs_are_skipped_and_counted(cli, tmp_path):
    source, target = (
        write(tmp_path / "s", ["a", "", "b " * 300, "c"]),
        write(tmp_path / "t", ["A", "B", "B " * 300, " "]),
    )
    done = cli("train", "monotone", "-o", tmp_path / "m", "--source", source, "--target", target)
    assert "2 with a blank side" in done.stderr
    assert "1 with more than 200 words" in done.stderr


def test_different_line_counts_are_refused_before_any_work(cli, tmp_path):
    source, target = write(tmp_path / "s", "abc"), write(tmp_path / "t", "ab")
    done = cli("train", "default", "-o", tmp_path / "m", "--source", source, "--target", target, fails=True)
    assert done.stderr == f"error: {source} has 3 lines but {target} has 2; they must match\n"


def test_a_folder_that_is_not_a_model_is_left_alone(tmp_path):
    write(tmp_path / "thesis.txt", ["mine"])
    with pytest.raises(FstmtError, match="not an fstmt model"):
        train_toy(output=tmp_path)
    assert contents(tmp_path) == {"thesis.txt": b"mine\n"}


@pytest.mark.parametrize("damage", ["truncated", "flipped", "missing"])
def test_any_damaged_file_is_refused_by_name(toy, tmp_path, damage):
    shutil.copytree(toy, tmp_path / "m")
    for path in sorted((tmp_path / "m").iterdir()):
        whole = path.read_bytes()
        path.unlink()
        if damage != "missing":
            place = len(whole) - 9 if len(whole) > 136 else 20
            path.write_bytes(
                whole[:place] + (b"" if damage == "truncated" else bytes([whole[place] ^ 1]) + whole[place + 1 :])
            )
        with pytest.raises(FstmtError, match=path.name):
            fstmt.load(tmp_path / "m")
        path.write_bytes(whole)


def test_given_links_replace_the_aligner(tmp_path):
    links = write(tmp_path / "links", ["0-1 1-0", "", "0-1 1-0"])
    system = fstmt.train(source=["a b", "", "a c"], target=["a b", "x", "a c"], tokenized=True, links=links)
    assert system.translate(["b", "c"]) == ["a", "a"]


def test_monolingual_text_sways_the_choice():
    pairs = {"source": ["bank", "bank", "river"] * 3, "target": ["rive", "banque", "fleuve"] * 3, "tokenized": True}
    for word in ("rive", "banque"):
        assert fstmt.train("monotone", lm_text=[f"fleuve {word}"] * 20, **pairs).translate("river bank").endswith(word)


def test_output_into_a_closed_pipe_ends_quietly(toy, tmp_path):
    text = write(tmp_path / "in", toy_corpus(20_000)[0])
    command = [sys.executable, "-m", "fstmt", "translate", toy, text]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_each_line_from_a_pipe_is_answered_before_the_next_is_sent(toy):
    command = [sys.executable, "-m", "fstmt", "translate", toy]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for noun in NOUNS[:3]:
            process.stdin.write(noun.encode() + b"\n")
            assert process.stdout.readline().decode() == noun.upper() + "\n"


@pytest.mark.parametrize("name", list_bundled_recipes())
def test_bundled_recipes_are_valid_and_described(name):
    assert load_recipe(name).description


def test_a_mistyped_key_gets_its_line_and_the_nearest_key(tmp_path):
    recipe = write(tmp_path / "mine.toml", ['extends = "default"', "[search]", "beam = 3", "expansoins = 9"])
    with pytest.raises(FstmtError, match=r"mine\.toml, line 4: .*nearest is search\.expansions"):
        load_recipe(recipe)
    with pytest.raises(FstmtError, match=r"search\.beam cannot be -1"):
        load_recipe("default", {"search.beam": -1})
