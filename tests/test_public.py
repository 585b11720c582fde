"""Derivations stay apart from threads and the user's precisions, and show when they are long."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import pytest

from symfisher import families, progress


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


def test_nothing_is_shown_outside_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    families.poisson().fisher()
    assert not capsys.readouterr().err
