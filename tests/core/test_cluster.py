"""A real Dask scheduler and two worker processes, on loopback."""

import json
import operator
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from toy_data import toy_corpus

import fstmt
from fstmt.core import shards
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.packing import fingerprint
from fstmt.core.parallel import open_workers
from fstmt.models.hiero import extract
from fstmt.pipeline.data.parallel_text import read_parallel

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def running_cluster(folder):
    file, processes = folder / "scheduler.json", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", file]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for name in "01":
            start("worker", "--no-nanny", "--nthreads", "1", "--name", f"w{name}", "--local-directory", folder)
        with Client(scheduler_file=file, set_as_default=False, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = json.loads(file.read_text())["address"]
            yield SimpleNamespace(address=address, client=client, scheduler=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def train(folder, address=None):
    """The files of a model, trained with no stage cached, on a text that makes many shards."""
    (source, target), (dev_source, dev_target) = toy_corpus(2500), toy_corpus(300, seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSTMT_STAGES", str(folder / "stages"))
        patch.setattr("fstmt.core.shards.MIN_SHARD_TOKENS", 4000)
        patch.setattr("fstmt.align.grids.SHARD_CELLS", 20_000)
        texts = {"source": source, "target": target, "dev_source": dev_source, "dev_target": dev_target}
        fstmt.train("mbr", folder / "model", **texts, tokenized=True, threads=2 if address else 1, cluster=address)
    return {path.name: path.read_bytes() for path in (folder / "model").iterdir()}


@pytest.fixture(scope="module")
def local_model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("local"))


def kinds_of_task(cluster):
    return set(cluster.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes)))


def test_a_model_trained_on_a_cluster_is_the_local_one(cluster, local_model, tmp_path):
    assert train(tmp_path, cluster.address) == local_model
    assert kinds_of_task(cluster) >= {
        "run_e_step",
        "align_shard",
        "segment_shard",
        "find_candidates",
        "count_shard",
        "devdecoder",
    }
    assert all(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_it_is_the_same_when_a_worker_is_killed_part_way(local_model, tmp_path):
    def is_at_work(dask_scheduler):
        doomed = next(worker for worker in dask_scheduler.workers.values() if worker.name == "w0")
        return any(
            task.prefix.name in ("run_e_step", "align_shard", "segment_shard", "count_shard")
            for task in doomed.processing
        )

    with running_cluster(tmp_path) as cluster, ThreadPoolExecutor() as pool:
        training = pool.submit(train, tmp_path, cluster.address)
        while not cluster.client.run_on_scheduler(is_at_work):
            assert not training.done()
            time.sleep(0.005)
        cluster.workers[0].kill()
        assert not training.done()
        assert training.result() == local_model
        assert len(cluster.client.nthreads()) == 1

        with pytest.raises(ZeroDivisionError), open_workers(2, cluster.address) as workers:
            # The second job is left waiting for the cluster, as it would be with no worker, and must not hold us up.
            workers.together(lambda: time.sleep(1) or 1 / 0, lambda: list(workers.map(time.sleep, [3600])))

        with pytest.raises(FstmtError, match="was lost"), open_workers(1, cluster.address) as workers:
            cluster.scheduler.kill()
            list(workers.map(abs, range(5)))


@pytest.mark.parametrize("options", [[], ["--nbest", 3, "--alignments"], ["--mbr"], ["--grammar", "numbers:en-es"]])
def test_translations_and_warnings_are_the_local_ones(cli, cluster, demo_model, options):
    lines = "".join(f"The dog eats {number} apples. I see a cat.\n" for number in range(300)) + "The кошка sleeps.\n"
    here, there = (
        cli("translate", demo_model, *options, *more, stdin=lines) for more in ([], ["--cluster", cluster.address])
    )
    assert there.stdout == here.stdout
    assert there.stderr.count("has never seen") == 1


def test_a_system_that_has_been_used_can_be_sent(cluster, demo_system):
    lines, system = ["The dog sleeps.", "I see a cat."], demo_system.with_glossary([("dog", "can")])
    assert system.translate(lines) == system.translate(lines, cluster=cluster.address)
    assert system.nbest(lines, 3) == system.nbest(lines, 3, cluster=cluster.address)
    lattices = system.lattice(lines, cluster=cluster.address)
    assert [each.best() for each in lattices] == [each.best() for each in system.lattice(lines)]


def test_align_and_tune_give_the_local_results(cli, cluster, demo_model, tmp_path, monkeypatch):
    (tmp_path / "en").write_text("The dog sleeps .\nI see a cat .\n")
    (tmp_path / "es").write_text("El perro duerme .\nVeo un gato .\n")
    files, results = ("--source", tmp_path / "en", "--target", tmp_path / "es"), []
    for more in [], ["--cluster", cluster.address]:
        monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / f"stages{len(more)}"))
        model = shutil.copytree(demo_model, tmp_path / f"model{len(more)}")
        cli("tune", model, *files, *more)
        results.append((cli("align", *files, *more).stdout, (model / "fstmt.json").read_text()))
    assert results[0] == results[1]


def test_shards_of_a_large_model_go_to_every_worker(cluster):
    function = partial(operator.call)
    function.model = np.zeros(20_000_000)
    with open_workers(1, cluster.address) as workers:
        shards = Counter(workers.map(function, [os.getpid] * 20))
    assert all(shards[worker.pid] >= 5 for worker in cluster.workers)


def test_an_error_on_a_worker_reaches_the_user_whole(cluster, tmp_path):
    (tmp_path / "bad").write_bytes(b"a\n\xff\n")
    with open_workers(1, cluster.address) as workers, pytest.raises(InputError, match="bad, line 2: this is not utf-8"):
        list(workers.map(partial(read_parallel, encoding="utf-8"), [[tmp_path / "bad"]]))


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("fstmt.core.dask_cluster.package_fingerprint", lambda: "other")
    with open_workers(1, cluster.address) as workers, pytest.raises(FstmtError, match="another version of fstmt"):
        list(workers.map(abs, [1]))


@pytest.mark.parametrize(("address", "problem"), [("", "is blank"), ("nonsense://", "no Dask scheduler answers")])
def test_a_bad_address_is_a_clear_error(cli, demo_model, address, problem):
    assert problem in cli("translate", demo_model, "--cluster", address, fails=True).stderr


@pytest.mark.parametrize(("recipe", "task"), [("hiero", "find_examples"), ("phrase", "count_phrase_pairs")])
def test_rules_and_phrases_are_extracted_on_a_cluster(cluster, recipe, task, tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "_SHARD_WORDS", 200)
    monkeypatch.setattr(shards, "MIN_SHARD_TOKENS", 200)
    source = [f"a{number % 7} b{number % 5} c{number % 11}" for number in range(300)]
    texts = {"source": source, "target": [" ".join(line.upper().split()[::-1]) for line in source], "tokenized": True}
    models = []
    for address in cluster.address, None:
        monkeypatch.setenv("FSTMT_STAGES", str(tmp_path / str(len(models))))
        system = fstmt.train(recipe, **texts, settings={"tune.iterations": 0}, threads=1, cluster=address)
        models.append(fingerprint(system.model))
    assert models[0] == models[1]
    assert any(task in kind for kind in kinds_of_task(cluster))
