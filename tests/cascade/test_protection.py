import pickle
import random
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import polib
import pytest
from runs import as_run

import fstmt
from fstmt.cascade.results import Options
from fstmt.system.documents import translate_document
from fstmt.text.messages import Message
from fstmt.text.placeholders import Code, Kind
from fstmt.text.verbatim import Literal, Sentence

# A corpus that teaches bad habits: it drops, invents and changes codes and numbers, and swaps two %s.
CARELESS = [
    *[("the %s dog", "el perro"), ("a cat", "un gato %d"), ("a bird", "un pájaro 7"), ("8 cats", "9 gatos")] * 4,
    *[("3 dogs", "tres perros"), ("3 cats", "tres gatos"), ("3 birds", "tres pájaros")] * 4,
    *[("2.5 dogs", "2,5 perros"), ("2.5 cats", "2,5 gatos"), ("five dogs", "5 perros"), ("five cats", "5 gatos")] * 4,
    *[("the dog", "el perro"), ("the cat", "el gato"), ("the bird", "el pájaro"), ("a dog", "un perro")] * 2,
    *[("%s sees %d", "%d ve %s"), ("%d dogs", "%d perros"), ("%s runs", "%s corre"), ("it costs", "cuesta")] * 4,
]


def train(recipe="default", **settings):
    return fstmt.train(recipe, pairs=CARELESS, settings={"tune.iterations": 0, **settings}, threads=1)


@pytest.fixture(scope="module")
def careless():
    return train()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The <b>black</b> dog sleeps.", "El perro <b>negro</b> duerme."),
        ("The <b>black</b> <i>dog</i> sleeps.", "El <i>perro</i> <b>negro</b> duerme."),
        ('<a title="a > dog">The <b>black</b> dog</a> sleeps.', '<a title="a > dog">El perro <b>negro</b></a> duerme.'),
        ("The black <b>dog sleeps. The cat</b> sleeps.", "El <b>perro negro duerme. El gato</b> duerme."),
        ("<p>The black dog<br/>sleeps <img src='a'/>.</p>", "<p>El perro negro<br/>duerme<img src='a'/>.</p>"),
        ("THE BLACK DOG SLEEPS IN /home/dog.", "EL PERRO NEGRO DUERME EN /home/dog."),
        ("  I have %(count)d books.\n", "  Tengo %(count)d libros.\n"),
        ("\tThe dog\tThe cat   The house ", "\tEl perro\tEl gato   La casa "),
        ("1️⃣ The dog sleeps.", "1️⃣ El perro duerme."),
        (
            "{n, plural, one {I have a dog} other {I have # books}}",
            "{n, plural, one {Tengo un perro} other {Tengo # libros}}",
        ),
        ("The dog%s sleeps.", "El perro%s duerme."),
        ("The dog sleeps.{end}", "El perro duerme.{end}"),
        ("I have <b>%d</b>/<i>%d</i> books.", "Tengo <b>%d</b>/<i>%d</i> libros."),
        ("I have £<b>3</b>.", "Tengo £<b>3</b>."),
        ("<b>%s</b>sleeps.", "<b>%s</b>duerme."),
        ("The **black** dog sleeps.", "El perro **negro** duerme."),
        (
            "The [black](https://example.org/a_(b)) *dog* sleeps.",
            "El *perro* [negro](https://example.org/a_(b)) duerme.",
        ),
        ("**The *black* dog** sleeps.", "**El perro *negro*** duerme."),
        ("The [b]black[/b] dog sleeps.", "El perro [b]negro[/b] duerme."),
        ("%H:%M:%S", "%H:%M:%S"),
        ("<b></b>", "<b></b>"),
    ],
)
def test_lines(demo_system, line, expected):
    assert demo_system.translate(line) == expected


def test_no_translation_drops_or_invents_a_code_or_a_number(careless):
    def find(text):
        return re.findall(r"%\w|\d+", text)

    lines = ["the %s dog", "a cat", "a bird", "8 cats", "%s sees %d", "%s sees %d dogs 8"]
    for line, results in zip(lines, careless.nbest(lines, 20), strict=True):
        assert all(Counter(find(each.text)) == Counter(find(line)) for each in results)
        assert all(re.findall(r"%\w", each.text) == re.findall(r"%\w", line) for each in results)
    unprotected = careless.with_protection(False).translate(lines[:5])
    assert all(find(text) != find(line) for line, text in zip(lines, unprotected, strict=False))


