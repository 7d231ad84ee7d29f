"""Translating words and frames as they arrive. All the sentences here are model-written."""

import random
from string import ascii_lowercase

import numpy as np
import pytest

from fstmt import FstmtError
from fstmt.system import streaming

WRITTEN = "My sister has a red bicycle. The black cat eats fish. The hotel is near the station. I want a green apple."
SPOKEN = WRITTEN.lower().replace(".", "")
SYMBOLS = ["<pad>", "|", *ascii_lowercase]


def feed_all(stream, pieces):
    return [*map(stream.feed, pieces), stream.finish()]


def speak(text):
    """Frames that spell the text, with a blank after each letter."""
    best = [column for letter in text for column in (SYMBOLS.index(letter.replace(" ", "|")), 0)]
    return 12.0 * np.eye(len(SYMBOLS))[best]


@pytest.mark.parametrize("is_speech", [False, True])
def test_words_settle_soon_and_add_up_to_the_whole_translation(demo_system, is_speech):
    system, words = (demo_system.with_transcripts(), SPOKEN.split()) if is_speech else (demo_system, WRITTEN.split())
    stream = system.stream()
    updates = feed_all(stream, words)
    assert "".join(update.added for update in updates) == stream.stable == demo_system.translate(WRITTEN)
    assert 1 <= len(updates[-1].added.split()) <= 4
    assert updates[-1].tentative == ""


def test_an_adjective_waits_for_its_noun(demo_system):
    stream = demo_system.stream()
    update = stream.feed("My sister has a red")
    assert "roj" in update.tentative
    assert "roj" not in stream.stable
    update = stream.feed("bicycle")
    assert stream.stable + update.tentative == demo_system.translate("My sister has a red bicycle")
    assert stream.feed("") == update._replace(added="")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_comes_each_name_is_written_once_and_nothing_changes(demo_system, seed):
    chance, system = random.Random(seed), demo_system.with_transcripts() if seed % 2 else demo_system
    words = [f"Zq{index}x" if chance.random() < 0.3 else chance.choice(WRITTEN.split()) for index in range(60)]
    stream, before, rest = system.stream(lookahead=1 + seed // 2), "", words
    while rest:
        size = chance.randint(1, 4)
        added, rest = stream.feed(" ".join(rest[:size])).added, rest[size:]
        assert stream.stable == before + added
        before = stream.stable
    stream.finish()
    assert [stream.stable.count(word) for word in words if "Zq" in word] == [1] * "".join(words).count("Zq")


@pytest.mark.parametrize("words", [["the", "red", "dog"], ["uh"], ["Zyx"]])
def test_the_work_for_a_word_is_bounded_where_no_sentence_ends(demo_system, monkeypatch, words):
    sizes, translate = [], streaming.translate_block

    def spy(model, block, options):
        sizes.append(len(block.graph.label))
        return translate(model, block, options)

    monkeypatch.setattr(streaming, "translate_block", spy)
    feed_all(demo_system.with_transcripts().stream(), [" ".join(words * (9 // len(words)))] * 30)
    assert max(sizes) <= 80


def test_a_long_term_is_not_begun_before_it_is_whole(demo_system):
    stream = demo_system.with_glossary({"the cat eats the red apple today": "Manzanada"}).stream(lookahead=1)
    feed_all(stream, ["the", "cat", "eats", "the", "red", "apple", "today"])
    assert stream.stable == "Manzanada"


def test_a_stream_goes_on_after_it_is_finished(demo_system):
    stream = demo_system.stream()
    assert stream.finish()[:2] == ("", "")
    feed_all(stream, ["The cat sleeps"])
    feed_all(stream, ["The dog", "runs."])
    assert stream.stable == "El gato duerme El perro corre."


def test_a_sentence_end_that_is_found_late_is_still_written(demo_system):
    stream = demo_system.stream(lookahead=1)
    result = streaming.Result("El gato duerme el", links=[(0, 0), (1, 1), (2, 2), (3, 3)], confidences=[1.0] * 4)
    stream._translate = lambda: result
    stream.feed([(word, 0, 0) for word in ["the", "cat", "sleeps", "the"]])
    del stream._translate
    assert stream.stable == "El gato duerme"
    assert feed_all(stream, ["dog runs"])[0].added.startswith(". El")
    assert stream.stable == "El gato duerme. El perro corre."


def test_the_pauses_between_timed_words_count(demo_system):
    stream = demo_system.stream()
    feed_all(stream, [[("the", 0, 0.2), ("cat", 0.2, 0.5), ("eats", 0.5, 0.8)], [("fish", 9, 9.3)]])
    assert stream.stable.startswith("El gato come. ")


@pytest.mark.parametrize("origin", [0, 1.8e9])
def test_times_may_count_from_1970(demo_system, origin):
    stream, phrases = demo_system.stream(), ["my sister has", "a red bicycle", "the black cat", "eats fish"]
    feed_all(stream, [[(phrase, origin + second, origin + second + 1)] for second, phrase in enumerate(phrases)])
    assert stream.stable == "Mi hermana tiene una bicicleta roja. El gato negro come pescado."


@pytest.mark.parametrize("chunk", [7, 1000])
def test_frames_are_translated_and_silence_settles_the_last_words(demo_system, chunk):
    stream, frames = demo_system.stream(SYMBOLS), speak(SPOKEN + " ")
    for start in range(0, len(frames), chunk):
        update = stream.feed_frames(frames[start : start + chunk])
    assert stream.stable.startswith("Mi hermana tiene una bicicleta roja. El gato")
    assert update.tentative
    assert stream.feed_frames(np.tile(frames[-1], (150, 1))).tentative == ""
    assert stream.stable == demo_system.translate(WRITTEN)
    assert stream.finish().added == ""


def test_mistakes_are_named(demo_system):
    for wrong in None, 3, b"cat", ["cat"], [("cat", 0, float("nan"))]:
        with pytest.raises(FstmtError, match="takes a str"):
            demo_system.stream().feed(wrong)
    with pytest.raises(FstmtError, match="symbols"):
        demo_system.stream().feed_frames(speak("a"))
    with pytest.raises(FstmtError, match="lookahead"):
        demo_system.stream(lookahead=0)
    with pytest.raises(FstmtError, match="memory"):
        demo_system.with_memory({"a": "b"}).stream()
