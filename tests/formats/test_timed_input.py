"""Formats with times: binary Kaldi archives, CTM, SLF and recognisers' JSON. The files are model-written."""

import gzip
import json
import math
import os
import random
import struct
from threading import Thread

import pytest
from lattice_samples import assert_well_formed, list_timed_words

from fstmt.core.errors import InputError
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import detect_format, read_lattices


@pytest.fixture
def read(tmp_path):
    def read(name, content, format=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        batches = read_lattices(tmp_path / name, format, ReadOptions(numbers_as_words=True, **options))
        return [lattice for batch in batches for lattice in batch]

    return read


def best(lattices):
    return [" ".join(lattice.best().words) for lattice in lattices]


def pack_entry(key, arc_type, states):
    """A Kaldi archive's entry. A state is its final weight and its arcs; a weight is two costs and transition-ids."""

    def pack_weight(graph, acoustic, ids=()):
        costs = struct.pack("<dd" if "8" in arc_type else "<ff", graph, acoustic)
        return costs + (struct.pack(f"<i{len(ids)}i", len(ids), *ids) if "compact" in arc_type else b"")

    data = key.encode() + struct.pack("<cii6si", b" ", 2125659606, 6, b"vector", len(arc_type)) + arc_type.encode()
    data += struct.pack("<iiQqqq", 2, 0, 3, 0 if states else -1, len(states), 0)
    for final, arcs in states:
        data += pack_weight(*final or (math.inf, math.inf)) + struct.pack("<q", len(arcs))
        for input_label, word, weight, next_state in arcs:
            data += struct.pack("<ii", input_label, word) + pack_weight(*weight) + struct.pack("<i", next_state)
    return data


COMPACT = [
    (None, [(0, 0, (0, 0, [1]), 1)]),
    (None, [(7, 7, (1, 20, [3, 4]), 2), (8, 8, (2, 30, [5, 5]), 2)]),
    (None, [(9, 9, (0, 0, [6]), 3)]),
    ((0.5, 5), []),
]
FRAME_BY_FRAME = [
    (None, [(1, 0, (0, 0), 1)]),
    (None, [(3, 7, (1, 20), 2), (5, 8, (2, 30), 2)]),
    (None, [(4, 0, (0, 0), 3)]),
    (None, [(6, 9, (0, 0), 4)]),
    ((0.5, 5), []),
]
COMPACT_TEXT = "u\n0 1 0 0,0,1\n1 2 7 1,20,3_4\n1 2 8 2,30,5_5\n2 3 9 0,0,6\n3 0.5,5,\n\n"
FRAME_TEXT = "u\n0 1 1 0\n1 2 3 7 1,20\n1 2 5 8 2,30\n2 3 4 0\n3 4 6 9\n4 0.5,5\n\n"


@pytest.mark.parametrize(
    "archive",
    [
        *(pack_entry("u", arc_type, COMPACT) for arc_type in ("compactlattice44", "compactlattice84")),
        *(pack_entry("u", arc_type, FRAME_BY_FRAME) for arc_type in ("lattice4", "lattice8")),
        pack_entry("u", "lattice4", FRAME_BY_FRAME).replace(b" ", b" \0B", 1),
        COMPACT_TEXT.encode(),
        FRAME_TEXT.encode(),
    ],
    ids=range(7),
)
def test_every_kind_of_kaldi_archive(read, archive):
    lattices = read("lat.1.gz", gzip.compress(2 * archive), frame_seconds=0.03)
    assert [lattice.name for lattice in lattices] == ["u", "u"]
    assert [(path.words, path.cost) for path in lattices[1].nbest(5)] == [(["7", "9"], 4), (["8", "9"], 6)]
    assert list_timed_words(lattices[1]) == [("7", 0.03, 0.09), ("9", 0.09, 0.12)]


def test_an_empty_kaldi_lattice_keeps_its_place(read):
    archive = pack_entry("a", "compactlattice44", []) + pack_entry("b", "compactlattice44", COMPACT)
    assert best(read("lat.1", archive)) == ["", "7 9"]


def test_a_binary_archive_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_bytes, args=[pack_entry("u", "compactlattice44", COMPACT)], daemon=True).start()
    assert best(next(read_lattices(pipe, "kaldi", ReadOptions(numbers_as_words=True)))) == ["7 9"]


