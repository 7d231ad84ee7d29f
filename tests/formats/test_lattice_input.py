"""Reading lattices: small model-written files with known answers, bad files, and a fuzz of each reader."""

import gzip
import math
import os
import random
import warnings

import pytest
from lattice_samples import assert_well_formed
from pytest import approx

from fstmt.core.errors import FstmtError, InputError
from fstmt.formats import lattice_builder
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattice_output import write_lattices
from fstmt.formats.lattices import detect_format, read_lattices

LIKELY, RARE = -math.log(0.75), -math.log(0.25)

# Each says "la ola" with probability 0.75 and "la cola" with 0.25.
SAMPLES = {
    "a.plf": "((('la',1,1),),(('cola',0.25,1),('ola',0.75,1),),)\n",
    "logs.plf": f"((('la', 0, 1), ('<sil>', -9, 3)), ((\"cola\", {-RARE}, 3), ('ola', {-LIKELY}, 3)), (), ())\n",
    "a.slf": "VERSION=1.0\nUTTERANCE=u1\nlmscale=10\nbase=10\nN=5 L=5\nI=4 W=<s>\nI=1 W=la(2)\nI=2 W=ola\nI=3 W=cola\n"
    f"I=0 W=</s>\nJ=0 S=4 E=1\nJ=1 S=1 E=2 l={math.log10(0.75)}\nJ=2 S=1 E=3 a={10 * math.log10(0.25)}\n"
    "J=3 S=2 E=0\nE=0 J=4 START=3\n",
    "posteriors.slf": "start=2\nend=0\nJ=0 S=2 E=1 W='la' p=0.8\nJ=1 S=1 E=0 W=\\157la p=0.6\n"
    'J=2 S=1 E=0 WORD="cola" p=0.2\n',
    "compact.lat": f"u1 \n7 1 1\n1 2 2 {LIKELY},0,3_3\n1 3 3 0,0,\n2\n3 0,{10 * RARE},\n\n",
    "plain.lat": f"u1 \n0 1 9 1\n1 2 9 2 {LIKELY},0\n1 2 9 3 0,{10 * RARE}\n2 3 9 0\n3\n\n",
    "sphinx.lat": f"# -logbase {math.e}\nFrames 9\nNodes 4 (x)\n0 </s> 1\n1 ola 1\n2 cola 1\n3 la 1\nInitial 3\n"
    f"Final 0\nEdges (x)\n3 1 {-10 * LIKELY}\n3 2 {-10 * RARE}\n1 0 0\n2 0 0\nEnd\n",
    "a.sau": "u1 [ 0 1 ] [ 1 1 ] [ 2 0.75 3 0.25 ]\n",
    "a.mesh": "name u1\nnumaligns 2\nposterior 2\nalign 0 la 2\ninfo 0 la 0 1\nalign 1 ola 1.5 cola 0.5\n",
    "a.cn": "la 1\n*EPS* 1\nola 0.75 cola 0.25\n\n",
    "scores.cn": "la 1 0.5 0.5\nola 0.75 0.1 0.1 cola 0.25 0.9 0.9\n",
    "a.ctm": ";; note\nu1 A 0 1 la -1\nu1 A 1 1 %HESITATION\nu1 A * * <ALT_BEGIN>\nu1 A 2 1 cola 0.25\n"
    "u1 A * * <ALT>\nu1 A 2 1 ola 0.75\nu1 A * * <ALT_END>\n",
    "a.nbest": f"0 ||| la ola ||| lm= -1 ||| {-LIKELY} ||| 0-0\n0 ||| la cola ||| lm= -2 ||| {-RARE} ||| 0-0\n",
    "a.jsonl": '{"id": 1, "text": "la cola", "score": 0.25}\n{"id": 1, "text": "[noise] la ola", "score": 0.75}\n',
    "lists.jsonl": '{"nbest": [{"text": "la ola", "score": 0.75}, {"text": "la cola", "score": 0.25}]}\n',
    "whole.jsonl": '[\n {"id": 1, "text": "la ola", "score": 0.75},\n {"id": 1, "text": "la cola", "score": 0.25}\n]',
    "quoted.nbest": '"u"\t"la ola"\t"0.75"\n"u"\t"la cola"\t"0.25"\n',
    "tabs.nbest": f"u1\t{-LIKELY}\tla ola\nu1\t{-RARE}\tla cola\n",
    "header.nbest": "Text\tID\tScore\nla ola\tu1\t0.75\nla cola\tu1\t0.25\n",
    "a.fst.txt": f"5 1 1 1\n1 2 9 2 {LIKELY}\n1 3 9 3\n1 2 1 1 Infinity\n2\n3 {RARE}\n",
    "acceptor.fst.txt": f"17 \n0 1 la\n1 2 ola {LIKELY}\n1 2 cola {RARE}\n2\n\n",
    "a.fsa": f"0 1 1 0\n1 2 2 {-LIKELY}\n1 2 3 {-RARE}\n2 3 -1 0\n3\n",
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\nla 1\nola 2\ncola 3\n")

    def read(name, content, format=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        options = ReadOptions(**{"symbols": tmp_path / "words.txt", **options})
        return [lattice for batch in read_lattices([tmp_path / name], format, options) for lattice in batch]

    return read


def sentences(lattice):
    return {" ".join(hypothesis.words): hypothesis.cost for hypothesis in lattice.nbest(100)}


def best(lattices):
    return [" ".join(lattice.best().words) for lattice in lattices]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_however_it_was_saved(read, tmp_path, name):
    (tmp_path / "wide.txt").write_text((tmp_path / "words.txt").read_text(), "utf-16")
    text = SAMPLES[name]
    for lattices in (
        read(name, text),
        read(name, "\ufeff" + text.replace("\n", "\r\n")),
        read(name, text.rstrip("\n")),
        read(name + ".gz", gzip.compress(text.encode())),
        read(name, text.encode("utf-16"), encoding="utf-16", symbols=tmp_path / "wide.txt"),
    ):
        (lattice,) = lattices
        assert sentences(lattice) == approx({"la ola": LIKELY, "la cola": RARE}, abs=1e-5)
        assert lattice.best().features["words"] == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.slf", "UTTERANCE=u7\nstart=0 end=2\nJ=0 S=0 E=1\nJ=1 S=1 E=0\nJ=2 S=1 E=2\n", "utterance u7: .*cycle"),
        ("a.slf", "UTTERANCE=u7\nJ=0 S=0 E=1 a=nan\n", "line 2: utterance u7: .*nan"),
        ("a.slf", "UTTERANCE=u7\nI=0\nI=1\nJ=0 S=0 E=5\n", "line 4: utterance u7: node 5 does not exist"),
        ("a.slf", "N=2 L=2\nI=0\nI=1\nJ=0 S=0 E=1\n", "2 links but there are 1"),
        ("a.slf", "J=0 S=0 E=1 a=1e300\n", "out of range"),
        ("a.slf", "J=0 S=0 E=1 W=\\351\n", "--encoding"),
        ("a.slf", "", "no lattice"),
        ("a.plf", "()\n((('a',1,2),),)\n", "line 2: .*past the final node"),
        ("a.plf", "()\n((('a',nan,1),),)\n", "line 2: .*nan"),
        ("a.plf", "((('a',1,0),('a',1,1),),)\n", "cycle"),
        ("a.plf", "((('a',1,1),),(('b',1,1),\n", "balanced brackets"),
        ("a.plf", "((('a',1,1),),(),)\n", "no path"),
        ("a.lat", "u7 \n0 1 1 1,1,\n", "utterance u7: .*no final state"),
        ("a.lat", "u7 \n0 1 8 1,1,\n1\n", "word 8 is not in the symbol table"),
        ("a.lat", "u7 \n0 1 1 1,1,\n1\n\nu8 \n", "utterance u8: .*cut short"),
        ("lat.1", b"u7 \xd6\xfd\xb2\x7e\x06\0\0\0vector", "utterance u7: .*cut short"),
        ("a.fst.txt", "0 1 1 2\n1\n", "output labels or costs"),
        ("a.sau", "u7 [ 1 0.5 2\n", "expected bins"),
        ("a.mesh", "numaligns 2\nalign 0 a 1\n", "there are 1 bins"),
        ("a.cn", "a 1\nb 0.5 c\n", "line 2: expected pairs"),
        ("a.ctm", "u7 A * * <ALT_END>\n", "without <ALT_BEGIN>"),
        ("a.nbest", "a\tx\t-1\nb\tx\t-1\na\ty\t-2\n", "line 3: .*not together"),
        ("a.cn", "a 1\rb 1\r", "CR alone"),
        ("a.nbest", "id\tscore\nu\t1\n", "must name the columns"),
        ("a.jsonl", '{"words": "x"}\n', "line 1: expected"),
    ],
)
def test_errors_name_the_place_and_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, text)


