"""Subtitles in and out. The files are model-written."""

import json
import re
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import srt
import webvtt

import fstmt
from fstmt import Constraints, FstmtError, Lattice
from fstmt.cascade.results import Result
from fstmt.formats.lattices import read_lattices
from fstmt.formats.subtitles import Cue
from fstmt.system.subtitles.passages import link_words
from fstmt.system.subtitles.subtitler import _loses_text
from fstmt.system.subtitles.timed_cues import cut_into_cues
from fstmt.system.subtitles.turns import group_passages, split_turns


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def make_srt(*texts):
    return "".join(
        f"{n}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 2:02},000\n{text}\n\n" for n, text in enumerate(texts, 1)
    )


def make_ctm(text, start=0.0, channel="talk 1"):
    return "".join(f"{channel} {start + 0.4 * place:.2f} 0.4 {word}\n" for place, word in enumerate(text.split()))


def list_cues(text):
    return [(cue.start.total_seconds(), cue.end.total_seconds(), cue.content) for cue in srt.parse(text)]


@pytest.fixture
def translate(demo_system, save):
    def translate(*texts, system=demo_system, **options):
        return [text for _, _, text in list_cues(system.subtitles(save("a.srt", make_srt(*texts)), **options))]

    return translate


SRT = """7
00:00:01,000 --> 00:00:03,500 X1:1 X2:2 Y1:3 Y2:4
{\\an8}<font color="#ff0000" face="Arial">%s</font>

9
01:00:04,000 --> 01:00:06,250
<i>- %s
-%s</i>

10
01:00:07,000 --> 01:00:08,000
42 ♪

"""
VTT = """WEBVTT A talk
Kind: captions

REGION
id:low
width:40%%

STYLE
::cue(.red) { color: red }

intro
00:00:01.000 --> 00:00:03.500 line:0 align:start
<v Anna B><c.red>%s</c>

NOTE The dog is black.

00:00:04.000 --> 00:00:06.250 region:low
<v Bob>%s</v>
&gt;&gt; MR. SMITH: %s
"""
ENGLISH = ("The dog is black.", "I have a red bicycle.", "The cat sleeps.")
SPANISH = ("El perro es negro.", "Tengo una bicicleta roja.", "El gato duerme.")


@pytest.mark.parametrize(("name", "template"), [("a.srt", SRT), ("a.vtt", VTT)], ids=["srt", "vtt"])
def test_only_the_words_change(demo_system, save, name, template):
    assert demo_system.subtitles(save(name, template % ENGLISH)) == template % SPANISH
    as_windows_saves_it = "\ufeff" + (template % ENGLISH).rstrip().replace("\n\n", "\n \n").replace("\n", "\r\n")
    assert demo_system.subtitles(save(name, as_windows_saves_it)) == template % SPANISH


def test_one_format_becomes_the_other_or_text(demo_system, save):
    first, second, _ = webvtt.from_string(demo_system.subtitles(save("a.srt", SRT % ENGLISH), "vtt"), strict=True)
    assert (first.identifier, first.settings.line, first.text) == ("7", "0", SPANISH[0])
    assert (second.end, second.raw_text) == ("01:00:06.250", f"<i>- {SPANISH[1]}\n-{SPANISH[2]}</i>")
    cues = list_cues(demo_system.subtitles(save("a.vtt", VTT % ENGLISH), "srt"))
    assert cues[0] == (1, 3.5, f'{{\\an8}}<font color="red">{SPANISH[0]}</font>')
    lines = demo_system.subtitles(save("a.srt", SRT % ENGLISH), "text").splitlines()
    assert lines == [SPANISH[0], f"- {SPANISH[1]} -{SPANISH[2]}", "42 ♪"]


def test_a_sentence_is_translated_whole_and_shared_out_by_its_links(translate):
    assert translate("The black dog", "sleeps.") == ["El perro negro", "duerme."]
    assert translate("<i>I have a</i>", "red\nbicycle. The cat", "sleeps.") == [
        "<i>Tengo una</i>",
        "bicicleta roja. El gato",
        "duerme.",
    ]
    assert translate("I have...", "...a red bicycle.") == ["Tengo...", "...una bicicleta roja."]


