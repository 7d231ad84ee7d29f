"""Removes filled pauses from speech, and repetitions of short common words: "I I think", "de de la"."""

from functools import partial

import pynini
from _common import table

PLACE, PHRASES = "source", True

FILLERS = {
    "en": "uh um uhm er erm ah eh hm hmm mm mhm",
    "es": "eh ehm em ah mm mmm hm hmm um uh",
    "fr": "euh heu hum hm hmm mm bah",
    "de": "äh ähm öh öhm hm hmm mm",
}
# No finite machine spots every repeated word. Speakers stall on these, and sentences seldom double them.
STALLED = {
    "en": "I i a an the and but or we they he she of for with my",
    "es": "yo el la los las un una de en y que pero con por para me se es",
    "fr": "je il elle on le la les un une de des et mais que pour dans",
    "de": "ich wir er ein eine und aber mit für von ist",
}


def cleaned(language: str) -> pynini.Fst:
    fillers = [form for word in FILLERS[language].split() for form in (word, word.capitalize())]
    filler = table((word, "") for word in fillers) + pynini.cross(" ,", "").ques
    again = pynini.cross(" ", "") + (pynini.cross(", ", "") | filler + pynini.cross(" ", "")).star
    repetitions = (word + (again + pynini.cross(word, "")).plus for word in STALLED[language].split())
    return pynini.union(filler, *repetitions).optimize()


grammar = {language: partial(cleaned, language) for language in FILLERS}
