"""Derivations stay apart from threads and the user's precisions, and show when they are long."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import pytest

from symfisher import families, progress
from symfisher.check.numbers.tape import Code
from symfisher.public import guarded


def test_threads_neither_disturb_a_derivation_nor_change_the_precisions(monkeypatch):
    monkeypatch.setattr(mpmath.mp, "dps", 5)
    monkeypatch.setattr(flint.ctx, "prec", 20)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            names = ["weibull", "gamma", "beta", "logistic"]
            found = list(pool.map(lambda name: families.named(name)().fisher(), names))
    finally:
        sys.setswitchinterval(interval)
    assert all(info.quick_check.ok for info in found)
    assert (mpmath.mp.dps, flint.ctx.prec) == (5, 20)


def test_a_derivation_leaves_the_precision_of_mpmath_to_the_user(monkeypatch):
    monkeypatch.setattr(mpmath.mp, "dps", 50)
    seen = []

    def work():
        families.gamma().fisher()
        seen.append(mpmath.mp.dps)
        mpmath.mp.dps = 40  # as another thread may

    guarded(work)()
    assert (seen, mpmath.mp.dps) == ([50], 40)


def test_results_do_not_depend_on_the_precision_of_mpmath(monkeypatch):
    def results():
        fit = families.gamma().fit([1, 2, 4, 7.7])
        rate = families.binomial().fit({"x": [1, 2, 4], "n": 1234567})
        checks = (
            families.named(name)().fisher().verify().verdict for name in ("vonmises", "logser")
        )
        return repr(fit), repr(fit.delta("gamma(a)*zeta(3)")), repr(rate), *checks

    monkeypatch.setattr(mpmath.mp, "dps", 3)
    rough = results()
    mpmath.mp.dps = 15
    assert rough == results()
    assert rough[-2:] == ("agrees", "agrees")


@pytest.mark.parametrize(("lasts", "verdict"), [(True, "inconclusive"), (False, "agrees")])
def test_a_change_of_arbs_precision_is_no_disagreement(monkeypatch, lasts, verdict):
    """Another thread may still hold its precision when a point is done, or have given it back."""
    information, run, calls = families.dirichlet("K").fisher(), Code.run, []

    def disturbed(*arguments):
        calls.append(ours := flint.ctx.prec)
        flint.ctx.prec = 64 if lasts or len(calls) < 200 else ours
        run(*arguments)
        flint.ctx.prec = 64 if lasts else ours

    monkeypatch.setattr(Code, "run", disturbed)
    assert information.verify().verdict == verdict


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_long_stage_shows_in_a_terminal_and_is_cleared_when_interrupted(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt), progress.progress("fisher"):
        while "fisher" not in sys.stderr.getvalue():
            time.sleep(0.01)
        raise KeyboardInterrupt
    assert sys.stderr.getvalue().endswith(" \r")


@pytest.mark.parametrize(
    ("make", "values", "stage"),
    [
        (lambda: families.weibull().mle().compile(), {"x": [[1, 2, 4], [1, 3, 4]]}, "fitting"),
        (lambda: families.poisson().fisher().compile("numba"), {"mu": [1, 2]}, "compiling"),
    ],
)
def test_long_calls_of_compiled_functions_have_one_line(monkeypatch, make, values, stage):
    function, lines = make(), []
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "_paint", lambda stages, _: lines.append(stages[0]))
    function(**values)
    assert lines[-1] == stage
    assert "fit" not in lines


def test_nothing_is_shown_outside_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    families.poisson().fisher()
    assert not capsys.readouterr().err
