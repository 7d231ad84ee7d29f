import itertools
import math
from collections import Counter

import numpy as np
import pytest

import fstmt
from fstmt.core.errors import InputError
from fstmt.core.ragged import Ragged
from fstmt.formats.phrase_table import read_phrase_table
from fstmt.models.bitext import Bitext
from fstmt.models.phrases import extract_phrases, find_consistent_spans
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.pipeline.families.importing import import_moses

LM = r"""\data\
ngram 1=7
ngram 2=2
\1-grams:
-99 <s>
-1 </s>
-3 <unk>
-1 l'
-1 eau
-1 froide
-1 froid
\2-grams:
-0.1 eau froide
-0.1 l' eau
\end\
"""
TABLE = """\
the ||| l&apos; ||| 0.5 0.25 0.125 1 ||| 0-0 ||| 1 1 1
water ||| eau ||| 1 1 1 1
cold ||| froid ||| 0.6 0.6 0.6 0.6
cold ||| froide ||| 0.4 0.4 0.4 0.4
"""


def random_bitext(seed):
    random, pairs = np.random.default_rng(seed), []
    for _ in range(25):
        source, target = (random.integers(4, 8, random.integers(1, 8)).tolist() for _ in range(2))
        cells = itertools.product(range(len(source)), range(len(target)))
        pairs.append((source, target, [(i, j) for i, j in cells if random.random() < 0.5 / (1 + abs(i - j)) ** 2]))
    sources, targets, links = zip(*pairs, strict=True)
    flat = Ragged.from_rows([list(itertools.chain(*each)) for each in links])
    return pairs, Bitext.from_links(Ragged.from_rows(sources), Ragged.from_rows(targets), flat)


def by_definition(pairs, longest):
    found = Counter()
    for source, target, links in pairs:
        spans = (itertools.combinations(range(len(side) + 1), 2) for side in (source, target))
        for (a, b), (c, d) in itertools.product(*spans):
            inside = [(a <= i < b, c <= j < d) for i, j in links]
            if max(b - a, d - c) <= longest and (True, True) in inside and all(x == y for x, y in inside):
                found[tuple(source[a:b]), tuple(target[c:d])] += 1
    return found


def as_pairs(source, target):
    return zip(map(tuple, source.to_lists()), map(tuple, target.to_lists()), strict=True)


@pytest.mark.parametrize(("seed", "longest"), [(0, 1), (1, 3), (2, 5), (3, 15)])
def test_extraction_matches_the_definition(seed, longest):
    pairs, bitext = random_bitext(seed)
    assert Counter(as_pairs(*find_consistent_spans(bitext, longest).words(bitext))) == by_definition(pairs, longest)


def test_frequencies_are_discounted_and_templates_give_some_back():
    pairs, bitext = random_bitext(4)
    counts, choices = by_definition(pairs, 3), np.zeros(len(bitext.source.values), np.int32)
    table = np.arange(8, dtype=np.int32) // 2
    classes = bitext._replace(source=bitext.source.mapped(table), target=bitext.target.mapped(table))
    found = []
    for given in None, classes:
        tuples, units = extract_phrases(bitext, given, None, choices, 8, 3, 10**6)
        names = as_pairs(*(side.take(units.tuples.values[1:]) for side in tuples))
        found.append(dict(zip(names, units.features[2:].astype(float), strict=True)))
    assert found[0].keys() == found[1].keys() == counts.keys()
    for side, name in enumerate(["direct", "inverse"]):
        column = list(UNIT_WEIGHTS).index(name)
        for pair, count in counts.items():
            total = sum(each for other, each in counts.items() if other[side] == pair[side])
            assert found[0][pair][column] == pytest.approx(math.log(total / (count - 0.75)), abs=0.01)
        gains = [found[0][pair][column] - found[1][pair][column] for pair in counts]
        assert min(gains) >= 0 and max(gains) > 0.1


