"""Leading terms against the information summed over many observations."""

import numpy as np
import pytest
import sympy as sp
from model.indexed.designs import agrees, signal

import symfisher as sf


def bound_of(*columns):
    rows = np.stack(columns, axis=1)
    return np.linalg.inv(rows.T @ rows)


def test_oscillating_entries_vanish_beside_the_diagonal():
    leading = signal("A*cos(w*i + phi)", "A > 0, 0 < w < pi, phi").crlb().leading("N")
    i = np.arange(20000.0)
    exact = bound_of(np.cos(i + 0.3), -2 * i * np.sin(i + 0.3), -2 * np.sin(i + 0.3))
    found, scale = leading.compile()(N=len(i), A=2, s2=1), np.sqrt(np.diag(exact))
    assert leading.quick_check.ok and found[0, 1] == found[0, 2] == 0
    assert abs((found - exact) / np.outer(scale, scale)).max() < 1e-3


def test_through_named_parts():
    model = signal("A*exp(I*(w*i + p)) + B*exp(I*(u*i + q))", "A, w, p, B, u, q", complex=True)
    bound = model.crlb("w")
    s2, A, N = map(model.symbol, ("s2", "A", "N"))
    assert bound.where and not bound.leading("N").where
    assert bound.leading("N").expr == 6 * s2 / (A**2 * N**3)


def test_decay_is_a_condition():
    leading, i = signal("A*r^i", "A, r").crlb().leading("N"), np.arange(300.0)
    agrees(leading, bound_of((-0.6) ** i, 2 * i * (-0.6) ** (i - 1)), A=2, r=-0.6, s2=1)
    assert np.isnan(leading.compile()(A=2, r=[1, -1.5], s2=1)).all()


def test_growth_is_kept():
    leading = signal("A*r^i", "A", "r > 1, s2 > 0").fisher().leading("N")
    agrees(leading, (1.5 ** (2 * np.arange(60))).sum(), N=60, r=1.5, s2=1)


def test_a_window_of_fixed_length():
    leading = signal("exp(-a*i/N)", "a > 0").fisher().leading("N")
    t = np.arange(10**6) / 10**6
    found = leading.compile()(N=len(t), a=2, s2=1)
    assert found == pytest.approx((t**2 * np.exp(-4 * t)).sum(), rel=1e-5)


def test_a_sum_that_is_left():
    bound = signal("a*x[i]", "a", "x[i], s2 > 0").crlb(n="R")
    with pytest.raises(sf.NoClosedFormError, match=r"Sum\(x\[i\]\*\*2.* has no closed form"):
        bound.leading("N")
    assert bound.leading("R").expr.has(sp.Sum) and bound.leading("R").quick_check.ok
    with pytest.raises(sf.DeclarationError, match="M is not declared"):
        bound.leading("M")


def test_decays_that_cannot_be_ranked():
    leading = signal("a*p^i + b*q^i", "a, b", "0 < p < 1, 0 < q < 1, s2 > 0").crlb().leading("N")
    i = np.arange(300.0)
    agrees(leading, bound_of(0.3**i, 0.8**i), p=0.3, q=0.8, s2=1)
    with pytest.raises(sf.NoClosedFormError, match="may be the larger"):
        signal("a*(p^i + q^i)", "a", "p > 1, q > 1, s2 > 0").fisher().leading("N")


def test_a_leading_term_excludes_the_values_at_which_another_leads():
    over = {"cov": "1", "params": "A", "index": "i in 1..N"}
    decaying = sf.Gaussian(mean="A*r^i", given="0 < r <= 1", **over).crlb().leading("N").compile()
    assert decaying(r=[0.5, 1], N=50) == pytest.approx([3, np.nan], nan_ok=True)
    rising = sf.Gaussian(mean="A*(1 + b*i)", given="b", **over).fisher().leading("N").compile()
    assert rising(b=[1, 0], N=3) == pytest.approx([9, np.nan], nan_ok=True)
