"""Unknown and mistyped words in multi30k German to English."""

import random
from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

import sacrebleu

from benchmarks.measure import DATA, Row
from fstmt.core.lines import read_lines
from fstmt.pipeline.training import train
from fstmt.system.system import System

TASK = "multi30k de-en"
PEER = "copying unknown words"
TYPO_RATE = 0.1


def with_typos(lines: list[str], rate: float) -> list[str]:
    """A share of all tokens gets a letter dropped, added, replaced, or swapped with the next."""
    chance, sentences = random.Random(0), [line.split(" ") for line in lines]
    places = [(words, at) for words in sentences for at, word in enumerate(words) if word.isalpha() and len(word) > 1]
    for words, at in chance.sample(places, round(rate * sum(map(len, sentences)))):
        word = words[at]
        while words[at] == word:
            cut, letter = chance.randrange(len(word) - 1), chance.choice(ascii_lowercase)
            first, second = word[cut], word[cut + 1]
            slip = chance.choice([second, letter + first + second, letter + second, second + first])
            words[at] = word[:cut] + slip + word[cut + 2 :]
    return list(map(" ".join, sentences))


def trained(**unknown: bool) -> System:
    folder = DATA / "multi30k"
    files: dict[str, Any] = {"source": "train.de", "target": "train.en", "dev_source": "dev.de", "dev_target": "dev.en"}
    files = {key: folder / name for key, name in files.items()}
    return train("default", **files, tokenized=True, settings={"unknown": unknown}, threads=1)


def rows() -> Iterator[Row]:
    source, reference = (list(read_lines(DATA / f"multi30k/test.{side}")) for side in ("de", "en"))
    mistyped = with_typos(source, TYPO_RATE)

    def bleu(system: System, lines: list[str]) -> float:
        return sacrebleu.corpus_bleu(system.translate(lines, 1), [reference], tokenize="none", force=True).score

    def untranslated(system: System) -> int:
        return sum(
            word not in system.model.target_vocab for line in system.translate(source, 1) for word in line.split()
        )

    copying, default = trained(compounds=False, forms=False, transliteration=False), trained()
    correcting = trained(spelling=True)
    yield Row(TASK, "BLEU", bleu(default, source), PEER, bleu(copying, source))
    yield Row(TASK, "words left untranslated", untranslated(default), PEER, untranslated(copying))
    yield Row(TASK, "BLEU, with spelling correction", bleu(correcting, source))
    yield Row(f"{TASK}, 10% typos", "BLEU", bleu(default, mistyped), PEER, bleu(copying, mistyped))
    yield Row(f"{TASK}, 10% typos", "BLEU, with spelling correction", bleu(correcting, mistyped))
