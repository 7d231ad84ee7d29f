"""Every component with every output. Each cell works, or is in REFUSALS and is refused by the component's name.

The toy language pair writes each word in capitals, and puts adjectives (a1) after their nouns (n1).
"""

import pickle
import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np
import pytest
from exported import compose_in_pynini
from toy_data import toy_corpus, train_neural

import fstmt
from fstmt.cascade import registry
from fstmt.cascade.corpus import Corpus
from fstmt.components.alignment_templates import AlignmentTemplates
from fstmt.components.memory.translation_memory import CorpusMemory
from fstmt.components.skip_ngrams import SkipNgrams
from fstmt.components.sparse_reranking import SparseReranker
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN, Vocab
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.fst.arc_context import compute_context
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.models.bitext import Bitext
from fstmt.search.network import Scorer
from fstmt.system.export.folder import write_export

pynini = pytest.importorskip("pynini")

LINE, PLAIN = "a1 n1 and n2", "N1 A1 AND N2"
SMALL = {"classes": 4, "tune.iterations": 0}


@dataclass(frozen=True)
class Expander(fstmt.SourceStage):
    def apply(self, batch, model):
        return batch.respell(lambda word: ["and"] if word == "&" else [word])


@dataclass(frozen=True)
class Doubler(fstmt.UnitSource):
    @property
    def features(self):
        return {"doubled": fstmt.Feature(1.0)}

    def apply(self, batch, model):
        spans = [fstmt.Span((arc,), ["N2", "N2"], -50) for arc, word in enumerate(batch.get_words()) if word == "n2"]
        return batch.translate_spans(spans, force=False, weights=self.get_weights(model))


@dataclass(frozen=True)
class PrefersAdjectiveFirst(fstmt.Machine):
    """Charges for A1 unless it is the first word."""

    @property
    def features(self):
        return {self.name: fstmt.Feature(1.0)}

    def get_scorer(self, model):
        labels = np.full(len(model.target_vocab), UNKNOWN, np.int32)
        labels[model.target_vocab.ids["A1"]] = FIRST_WORD
        source, label = np.array(list(product([0, 1], [END, UNKNOWN, FIRST_WORD])), np.int32).T.copy()
        costs, failures = np.array([0, 0, 1, 0, 0, 50], np.float32), np.full(2, NO_STATE, np.int32)
        arcs = MachineArcs(source, label, np.ones(6, np.int32), costs, failures, np.zeros(2, np.float32), 0)
        return Scorer(self.name, "words", Fst.from_arcs(arcs), labels)


@dataclass(frozen=True)
class Abbreviator(fstmt.TargetStage):
    def apply(self, batch, model):
        return batch.respell(lambda word: ["&"] if word == "AND" else [word])


@dataclass(frozen=True)
class RewardsAdjectiveFirst(fstmt.Rescorer):
    def score(self, sources, translations):
        return [-50.0 * text.startswith("A1 N1") for text in translations]


OWN = {
    "own-source-stage": Expander,
    "own-units": Doubler,
    "own-machine": PrefersAdjectiveFirst,
    "own-target-stage": Abbreviator,
    "own-rescorer": RewardsAdjectiveFirst,
}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(OWN))


@cache
def train_words(recipe="default"):
    source, target = toy_corpus(300)
    # A few adjectives stay first, so that the search has a rival for other components to prefer.
    pairs = [*zip(source, target, strict=True), *[("a1 n1", "N1 A1")] * 6, *[("a1 n1", "A1 N1")] * 2]
    pairs += [("rain", "RAIN")]
    settings = SMALL | {"search.beam": 12, "unknown.spelling": True}
    return fstmt.train(recipe, pairs=pairs, tokenized=True, settings=settings, threads=1)


@cache
def train_letters():
    words = ["".join(letters) for letters in product("bdk", "aeo", "bdk", "aeo")]
    pairs = [(word, word.replace("k", "c")) for word in words[1:-1]] + [("dada", "dodo")] * 3
    return fstmt.train("characters", pairs=pairs, settings=SMALL, threads=1)


