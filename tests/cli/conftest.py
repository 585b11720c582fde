import shlex
from typing import NamedTuple

import pytest

from symfisher.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def symfisher(capsys):
    """Run a command line, as a shell would split it."""
    return lambda line: Outcome(main(shlex.split(line)), *capsys.readouterr())
