"""Placeholders, addresses and markup come through untouched, and the parts of a tag stay together and in order."""

import pynini
from _common import DIGIT, LETTERS, one_of
from pynini.lib import byte

PLACE, PHRASES, HARD = "units", True, True

NAME = (byte.ALNUM | one_of("_-.:")).plus
GAP = pynini.accep(" ").ques  # the tokeniser may have cut here

address = one_of(["http://", "https://", "ftp://", "www.", "mailto:"]) + LETTERS
mailbox = (byte.ALNUM | one_of("._+-")).plus + "@" + NAME + "." + byte.ALPHA.plus
braces = pynini.accep("$").ques + pynini.union(
    "{" + GAP + NAME.ques + GAP + "}", "{" + GAP + "{" + GAP + NAME + GAP + "}" + GAP + "}"
)
percent = "%" + ("(" + NAME + ")" | DIGIT.plus + "$").ques + (DIGIT | ".").star + one_of("sdifux")
entity = "&" + pynini.accep("#").ques + byte.ALNUM.plus + ";"


def quoted(mark: str) -> pynini.Fst:
    return mark + pynini.difference(byte.BYTE, one_of([mark, "<", ">"])).star + mark


attribute = " " + NAME + GAP + "=" + GAP + (quoted('"') | quoted("'") | NAME)
tag = "<" + GAP + ("/" + GAP).ques + byte.ALPHA + NAME.ques + attribute.star + GAP + ("/" + GAP).ques + ">"

grammar = pynini.union(address, mailbox, braces, percent, entity, tag).optimize()