def add_tree(line):
    """Each adjective depends on the next word, and all else on the last word."""
    words = line.split()
    heads = [place + 1 if re.match(r"a\d", word) else len(words) for place, word in enumerate(words, 1)]
    kinds = [re.sub(r"\d+", "", word) for word in words]
    return " ".join(map("{0}|{1}|{2}|{1}".format, words, kinds, [*heads[:-1], 0]))


@cache
def train_trees():
    source, target = toy_corpus(300)
    settings = SMALL | {"text.factors": ["word", "tag", "head", "relation"], "factors.tree": True}
    return fstmt.train("factored", source=list(map(add_tree, source)), target=target, settings=settings, threads=1)


@cache
def compile_rewrite(old, new):
    return fstmt.Grammar.of(pynini.cross(old, new), name="mine", phrases=True)


@cache
def build_from_parts(is_cyclic=False):
    fst = pynini.string_map([("a1 n1", "N1 A1", "0.5"), ("n1", "N1", "1"), ("and", "AND", "1"), ("n2", "N2", "1")])
    return fstmt.build(
        tables={"mine": fst + (" " + fst + " " + fst).star + (" " + fst).ques if is_cyclic else fst}, tokenized=True
    )


def add_rescoring(system):
    symbols = pynini.SymbolTable()
    for word in ["<eps>", "<unk>", *system.model.target_vocab.words]:
        symbols.add_symbol(word)
    anything = pynini.union(*(pynini.accep(word, 1, token_type=symbols) for _, word in list(symbols)[1:])).star
    acceptor = pynini.accep("A1 N1", -50, token_type=symbols).ques + anything
    return system.with_rescoring(acceptor.optimize().set_input_symbols(symbols).set_output_symbols(symbols))


class Row(NamedTuple):
    """A component, and a line that shows it: by a feature that is not 0, or else by a text that needs it."""

    name: str
    add: object = lambda system: system
    text: str = PLAIN
    link: tuple | None = ("n1", "N1")
    feature: str = ""
    line: str = LINE
    train: object = train_words
    heard: str = ""  # the translation of the line's words as a lattice, if that differs


def add_forbidden(system):
    return system.with_glossary(forbidden=["N1 A1", "A5"])


def add_own(tag):
    return lambda system: system.with_component(OWN[tag]())


def add_grammar(old, new, place):
    return lambda system: system.with_grammar(compile_rewrite(old, new), place=place, hard=True)


def add_corpus(system):
    return system.with_component(CorpusMemory.of([MemoryEntry(LINE, "AS STORED")]))


def add_correction(source, target):
    return lambda system: system.update({source: target})


def add_templates(system):
    """One template, which puts AND between the words of `rain rain`."""
    model, rain = system.model, system.model.source_vocab.ids["rain"]
    target = model.target_vocab.encode([["RAIN", "AND", "RAIN"]] * 2)
    bitext = Bitext.from_links(Ragged.from_rows([[rain] * 2] * 2), target, Ragged.from_rows([[0, 0, 1, 2]] * 2))
    classes = (np.arange(len(vocab), dtype=np.int32) for vocab in (model.source_vocab, model.target_vocab))
    return system.with_component(AlignmentTemplates.extract(bitext, *classes)).with_weights({"template-uses": -50})


def add_skip_ngrams(system):
    model, text = system.model, system.model.target_vocab.encode([line.split() for line in toy_corpus(300)[1]])
    corpus = Corpus(model.text, model.source_vocab, model.target_vocab, text, text, Ragged.from_rows([]))
    return system.with_component(SkipNgrams.train(corpus, text))


def add_reranker(system):
    return system.with_component(SparseReranker(Vocab(["<s> a1"]), np.array([0, 0, 0, 0, -50.0])))


