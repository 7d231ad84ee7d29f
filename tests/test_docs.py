"""The manual's examples run, its links and names lead somewhere, and its reference matches the code."""

import doctest
import os
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from typer.main import get_command

from fstmt.cli.app import app

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
SELF_CONTAINED = [
    "training-tutorial",
    "lattice-tutorial",
    "cascade-tutorial",
    "parts",
    "components",
    "python",
    "lattices",
    "streaming",
    "memories",
]
NEEDING_FILES = [
    "../README",
    "ctc",
    "explain",
    "export",
    "language-models",
    "subtitles",
    "corrections",
    "quality",
]  # their shell examples read the reader's files

# What the manual of 0.1.0 showed. Programs that follow it must keep working.
RELEASED_NAMES = {
    "fstmt": "train load retune System Lattice Grammar Grammar.of FstmtError",
    "fstmt:System": "translate nbest lattice complete explain machines save weights with_weights with_search "
    "with_exact_search with_mbr with_rescoring with_glossary with_memory with_grammar __matmul__ __rmatmul__ __or__",
    "fstmt.align.aligner": "align",
    "fstmt.align.settings": "AlignSettings",
    "fstmt.classes.exchange": "cluster",
    "fstmt.core.vocab": "Vocab.by_frequency Vocab.encode",
    "fstmt.formats.lattices": "read_lattices",
    "fstmt.formats.links": "read_links format_links read_gold",
    "fstmt.formats.pairs": "read_pairs",
    "fstmt.fst.build": "untangle trim substitute prefix_trees chains",
    "fstmt.fst.confusion": "confusion_networks",
    "fstmt.fst.epsilons": "remove_epsilons",
    "fstmt.fst.lattice": "Lattice LatticeBatch",
    "fstmt.fst.lattice:Lattice": "best nbest pruned without_epsilons simplified respelled confusion_network "
    "from_hypotheses from_pynini to_pynini",
    "fstmt.fst.openfst": "machine_to_pynini",
    "fstmt.fst.oracle": "oracle",
    "fstmt.fst.paths": "forward_costs backward_costs best_paths nbest",
    "fstmt.fst.pruning": "posteriors prune simplify Budget",
    "fstmt.ngram.compile": "compile_model decompile_model",
    "fstmt.ngram.estimate": "NgramSettings estimate",
    "fstmt.ngram.score": "perplexity",
    "fstmt.pipeline.families.importing": "import_moses",
    "fstmt.system.explain.page": "to_html",
}


def read_blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"(?s)```(\w*)\n(.*?)```", page.read_text("utf-8"))


def run_shell(script):
    command = f'fstmt() {{ {shlex.quote(sys.executable)} -m fstmt "$@"; }}\n{script}'
    done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, script + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", SELF_CONTAINED + NEEDING_FILES)
def test_the_examples_run(name, demo_model, tmp_path, monkeypatch):
    """A TOML block is saved under the name on its first line. A text block is what the shell printed last."""
    shutil.copytree(demo_model, tmp_path / "demo-model")
    shutil.copy(ROOT / "recipes/demo/en-es.tsv", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    blocks = [block for block in read_blocks(DOCS / f"{name}.md") if name in SELF_CONTAINED or block[0] == "python"]
    assert blocks
    printed = ""
    for language, text in blocks:
        if language == "python":
            exec(text, vars(module))
        elif language == "sh":
            printed = run_shell(text)
        elif language == "toml":
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text, "utf-8")
        else:
            assert doctest.OutputChecker().check_output(text.strip(), printed.strip(), doctest.ELLIPSIS), printed


def test_a_component_is_applied_tuned_saved_and_loaded_in_under_40_lines():
    _, example = read_blocks(DOCS / "components.md")[0]
    assert len(example.splitlines()) < 40
    assert all(step in example for step in ("class ", ".with_component(", "fstmt.retune(", ".save(", "fstmt.load("))


def test_every_command_in_an_example_parses():
    scripts = "".join(text for page in PAGES for language, text in read_blocks(page) if language == "sh")
    lines = re.findall(r"(?m)(?:^|\| )(?:bin/)?fstmt ([^|>#\n]*)", scripts)
    assert len(lines) > 50
    for line in lines:
        command, arguments = get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(line, arguments)


def test_the_page_of_commands_is_current():
    generated = runpy.run_path(str(DOCS / "generate_commands.py"))["render_page"]()
    assert (DOCS / "commands.md").read_text("utf-8") == generated, "run bin/python docs/generate_commands.py"


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_names_and_paths_lead_somewhere(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in list_anchors(target)), f"{file}#{anchor}"
    for name in set(re.findall(r"`(fstmt(?:\.\w+)+)", text)) - {"fstmt.json"}:
        pkgutil.resolve_name(name)
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "fstmt" / path).exists(), path


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert listed == {page.name for page in DOCS.glob("*.md")}


def test_the_names_of_the_released_manual_remain():
    for home, names in RELEASED_NAMES.items():
        for name in names.split():
            pkgutil.resolve_name(f"{home}.{name}" if ":" in home else f"{home}:{name}")
