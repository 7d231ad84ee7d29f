"""Grammar, a user's compiled transducer with the settings for its use, and the functions that make one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import xxhash

from fstmt.core import storage
from fstmt.core.arrays import Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_stored
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.compiler import run_worker
from fstmt.grammar.locate import locate_grammar
from fstmt.grammar.rewriting import find_spans, rewrite_sentences
from fstmt.grammar.settings import GrammarSettings
from fstmt.grammar.spans import Span, insert_spans
from fstmt.grammar.transducer import Transducer

Place = Literal["source", "units", "target"]
_MATCH_WEIGHT, _MISS_WEIGHT = -1.0, 5.0


@dataclass(frozen=True)
class Grammar:
    """A compiled transducer that rewrites lattices before, beside or after the translation model."""

    name: str
    machine: Transducer
    place: Place | None = None
    phrases: bool = False  # whether it rewrites any run of words that it accepts, rather than whole sentences
    hard: bool = True  # if false, the input may also pass unchanged
    weight: float = 1.0
    category: Transducer | None = None  # accepts the words that n-gram models read as one
    stand_in: int = 0  # the target word that stands for the category, or 0 if training saw none of it
    numbers: bool = False  # whether its phrases are numbers, and so take a number's place in the word order

    @staticmethod
    def of(source: "str | Path | Grammar | Any", **options: Any) -> "Grammar":
        """Compile a bundled grammar, a file or a pynini FST. The options are those of a recipe's grammar."""
        return compile_grammar(source, **options)

    @property
    def weights(self) -> dict[str, float]:
        """The untuned weights of its two features: its cost, and its number of phrase matches or bypassed sentences."""
        counted = {f"{self.name}-matches": _MATCH_WEIGHT} if self.phrases else {f"{self.name}-misses": _MISS_WEIGHT}
        return {self.name: self.weight} | (dict.fromkeys(counted, 0.0) if self.hard else counted)

    def rewrite(self, batch: LatticeBatch, weights: dict[str, float]) -> tuple[LatticeBatch, Longs, Bools]:
        """Compose whole lattices with the grammar. See `rewrite_sentences`."""
        with self._name_in_errors():
            return rewrite_sentences(batch, self.machine, self.hard, weights)

    def find_phrases(self, batch: LatticeBatch) -> list[Span]:
        """Every run of words that the grammar accepts, with each of its outputs. The batch must have no epsilons."""
        with self._name_in_errors():
            return find_spans(batch, self.machine)

    @contextmanager
    def _name_in_errors(self) -> Iterator[None]:
        try:
            yield
        except FstmtError as error:
            raise type(error)(f"grammar {self.name}: {error}") from None

    def apply(self, sentences: Sequence[Sequence[str]], n: int = 1) -> list[list[tuple[str, float]]]:
        """The `n` cheapest rewrites of each list of words, with their costs. A rejected one has none."""
        batch, rejected = LatticeBatch.from_sentences(sentences), np.zeros(len(sentences), np.bool_)
        if self.phrases:
            batch = insert_spans(batch, self.find_phrases(batch), True, replace(self, hard=True).weights).lattices
        else:
            batch, _, rejected = replace(self, hard=True).rewrite(batch, self.weights)
        return [
            [] if failed else [(" ".join(each.words), each.features[self.name]) for each in hypotheses]
            for hypotheses, failed in zip(batch.nbest(n), rejected, strict=True)
        ]

    def match_category(self, words: Sequence[str]) -> Bools:
        """For each word, whether the grammar's category accepts it."""
        assert self.category is not None
        batch = LatticeBatch.from_sentences([[word] for word in words])
        return ~Grammar(self.name, self.category).rewrite(batch, self.weights)[2]


def compile_grammar(source: Any, name: str | None = None, encoding: str = "utf-8", **options: Any) -> Grammar:
    """Compile a bundled name, a file or a pynini FST, or reuse a Grammar. `options` are GrammarSettings."""
    if isinstance(source, Grammar):
        grammar = _apply_settings(source, GrammarSettings.from_options(options))
    elif isinstance(source, str | Path):
        path, variant = locate_grammar(source)
        (grammar,) = compile_variants(path, [variant], str(source), encoding, **options)
    elif hasattr(source, "write_to_string"):
        with TemporaryDirectory(prefix="fstmt-", ignore_cleanup_errors=True) as scratch:
            data, path = source.write_to_string(), Path(scratch, "grammar.fst")
            path.write_bytes(data)
            (grammar,) = compile_variants(path, [""], name or "given as an FST", encoding, **options)
        grammar = replace(grammar, name=f"grammar-{xxhash.xxh32_hexdigest(data)}")
    else:
        raise FstmtError(f"a grammar is a name, a path or a pynini FST, not a {type(source).__name__}")
    return replace(grammar, name=name or grammar.name)


def compile_variants(path: Path, variants: list[str], title: str, encoding: str, **options: Any) -> list[Grammar]:
    """Compile several variants of one file in a single child process. Errors call the grammar `title`."""
    settings = GrammarSettings.from_options(options)
    if path.is_dir():
        return [_apply_settings(load_compiled_grammar(path), settings) for _ in variants]
    with TemporaryDirectory(prefix="fstmt-", ignore_cleanup_errors=True) as scratch:
        arguments = [path, scratch, settings.tokens or "", encoding, settings.category * "category", *variants]
        outputs = [Path(scratch, str(index)) for index in range(len(variants))]
        if problem := run_worker(arguments, settings.seconds * len(variants), outputs[-1]):
            raise FstmtError(f"grammar {title}: {problem}")
        return [_apply_settings(load_compiled_grammar(output), settings) for output in outputs]


def load_compiled_grammar(folder: Path) -> Grammar:
    """Load the folder that `fstmt grammar compile` wrote."""
    try:
        if (folder / storage.MANIFEST).exists():
            check_stored(grammar := storage.load(Grammar, folder), folder)
            return grammar
    except KeyError:  # a field of something else
        pass
    raise FstmtError(f"{folder} is not a compiled grammar")


def _apply_settings(grammar: Grammar, settings: GrammarSettings) -> Grammar:
    """Override the grammar's own declarations with the settings that are not None.

    A grammar placed among the units always rewrites phrases, and is soft unless it is declared or set to be hard.
    """
    overrides = {key: asdict(settings)[key] for key in ("place", "phrases", "hard", "weight", "numbers")}
    if settings.place == "units" and grammar.place is None and settings.hard is None:
        overrides["hard"] = False
    grammar = replace(grammar, **{key: value for key, value in overrides.items() if value is not None})
    if grammar.place == "units" and settings.phrases is False:
        raise FstmtError("a grammar at units always rewrites phrases; leave out --sentences, or `phrases = false`")
    return replace(grammar, phrases=True) if grammar.place == "units" else grammar
