"""The package's public names, its start-up and its declared dependencies."""

import ast
import subprocess
import sys
import tomllib
from importlib import metadata, resources
from pathlib import Path

import pytest

import symfisher as sf
from symfisher.cli import main

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
HEAVY = {"sympy", "numpy", "scipy", "mpmath", "flint"}


def heavy_modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return HEAVY & set(run.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("argv", [["--help"], ["fisher", "--help"], ["families"]])
def test_help_and_the_listing_import_nothing_heavy(argv):
    assert heavy_modules_after(f"from symfisher.cli import main; main({argv})") == set()


def test_a_derivation_does_not_import_scipy():
    loaded = heavy_modules_after("from symfisher.cli import main; main(['fisher', 'weibull'])")
    assert "sympy" in loaded
    assert "scipy" not in loaded


def test_every_public_name_can_be_imported_and_is_listed():
    assert all(getattr(sf, name).__name__.endswith(name) for name in sf.__all__)
    assert set(sf.__all__) <= set(dir(sf))
    with pytest.raises(AttributeError, match="Modle"):
        _ = sf.Modle


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(sf.__file__).read_text(encoding="utf-8"))
    exported = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert exported - {None} == set(sf.__all__)
    assert resources.files(sf).joinpath("py.typed").is_file()


def test_the_script_is_the_command_line():
    (script,) = metadata.entry_points(group="console_scripts", name="symfisher")
    assert script.value == PROJECT["project"]["scripts"]["symfisher"]
    assert script.load() is main


def test_the_module_runs_outside_the_checkout(tmp_path):
    command = [sys.executable, "-m", "symfisher", "--version"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout == f"symfisher {sf.__version__}\n"
