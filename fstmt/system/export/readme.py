"""The note that goes with an export: what each file is, and the commands that compose them."""

from collections.abc import Iterator
from urllib.parse import quote

from fstmt.cascade.model import Position
from fstmt.system.export.joint_transducer import find_joint_scorer
from fstmt.system.export.machines import Machines

_INTRODUCTION = """\
# An fstmt model as OpenFst machines

Weights are tropical costs, with the feature weights of `weights.tsv` multiplied in.

| file | what it is |
| --- | --- |
| `input/N.fst` | Sentence N of `--input` as senses, in each order tried, with the costs of order and word choice |
| `senses.fst` | Source words to senses (`word\\|2`), at no cost: for an input of your own, without those costs |
| `units.fst` | Senses to tuples (`source_words\\|target_words`), with the phrase costs |
| `spell-out.fst` | Tuples to target words |
| `NAME.labels.fst` | Tuples or target words to the labels that NAME reads: themselves, or their classes |
| `NAME.model.fst` | An acceptor over those labels |
| `NAME.arpa` | The same n-gram model, unweighted |
| `*.syms` | Symbol tables. `\\<s>` is the word `<s>`, and `&#N;` is the character with code N |
| `phrase-table` | The units for Moses: p(s\\|t), lex(s\\|t), p(t\\|s), lex(t\\|s). Source words are in target order |

The components that act only through `input/N.fst`, and so not on an input of your own, are: {stages}.
"""
_BACKOFF = {
    "expanded": "Back-off is expanded into ordinary arcs, so composition is exact.",
    "failure": "Back-off is by failure arcs (`<phi>`), so composition is exact with a phi matcher. The commands need\n"
    "OpenFst's `special` extension, which conda-forge's build has, with its `lib/fst` on `LD_LIBRARY_PATH`.",
    "epsilon": "Back-off is by epsilon arcs. This is NOT exact: a path may back off where it has an arc of its own,\n"
    "so costs, and sometimes translations, differ from fstmt's.",
}
_TRANSLATING = """
## Translating

{backoff}

`translate` prints the best path for an input machine: a target token and its cost on each line. Nothing is pruned, so
this is what `fstmt translate --exact` finds, and a large model needs a short sentence.

```sh
{commands}
```
"""
_STEPS = """
## Target grammars and constraints

Here `input/N.fst` has been composed with the units, the target grammars and the constraints already, and bears their
costs. Its labels are steps. `steps.fst` takes those to tuples, for the machines to score, and `written.fst` takes them
to the words that finally come out. An input of your own, through `units.fst`, has no target grammar applied.
"""
_RULES = """
## Hierarchical rules

Rules are not a finite-state machine, so `input/N.fst` is the pruned lattice that they gave for the sentence, with their
costs. Each sense is a run of target words. There is no `senses.fst`, `source.syms` or `phrase-table`.
"""
_JOINT = """
## One transducer

`model.fst` reads letters and writes the answer. It is the joint n-gram model {name} by itself, with back-off as
epsilon arcs. It lacks the other features and the remembered words, so some of its answers differ from fstmt's.

```sh
printf '0 1 {letter}\\n1\\n' | fstcompile --acceptor --isymbols=source.syms | fstcompose - model.fst |
  fstshortestpath | fstproject --project_type=output | fstrmepsilon | fsttopsort | fstprint --acceptor
```
"""


def make_file_name(name: str, suffix: str) -> str:
    """A file name for a feature, with all that a file system or a shell would misread escaped."""
    escaped = quote(name, safe="")
    return f"{'_' * escaped.startswith(('-', '~', '.'))}{escaped}.{suffix}"


def build_readme(machines: Machines, failure_labels: dict[str, int]) -> str:
    """The text of README.md. `failure_labels` has the phi label of each machine."""
    commands = "\n".join(_list_commands(machines, failure_labels))
    stages = [stage.name for stage in machines.model.components if stage.position < Position.TABLE]
    text = _INTRODUCTION.format(stages=", ".join(stages) or "none") + _STEPS * bool(machines.steps)
    text += _RULES * bool(machines.model.parser)
    text += _TRANSLATING.format(backoff=_BACKOFF[machines.backoff], commands=commands)
    if joint := find_joint_scorer(machines):
        letter = next(filter(str.isalnum, machines.symbols.source), "<eps>")
        text += _JOINT.format(name=f"`{make_file_name(joint.name, 'arpa')}`", letter=letter)
    return text


def _list_commands(machines: Machines, failure_labels: dict[str, int]) -> Iterator[str]:
    """The lines of the shell script that translates with OpenFst's tools."""
    has_phi = machines.backoff == "failure"
    for name, label in failure_labels.items() if has_phi else ():
        files = " ".join(make_file_name(name, suffix) for suffix in ("model.fst", "phi.fst"))
        yield f"fstspecial --fst_type=phi --phi_fst_phi_label={label} {files}"
    yield "translate() {"
    yield from (f"  {line} |" for line in (_score_steps if machines.steps else _score_senses)(machines))
    yield "  fstshortestpath | fstrmepsilon | fsttopsort | fstprint --acceptor"
    yield "}"
    if machines.cascade.source.graph.size:
        yield "translate input/1.fst"
        return
    word = next(filter(str.isalnum, machines.symbols.source), "<unk>")
    yield f"printf '0 1 {word}\\n1\\n' | fstcompile --acceptor --isymbols=source.syms |"
    yield "  fstcompose - senses.fst | translate -"


def _score_senses(machines: Machines) -> Iterator[str]:
    """The stages of a pipeline from an acceptor of senses to one of scored target words."""
    yield 'fstcompose "$1" units.fst | fstproject --project_type=output'
    yield from _compose_scorers(machines, "tuples")
    yield "fstcompose - spell-out.fst | fstproject --project_type=output"
    yield from _compose_scorers(machines, "words")


def _score_steps(machines: Machines) -> Iterator[str]:
    """The same from an acceptor of steps, which stay its labels until the end."""
    yield 'fstrmepsilon "$1"'
    for reads, machine in ("tuples", "steps.fst"), ("words", "steps.fst | fstcompose - spell-out.fst"):
        yield from (f"fstcompose - {machine} | {stage} | fstrmepsilon" for stage in _compose_scorers(machines, reads))
    yield "fstcompose - written.fst | fstproject --project_type=output"


def _compose_scorers(machines: Machines, reads: str) -> Iterator[str]:
    for name in (scorer.name for scorer in machines.scorers if scorer.reads == reads):
        model = make_file_name(name, "phi.fst" if machines.backoff == "failure" else "model.fst")
        yield f"fstcompose - {make_file_name(name, 'labels.fst')} | fstcompose - {model} | fstproject"
