"""Batches, workers, models that change, and stopping."""

import asyncio
import json
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from servers import EN_ES, Server, check, wait_for

import fstmt
from fstmt import FstmtError, Options, Result
from fstmt.server.batching import Batcher
from fstmt.server.models import Models, ServedModel
from fstmt.server.workers import WorkerPool

DOG, PERRO = "The dog is black.", "El perro es negro."


class Shouter:
    """Stands in for a System, and notes its calls."""

    def __init__(self):
        self.calls = []

    def run(self, texts, options, threads):
        self.calls.append(texts)
        if "bad" in texts:
            raise FstmtError("bad")
        return [Result(text.upper() * options.nbest) for text in texts]


def run_together(jobs):
    async def run():
        batcher = Batcher(WorkerPool(Models([]), 0))
        answers = (batcher.submit(system, texts, options, 1) for system, texts, options in jobs)
        return await asyncio.gather(*answers, return_exceptions=True)

    return asyncio.run(run())


def test_requests_that_arrive_together_share_a_call_if_their_options_agree():
    generator, systems = random.Random(1), [Shouter(), Shouter()]
    jobs = [
        (generator.choice(systems), [f"t{n}"] * generator.randint(1, 4), Options(generator.randint(1, 2)))
        for n in range(50)
    ]
    assert run_together(jobs) == [Shouter().run(texts, options, 1) for _, texts, options in jobs]
    assert [len(system.calls) for system in systems] == [2, 2]


def test_a_bad_input_fails_only_its_own_request():
    system = Shouter()
    first, bad, last = run_together([(system, [text], Options()) for text in ("a", "bad", "c")])
    assert (first, last) == ([Result("A")], [Result("C")]) and isinstance(bad, FstmtError)


def test_a_worker_translates_as_the_server_does_and_may_die(demo_model, demo_system, monkeypatch):
    models = Models([ServedModel(demo_model)])
    system, options = models.all[0].version.system, Options(2, alignments=True)
    others = set(psutil.Process().children())

    async def run():
        pool = WorkerPool(models, 1)
        pool.grow()
        await pool._starting
        batcher, expected = Batcher(pool), demo_system.run([DOG], options)
        with monkeypatch.context() as patch:
            patch.setattr(system, "run", None, raising=False)  # so that only the worker can answer
            assert await batcher.submit(system, [DOG], options, 1) == expected
        (worker,) = set(psutil.Process().children()) - others
        worker.kill()
        assert await batcher.submit(system, [DOG], options, 1) == expected
        assert not pool

    asyncio.run(run())


def test_a_crowd_gets_the_command_lines_translations(server, cli, demo_model, demo_system):
    generator, words = random.Random(2), [*demo_system.model.source_vocab.words, "%s", "Zork", "12", "<b>"]
    lines = [" ".join(generator.choices(words, k=generator.randint(1, 12))) for _ in range(200)]
    with ThreadPoolExecutor(32) as clients:
        answers = list(clients.map(lambda line: server.ask("translate", q=line)["translatedText"], lines))
    assert answers == cli("translate", demo_model, stdin="\n".join(lines)).stdout.splitlines()
    assert server.ask("translate", q=lines * 10)["translatedText"] == answers * 10


def test_each_direction_needs_one_model_that_fits_it(demo_model, reverse_model):
    named, unnamed = ServedModel(demo_model), ServedModel(reverse_model)
    assert Models([unnamed]).choose("es", "en", ["a"]) is unnamed
    with pytest.raises(FstmtError, match="both translate en to es"):
        Models([named, ServedModel(reverse_model, ("en", "es"))])
    with pytest.raises(FstmtError, match="does not name its languages"):
        Models([named, unnamed])
    with pytest.raises(FstmtError, match="translates en to es, and not en to fr"):
        ServedModel(demo_model, ("en", "fr"))


def test_the_life_of_a_server_with_a_key(demo_model, demo_system, tmp_path):
    model = shutil.copytree(demo_model, tmp_path / "model")
    with Server("serve", model, "--api-key", "sésame", "--suggestions", "--threads", 2) as server:
        check_key(server)
        check_changes_fail_no_request(server, model, demo_system)
        check_suggestion(server, model)
        check_stopping(server)


def translate(server, text=DOG):
    return server.ask("translate", q=text, api_key="sésame")["translatedText"]


def check_key(server):
    assert "API key" in server.ask("translate", 400, q=DOG)["error"]
    for path in "translate", "detect", "suggest", "translate_file", "v1/translate", "v1/file", "v1/explain":
        assert server.ask(path, 403, q=DOG, api_key="sesame") == {"error": "Invalid API key"}
    check(server.post("translate", data={"q": DOG, **EN_ES}, headers={"Authorization": "Bearer sésame"}))
    assert translate(server) == PERRO
    assert server.get("languages").ok and server.get("frontend/settings").json()["keyRequired"]


def check_changes_fail_no_request(server, model, demo_system):
    done = threading.Event()

    def keep_asking():
        return {translate(server) for _ in iter(done.is_set, True)}

    with ThreadPoolExecutor(2) as clients:
        answers = [clients.submit(keep_asking) for _ in range(2)]
        try:
            shutil.rmtree(model)
            wait_for(lambda: "still serving" in server.log)
            assert str(model) not in server.ask("suggest", 503, q=DOG, s=PERRO, api_key="sésame")["error"]
            demo_system.with_glossary({"dog": "can"}).save(model)
            wait_for(lambda: translate(server) == "El can es negro.")
        finally:
            done.set()
    assert {PERRO} <= answers[0].result() | answers[1].result() <= {PERRO, "El can es negro."}


def check_suggestion(server, model):
    source, target = "My sister sells the old green table.", "Vende mi hermana la mesa verde y vieja."
    server.ask("suggest", 400, q=source, s=" ", api_key="sésame")
    assert server.ask("suggest", q=source, s=target, api_key="sésame") == {"success": True}
    assert translate(server, source) == fstmt.load(model).translate(source) == target


def check_stopping(server):
    workers = psutil.Process(server.process.pid).children()
    body = json.dumps({"q": "The cat is black.", "api_key": "sésame", **EN_ES}).encode()
    head = (
        f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(100)
        server.process.terminate()
        wait_for(
            lambda: psutil.CONN_LISTEN not in {c.status for c in psutil.Process(server.process.pid).net_connections()}
        )
        connection.sendall(body)
        assert connection.makefile("rb").read().endswith(b'"El gato es negro."}')
    assert server.process.wait() == 0
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers), 60)
