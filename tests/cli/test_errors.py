"""What the commands do when something is wrong."""

import os
import subprocess
import sys

import pytest

from symfisher.cli import fisher

UNNORMALIZED = 'fisher "exp(-t*x)" --over "x > 0" --params "t > 0"'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (UNNORMALIZED, "On the command line, normalize=True is --normalize."),
        ('fisher "r*t*exp(-r*t*x)" --over "x > 0" --params "t > 0"', "given= is --given"),
        ('fisher "t*exp(-t*x)" --params "t > 0"', "over= is --over"),
        ("fisher binom --n n", "n= is --n"),
        ('fisher "-t*exp(-t*x" --over "x > 0" --params "t > 0"', "position"),
        ('fisher "1/t" --over "0 < x < t" --params "t > 0"', "support"),
        ('crlb "a*b*exp(-a*b*x)" --over "x > 0" --params "a > 0, b > 0"', "a*b"),
        ("fisher weibul_min", "Did you mean weibull_min"),
        ("fisher log-normal", "Did you mean lognormal"),
        ("fisher weibull --at k=-2,lam=3", "only for k > 0, so not at k = -2"),
        ("fisher gpd --at sigma=1,xi=-0.5", "only for xi > -1/2, so not at xi = -1/2"),
        ("fisher gamma --at a=1,scale=0", "only for scale > 0"),
        ("fisher weibull --at k=2", "no value for lam. The formula needs k, lam."),
        ("fisher weibull --at k=2,lamb=3", "lamb is not declared"),
        ("fisher weibull --at k=2,lam", "name=number"),
        ("fisher binom --at n=2.5,p=0.5", "n is an integer"),
        ("fisher wishart --at p=2", "sigma is a vector or a matrix"),
        ("fisher poisson --n 0", "number of observations"),
        ("fisher gamma --fix rate=1", "rate is not declared"),
    ],
)
def test_a_refusal_goes_to_standard_error(symfisher, line, message):
    status, out, err = symfisher(line)
    assert (status, out) == (1, "")
    assert err.startswith("symfisher: error: ")
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("fisher", "Give an expression"),
        ("fisher --cdf --params t", "Give an expression"),
        ('fisher "t*exp(-t*x)" --over "x > 0"', "--params"),
        ("fisher t*x --pdf t --params t", "two expressions"),
        ("fisher --pdf t --cdf t --params t", "not allowed"),
        ("fisher --cumulant s^2 --params s --over x", "--over does not go with --cumulant"),
        ("fisher gamma --params a", "Use --fix"),
        ("fisher gamma --fix a=1,a=2", "each name once"),
        ("fisher gamma --target a", "unrecognized"),
        ("fisher gamma --to pdf", "invalid choice"),
        ("families zzz", "zzz"),
    ],
)
def test_a_slip_in_the_options_has_status_two(symfisher, line, message):
    status, out, err = symfisher(line)
    assert (status, out) == (2, "")
    assert message in err


def test_the_hint_works(symfisher):
    assert symfisher(f"{UNNORMALIZED} --normalize --at t=2").out == "0.25\n"


def _raising(error):
    def run(options):
        raise error

    return run


def test_an_interrupt_is_quiet(symfisher, monkeypatch):
    monkeypatch.setattr(fisher, "run", _raising(KeyboardInterrupt()))
    assert symfisher("fisher gamma") == (130, "", "")


def test_a_fault_has_no_traceback(symfisher, monkeypatch):
    monkeypatch.setattr(fisher, "run", _raising(KeyError("u")))
    status, _, err = symfisher("fisher gamma")
    assert status == 1
    assert err.startswith("symfisher: error: KeyError('u'). This is a fault in symfisher")


@pytest.mark.parametrize("argv", [["families"], ["families", "dagum"]])
def test_a_closed_pipe_is_quiet(argv):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [sys.executable, "-m", "symfisher", *argv]
        run = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr) == (141, b"")


def test_output_is_in_utf8_whatever_the_code_page():
    line = ["crlb", "θ*exp(-θ*x)", "--over", "x > 0", "--params", "θ > 0", "--to", "python"]
    command, env = (
        [sys.executable, "-m", "symfisher", *line],
        os.environ | {"PYTHONIOENCODING": "cp1251"},
    )
    run = subprocess.run(command, capture_output=True, env=env, check=True)
    assert "Cramér-Rao bound for θ" in run.stderr.decode()
    compile(run.stdout, "bound.py", "exec")
