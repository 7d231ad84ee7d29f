import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["python.md", "cascade-tutorial.md"])
def test_the_examples_run(page, demo_model, tmp_path, monkeypatch):
    shutil.copytree(demo_model, tmp_path / "demo-model")
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL))
    assert code.count("assert") >= 5
    exec(code, {})


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {
        page: {(page.parent / link).resolve() for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))}
        for page in PAGES
    }
    assert [link for found in links.values() for link in found if not link.exists()] == []
    assert set(PAGES[1:]) - links[PAGES[0]] == set()
