"""The manual shows what the program really prints. `make docs` mends a page that fails."""

import re
import shutil

import pytest

from docs.refresh import PAGES, refreshed


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(console|text)", p.read_text())],
    ids=lambda page: page.name,
)
def test_the_examples_show_real_output(page, tmp_path):
    text = page.read_text()
    if "| jq " in text and not shutil.which("jq"):
        pytest.skip("needs jq")
    assert refreshed(page, tmp_path) == text
    pictures = re.findall(r"\]\(images/(.*?)\)", text)
    assert [name for name in pictures if not (tmp_path / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