def test_styling_follows_its_words_and_is_closed_in_each_cue(translate):
    assert translate("I have a <b>red</b> bicycle.") == ["Tengo una bicicleta <b>roja</b>."]
    assert translate("<u>I have</u> a red", "bicycle.", "<i>The cat</i>\n<i>sleeps.</i>")[2] == "<i>El gato duerme.</i>"
    cues = translate('I <font color="red">have a red</font>', "bicycle.")
    assert re.sub("<.*?>", "", " ".join(cues)) == SPANISH[1]
    assert all(cue.count('<font color="red">') == cue.count("</font>") == 1 for cue in cues)


def test_no_cue_is_left_empty(translate, demo_system):
    system = demo_system.with_memory({"The black dog sleeps.": "Ronca.", "I have a red bicycle.": "Uno dos tres seis."})
    assert all(translate("The black dog", "sleeps.", system=system))
    assert translate("I have a red", "bicycle.", system=system) == ["Uno dos tres", "seis."]


def test_lines_are_broken_to_fit_and_words_move_before_any_is_lost(translate):
    assert translate("I have a <b>red</b> bicycle.", max_chars=15) == ["Tengo una\nbicicleta <b>roja</b>."]
    assert translate("I", "have a red bicycle.", max_chars=9) == ["Tengo una", "bicicleta\nroja."]


def test_the_search_finds_a_shorter_translation(translate, tmp_path, caplog):
    pairs = [(f"{a} bicycle.", f"{b} bicicleta.") for a, b in [("The", "La"), ("My", "Mi"), ("Your", "Tu")]]
    fstmt.train("default", tmp_path / "model", pairs=[*pairs, ("His bicycle.", "Su bici.")], threads=1)
    system, cue = fstmt.load(tmp_path / "model"), "- My bicycle.\n- His bicycle."
    assert translate(cue, system=system)[0].startswith("- Mi bicicleta.")
    assert translate(cue, system=system, max_chars=12) == ["- Mi bici.\n- Su bici."]
    assert "no translation was found" not in caplog.text


def test_a_shorter_translation_may_not_drop_half_of_a_pair_of_marks():
    assert _loses_text(Result("rit) Un chien."), Result("(riant) Un chien."))
    assert not _loses_text(Result("(rit) Un chien"), Result("(riant) Un chien."))


def test_a_cue_takes_another_line_rather_than_lose_words(translate, demo_system, save, caplog):
    assert translate("- I have a red bicycle.\n- The cat sleeps.", max_chars=18) == [
        f"- Tengo una\nbicicleta roja.\n- {SPANISH[2]}"
    ]
    assert "no translation was found that fits" in caplog.text and "leaves out" not in caplog.text
    assert 0 < len(demo_system.subtitles(save("a.srt", make_srt(ENGLISH[1])), "text", 18).strip()) <= 18
    assert "leaves out" in caplog.text


def test_speakers_in_different_colours_keep_their_lines(translate):
    cue = '<font color="yellow">%s</font>\n<font color="cyan">%s</font>'
    assert translate(cue % ("The black dog", "I have a bicycle")) == [cue % ("El perro negro", "Tengo una bicicleta")]
    assert translate('The black dog\n<font color="red">sleeps.</font>') == [
        'El perro negro <font color="red">duerme.</font>'
    ]


def test_a_lone_number_sign_marks_a_song(translate):
    assert translate("# The black\ndog sleeps #", "<i># The cat #</i>\n# The dog #") == [
        "# El perro negro duerme #",
        "<i># El gato #</i>\n# El perro #",
    ]


@pytest.mark.parametrize("timing", ["0:00:01,5 --> 0:00:02,04", "00:00:01.000-->00:00:02", "0:0:1 - > 0:0:2"])
def test_times_are_not_respelled(demo_system, save, timing):
    assert demo_system.subtitles(save("a.srt", f"1\n{timing}\nThe dog.")) == f"1\n{timing}\nEl perro.\n\n"


