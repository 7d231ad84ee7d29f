"""Translating with exported machines, in pynini alone or with OpenFst's tools."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from fstmt.core.vocab import Vocab


def word_of(symbol):
    vocab = Vocab()
    return vocab.spellings[vocab.add_symbol(re.sub(r"&#(\d+);", lambda found: chr(int(found[1])), symbol))]


def score_in_pynini(machines, lattice):
    """An acceptor of every translation of an input machine, with its cost."""
    parts = dict(machines.components())
    if "steps" in parts:
        for scorer in machines.scorers:
            symbols = (
                lattice @ parts["steps"] @ parts["spell-out"] if scorer.reads == "words" else lattice @ parts["steps"]
            )
            lattice = (symbols @ parts[f"{scorer.name}.labels"] @ parts[f"{scorer.name}.model"]).project("input")
        return (lattice @ parts["written"]).project("output")
    for stage, reads in ("units", "tuples"), ("spell-out", "words"):
        lattice = (lattice @ parts[stage]).project("output")
        for scorer in (each for each in machines.scorers if each.reads == reads):
            lattice = (lattice @ parts[f"{scorer.name}.labels"] @ parts[f"{scorer.name}.model"]).project("input")
    return lattice


def compose_in_pynini(machines, lattice):
    lattice = score_in_pynini(machines, lattice)
    path = machines.pynini.shortestpath(lattice).paths()
    return [word_of(lattice.output_symbols().find(label)) for label in path.olabels() if label], float(path.weight())


def run_readme(folder, block=0, number=1):
    """The tokens and cost that the README's own commands print."""
    script = re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[block]
    plugins = Path(shutil.which("fstcompose")).parents[1] / "lib" / "fst"
    command = ["bash", "-eo", "pipefail", "-c", script.replace("input/1.", f"input/{number}.")]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"LD_LIBRARY_PATH": str(plugins)}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    *arcs, final = (line.split("\t") for line in done.stdout.decode().splitlines())
    costs = [*(cost for arc in arcs for cost in arc[3:]), *final[1:]]
    return [word_of(arc[2]) for arc in arcs], sum(map(float, costs))
