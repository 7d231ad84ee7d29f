"""Further corpora that a recipe names as domains, beside the main one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fstmt.cascade.corpus import Corpus, Domains
from fstmt.components.ngrams import NgramFeature
from fstmt.core.errors import FstmtError
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.parallel_text import ParallelText, read_text
from fstmt.text.factors import parse_factored_lines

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

    def append_domain(self, domain: DomainSettings, clean: CleanSettings) -> "DomainTexts":
        """These lines followed by those of a domain's files."""
        if domain.source:
            source, target, *_ = ParallelText(domain.source, [domain.target], encoding=domain.encoding).read_pairs()
            target, extra = clean.normalise_targets(target), []
        else:
            source, target, extra = [], [], clean.normalise_targets(read_text(domain.target, domain.encoding))
        sizes = [*self.sizes, (len(source), len(extra))]
        return DomainTexts(self.source + source, self.target + target, self.extra + extra, sizes)

    def parse_factors(self, names: Sequence[str]) -> "DomainTexts":
        """The texts with each line parsed into its words and their factors, which have these names."""
        sides = {"the source": self.source, "the target": self.target, "the monolingual text": self.extra}
        source, target, extra = (parse_factored_lines(enumerate(sides[side], 1), names, side) for side in sides)
        return DomainTexts(source, target, extra, self.sizes)


def add_domains(corpus: Corpus, names: list[str], texts: DomainTexts, dev: Sequence[Sequence[str]]) -> Corpus:
    """The corpus that was made from `texts`, with each sentence's domain. `dev` holds the dev references, if any."""
    numbers = np.arange(len(texts.sizes), dtype=np.int32)
    of_pair, of_extra = (np.repeat(numbers, column) for column in zip(*texts.sizes, strict=True))
    has_words = np.array([bool(corpus.text.target_tokens(line)) for line in texts.extra], np.bool_)
    references = corpus.target_vocab.encode(
        [corpus.text.target_tokens(line) for lines in dev for line in lines if line]
    )
    return corpus._replace(domains=Domains([MAIN, *names], of_pair, of_extra[has_words], references))
