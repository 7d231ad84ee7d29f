"""What a server refuses, and what it keeps to itself."""

import asyncio
import gzip
import http.client
import io
import json
import socket
import threading
import time
import zipfile
from concurrent.futures import CancelledError
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import requests
from servers import EN_ES, PATIENCE, check, wait_for

from fstmt import FstmtError, Options
from fstmt.core.parallel import Workers
from fstmt.server import downloads, routing
from fstmt.server.app import build_app
from fstmt.server.models import Models, ServedModel
from fstmt.server.service import Service
from fstmt.server.settings import MAX_BODY_BYTES, MAX_HEADER_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, Settings

DOG = {"q": "The dog is black.", **EN_ES}


def test_only_loopback_is_served_without_a_key(cli, demo_model, server):
    assert server.url.startswith("http://127.0.0.1:")
    assert "needs a key" in cli("serve", demo_model, "--host", "0.0.0.0", fails=True).stderr
    for opened in {"host": "::"}, {"host": ""}, {"host": "::", "api_key": ""}, {"allowed_hosts": ["mt.example"]}:
        with pytest.raises(FstmtError, match="needs a key"):
            Settings(**opened)
    with pytest.raises(FstmtError, match="blank"):
        Settings(api_key="")


@pytest.mark.parametrize("name", ["mt.example:5000", "https://mt.example"])
def test_an_allowed_host_that_could_never_match_is_refused(name):
    with pytest.raises(FstmtError, match="a name alone"):
        Settings(api_key="k", allowed_hosts=[name])


def test_a_busy_port_is_named(cli, demo_model, server):
    assert "cannot listen" in cli("serve", demo_model, "--port", server.port, fails=True).stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused(server, headers):
    for response in server.post("translate", data=DOG, headers=headers), server.get("languages", headers=headers):
        check(response, 403)
        assert "Access-Control-Allow-Origin" not in response.headers


def test_the_page_may_be_linked_to_and_may_call(server):
    page = server.get("", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.ok and "default-src 'self'" in page.headers["Content-Security-Policy"]
    for host in "localhost:8", "[::1]:8":
        check(server.post("translate", data=DOG, headers={"Host": host, "Origin": f"http://{host}"}))


def test_no_request_names_a_file(server, tmp_path):
    (private := tmp_path / "private.txt").write_text("dog\tsecreto\n")
    path = str(private)
    for fields in {"glossary": path}, {"constraints": {"vocabulary": path}}, {"grammar": path}:
        assert "secreto" not in server.ask("v1/translate", 400, q="dog", **fields)["error"]
    check(server.post("v1/file", data={**EN_ES, "file": path}), 400)
    check(server.post("v1/file", data={**EN_ES, "symbols": path}, files={"file": ("a.npy", "")}), 400)
    answer = server.upload(path, "The dog is black.")
    assert answer["name"] == "private_es.txt" and requests.get(answer["url"]).text == "El perro es negro.\n"
    assert private.read_text() == "dog\tsecreto\n"
    check(server.get("page/..%2Fapp.py"), 404)


def test_texts_are_not_logged(server):
    server.post("translate", params={**DOG, "q": "Тайна unmistakable"})
    server.ask("v1/complete", q="Тайна unmistakable")
    assert server.upload("a.txt", "Тайна unmistakable", constraints={"regex": "unmistakable{9}", "forbid": ["x"]})[
        "warnings"
    ]
    server.upload("unmistakable.po", "unmistakable", status=400)
    assert server.log.splitlines()[-1].startswith("Serving on")


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("translate", {"q": "a" * MAX_BODY_BYTES}),
        ("translate", {"q": ["a"] * (MAX_LINES + 1)}),
        ("translate", {"q": "a\n" * (MAX_LINES + 1)}),
        ("translate", {"q": "a", "alternatives": 100}),
        ("translate", {"q": "a " * 50_000, "alternatives": 20}),
        ("v1/translate", {"q": "a", "nbest": 101}),
        ("v1/explain", {"q": "a" * 10_001}),
        ("v1/complete", {"q": "a" * 2001}),
        ("v1/complete", {"q": "a", "prefix": "a" * 2001}),
        ("translate", {"q": ["a", "a" * 100_001]}),
        ("translate", {"q": "a " * 50_001, "format": "html"}),
    ],
    ids=range(11),
)
def test_limits(server, path, fields):
    server.ask(path, 413, **fields)


def test_a_body_is_limited_whether_or_not_its_size_is_declared(server):
    check(server.post("translate", data=iter([b"a" * MAX_BODY_BYTES, b"a"])), 413)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", "/v1/file", headers={"Content-Length": str(10**12)})
        assert connection.getresponse().status == 413


def test_a_slow_client_that_sends_too_much_is_told_so(server):
    def send_slowly():
        yield bytes(2 * MAX_BODY_BYTES)
        time.sleep(2.2)
        yield bytes(20 * MAX_BODY_BYTES)

    with pytest.raises(HTTPError, match="413"):  # urllib reads nothing until it has sent all
        urlopen(f"{server.url}translate", send_slowly())


def test_headers_are_limited_for_each_request(server):
    with requests.Session() as session:
        assert all(session.get(f"{server.url}health", headers={"Cookie": "a" * 600_000}).ok for _ in range(3))
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(MAX_HEADER_BYTES + 1, b"a"))
        assert connection.makefile("rb").read().endswith(b"The headers are too long.")


