"""A System that works for strangers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path

from fstmt.cascade.constraints import Constraints
from fstmt.cascade.contracts import list_models
from fstmt.cascade.results import Options, Result
from fstmt.cascade.source import Block
from fstmt.core.errors import FstmtError
from fstmt.core.parallel import Workers
from fstmt.fst.lattice import LatticeBatch
from fstmt.server.errors import refuse_as_too_large
from fstmt.server.long_jobs import stop_if_abandoned
from fstmt.server.settings import MAX_LINE_CHARACTERS
from fstmt.system.inputs import BLOCK_SIZE, split_blocks
from fstmt.system.system import System, load
from fstmt.system.warning_log import WarningLog
from fstmt.text.memo import limit_cached_words

_CACHED_WORDS = 1 << 14  # about 7 MB
_CONSTRAINED_BLOCK_SIZE = 16  # a line with hard constraints can take a second


class ServedSystem(System):
    """Stops soon after its client's time is up, and never quotes its memory, not even in a document's notes."""

    def run_blocks(
        self, blocks: Iterable[Block], options: Options, workers: Workers
    ) -> Iterator[tuple[Block, list[Result]]]:
        for block, results in super().run_blocks(_make_brief(blocks, options), options, workers):
            stop_if_abandoned()
            yield block, [_hide_stored_pair(result) if result.match else result for result in results]


def load_served(path: Path) -> ServedSystem:
    """Load a model, and compile its kernels and build its indexes, which could take longer than a request may."""
    limit_cached_words(_CACHED_WORDS)
    system = ServedSystem(load(path).model)
    text = " ".join(list_models(system.model)[0].source_vocab.words[:5])
    with suppress(FstmtError):  # a model of factors refuses plain words
        system.run(text)
        constraints = Constraints(require=system.model.target_vocab.words[-1:], forbid="a", max_chars=99)
        system.run(text, Options(2, alignments=True, confidences=True, quality=True, constraints=constraints))
    return system


def protect_markup(system: System) -> System:
    """A system for documents, in which even a model of tokenised text must keep tags and placeholders."""
    return system if all(model.text.protects for model in list_models(system.model)) else system.with_protection()


def with_own_warnings(system: System) -> System:
    """A system for one client. Some warnings are logged only once, and an earlier client may have had them."""
    own = copy(system)
    own.warning_log = WarningLog()
    return own


def _make_brief(blocks: Iterable[Block], options: Options) -> Iterator[Block]:
    """The same inputs in blocks that are soon translated, as work can stop only between them."""
    most = _CONSTRAINED_BLOCK_SIZE if options.constraints else BLOCK_SIZE // options.nbest
    for block in blocks:
        size = most
        if not isinstance(block, LatticeBatch) and (characters := sum(map(len, block))) > MAX_LINE_CHARACTERS:
            if any(len(line) > MAX_LINE_CHARACTERS for text in block for line in text.split("\n")):
                raise refuse_as_too_large("characters in a line", MAX_LINE_CHARACTERS)
            size = min(most, len(block) * MAX_LINE_CHARACTERS // characters)
        yield from split_blocks([block], max(size, 1))


def _hide_stored_pair(result: Result) -> Result:
    return result._replace(match=result.match and result.match._replace(source="(not shown)", target=""))
