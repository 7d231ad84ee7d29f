"""What is learned about a corpus's letters, case and spaces. The corpora here are model-written."""

from dataclasses import replace

import pytest

from fstmt.core.packing import pack, unpack
from fstmt.text.processor import TextProcessor, TextSettings
from fstmt.text.sentences import SentenceSplitter

ENGLISH = ["The dog runs.", "A cat sees the dog.", "Is the cat here?"]


def learn(source, target):
    return TextProcessor.learn(source, target, TextSettings())[0]


def round_trip(text, line, source="The dog runs."):
    return text.restore(text.target_tokens(line), source)


def test_dotted_and_dotless_i_keep_their_own_capitals():
    turkish = ["İşçi geliyor.", "Irmak akıyor.", "Bir işçi ırmak görüyor.", "Bir link var."]
    text = learn(ENGLISH, turkish)
    assert [round_trip(text, line) for line in turkish] == turkish
    assert text.restore(["işçi", "ırmak", "görüyor"], "THE DOG RUNS") == "İŞÇİ IRMAK GÖRÜYOR"
    assert learn(turkish, ENGLISH).source_tokens("İŞÇİ IRMAK LINK") == ["işçi", "ırmak", "link"]
    assert learn(ENGLISH, ENGLISH).restore(["is"], "The dog") == "Is"


@pytest.mark.parametrize("mark", "'‘’ʻ`")
def test_a_glottal_stop_is_a_letter_however_it_is_typed(mark):
    lines = ["He 'īlio a he pua'a.", "'Ike ka 'ohana i ka i'a.", "He 'iole a he 'īlio.", "Ua 'ike ka 'iole."]
    typed = [line.replace("'", mark) for line in lines]
    text = learn(typed, typed)
    assert [round_trip(text, line, "He") for line in typed] == typed
    for other in "'‘’ʻʼ":
        assert text.source_tokens(lines[1].replace("'", other)) == ["ʻike", "ka", "ʻohana", "i", "ka", "iʻa", "."]


def test_a_word_may_end_in_a_glottal_stop():
    lines = ["Ye' dör ie'pa.", "Ie' dör be'.", "Be' ena ye'r ie'.", "Ye'pa ena ie'r e'."]
    text = learn(ENGLISH, lines)
    assert [round_trip(text, line) for line in lines] == lines
    assert text.target_tokens("ye' ie'pa") == ["yeʻ", "ieʻpa"]


def test_two_kinds_of_apostrophe_stay_in_their_words():
    lines = ["Bu o‘zbek so‘zi.", "Bu ma’no ko‘p.", "Bu yo‘l."]
    assert [round_trip(learn(ENGLISH, lines), line) for line in lines] == lines


def test_detached_apostrophes_are_joined_but_quotations_are_not():
    text = learn(ENGLISH, ["Mä jach ’ a uta.", "Uka t ’ ant ’ a.", "Uka q ’ ala.", "Uka jach 'a qala.", "Mä q ’ ala."])
    assert round_trip(text, "Uka jach ’ a uta.") == "Uka jach’a uta."
    quoting = learn(["He says 'yes' to it.", "She says 'no' to it.", "We say 'go' to it."], ENGLISH)
    assert quoting.source_tokens("says 'yes' to") == ["says", "'", "yes", "'", "to"]


def test_no_break_spaces_are_the_target_corpus_or_as_typed():
    french = ["Il court\u202f!", "Il dit\xa0: «\xa0oui\xa0».", "Il a 3 chiens."]
    text = learn(ENGLISH, french)
    assert [round_trip(text, line) for line in french] == french
    assert text.restore(["il", "a", "3", "!"], "The dog") == "Il a 3\u202f!"
    assert text.restore(["il", "a", "10", "km"], "The 10\xa0km") == "Il a 10\xa0km"


def test_invisible_characters_change_no_word():
    text = learn(ENGLISH, ENGLISH)
    for line in "\u200fThe \u202bdog\u202c runs.\u200e", "The\u200bdog ru\u200bns.", "\u2066The\u2069 dog runs.":
        assert text.source_tokens(line) == ["the", "dog", "runs", "."]