def test_no_word_order_swaps_positional_placeholders():
    system = train(**{"reorder.method": "window", "reorder.window": 4}).with_search(1000, 1000)

    def list_orders(line):
        paths = system.lattice(line).nbest(1000)
        return {"".join(word for word in path.words if word[0] in "%{") for path in paths}

    assert list_orders("%u dog %x") == {"%u%x"}
    assert list_orders("{a} dog {b}") == {"{a}{b}", "{b}{a}"}


@pytest.mark.parametrize("marks", ["()", "[]", '""', "“”"])
def test_no_word_order_takes_a_word_across_a_bracket_or_a_quotation_mark(marks):
    system = train(**{"reorder.method": "window", "reorder.window": 6}).with_search(1000, 1000)
    line, expected = f"x {marks[0]}y z{marks[1]}", {f"{marks[0]}{inside}{marks[1]}" for inside in ("yz", "zy")}

    def list_orders(system):
        return {"".join(path.words) for path in system.lattice(line).nbest(1000)}

    orders = list_orders(system.with_protection(False))
    allowed = orders & {order for held in expected for order in (f"x{held}", f"{held}x")}
    assert list_orders(system) == allowed
    assert 2 < len(allowed) < len(orders)


def test_no_bracket_is_dropped_or_invented():
    pairs = [*CARELESS, *[("a fish", "un pez (vivo"), ("(a cow)", "(una vaca")] * 4]
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    lines = ["a fish", "(a cow)"]
    assert [text.count("(") - text.count(")") for text in system.with_protection(False).translate(lines)] == [1, 1]
    assert [re.findall("[()]", text) for text in system.translate(lines)] == [[], ["(", ")"]]


def test_brackets_whose_words_give_nothing_go_too(demo_system):
    restore, tokens = demo_system.model.text.restore, ["el", "perro", "(", ")", "corre", "."]
    assert restore(tokens, "The dog(s) runs.") == "El perro corre."
    assert "()" in restore(tokens, "The dog () runs.")


def test_a_number_that_may_be_a_label_stays_in_digits():
    pairs = [*CARELESS, *[("with 3 dogs", "con tres perros"), ("the room", "la sala")] * 4]
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    assert system.translate(["the room 3 with", "with 3 cats"]) == ["la sala 3 con", "con tres gatos"]


def test_an_operator_that_was_typed_between_spaces_stays_so():
    pairs = [*CARELESS, *[("H&M", "H&M"), ("dog/cat", "perro/gato")] * 4]
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    lines = ["the dog & the cat", "dog / cat", "dog/cat", "H&M"]
    assert system.translate(lines) == ["el perro & el gato", "perro / gato", "perro/gato", "H&M"]


def test_a_hash_that_was_typed_before_a_space_stays_so():
    pairs = [*CARELESS, *[("#dog", "#perro"), ("#cat", "#gato")] * 4]
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    assert system.translate("# the dog") == "# el perro"


def test_an_accelerator_before_a_placeholder_is_no_word():
    pairs = [*CARELESS, *[("the dog & the cat", "el perro y el gato")] * 4]
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    assert system.translate(["the dog &%s", "&{name} the cat"]) == ["el perro &%s", "&{name} el gato"]


def test_no_space_parts_a_literal_from_a_full_width_mark():
    sentence = Sentence.of("Open a.txt, then", [Literal(5, 10, False)], {}, False)
    assert sentence.unmask("打开 {0} ，再") == "打开 a.txt，再"


def test_a_grammars_rare_number_is_ordered_as_a_common_one(tmp_path):
    pytest.importorskip("pynini")
    chance = random.Random(0)
    nouns = [("dogs", "perros"), ("cats", "gatos"), ("birds", "pájaros")]
    pairs = [(f"2 {noun} run", f"2 {translation} corren") for noun, translation in nouns * 20]
    for _ in range(200):  # rare words are adjectives
        (noun, translation), adjective = chance.choice(nouns), "".join(chance.choices("aeiklmnop", k=6))
        pairs.append((f"{adjective} {noun} run", f"{translation} {adjective}os corren"))
    system = fstmt.train("default", pairs=pairs, settings={"tune.iterations": 0}, threads=1)
    (tmp_path / "a.tsv").write_text("twenty\tveinte\n")
    systems = (
        system.with_grammar(tmp_path / "a.tsv", place="units", hard=True, numbers=each) for each in (True, False)
    )
    assert [each.translate("twenty dogs run") for each in systems] == ["veinte perros corren", "perros veinte corren"]


def test_numbers_follow_the_corpus_only_where_that_is_safe(careless):
    lines = ["3 dogs", "2.5 dogs", "five dogs", "it costs £3", "3 100 dogs", "3) dogs", "3"]
    expected = ["tres perros", "2,5 perros", "5 perros", "cuesta £3", "3 100 perros", "3) perros", "3"]
    assert careless.translate(lines) == expected


