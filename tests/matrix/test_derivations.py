"""Each script in derivations/ runs to its end, which it does only if every check passes."""

import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "derivations"
SCRIPTS = sorted(path for path in FOLDER.glob("*.py") if path.stem not in ("showing", "documents"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    runpy.run_path(str(script))
    assert "agrees with finite differences" in capsys.readouterr().out
