"""Further corpora that a recipe names as domains, beside the main one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus, Domains
from fstmt.components.ngrams import NgramFeature
from fstmt.core.arrays import Longs
from fstmt.core.errors import FstmtError
from fstmt.formats.conllu import read_sentences
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.dev_selection import SentenceIndex

MAIN = "main"  # the domain of the text given to the command


@dataclass(frozen=True)
class DomainSettings:
    """The files of one domain."""

    target: str
    source: str = ""  # none for monolingual text
    encoding: str = "utf-8"


def check_domains(domains: Mapping[str, DomainSettings], ngrams: Mapping[str, NgramFeature]) -> None:
    """Refuse n-gram models that name a domain which is not there."""
    if MAIN in domains:
        raise FstmtError(f"a domain cannot be called {MAIN}, as the text given for training is")
    if unknown := {name for settings in ngrams.values() for name in settings.domains} - {MAIN, *domains}:
        raise FstmtError(f"there is no domain {min(unknown)}; there are {', '.join([MAIN, *domains])}")


class DomainTexts(NamedTuple):
    """The lines of all the domains, one after another."""

    source: list[str]
    target: list[str]
    extra: list[str]  # monolingual
    sizes: list[tuple[int, int]]  # each domain's pairs, and its monolingual lines

    @staticmethod
    def read(
        domains: Mapping[str, DomainSettings],
        clean: CleanSettings,
        source: list[str],
        target: list[str],
        extra: list[str],
    ) -> "DomainTexts":
        """The main domain's lines, which are given, followed by those of the domains' files."""
        parts = [(source, target, extra)]
        for each in domains.values():
            source, target = (
                list(read_sentences(path, each.encoding)) if path else [] for path in (each.source, each.target)
            )
            if each.source and len(source) != len(target):
                raise FstmtError(
                    f"{each.source} has {len(source):,} lines but {each.target} has {len(target):,}; they must match"
                )
            target = clean.targets(target)
            parts.append((source, target, []) if each.source else ([], [], target))
        source, target, extra = (list(chain.from_iterable(column)) for column in zip(*parts, strict=True))
        return DomainTexts(source, target, extra, [(len(pairs), len(lines)) for pairs, _, lines in parts])


def with_domains(corpus: Corpus, names: list[str], texts: DomainTexts, dev: Sequence[Sequence[str]]) -> Corpus:
    """The corpus that was made from `texts`, with each sentence's domain. `dev` holds any references."""
    numbers = np.arange(len(texts.sizes), dtype=np.int32)
    of_pair, of_extra = (np.repeat(numbers, column) for column in zip(*texts.sizes, strict=True))
    has_words = np.array([bool(corpus.text.target_tokens(line)) for line in texts.extra], np.bool_)
    references = corpus.target_vocab.encode(
        [corpus.text.target_tokens(line) for lines in dev for line in lines if line]
    )
    return corpus._replace(domains=Domains([MAIN, *names], of_pair, of_extra[has_words], references))


def hold_out_main(corpus: Corpus) -> tuple[Longs, Longs]:
    """Pairs to train on, and pairs of the main domain to tune on."""
    main = int(np.count_nonzero(corpus.domains.of_pair == 0)) if corpus.domains else corpus.source.size
    return SentenceIndex(corpus.source, corpus.source_vocab).hold_out(main)
