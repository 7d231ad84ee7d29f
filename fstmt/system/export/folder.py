"""Writing a model out for other toolkits."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import list_source_phrases
from fstmt.core.errors import FstmtError
from fstmt.formats.phrase_table import SCORES, PhraseTable, write_phrase_table
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.ngram.arpa import write_arpa
from fstmt.ngram.compile import decompile_model
from fstmt.system.export.joint_transducer import build_joint_transducer, find_joint_scorer
from fstmt.system.export.machines import Machines
from fstmt.system.export.readme import build_readme, make_file_name


def _check_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FstmtError(f"{folder} is not an empty folder; name a new one for the export")


def write_export(machines: Machines, folder: Path) -> None:
    """Fill a new or empty folder. Nothing appears in it until all has been written."""
    _check_empty(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fstmt-", dir=folder.parent) as draft:
        _write_files(machines, Path(draft))
        _check_empty(folder)
        folder.mkdir(exist_ok=True)
        for path in list(Path(draft).iterdir()):
            path.rename(folder / path.name)


def _write_files(machines: Machines, folder: Path) -> None:
    model, failure_labels = machines.model, {}
    for name, table in machines.tables.items():
        _write_symbols(table, folder / f"{name}.syms")
    for name, fst in machines.components():
        (folder / make_file_name(name, "fst")).write_bytes(fst.write_to_string())
        if name.endswith(".model"):
            _write_symbols(fst.input_symbols(), folder / make_file_name(name, "syms"))
            failure_labels[name.removesuffix(".model")] = fst.input_symbols().available_key() - 1
    for number, fst in enumerate(machines.inputs(), 1):
        # Each would otherwise carry a copy of the whole table.
        bare = fst.set_input_symbols(None).set_output_symbols(None)
        (folder / "input").mkdir(exist_ok=True)
        (folder / "input" / f"{number}.fst").write_bytes(bare.write_to_string())
    for scorer in machines.ngram_scorers:
        path = folder / make_file_name(scorer.name, "arpa")
        write_arpa(path, decompile_model(scorer.fst), machines.symbols.name_labels(scorer))
    if joint := find_joint_scorer(machines):
        (folder / "model.fst").write_bytes(build_joint_transducer(machines, joint).write_to_string())
    if not model.parser:
        write_phrase_table(folder / "phrase-table", _build_phrase_table(model))
    (folder / "weights.tsv").write_bytes("".join(f"{name}\t{each}\n" for name, each in model.weights.items()).encode())
    (folder / "README.md").write_bytes(build_readme(machines, failure_labels).encode())


def _write_symbols(table: Any, path: Path) -> None:
    path.write_bytes("".join(f"{symbol}\t{label}\n" for label, symbol in table).encode())


def _build_phrase_table(model: Model) -> PhraseTable:
    """The model's units, with the four scores that Moses knows."""
    sources = list_source_phrases(model.units)
    kept = np.flatnonzero(sources.lengths)
    costs = {name: model.units.features[kept, list(UNIT_WEIGHTS).index(name)] for name in SCORES}
    return PhraseTable(model.source_vocab, model.target_vocab, sources.take(kept), model.units.words.take(kept), costs)
