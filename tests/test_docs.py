"""The examples in the README, the manual and the docstrings give what they show.

Its links lead somewhere, and its reference lists each public name with the true signature.
"""

import doctest
import importlib
import inspect
import io
import pkgutil
import re
import shlex
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from functools import reduce
from pathlib import Path

import pytest
from export.libraries import imported

import symfisher
from symfisher.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (symfisher\b.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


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
    names = [name for name in names if name != "symfisher.evaluate.backends.torch"]  # an extra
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
    if page.stem == "ngboost":
        imported("ngboost")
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


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in LINK.findall(re.sub(r"`[^`]*`", "", prose(page))):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_links_every_page():
    linked = {ROOT / name for name, _ in LINK.findall(prose(PAGES[0]))}
    assert set(PAGES[1:]) <= linked


def entries_of_reference(prefix):
    """The names in the first cells of its tables, each with its signature or with ""."""
    cells = re.findall(r"^\| (`.*?`) \|", prose(ROOT / "docs" / "reference.md"), re.MULTILINE)
    return dict(re.findall(rf"`{prefix}\.([\w.]+)([^`]*)`", " ".join(cells)))


def signature_of(member):
    if not callable(member):
        return ""
    parameters = inspect.signature(member).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


@pytest.fixture(scope="module")
def examples():
    """One object of each class, as some members exist only on the object."""
    model = symfisher.families.poisson()
    return {
        "Model": model,
        "Formula": model.fisher(),
        "Estimator": model.estimator("mean(x)"),
        "Fit": model.fit([1, 2, 4]),
        "Design": model.grouped(["c"]).optimal_design("c in 0..9", at={"mu": 3}),
        "Simulation": model.simulate("mle", at={"mu": 3}, n=10, repeats=2),
    }


@pytest.mark.parametrize("kind", ["Model", "Formula", "Estimator", "Fit", "Simulation", "Design"])
def test_the_reference_has_each_member_with_its_signature(kind, examples):
    names = [name for name in dir(examples[kind]) if not name.startswith("_")]
    members = {name: getattr(getattr(symfisher, kind), name, None) for name in names}
    assert entries_of_reference(kind.lower()) == {k: signature_of(x) for k, x in members.items()}


def test_the_reference_has_each_function_with_its_signature(examples):
    families = symfisher.families
    listed = {*families.catalogue(), "Family"}
    errors = {name for name in symfisher.__all__ if name.endswith("Error")}
    uncalled = {*errors, *examples, "Raw", "families"} - {"Model"}
    names = {*symfisher.__all__} - uncalled | {
        f"families.{x}" for x in {*families.__all__} - listed
    }
    found = {name: signature_of(reduce(getattr, name.split("."), symfisher)) for name in names}
    assert entries_of_reference("sf") == found
    assert errors == set(re.findall(r"`(\w+Error)`", prose(ROOT / "docs" / "reference.md")))
