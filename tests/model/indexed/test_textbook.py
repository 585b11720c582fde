"""Signal and regression problems whose answers were computed from the models alone."""

import numpy as np
import pytest
import sympy as sp
from model.indexed.designs import INDEX, X, agrees, regression, signal

import symfisher as sf

SINUSOID = {"N": 16, "A": 2, "w": 0.7, "phi": 1 / 3, "s2": 1.5}
LINE = {"x": X, "b0": -1, "b1": 0.5}


def test_level_and_line():
    agrees(signal("A", "A").crlb(), 0.15, N=10, s2=1.5)
    bound = signal("A + B*i", "A, B").crlb()
    cross = -0.0818181818182
    agrees(bound, [[0.518181818182, cross], [cross, 0.0181818181818]], N=10, s2=1.5)
    assert not bound.expr.has(sp.Sum)
    assert "N >= 2" in map(str, bound.conditions)
    assert np.isnan(bound.compile()(N=1, s2=1.5)).all()


def test_real_sinusoid():
    model = signal("A*cos(w*i + phi)", "A, 0 < w < pi, phi")
    expected = [
        [5.24707175494, -7.10022581045, -0.998504216019],
        [-7.10022581045, 1761.28106085, 167.085499972],
        [-0.998504216019, 167.085499972, 21.6783796469],
    ]
    agrees(model.fisher(), expected, **SINUSOID)
    assert not model.fisher().expr.has(sp.Sum)
    bound = model.crlb("w")
    agrees(bound, 0.00211235154938, **SINUSOID)
    assert "N >= 3" in map(str, bound.conditions)
    leading = bound.leading("N")
    s2, A, N = map(model.symbol, ("s2", "A", "N"))
    assert leading.expr == 24 * s2 / (A**2 * N**3)
    assert bound.is_exact and not leading.is_exact and leading.verify().ok


def test_decay_with_poisson_counts():
    model = sf.Model(
        pdf="exp(-A*exp(-i*h/tau)) * (A*exp(-i*h/tau))^y / y!",
        over="y in 0..oo",
        params="A > 0, tau > 0",
        given="h > 0",
        index=INDEX,
    )
    bound = model.crlb("tau")
    agrees(bound, 0.0815715249634, N=8, A=20, tau=1.5, h=0.5)
    assert not bound.expr.has(sp.Sum) and not bound.where


def test_arrival_time():
    model = signal("A*exp(-(i*h - tau)^2/(2*w^2))", "tau", "A, h > 0, w > 0, s2 > 0")
    bound = model.crlb("c*tau/2", given="c > 0")
    agrees(bound, 0.0238017810359, N=12, A=2, tau=2.5, h=0.5, w=0.75, s2=0.1, c=3)
    assert len(bound.expr.atoms(sp.Sum)) == 1


def test_ranges_to_anchors():
    bound = signal("sqrt((px - a[i])^2 + (py - b[i])^2)", "px, py", "a[i], b[i], s2 > 0").crlb()
    found = bound.compile()(px=1, py=2, s2=0.1, a=[0, 5, 0], b=[0, 0, 4])
    assert np.trace(found) == pytest.approx(0.15, rel=1e-12)


def test_linear_regression():
    model = signal("b0 + b1*x[i]", "b0, b1, s2 > 0", "x[i]")
    agrees(model.crlb(["b1", "s2"]), np.diag([0.285714285714, 1.125]), s2=1.5, **LINE)
    x, i, N, s2 = map(model.symbol, ("x", "i", "N", "s2"))
    first, second = (sp.Sum(x[i] ** k, (i, 0, N - 1)) for k in (1, 2))
    assert model.crlb("b1").expr == N * s2 / (N * second - first**2)


def test_heteroscedastic_regression():
    model = signal("b0 + b1*x[i]", "b0, b1, g0, g1", "x[i]", cov="exp(g0 + g1*x[i])")
    expected = np.zeros((4, 4))
    expected[:2, :2] = [[1.85964650495, 2.53617853078], [2.53617853078, 5.29312708499]]
    expected[2:, 2:] = [[2, 3.5], [3.5, 8.75]]
    agrees(model.fisher(), expected, g0=0.25, g1=1 / 3, **LINE)


@pytest.mark.parametrize(
    ("pdf", "over", "entries", "is_canonical"),
    [
        (
            "exp(eta*y[i])/(1 + exp(eta))",
            "y[i] in 0..1",
            (0.920793699725, 1.60658368725, 3.95869113422),
            True,
        ),
        (
            "exp(eta*y - exp(eta))/y!",
            "y in 0..oo",
            (4.19589722907, 10.2522139942, 30.6578725014),
            True,
        ),
        (
            "((1 + erf(eta/sqrt(2)))/2)^y * ((1 - erf(eta/sqrt(2)))/2)^(1 - y)",
            "y in 0..1",
            (2.25241601906, 3.92384038551, 9.59499945511),
            False,
        ),
    ],
    ids=["logistic", "poisson", "probit"],
)
def test_generalised_linear_models(pdf, over, entries, is_canonical):
    model, expected = regression(pdf, over), np.array([entries[:2], entries[1:]])
    agrees(model.fisher(), expected, **LINE)
    observed = model.observed_information().compile()(y=[0, 1, 1, 0], **LINE)
    assert np.allclose(observed, expected) == is_canonical


def test_singular_design():
    model = signal("a*b*x[i]", "a, b", "x[i], s2 > 0")
    agrees(model.fisher(), [[105, 70], [70, 46.6666666667]], x=X, a=2, b=3, s2=1.5)
    with pytest.raises(sf.SingularInformationError, match=r"rank 1 of 2.*\(a, -b\)"):
        model.crlb("a")
    agrees(model.crlb("a*b"), 0.0857142857143, x=X, s2=1.5)
