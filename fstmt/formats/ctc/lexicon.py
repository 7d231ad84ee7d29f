"""A model's source words as a trie of letters, spelled as a recogniser can spell them."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import regex

from fstmt.core.arrays import Array, Longs, Records
from fstmt.core.hash_table import VACANT
from fstmt.core.trie import Trie
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, UNKNOWN
from fstmt.formats.ctc.symbols import Symbols, encode_letters, fold_spelling
from fstmt.formats.source_lm import SourceLm
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs

SPACE = ord(" ")
LETTER_BITS = 0xFFFFFFFF  # of a trie's edge; the rest is its parent
MAX_HOMOGRAPHS = 3
_FLAT_WORD_COST, _FLAT_UNKNOWN_COST = 3.0, 6.0

# `lookahead` is the least unigram cost of a word at or below the node. The node's own words are `first:first + count`.
# `next_letters` has a bit for each child's letter, modulo 32, which saves most look-ups that would fail.
NODE = np.dtype([("lookahead", "f4"), ("first", "i4"), ("count", "i4"), ("next_letters", "u4")])
# A word is one of the LM's tokens, or two that are written as one, such as `dog` and `'s`.
WORD = np.dtype([("token", "i4"), ("second_token", "i4")])

_SPOKEN_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}'.-]*")
_CLITIC = regex.compile(r"'\p{L}*|n't")
_ACCENT = regex.compile(r"\p{Mn}")


class Network(NamedTuple):
    """The lexicon and the LM as kernels read them."""

    edges: Longs
    nodes: Records
    words: Records
    lm: Fst
    unknown_lookahead: float


class Lexicon(NamedTuple):
    network: Network
    words: list[str]

    @staticmethod
    def build(source: SourceLm, symbols: Symbols) -> "Lexicon":
        lm = source.fst or _make_flat_lm(len(source.vocab))
        arcs = lm.to_arcs()
        unigram_costs = np.zeros(len(source.vocab), np.float32)
        unigram_costs[arcs.label[arcs.source == 0]] = arcs.cost[arcs.source == 0]
        alphabet = set(" ").union(*symbols.spellings)
        entries = [
            (spelling, word, tokens)
            for word, tokens in _list_words(source, arcs)
            for spelling in _list_spellings(word, alphabet, symbols.is_wordpiece)
        ]
        trie, word_nodes = Trie.of(encode_letters([spelling for spelling, _, _ in entries]))
        words = np.array([tokens for _, _, tokens in entries], WORD)
        costs = unigram_costs[words["token"]]
        order = np.lexsort((costs, word_nodes))
        network = Network(
            trie.edges, _describe_nodes(trie, word_nodes, costs), words[order], lm, float(unigram_costs[UNKNOWN])
        )
        return Lexicon(network, [entries[index][1] for index in order.tolist()])

    def spell_prefix(self, node: int) -> str:
        """The letters that lead to a node, with hyphens for spaces."""
        letters, edges = "", self.network.edges
        while node != len(edges):
            node, letters = int(edges[node] >> 32), chr(edges[node] & LETTER_BITS) + letters
        return letters.replace(" ", "-")


def _make_flat_lm(size: int) -> Fst:
    """What stands in for a missing LM. It prefers known words, and its costs are too low to make words run together."""
    labels, state = np.arange(END, size, dtype=np.int32), np.zeros(size - END, np.int32)
    costs = np.where(labels == UNKNOWN, _FLAT_UNKNOWN_COST, _FLAT_WORD_COST).astype(np.float32)
    return Fst.from_arcs(MachineArcs(state, labels, state, costs, np.full(1, NO_STATE, np.int32), costs[:1], 0))


def _list_words(source: SourceLm, arcs: MachineArcs) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each word that can be said, with its tokens. Tokens cut at an apostrophe are joined where the LM has the pair."""
    texts = [token.replace("&apos;", "'").replace("’", "'") for token in source.vocab.spellings]
    is_clitic = np.array([bool(_CLITIC.fullmatch(text)) for text in texts])
    is_word = np.array([bool(_SPOKEN_WORD.fullmatch(text)) for text in texts]) & ~is_clitic
    is_elided = np.array([text.endswith("'") for text in texts])
    yield from ((texts[token], (token, EPSILON)) for token in np.flatnonzero(is_word).tolist())
    terms = dict.fromkeys(_SPOKEN_WORD.findall(" ".join(source.phrases)))
    yield from ((term, (UNKNOWN, EPSILON)) for term in terms if term not in source.vocab)
    token_before = np.full(len(arcs.failure_state), EPSILON)
    is_unigram = (arcs.source == 0) & (arcs.next_state > 0) & (arcs.label >= FIRST_WORD)
    token_before[arcs.next_state[is_unigram]] = arcs.label[is_unigram]
    first, second = token_before[arcs.source], arcs.label
    is_joined = is_word[first] & np.where(is_elided[first], is_word[second], is_clitic[second])
    for pair in zip(first[is_joined].tolist(), second[is_joined].tolist(), strict=True):
        if texts[pair[1]] != "'":  # a plural's apostrophe is not heard
            yield texts[pair[0]] + texts[pair[1]], pair


def _list_spellings(word: str, alphabet: set[str], is_wordpiece: bool) -> list[str]:
    """The ways to spell a word in the alphabet. A hyphen is a space or nothing, and accents go if they must."""
    plain = fold_spelling(word)
    if alphabet.issuperset(plain) and "'" not in plain:
        return [plain]
    parts = "".join(
        letter if letter in alphabet else _ACCENT.sub("", unicodedata.normalize("NFD", letter)).casefold()
        for letter in plain.replace("-", " ").replace(".", " ")
    )
    parts = parts if "'" in alphabet else parts.replace("'", "")
    ways = [parts, parts.replace(" ", ""), *[parts.replace("'", "' ")] * is_wordpiece]
    return list(dict.fromkeys(" ".join(way.split()) for way in ways)) if alphabet.issuperset(parts) else []


def _describe_nodes(trie: Trie, word_nodes: Array, costs: Array) -> Records:
    """The NODE records, for words that are sorted by node and then by cost."""
    nodes, counts = np.zeros(trie.nodes, NODE), np.bincount(word_nodes, minlength=trie.nodes)
    nodes["first"], nodes["count"] = np.cumsum(counts) - counts, np.minimum(counts, MAX_HOMOGRAPHS)
    edges = trie.edges[trie.edges != VACANT]
    np.bitwise_or.at(nodes["next_letters"], edges >> 32, (1 << (edges & 31)).astype(np.uint32))
    lookahead = np.full(trie.nodes, costs.max(initial=0), np.float32)
    while len(word_nodes):
        np.minimum.at(lookahead, word_nodes, costs)
        goes_on = word_nodes != trie.root
        word_nodes, costs = trie.edges[word_nodes[goes_on]] >> 32, costs[goes_on]
    nodes["lookahead"] = lookahead
    return nodes