def test_a_damaged_archive_is_refused_or_read_as_a_sound_lattice(read):
    whole, rng = pack_entry("u", "compactlattice44", COMPACT), random.Random(0)
    for size in range(6, len(whole), 7):
        with pytest.raises(InputError, match=r"lat\.1: utterance u: .*cut short"):
            read("lat.1", whole[:size])
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 127, 255])
        try:
            lattices = read("lat.1", bytes(damaged))
        except InputError:
            continue
        assert_well_formed(lattices[0].graph)


def test_ctm_is_put_in_order_and_cut_at_pauses(read):
    text = (
        "r 1 60 1 c\nr 1 * * <ALT_BEGIN>\nr 1 1 1 b 0.9\nr 1 * * <ALT>\nr 1 1 1 x 0.1\nr 1 * * <ALT_END>\n"
        "r 1 2 58 <sil>\nr 1 0 1 a\nr 1 62.5 1 d\nq 1 5 1 e\n"
    )
    lattices = read("a.ctm", text)
    assert [lattice.name for lattice in lattices] == ["r-0001", "r-0002", "q"]
    assert best(lattices) == ["a b", "c d", "e"]
    assert list_timed_words(lattices[1]) == [("c", 60, 61), ("d", 62.5, 63.5)]
    assert best(read("a.ctm", text, pause=math.inf)) == ["a b c d", "e"]


@pytest.mark.parametrize(
    ("header", "nodes", "links", "costs"),
    [
        ("lmscale=10", ("a=-900", "a=-100"), ("l=-1", "l=-2"), (91, 12)),
        ("lmscale=2", ("a=-4 l=-3", "l=-1"), ("a=-2", "a=-2 l=-1"), (6, 3)),
        ("lmscale=1 x1scale=10", ("", ""), ("a=-10 l=-1 x1=-9", "a=-11 l=-1 x1=-1"), (101, 22)),
        ("lmscale=2 x9scale=4 duscale=2", ("x9=-1", ""), ("a=-2 ds=-1", "a=-2 x2=-50"), (4, 1)),
    ],
)
def test_slf_scores_on_nodes_and_extra_scores(read, header, nodes, links, costs):
    text = f"{header}\nI=0\nI=1 W=cat {nodes[0]}\nI=2 W=dog {nodes[1]}\nI=3\n"
    (lattice,) = read("a.slf", text + f"J=0 S=0 E=1 {links[0]}\nJ=1 S=0 E=2 {links[1]}\nJ=2 S=1 E=3\nJ=3 S=2 E=3\n")
    assert {path.words[0]: round(path.cost, 3) for path in lattice.nbest(2)} == {"cat": costs[0], "dog": costs[1]}


def test_an_slf_node_has_its_words_end_but_in_sphinx_its_start(read):
    text = "I=0 t=0 W=<s>\nI=1 t=1 W=a\nI=2 t=3 W=</s>\nJ=0 S=0 E=1\nJ=1 S=1 E=2\n"
    assert list_timed_words(*read("a.slf", text)) == [("a", 0, 1)]
    assert list_timed_words(*read("a.slf", "# Lattice generated by PocketSphinx\n" + text)) == [("a", 1, 3)]
    assert read("a.slf", text.replace("t=1", "t=0").replace("t=3", "t=0"))[0].times is None


