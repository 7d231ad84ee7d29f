"""Files of trees in Penn brackets, one to a line or indented over several."""

import re
from collections.abc import Iterator

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.text.brackets import parse_brackets
from fstmt.text.factors import Analysed

TREEBANK_SUFFIXES = (".mrg", ".ptb", ".penn", ".trees")
_BANNER = "*x*"  # begins each line of the notice at the top of some Penn Treebank files
_OPENS_TREE = re.compile(r"\s*\((?!\s+[^\s(])", re.ASCII)  # unlike the sentence "( a remark )"


def read_treebank(path: FilePath, encoding: str = "utf-8") -> Iterator[Analysed]:
    """Each tree's words with their factors. A line of plain words between the trees is a sentence that has none."""
    lines, depth, first = list[str](), 0, 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        if lines or _OPENS_TREE.match(line):
            first, depth = first if lines else number, depth + line.count("(") - line.count(")")
            lines.append(line)
            if depth <= 0:
                try:
                    yield Analysed.of(parse_brackets(" ".join(lines)))
                except FstmtError as error:
                    raise InputError(path, first, str(error)) from None
                lines, depth = [], 0
        elif not line.startswith(_BANNER) and (words := split_tokens(line)):
            if line.count(")") > line.count("(") and any(word != ")" and word.endswith(")") for word in words):
                raise InputError(path, number, "this line closes a bracket that is not open")
            yield Analysed.of({"word": words})
    if lines:
        raise InputError(path, first, "the tree that begins here lacks a closing bracket")
