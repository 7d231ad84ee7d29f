"""The neural recipes beside `default` and `g2p`, and their speed beside a Transformer's in CTranslate2.

The whole topic trains for about an hour. `python -m benchmarks.neural MODEL` only times a model of multi30k en-de.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.characters import LANGUAGES, trial, word_error_rate
from benchmarks.measure import DATA, Row, scaled, time_in_turns
from benchmarks.real_data import fill_catalogues, score_dev, score_entries
from benchmarks.tasks import EN_DE, EN_FR, EUROPARL, FISHER, TANAKA, Task, trained, translated
from fstmt.core.lines import read_lines
from fstmt.system.system import load

PEER = DATA.parent / "peers/transformer-en-de"
_PEER_TRAINING_SECONDS = 25 * 60


def rows() -> Iterator[Row]:
    model, run = trained(EN_DE, "neural", afresh=True)
    yield Row(EN_DE.name, "training and tuning, CPU s", run.seconds / scaled(1), "Transformer", _PEER_TRAINING_SECONDS)
    yield from speed_rows(model)
    for task in (EN_DE, EN_FR, TANAKA, EUROPARL, FISHER):
        neural = model if task is EN_DE else trained(task, "neural").model
        yield Row(task.name, "BLEU", _score(task, neural), "default", _score(task, trained(task).model))
    yield from pronunciation_rows()
    yield from small_corpus_rows()


def _score(task: Task, model: Path) -> float:
    return task.bleu(translated(model, task.source_file("test")).output)


def pronunciation_rows() -> Iterator[Row]:
    def compare(task: str, files: str) -> Row:
        train, test = (DATA / "g2p" / files.format(split) for split in ("train", "test"))
        ours, plain = (word_error_rate(trial(recipe, train, test).answers, test) for recipe in ("neural-g2p", "g2p"))
        return Row(task, "WER", ours, "g2p", plain)

    languages = [compare(f"SIGMORPHON {key}", f"sigmorphon2020/{key}.{{}}.tsv") for key in LANGUAGES]
    yield from languages
    yield Row(
        "SIGMORPHON, mean",
        "WER",
        mean(row.ours for row in languages),
        "g2p",
        mean(row.theirs or 0 for row in languages),
    )
    yield compare("CMUdict", "cmudict/{}.tsv")


def small_corpus_rows() -> Iterator[Row]:
    for language in ("aym", "bzd"):
        yield Row(
            f"AmericasNLP es-{language}", "chrF", score_dev(language, recipe="neural"), "default", score_dev(language)
        )
    for language in ("de", "pl", "zh_CN"):
        ours, plain = (score_entries(fill_catalogues(language, recipe=recipe)) for recipe in ("neural", "default"))
        yield Row(f"l10n en-{language}", "chrF", ours, "default", plain)


def speed_rows(model: Path) -> Iterator[Row]:
    """From lines to lines on one thread, once loaded. The scores show what quality each speed buys."""
    import ctranslate2
    import sentencepiece

    peer = ctranslate2.Translator(str(PEER), compute_type="int8", intra_threads=1)
    pieces, system = sentencepiece.SentencePieceProcessor(str(PEER / "pieces.model")), load(model)
    dev, test = (list(read_lines(EN_DE.source_file(split))) for split in ("dev", "test"))

    def run_peer(lines: list[str], beam: int) -> list[str]:
        tokens = pieces.encode(lines, out_type=str, num_threads=1)
        results = peer.translate_batch(tokens, max_batch_size=64, beam_size=beam)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    peers = {"CTranslate2, greedy": partial(run_peer, beam=1), "CTranslate2, beam 4": partial(run_peer, beam=4)}
    translators: list[Callable[[list[str]], list[str]]] = [
        lambda lines: system.translate(lines, threads=1),
        *peers.values(),
    ]
    bleu, *peer_bleus = (EN_DE.bleu("".join(f"{line}\n" for line in translate(test))) for translate in translators)
    seconds, *peer_seconds = time_in_turns([partial(partial, translate, dev + test) for translate in translators], 3)
    words = sum(len(line.split()) for line in dev + test)
    for name, their_bleu, their_seconds in zip(peers, peer_bleus, peer_seconds, strict=True):
        yield Row(EN_DE.name, "BLEU", bleu, name, their_bleu)
        yield Row(EN_DE.name, "source words/s, unscaled", words / seconds, name, words / their_seconds)


if __name__ == "__main__":
    for row in speed_rows(Path(sys.argv[1])):
        ratio = row.ours / (row.theirs or 1)
        print(f"{row.measure}: {row.ours:,.1f}; {row.peer}: {row.theirs:,.1f}; ratio {ratio:.2f}")
