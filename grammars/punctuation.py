"""Plain punctuation for a model that was trained on it: straight quotes, hyphens, three dots, and no runs of marks."""

import pynini
from _common import table

PLACE, PHRASES = "source", True

PLAIN = {
    '"': ["“", "”", "„", "«", "»", "″", "``", "''", "` `"],
    "'": ["‘", "’", "‚", "‹", "›", "´", "`"],
    "-": ["–", "—", "―", "‐", "‑", "−", "--", "---"],
    "...": ["…", ". . .", "..", "...."],
    ",": ["，", "、"],
    ".": ["。", "．"],
    ":": ["："],
    ";": ["；"],
    "!": ["！"],
    "?": ["？"],
    "(": ["（"],
    ")": ["）"],
}

runs = (mark + pynini.cross(pynini.union(mark, " " + mark), "").plus for mark in "!?,")
grammar = pynini.union(table((odd, plain) for plain, odds in PLAIN.items() for odd in odds), *runs).optimize()