def test_no_sentence_spans_the_segments_of_two_speakers(demo_system, save):
    def translate(*speakers):
        segments = zip(["The black", "dog sleeps."], speakers, strict=True)
        records = [{"start": n, "end": n + 1, "text": text, "speaker": who} for n, (text, who) in enumerate(segments)]
        return demo_system.subtitles(save("a.json", json.dumps({"segments": records})), "text").splitlines()

    assert translate("A", "B") == demo_system.translate(["The black", "dog sleeps."]) != translate("A", "A")


def test_a_piece_that_nemo_could_not_spell_is_no_word(demo_system, save):
    path = save("a.json", '{"duration": 2, "pred_text": "the cat \u2047 sleeps"}')
    assert [text for _, _, text in list_cues(demo_system.subtitles(path))] == [SPANISH[2]]


@pytest.mark.parametrize("name", ["a.srt", "a.ctm"])
def test_forbidden_words_and_a_vocabulary_hold_in_every_cue(cli, demo_model, demo_system, save, name):
    path = save(name, make_srt("The black", "dog sleeps.") if name == "a.srt" else make_ctm("the black dog sleeps"))

    def list_words(text):
        return set(re.findall(r"\w+", " ".join(cue for _, _, cue in list_cues(text)).lower()))

    allowed = {"el", "perro", "duerme"}
    assert list_words(demo_system.subtitles(path)) == allowed | {"negro"}
    assert list_words(demo_system.subtitles(path, constraints=Constraints(vocabulary=allowed))) == allowed
    words = list_words(cli("translate", demo_model, path, "--to", "srt", "--forbid", "negro").stdout)
    assert "perro" in words and "negro" not in words
    with pytest.raises(FstmtError, match="subtitles take only"):
        demo_system.subtitles(path, constraints=Constraints(require="perro"))


def test_a_short_last_cue_of_a_sentence_uses_the_pause_after_it():
    words = link_words("aaaaa bbbbb ccc. ddd.", [(n, n) for n in range(4)])
    cues = cut_into_cues(words, np.array([[0, 1], [1, 2], [4, 4.2], [5, 6]]), 5)
    assert [cue.markup for cue in cues] == ["aaaaa\nbbbbb", "ccc.", "ddd."]


def test_text_that_cannot_be_shortened_takes_more_lines_with_a_warning(translate, caplog):
    assert translate("1 2 3 4 5 6", max_chars=3) == ["1 2\n3 4\n5 6"]
    assert "00:00:02,000: no translation was found that fits" in caplog.text


def test_speech_takes_more_cues_and_loses_nothing(demo_system, save):
    path = save("a.ctm", make_ctm("i have a red bicycle"))
    lines = [line for _, _, text in list_cues(demo_system.subtitles(path, max_chars=9)) for line in text.split("\n")]
    assert lines == ["Tengo una", "bicicleta", "roja."]
    assert 0 < len(demo_system.subtitles(path, "text", max_chars=20).strip()) <= 20


@pytest.mark.parametrize(
    ("first", "second", "gap", "runs_on"),
    [
        ("The dog", "sleeps.", 0, True),
        ("The dog", "sleeps.", 60, False),
        ("THE DOG", "SLEEPS.", 0, True),
        ("I see Mr.", "Smith.", 0, True),
        ("I see", "Smith.", 0, True),
        ("The dog", "The cat sleeps.", 0, False),
        ("The dog sleeps.", "The cat sleeps.", 0, False),
        ("The dog", "- Smith sleeps.", 0, False),
        ("<v A>The dog", "<v B>sleeps.", 0, False),
        ("<c.red>I see</c>", "<c.blue>Smith.</c>", 0, False),
        ("I see--", "Smith.", 0, False),
        ("I see--", "the dog.", 0, True),
        ("[a dog]", "sleeps.", 0, False),
        ("the dog", "the cat", 0, False),
    ],
)
def test_which_cues_share_a_sentence(demo_system, first, second, gap, runs_on):
    cues = [Cue(0, 1, first), Cue(1 + gap, 2 + gap, second)]
    passages = group_passages(cues, list(split_turns(cues)), demo_system.model.text.source.casing, False)
    assert len(passages) == 2 - runs_on


