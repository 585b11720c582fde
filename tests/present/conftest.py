import os
import re
import shutil
import subprocess

import pytest

MOST_OVERFULL = 5  # points


@pytest.fixture
def typeset(tmp_path):
    """Runs pdflatex on a document, and fails on an error, a lost glyph or an overfull line."""
    if shutil.which("pdflatex") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")

    def run(source):
        (tmp_path / "document.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "document.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
        log = (tmp_path / "document.log").read_text(errors="replace")
        assert done.returncode == 0, re.findall(r"^!.*\n.*", log, flags=re.MULTILINE)
        assert "Missing character" not in log
        excess = re.findall(r"Overfull \\hbox \(([\d.]+)pt too wide\)(.*)", log)
        assert not [line for line in excess if float(line[0]) > MOST_OVERFULL]

    return run