def test_the_recipe_trains_on_four_pairs():
    source, target = ["the cat", "the dog", "a cat", "a dog runs"], ["le chat", "le chien", "un chat", "un chien court"]
    system = fstmt.train("phrase", source=source, target=target, tokenized=True, threads=1)
    assert system.translate(["the dog runs", "", "a yak"]) == ["le chien court", "", "un yak"]
    with pytest.raises(fstmt.FstmtError, match="no text of tuples"):
        fstmt.train("phrase", source=source, target=target, settings={"ngrams.tuple-lm.enabled": True})


@pytest.mark.parametrize("article", ["l'", "l&apos;"])
def test_an_import_scores_as_its_files_say(tmp_path, article):
    (tmp_path / "table").write_text(TABLE)
    (tmp_path / "lm").write_text(LM.replace("l'", article))
    (best,) = import_moses(tmp_path / "table", [tmp_path / "lm"], {"weights.lm": 1.0}).nbest("the cold water", 1)
    assert best.text == f"{article} eau froide"
    assert best.features["lm"] == pytest.approx(-2.2 * math.log(10), abs=1e-3)
    assert best.features["direct"] == pytest.approx(math.log(0.125 * 0.4), abs=0.01)
    assert best.features["lexical-inverse"] == pytest.approx(math.log(0.25 * 0.4), abs=0.01)


def test_an_import_can_be_tuned(cli, tmp_path):
    files = {"table": TABLE, "lm": LM, "en": "the cold water the cold water\n", "fr": "l' froid eau l' froid eau\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    model = tmp_path / "model"
    cli("import", tmp_path / "table", "--lm", tmp_path / "lm", "-o", model)
    system = fstmt.load(model)
    assert system.translate(files["en"]) != files["fr"].strip()
    assert fstmt.retune(system, [files["en"]] * 50, [files["fr"]] * 50).translate(files["en"]) == files["fr"].strip()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a ||| b", "expected source"),
        (" ||| b ||| 1 1 1 1", "expected source"),
        ("a ||| b ||| 1 1 1 1 ||| 0-0\rc ||| d ||| 1 1 1 1", "CR alone"),
        ("a ||| b ||| 1 1", "expected 4 scores"),
        ("a ||| b ||| 0,5 1 1 1", "expected numbers"),
        ("a ||| b ||| nan 1 1 1", "expected numbers"),
        ("a ||| b ||| -1 1 1 1", "must be probabilities"),
        ("a [X][X] [X] ||| b [X][X] [X] ||| 1 1 1 1", "hierarchical"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "table").write_text(f"{TABLE}\n{line}\n")
    with pytest.raises(InputError, match=f"line 6: .*{message}"):
        read_phrase_table(tmp_path / "table")


def test_real_tables_are_read(shared):
    tables = {path.name.partition(".")[0]: read_phrase_table(path) for path in shared.glob("formats/phrase-table/*")}
    assert {name: len(table.costs) for name, table in tables.items()} == {
        "jhu-log10": 1,
        "moses-counts": 4,
        "moses-old": 4,
        "moses-with-alignment": 4,
    }
    assert all(table.source.size >= 2000 and table.costs["direct"].min() > -1e-6 for table in tables.values())


def test_a_table_of_several_blocks(tmp_path):
    lines = [
        f"w{number % 9} x{number}|||y{number} ||| {1 / (number + 1)}" * (number % 5 > 0) for number in range(20_000)
    ]
    (tmp_path / "table").write_text("\n".join(lines))
    table, numbers = read_phrase_table(tmp_path / "table"), [number for number in range(20_000) if number % 5]
    assert table.source_vocab.decode(table.source) == [[f"w{number % 9}", f"x{number}"] for number in numbers]
    assert table.costs["direct"] == pytest.approx(np.log1p(numbers))
    (tmp_path / "table").write_text("\n".join([*lines, "a ||| b ||| 1 1"]))
    with pytest.raises(InputError, match="line 20001: expected 1 scores"):
        read_phrase_table(tmp_path / "table")
