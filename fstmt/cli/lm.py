"""`fstmt lm`: n-gram language models as ARPA files."""

import logging
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fstmt.cli.options import Encoding, print_lines
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import read_blocks, split_tokens

if TYPE_CHECKING:
    from fstmt.core.ragged import Ragged

app = typer.Typer(no_args_is_help=True, help="Train and score n-gram language models.")

Text = Annotated[str, typer.Argument(help="Tokenised text, a sentence on each line; - is standard input.")]


@app.command()
def train(
    text: Text,
    output: Annotated[Path, typer.Option("--output", "-o", readable=False, help="The ARPA file to write.")],
    order: Annotated[int, typer.Option(help="The length of the longest n-grams.")] = 5,
    smoothing: Literal["kneser-ney", "witten-bell"] = "kneser-ney",
    cutoff: Annotated[
        list[int] | None,
        typer.Option(min=0, help="Drop n-grams seen this often or less. Repeat for each order; the last holds on."),
    ] = None,
    entropy_threshold: Annotated[
        float, typer.Option(help="Drop n-grams whose loss raises perplexity by less than this fraction; try 1e-7.")
    ] = 0.0,
    encoding: Encoding = "utf-8",
) -> None:
    """Estimate a model from text."""
    from fstmt.core.vocab import Vocab
    from fstmt.ngram.arpa import write_arpa
    from fstmt.ngram.estimate import NgramSettings, estimate

    settings = NgramSettings(order, smoothing, tuple(cutoff or ()), entropy_threshold)
    _check_destination(output, text)
    vocab = Vocab()
    sentences = _read_sentences(text, encoding, vocab.add)
    write_arpa(output, estimate(sentences, len(vocab), settings), vocab)


@app.command()
def score(
    model: Annotated[str, typer.Argument(help="An ARPA file.")],
    text: Text = "-",
    by_line: Annotated[bool, typer.Option("--by-line", help="Print each line's log10 probability instead.")] = False,
    encoding: Encoding = "utf-8",
    model_encoding: Annotated[str, typer.Option(help="The encoding of the ARPA file.")] = "utf-8",
) -> None:
    """Print a model's perplexity on text."""
    from fstmt.core.vocab import UNKNOWN
    from fstmt.ngram.arpa import LN_10, read_arpa
    from fstmt.ngram.compile import compile_model
    from fstmt.ngram.score import perplexity, sentence_costs

    try:
        ngrams, vocab = read_arpa(model, model_encoding)
    except InputError as error:
        # The two files need not share an encoding: a model that fstmt wrote is UTF-8, whatever its text was.
        raise FstmtError(str(error).replace("with --encoding", "with --model-encoding")) from None
    sentences = _read_sentences(text, encoding, lambda word: vocab.ids.get(word, UNKNOWN))
    fst = compile_model(ngrams)
    if by_line:
        print_lines(f"{-cost / LN_10:.4f}" for cost in sentence_costs(fst, sentences, fst.start, close=True))
        return
    result = perplexity(fst, sentences)
    print_lines(
        [
            f"perplexity with unknown words\t{result.with_unknown:.4f}",
            f"perplexity without unknown words\t{result.without_unknown:.4f}",
            f"unknown words\t{result.unknown}",
            f"tokens\t{result.tokens}",
        ]
    )


def _check_destination(output: Path, text: str) -> None:
    source = Path("/dev/stdin" if text == "-" else text)
    if output.is_file() and source.exists() and output.samefile(source):
        raise FstmtError(f"{output} is the training text; name another file for the model")
    if output.is_dir() or not output.parent.is_dir():
        raise FstmtError(f"cannot write {output}: name a file in a folder that exists")


def _read_sentences(path: str, encoding: str, id_of: Callable[[str], int]) -> "Ragged":
    """Words become ids a block at a time, so that a large text is never held as strings."""
    import numpy as np

    from fstmt.core.ragged import Ragged

    blocks = (list(map(split_tokens, lines)) for lines in read_blocks(path, encoding))
    sentences = Ragged.concatenate(
        Ragged.from_lengths(list(map(len, block)), np.fromiter(map(id_of, chain.from_iterable(block)), np.int32))
        for block in blocks
    )
    if not len(sentences.values):
        raise InputError(path, None, "there are no words")
    if blank := np.count_nonzero(sentences.lengths == 0):
        logging.getLogger(__name__).warning("blank lines count as empty sentences, and the text has %d", blank)
    return sentences
