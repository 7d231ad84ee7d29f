"""The corpus here is model-written."""

import random
import unicodedata

import pytest

from fstmt.core.lines import read_lines
from fstmt.text import memo
from fstmt.text.processor import TextProcessor, TextSettings

PAIRS = [
    ("The dog runs, and the man's cat doesn't.", "Le chien court, et le chat de l'homme ne court pas."),
    ("A man likes the friendship of a dog!", "Un homme aime l'amitié d'un chien !"),
    ("Does the dog's owner know? I don't know.", "Le maître du chien sait-il ? Je ne sais pas."),
    ('The cat says "hello" to a man (in Paris).', "Le chat dit « bonjour » à un homme (à Paris)."),
    ("The price rose by 3.5% in a year.", "Le prix a monté de 3,5 % en l'espace d'une année."),
    ("A cat, a dog, etc. and the iPhone can't run.", "Un chat, un chien, etc. et l'iPhone ne courent pas."),
    ("The man in New York has a new dog.", "À New York, l'homme a un nouveau chien."),
    ("The new cat runs to NATO.", "Le nouveau chat court à l'OTAN."),
]
ENGLISH, FRENCH = map(list, zip(*PAIRS, strict=True))
GLOSSARY = {"the": "le", "dog": "chien", "cat": "chat", "runs": "court", "a": "un", "man": "homme", "likes": "aime"}


def learned(source, target, **settings):
    return TextProcessor.learn(source, target, TextSettings(**settings))[0]


@pytest.fixture(scope="module")
def text():
    return learned(ENGLISH, FRENCH)


def translate(text, line):
    return text.restore([GLOSSARY.get(token, token) for token in text.source_tokens(line)], line)


@pytest.mark.parametrize(("source", "target"), [(ENGLISH, FRENCH), (FRENCH, ENGLISH)])
def test_the_corpus_comes_back_as_typed(source, target):
    text = learned(source, target)
    for source_line, line in zip(source, target, strict=True):
        assert text.restore(text.target_tokens(line), source_line) == line
        assert text.restore(text.target_tokens(line), None) == line


def test_clitics_split_on_the_side_that_the_corpus_shows(text):
    assert text.source_tokens("The dog's man doesn't, O'Brien") == [
        "the",
        "dog",
        "'s",
        "man",
        "doesn",
        "'t",
        ",",
        "O'Brien",
    ]
    assert text.target_tokens("L'amitié d'aujourd'hui") == ["l'", "amitié", "d'", "aujourd'hui"]


@pytest.mark.parametrize(
    "variant",
    [
        "L’amitié d’un chien à Paris !",
        unicodedata.normalize("NFD", "L'amitié d'un chien à Paris !"),
        " L'amitié\td'un  chien\u00a0à\u3000Paris\u202f!\r",
        "L'ami\u00adtié d'un\u2028chien à \u200bParis!",
        "L'AMITIÉ D'UN CHIEN À PARIS !",
        "L'Amitié d'un Chien à Paris !",
        "l'amitié d'un chien à paris !",
    ],
)
def test_ways_of_typing_a_line_give_the_same_tokens(text, variant):
    assert text.target_tokens(variant) == ["l'", "amitié", "d'", "un", "chien", "à", "Paris", "!"]


def test_a_name_in_a_sentence_is_not_title_case():
    often = learned(ENGLISH * 3, FRENCH * 3)
    assert often.source_tokens("A man in New York") == ["a", "man", "in", "New", "York"]
    assert often.source_tokens("New Dog Runs") == ["new", "dog", "runs"]


def test_a_rare_capitalised_form_shares_the_usual_one_on_the_source_side_only(text):
    assert text.source_tokens("A man in New York") == ["a", "man", "in", "new", "York"]
    assert learned(FRENCH, ENGLISH).target_tokens("A man in New York") == ["a", "man", "in", "New", "York"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The dog runs! The cat runs.", "Le chien court ! Le chat court."),
        ("the dog runs. the cat runs", "le chien court. le chat court"),
        ("The dog, etc. runs", "Le chien, etc. court"),
        ("THE DOG LIKES www.x.org/a {name}", "LE CHIEN AIME www.x.org/a {name}"),
        ("NATO", "NATO"),
        ("(The dog)", "(Le chien)"),
        ('"The dog" likes "the cat".', '"Le chien" aime "le chat".'),
        ("The man likes “the dog”, ‘the cat’.", "Le homme aime “le chien”, ‘le chat’."),
        ("„The dog“ runs", "„Le chien“ court"),
        ("<b>The dog</b> likes {name}, the cat", "<b>Le chien</b> aime {name}, le chat"),
        ("The dog likes Zorg!", "Le chien aime Zorg !"),
        ("zorg runs 3.5%", "zorg court 3.5 %"),
        ("The dog😀 runs", "Le chien😀 court"),
        ("", ""),
    ],
)
def test_output_follows_the_target_corpus_and_the_source_line(text, line, expected):
    assert translate(text, line) == expected


COPIED = """
    Zorg zORG O’Brien rock'n'roll https://example.org/The/Dog?a=1&b=(2)#x www.example.org/wiki/A_(b) the.dog@example.org
    👩‍👩‍👧 🇫🇷👍🏽 ❤️ {name} {{the}} ${Dog} %s %(dog)s %1$d %.2f <br/> &apos; @dog #cat $HOME f(x) x[0] C++ C# --force
    -5 :-) /usr/bin file.tar.gz snake_case 12:30 1/2 北京欢迎你 สวัสดี नमस्ते مرحبا می‌خواهم Привет
    <s> </s> <unk> <eps> | ||| [] ((( _ } # \\
""".split()  # noqa: SIM905


