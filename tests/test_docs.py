"""The examples in the docs run, and a `text` block after an example equals its output."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE_PATTERN = re.compile(
    r"^```(python|pycon)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE_PAGES = [page for page in PAGES if EXAMPLE_PATTERN.search(page.read_text("utf-8"))]

pytestmark = pytest.mark.usefixtures("example_directory")


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, capsys):
    namespace = {"__name__": "__main__"}
    for language, code, expected_output in EXAMPLE_PATTERN.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            output = capsys.readouterr().out
            assert not expected_output or output == expected_output
        else:
            test = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
            assert runner.run(test, clear_globs=False).failed == 0, capsys.readouterr().out
            namespace = test.globs


def test_example_script_writes_report(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["report.py"])
    runpy.run_path("examples/report.py")
    assert "4 factors" in capsys.readouterr().out
    assert "sleep_1" in Path("report.html").read_text("utf-8")


def test_relative_doc_links_exist():
    for page in PAGES:
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
