"""Formulas in matrices at arguments where plain doubles fail."""

from functools import cache

import numpy as np
import scipy.linalg
from evaluate.oracle import allowed_error, by_mpmath

import symfisher as sf

_RANDOM = np.random.default_rng(0)
_STEPS = np.arange(34.0)


def definite(spectrum, scales=1.0):
    turn = scipy.linalg.qr(_RANDOM.normal(size=(len(spectrum),) * 2))[0]
    matrix = turn * spectrum @ turn.T * np.outer(scales, scales)
    return (matrix + matrix.T) / 2


def trend(cov, given):
    return sf.Gaussian(
        mean="a*ones(N, 1) + b*t", cov=cov, params="a, b", given=f"t in R(N), {given}"
    )


def linear(cov="1", given="v > 0"):
    return sf.Gaussian(mean="X*b", cov=cov, params="b in R(k)", given=f"X in R(N, k), {given}")


def logistic():
    family = sf.ExponentialFamily(
        cumulant="Sum(log(1 + exp(z[i])), (i, 0, N - 1))", params="z in R(N)"
    )
    return family.reparametrize({"z": "X*b"}, "b in R(k)", given="X in R(N, k)")


def softmax():
    entry = {"p[j]": "exp(z[j])/Sum(exp(z[i]), (i, 0, K - 1))"}
    return sf.families.categorical("K").reparametrize(entry, "z in R(K)")


def normal():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


def state_space():
    noise = "q/(1 - a^2)*ar1(N, a) + r*identity(N)"
    return sf.Gaussian(mean="0", cov=noise, params="-1 < a < 1, q > 0, r > 0")


def segment():
    return sf.families.gaussian_covariance("d").segment("C", "D", given="D in PD(d)")


def _laws(first, second, shift=0.0):
    mean = np.arange(1.0, len(first) + 1)
    return {"mu": mean, "C": first, "mu_2": mean + shift, "C_2": second}


_STAMPS, _YEARS = 1.7e9 + 0.01 * _STEPS, np.vander(2000 + _STEPS, 5)
_PLAIN, _UNITS = definite([1, 2, 3]), definite([1, 2, 3], [1e-30, 1, 1e25])
_FLAT, _TILT = definite([1e-11, 1e-5, 1]), definite([-1, 0.5, 2])
_DESIGN = np.c_[_STEPS**0, _RANDOM.normal(size=(34, 2))]
_LINE = np.c_[_STEPS**0, _STAMPS]
_SHAPES = np.array([1e10, 1e-3, 2])

CASES = {
    "ar1": (
        lambda: trend("ar1(N, r)", "-1 < r < 1").crlb(),
        [{"t": _STAMPS, "r": r} for r in (0.5, -0.9, 1 - 1e-9)],
    ),
    "tridiagonal": (
        lambda: trend("tridiagonal(N, (2, q))", "q").crlb("b"),
        [{"t": _STAMPS, "q": q} for q in (0.3, -1.0)],
    ),
    "circulant": (
        lambda: trend("circulant(N, (2, q))", "q").crlb("b"),
        [{"t": _STAMPS, "q": q} for q in (0.3, -0.999)],
    ),
    "ar1_and_white": (
        lambda: trend("ar1(N, r) + v*identity(N)", "-1 < r < 1, v > 0").crlb("b"),
        [{"t": _STAMPS, "r": 0.9, "v": v} for v in (1e-9, 1e4)],
    ),
    "least_squares": (
        lambda: linear().crlb(),
        [{"X": x} for x in (_YEARS, _LINE, _DESIGN * [1e-15, 1, 1e15])],
    ),
    "weighted": (
        lambda: linear("diag(w)", "w in Positive(N)").crlb(),
        [{"X": _YEARS[:, 2:], "w": 10 ** (_STEPS / 3)}],
    ),
    "factors": (
        lambda: linear("L*L.T + diag(w)", "L in R(N, m), w in Positive(N)").crlb(),
        [{"X": _LINE, "L": 1e3 * _DESIGN[:, :2], "w": 1 + _STEPS}],
    ),
    "correlated": (
        lambda: linear("C", "C in PD(N)").crlb(),
        [{"X": _DESIGN[:3, :2], "C": c} for c in (_FLAT, _UNITS)],
    ),
    "logit": (
        lambda: logistic().fisher(),
        [
            {"X": _DESIGN, "b": np.array(b)}
            for b in ([40.0, 0, 0], [-600.0, 1, 2], [0.0, 900, 1], [0.0, 0, 0])
        ],
    ),
    "logit_bound": (
        lambda: logistic().crlb(),
        [{"X": _YEARS[:, 2:], "b": np.array([0, 0.1, -170])}],
    ),
    "softmax": (
        lambda: softmax().fisher(),
        [
            {"z": np.array(z)}
            for z in ([400.0, 401, 399], [-1e6, -1e6, 2 - 1e6], [30.0, 0, -5], [120.0, 0, 1])
        ],
    ),
    "softmax_bound": (lambda: softmax().crlb("z[1] - z[0]"), [{"z": np.array([800.0, 801, 790])}]),
    "dirichlet": (lambda: sf.families.dirichlet("K").fisher(), [{"a": _SHAPES}]),
    "dirichlet_bound": (
        lambda: sf.families.dirichlet("K").crlb(),
        [{"a": a} for a in (_SHAPES, np.array([1e8, 2e8, 3e8]))],
    ),
    "dirichlet_kl": (
        lambda: sf.families.dirichlet("K").kl(),
        [{"a": a, "a_2": a * (1 + e)} for a, e in ((_SHAPES, 1e-3), (_STEPS[1:4], 1e-8))],
    ),
    "divergence": (
        lambda: normal().kl(),
        [
            _laws(c, c * (1 + e), s)
            for c in (_PLAIN, _UNITS, _FLAT)
            for e, s in ((1e-7, 0), (0.5, 0), (0, 1e-9), (0, 0))
        ],
    ),
    "entropy": (lambda: normal().entropy(), [{"C": c} for c in (_FLAT, _UNITS, _PLAIN / 31.03)]),
    "wishart": (
        lambda: sf.families.wishart("d", "p").fisher(coordinates="vech"),
        [{"sigma": c, "p": 3.0} for c in (_FLAT, _UNITS)],
    ),
    "noncentral": (
        lambda: sf.families.noncentral_wishart("d", "p", "a").variance_function(),
        [{"m": m, "a": _PLAIN, "p": 3.0} for m in (_FLAT, 1e8 * _PLAIN)],
    ),
    "state_space": (
        lambda: state_space().crlb("a"),
        [{"a": a, "q": 1.0, "r": 0.5, "N": 6} for a in (1e-4, 0.999999)],
    ),
    "segment": (
        lambda: segment().fisher(),
        [
            {"C": c, "D": d, "theta": t}
            for c, d, t in (
                (_TILT, _PLAIN, 0.1),
                (_PLAIN, _FLAT, 1.0),
                (_TILT, _FLAT, 1e-12),
                (_UNITS, _UNITS, -0.999999),
            )
        ],
    ),
}


@cache
def case(name):
    """The formula, and for each point the value and the error that is allowed."""
    make, points = CASES[name]
    formula, rows = make(), []
    for point in points:
        expected = by_mpmath(formula.expr, formula.where, point, 160)
        rows.append(
            (point, expected, allowed_error(formula.expr, formula.where, point, expected, 1))
        )
    return formula, rows


@np.errstate(invalid="ignore")
def is_accurate(found, expected, allowed):
    return abs(np.asarray(np.reshape(found, np.shape(expected)) - expected, float)) <= allowed