def test_a_files_lines_are_limited(server):
    assert "in a line" in server.upload("a.txt", "a " * 50_001, status=413)["error"]


@pytest.mark.parametrize("name", ["a.txt.gz.gz", "a.XZ.gz"])
def test_a_file_is_unpacked_only_once(server, name):
    packed = gzip.compress(gzip.compress(b"dog"))
    assert "compressed twice" in server.upload(name, packed, status=400, format="text")["error"]


def test_a_file_is_limited_once_unpacked(server):
    server.upload("a.txt.gz", gzip.compress(bytes(MAX_UNPACKED_BYTES // 100 + 1)) * 100, status=413)
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        archive.writestr("a.npy", "")
        archive.filelist[0].file_size = MAX_UNPACKED_BYTES + 1
    server.upload("a.npz", stored.getvalue(), status=413)


@pytest.fixture(scope="module")
def models(demo_model):
    return Models([ServedModel(demo_model)])


async def call(app, path, fields, host=b"localhost"):
    """The status and the body of a response, with no socket between."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(fields).encode()}

    async def send(message):
        sent.append(message)

    headers = [(b"host", host), (b"content-type", b"application/json")]
    await app({"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}, receive, send)
    return sent[0]["status"], json.loads(sent[1]["body"])


def test_a_public_server_takes_addresses_and_its_own_names(models):
    app = build_app(Service(models, Settings("0.0.0.0", api_key="k", allowed_hosts=["MT.example"])))
    hosts = b"192.0.2.1:5000", b"mt.example", b"other.example"
    assert [asyncio.run(call(app, "/detect", {**DOG, "api_key": "k"}, host))[0] for host in hosts] == [200, 200, 403]


def test_too_many_requests_are_refused(models, monkeypatch):
    monkeypatch.setattr(routing, "MAX_REQUESTS", 3)
    app = build_app(Service(models, Settings(timeout=PATIENCE, threads=1)))

    async def crowd():
        return [status for status, _ in await asyncio.gather(*(call(app, "/translate", DOG) for _ in range(5)))]

    assert asyncio.run(crowd()) == asyncio.run(crowd()) == [200, 200, 200, 429, 429]


def test_a_request_that_takes_too_long_is_refused_and_its_work_stops(models, monkeypatch):
    system, begun, answered, stopped = models.all[0].version.system, threading.Event(), threading.Event(), []

    def complete(source, prefix):
        begun.set()
        answered.wait()
        with pytest.raises(CancelledError):
            system.run([source] * 1000, threads=1)
        stopped.append(True)

    monkeypatch.setattr(system, "complete", complete, raising=False)
    app = build_app(Service(models, Settings(timeout=0.05)))

    async def ask():
        request = asyncio.create_task(call(app, "/v1/complete", DOG))
        await asyncio.sleep(0)  # in which the job is handed to its thread
        assert begun.wait(PATIENCE)  # this holds up the event loop, so the time cannot run out sooner
        return await request

    try:
        status, _ = asyncio.run(ask())
    finally:
        answered.set()
    assert status == 503 and wait_for(lambda: stopped)


def test_long_lines_go_in_small_blocks_so_that_work_can_stop(models):
    lines = ["dog" + " " * 40_000] * 6
    translated = models.all[0].version.system.run_blocks([lines], Options(), Workers(1))
    assert [len(results) for _, results in translated] == [2, 2, 2]


def test_a_fault_is_logged_without_its_message(models, monkeypatch, caplog):
    monkeypatch.setattr(models.all[0].version.system, "complete", lambda source, prefix: {}[source], raising=False)
    status, body = asyncio.run(call(build_app(Service(models, Settings())), "/v1/complete", DOG))
    assert status == 500 and "KeyError" in caplog.text and DOG["q"] not in caplog.text + body["error"]


def test_a_file_is_not_dropped_for_room_before_it_is_fetched(monkeypatch):
    async def fill():
        kept = downloads.Downloads()
        first = kept.add("a", b"123")
        with pytest.raises(Exception, match="429"):
            kept.add("b", b"456")
        assert kept.send(first).body == b"123"
        assert kept.send(kept.add("b", b"456")).body == b"456"

    monkeypatch.setattr(downloads, "MAX_BYTES", 5)
    asyncio.run(fill())


def test_a_memorys_source_is_not_shown(demo_system, tmp_path):
    stored, asked = (
        "Marta says that the black dog sleeps in the garden.",
        "Marta says that the black dog sleeps in the park.",
    )
    owners = demo_system.with_memory([(stored, "Marta dice que el perro negro duerme en el jardín.")])
    catalogue = f'msgid "{asked}"\nmsgstr ""\n'.encode()
    assert b"garden" in owners.document("a.po", data=catalogue).data
    owners.save(tmp_path / "model")
    served = Models([ServedModel(tmp_path / "model")])
    filled = served.all[0].version.system.document("a.po", data=catalogue).data
    assert b"% match in memory" in filled and b"garden" not in filled
    app, fields = build_app(Service(served, Settings(timeout=PATIENCE))), {"q": asked}
    _, answer = asyncio.run(call(app, "/v1/translate", {**fields, "quality": True, "nbest": 3}))
    assert answer["results"][0]["match"]["origin"] == "memory" and "garden" not in str(answer)
    status, explained = asyncio.run(call(app, "/v1/explain", fields))
    assert status == 200 and "garden" not in str(explained)
