"""Loading, saving and updating a model's files."""

import gc
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from toy_data import write

import fstmt
from fstmt.core import storage
from fstmt.core.arrays import Array
from fstmt.core.single_files import load_record, save_record


def train(folder, memory):
    fstmt.train("default", folder, pairs=[("a b", "X"), ("b", "B")], settings={"memory": memory}, threads=1)


def test_a_model_keeps_its_memory_until_it_is_trained_without(tmp_path):
    train(tmp_path / "model", True)
    fstmt.load(tmp_path / "model", memory=False).with_weights({"lm": 0.7}).save(tmp_path / "model")
    assert fstmt.load(tmp_path / "model").run("a b").match.origin == "corpus-memory"
    train(tmp_path / "model", False)
    assert not (tmp_path / "model.memory").exists()


@pytest.mark.parametrize("name, load", [("folder", storage.load), ("file", partial(load_record, kind="array"))])
def test_an_array_loads_though_another_thread_reads_a_header_meanwhile(tmp_path, name, load):
    storage.save(np.arange(5), tmp_path / "folder")
    save_record(np.arange(5), tmp_path / "file", "array")
    other, threshold, turns = next(tmp_path.glob("folder/*.npy")), gc.get_threshold(), iter(range(600))

    def let_another_read(phase, details):  # a collection is where threads can switch within the parser
        if phase == "start" and next(turns, None) is not None:
            pool.submit(np.load, other).result(10)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(np.load, other).result()
        gc.callbacks.append(let_another_read)
        gc.set_threshold(1)
        try:
            loaded = load(Array, tmp_path / name)
        finally:
            gc.callbacks.remove(let_another_read)
            gc.set_threshold(*threshold)
    assert loaded.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("step, is_warned", [(1, False), (-1, True)])
def test_an_update_warns_of_swapped_sides(demo_model, cli, tmp_path, step, is_warned):
    pairs = [("The bird sings.", "El pájaro canta."), ("The garden.", "El jardín."), ("The café.", "El bar.")]
    file = write(tmp_path / "pairs.tsv", ["\t".join(pair[::step]) for pair in pairs])
    done = cli("update", shutil.copytree(demo_model, tmp_path / "model"), "--pairs", file, "--threads", 1)
    assert ("swapped" in done.stderr) == is_warned
