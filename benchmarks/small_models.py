"""Small models that between them hold every built-in component, and a use of each that reaches all its parts."""

import random
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import fstmt
from fstmt.components.neural_choice import add_network
from fstmt.components.sparse_reranking import SparseReranker
from fstmt.core import storage
from fstmt.core.folders import bundled_folder
from fstmt.core.vocab import Vocab
from fstmt.grammar.grammar import load_compiled_grammar

_DEMO = (bundled_folder("recipes") / "demo/en-es.tsv").read_text("utf-8").splitlines()
_PAIRS = [(source, target) for source, target in (line.split("\t") for line in _DEMO[::3])]
_LINES = [*(source for source, _ in _PAIRS[::6]), "The black dog sleeps in 2 housegardens, zadomiru."]
_CYRILLIC = str.maketrans("abdeiklmorutz", "абдеиклморутз")
_PARSED = {"text.tokenized": True, "text.factors": ["word", "lemma", "tag", "head", "relation"]}
_RULES = """\
[S] ||| [X,1] ||| [X,1] ||| 0.1
[X] ||| the [X,1] ||| el [X,1] ||| 0.5
[X] ||| [X,1] sleeps in [S,2] ||| en [S,2] duerme [X,1] ||| 0.3
[X] ||| dog ||| perro ||| 1
[X] ||| cat ||| gato ||| 1
"""


def _split(line: str) -> list[str]:
    return line.lower().replace(".", " .").replace("?", " ?").replace(",", " ,").split()


def _parse(line: str) -> str:
    """The line with made-up lemmas, tags and heads."""
    words = _split(line)
    root = len(words) // 2 + 1
    heads = (0 if place == root else place + 1 if place < root else place - 1 for place in range(1, len(words) + 1))
    return " ".join(f"{w}|{w[:5]}|T{len(w) % 3}|{head}|R{len(w) % 2}" for w, head in zip(words, heads, strict=True))


def _train(recipe: str, pairs: list[tuple[str, str]] = _PAIRS, **settings: Any) -> fstmt.System:
    settings = {"tune.iterations": 0, "classes": 6} | {key.replace("__", "."): each for key, each in settings.items()}
    return fstmt.train(recipe, pairs=pairs, settings=settings, threads=1)


def _list_names() -> list[tuple[str, str]]:
    chance = random.Random(0)
    words = ["".join(chance.choice("bdklmrtz") + chance.choice("aeiou") for _ in range(4)) for _ in range(400)]
    return [(word.title(), word.translate(_CYRILLIC).title()) for word in words]


def _train_neural() -> fstmt.System:
    """So little text gives the network no share of its own."""

    def add_half(linear: Any, corpus: Any, network: Any, share: float, widening: int) -> Any:
        return add_network(linear, corpus, network, 0.5, widening)

    with mock.patch("fstmt.pipeline.families.neural_stages.add_network", add_half):
        return _train("neural", neural={"min_words": 0, "width": 8, "epochs": 1, "layers": 2})


def _make_systems(scratch: Path) -> Iterator[tuple[str, fstmt.System]]:
    default = _train("default", memory=True)
    sources, targets = map(list, zip(*_PAIRS, strict=True))
    yield "default", fstmt.retune(default, sources, targets, {"tune.iterations": 1}, threads=1)
    changed = default.with_glossary({"horse": "potro"}, forbidden=["gata"]).with_memory(_PAIRS[:8])
    yield "updated", changed.update([("The black dog sleeps here.", "El can negro duerme aquí.")]).with_mbr()
    for method in "btg", "patterns", "itg":
        yield method, _train("default", reorder__method=method)
    yield "morphs", _train("monotone", text__morphs="both")
    yield "word", _train("word")
    phrases = _train("phrase", components={"alignment-templates": {"classes": 6}, "skip-ngrams": {}})
    names = Vocab(["el", "perro", "el perro"])
    yield "phrase", phrases.with_component(SparseReranker(names, np.linspace(0, 1, len(names))))
    yield "transliterator", _train("monotone", _list_names(), text__tokenized=True)
    words = sorted({word for _, target in _PAIRS for word in _split(target) if word.isalpha()})
    yield "g2p", _train("g2p", [(word, " ".join(word.upper())) for word in words])
    yield "characters", _train("characters", [(word.replace("ll", "y"), word) for word in words])
    parsed = [(_parse(source), _parse(target)) for source, target in _PAIRS]
    yield "factored", _train("factored", parsed, **_PARSED)
    yield "trees", _train("factored", parsed, **_PARSED, factors__tree=True)
    yield "hiero", _train("hiero")
    for recipe in "syntax-augmented", "tree-to-tree", "treelet":
        yield recipe, _train(recipe, parsed, **_PARSED)
    (rules := scratch / "rules.txt").write_text(_RULES)
    yield "imported-rules", _train("hiero", hiero__grammar=str(rules))
    if find_spec("torch"):
        yield "neural", _train_neural()
    if find_spec("pynini"):
        yield from _make_systems_with_grammars(scratch)


