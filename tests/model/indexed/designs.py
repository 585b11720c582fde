"""Models over an index, and their information by differences and plain sums in mpmath."""

import mpmath
import numpy as np

import symfisher as sf

INDEX = "i in 0..N-1"
X = [0.5, 1, 2, 3.5]


def signal(mean, params, given="s2 > 0", cov="s2", index=INDEX, **more):
    return sf.Gaussian(mean=mean, cov=cov, params=params, given=given, index=index, **more)


def regression(pdf, over, params="b0, b1", given="x[i]"):
    pdf = pdf.replace("eta", "(b0 + b1*x[i])")
    return sf.Model(pdf=pdf, over=over, params=params, given=given, index=INDEX)


def slopes(function, theta):
    orders = np.eye(len(theta), dtype=int).tolist()
    with mpmath.workdps(40):
        return np.array([complex(mpmath.diff(function, theta, order)) for order in orders])


def in_noise(mean, theta, places, variance, circular=False):
    """The information about the parameters of mean(place, *theta)."""
    rows = np.array([slopes(lambda *t, k=k: mean(k, *t), theta) for k in places])
    return (2 if circular else 1) * (rows.conj().T @ rows).real / variance


def of_counts(mass, theta, outcomes):
    """The information in one observation with the mass function mass(y, *theta)."""
    rows = [slopes(lambda *t, y=y: mass(y, *t), theta).real for y in outcomes]
    return sum(np.outer(r, r) / float(mass(y, *theta)) for y, r in zip(outcomes, rows, strict=True))


def agrees(formula, expected, **point):
    assert formula.quick_check.ok, formula.quick_check
    np.testing.assert_allclose(formula.compile()(**point), expected, rtol=1e-9, atol=1e-12)
