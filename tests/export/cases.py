"""Formulas at points where plain doubles fail, with their values by mpmath alone."""

from functools import cache

import mpmath as mp
import numpy as np
import sympy as sp

import symfisher as sf
from symfisher import families
from symfisher.evaluate.arguments import keyword_for

_SIZE = sp.Symbol("d", integer=True, positive=True)


def _segment(direction):
    line = families.wishart(_SIZE, 9).segment(direction(_SIZE, bands=(0, 1)), sf.identity(_SIZE))
    return line.fisher(form="closed")


def _return_level():
    return families.gev().crlb(target="mu + sigma*(y^(-xi) - 1)/xi", given="y > 0")


# The arguments stand in the order declared.
_HARD = {
    "gev": (
        lambda: families.gev().fisher(),
        {"mu": 0, "sigma": 2, "xi": [0, 1e-200, 1e-9, -1e-4, 0.01, 0.2, -0.3, -0.49, 1, 40]},
    ),
    "gpd": (lambda: families.gpd().crlb(), {"sigma": 2, "xi": [0, 1e-9, -0.4]}),
    "return_level": (_return_level, {"mu": 0, "sigma": 2, "xi": [0, 1e-12, 1e-3, 0.3], "y": 0.01}),
    "kumaraswamy": (
        lambda: families.kumaraswamy().fisher(),
        {"a": 3, "b": [1, 2, 1 - 1e-9, 2 + 1e-12, 1.9, 1e-3, 1e3]},
    ),
    "student": (lambda: families.t().fisher(), {"df": [1e-3, 3, 100, 1e8], "loc": 0, "scale": 2}),
    "gamma_bound": (lambda: families.gamma().crlb(), {"a": [1e-6, 2, 1e3, 1e8], "scale": 2}),
    "beta_bound": (
        lambda: families.beta().crlb(),
        {"a": [1e-6, 1e-6, 1e8, 1e8, 1e-6, 2], "b": [1e-6, 1e8, 1e8, 3, 1, 3]},
    ),
    "normal_above": (
        lambda: families.normal().truncated(lower="c").fisher(),
        {"mu": 1, "sigma": 2, "c": [-90, 0, 6, 20, 60]},
    ),
    "normal_between": (
        lambda: families.normal().truncated(lower="c", upper="u").fisher(),
        {"mu": 0, "sigma": 1, "c": [-1, 8, 30, -31, 5], "u": [2, 9, 31, -30, 5.001]},
    ),
    "truncated_exponential": (
        lambda: families.truncated_exponential().fisher(),
        {"lam": [1e-9, 1e-3, 1, 900], "b": 2},
    ),
    "growing_noise": (
        lambda: sf.Gaussian(
            mean="b*i^2", cov="exp(a*i)", params="b, a", index="i in 0..N-1"
        ).fisher(),
        {"b": 1, "a": [0, 1e-9, -1e-4, 0.3], "N": 5},
    ),
    "dlaplace": (lambda: families.dlaplace().fisher(), {"a": [1e-3, 1, 30, 600]}),
    "vonmises": (lambda: families.vonmises().fisher(), {"kappa": [1e-3, 2, 30, 1e3], "loc": 0}),
    "jones_faddy": (
        lambda: families.jf_skew_t().fisher(),
        {"a": [1e-3, 2, 1e3], "b": [1e3, 3, 700], "loc": 0, "scale": 2},
    ),
    "circulant": (
        lambda: _segment(sf.circulant),
        {"theta": [0, 1e-8, -1e-3, 0.3, 0.5, 0.5 - 1e-9, 0.55], "d": 5},
    ),
    "tridiagonal": (
        lambda: _segment(sf.tridiagonal),
        {"theta": [0, 1e-8, -0.3, -0.5, 0.51], "d": 12},
    ),
}
NAMES = tuple(_HARD)


@cache
def hard(name):
    """The formula, its arguments as arrays of one length, and its values."""
    make, point = _HARD[name]
    formula = make()
    arrays = np.broadcast_arrays(*(np.array(values, float) for values in point.values()))
    arguments = dict(zip(point, arrays, strict=True))
    return formula, arguments, by_mpmath(written_out(formula), arguments)


def written_out(formula):
    expr = formula.expr
    for symbol, meaning in reversed(formula.where.items()):
        expr = expr.xreplace({symbol: meaning})
    return expr


def by_mpmath(expr, arguments, digits=320):
    """Just beside each point, so that a removable singularity gives its limit."""
    symbols = list(expr.free_symbols)
    function = sp.lambdify(symbols, list(expr) if expr.is_Matrix else [expr], "mpmath")
    rows = []
    with mp.workdps(digits):
        beside = mp.mpf("1e-40")
        for row in zip(*(arguments[keyword_for(s.name)] for s in symbols), strict=True):
            values = (
                mp.mpf(x) + (0 if s.is_integer else beside)
                for s, x in zip(symbols, row, strict=True)
            )
            rows.append([float(mp.re(x)) for x in function(*values)])
    return np.reshape(rows, (-1, *expr.shape) if expr.is_Matrix else -1)


def assert_accurate(found, expected, label=""):
    """An entry of a matrix is measured against its two diagonal entries."""
    scale = abs(expected)
    if expected.ndim == 3:
        roots = np.sqrt(np.einsum("nii->ni", scale))
        scale = roots[:, :, None] * roots[:, None, :]
    assert np.shape(found) == expected.shape
    with np.errstate(invalid="ignore"):
        is_close = (abs(found - expected) <= 1e-12 * scale + 1e-300) | (found == expected)
    assert is_close.all(), f"{label}: {np.asarray(found)[~is_close]} for {expected[~is_close]}"