@pytest.mark.parametrize("source", ["a.srt", "a.vtt", "a.json"])
def test_our_text_stays_text(demo_system, save, source):
    text = "a <b> & --> {\\an8} &amp;"
    system = demo_system.with_memory({"The dog.": text})
    cue = make_srt("The dog.")
    files = {
        "a.srt": cue,
        "a.vtt": "WEBVTT\n\n" + cue.replace(",", "."),
        "a.json": '{"start":2,"end":4,"text":"The dog."}',
    }
    path = save(source, files[source])
    for to in ("srt", "vtt"):
        (caption,) = webvtt.from_buffer([system.subtitles(path, to)], to)
        assert caption.text.replace("\u2060", "") == text
        assert not caption.settings
    assert system.subtitles(path, "text") == text + "\n"


def test_text_cannot_start_a_cue(demo_system, save):
    timing = "0:0:1 - > 0:0:2"
    path = save("a.json", json.dumps({"start": 2, "end": 4, "text": timing}))
    ((_, _, text),) = list_cues(demo_system.subtitles(path))
    assert timing != text and timing == text.replace("\u2060", "")
    path = save("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nThe cat&#13;&#13;sleeps.\n")
    assert demo_system.subtitles(path).endswith(f"\n{SPANISH[2]}\n")


def test_rival_hypotheses_give_one_cue(demo_system, save):
    rivals = [{"text": "The dog.", "logprob": -9}, {"text": ENGLISH[2], "logprob": -1}]
    times = {"id": "a", "start": 0, "end": 2}
    for records in [times | each for each in rivals], {"segments": [times | {"alternatives": rivals}]}:
        assert list_cues(demo_system.subtitles(save("a.json", json.dumps(records)))) == [(0, 2, SPANISH[2])]


