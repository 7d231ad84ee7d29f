"""What may be known about a corpus besides its words: their factors, and each sentence's domain."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fstmt.core.arrays import Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.text.factors import Factors

MAIN = "main"  # the domain of the text given to the command


class Usual(NamedTuple):
    """One factor of one side."""

    vocab: Vocab
    of_word: Ints  # each word's commonest value


class CorpusFactors(NamedTuple):
    sentences: list[Factors]  # of the source
    source: dict[str, Usual]
    target: dict[str, Usual]

    def take(self, pairs: Longs) -> "CorpusFactors":
        return self._replace(sentences=[self.sentences[pair] for pair in pairs.tolist()])


@dataclass(frozen=True)
class DomainSettings:
    target: str
    source: str = ""  # none for monolingual text
    encoding: str = "utf-8"


def with_files_from(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """A recipe's table, with its corpora, ARPA files and rules sought from the recipe's own folder."""
    for section, key in ("domains", "source"), ("domains", "target"), ("ngrams", "arpa"):
        for settings in table[section].values() if isinstance(table.get(section), dict) else ():
            if isinstance(settings, dict) and isinstance(settings.get(key), str) and settings[key]:
                settings[key] = str(folder / settings[key])
    if isinstance(hiero := table.get("hiero"), dict) and isinstance(hiero.get("grammar"), str) and hiero["grammar"]:
        hiero["grammar"] = str(folder / hiero["grammar"])
    return table


class Domains(NamedTuple):
    names: list[str]  # MAIN is the first, and its pairs come first
    of_pair: Ints
    of_extra: Ints  # for each monolingual sentence
    dev: Ragged  # the references, if there are any

    def take(self, pairs: Longs) -> "Domains":
        return self._replace(of_pair=self.of_pair[pairs])
