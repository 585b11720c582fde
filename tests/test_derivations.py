"""Each script on the paper runs to its end, which it does only if every check passes."""

import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "derivations"
BEYOND = [
    FOLDER / f"{name}.py"
    for name in ("closed_forms", "complex_wishart", "cones", "large_dimension")
]
SCRIPTS = [*sorted(FOLDER.glob("section_*.py")), *BEYOND]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    runpy.run_path(str(script))
    assert "agrees with finite differences" in capsys.readouterr().out
