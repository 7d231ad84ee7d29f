"""A picture of a recogniser's lattice, with the path that was translated."""

from collections.abc import Sequence
from dataclasses import replace

from fstmt.cascade.results import Result
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.formats.lattice_drawing import draw_svg
from fstmt.fst.lattice import Lattice
from fstmt.fst.oracle import oracle
from fstmt.fst.paths import Paths, path_labels
from fstmt.fst.sketch import sketch_lattice

_MAX_ARCS_DRAWN_WHOLE, _SENTENCES_DRAWN = 40, 10


def draw_chosen_path(lattice: Lattice, result: Result) -> str:
    """The lattice with the path that was translated in bold. Of a large one, only the best sentences are drawn."""
    words, cost = _find_nearest_path(lattice, split_tokens(result.source or ""))
    if len(lattice.graph.label) <= _MAX_ARCS_DRAWN_WHOLE:
        return draw_svg(lattice, chosen=_align(lattice, words).arcs.values)
    sentences = {tuple(each.words): -each.cost for each in lattice.nbest(_SENTENCES_DRAWN)} | {words: -cost}
    sketch = replace(sketch_lattice(Lattice.from_hypotheses(sentences.items()), len(sentences)), name=lattice.name)
    return draw_svg(sketch, len(sketch.graph.label), _align(sketch, words).arcs.values)


def _find_nearest_path(lattice: Lattice, translated: list[str]) -> tuple[tuple[str, ...], float]:
    """The words and the cost of the path that a model has respelled and punctuated as `translated`."""
    spellings = {word.lower(): word for word in reversed(lattice.vocab.words)}
    path = _align(lattice, [spellings.get(word.lower(), word) for word in translated])
    return tuple(lattice.vocab.decode(path_labels(lattice.graph, path))[0]), float(path.costs[0])


def _align(lattice: Lattice, words: Sequence[str]) -> Paths:
    return oracle(lattice.graph, lattice.costs(), Ragged.from_rows([lattice.vocab.lookup(words).tolist()]))[0]
