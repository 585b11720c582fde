"""Each notebook is stored with its outputs, and running it gives the same formulas again."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def shown(notebook):
    """What each code cell displays: its LaTeX, or else the kinds of its outputs."""
    cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [
        [
            output.data.get("text/latex", sorted(output.data))
            for output in cell.outputs
            if "data" in output
        ]
        for cell in cells
    ]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = shown(notebook)
    assert any(stored)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert shown(notebook) == stored, f"Run {path.name} again and save it."
