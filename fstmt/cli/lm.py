"""`fstmt lm`: n-gram language models as ARPA files."""

import logging
import lzma
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fstmt.cli.options import ClusterAddress, Encoding, Threads, print_lines
from fstmt.core.errors import FstmtError, InputError, advise_on_encoding
from fstmt.core.lines import open_binary, split_tokens
from fstmt.core.overwrite_checks import check_not_input, is_nonempty_file
from fstmt.formats.conllu import read_sentence_blocks, read_sentences
from fstmt.formats.separated import join_with_tabs

if TYPE_CHECKING:
    from fstmt.core.ragged import Ragged
    from fstmt.core.vocab import Vocab
    from fstmt.ngram.model import NgramModel

app = typer.Typer(no_args_is_help=True, help="Train, score and mix n-gram language models.")

Text = Annotated[str, typer.Argument(help="Tokenised text, a sentence on each line; - is standard input.")]
ModelEncoding = Annotated[str, typer.Option(help="The encoding of ARPA files being read.")]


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
    threads: Threads = None,
    cluster: ClusterAddress = None,
) -> None:
    """Estimate a model from text."""
    from fstmt.core.parallel import open_workers
    from fstmt.ngram.arpa import write_arpa
    from fstmt.ngram.estimate import NgramSettings, estimate
    from fstmt.text.splitting import encode_lines

    settings = NgramSettings(order, smoothing, tuple(cutoff or ()), entropy_threshold)
    _check_destination(output, [text])
    with open_workers(threads, cluster) as workers:
        vocab, sentences = encode_lines(read_sentences(text, encoding), workers)
        _check_has_words(text, len(sentences.values), int((sentences.lengths == 0).sum()))
        model = estimate(sentences, len(vocab), settings, workers)
    write_arpa(output, model, vocab)


@app.command()
def score(
    model: Annotated[str, typer.Argument(help="An ARPA file.")],
    text: Text = "-",
    by_line: Annotated[bool, typer.Option("--by-line", help="Print each line's log10 probability instead.")] = False,
    encoding: Encoding = "utf-8",
    model_encoding: ModelEncoding = "utf-8",
) -> None:
    """Print a model's perplexity on text."""
    from fstmt.ngram.arpa import LN_10
    from fstmt.ngram.compile import compile_model
    from fstmt.ngram.score import perplexity, score_sentences

    ngrams, vocab = _read_model(model, model_encoding)
    fst, blocks = compile_model(ngrams), _encode_blocks(text, encoding, vocab)
    if by_line:
        for block in blocks:
            print_lines(f"{-cost / LN_10:.4f}" for cost in score_sentences(fst, block, fst.start, add_end=True))
        return
    result = perplexity(fst, blocks)
    print_lines(
        [
            f"perplexity with unknown words\t{result.with_unknown:.4f}",
            f"perplexity without unknown words\t{result.without_unknown:.4f}",
            f"unknown words\t{result.unknown}",
            f"tokens\t{result.tokens}",
        ]
    )


@app.command()
def mix(
    models: Annotated[list[str], typer.Argument(help="ARPA files.")],
    output: Annotated[Path, typer.Option("--output", "-o", readable=False, help="The ARPA file to write.")],
    dev: Annotated[str | None, typer.Option(help="Tokenised text to fit the weights on.")] = None,
    weight: Annotated[list[float] | None, typer.Option(help="A weight to use instead. Repeat for each model.")] = None,
    encoding: Encoding = "utf-8",
    model_encoding: ModelEncoding = "utf-8",
) -> None:
    """Interpolate models into one. Prints each one's weight, and its dev perplexity over their common vocabulary."""
    import numpy as np

    from fstmt.core.ragged import Ragged
    from fstmt.core.vocab import Vocab
    from fstmt.ngram import mix as mixing
    from fstmt.ngram.arpa import write_arpa

    if not weight and dev is None:
        raise FstmtError("give --dev to fit the weights on, or a --weight for each model")
    if weight and (len(weight) != len(models) or not all(1e-9 <= each <= 1e9 for each in weight)):
        which = "the model" if len(models) == 1 else f"each of the {len(models)} models"
        raise FstmtError(f"give a --weight above 0 for {which}")
    _check_destination(output, [*models, dev])
    read = [_read_model(path, model_encoding) for path in models]
    vocab = Vocab(word for _, own in read for word in own.words)
    parts, rows = [mixing.MixturePart(model, own.ids_in(vocab)) for model, own in read], []
    if dev is not None:
        sentences = Ragged.concatenate(_encode_blocks(dev, encoding, vocab))
        rows = list(mixing.score_under_parts(parts, sentences, len(vocab)))
    weights = np.array(weight) / sum(weight) if weight else mixing.fit_mixture_weights(np.array(rows))
    mixture = mixing.mix_models(parts, weights, len(vocab))
    write_arpa(output, mixture, vocab)
    lines = [
        join_with_tabs([str(name), f"{share:.4f}"])
        for name, share in zip([*models, output], [*weights, 1], strict=True)
    ]
    if dev is not None:
        rows.append(mixing.score_known_words(mixture, sentences))
        lines = [f"{line}\t{np.exp(-np.log(row).mean()):.6g}" for line, row in zip(lines, rows, strict=True)]
    if str(output) != "-":
        print_lines(["model\tweight" + "\tperplexity" * bool(rows), *lines])


def _read_model(path: str, encoding: str) -> tuple["NgramModel", "Vocab"]:
    """Read an ARPA file. If it is not in this encoding, the error advises `--model-encoding`."""
    from fstmt.ngram.arpa import read_arpa

    # A model and a text need not share an encoding: a model that fstmt wrote is UTF-8, whatever its text was.
    with advise_on_encoding("name the file's encoding with --model-encoding"):
        return read_arpa(path, encoding)


def _check_destination(output: Path, inputs: Sequence[str | None]) -> None:
    """Refuse to write over an input or anything but an ARPA file, or into a missing folder."""
    check_not_input([output], inputs)
    if is_nonempty_file(output) and not _is_arpa(output):
        raise FstmtError(f"{output} exists and is not an ARPA model; name another file, or delete that one first")
    if output.is_dir() or not output.parent.is_dir():
        raise FstmtError(f"cannot write {output}: name a file in a folder that exists")


def _is_arpa(path: Path) -> bool:
    """Whether a file has an ARPA header near its start."""
    try:
        with open_binary(path) as stream:
            return b"\\data\\" in stream.read(1 << 16).removeprefix(b"\xef\xbb\xbf").splitlines()
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return False


def _encode_blocks(path: str, encoding: str, vocab: "Vocab") -> Iterator["Ragged"]:
    """A text in the ids of `vocab`, a block at a time as it arrives."""
    words = blank = 0
    for lines in read_sentence_blocks(path, encoding):
        yield (block := vocab.encode(list(map(split_tokens, lines))))
        words, blank = words + len(block.values), blank + int((block.lengths == 0).sum())
    _check_has_words(path, words, blank)


def _check_has_words(path: str, words: int, blank: int) -> None:
    """Refuse a text that has no words, and warn of its blank lines."""
    if not words:
        raise InputError(path, None, "there are no words")
    if blank:
        logging.getLogger(__name__).warning("blank lines count as empty sentences, and the text has %d", blank)
