"""Other CTC decoders, as a script for whichever Python has them: PEER LOGPROBS VOCAB ARPA WORDS.

It prints JSON: the transcripts and the CPU seconds of decoding alone.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Chosen on the dev set, where narrower beams than these cost accuracy. Its LM's scores are in base 10.
FLASHLIGHT = {"beam_size": 100, "beam_size_token": 10, "beam_threshold": 14, "lm_weight": 2.0, "word_score": 0.0}

Recogniser = Callable[[Any], str]


def build_pyctcdecode(symbols: list[str], arpa: str, words: list[str]) -> Recogniser:
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(symbols, arpa, words, alpha=0.6, beta=1.5)
    return lambda frames: decoder.decode(frames, beam_width=100)


def build_flashlight(symbols: list[str], arpa: str, words: list[str]) -> Recogniser:
    from flashlight.lib.text import decoder as flashlight
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words, ids = [*words, "<unk>"], {symbol: number for number, symbol in enumerate(symbols)}
    lm, trie = KenLM(arpa, Dictionary(words)), flashlight.Trie(len(symbols), ids["|"])
    for number, word in enumerate(words[:-1]):
        trie.insert([ids[letter] for letter in word + "|"], number, lm.score(lm.start(False), number)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        **FLASHLIGHT, unk_score=-np.inf, sil_score=0, log_add=False, criterion_type=flashlight.CriterionType.CTC
    )
    decoder = flashlight.LexiconDecoder(options, trie, lm, ids["|"], ids["<pad>"], len(words) - 1, [], False)

    def recognise(frames: Any) -> str:
        best = decoder.decode(frames.ctypes.data, *frames.shape)[0]
        return " ".join(words[word] for word in best.words if word >= 0)

    return recognise


PEERS = {"pyctcdecode": build_pyctcdecode, "flashlight-text": build_flashlight}


def main(peer: str, logprobs: str, vocab: str, arpa: str, words: str) -> None:
    numbers = json.loads(Path(vocab).read_text("utf-8"))
    recognise = PEERS[peer](sorted(numbers, key=numbers.get), arpa, Path(words).read_text("utf-8").split())
    matrices = [np.ascontiguousarray(frames, np.float32) for frames in np.load(logprobs).values()]
    started = time.process_time()
    transcripts = list(map(recognise, matrices))
    print(json.dumps({"transcripts": transcripts, "seconds": time.process_time() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
