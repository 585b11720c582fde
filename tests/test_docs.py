"""The examples in the README, the manual and the docstrings give what they show."""

import doctest
import importlib
import io
import pkgutil
import re
import shlex
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import symfisher
from symfisher.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (symfisher\b.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, language):
    """Each fenced block in this language, with the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    return [
        (text.count("\n", 0, fence.start(2)), textwrap.dedent(fence[2]))
        for fence in FENCE.finditer(text)
        if fence[1] == language
    ]


def commands():
    for page in PAGES:
        for line, block in blocks(page, "console"):
            for command, shown in COMMAND.findall(block.replace("\\\n", "")):
                yield pytest.param(command, shown, id=f"{page.name}:{line}")


def modules_with_examples():
    names = [found.name for found in pkgutil.walk_packages(symfisher.__path__, "symfisher.")]
    modules = map(importlib.import_module, ["symfisher", *names])
    return [m for m in modules if ">>>" in Path(m.__file__).read_text(encoding="utf-8")]


def assert_passes(test):
    report = []
    outcome = doctest.DocTestRunner(optionflags=FLAGS).run(
        test, out=report.append, clear_globs=False
    )
    assert not outcome.failed, "".join(report)


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks(page):
    namespace = {"__name__": "__main__"}
    for line, block in blocks(page, "python"):
        test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), line)
        assert test.examples, f"The block at {page.name}:{line} has no >>>, so nothing runs it."
        assert_passes(test)
        namespace = test.globs


@pytest.mark.parametrize(("command", "shown"), list(commands()))
def test_console_blocks(command, shown):
    terminal = io.StringIO()
    with redirect_stdout(terminal), redirect_stderr(terminal):
        main(shlex.split(command, comments=True)[1:])
    printed = terminal.getvalue()
    assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"


@pytest.mark.parametrize("module", modules_with_examples(), ids=lambda module: module.__name__)
def test_docstrings(module):
    tests = [test for test in doctest.DocTestFinder().find(module) if test.examples]
    assert tests
    for test in tests:
        assert_passes(test)
