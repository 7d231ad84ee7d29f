"""The parallel text that components are trained on, as ids."""

from typing import NamedTuple

from fstmt.core.arrays import Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.text.factors import Factors
from fstmt.text.processor import TextProcessor


class FactorValues(NamedTuple):
    """One factor of one side, such as the source's tags."""

    vocab: Vocab
    of_word: Ints  # each word's commonest value


class CorpusFactors(NamedTuple):
    """The factors of a corpus, by name."""

    sentences: list[Factors]  # of the source
    source: dict[str, FactorValues]
    target: dict[str, FactorValues]
    translations: list[Factors] = []  # noqa: RUF012  # those of each target sentence, if a recipe reads its trees

    def take(self, pairs: Longs) -> "CorpusFactors":
        source, target = ([side[at] for at in pairs.tolist() if side] for side in (self.sentences, self.translations))
        return self._replace(sentences=source, translations=target)


class Domains(NamedTuple):
    """Which domain each sentence of a corpus is from. The main domain is number 0, and its pairs come first."""

    names: list[str]
    of_pair: Ints
    of_extra: Ints  # for each monolingual sentence
    dev: Ragged  # the references, if there are any

    def take(self, pairs: Longs) -> "Domains":
        return self._replace(of_pair=self.of_pair[pairs])


class Corpus(NamedTuple):
    """Tokenised sentence pairs, with the text processing and the vocabularies that were learned from them."""

    text: TextProcessor
    source_vocab: Vocab
    target_vocab: Vocab
    source: Ragged
    target: Ragged
    extra_target: Ragged  # monolingual text
    factors: CorpusFactors | None = None
    domains: Domains | None = None

    @property
    def all_target(self) -> Ragged:
        """The target side, followed by the monolingual text."""
        return Ragged.concatenate([self.target, self.extra_target]) if self.extra_target.size else self.target

    def take(self, pairs: Longs) -> "Corpus":
        """The pairs at these indices, with all the monolingual text."""
        parts = {name: getattr(self, name) for name in ("source", "target", "factors", "domains")}
        return self._replace(**{name: part.take(pairs) for name, part in parts.items() if part is not None})
