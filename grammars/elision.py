"""French elision and contraction: "le arbre" becomes "l' arbre", and "de le" becomes "du"."""

import pynini
from _common import ANYTHING, LETTERS, WORD_END, WORD_START, one_of, with_capitals, words

PLACE = "target"

# Most words in h refuse elision, or are rare, so the beginnings that allow it are listed.
MUTE_H = words("""
    habi haleine harmoni hebdo hélic herb hérit héroï hésit heur hier hirondelle hist hiver homm honn hôp hori horl
    horr hôt huil huître humain humani humeur humid humour hydr hygi hymne hypo
""")
REFUSING = ["onze", "onzième", "oui", "ou", "et"]
ELIDED = [(word, word[:-1] + "'") for word in words("le la de je me te se ne que jusque lorsque puisque")]
CONTRACTED = [("de le", "du"), ("de les", "des"), ("à le", "au"), ("à les", "aux")]

beginnings = [*"aeiouàâéèêîïôœ", *MUTE_H]
word = one_of([*beginnings, *map(str.capitalize, beginnings)]) + LETTERS | one_of(["y", "yeux"])
vowel_word = pynini.difference(word.optimize(), one_of(REFUSING))
# Before an infinitive, le and les are pronouns, and stay: "de le faire".
INFINITIVES = words("faire voir dire prendre mettre savoir avoir être donner laisser trouver suivre aider")
no_infinitive = pynini.difference(LETTERS.copy().optimize(), one_of(INFINITIVES))


def before(rewrite: pynini.Fst, following: pynini.Fst) -> pynini.Fst:
    return pynini.cdrewrite(rewrite, WORD_START, " " + following + WORD_END, ANYTHING)


grammar = (
    before(with_capitals(ELIDED), vowel_word)
    @ before(with_capitals([("si", "s'")]), one_of(["il", "ils"]))
    @ before(with_capitals([("ce", "c'")]), one_of(["est", "était", "étaient"]))
    @ before(with_capitals(CONTRACTED), no_infinitive)
).optimize()
