import pytest
from servers import Server

import fstmt
from fstmt.core.folders import bundled_folder
from fstmt.formats.pairs import read_pairs


@pytest.fixture(scope="session")
def reverse_model(tmp_path_factory):
    """The demo's corpus from Spanish, as tokenised text. It does not name its languages."""
    english, spanish, *_ = read_pairs(bundled_folder("recipes") / "demo" / "en-es.tsv")
    folder = tmp_path_factory.mktemp("reverse") / "model"
    pairs = [(source.lower()[:-1], target.lower()[:-1]) for source, target in zip(spanish, english, strict=True)]
    fstmt.train("default", folder, pairs=pairs, tokenized=True, threads=1)
    return folder


@pytest.fixture(scope="session")
def server(demo_model, reverse_model):
    """Translates en to es, and es to en. The second model is also served as it to es, so that auto has a choice."""
    languages = (f"--languages={each}" for each in ("en,es", "es,en", "it,es"))
    with Server("serve", demo_model, reverse_model, reverse_model, *languages, "--threads", 2) as running:
        yield running
