"""Running the grammar compiler in a child process with a time limit, since pynini can hang or crash."""

import signal
import subprocess
import sys
from pathlib import Path
from typing import Any


def run_worker(arguments: list[Any], seconds: float, last_output: Path) -> str:
    """Run `compiler_worker`, which must write `last_output` within `seconds`. Returns what went wrong, or ""."""
    command = [sys.executable, "-P", "-m", "fstmt.grammar.compiler_worker", *map(str, arguments)]
    try:
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return (
            f"it was still compiling after {seconds:g} seconds. pynini never finishes determinising some machines, nor "
            "searching one with a negative cycle; if this one is merely large, allow it more `seconds`"
        )
    last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if process.returncode < 0:
        crash = signal.Signals(-process.returncode).name
        return f"pynini crashed on it ({crash}); it may be damaged, or too large for the memory. {last_line}".strip()
    return (last_line or "it stopped Python") if process.returncode or not last_output.exists() else ""
