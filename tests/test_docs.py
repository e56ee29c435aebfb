"""The manual shows what the program really prints. `make docs` mends a page that fails."""

import doctest
import re
import shutil

import pytest

from docs.refresh import PAGES, refreshed
from tests.support import ROOT, cvboot

README = ROOT / "README.md"
PYTHON_BLOCK = re.compile(r"```pycon\n(.*?)```", re.DOTALL)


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


@pytest.mark.parametrize(
    "page", [p for p in PAGES if PYTHON_BLOCK.search(p.read_text())], ids=lambda page: page.name
)
def test_the_python_examples_show_real_output(page, monkeypatch):
    """A page's blocks are one session, beside the sample data. `make docs` does not mend these."""
    if page == README:
        monkeypatch.chdir(ROOT)
    session = "\n".join(PYTHON_BLOCK.findall(page.read_text()))
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(examples)
    assert attempted
    assert not failed


def test_the_commands_of_the_readme_run_as_pasted_in_a_clone(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = README.read_text().replace("\\\n", "")
    commands = re.findall(r"^(?:\$ )?cvboot (.*)", text, re.MULTILINE)
    assert len(commands) > 4
    assert [command for command in commands if cvboot(command).status] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_find_their_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