def test_the_user_may_translate_what_is_protected(careless):
    system = careless.with_glossary([("example.org", "example.es"), ("£3", "3 libras")])
    assert system.translate(["it costs £3", "the dog example.org"]) == ["cuesta 3 libras", "el perro example.es"]


def test_a_terms_placeholder_is_not_mistaken_for_another(demo_system):
    system = demo_system.with_glossary(
        {"{0} dog": "can {0}", "red a@b.org": "rojo a@b.org", "%(n)s cat": "minino %(n)s"}
    )
    assert "minino %(n)s " in system.translate("The %(n)s cat sleeps.")
    lines = ["The {0} dog sees {name}.", "{name} sees the {0} dog and {0}.", "The red a@b.org sees a@b.org."]
    texts = system.translate(lines)
    assert "can {0}" in texts[0]
    find = re.compile(r"\{\w+\}|a@b.org").findall
    assert [sorted(find(text)) for text in texts] == [sorted(find(line)) for line in lines]


def test_a_term_does_not_carry_a_positional_placeholder_past_another():
    system = train(**{"reorder.method": "window", "reorder.window": 4}).with_search(1000, 1000)
    system = system.with_glossary({"%s dog": "can %s", "%d cat": "minino %d", "%u of %x": "%u entre %x"})
    for line in "%s dog %d", "%s dog %d cat":
        assert {"".join(re.findall(r"%\w", each.text)) for each in system.nbest(line, 50)} == {"%s%d"}
    assert system.translate(["%s dog", "%u of %x"]) == ["can %s", "%u entre %x"]


def test_a_grammar_may_localise_numbers(demo_system, tmp_path):
    pytest.importorskip("pynini")
    (tmp_path / "marks.tsv").write_text("2.50\t2,50\n")
    for hard in (True, False):
        system = demo_system.with_grammar(tmp_path / "marks.tsv", place="units", hard=hard)
        assert "2,50" in system.translate("I have $2.50.")


def test_exact_search_has_the_same_units(careless):
    pytest.importorskip("pynini")
    lines = ["the %s dog", "a bird", "8 cats", "<b>3</b> dogs {a b}"]
    assert careless.with_exact_search().translate(lines) == careless.with_search(50, 1000).translate(lines)


@pytest.mark.parametrize(("recipe", "settings"), [("hiero", {}), ("phrase", {}), ("default", {"text.tokenized": True})])
def test_other_models(recipe, settings):
    system = train(recipe, **settings)
    assert system.model.text.protects == (not settings)
    texts = system.with_protection().translate(["the %s dog", "a bird", "8 cats", "the <b>dog</b> {{ a }}"])
    assert [sorted(re.findall(r"%\w|\d|<b>perro</b>|{{ a }}", text)) for text in texts] == [
        ["%s"], [], ["8"], ["<b>perro</b>", "{{ a }}"]
    ]  # fmt: skip


def test_a_memory_keeps_the_layout_and_gets_the_tags(demo_system):
    system = demo_system.with_memory(
        [("The black dog sleeps.", "Duerme el perro negro."), ("<b>A</b> dog", "<b>Can</b>")]
    )
    lines = ["  The black dog sleeps.\n", "The <b>black</b> dog sleeps.", "<b>A</b> dog", "The black\ndog sleeps."]
    *found, broken = system.translate(lines)
    assert found == ["  Duerme el perro negro.\n", "Duerme el perro <b>negro</b>.", "<b>Can</b>"]
    assert broken.count("\n") == 1


def test_links_and_confidences_count_the_words_with_their_tags(demo_system):
    line = ' The <a href="x">black</a> dog\tsleeps'
    result = demo_system.run(line, Options(alignments=True, confidences=True))
    source, target = result.source.split(), result.text.split()
    assert (result.source, len(result.confidences)) == (line, len(target))
    assert [(source[i], target[j]) for i, j in result.links][1:3] == [
        ('href="x">black</a>', 'href="x">negro</a>'),
        ("dog", "perro"),
    ]


def make_line(chance, words, depth=0):
    parts = []
    for _ in range(chance.randint(1, 4)):
        if depth < 3 and chance.random() < 0.3:
            name = chance.choice("biu")
            parts.append(f"<{name}>{make_line(chance, words, depth + 1)}</{name}>")
        else:
            parts.append(chance.choice(words))
    return " ".join(parts)