TIMED = [[("one", 1, 2), ("two", 2, 3)], [("six", 5, 6)]]
SEGMENTS = [{"id": 0, "start": 1, "end": 3, "text": " one two"}, {"id": 1, "start": 5, "end": 6, "text": " six"}]
WORDS = [[{"word": word, "start": start, "end": end} for word, start, end in words] for words in TIMED]
VOSK = [{"result": words, "text": " ".join(word["word"] for word in words)} for words in WORDS]


def dump(records, **options):
    return "\n".join(json.dumps(record, **options) for record in records)


JSON_FILES = {
    "whisper": ("whisper", dump([{"text": " one two six", "segments": SEGMENTS, "language": "en"}], indent=2)),
    "a list of segments": ("whisper", dump([[{**each, "id": None} for each in SEGMENTS]])),
    "one id for all": ("whisper", dump({**each, "id": "talk"} for each in SEGMENTS)),
    "faster-whisper": (
        "whisper",
        dump({**each, "start": 0, "words": words} for each, words in zip(SEGMENTS, WORDS, strict=True)),
    ),
    "transformers": (
        "whisper",
        dump([{"chunks": [{"timestamp": [1, 3], "text": " one two"}, {"timestamp": [5, 6], "text": " six"}]}]),
    ),
    "whisper.cpp": (
        "whisper",
        '{"transcription": [{"offsets": {"from": 1000, "to": 3000}, "text": " one two"},\n'
        '{"offsets": {"from": 5000, "to": 6000}, "text": " six"}]}',
    ),
    "vosk": ("json", dump([{"partial": "one"}, VOSK[0], {"partial": ""}, VOSK[1]], indent=2).replace("}\n{", "}{")),
    "vosk's alternatives": (
        "json",
        dump({"alternatives": [{"confidence": 99, "text": "on"}, {"confidence": 102, **each}]} for each in VOSK),
    ),
    "nemo": (
        "json",
        '{"audio_filepath": "a.wav", "offset": 1, "duration": 2, "text": "reference", "pred_text": "one two"}\n'
        '{"audio_filepath": "a.wav", "offset": 4, "duration": 3, "pred_text": "six", '
        '"beams": [["six", -1], ["sick", -2]], "word": [{"word": "six", "start": 1, "end": 2}]}',
    ),
}


@pytest.mark.parametrize("tool", JSON_FILES)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_each_tools_json(read, tmp_path, tool, name):
    format, text = JSON_FILES[tool]
    assert list(map(list_timed_words, read(name, text))) == TIMED
    assert detect_format(tmp_path / name) == format


def test_whispers_scores_rank_timed_rivals_and_may_be_nan(read):
    rivals = [{"text": "a", "avg_logprob": -3}, {"text": "b", "avg_logprob": -1}]
    records = [{"start": 0, "end": 1, "hypotheses": rivals}, *({"id": 1, "start": 1, **each} for each in rivals)]
    records.append({"start": 2, "end": 3, "text": "c", "avg_logprob": math.nan})
    assert best(read("a.jsonl", dump(records))) == ["b", "b", "c"]


def test_silence_does_not_make_vosks_scores_probabilities(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    batches = read_lattices(pipe, "json")
    with os.fdopen(os.open(pipe, os.O_RDWR), "w") as writer:
        print('{"alternatives": [{"text": "", "confidence": 1.0}]}', file=writer, flush=True)
        assert best(next(batches)) == [""]
        rivals = [{"text": "a", "confidence": 205}, {"text": "b", "confidence": 200}]
        print(json.dumps({"alternatives": rivals}, indent=2), file=writer, flush=True)
        assert [path.cost for path in next(batches).nbest(2)[0]] == [-205, -200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"text": "a"}\n\n{\n"text": "b",\n}', "line 5: this is not JSON"),
        ('{"text": "a", "segments": [{"start": 0, "end": 1, "text": "a"}', "line 1: this is not JSON"),
        ('{"start": 0, "end": 1, "text": "a"}\n{"start": 1, "end": NaN, "text": "b"}', "line 2: expected a time"),
    ],
)
def test_bad_json_names_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read("a.jsonl", text)