SWAPPED, LETTERS = "A1 N1 AND N2", {"train": train_letters}
ADDED = {
    "memory": Row("memory", lambda system: system.with_memory({LINE: "AS STORED"}), "AS STORED", None),
    "corpus-memory": Row("corpus-memory", add_corpus, "AS STORED", None),
    "corrections": Row("corrections", add_correction(LINE, "AS STORED"), "AS STORED", None),
    "source-grammar": Row("mine", add_grammar("n2", "n3", "source"), "N1 A1 AND N3", ("n2", "N3")),
    "unit-grammar": Row("mine", add_grammar("n2", "X Y", "units"), "N1 A1 AND X Y", ("n2", "Y")),
    "target-grammar": Row("mine", add_grammar("N2", "Z", "target"), "N1 A1 AND Z", ("n2", "Z")),
    "glossary": Row("glossary", lambda system: system.with_glossary({"n2": "T U"}), "N1 A1 AND T U", ("n2", "U")),
    "forbidden-terms": Row("forbidden-terms", add_forbidden, "A1 N1", line="a1 n1"),
    "mbr": Row("mbr", lambda system: system.with_mbr()),
    "rescoring": Row("rescore", add_rescoring, SWAPPED, feature="rescore"),
    "skip-ngrams": Row("skip-ngrams", add_skip_ngrams, feature="skip-1"),
    "reranker": Row("reranker", add_reranker, SWAPPED, feature="reranker"),
    "alignment-templates": Row(
        "alignment-templates", add_templates, "RAIN AND RAIN", ("rain", "AND"), "template-words", "rain rain"
    ),
    "own-source-stage": Row("own-source-stage", add_own("own-source-stage"), link=("&", "AND"), line="a1 n1 & n2"),
    "own-units": Row("own-units", add_own("own-units"), PLAIN + " N2", ("n2", "N2"), "doubled"),
    "own-machine": Row("own-machine", add_own("own-machine"), SWAPPED, feature="own-machine"),
    "own-target-stage": Row("own-target-stage", add_own("own-target-stage"), "N1 A1 & N2", ("and", "&")),
    "own-rescorer": Row("own-rescorer", add_own("own-rescorer"), SWAPPED, feature="own-rescorer"),
}
RULES = Row("rules", feature="rule-direct", train=lambda: train_words("hiero"))
ROWS = {
    "speech": Row("speech"),
    "unknown-words": Row("unknown-words", text="RAIN", link=("rein", "RAIN"), feature="unknown-spelling", line="rein"),
    "word-choice": Row("word-choice", feature="choice"),
    "neural-choice": Row(
        "neural-choice", text="X N1 N2 N3 HER", feature="choice", line="she n1 n2 n3 self", train=train_neural
    ),
    "reordering": Row("reordering", text="N7 A3", link=("n7", "N7"), feature="distortion", line="a3 n7"),
    "tree-reordering": Row(
        "tree-reordering", text="N7 A3", link=("n7", "N7"), line=add_tree("a3 n7"), train=train_trees, heard="A3 N7"
    ),
    "phrase-table": Row("phrase-table", feature="words"),
    "ngrams": Row("lm", feature="lm"),
    "remembered-words": Row(
        "remembered-words", text="dodo", link=("dada", "dodo"), line="dada", feature="remembered", **LETTERS
    ),
    "word-list": Row("new-word", text="coco", link=("koko", "coco"), feature="new-word", line="koko", **LETTERS),
    "table-costs": Row("mine", feature="mine", train=build_from_parts),
    "transducer-table": Row("mine", link=("n2", "N2"), feature="mine", train=lambda: build_from_parts(True)),
    "untranslated-words": Row(
        "untranslated-words", text="N1 a1", feature="untranslated", line="n1 a1", train=build_from_parts
    ),
    "corrected-units": Row(
        "corrected-units",
        add_correction("rain", "WET"),
        "N1 AND WET",
        ("rain", "WET"),
        "corrected-units",
        "n1 and rain",
    ),
    "corrected-ngrams": Row("corrected-ngrams", add_correction("n5 and n6", "N5 AND N6"), feature="corrected-ngrams"),
    "rules": RULES,
    **ADDED,
    # Rules rebuild the source's lattice, so all that can be added is tried with them too.
    **{f"rules+{key}": row._replace(train=RULES.train) for key, row in ADDED.items()},
}

AFTER_SEARCH = ["mbr", "rescoring", "skip-ngrams", "reranker", "own-target-stage", "own-rescorer"]
ON_SENTENCES = ["transducer-table", "source-grammar", "unit-grammar", "glossary", "own-source-stage", "own-units"]
ON_SENTENCES += ["alignment-templates"]
MEMORIES = ["memory", "corrections"]
PART_OF = {"corrected-units": "corrections", "corrected-ngrams": "corrections"}
REFUSALS = {
    "export": [*MEMORIES, *AFTER_SEARCH],
    "export_without_sentences": ["rules", *MEMORIES, "target-grammar", *AFTER_SEARCH, *ON_SENTENCES],
    "exact_search": AFTER_SEARCH,
    "save": ["rescoring"],
}


