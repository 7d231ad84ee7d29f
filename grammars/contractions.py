"""Spanish contractions, "de el" to "del" and "a el" to "al"; and y and o, which become e and u before their sound."""

import pynini
from _common import ANYTHING, WORD_END, WORD_START, one_of, with_capitals

PLACE = "target"

I_SOUND = one_of(["i", "í", "I", "Í"]) | one_of(["hi", "Hi"]) + one_of("bcdgjlmnprst")  # but "agua y hielo"
O_SOUND = one_of(["o", "ó", "O", "Ó", "ho", "Ho"])

grammar = (
    pynini.cdrewrite(with_capitals([("de el", "del"), ("a el", "al")]), WORD_START, WORD_END, ANYTHING)
    @ pynini.cdrewrite(pynini.cross("y", "e"), " ", " " + I_SOUND, ANYTHING)
    @ pynini.cdrewrite(pynini.cross("o", "u"), " ", " " + O_SOUND, ANYTHING)
).optimize()