@pytest.mark.parametrize("copied", COPIED)
def test_copied_text_comes_back_exactly(text, copied):
    assert translate(text, f"The dog likes {copied} runs") == f"Le chien aime {copied} court"


def test_punctuation_is_no_part_of_an_address(text):
    assert text.source_tokens("(http://x.org/a), b@x.org.") == ["(", "http://x.org/a", ")", ",", "b@x.org", "."]


def test_apostrophes_are_curly_if_the_corpus_or_the_line_has_them(text):
    tokens = ["l'", "homme", "court"]
    assert text.restore(tokens, "The man's run") == "L'homme court"
    assert text.restore(tokens, "The man’s run") == "L’homme court"
    assert learned(ENGLISH, [line.replace("'", "’") for line in FRENCH]).restore(tokens, "The man") == "L’homme court"


@pytest.mark.parametrize(
    "lines", [["狗在跑。", "猫说“你好”，然后走了。"], ["犬が走る。", "コーヒーを3杯飲む。"], ["หมาวิ่ง", "แมวกินปลา"]]
)
def test_scripts_without_spaces_are_cut_up_and_come_back_whole(lines):
    text = learned(ENGLISH[:2], lines)
    for line in lines:
        assert len(text.target_tokens(line)) > 3
        assert text.restore(text.target_tokens(line), "The dog runs.") == line
    assert learned(lines, ENGLISH[:2]).restore(["the", "dog", "runs"], lines[0]) == "The dog runs"


def test_words_that_the_corpus_marks_with_spaces_stay_whole():
    text = learned(ENGLISH[:2], ["犬 が 走る 。", "私 は 学生 です 。"])
    assert text.restore(text.target_tokens("学生 が 走る 。")) == "学生 が 走る 。"


def test_a_lower_cased_corpus_gives_lower_case():
    assert translate(learned(ENGLISH, [line.lower() for line in FRENCH]), "The dog runs.") == "le chien court."


def test_tokenized_text_is_left_alone():
    text = learned(ENGLISH, FRENCH, tokenized=True)
    assert text.source_tokens(" The\tdog’s a\u00a0b c\u3000d ") == ["The", "dog’s", "a\u00a0b", "c\u3000d"]
    assert text.restore(["le", "chien", "."], "The dog.") == "le chien ."
    assert text.spoken_tokens("DON'T") == ["DON'T"]


def test_speech_loses_case_and_punctuation_on_the_source_side_only(text):
    speech = learned(ENGLISH, FRENCH, speech=True)
    assert speech.source_tokens('"Well-known" Paris, I don’t!') == ["well", "known", "paris", "i", "don", "'t"]
    assert speech.restore(["le", "chien", "à", "Paris", "."], "THE DOG IN PARIS") == "Le chien à Paris."
    assert [speech.spoken_tokens(word) for word in ("DON'T", "PARIS", "'S", ".")] == [
        ["don", "'t"],
        ["paris"],
        ["'s"],
        [],
    ]
    assert [text.spoken_tokens(word) for word in ("DON'T", "PARIS", "The")] == [["don", "'t"], ["Paris"], ["the"]]


def test_no_visible_character_is_lost_and_no_token_has_a_space(text):
    pieces = [*"aZé9.,'’\"-_@:/%{}<>()#&;\\ \u0301字ก😀\u200d", "www.", "http://", "the", "'s"]
    generator = random.Random(0)
    for _ in range(3000):
        line = "".join(generator.choices(pieces, k=generator.randrange(12)))
        tokens = text.source_tokens(line)
        assert all(token.split() == [token] for token in tokens)
        expected = unicodedata.normalize("NFD", line).replace(" ", "").replace("’", "'").lower()
        restored = unicodedata.normalize("NFD", text.restore(tokens, line))
        assert restored.replace(" ", "").replace("’", "'").lower() == expected


def test_a_very_long_line_and_an_empty_corpus(text):
    assert translate(text, "The dog likes Zorg(x). " * 1000) == ("Le chien aime Zorg(x). " * 1000).strip()
    assert translate(learned([], []), "Zorg (x), y!") == "Zorg (x), y!"


def test_real_text_round_trips(shared):
    english, french, dev_english, dev_french = (
        list(read_lines(shared / f"multi30k/raw/{name}.gz")) for name in ("train.en", "train.fr", "dev.en", "dev.fr")
    )
    text = learned(english, french)
    pairs = list(zip(dev_english, dev_french, strict=True))
    same = sum(text.restore(text.target_tokens(line), source).split() == line.split() for source, line in pairs)
    assert same > 0.99 * len(pairs)


def test_a_line_reads_the_same_however_often_and_however_long(text):
    text.source_tokens("The dog runs!").clear()
    for times in 1, 1, 500:
        assert translate(text, " ".join(["The dog runs!"] * times)) == " ".join(["Le chien court !"] * times)


def test_remembered_words_are_forgotten_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(memo, "CACHED_WORDS", 3)
    asked = []
    upper = memo.memoise(lambda word: asked.append(word) or word.upper())
    assert "".join(map(upper, "abcabcda")) == "ABCABCDA"
    assert "".join(asked) == "abcda"
    assert upper(long := "x" * 1000) == upper(long) == long.upper() and asked[-2:] == [long, long]
