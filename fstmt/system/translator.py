"""A trained system: load, save, translate."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from fstmt.core import storage
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import open_workers
from fstmt.core.pickling import PicklableWithoutCaches
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.grammar.grammar import Grammar
from fstmt.search.decoder import MAX_EXPANSIONS
from fstmt.system.answers.outputs import Answer, Request, SecondPass, Translation, check_list_size, wide_search
from fstmt.system.custom.cascade import numbered_like, warn_about, with_exact_matches, with_grammar
from fstmt.system.custom.constrained import constrained_search, problems_in
from fstmt.system.input_types import check_text
from fstmt.system.inputs import Batch, Block, Translatable, blocks_of, is_single, tokenise
from fstmt.system.model import Model, check_weight, memory_key
from fstmt.system.non_blank import has_word, may_be_silent, require_word
from fstmt.system.pieces import some_of
from fstmt.system.results import Results
from fstmt.system.source import prepare

if TYPE_CHECKING:
    from fstmt.system.custom.customise import Pairs
    from fstmt.system.explain.explanation import Explanation
    from fstmt.system.export.machines import Backoff, Machines

log = logging.getLogger(__name__)


def load(path: str | Path) -> "System":
    """Open a model folder. Its arrays are memory-mapped, and shared by all threads."""
    return System(storage.load(Model, Path(path)))


class System(PicklableWithoutCaches):
    """Each `with_` method gives a changed copy. Any number of threads may use a system at once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.second_pass = SecondPass()
        self.exact_states: int | None = None  # the budget, if pynini searches in the decoder's place
        self._warned = False

    def save(self, path: str | Path) -> None:
        storage.save(self.model, Path(path))

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.model.weights)

    @property
    def languages(self) -> tuple[str, str]:
        """The tags of the source and the target language, blank where training was not told them."""
        return self.model.languages

    def with_weights(self, weights: Mapping[str, float]) -> "System":
        """A system like this one, with some of its weights changed."""
        if strangers := weights.keys() - self.model.weights.keys():
            raise FstmtError(f"there is no feature {min(strangers)}; there are {', '.join(self.model.weights)}")
        for name, weight in weights.items():
            check_weight(weight, f"the weight of {name}")
        return self._but(weights=self.model.weights | dict(weights))

    def with_search(self, beam: float | None = None, expansions: int | None = None) -> "System":
        """A system like this one that searches more widely, or more narrowly and faster."""
        if beam is not None and not beam > 0:
            raise FstmtError(f"the beam must be above 0, not {beam}")
        if expansions is not None and not (isinstance(expansions, Integral) and 1 <= expansions <= MAX_EXPANSIONS):
            raise FstmtError(f"expansions must be a whole number from 1 to {MAX_EXPANSIONS:,}, not {expansions}")
        old = self.model.search
        return self._but(search=replace(old, beam=beam or old.beam, expansions=expansions or old.expansions))

    def with_exact_search(self, max_states: int | None = None) -> "System":
        """A system that composes and searches with pynini: no beam, but an error past `max_states`."""
        from fstmt.system.exact import MAX_STATES

        system = self._but()
        system.exact_states = max_states or MAX_STATES
        return system

    def with_mbr(self, nbest: int | None = None) -> "System":
        """A system that searches widely, then picks by minimum Bayes risk from the lattice or the `nbest` list."""
        if nbest is not None:
            check_list_size(nbest)
        return self._with_second_pass(self.second_pass._replace(mbr=True, mbr_nbest=nbest))

    def with_rescoring(self, model: Any, weight: float | None = None, encoding: str = "utf-8") -> "System":
        """A system that searches widely, then rescores with an ARPA file, a binary OpenFst file or a pynini FST."""
        from fstmt.system.answers.rescoring import rescoring_for

        earlier = self.second_pass.rescorings
        added = rescoring_for(self.model, model, weight, encoding, len(earlier))
        return self._with_second_pass(self.second_pass._replace(rescorings=(*earlier, added)))

    def with_grammar(self, grammar: Any, first: bool = False, **options: Any) -> "System":
        """A system with a further grammar: a bundled name, a file, a pynini FST or a Grammar. See `Grammar.of`."""
        model = with_grammar(self.model, Grammar.of(grammar, **options), first)
        return self._but(grammars=model.grammars, weights=model.weights)

    def __matmul__(self, grammar: Any) -> "System":
        return self.with_grammar(grammar, place="target")

    def __rmatmul__(self, grammar: Any) -> "System":
        return self.with_grammar(grammar, first=True, place="source")

    def __or__(self, grammar: Any) -> "System":
        return self.with_grammar(grammar, place="units")

    def with_glossary(
        self, terms: "Pairs" = (), forbidden: Iterable[str] = (), encoding: str = UNSTATED_ENCODING
    ) -> "System":
        """A system that must use these translations of terms, and never writes the forbidden ones."""
        from fstmt.system.custom.customise import glossary_from

        newer, older = glossary_from(terms, forbidden, encoding, self.languages), self.model.glossary
        return self._but(glossary=older.updated(newer) if older else newer)

    def with_memory(self, pairs: "Pairs", encoding: str = UNSTATED_ENCODING) -> "System":
        """A system that gives these translations for exactly these sentences. Later ones correct earlier ones."""
        from fstmt.system.custom.customise import pairs_from

        found = pairs_from(pairs, encoding, self.languages)
        added = {memory_key(source): " ".join(target.splitlines()) for source, target in found}
        added.pop("", None)
        return self._but(exact_matches=self.model.exact_matches | added)

    def complete(self, source: str, prefix: str) -> str:
        """The best translation that begins with `prefix`, whether or not the model could have written that."""
        from fstmt.system.custom.completion import BEAM, EXPANSIONS, completed

        check_text(source, "the source")
        check_text(prefix, "the prefix")
        if (usual := self.translate(source)).startswith(prefix):
            return usual
        batch = tokenise(self.model, [source])
        wide = replace(self.model.search, beam=BEAM, expansions=EXPANSIONS)
        (lattice,) = constrained_search(self.model, prepare(self.model, batch.tokens), BEAM, wide).lattices()
        return completed(self.model.text, lattice, source, prefix)

    def _with_second_pass(self, second_pass: SecondPass) -> "System":
        system = self._but(search=self.model.search if self.second_pass.is_needed else wide_search(self.model))
        system.second_pass = second_pass
        return system

    def _but(self, **changes: Any) -> "System":
        system = copy(self)
        system.model = replace(self.model, **changes)
        return system

    @overload
    def translate(self, source: str | Lattice, threads: int | None = None, cluster: str | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(
        self, source: Iterable[str | Lattice], threads: int | None = None, cluster: str | None = None
    ) -> list[str]: ...
    @overload
    def translate(self, source: Any, threads: int | None = None, cluster: str | None = None) -> Any: ...
    def translate(self, source: Any, threads: int | None = None, cluster: str | None = None) -> Any:
        """Translate a sentence, a Lattice, a pynini FST or a list of (text, log probability); or many of them."""
        return self._for_each(self.best, source, threads, cluster)

    @overload
    def nbest(
        self,
        source: str | Lattice,
        n: int,
        *,
        alignments: bool = ...,
        confidences: bool = ...,
        threads: int | None = ...,
        cluster: str | None = ...,
    ) -> list[Translation]: ...
    @overload
    def nbest(
        self,
        source: Iterable[Any],
        n: int,
        *,
        alignments: bool = ...,
        confidences: bool = ...,
        threads: int | None = ...,
        cluster: str | None = ...,
    ) -> list[list[Translation]]: ...
    def nbest(
        self,
        source: Any,
        n: int,
        *,
        alignments: bool = False,
        confidences: bool = False,
        threads: int | None = None,
        cluster: str | None = None,
    ) -> Any:
        """The `n` best distinct translations, or all if the model has fewer. The search widens until it has them."""
        request = Request(n, alignments, confidences)
        return self._for_each(partial(self._lists, request), source, threads, cluster)

    @overload
    def lattice(self, source: str | Lattice, threads: int | None = None, cluster: str | None = None) -> Lattice: ...
    @overload
    def lattice(
        self, source: Iterable[Any], threads: int | None = None, cluster: str | None = None
    ) -> list[Lattice]: ...
    def lattice(self, source: Any, threads: int | None = None, cluster: str | None = None) -> Any:
        """All that the search kept, in the model's target tokens, with every feature on each arc."""
        return self._for_each(self._lattices, source, threads, cluster)

    def explain(self, sentence: str, want: str | None = None) -> "Explanation":
        """Why the sentence is translated as it is, and not as `want`."""
        from fstmt.system.explain.explanation import explain

        check_text(sentence, "the sentence")
        check_text("" if want is None else want, "want")
        return explain(self, sentence, want)

    def machines(self, sentences: Block = (), backoff: "Backoff" = "auto") -> "Machines":
        """The model's components, and the sentences' input machines, as pynini FSTs."""
        from fstmt.system.export.machines import Machines

        return Machines.of(self.model, sentences, backoff)

    def answer(self, block: Block, request: Request) -> Answer:
        """Translations in detail, and their lattices, for each line or lattice of a block."""
        from fstmt.system.answers.lists import answer
        from fstmt.system.answers.paragraphs import answer_lines

        def unsplit(inputs: Block) -> Answer:
            batch, results = self.search(inputs, self.model.search.beam)
            return answer(results, batch.lines, self.second_pass, request)

        return unsplit(block) if isinstance(block, LatticeBatch) else answer_lines(self.model, unsplit, block, request)

    def best(self, block: Block) -> list[str]:
        """The translation of each line or lattice of a block. Raw text goes a sentence at a time."""
        if isinstance(block, LatticeBatch) or self.model.text.source is None:
            return self._best_unsplit(block)
        texts = self.model.splitter.translate(
            lambda sentences, counts: self._best_unsplit(numbered_like(block, sentences, counts)), block
        )
        return with_exact_matches(self.model, block, texts)

    def _best_unsplit(self, block: Block) -> list[str]:
        batch, results = self.search(block, self.model.search.beam * self.second_pass.is_needed)
        texts = self._choose_texts(batch, results)
        for index, text in enumerate(texts):
            if not has_word(text) and index not in problems_in(results):
                tokens = some_of(batch.tokens, [index])
                if not may_be_silent(tokens):
                    texts[index] = self._translate_with_word(batch, index) or self.model.text.restore(
                        tokens.best()[0].words, batch.lines[index]
                    )
        return with_exact_matches(self.model, batch.lines, texts)

    def _choose_texts(self, batch: Batch, results: Results) -> list[str]:
        if not self.second_pass.is_needed:
            return list(map(self.model.text.restore, results.sentences(), batch.lines))
        from fstmt.system.answers.candidates import Candidates

        candidates = Candidates.of(results, batch.lines, self.second_pass, self.model.search)
        return candidates.texts(candidates.chosen())

    def _translate_with_word(self, batch: Batch, index: int) -> str:
        model = self.model.__dict__.get("_with_word") or self.model.__dict__.setdefault(
            "_with_word", require_word(self.model)
        )
        (words,) = constrained_search(model, prepare(model, some_of(batch.tokens, [index]))).sentences()
        return model.text.restore(words, batch.lines[index]) if words else ""

    def search(self, block: Block, lattice_beam: float = 0.0) -> tuple[Batch, Results]:
        batch = tokenise(self.model, block)
        source = prepare(self.model, batch.tokens)
        self._warn_of_unseen_letters(source.copied_words())
        if self.exact_states is None:
            results = constrained_search(self.model, source, lattice_beam)
            for index, problem in problems_in(results).items():
                warn_about(index, batch.tokens, batch.lines, problem)
            return batch, results
        if lattice_beam:
            raise FstmtError(
                "exact search gives the best translation alone: no lists, details, lattices or second pass"
            )
        from fstmt.system.exact import exact_results

        return batch, exact_results(self.model, source, self.exact_states)

    def _lists(self, request: Request, block: Block) -> list[list[Translation]]:
        return self.answer(block, request).translations

    def _lattices(self, block: Block) -> list[Lattice]:
        return list(self.answer(block, Request()).lattices)

    def _for_each(
        self, work: Callable[[Block], Sequence[Any]], source: Translatable, threads: int | None, cluster: str | None
    ) -> Any:
        if is_single(source):
            return work(next(blocks_of([source])))[0]
        with open_workers(threads, cluster) as workers:
            return list(chain.from_iterable(workers.map(work, blocks_of(source))))

    @cached_property
    def _alphabet(self) -> set[str]:
        return set("".join(self.model.source_vocab.words))

    def _warn_of_unseen_letters(self, copied: list[str]) -> None:
        if (
            copied
            and not self._warned
            and (unseen := sorted(filter(str.isalpha, set("".join(copied)) - self._alphabet)))
        ):
            self._warned = True
            log.warning(
                "the model has never seen %s; words with such letters are copied as they are", " ".join(unseen[:40])
            )