def test_numbered_words_need_a_table(read):
    with pytest.raises(InputError, match="--symbols"):
        read("a.sau", SAMPLES["a.sau"], symbols=None)
    assert best(read("a.sau", SAMPLES["a.sau"], symbols=None, numbers_as_words=True)) == ["1 2"]


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(lattice_builder, "MAX_ARCS", 2)
    for name, text in SAMPLES.items():
        with pytest.raises(InputError, match="limit of 2 arcs"):
            read(name, text)


def test_plf_scores_are_guessed_for_the_whole_file(read):
    first = "((('a',0,1),('b',0.5,1),),)\n"
    assert sentences(read("a.plf", first)[0]) == approx({"a": 100, "b": math.log(2)})
    assert sentences(read("a.plf", first * 5000 + "((('a',-1,1),),)")[0]) == {"a": 0, "b": -0.5}
    assert sentences(read("a.plf", first, scores="cost")[0]) == {"a": 0, "b": 0.5}


def test_plf_dialects(read):
    lines = [
        "()",
        "",
        "(plain) text",
        r"((('\'',1),),(('),(',-1,-2,1)))",
        "u1\t((('b',{'x':-1, 'y':2,},1),('c',x=-2,1)))",
    ]
    lattices = read("a.plf", "\n".join(lines))
    assert best(lattices) == ["", "", "(plain) text", "' ),(", "b"]
    assert lattices[-1].name == "u1"