def _make_systems_with_grammars(scratch: Path) -> Iterator[tuple[str, fstmt.System]]:
    import pynini

    letters = pynini.union(*"abcdefghijklmnopqrstuvwxyz ")
    (digits := scratch / "digits.tsv").write_text("2\t2\n3\t3\n")
    grammars = {"digits": {"file": str(digits), "place": "units", "category": True}}
    shouting = fstmt.Grammar.of(letters.star + pynini.cross("perro", "can") + letters.star, name="can", hard=False)
    system = _train("monotone", [*_PAIRS, ("3 dogs", "3 perros")], grammars=grammars).with_grammar(
        shouting, place="target"
    )
    yield "grammars", system.with_grammar(pynini.cross("black", "red"), name="red", place="source", phrases=True)
    storage.save(shouting, scratch.parent / "compiled-grammar")
    (table := scratch / "table.txt").write_text(
        "the ||| el ||| 0.5 0.5 0.5 0.5\nblack dog ||| perro negro ||| 0.4 1 1 1\n"
    )
    unigrams = "".join(f"-1\t{word}\n" for word in ("<s>", "</s>", "<unk>", "el", "perro", "casa"))
    (arpa := scratch / "words.arpa").write_text(f"\\data\\\nngram 1=6\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    (words := scratch / "words.tsv").write_text("cat\tgato\t0.5\ndog\tperro\t1\n")
    tables = {
        "table": str(table),
        "animals": str(words),
        "cats": pynini.cross("cat ", "gato ").star + pynini.cross("sleeps", "duerme"),
    }
    yield "parts", fstmt.build(tables=tables, lms=str(arpa), reorder={"window": 2})


def make_models(folder: Path) -> list[Path]:
    """Train and save the models, and a compiled grammar. Returns their paths."""
    (scratch := folder / "scratch").mkdir(parents=True)
    for name, system in _make_systems(scratch):
        system.save(folder / name)
    fstmt.load(folder / "default").pack(folder / "small.packed", small=True, memory=True)
    return list_models(folder)


def list_models(folder: Path) -> list[Path]:
    return sorted([*(path.parent for path in folder.glob(f"*/{storage.MANIFEST}")), *folder.glob("*.packed")])


def use_model(folder: Path, is_thorough: bool) -> None:
    """Load a model and translate. If `is_thorough`, also ask for every detail, of text, a lattice and constraints."""
    if folder.name == "compiled-grammar":
        load_compiled_grammar(folder).apply([_split(target) for _, target in _PAIRS[:3]] + [["perro"]], 2)
        return
    system = fstmt.load(folder)
    text = system.model.text
    lines = (
        ["perro", "cabayo", "zadomiru"]
        if text.letters
        else list(map(_parse, _LINES))
        if text.settings.factors
        else _LINES
    )
    system.translate(lines, threads=1)
    if is_thorough:
        options = fstmt.Options(3, True, True, True, lattice=True, quality=True)
        system.run(lines[-2:], replace(options, tree=system.model.parser is not None), threads=1)
        heard = ["p e r r o", "p e r o"] if text.letters else ["the black dog sleeps", "where is the cat the dog runs"]
        system.run([(heard[0], -1.0), (heard[1], -1.5)], options, threads=1)
        system.run(lines[-2:], fstmt.Options(constraints=fstmt.Constraints(forbid="el", max_chars=25)), threads=1)
        str(system.explain(lines[-1], "el perro"))
