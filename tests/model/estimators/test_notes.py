"""Each script for the course notes runs, and its own assertions hold."""

import runpy
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[3] / "derivations").glob("notes_*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert "agrees with" in capsys.readouterr().out
