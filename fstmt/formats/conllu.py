"""CoNLL-U, the format of Universal Dependencies."""

import re
import sys
from collections.abc import Iterator
from itertools import chain, groupby, islice

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, content_suffix, read_blocks, read_lines, split_tokens
from fstmt.formats.treebanks import TREEBANK_SUFFIXES, read_treebank
from fstmt.text.factors import CONLLU_FACTORS, Analysed, compute_depths

_COLUMNS = 10
_SENTENCES_PER_BLOCK = 200
_ID = re.compile(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")
_HEAD = CONLLU_FACTORS.index("head")

_Word = list[str]  # a value for each of CONLLU_FACTORS


def read_sentence_blocks(path: FilePath, encoding: str = "utf-8", block_bytes: int = 1 << 16) -> Iterator[list[str]]:
    """Like `read_blocks`, but a file whose name says that it is CoNLL-U or a treebank gives its sentences."""
    if (suffix := content_suffix(path)) not in (".conllu", ".conll", *TREEBANK_SUFFIXES):
        return read_blocks(path, encoding, block_bytes)
    sentences = read_treebank(path, encoding) if suffix in TREEBANK_SUFFIXES else read_conllu(path, encoding)
    return iter(lambda: list(islice(sentences, _SENTENCES_PER_BLOCK)), [])


def read_sentences(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """Each line of a text file, or each sentence of a CoNLL-U file or a treebank."""
    return chain.from_iterable(read_sentence_blocks(path, encoding))


def read_conllu(path: FilePath, encoding: str = "utf-8") -> Iterator[Analysed]:
    """Each sentence, in surface tokens with their factors. A block of only comments with a `# text` is an empty one."""
    for is_filled, block in groupby(enumerate(read_lines(path, encoding), 1), lambda line: bool(line[1].strip())):
        lines = list(block)
        if is_filled and re.search("\r[0-9]+\t", lines[0][1]):
            raise InputError(path, lines[0][0], "its lines end in CR alone; save the file with LF or CRLF line ends")
        if is_filled and any(not line.startswith("#") or line.startswith("# text") for _, line in lines):
            yield _parse_sentence(path, lines)


def _parse_sentence(path: FilePath, lines: list[tuple[int, str]]) -> Analysed:
    """Parse a block of numbered lines. Empty nodes are skipped, and so are factors that no word has."""
    words: list[_Word] = []
    contractions: dict[int, tuple[int, str]] = {}  # by first word: the end, and the token as written
    for number, line in lines:
        if line.startswith("#"):
            continue
        # A space inside a word becomes a no-break space, so that the word stays one token.
        fields = [sys.intern("\xa0".join(split_tokens(field)) or "_") for field in line.strip(" \t").split("\t")]
        if len(fields) != _COLUMNS or not (found := _ID.fullmatch(fields[0])):
            raise InputError(path, number, f"expected a word's number and {_COLUMNS - 1} more columns, parted by tabs")
        if found[2] != "." and int(found[1]) != len(words) + 1:
            raise InputError(path, number, f"expected word {len(words) + 1}; a blank line must end each sentence")
        if found[2] == "-":
            contractions[len(words)] = max(int(found[3]), len(words) + 1), fields[1]
        elif not found[2]:
            words.append(fields[1 : len(CONLLU_FACTORS) + 1])
    try:
        tokens = _merge_multiword_tokens(words, contractions)
    except FstmtError as error:
        raise InputError(path, lines[0][0], f"in this sentence, {error}") from None
    columns = {name: [token[column] for token in tokens] for column, name in enumerate(CONLLU_FACTORS)}
    return Analysed.of({name: values for name, values in columns.items() if name == "word" or set(values) - {"_"}})


def _merge_multiword_tokens(words: list[_Word], contractions: dict[int, tuple[int, str]]) -> list[_Word]:
    """Make a contraction such as "du" one token, with the factors of its part that is nearest the root."""
    is_parsed = any(word[_HEAD] != "_" for word in words)
    depths = compute_depths([word[_HEAD] if is_parsed else "0" for word in words])
    if not contractions:
        return words
    tokens, token_of = list[_Word](), [0]
    while (start := len(token_of) - 1) < len(words):
        end, written = contractions.get(start, (start + 1, words[start][0]))
        if end > len(words):
            raise FstmtError(f"the range of '{written[:60]}' runs past the last word")
        tokens.append([written, *words[min(range(start, end), key=depths.__getitem__)][1:]])
        token_of += [len(tokens)] * (end - start)
    for token in tokens if is_parsed else ():
        token[_HEAD] = str(token_of[int(token[_HEAD])])
    return tokens