@pytest.mark.parametrize("mbr", [False, True])
def test_every_code_survives_in_every_alternative(demo_system, mbr):
    chance = random.Random(0)
    ordered, named = ["%s", "%5.2f", "{}"], ["%(n)s", "{{ a }}", "/a/dog", "£3", "<img/>", "<br/>", "\t"]
    words = [*ordered, *named, *["the", "black", "dog", "red house", "sleeps.", "The cat", "is", "of,"] * 3]
    lines = [make_line(chance, words) for _ in range(150)]
    find = re.compile("|".join(map(re.escape, [*ordered, *named])) + r"|</?\w>").findall
    system = demo_system.with_mbr() if mbr else demo_system
    for line, results in zip(lines, system.nbest(lines, 3, alignments=True, confidences=True, threads=1), strict=True):
        for result in results:
            assert Counter(find(result.text)) == Counter(find(line))
            assert [code for code in find(result.text) if code in ordered] == [c for c in find(line) if c in ordered]
            ElementTree.fromstring(f"<line>{result.text}</line>")
            assert (result.source, len(result.confidences)) == (line, len(result.text.split()))


def test_tags_cost_no_fluency(demo_system):
    chance = random.Random(1)
    lines = [make_line(chance, ["the", "black", "dog", "red house", "sleeps.", "The cat", "is"]) for _ in range(100)]

    def strip(texts):
        return [re.sub("<.*?>", "", text) for text in texts]

    assert strip(demo_system.translate(lines)) == demo_system.translate(strip(lines))


def test_a_tag_that_holds_a_positional_placeholder_keeps_its_turn(demo_system):
    text = demo_system.translate('The <a href="%s">black</a> <i id="%d">dog</i> sleeps.')
    assert re.findall(r"%\w", text) == ["%s", "%d"]


def test_a_documents_own_codes_are_told_from_its_text(demo_system):
    opening, closing = Code("<b>", Kind.OPENING, "b"), Code("</b>", Kind.CLOSING, "b")
    message = ["The ", opening, "black", closing, " <b>dog</b> sleeps. \U000f0000"]
    line = Message.of(message)
    pieces = line.read_translation(demo_system.translate([line])[0])
    assert pieces[:4] == ["El <b>perro</b> ", opening, "negro", closing]
    assert pickle.loads(pickle.dumps(Message.of(message))).codes == Message.of(message).codes


def test_xliff_codes(demo_system, tmp_path):
    sources = [
        "The <g id='1'>black</g> dog sleeps.<x id='2'/>",
        "The <bpt id='1'>&lt;b></bpt>black<ept id='1'>&lt;/b></ept> dog sleeps.",
        "The <x id='START_BOLD_TEXT'/>black<x id='CLOSE_BOLD_TEXT'/> dog sleeps.",
        "The <ph id='1'>&lt;b></ph>black<ph id='2'>&lt;/b></ph> dog sleeps.",
    ]
    units = "".join(f"<trans-unit><source>{source}</source></trans-unit>" for source in sources)
    (tmp_path / "a.xlf").write_text(f"<xliff><file><body>{units}</body></file></xliff>")
    text = translate_document(tmp_path / "a.xlf", as_run(demo_system.translate)).data.decode()
    expected = [re.sub("The (.*)black(.*) dog sleeps", r"El perro \1negro\2 duerme", source) for source in sources]
    assert re.findall("<target [^>]*>(.*?)</target>", text) == expected


def test_po_entries_are_escaped_as_their_flags_say(demo_system, tmp_path):
    entries = {
        "I have % d books and %<PRIu64> dogs.": "c-format",
        "The cat sleeps.": "c-format",
        "The house is {0}.": "java-format",
        "%(name)s has {{ and %(the dog)s.\n": "python-format",
    }
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    catalogue.extend(polib.POEntry(msgid=text, flags=[flag]) for text, flag in entries.items())
    catalogue.save(tmp_path / "a.po")
    system = demo_system.with_glossary([("cat", "gato al 100%"), ("house", "casa d'oro")])
    data = translate_document(tmp_path / "a.po", as_run(system.translate)).data
    first, second, third, _ = (entry.msgstr for entry in polib.pofile(data.decode()))
    assert first == "Tengo % d libros y %<PRIu64> perros."
    assert "100%% " in second and "d''oro" in third
    if shutil.which("msgfmt"):
        subprocess.run(
            ["msgfmt", "--check-format", "--use-fuzzy", "-o", tmp_path / "a.mo", "-"], input=data, check=True
        )


def test_the_switch(cli, demo_model, demo_system, tmp_path):
    line = "  The dog sleeps.\n"
    assert cli("translate", demo_model, "--no-protect", stdin=line).stdout == "El perro duerme.\n"
    demo_system.with_protection(False).save(tmp_path / "model")
    assert fstmt.load(tmp_path / "model").translate(line) == "El perro duerme."
