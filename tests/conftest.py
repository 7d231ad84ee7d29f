import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora. Tests that use it skip where it is absent."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run the real command: cli("score", hyp, ref). With fails=True, expect a clean error."""

    def run(*arguments, stdin="", fails=False):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        done = subprocess.run([sys.executable, "-m", "fstmt", *map(str, arguments)], input=data, capture_output=True)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode in ((1, 2) if fails else (0,)), done.stderr
        return done

    return run