def restore(system, words):
    return system.model.text.restore(words)


def check_text(system, row, tmp_path):
    assert system.translate([row.line, ""], threads=1) == [row.text, ""]
    if not row.feature and row.name not in ("speech", "mbr"):  # these two leave a plain line as it is
        assert system.without_component(row.name).translate(row.line) != row.text


def check_nbest(system, row, tmp_path):
    found = system.nbest(row.line, 3)
    assert found[0].text == row.text
    assert len({each.text for each in found}) == len(found)
    assert not row.feature or found[0].features[row.feature]
    for each in found:
        weighted = sum(system.weights[name] * value for name, value in each.features.items() if value)
        assert each.score == pytest.approx(weighted, abs=1e-3)


def check_links(system, row, tmp_path):
    found = system.run(row.line, fstmt.Options(alignments=True))
    pairs = {(found.source.split()[i], found.text.split()[j]) for i, j in found.links}
    assert found.text == row.text
    if row.link is None:
        assert not pairs
    else:
        assert row.link in pairs


def check_confidences(system, row, tmp_path):
    found = system.run(row.line, fstmt.Options(confidences=True))
    assert (found.text, len(found.confidences)) == (row.text, len(row.text.split()))
    assert all(0.3 < confidence <= 1 for confidence in found.confidences)


def check_lattice_output(system, row, tmp_path):
    found = system.run(row.line, fstmt.Options(lattice=True))
    best = found.lattice.best()
    assert (restore(system, best.words), -best.cost) == (row.text, pytest.approx(found.score, abs=1e-3))
    assert not row.feature or best.features[row.feature]


def check_lattice_input(system, row, tmp_path):
    words = re.sub(r"\|\S+", "", row.line)  # a lattice has no factors
    words = list(words) if system.model.text.letters else words
    found = system.run([(words, -0.1), ("b", -200.0)], fstmt.Options(features=True))
    assert found.text == (row.heard or row.text)
    assert not row.feature or found.features[row.feature]
    assert row.name != "speech" or found.features["input-posterior"]


def check_mbr(system, row, tmp_path):
    assert [system.with_mbr(nbest).translate(row.line) for nbest in (None, 5)] == [row.text] * 2


def check_explain(system, row, tmp_path):
    found = system.explain(row.line, want=row.text)
    assert found.final == row.text
    assert sum(share.cost for share in found.shares) == pytest.approx(found.cost, abs=1e-3)
    if row.name not in found.later:
        assert (found.translation, found.verdict.kind) == (row.text, "chosen")
        assert not row.feature or row.feature in [share.feature for share in found.shares]


def check_export(system, row, tmp_path):
    machines = system.machines([row.line], "expanded")
    words, cost = compose_in_pynini(machines, next(machines.inputs()))
    if row.name == "corpus-memory":  # an export leaves it out
        system, row = system.without_component(row.name), row._replace(text=PLAIN)
    assert restore(system, words) == row.text
    assert -cost == pytest.approx(system.nbest(row.line, 1)[0].score, abs=5e-3)


def check_export_without_sentences(system, row, tmp_path):
    write_export(system.machines(backoff="epsilon"), tmp_path)
    only_on_inputs = re.search(r"of your own, are: (.*)\.", (tmp_path / "README.md").read_text())[1].split(", ")
    exported = tmp_path / ("units.fst" if row.name == "phrase-table" else f"{row.name}.model.fst")
    if row.name == "corpus-memory":
        assert not any(b"STORED" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())
    else:
        assert row.name in only_on_inputs or pynini.Fst.read(str(exported)).num_states()


def check_exact_search(system, row, tmp_path):
    assert system.with_exact_search().translate(row.line) == row.text


def assert_same(copy, system, row):
    assert list(copy.components) == list(system.components)
    assert copy.nbest(row.line, 2) == system.nbest(row.line, 2)