def test_zero_width_spaces_come_back_where_the_target_corpus_has_them():
    khmer = ["ឆ្កែ\u200bរត់", "ឆ្មា\u200bឃើញ\u200bឆ្កែ"]
    text = learn(khmer, khmer)
    assert round_trip(text, khmer[1], "") == khmer[1]
    assert text.source_tokens(khmer[1]) == text.source_tokens(khmer[1].replace("\u200b", ""))


def test_a_first_word_is_not_taken_for_one_in_capitals():
    text = learn(["Copy from SOURCE with cd", "Source of the data"], ["Kopiuje ŹRÓDŁO przez cd", "Źródło tych danych"])
    assert text.source_tokens("Source with SOURCE") == ["Source", "with", "SOURCE"]
    assert round_trip(text, "Źródło danych") == "Źródło danych"
    assert text.restore(["Kopiuje", "cd"], "Copy the CD") == "Kopiuje CD"


def test_a_word_seen_only_first_is_lower_cased_unless_the_source_has_it():
    target = ["Pies widzi kota.", "Kota widzi pies.", "Otwiera drzwi pies.", "Bob widzi kota."]
    text = learn([*ENGLISH, "Bob sees the cat."], target)
    assert text.target_tokens("Otwiera Bob") == ["otwiera", "Bob"]


def test_a_capital_after_a_colon_or_a_dash_is_taken_off_and_put_back():
    text = learn([*ENGLISH, "It has a letter A here."], [*ENGLISH, "Here is a note: the dog runs."])
    line = "The cat sees the dog here: A dog runs"
    assert text.source_tokens(line)[-3:] == ["a", "dog", "runs"]
    assert text.restore(text.source_tokens(line), line) == line


def test_a_quoted_stop_does_not_start_a_sentence():
    text = learn(ENGLISH, ["Der Hund darf »Bello« genannt werden.", "Er wird so genannt."])
    line = "Der Hund darf ».« genannt werden."
    assert round_trip(text, line, "The dog is called “.”.") == line


def test_a_mark_that_is_spaced_either_way_follows_the_source():
    lines = ["use -a now", "use -b now", "use -c now", "one - two", "two - one", "pre- and post"]
    text = learn(lines, lines)
    assert text.restore(["one", "-", "two"], "x - y") == "one - two"
    assert text.restore(["one", "-", "two"], "x -y") == "one -two"
    assert round_trip(text, "pre- and post", "x") == "pre- and post"


def test_a_model_without_the_newer_fields_keeps_its_rules():
    stored = {
        "tokenizer": {"clitics": [], "by_character": True},
        "casing": {"forms": ["a", "A", "dog", "WORD", "save"], "abbreviations": [], "capital_share": 1.0},
        "spacing": {"touching": {"a a": False}},
        "curly": False,
    }
    text = unpack(TextProcessor, pack(TextProcessor(TextSettings()), {}) | {"source": stored, "target": stored}, {})
    assert text.source_tokens("Word dog: A pre- \u200fdog") == ["WORD", "dog", ":", "A", "pre", "-", "\u200f", "dog"]
    line = "Note: Click Save. A dog."
    assert SentenceSplitter(text.source.casing).split(line) == [line]
    assert len(SentenceSplitter(replace(text.source.casing, revision=2)).split(line)) == 5


def test_copies_keep_their_case_in_a_script_without_case():
    source = ["The software runs.", "Open the software on Linux.", "Run init now."]
    text = learn(source, ["يعمل software الآن.", "افتح البرنامج على Linux.", "Linux جاهز.", "شغل init من هنا."])
    assert text.restore(["افتح", "software"], "Open the Software on it") == "افتح Software"
    assert text.restore(["init", "يعمل"], "The init runs") == "init يعمل"
    assert text.restore(["افتح", "Linux"], "Open the linux") == "افتح Linux"
