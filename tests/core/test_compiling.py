"""Compiling kernels: the workers that do it ahead, the locks between processes, and what the user is shown."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import common_kernels
import numpy as np
import psutil
import pytest
from rich.console import Console

from fstmt.cli import progress
from fstmt.core import compile_ahead, dispatchers, jit, kernel_cache
from fstmt.core.locks import hold_lock

# Calls a small kernel that is on the list, prints its answer, and waits to be told to end.
CALL_A_COMMON_KERNEL = """
import sys, numpy as np
from fstmt.core.hash_table import intern_keys
from fstmt.core.parallel import Workers
Workers(int(sys.argv[1]))
print(*intern_keys(np.array([7, 9, 7], np.int64))[0], bool(intern_keys.stats.cache_hits), flush=True)
input()
"""
FORK_AND_EXIT = """
import os, signal
if not (child := os.fork()):
    signal.alarm(20)
    sys.exit()
print(os.waitpid(child, 0)[1])
"""
RUN_A_WORKER = """
import pathlib, sys
from fstmt.core import compile_ahead, compile_worker
compile_ahead.COMMON_KERNELS = pathlib.Path(sys.argv[1])
compile_worker.main()
"""


def start(script, argument, cache):
    environment = os.environ | {"FSTMT_CACHE": str(cache)}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", script, str(argument)], env=environment, text=True, **pipes)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_list_of_common_kernels_is_current(tmp_path):
    subprocess.run([sys.executable, common_kernels.__file__, tmp_path / "list"], check=True, capture_output=True)
    is_current = (tmp_path / "list").read_text() == compile_ahead.COMMON_KERNELS.read_text()
    assert is_current, "run: bin/python tests/support/common_kernels.py"


def test_a_worker_fills_the_cache_despite_stale_entries_and_a_warm_start_needs_none(tmp_path):
    wanted = next(each for each in compile_ahead.read_common_kernels() if each[0].endswith(":intern_keys"))
    (tmp_path / "list").write_text("\n".join(map(json.dumps, [["fstmt.gone:kernel"], [wanted[0], "float32"], wanted])))
    with start(RUN_A_WORKER, tmp_path / "list", tmp_path) as worker:
        assert worker.wait() == 0
    with start(CALL_A_COMMON_KERNEL, 2, tmp_path) as parent:
        assert parent.stdout.readline() == "0 1 0 True\n"
        assert psutil.Process(parent.pid).children() == []


@pytest.mark.parametrize(("threads", "ending"), [(1, "exit"), (2, "exit"), (2, "kill")])
def test_workers_take_only_spare_cores_and_end_with_their_parent(threads, ending, tmp_path):
    with start(CALL_A_COMMON_KERNEL, threads, tmp_path) as parent:
        assert parent.stdout.readline().startswith("0 1 0 ")
        workers = psutil.Process(parent.pid).children()
        assert len(workers) == threads - 1
        if ending == "kill":
            parent.kill()
        assert parent.communicate("\n")[1] == ""
    while ending == "kill" and any(map(is_running, workers)):
        time.sleep(0.05)
    assert not any(map(is_running, workers))
    assert len(list(tmp_path.rglob("*.nbc"))) < len(compile_ahead.read_common_kernels())  # no worker went on


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_fork_can_exit_while_workers_run(tmp_path):
    with start(CALL_A_COMMON_KERNEL + FORK_AND_EXIT, 2, tmp_path) as parent:
        assert parent.communicate("\n")[0].splitlines()[-1] == "0"


@pytest.fixture
def make_kernel(monkeypatch, tmp_path):
    monkeypatch.setenv("FSTMT_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel_cache, "code_fingerprint", str)
    return jit.kernel


def double(value):
    return 2 * value


def test_a_kernel_that_another_process_holds_is_skipped_by_workers_and_compiled_in_the_end(make_kernel, monkeypatch):
    monkeypatch.setattr(dispatchers, "_WAIT_SECONDS", 0.05)
    kernel = make_kernel(double)
    with make_kernel(double)._disk_cache.claim(0) as is_free:
        kernel.fill_cache((kernel.typeof_pyval(1),))
        assert is_free and not kernel.signatures
        assert kernel(21) == 42


def test_a_cached_kernel_can_be_called_by_another(make_kernel, monkeypatch):
    make_kernel(double)(1)
    monkeypatch.setitem(globals(), "cached_double", make_kernel(double))
    assert globals()["cached_double"](2) == 4 and globals()["cached_double"].stats.cache_hits
    assert make_kernel(lambda value: cached_double(value) + 1)(3) == 7  # noqa: F821


@jit.inline
def scale(values, index, factor):
    return values[index] * factor


def test_a_helper_is_compiled_once_for_all_constants(make_kernel):
    assert make_kernel(lambda values: scale(values, 0, 2) + scale(values, 1, 3))(np.array([5, 7])) == 31
    assert len(scale.signatures) == 1


def test_waiting_for_a_lock_can_time_out(tmp_path):
    with hold_lock(tmp_path / "lock"), pytest.raises(TimeoutError), hold_lock(tmp_path / "lock", 0.05):
        pass
    with hold_lock(tmp_path / "lock", 0):
        assert Path(tmp_path, "lock").exists()


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_shows_each_kernel(is_terminal, is_training, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "console", Console(file=(screen := io.StringIO()), force_terminal=is_terminal))
    with progress.show_progress() if is_training else nullcontext(), progress.show_status("Compiling kernel 1"):
        pass
    assert ("Compiling kernel 1" in screen.getvalue()) == is_terminal
    assert is_terminal or is_training or screen.getvalue() == ""
