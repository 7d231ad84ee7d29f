"""Real servers on loopback, for tests."""

import json
import re
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlsplit

import requests

PATIENCE = 300  # seconds, in which a busy machine with an empty cache compiles the kernels for any one step
EN_ES = {"source": "en", "target": "es"}
SUBTITLES = "1\n00:00:01,000 --> 00:00:03,000\nThe dog is black.\n"
# The recogniser prefers "hog", which the demo model cannot translate.
LATTICE = "((('the',0,1),),(('hog',-0.6,1),('dog',-0.8,1),),(('is',0,1),),(('black',0,1),),)\n"


def wait_for(condition, seconds=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Server:
    """Runs an fstmt command that serves, on a free port, for the length of a `with` block."""

    def __init__(self, *arguments):
        self._command = [sys.executable, "-m", "fstmt", *map(str, arguments), "--port", "0"]
        if arguments[0] == "serve":
            self._command += ["--timeout", str(PATIENCE)]

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(self._command, stdout=self._log, stderr=self._log)
        wait_for(lambda: "Serving on" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url = re.search(r"Serving on (\S+)", self.log)[1]
        self.port = urlsplit(self.url).port
        return self

    def __exit__(self, *failure):
        self.process.terminate()
        self.process.wait()
        log = self.log
        self._log.close()
        assert "Traceback" not in log and "failed with" not in log, log

    @property
    def log(self):
        with open(self._log.name, encoding="utf-8") as file:  # noqa: PTH123
            return file.read()

    def get(self, path, **options):
        return requests.get(self.url + path, **options)

    def post(self, path, **options):
        return requests.post(self.url + path, **options)

    def ask(self, path, status=200, **fields):
        """The answer to a JSON request, from English to Spanish unless the fields say otherwise."""
        return check(self.post(path, json=EN_ES | fields), status)

    def upload(self, name, data, path="v1/file", status=200, symbols=None, **fields):
        files = {"file": (name, data)} | ({"symbols": symbols} if symbols else {})
        fields = {key: json.dumps(value) if isinstance(value, dict) else value for key, value in fields.items()}
        return check(self.post(path, data=EN_ES | fields, files=files), status)


def check(response, status=200):
    assert response.status_code == status, response.text
    assert status == 200 or list(response.json()) == ["error"]
    return response.json()
