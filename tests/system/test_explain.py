import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from fstmt.core.errors import FstmtError
from fstmt.fst.sketch import sketch_lattice
from fstmt.system.explain.evidence import Example, contains_phrase
from fstmt.system.explain.explanation import explain
from fstmt.system.explain.page import to_html

CORPUS = Path(__file__).parents[2] / "recipes" / "demo" / "en-es.tsv"
SENTENCE = "The black dog sleeps in the garden."


@pytest.fixture(scope="module")
def explanation(demo_system):
    return explain(demo_system.model, SENTENCE)


@pytest.fixture
def verdict(demo_system):
    pytest.importorskip("pynini")
    return lambda want, sentence=SENTENCE, system=demo_system: explain(system.model, sentence, want).verdict


def test_pieces_and_features_both_add_up_to_the_translation(demo_system, explanation):
    assert explanation.translation == demo_system.translate(SENTENCE)
    words = [word for piece in explanation.pieces for word in piece.target]
    assert words == ["el", "perro", "negro", "duerme", "en", "el", "jardín", "."]
    assert sum(piece.cost for piece in explanation.pieces) == pytest.approx(explanation.cost, abs=1e-3)
    assert sum(share.cost for share in explanation.shares) == pytest.approx(explanation.cost, abs=1e-3)
    assert {("black", "negro"), ("dog", "perro")} <= {(explanation.tokens[i], words[j]) for i, j in explanation.links}
    assert explanation.order == [0, 2, 1, 3, 4, 5, 6, 7]


def test_runners_up_are_distinct_and_their_margins_are_accounted_for(explanation):
    texts, margins, _ = zip(*explanation.rivals, strict=True)
    assert len({*texts, explanation.translation}) == len(texts) + 1
    assert list(margins) == sorted(margins) and margins[0] > 0
    for rival in explanation.rivals:
        assert sum(share.cost for share in rival.differences) == pytest.approx(rival.margin, abs=0.05)


def test_a_step_after_the_search_is_owned_up_to(demo_system, explanation):
    assert "later step" not in to_html(explanation)
    remembering = demo_system.with_memory({SENTENCE: "Otra cosa {0}."})
    assert "A later step made it: Otra cosa {0}." in to_html(remembering.explain(SENTENCE))


def test_examples_have_both_sides_of_their_piece(demo_system):
    corpus = [Example(1, "A cat.", "Un gato."), Example(2, "A dog barks.", "Un can ladra.")]
    corpus += [Example(3, "My old dog is here.", "Mi perro viejo está aquí."), Example(7, "My dog.", "Mi perro.")]
    dog, name = explain(demo_system.model, "dog Zoltan", corpus=corpus).pieces
    assert dog.evidence == (3, 2, [corpus[3], corpus[2]])
    assert (name.is_learned, name.evidence) == (False, None)


def test_phrases_are_held_whole():
    assert contains_phrase(["a", "b", "c"], ["b", "c"]) and contains_phrase([], [])
    assert not contains_phrase(["a", "b", "c"], ["a", "c"]) and not contains_phrase(["ab"], ["b"])


def test_wanting_what_was_chosen(verdict, explanation):
    assert verdict(explanation.translation).kind == "chosen"


def test_an_outscored_translation_has_the_margin_that_the_decoder_gives_it(verdict, explanation):
    for rival in explanation.rivals[:2]:
        found = verdict(rival.text)
        assert (found.kind, found.margin) == ("outscored", pytest.approx(rival.margin, abs=1e-3))
    assert "lm" in [share.feature for share in verdict("El negro perro duerme en el jardín.").differences[:3]]


def test_a_translation_that_a_narrow_search_loses(verdict, demo_system):
    random, narrow = np.random.default_rng(0), demo_system.with_search(0.01, 1)
    sentences = [" ".join(random.choice(demo_system.model.source_vocab.words[:60], 6)) for _ in range(30)]
    good, hasty = demo_system.with_search(20, 2000).translate(sentences, 1), narrow.translate(sentences, 1)
    sentence, want = next((s, one) for s, one, other in zip(sentences, good, hasty, strict=True) if one != other)
    found = verdict(want, sentence, narrow)
    assert found.kind == "lost" and found.margin < 0


@pytest.mark.parametrize(
    ("want", "source_blamed", "target_blamed", "reason"),
    [
        ("El chucho negro duerme en el jardín.", ("dog",), ("chucho",), "“chucho” is not in the training data"),
        ("El gato negro duerme en el jardín.", ("dog",), ("gato",), "“gato” is known, but not as a translation"),
        ("El perro duerme en el jardín.", ("black",), (), "no translation of “black”"),
        ("El perro negro perro duerme en el jardín.", (), (), "“perro” cannot come after “el perro negro”"),
    ],
)
def test_an_unreachable_translation_is_blamed_on_its_words(verdict, want, source_blamed, target_blamed, reason):
    found = verdict(want)
    assert (found.kind, found.source_blamed, found.target_blamed) == ("unreachable", source_blamed, target_blamed)
    assert reason in " ".join(found.reasons)


def test_wanting_too_little(verdict):
    assert "cannot stop there" in verdict("perro", "dog dog").reasons[0]
    assert verdict("").kind == "unreachable"


def test_blank_and_endless_sentences_are_refused(demo_system):
    with pytest.raises(FstmtError, match="blank"):
        explain(demo_system.model, " ")
    with pytest.raises(FstmtError, match="5,000 tokens"):
        explain(demo_system.model, "dog " * 5000)


def test_the_drawn_lattice_has_the_best_sentences_and_no_others(explanation):
    expected, drawn = explanation.lattice.nbest(6), sketch_lattice(explanation.lattice, 6)
    costs = {tuple(each.words): each.cost - expected[0].cost for each in expected}
    assert {tuple(each.words): each.cost for each in drawn.nbest(100)} == pytest.approx(costs, abs=0.11)
    assert len(drawn.graph.label) < sum(map(len, costs))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_on_the_page(demo_system):
    pytest.importorskip("pynini")
    markup = '</title></svg><script>alert(1)</script><img src=x onerror="alert(2)">'
    corpus = [Example(1, f"dog {markup}", f"perro {markup}")]
    page = Page(to_html(explain(demo_system.model, f"The dog {markup}", f"<b>{markup}", corpus)))
    assert not {"script", "img", "b", "link"} & set(page.tags) and page.tags.count("svg") == 2
    assert not {"src", "href", "onerror"} & page.attributes
    assert f"The dog {markup}" in page.text and f"perro {markup}" in page.text


def test_the_command(cli, demo_model, tmp_path):
    sentence = "The black dog [bold]\x1b[2J sleeps."
    done = cli("explain", demo_model, sentence, "--pairs", CORPUS, "--html", tmp_path / "page.html")
    assert "[bold]" in done.stdout and "\x1b" not in done.stdout
    line, source = re.search(r"→ duerme.* (\d+) +(.*?)  ", done.stdout).groups()
    assert CORPUS.read_text().split("\n")[int(line) - 1].startswith(source + "\t")
    assert "duerme" in Page((tmp_path / "page.html").read_text()).text


def test_the_command_refuses_what_it_cannot_do(cli, demo_model, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert "not be overwritten" in cli("explain", demo_model, "dog", "--html", notes, fails=True).stderr
    assert "--target" in cli("explain", demo_model, "dog", "--source", notes, fails=True).stderr
    assert notes.read_text() == "mine"
