"""Extreme arguments end in a value or a refusal, and a divergent integral gives no number."""

import math
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, domain_of, k, lam, mu, s, x, y
from scipy import special, stats
from sympy import Integral, Sum, erf, erfc, exp, log, oo, pi, sqrt

import symfisher as sf
from symfisher.errors import AccuracyError
from symfisher.evaluate import compile_result
from symfisher.export import code
from symfisher.result import Alias, Result

LINE = (x, -oo, oo)
NORMAL = exp(-((x - mu) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))


def test_zipf_far_out():
    zipf = sf.families.zipf()
    assert zipf.fisher().compile()(a=1e100) == 0
    # Only the outcomes 1 and 2 matter, so the variance of log(x) is 2**-a·log(2)².
    assert zipf.crlb().compile()(a=1000) == pytest.approx(2.0**1000 / math.log(2) ** 2, rel=1e-12)


@pytest.mark.parametrize(("shape", "point"), [(1e6, 1e6), (1e6, 0.997e6), (1000.5, 1010), (300, 2)])
def test_incomplete_gamma_of_a_large_shape(shape, point):
    both = compiled([sp.lowergamma(a, b) / sp.gamma(a), sp.uppergamma(a, b) / sp.gamma(a)])
    expected = [special.gammainc(shape, point), special.gammaincc(shape, point)]
    np.testing.assert_allclose(both(a=shape, b=point), expected, 1e-9)


@pytest.mark.parametrize(
    "point", [(1.5, 2.0**33, 1e-10), (1.5, 2.0**33, 0.3), (5000, 3000, 0.62), (1e6, 2.5, 0.99999)]
)
def test_incomplete_beta_of_large_shapes(point):
    found = compiled(sp.betainc_regularized(a, b, 0, s))(**dict(zip("abs", point, strict=True)))
    assert found == pytest.approx(special.betainc(*point), rel=1e-10)


def test_zeta_and_its_relatives_at_a_large_exponent():
    found = compiled([sp.zeta(a, b), sp.polylog(a, s), sp.lerchphi(s, a, b)])(a=200, b=1.5, s=0.5)
    np.testing.assert_allclose(found, [1.5**-200, 0.5, 1.5**-200], 1e-13)


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize(
    ("expr", "point"),
    [
        (sp.polylog(x, a), {"x": -1e100, "a": 0.3}),
        (sp.lerchphi(-a, x, b), {"a": 3.7, "x": 1e6, "b": 3e4}),
        (sp.lowergamma(a, b) / sp.gamma(a), {"a": 1e14, "b": 1e14}),
    ],
)
def test_a_call_that_could_not_be_interrupted_is_refused(expr, point, backend):
    with pytest.raises(AccuracyError, match="out of reach"):
        compiled(expr, backend=backend)(**point)


def test_work_is_bounded_at_the_first_hard_point(monkeypatch):
    monkeypatch.setattr("symfisher.evaluate.evaluator.STEPS_FOR_A_POINT", 3e5)
    square = x**2 + y**2
    spot = Integral(sp.besselj(1, a * sqrt(square)) ** 2 / square, (y, -oo, oo), LINE)
    with pytest.raises(AccuracyError, match=r"at a=1\.0: it needs more work"):
        compiled(spot)(a=np.arange(1, 500))


def test_work_over_observations_is_bounded(monkeypatch):
    monkeypatch.setattr("symfisher.evaluate.matrices.evaluator.STEPS_FOR_A_POINT", 1e4)
    model = sf.Gaussian(mean="b*sqrt(log(i + 1))", cov="1", params="b", index="i in 1..N")
    information = model.fisher().compile()
    assert information(N=100) == pytest.approx(math.lgamma(102))
    with pytest.raises(AccuracyError, match="observations need more work"):
        information(N=1e8)


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize(
    "statistic",
    [sp.tan(x), 1 / (x - 3), 1 / abs(x - 3), 1 / (x + exp(x)), 1 / sp.cos(x) ** 2, sp.cot(x)],
    ids=str,
)
def test_a_pole_far_in_the_tail_is_refused(statistic, backend):
    with pytest.raises(AccuracyError):
        compiled(Integral(statistic * NORMAL, LINE), backend=backend)(mu=0.5, s=0.02)


def test_a_zero_of_a_divisor_need_not_be_a_pole():
    found = compiled(Integral(sp.sin(2 * x) / sp.cos(x) * NORMAL, LINE))(mu=0.5, s=1)
    assert found == pytest.approx(2 * math.sin(0.5) * math.exp(-0.5), rel=1e-10)


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_a_term_that_is_not_real_leaves_no_value(backend):
    assert mp.isnan(compiled(Integral(log(x) * NORMAL, LINE), backend=backend)(mu=50, s=1))
    poisson = lam**k * exp(-lam) / sp.factorial(k)
    assert mp.isnan(compiled(Sum(sqrt(k - 1) * poisson, (k, 0, 400)), backend=backend)(lam=200))


