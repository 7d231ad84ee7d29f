"""One timed pass in a process of its own, as a script for any Python: ENGINE MODEL OPTIONS WARM_UP LINES.

It translates the file WARM_UP, then the file LINES, and prints JSON with the second's output and CPU seconds.
"""

import gc
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Translate = Callable[[list[str]], list[str]]


def load_fstmt(model: str, **changes: dict[str, Any]) -> Translate:
    """`changes` has the arguments for some of the system's `with_` methods."""
    import fstmt

    system = fstmt.load(model)
    for method, arguments in changes.items():
        system = getattr(system, method)(**arguments)
    return lambda lines: system.translate(lines, threads=1)


def load_ctranslate2(model: str, beam: int) -> Translate:
    import ctranslate2
    import sentencepiece

    translator = ctranslate2.Translator(model, compute_type="int8", intra_threads=1)
    pieces = sentencepiece.SentencePieceProcessor(f"{model}/pieces.model")

    def translate(lines: list[str]) -> list[str]:
        tokens = pieces.encode(lines, out_type=str, num_threads=1)
        results = translator.translate_batch(tokens, max_batch_size=64, beam_size=beam)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


ENGINES: dict[str, Callable[..., Translate]] = {"fstmt": load_fstmt, "ctranslate2": load_ctranslate2}


def main(engine: str, model: str, options: str, *files: str) -> None:
    translate = ENGINES[engine](model, **json.loads(options))
    warm_up, lines = (Path(file).read_text("utf-8").split("\n")[:-1] for file in files)
    translate(warm_up)
    gc.collect()  # or the timed pass might pay for the objects of start-up
    started = time.process_time()
    outputs = translate(lines)
    seconds = time.process_time() - started
    print(json.dumps({"output": "".join(line + "\n" for line in outputs), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
