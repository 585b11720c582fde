"""Compiled functions neither depend on the precisions of mpmath and Arb, nor change them."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, compiled
from flint import ctx

import symfisher as sf
from symfisher.evaluate import compile_result
from symfisher.precision import own_arb_precision, users_precision


def test_doubles_ignore_a_low_precision():
    shapes = np.full(3, 1.25e-3)
    information = sf.families.gev().fisher()
    with mp.workdps(40):  # Prescott and Walden (1980)
        xi = mp.mpf(shapes[0])
        p = (1 + xi) ** 2 * mp.gamma(1 + 2 * xi)
        q = mp.gamma(2 + xi) * (mp.psi(0, 1 + xi) + (1 + xi) / xi)
        expected = (mp.pi**2 / 6 + (1 - mp.euler + 1 / xi) ** 2 - 2 * q / xi + p / xi**2) / xi**2
    with mp.workprec(8), ctx.workprec(8):
        found = compile_result(information._result)(sigma=1, xi=shapes)[:, 2, 2]
        assert (mp.mp.prec, ctx.prec) == (8, 8)
    np.testing.assert_allclose(found, float(expected), 1e-12)


def test_calls_never_set_the_global_mpmath(monkeypatch):
    """So a thread of the user's that works in mpmath is not disturbed."""
    bound = sf.families.dirichlet("K").crlb()
    in_doubles, in_digits, airy = bound.compile(), bound.compile("mpmath"), compiled(sp.airyai(a))
    shapes = [1e13, 2e13, 3e13]
    with mp.workdps(80):
        information = mp.diag([mp.psi(1, v) for v in shapes]) - mp.psi(1, sum(shapes)) * mp.ones(3)
        expected = float((information**-1)[0, 0])
    precision = type(mp.mp).prec

    def guarded(context, bits):
        assert context is not mp.mp
        precision.fset(context, bits)

    monkeypatch.setattr(type(mp.mp), "prec", property(precision.fget, guarded))
    assert in_doubles(a=shapes)[0, 0] == pytest.approx(expected, rel=1e-10)
    assert in_digits(a=shapes)[0, 0] == pytest.approx(expected, rel=1e-10)
    assert airy(a=1) == pytest.approx(0.1352924163128814)


def test_threads_share_functions():
    cancelling = a * sp.polygamma(1, a) - 1
    functions = [compiled(cancelling, backend="mpmath"), compiled(cancelling + sp.airyai(a))]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda i: float(functions[i % 2](a=1e30)), range(200)))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_allclose(found, 0.5e-30, 1e-13)
    assert (mp.mp.prec, ctx.prec) == (53, 53)


def test_a_users_function_may_wait_for_another_thread():
    seen = []
    worker = threading.Thread(target=own_arb_precision()(lambda: seen.append("ran")), daemon=True)
    with ctx.workprec(90), own_arb_precision(), own_arb_precision():
        with users_precision():
            worker.start()
            worker.join(30)
            seen.append(ctx.prec)
        seen.append(ctx.prec)
    assert seen == ["ran", 90, 53]


def test_more_digits_for_a_power_of_a_matrix():
    model = sf.Gaussian(mean="0", cov="ar1(N, a) + identity(N)", params="-1 < a < 1")
    # The covariance has the eigenvalues 2 ± a.
    found = model.fisher().compile("mpmath")(a="0.5", N=2)
    assert found == pytest.approx((1 / 2.5**2 + 1 / 1.5**2) / 2, rel=1e-14)
