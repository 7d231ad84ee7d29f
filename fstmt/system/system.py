"""The public interface to a model: load, save, change and translate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, overload

from fstmt.cascade.constraints import NO_CONSTRAINTS, Constraints, GivenConstraints, check_shared_constraints
from fstmt.cascade.contracts import TargetStage, list_models
from fstmt.cascade.model import Component, Model, check_weight
from fstmt.cascade.results import Options, Result, check_list_size
from fstmt.cascade.source import Block
from fstmt.cascade.translate import translate_block
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import Workers, open_workers
from fstmt.core.pickling import PicklableWithoutCaches
from fstmt.formats.declared import UNSTATED_ENCODING
from fstmt.fst.lattice import Lattice
from fstmt.search.decoder import MAX_EXPANSIONS
from fstmt.system.input_types import check_text
from fstmt.system.inputs import is_single, make_blocks, pair_with_options
from fstmt.system.model_files import load_model, save_model
from fstmt.system.packed_models import save_packed
from fstmt.system.warning_log import WarningLog

if TYPE_CHECKING:
    from fstmt.formats.ctc.decoder import CtcDecoder
    from fstmt.formats.ctc.symbol_files import GivenSymbols
    from fstmt.formats.given import GivenPairs
    from fstmt.formats.lattice_builder import ReadOptions
    from fstmt.system.documents import Document
    from fstmt.system.explain.explanation import Explanation
    from fstmt.system.export.machines import Backoff, Machines
    from fstmt.system.streaming import Stream


def load(path: str | Path, memory: bool = True) -> "System":
    """Open a model's folder or packed file and, if `memory`, the memory of its corpus. Threads share its arrays."""
    return System(load_model(Path(path), memory))


