"""The options that declare a lifetime, and say what is recorded of it."""

import numpy as np
import pytest

from symfisher.cli import main

LIFE = ["--over", "x > 0", "--params", "s > 0"]
HAZARD = ["--hazard", "1/s", *LIFE]


@pytest.mark.parametrize(
    ("options", "want"),
    [
        (["--survival", "exp(-z)", "--where", "z=x/s", *LIFE], 1),
        (["--probabilities", "[s/4, 1 - s/4]", "--params", "0 < s < 4"], 1 / 3),
        ([*HAZARD, "--truncate-below", "2", "--censor-above", "3"], 1 - np.exp(-1)),
        ([*HAZARD, "--grouped", "1"], 1 / np.expm1(1)),
        ([*HAZARD, "--censor-by", "lomax", "--fix", "c=1,scale=1"], 0.596347362323),
        ([*HAZARD, "--censor-quantile", "0.3"], 0.3),
        ([*HAZARD, "--items", "n", "--first", "r", "--fix", "r=4"], 4),
        ([*HAZARD, "--items", "5", "--ranks", "1,2"], 2),
        ([*HAZARD, "--removals", "2,0,3"], 3),
    ],
)
def test_an_option(options, want, capsys):
    assert main(["fisher", *options, "--at", "s=1"]) == 0
    assert float(capsys.readouterr().out) == pytest.approx(want)


@pytest.mark.parametrize("options", [["--first", "2"], ["--items", "5"], ["--where", "z"]])
def test_half_an_option_is_refused(options, capsys):
    assert main(["fisher", *HAZARD, *options]) == 2
    assert options[0] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "estimate"),
    [
        (["--items", "5", "--first", "3"], " 7 "),
        (["--censor-by", "lomax", "--event", "failed"], " 4.5 "),
        (["--censor-quantile", "0.9"], " 3 "),
    ],
)
def test_a_fit_of_what_is_recorded(options, estimate, tmp_path, capsys):
    (file := tmp_path / "test.csv").write_text("x,failed\n1,1\n2,0\n6,1\n")
    assert main(["fit", str(file), *HAZARD, *options]) == 0
    assert estimate in capsys.readouterr().out
