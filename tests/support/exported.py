"""Translating with exported machines, in pynini alone."""

import re

from fstmt.core.vocab import Vocab


def word_of(symbol):
    vocab = Vocab()
    return vocab.spellings[vocab.add_symbol(re.sub(r"&#(\d+);", lambda found: chr(int(found[1])), symbol))]


def compose_in_pynini(machines, lattice):
    pynini = machines.pynini
    parts = dict(machines.components())
    for stage, reads in ("units", "tuples"), ("spell-out", "words"):
        lattice = (lattice @ parts[stage]).project("output")
        for scorer in (each for each in machines.scorers if each.reads == reads):
            lattice = (lattice @ parts[f"{scorer.name}.labels"] @ parts[f"{scorer.name}.model"]).project("input")
    path = pynini.shortestpath(lattice).paths()
    return [word_of(lattice.output_symbols().find(label)) for label in path.olabels() if label], float(path.weight())
