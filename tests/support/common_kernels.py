"""Records the kernels that worker processes compile ahead. Run this file after changing a kernel's arguments."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import fstmt
from fstmt.cli.demo import demo
from fstmt.core.compile_ahead import COMMON_KERNELS
from fstmt.core.dispatchers import Kernel
from fstmt.core.folders import bundled_folder
from fstmt.core.kernel_signatures import describe_kernel, find_kernel


def record_kernels(folder):
    """The demo's kernels, and then those that loading and tuning add. Each group is listed from its last kernel to its
    first, so that workers start with the decoder, which is slowest, and meet their parent half way."""
    calls, call_kernel = {}, Kernel.__call__

    def record(kernel, *values):
        calls[kernel, tuple(map(kernel.typeof_pyval, values))] = None
        return call_kernel(kernel, *values)

    Kernel.__call__ = record
    demo(folder / "model", threads=1)
    in_demo = len(calls)
    fstmt.load(folder / "model").translate("A dog runs.", threads=1)
    os.environ["FSTMT_STAGES"] = str(folder / "stages")
    corpus = bundled_folder("recipes") / "demo" / "en-es.tsv"
    dev = [tuple(line.split("\t")) for line in corpus.read_text(encoding="utf-8").splitlines()]
    fstmt.train(pairs=dev[::2], dev_pairs=dev[1::2], settings={"tune.iterations": 1}, threads=1)
    for kernel, arguments in list(calls)[:in_demo][::-1] + list(calls)[in_demo:][::-1]:
        line = json.dumps(describe_kernel(kernel.py_func, arguments))
        assert find_kernel(json.loads(line)) == (kernel, arguments), f"kernel_signatures.py cannot rebuild {line}"
        yield line + "\n"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        text = "".join(record_kernels(Path(scratch)))
    Path(sys.argv[1] if sys.argv[1:] else COMMON_KERNELS).write_text(text, encoding="utf-8")