class System(PicklableWithoutCaches):
    """A model, ready to translate. Each `with_` method gives a changed copy. Any number of threads may use one.

    An input is a sentence, a Lattice, a pynini FST or a list of (text, log probability). The methods that translate
    take one and give one answer, or take a collection and give a list.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.exact_states: int | None = None  # the budget, if pynini searches in the decoder's place
        self.warning_log = WarningLog()

    def save(self, path: str | Path) -> None:
        """Store the model in a folder. Exact search is not stored, and a system from `with_rescoring` is refused."""
        save_model(self.model, Path(path))

    def pack(self, path: str | Path, *, small: bool = False, memory: bool = False) -> None:
        """Store the model in one file: rounded and compressed if `small`, and with its corpus only if `memory`."""
        save_packed(self.model if memory else self.model.without_corpus(), Path(path), small)

    @property
    def weights(self) -> dict[str, float]:
        """Each feature's weight."""
        return dict(self.model.weights)

    @property
    def languages(self) -> tuple[str, str]:
        """The tags of the source and the target language, blank where training was not told them."""
        return list_models(self.model)[0].languages[0], self.model.languages[1]

    @property
    def components(self) -> Mapping[str, Component]:
        """The components by name, in the order in which they are applied."""
        return MappingProxyType({component.name: component for component in self.model.components})

    def with_component(self, component: Component, first: bool = False) -> "System":
        """A system with a component in the place of the one with its name, or else after those of its position."""
        if not isinstance(component, Component):
            raise FstmtError(f"{component!r} is not a component; give an instance of a SourceStage or the like")
        return self._with_model(self.model.with_component(component, first))

    def without_component(self, name: str) -> "System":
        """A system without the component of this name."""
        return self._with_model(self.model.without_component(name))

    def with_weights(self, weights: Mapping[str, float]) -> "System":
        """A system like this one, with some of its weights changed."""
        if unknown := weights.keys() - self.model.weights.keys():
            raise FstmtError(f"there is no feature {min(unknown)}; there are {', '.join(self.model.weights)}")
        for name, weight in weights.items():
            check_weight(weight, f"the weight of {name}")
        changed = {name: float(weight) for name, weight in weights.items()}
        return self._with_model(replace(self.model, weights=self.model.weights | changed))

    def with_search(self, beam: float | None = None, expansions: int | None = None) -> "System":
        """A system like this one that searches more widely, or more narrowly and faster."""
        if beam is not None and not beam > 0:
            raise FstmtError(f"the beam must be above 0, not {beam}")
        if expansions is not None and not (isinstance(expansions, Integral) and 1 <= expansions <= MAX_EXPANSIONS):
            raise FstmtError(f"expansions must be a whole number from 1 to {MAX_EXPANSIONS:,}, not {expansions}")
        old = self.model.search
        search = replace(old, beam=beam or old.beam, expansions=expansions or old.expansions)
        return self._with_model(replace(self.model, search=search))

    def with_exact_search(self, max_states: int | None = None) -> "System":
        """A system that composes and searches with pynini: no beam, but an error past `max_states`."""
        from fstmt.cascade.exact_search import MAX_STATES

        system = copy(self)
        system.exact_states = max_states or MAX_STATES
        return system

    def with_transcripts(self) -> "System":
        """A system that takes text for speech: in any case, with or without marks, and with any number of sentences."""
        from fstmt.components.speech.preprocess import accept_transcripts

        return self._with_first_model(accept_transcripts)

    def with_protection(self, protect: bool = True) -> "System":
        """A system that protects placeholders, tags, layout and numbers, or that reads them all as ordinary text."""
        from fstmt.components.chain.earlier_system import change_each_model

        return self._with_model(change_each_model(self.model, lambda model: model.with_protection(bool(protect))))

    def with_mbr(self, nbest: int | None = None) -> "System":
        """A system that searches widely, then picks by minimum Bayes risk from the lattice or the `nbest` list."""
        from fstmt.components.mbr import MinimumBayesRisk

        if nbest is not None:
            check_list_size(nbest)
        return self._with_second_pass(MinimumBayesRisk(nbest))

    def with_rescoring(self, model: Any, weight: float | None = None, encoding: str = "utf-8") -> "System":
        """A system that searches widely, then rescores with an ARPA file, a binary OpenFst file or a pynini FST."""
        from fstmt.components.rescoring import read_rescoring

        return self._with_second_pass(read_rescoring(self.model, model, weight, encoding))

    def with_grammar(self, grammar: Any, first: bool = False, **options: Any) -> "System":
        """A system with a further grammar: a bundled name, a file, a pynini FST or a Grammar. See `Grammar.of`."""
        from fstmt.components.grammars import add_grammar
        from fstmt.grammar.grammar import Grammar

        return self._with_model(add_grammar(self.model, Grammar.of(grammar, **options), first))

    def then(self, later: "System") -> "System":
        """A chain, in which `later` translates this system's lattices. Its other methods change the last system."""
        from fstmt.components.chain.earlier_system import chain_models

        if self.exact_states:
            raise FstmtError("exact search gives no lattice, so only the last system of a chain can use it")
        return later._with_model(chain_models(self.model, later.model))

    def __matmul__(self, later: Any) -> "System":
        return self.then(later) if isinstance(later, System) else self.with_grammar(later, place="target")

    def __rmatmul__(self, grammar: Any) -> "System":
        return self._with_first_model(lambda model: System(model).with_grammar(grammar, True, place="source").model)

    def __or__(self, grammar: Any) -> "System":
        return self.with_grammar(grammar, place="units")

    def with_glossary(
        self,
        terms: "GivenPairs" = (),
        forbidden: Iterable[str] = (),
        encoding: str = UNSTATED_ENCODING,
        *,
        exact: bool = False,
    ) -> "System":
        """A system that must use these terms, uninflected if `exact`, and never writes the forbidden ones."""
        from fstmt.components.glossary import add_glossary
        from fstmt.system.user_files import read_glossary

        glossary = read_glossary(terms, forbidden, encoding, self.model.languages)
        return self._with_model(add_glossary(self.model, glossary.made_exact() if exact else glossary))

    def with_memory(self, pairs: "GivenPairs", encoding: str = UNSTATED_ENCODING) -> "System":
        """A system that repeats these translations, and repairs them for similar sentences. Later ones hold."""
        from fstmt.components.memory.translation_memory import add_to_memory
        from fstmt.system.user_files import read_memory

        return self._with_model(add_to_memory(self.model, read_memory(pairs, encoding, self.model)))

    def update(self, pairs: "GivenPairs", encoding: str = UNSTATED_ENCODING) -> "System":
        """A system that has learned these corrections: it repeats them, and prefers their phrases elsewhere."""
        from fstmt.components.memory.corrections import add_corrections
        from fstmt.system.updates import read_corrections

        return self._with_model(add_corrections(self.model, read_corrections(self.model, pairs, encoding)))

    def undo_update(self) -> "System":
        """The system as it was before its last update."""
        from fstmt.components.memory.corrections import undo_corrections

        return self._with_model(undo_corrections(self.model))

    def _with_second_pass(self, stage: TargetStage) -> "System":
        """The first stage that is added after tuning widens the search, so that it has rivals to choose from."""
        model = self.model
        if all(earlier.is_tuned for earlier in model.select(TargetStage)):
            model = replace(model, search=model.search.widened(model.mbr.widening))
        return self._with_model(model.with_component(stage))

    def _with_first_model(self, change: Callable[[Model], Model]) -> "System":
        """A change to how the input is read, which in a chain is the first system's business."""
        from fstmt.components.chain.earlier_system import change_first_model

        return self._with_model(change_first_model(self.model, change))

    def _with_model(self, model: Model) -> "System":
        system = copy(self)
        system.model = model
        return system

    def run(
        self, source: Any, options: Options | None = None, threads: int | None = None, cluster: str | None = None
    ) -> Any:
        """A Result for each input, with all that the options ask for. Its warnings are data, and are not logged."""
        return self._collect(source, options or Options(), lambda result: result, threads, cluster, logs=False)

    @overload
    def translate(  # type: ignore[overload-overlap]
        self,
        source: str | Lattice,
        threads: int | None = None,
        cluster: str | None = None,
        *,
        constraints: GivenConstraints = None,
    ) -> str: ...

    @overload
    def translate(
        self,
        source: Iterable[str | Lattice],
        threads: int | None = None,
        cluster: str | None = None,
        *,
        constraints: GivenConstraints = None,
    ) -> list[str]: ...

    @overload
    def translate(
        self,
        source: Any,
        threads: int | None = None,
        cluster: str | None = None,
        *,
        constraints: GivenConstraints = None,
    ) -> Any: ...

    def translate(
        self,
        source: Any,
        threads: int | None = None,
        cluster: str | None = None,
        *,
        constraints: GivenConstraints = None,
    ) -> Any:
        """The best translation that meets the constraints: one Constraints for all inputs, or a list of one each."""
        return self._collect(source, Options(constraints=constraints), attrgetter("text"), threads, cluster)

    def nbest(
        self,
        source: Any,
        n: int,
        *,
        alignments: bool = False,
        confidences: bool = False,
        constraints: GivenConstraints = None,
        threads: int | None = None,
        cluster: str | None = None,
    ) -> Any:
        """The `n` best distinct Results, or all if the model has fewer. The search widens until it has them."""
        options = Options(n, True, alignments, confidences, constraints=constraints)
        return self._collect(source, options, attrgetter("nbest"), threads, cluster)

    def lattice(
        self,
        source: Any,
        threads: int | None = None,
        cluster: str | None = None,
        *,
        constraints: GivenConstraints = None,
    ) -> Any:
        """A Lattice of all that the search kept, in the model's target tokens, with every feature on each arc."""
        return self._collect(
            source, Options(lattice=True, constraints=constraints), attrgetter("lattice"), threads, cluster
        )

    def run_blocks(
        self, blocks: Iterable[Block], options: Options, workers: Workers
    ) -> Iterator[tuple[Block, list[Result]]]:
        """Each block with its results, in order, without reading far ahead."""
        return workers.map(partial(_translate_block, self.model, self.exact_states), pair_with_options(blocks, options))

    def _collect(
        self,
        source: Any,
        options: Options,
        view: Callable[[Result], Any],
        threads: int | None,
        cluster: str | None,
        logs: bool = True,
    ) -> Any:
        single, found = is_single(source), list[Any]()
        with open_workers(1, None) if single else open_workers(threads, cluster) as workers:
            for block, results in self.run_blocks(make_blocks([source] if single else source), options, workers):
                if logs:
                    self.warning_log.report(block, results)
                found += map(view, results)
        return found[0] if single else found

    def ctc_decoder(
        self, symbols: "GivenSymbols", frame_seconds: float | None = None, acoustic_scale: float | None = None
    ) -> "CtcDecoder":
        """What turns a CTC recogniser's frames into lattices or words, with this model's source words and LM."""
        from fstmt.components.speech.source_lm import get_source_lm
        from fstmt.formats.ctc.decoder import CtcDecoder
        from fstmt.formats.ctc.symbol_files import list_symbols

        return CtcDecoder(
            list_symbols(symbols), get_source_lm(list_models(self.model)[0]), frame_seconds, acoustic_scale
        )

    def subtitles(
        self,
        source: Any,
        to: str | None = None,
        max_chars: int | None = None,
        *,
        constraints: Constraints | None = None,
        format: str | None = None,
        read_options: "ReadOptions | None" = None,
        threads: int | None = None,
        cluster: str | None = None,
    ) -> str:
        """The contents of a subtitle file for the path of any input with times, or for lattices.

        `to` is "srt", "vtt" or "text"; by default it is a subtitle file's own format, or "srt". No line has more than
        `max_chars` characters. `constraints` may forbid phrases or give a vocabulary.
        """
        from fstmt.system.subtitles.sources import SubtitleWriter, choose_default_format

        run, to = partial(self.run, threads=threads, cluster=cluster), to or choose_default_format(source, format)
        reader, constraints = list_models(self.model)[0], check_shared_constraints(constraints)
        constraints = constraints if max_chars is None else replace(constraints, max_chars=max_chars)
        return SubtitleWriter(reader, run, self.warning_log, to, constraints).translate(source, format, read_options)

    def document(
        self,
        path: str | Path,
        *,
        data: bytes | None = None,
        constraints: Constraints | None = None,
        min_quality: float | None = None,
        encoding: str = UNSTATED_ENCODING,
        threads: int | None = None,
        cluster: str | None = None,
    ) -> "Document":
        """The translation of a file, in the format that its suffix names. `constraints` hold for each unit.

        With `data`, those are the file's bytes: `path` only gives its format and its name, and is not opened.
        """
        from fstmt.core.lines import HeldFile
        from fstmt.system.documents import translate_document, wants_notes

        shared = check_shared_constraints(constraints)
        options = Options(
            constraints=shared, quality=wants_notes(path) and not self.exact_states, min_quality=min_quality
        )
        run = partial(self._collect, options=options, view=lambda result: result, threads=threads, cluster=cluster)
        return translate_document(path if data is None else HeldFile.of(path, data), run, encoding, self.languages)

    def stream(
        self, symbols: "GivenSymbols | None" = None, frame_seconds: float | None = None, *, lookahead: int = 2
    ) -> "Stream":
        """A Stream to feed words to, or with `symbols` CTC frames. A longer `lookahead` is slower to settle words."""
        from fstmt.system.streaming import Stream

        decoder = None if symbols is None else self.ctc_decoder(symbols, frame_seconds)
        return Stream(self.model.without_corpus(), lookahead, decoder)

    def complete(self, source: str, prefix: str) -> str:
        """The best translation that begins with `prefix`, whether or not the model could have written that."""
        from fstmt.system.completion import complete_translation

        check_text(source, "the source")
        check_text(prefix, "the prefix")
        usual = self.translate(source)
        return usual if usual.startswith(prefix) else complete_translation(self.model, source, prefix)

    def explain(
        self, sentence: Any, want: str | None = None, *, constraints: Constraints = NO_CONSTRAINTS
    ) -> "Explanation":
        """Why a sentence or a lattice is translated as it is, and not as `want`."""
        from fstmt.system.explain.explanation import explain

        if isinstance(sentence, str) or not is_single(sentence):
            check_text(sentence, "the sentence")
        check_text("" if want is None else want, "want")
        block: Any = next(make_blocks([sentence]))
        return explain(self.model, next(iter(block)), want, constraints=check_shared_constraints(constraints))

    def machines(
        self, sentences: Block = (), backoff: "Backoff" = "auto", *, constraints: Constraints = NO_CONSTRAINTS
    ) -> "Machines":
        """The model's components and the sentences' own machines as pynini FSTs. The corpus's memory is left out."""
        from fstmt.system.export.machines import Machines

        return Machines(self.model.without_corpus(), sentences, backoff, check_shared_constraints(constraints))


def _translate_block(model: Model, exact_states: int | None, job: tuple[Block, Options]) -> tuple[Block, list[Result]]:
    return job[0], translate_block(model, *job, exact_states)
