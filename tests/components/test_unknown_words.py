import random

import pytest

import fstmt
from fstmt.cascade.source import prepare_source

CYRILLIC = str.maketrans("abdegiklmnoprstuvz", "абдегиклмнопрстувз")


def made_up(chance, syllables):
    return "".join(chance.choice("bdgklmnprstvz") + chance.choice("aeiou") for _ in range(syllables))


CHANCE = random.Random(0)
NOUNS = {made_up(CHANCE, 3): made_up(CHANCE, 2).upper() for _ in range(120)}
FIRST, SECOND, *OTHERS = NOUNS


def corpus():
    """Some nouns also have a plural in -n, or start a compound with -s-; FIRST and SECOND do neither."""
    pairs = [(f"{verb} {noun} .", f"{verb.upper()} {NOUNS[noun]} .") for noun in NOUNS for verb in ("see", "eat")]
    pairs += [(noun, NOUNS[noun]) for noun in NOUNS]
    pairs += [(f"see {noun}n .", f"SEE {NOUNS[noun]} .") for noun in OTHERS[:40]]
    pairs += [(f"{a}s{b}", f"{NOUNS[a]} {NOUNS[b]}") for a, b in zip(OTHERS[:40], OTHERS[40:], strict=False)]
    return pairs


def trained(**unknown):
    return fstmt.train("monotone", pairs=corpus(), tokenized=True, settings={"unknown": unknown}, threads=1)


@pytest.fixture(scope="module")
def system():
    return trained()


def test_compounds_and_forms_are_translated(system):
    both = f"{NOUNS[FIRST]} {NOUNS[SECOND]}"
    lines = [f"see {FIRST}s{SECOND} .", f"{FIRST}-{SECOND}", "", f"eat {FIRST}n {FIRST}s{SECOND}n ."]
    assert system.translate(lines) == [f"SEE {both} .", both, "", f"EAT {NOUNS[FIRST]} {both} ."]
    assert system.translate([(f"see {FIRST}n .", -1.0), ("eat .", -30.0)]) == f"SEE {NOUNS[FIRST]} ."


@pytest.mark.parametrize("spelling", [False, True])
def test_what_is_rightly_copied_stays_in_place(spelling):
    system = trained(spelling=spelling)
    names = [f"{FIRST}s{SECOND}".capitalize(), FIRST.capitalize(), f"{FIRST}2", f"www.{FIRST}.com", f"{FIRST}@{SECOND}"]
    for word in [*names, "3,5", "😀", "Москва", "東京", "qwxyq", "<unk>", FIRST * 50]:
        assert system.translate(f"see {word} .") == f"SEE {word} ."


def test_each_kind_is_a_setting(system):
    typos = [FIRST[1:], FIRST[0] + "x" + FIRST[1:], FIRST[1] + FIRST[0] + FIRST[2:], "x" + FIRST[1:]]
    assert system.translate(typos) == typos
    assert trained(spelling=True).translate(typos) == [NOUNS[FIRST]] * 4
    assert trained(capitalised=True).translate(f"{FIRST}s{SECOND}".capitalize()) == f"{NOUNS[FIRST]} {NOUNS[SECOND]}"
    words = [f"{FIRST}s{SECOND}", f"{FIRST}n"]
    assert trained(compounds=False, forms=False).translate(words) == words


def test_copying_is_among_the_alternatives(system):
    assert f"{FIRST}n" in [each.text for each in system.nbest(f"{FIRST}n", 20)]


def russian(spell):
    chance = random.Random(1)
    names = [made_up(chance, chance.randint(2, 4)).capitalize() for _ in range(300)]
    words = {made_up(chance, 3): made_up(chance, 3).translate(CYRILLIC) for _ in range(600)}
    table = words | {name: spell(name) for name in names}
    pairs = [
        (f"{verb} {word}", f"{ours} {table[word]}")
        for word in table
        for verb, ours in (("see", "вижу"), ("hear", "слышу"))
    ]
    return fstmt.train("monotone", pairs=pairs + list(table.items()), tokenized=True, threads=1)


def test_transliteration_is_learned_from_the_corpus(tmp_path):
    russian(lambda name: name.lower().translate(CYRILLIC).capitalize()).save(tmp_path / "model")
    lines = ["see Zadomiru", "hear Kabulete", "see 東京", "see R2D2", "see Wyx"]
    expected = ["вижу Задомиру", "слышу Кабулете", "вижу 東京", "вижу R2D2", "вижу Wyx"]
    system = fstmt.load(tmp_path / "model")
    assert system.translate(lines) == expected
    assert system.translate(["see-hear", *lines])[1:] == expected  # beside a guess that is no transliteration


def test_names_are_copied_where_the_corpus_copies_them():
    assert russian(lambda name: name).translate("see Zadomiru") == "вижу Zadomiru"


def test_a_word_that_is_known_only_with_a_capital_is_translated():
    system = fstmt.train("monotone", pairs=[*corpus(), *[("Never", "NIE")] * 3], tokenized=True, threads=1)
    assert system.translate("never") == "NIE"


def test_a_word_with_no_faithful_translation_is_no_guess():
    """Reordering may keep only the path through a guess, and the line would then have no translation."""
    pairs = [*corpus(), *[("zamiko", "(ZAMU)")] * 5]
    system = fstmt.train("monotone", pairs=pairs, settings={"units.droppable_share": 0}, threads=1)
    assert "zamiko" in prepare_source(system.with_protection(False).model, ["see zamikon ."]).batch.get_words()
    assert "zamiko" not in prepare_source(system.model, ["see zamikon ."]).batch.get_words()