def test_captions_of_one_word_each_take_little_memory(demo_system, save):
    words, system = ["the", "cat", "sleeps"] * 150, demo_system.with_transcripts()
    path = save("a.json", json.dumps([{"start": n, "end": n + 1, "text": word} for n, word in enumerate(words)]))
    system.translate("the cat sleeps")  # loads the kernels
    tracemalloc.start()
    lines, peak = system.subtitles(path, "text", threads=1).splitlines(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines[:6] == SPANISH[2].split() * 2 and len(lines) == len(words)
    assert peak < 40e6


def test_segments_keep_their_times_unless_they_are_too_long(demo_system, save):
    long = " ".join(ENGLISH * 2)
    segments = [(0, 2, " The black dog"), (2, 3.5, " sleeps."), (4, 5, ""), (10, 28, long)]
    records = [
        {"id": index, "start": start, "end": end, "text": text} for index, (start, end, text) in enumerate(segments)
    ]
    path = save("a.json", json.dumps({"text": "", "segments": records}))
    assert demo_system.subtitles(path, "text").splitlines() == ["El perro negro", "duerme.", "", " ".join(SPANISH * 2)]
    first, second, *rest = list_cues(demo_system.subtitles(path))
    assert (first, second) == ((0, 2, "El perro negro"), (2, 3.5, "duerme."))
    assert [text for _, _, text in rest] == [*SPANISH * 2]
    assert (rest[0][0], rest[2][1], rest[-1][1]) == (10, 19, 28)


def test_timed_words_get_a_cue_for_each_utterance(demo_system, save):
    path = save("a.ctm", make_ctm("the black dog sleeps", 1) + make_ctm("the cat", 60))
    expected = [(1, 2.6, "El perro negro duerme."), (60, 61, "El gato.")]
    assert list_cues(demo_system.subtitles(path)) == list_cues(demo_system.subtitles(read_lattices(path))) == expected


def test_channels_share_a_clock_and_recordings_follow_each_other(demo_system, save, caplog):
    text = "".join(make_ctm("the cat sleeps", start, name) for start, name in [(5, "a 1"), (1, "a 2"), (1, "b 1")])
    assert [start for start, _, _ in list_cues(demo_system.subtitles(save("a.ctm", text)))] == [1, 5, 7.2]
    assert "2 recordings" in caplog.text


@pytest.mark.parametrize("width", [12, 42])
def test_cues_are_readable_however_words_are_reordered(width):
    rng = np.random.default_rng(width)
    text = " ".join(rng.choice(["a", "word", "longer,", "sentence.", "middling"], 300, p=[0.3, 0.3, 0.05, 0.05, 0.3]))
    starts = np.cumsum(rng.choice([0.3, 0.8, 4], 300, p=[0.9, 0.08, 0.02]))
    order = np.argsort(np.arange(300) + rng.uniform(0, 3, 300)).tolist()
    cues = cut_into_cues(link_words(text, list(zip(order, range(300), strict=True))), starts[:, None] + [0, 0.3], width)
    assert " ".join(cue.markup for cue in cues).split() == text.split()
    assert all(len(lines := cue.markup.split("\n")) <= 2 and max(map(len, lines)) <= width for cue in cues)
    assert all(0 < cue.end - cue.start <= 8 for cue in cues)
    assert all(one.end <= other.start for one, other in pairwise(cues))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "\n\nThe dog.\n", "a.srt, line 3: expected a blank line"),
        ("a.srt", make_srt("a", "b", "c").replace("00:00:04,000 -->", "00:04,0oo -->"), "a.srt, line 6: expected"),
        ("a.srt", make_srt("a", "b", "c").replace("2\n00:00:04,000", "2\n0:04,000"), "a.srt, line 6: expected"),
        ("a.srt", make_srt("a\n" * 1001 + "a"), "00:00:02,000 is over the limit"),
        pytest.param("a.srt", make_srt("1" * 10**6), "line 3: the cue is over the limit", id="long line"),
        pytest.param("a.srt", "\n" * 10**6 + "1" * 2000, "line 1000001: expected", id="no cue"),
        ("a.vtt", "00:01.000 --> 00:02.000\na\n", "a.vtt, line 1: expected WEBVTT"),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\na\n\n00:03 --> 00:04\nb\n", "a.vtt, line 6: expected"),
        ("a.txt", "The dog.\n", "a.txt: plain text has no times"),
        ("a.plf", "((('the',1,1),),)\n", "has no word times"),
    ],
)
def test_bad_input_is_named(demo_system, save, name, text, message):
    with pytest.raises(FstmtError, match=re.escape(message)):
        demo_system.subtitles(save(name, text))


def test_a_lattice_without_times_is_refused(demo_system):
    with pytest.raises(FstmtError, match="has no word times"):
        demo_system.subtitles(Lattice.from_hypotheses([("the dog", 0)]))


def test_the_command_converts_by_the_outputs_name_and_replaces_only_its_own_work(cli, demo_model, save, tmp_path):
    source, output = save("a.srt", make_srt(ENGLISH[0])), tmp_path / "b.vtt"
    cli("translate", demo_model, source, "-o", output)
    assert [caption.text for caption in webvtt.read(output)] == [SPANISH[0]]
    save("a.srt", make_srt(ENGLISH[2]))
    cli("translate", demo_model, source, "-o", output)
    assert SPANISH[2] in output.read_text()
    output.write_text(edited := output.read_text().replace("gato", "minino"))
    assert "not an unchanged translation" in cli("translate", demo_model, source, "-o", output, fails=True).stderr
    assert "one of the inputs" in cli("translate", demo_model, source, "-o", source, fails=True).stderr
    assert (source.read_text(), output.read_text()) == (make_srt(ENGLISH[2]), edited)


def test_the_command_prints_a_line_for_each_segment_and_their_times_in_json(cli, demo_model, save):
    path = save("a.json", json.dumps([{"start": n, "end": n + 1, "text": text} for n, text in enumerate(ENGLISH)]))
    assert cli("translate", demo_model, path).stdout.splitlines() == [*SPANISH]
    records = map(json.loads, cli("translate", demo_model, path, "--json").stdout.splitlines())
    assert [(each["start"], each["end"], each["text"]) for each in records] == [
        (n, n + 1, SPANISH[n]) for n in range(3)
    ]