@pytest.mark.parametrize(
    ("cdf", "limits"),
    [
        ((1 + erf(x)) / 2, LINE),
        (1 - erfc(x) / 2, LINE),
        (exp(x) / (1 + exp(x)), LINE),
        (1 - (1 + x) * exp(-x), (x, 0, oo)),
    ],
    ids=str,
)
def test_integrand_that_cancels_in_a_tail(cdf, limits):
    """Under Kumaraswamy's law of G, -b·log(1 - G**a) is a standard exponential."""
    density = a * b * cdf.diff(x) * cdf ** (a - 1) * (1 - cdf**a) ** (b - 1)
    found = compiled(Integral(log(1 - cdf**a) ** 2 * density, limits))(a=0.8, b=0.4)
    assert found == pytest.approx(2 / 0.4**2, rel=1e-10)


def test_normal_quantile_near_both_ends():
    moment = compiled(Integral(exp(a * sqrt(2) * sp.erfinv(2 * x - 1)), (x, 0, 1)))
    assert moment(a=2) == pytest.approx(stats.lognorm(2).mean(), rel=1e-10)


def test_a_long_chain_of_aliases_stays_folded():
    names = sp.symbols("d:40", real=True)
    where = tuple(Alias(new, sp.cos(old) + old / 2) for old, new in pairwise((x, *names)))
    expected = 0.3
    for _ in names:
        expected = math.cos(expected) + expected / 2
    result = Result(names[-1], domain_of(x), where=where)
    exec(code(result, "python", "f"), namespace := {})
    assert [compile_result(result)(x=0.3), namespace["f"](x=0.3)] == pytest.approx([expected] * 2)


BELL, CURVE = NORMAL.subs({mu: 0, s: 1}), x + exp(x)


@pytest.mark.parametrize(
    ("integral", "centre"),
    [
        (
            Integral(
                BELL + sp.sinh(sp.asinh(NORMAL.subs(x, CURVE)), evaluate=False) * CURVE.diff(x),
                LINE,
            ),
            3.3,
        ),
        (
            Integral(
                BELL * BELL.subs(x, y)
                + NORMAL.subs(x, CURVE) * CURVE.diff(x) * BELL.subs(x, y - x),
                (y, -oo, oo),
                LINE,
            ),
            3.3,
        ),
        (
            Integral(
                exp(-x) + NORMAL.subs(x, log(x) + log(1 + x)) * (1 / x + 1 / (1 + x)), (x, 0, oo)
            ),
            -500,
        ),
        (Integral(exp(-x) + NORMAL.subs(x, log(x) + x) * (1 / x + 1), (x, 0, oo)), -500),
        (Integral(x / 6 + NORMAL.subs(x, sp.tan(x)) / sp.cos(x) ** 2, (x, 2, 4)), 0.3),
    ],
    ids=["inside a function", "nested", "remote", "remote and implicit", "second branch"],
)
def test_a_spike_whose_place_cannot_be_solved_for(integral, centre):
    assert compiled(integral)(mu=centre, s=1e-4) == pytest.approx(2, rel=1e-9)


@pytest.mark.parametrize("floor", [0, 1])
def test_a_train_of_spikes_is_refused(floor):
    with pytest.raises(AccuracyError, match="train of spikes"):
        compiled(
            Integral(
                BELL * exp((sp.cos(3 * x + 33 * sp.S.One / 10) - 1) / s**2) + floor * BELL, LINE
            )
        )(s=1e-4)


@pytest.mark.parametrize(
    ("wave", "end", "zeros"),
    [
        (sp.sin(x), 2 * sp.pi, np.pi * np.arange(1, 2)),
        (sp.sin(x), 10, np.pi * np.arange(1, 4)),
        (sp.cos(x) - sp.S.Half, 2 * sp.pi, np.pi * np.array([1, 5]) / 3),
    ],
)
@pytest.mark.parametrize("fold", [abs, lambda y: y**2])
def test_spikes_over_a_few_periods(wave, end, zeros, fold):
    height = sp.lambdify(x, exp(-(10**4) * fold(wave)), "mpmath")
    near = [z + step for z in (0, *zeros, float(end)) for step in (-0.05, 0, 0.05)]
    expected = mp.quad(height, [z for z in near if 0 <= z <= float(end)])
    found = compiled(Integral(exp(-fold(wave) / s), (x, 0, end)))(s=1e-4)
    assert found == pytest.approx(float(expected), rel=1e-8)