def test_slf_dead_ends_without_a_stated_end(read):
    nodes = "I=0 t=0\nI=1 t=2\nI=2 t=1\nI=3 t=1\n"
    assert best(read("a.slf", nodes + "J=0 S=0 E=1 W=a l=-5\nJ=1 S=0 E=2 W=b\nJ=2 S=3 E=1 W=c\n")) == ["a"]


def test_slf_scales_and_penalty(read):
    (lattice,) = read(
        "a.slf", "lmscale=4 prscale=2 acscale=3 wdpenalty=-8silpenalty=1\nJ=0 S=0 E=1 W='em a=-4 l=-1 r=-6"
    )
    assert sentences(lattice) == {"'em": (3 * 4 + 4 * 1 + 2 * 6 + 8) / 4}


def test_ctm_channels_may_be_interleaved(read):
    lattices = read("a.ctm", "r A 0 1 a\nr B 0 1 b\nr A 1 1 (uh) 0.2\nr A 1 1 c\n")
    assert [lattice.name for lattice in lattices] == ["r-A", "r-B"]
    assert list(sentences(lattices[0])) == ["a c", "a uh c"]


def test_a_json_list_of_utterances(read):
    assert best(read("a.jsonl", '[{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]')) == ["a", "b"]
    assert best(read("a.jsonl", '[["a", "b"], ["c"]]\n["d", "e"]')) == ["a", "c", "d"]


def test_text_has_no_special_words(read):
    assert best(read("a.txt", "<s> [] \\ [noise] a(2)\n\n")) == ["<s> [] \\ [noise] a(2)", ""]


def test_a_folder_is_read_in_natural_order(tmp_path):
    for name in ("10.slf", "2.slf", ".hidden.slf", "README"):
        (tmp_path / name).write_text("J=0 S=0 E=1 W=a\n")
    assert detect_format(tmp_path) == "slf"
    assert [name for batch in read_lattices(tmp_path) for name in batch.names] == ["2", "10"]


SCRAPS = [b"", b" ", b"\n", b"\n\n", b"\t", b"(", b")", b"'", b'"', b"\\", b",", b"=", b"[", b"]", b"{", b"|||", b"0"]
SCRAPS += [
    b"-1",
    b"1",
    b"nan",
    b"inf",
    b"-inf",
    b"1e999",
    b"1e38",
    b"9" * 30,
    b"\xff\xff\xff\x7f",
    b"\0",
    "٣²".encode(),
]


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        new = rng.choice(SCRAPS) if rng.random() < 0.8 else data[other : other + rng.randrange(40)]
        data = data[:start] + new + data[start + rng.choice([0, 1, 1, len(new), len(new), 5, 1000]) :]
    return data


@pytest.mark.parametrize("name", [*SAMPLES, "a.fst"])
def test_fuzz(read, tmp_path, name, rounds=100):
    if name == "a.fst":
        write_lattices([read("a.plf", SAMPLES["a.plf"])[0].as_batch()], tmp_path / name, "openfst-binary")
    data = SAMPLES[name].encode() if name in SAMPLES else (tmp_path / name).read_bytes()
    rng, refused = random.Random(name), 0
    for _ in range(rounds):
        with warnings.catch_warnings(action="error"):
            try:
                lattices = read(name, mutated(data, rng))
            except FstmtError as error:
                assert name in str(error)
                refused += 1
                continue
            for lattice in lattices:
                assert_well_formed(lattice.graph)
                assert lattice.simplified().best().cost == approx(lattice.best().cost, rel=1e-3, abs=1e-3)
    assert 0 < refused < rounds


def test_a_pipe_is_answered_before_more_arrives(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    batches = read_lattices(pipe, "kaldi")
    with os.fdopen(os.open(pipe, os.O_RDWR), "w") as writer:
        print("first\n0 1 a 1,1,\n1\n", file=writer, flush=True)
        assert next(batches).names == ["first"]
        print(*(f"u{n}\n0 1 b 1,1,\n1\n" for n in range(200)), "bad\n0 1 c x,1,\n1\n", sep="\n", file=writer)
    names = []
    with pytest.raises(InputError, match="utterance bad"):
        for batch in batches:
            names += batch.names
    assert names == [f"u{n}" for n in range(200)]
