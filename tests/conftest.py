import subprocess
import sys
from pathlib import Path

import pytest

import fstmt

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_stages(tmp_path_factory):
    """Training stages are cached apart from the user's. Compiled kernels are shared, as they are slow to make."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSTMT_STAGES", str(tmp_path_factory.mktemp("stages")))
        yield


@pytest.fixture(params=["whole", "sharded"])
def shard_size(request, monkeypatch):
    """Runs a test twice: the second time, even a tiny text is cut into many shards."""
    if request.param == "sharded":
        monkeypatch.setattr("fstmt.core.shards.MIN_SHARD_TOKENS", 10)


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


@pytest.fixture(scope="session")
def demo_model(cli, tmp_path_factory):
    """The folder of the demo's English-Spanish model, trained on raw text. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("demo") / "model"
    cli("demo", "-o", folder, "--threads", 1)
    return folder


@pytest.fixture(scope="session")
def demo_system(demo_model):
    return fstmt.load(demo_model)
