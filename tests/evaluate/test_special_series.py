"""Hypergeometric and polylogarithmic functions, against quadrature of the integrals they close."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, compiled, domain_of, x, z
from export.runners import LANGUAGES, run

import symfisher as sf
from symfisher.export import code
from symfisher.result import Result

ORDERS = (2, 3, 4)
REPEATED = [sp.hyper([a] * n, [a + 1] * n, z) for n in ORDERS]
POINTS = {
    "a": [1, 2, 0.3, 1, 7.5, 1, 0.01, 2, 1.5, 40],
    "z": [-1e-12, -0.7, -12, -49, -300, -1e290, -1e7, 25, 600, -55],
}


@cache
def repeated(a, n, z):
    """In the logarithm of t, which is measured from the peak."""
    with mp.workdps(20):
        a, shift = mp.mpf(a), mp.log(max(-z / a, 1))
        start, width = max(-shift, -12 / min(a, 1)), 1 / max(z, 1)
        cuts = {start, *(c for c in (-3, -1, 0, width, 8 * width, 1, 4, 30, 30 / a) if c > start)}
        scale, height = z * mp.exp(-shift), max(z, -a)
        body = lambda s: (s + shift) ** (n - 1) * mp.exp(scale * mp.exp(-s) - a * s - height)  # noqa: E731
        total = mp.quad(body, [*sorted(max(c, -12) for c in cuts), mp.inf])
        return float(a**n * total * mp.exp(height - a * shift) / mp.factorial(n - 1))


def repeated_table():
    pairs = zip(*POINTS.values(), strict=True)
    return np.array([[repeated(a, n, z) for n in ORDERS] for a, z in pairs])


def test_repeated_parameters_at_any_size():
    function = compiled(REPEATED)
    np.testing.assert_allclose(function(**POINTS), repeated_table(), rtol=1e-12)
    singly = [function(a=a, z=z) for a, z in zip(*POINTS.values(), strict=True)]
    np.testing.assert_allclose(singly, repeated_table(), rtol=1e-12)


def test_repeated_parameters_in_more_digits():
    precise = compiled(REPEATED, backend="mpmath")
    found = [list(precise(a=a, z=z)) for a, z in zip(*POINTS.values(), strict=True)]
    np.testing.assert_allclose(np.array(found, float), repeated_table(), rtol=1e-14)


@pytest.mark.parametrize("language", LANGUAGES)
def test_repeated_parameters_are_exported(language, tmp_path):
    """The factor has no routine in doubles, so that the second file runs on double-doubles."""
    for factor in (1, sp.zeta(a + 100)):
        source = code(Result(sp.ImmutableMatrix(REPEATED) * factor, domain_of(a, z)), language, "f")
        (found,) = run(language, tmp_path, [(source, "f", POINTS)])
        np.testing.assert_allclose(found.reshape(-1, 3), repeated_table(), rtol=1e-12)


@pytest.mark.parametrize("copies", [1, 40])
def test_repeated_parameters_that_are_negative(copies):
    points = [(-0.75, -1), (-2.5, -90), (-6.25, 8), (-1 + 1e-9, -30)]
    with mp.workdps(80):
        terms = lambda x, z: (mp.mpf(z) ** k / mp.fac(k) / (mp.mpf(x) + k) ** 2 for k in range(400))  # noqa: E731
        expected = [float(mp.fsum(terms(x, z))) for x, z in points]
    xs, zs = np.array(points * copies).T
    found = compiled(sp.hyper([x, x], [x + 1, x + 1], z) / x**2)(x=xs, z=zs)
    np.testing.assert_allclose(found, expected * copies, rtol=1e-12)


TRUNCATED = "exp(z)*((log(z) + EulerGamma)^2 + pi^2/6 - 2*z*hyper([1, 1, 1], [2, 2, 2], -z))"
LIMITS = [1e-9, 0.5, 3, 20, 300, 700]


@cache
def truncated(z):
    with mp.workdps(20):
        cuts = [0, *(z * 1e3**k for k in range(3) if z < 1), 1, 8, mp.inf]
        return float(mp.quad(lambda u: mp.log1p(u / z) ** 2 * mp.exp(-u), sorted(cuts)))


def test_an_upper_tail_that_is_written_as_a_difference():
    found = sf.formula(TRUNCATED, given="z > 0").compile()(z=LIMITS)
    np.testing.assert_allclose(found, list(map(truncated, LIMITS)), rtol=1e-12)