def check_save(system, row, tmp_path):
    system.save(tmp_path / "model")
    assert_same(fstmt.load(tmp_path / "model"), system, row)


def check_pickle(system, row, tmp_path):
    assert_same(pickle.loads(pickle.dumps(system)), system, row)


def check_tuning(system, row, tmp_path):
    tuned = fstmt.retune(system, [row.line] * 2, [row.text] * 2, {"tune.iterations": 1}, threads=1)
    assert list(tuned.components) == list(system.components)
    assert tuned.weights.keys() >= system.weights.keys()
    assert tuned.translate(row.line) == row.text


OUTPUTS = {name.removeprefix("check_"): check for name, check in dict(globals()).items() if name.startswith("check_")}


@cache
def build_system(key):
    return ROWS[key].add(ROWS[key].train())


@pytest.mark.parametrize("tag", registry._BUILT_IN)
def test_each_tag_has_a_row(tag):
    assert type(build_system(tag).components[ROWS[tag].name]) is registry.find_class(tag)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("key", ROWS)
def test_cell(key, output, tmp_path):
    arguments = build_system(key), ROWS[key], tmp_path
    parts = [PART_OF.get(part, part) for part in key.split("+")]
    if refusing := [ROWS[part].name for part in parts if part in REFUSALS.get(output, ())]:
        with pytest.raises(fstmt.FstmtError, match=f"refused, as the model has the component ({'|'.join(refusing)}):"):
            OUTPUTS[output](*arguments)
    else:
        OUTPUTS[output](*arguments)


REMEMBERING = ["memory", "corpus-memory", "corrections", "corrected-units", "corrected-ngrams"]


@pytest.mark.parametrize("key", REMEMBERING)
def test_what_is_remembered_holds_at_either_end_of_a_chain(key):
    def build_copier(line):
        return fstmt.build(tables={"copy": pynini.string_map([(word, word) for word in line.split()])}, tokenized=True)

    system, row = build_system(key), ROWS[key]
    assert (system @ build_copier(row.text)).translate(row.line) == row.text
    assert (build_copier(row.line) @ system).translate(row.line) == row.text


@pytest.mark.parametrize("key", REMEMBERING)
def test_a_stream_leaves_out_the_corpus_and_refuses_other_memories(key):
    if key == "corpus-memory":
        streams = build_system(key).stream(), train_words().stream()
        assert streams[0].feed(LINE) == streams[1].feed(LINE)
        assert streams[0].finish() == streams[1].finish()
    else:
        with pytest.raises(fstmt.FstmtError, match=f"component {PART_OF.get(key, key)}:"):
            build_system(key).stream()


@pytest.mark.parametrize("key", ["own-units", "own-machine", "own-rescorer"])
def test_tuning_corrects_the_weight_of_an_own_feature(key):
    row = ROWS[key]
    wrong = build_system(key).with_weights({row.feature: -0.01})
    assert wrong.translate(row.line) != row.text
    tuned = fstmt.retune(wrong, [row.line] * 40, [row.text] * 40, threads=1)
    assert tuned.weights[row.feature] > 0
    assert tuned.translate(row.line) == row.text


def test_a_language_model_that_rescores_takes_its_weight_from_the_own(tmp_path):
    write_export(train_words().machines(backoff="epsilon"), tmp_path)
    system = train_words().with_rescoring(tmp_path / "lm.arpa")
    found = system.run(LINE, fstmt.Options(lattice=True))
    weights = found.lattice.weights
    assert weights["rescore"] == system.weights["rescore"] > 0
    assert weights["lm"] + weights["rescore"] == pytest.approx(system.weights["lm"])
    assert found.score == pytest.approx(sum(weights[name] * value for name, value in found.features.items()))


def test_word_choice_and_reordering_share_one_context(monkeypatch):
    system, spy = train_words(), Mock(wraps=compute_context)
    monkeypatch.setattr("fstmt.cascade.source.compute_context", spy)
    assert (system.translate(LINE), spy.call_count) == (PLAIN, 1)


def test_a_component_with_no_tag_is_not_saved(tmp_path):
    registry._registered.clear()
    with pytest.raises(fstmt.FstmtError, match="component Expander cannot be saved"):
        train_words().with_component(Expander()).save(tmp_path / "model")
