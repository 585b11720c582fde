"""Joint cumulants, against quadrature and sums that share nothing with symfisher."""

from dataclasses import replace
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import special

import symfisher as sf
from symfisher import check, families
from symfisher.algebra.indices import Index
from symfisher.model.sources.base import HasJointCumulants

X, B = np.array([[1.0, 0], [1, 1], [1, 2], [1, 3]]), np.array([-0.5, 0.25])
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
SHAPES = [("aab",), ("ab", "a"), ("a", "b", "b"), ("aabb",), ("aab", "b"), ("ab", "ab")]
SHAPES += [("aa", "b", "b"), ("a", "a", "b", "b")]


def named(shape):
    return [tuple(block) for block in shape]


def from_moments(mean, slopes):
    """The joint cumulant of up to four variables, by centring them."""
    centres = [mean(slope) for slope in slopes]

    def central(*places):
        return mean(lambda x: mp.fprod(slopes[k](x) - centres[k] for k in places))

    if len(slopes) < 4:
        return central(*range(len(slopes))) if slopes[1:] else centres[0]
    pairs = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))
    return central(0, 1, 2, 3) - sum(central(*a) * central(*b) for a, b in pairs)


def by_quadrature(density, shape, at, ends):
    x, symbols = sp.Symbol("x"), {name: sp.Symbol(name) for name in at}
    f = sp.sympify(density, locals={"x": x, **symbols})
    slopes = (sp.log(f).diff(*map(symbols.get, block)).subs(at) for block in shape)
    weight, slopes = (
        sp.lambdify(x, f.subs(at), "mpmath"),
        [sp.lambdify(x, s, "mpmath") for s in slopes],
    )
    return float(from_moments(lambda g: mp.quad(lambda t: g(t) * weight(t), ends), slopes))


@cache
def lomax():
    return sf.Model(pdf="a*b*(1 + b*x)^(-a - 1)", over="x > 0", params="a > 0, b > 0")


@pytest.mark.parametrize("shape", SHAPES, ids=",".join)
def test_each_shape_of_a_density(shape):
    found, at = lomax().joint_cumulant(*named(shape)), {"a": 4.5, "b": 0.75}
    expected = by_quadrature("a*b*(1 + b*x)**(-a - 1)", shape, at, [0, 1, 10, mp.inf])
    assert found.is_closed_form and found.quick_check.ok
    assert found.compile()(**at) == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=",".join)
def test_a_change_of_parameters(shape):
    curved = families.normal().reparametrize({"mu": "a*b", "sigma": "exp(a - b^2)"}, "a, b")
    density, at = (
        "exp(-(x - a*b)**2/(2*exp(2*a - 2*b**2)) - a + b**2)/sqrt(2*pi)",
        {"a": 0.3, "b": 0.7},
    )
    expected = by_quadrature(density, shape, at, [-12, 0, 12])
    assert curved.joint_cumulant(*named(shape)).compile()(**at) == pytest.approx(expected)


@pytest.mark.parametrize("shape", SHAPES, ids=",".join)
def test_a_vector_agrees_with_its_independent_entries(shape):
    """The same experiment as a family of matrices, over an index, and joined."""
    params, moments = "a > 0, b > 0", [("a*b", "b"), ("a^2", "a + b")]
    vector = sf.Gaussian(mean="[a*b, a^2]", cov="[[b, 0], [0, a + b]]", params=params)
    parts = [sf.Gaussian(mean=m, cov=v, params=params) for m, v in moments]
    indexed = sf.Gaussian(mean="a*b + i*a*(a - b)", cov="b + i*a", params=params, index="i in 0..1")
    at = {"a": 1.25, "b": 0.5}
    densities = (f"exp(-(x - {m})**2/(2*({v})))/sqrt(2*pi*({v}))" for m, v in moments)
    expected = sum(by_quadrature(f, shape, at, [-15, 1, 15]) for f in densities)
    for model in (vector, indexed, sf.joint(*parts)):
        assert model.joint_cumulant(*named(shape)).compile()(**at) == pytest.approx(expected)


def test_a_cumulant_function_has_those_of_its_statistic():
    family = sf.ExponentialFamily(cumulant="log(1 + exp(s))", params="s")
    p = special.expit(0.4)
    found = family.joint_cumulant("s", "s", "s", "s", n=3).compile()(s=0.4)
    assert found == pytest.approx(3 * p * (1 - p) * (1 - 6 * p + 6 * p**2))
    assert family.joint_cumulant(("s", "s"), "s") == 0


def test_the_entries_and_the_vectors_of_a_regression():
    model = families.poisson().regression({"mu": "exp(X*b)"}, **DESIGN)
    third = np.einsum("i,ir,is,it->rst", np.exp(X @ B), X, X, X)
    for names, expected in [
        (("b[0]", "b[1]", "b[1]"), third[0, 1, 1]),
        (("b", "b[1]", "b[1]"), third[:, 1, 1]),
        (("b", "b[1]", "b"), third[:, 1, :]),
        ((("b", "b", "b[1]"),), -third[1]),
    ]:
        assert_allclose(model.joint_cumulant(*names).compile()(X=X, b=B), expected)


def test_an_entry_of_a_symmetric_matrix_moves_with_its_mirror():
    model = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    C = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])
    P, step = np.linalg.inv(C), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert_allclose(model.joint_cumulant("mu", "mu", "C[0, 1]").compile()(C=C), P @ step @ P)


def test_points_and_white_noise():
    points = sf.PoissonProcess(intensity="exp(-b*t)", index="t > 0", params="b > 0")
    signal = sf.Gaussian(mean="exp(-b*t)", cov="2", index="t > 0", params="b > 0")
    assert points.joint_cumulant("b", "b", "b").compile()(b=2) == pytest.approx(-6 / 2**4)
    assert signal.joint_cumulant(("b", "b"), "b").compile()(b=2) == pytest.approx(-6 / 4**4 / 2)


def test_a_complex_covariance_is_its_real_vector():
    params = "v > 1, w"
    hermitian = sf.Gaussian(cov="[[v, exp(I*w)], [exp(-I*w), v]]", params=params, complex=True)
    rows = "[v, c, 0, -s], [c, v, s, 0], [0, s, v, c], [-s, 0, c, v]"
    real = sf.Gaussian(cov=f"[{rows}]/2", where={"c": "cos(w)", "s": "sin(w)"}, params=params)
    found, expected = (
        m.joint_cumulant(("w", "v"), "w").compile()(v=2, w=0.3) for m in (hermitian, real)
    )
    assert found == pytest.approx(expected)
    assert found != 0


def test_a_missing_constant_changes_only_the_means():
    kernel = sf.Model(pdf="exp(-a*x^2 - x^4)", over="x", params="a", normalize=True)

    def logarithm(a):
        return mp.log(mp.quad(lambda x: mp.exp(-a * x**2 - x**4), [-6, 0, 6]))

    slope = float(mp.diff(logarithm, 0.5, 3))
    assert kernel.joint_cumulant("a", "a", "a").compile()(a=0.5) == pytest.approx(slope)
    assert kernel.joint_cumulant(("a", "a", "a")).compile()(a=0.5) == pytest.approx(-slope)


def threshold(shape, **declared):
    pdf = f"(x - t)^({shape} - 1)*exp(t - x)/gamma({shape})"
    return sf.Model(pdf=pdf, over="x > t", params="t", **declared)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_each_order_needs_a_larger_shape(order):
    found = threshold("a", given="a > 0").joint_cumulant(*["t"] * order)
    assert list(map(str, found.conditions)) == [f"a > {order}"]


@pytest.mark.parametrize(
    "model",
    [
        lambda: threshold("5/2"),
        lambda: sf.Model(pdf="(x - t)^2*exp(-(x - t)^2/2)/sqrt(2*pi)", over="x", params="t"),
    ],
)
def test_a_cumulant_that_does_not_exist(model):
    assert model().fisher().quick_check.ok
    with pytest.raises(sf.NoClosedFormError, match="order 3 does not exist"):
        model().joint_cumulant("t", "t", "t")


def test_a_moving_corner_leaves_only_the_scores():
    laplace = families.laplace()
    assert laplace.joint_cumulant("loc", "loc", "loc", "loc").compile()(scale=1) == -2
    pulse = sf.Gaussian(mean="Max(0, 1 - abs(t - loc))", cov="1", index="t", params="loc")
    for model in (laplace, pulse):
        with pytest.raises(sf.NotRegularError, match="moves with loc"):
            model.joint_cumulant(("loc", "loc"), "loc")
    assert laplace.fix("loc").mle_bias() == 0


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ((), "from 1 to 4"),
        ((("b[0]",) * 5,), "from 1 to 4"),
        (("b", "b", "b"), "two vectors"),
        (("X",), "not a parameter"),
        (("2*b[0]",), "no parameter"),
    ],
)
def test_bad_names(names, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        families.poisson().regression({"mu": "exp(X*b)"}, **DESIGN).joint_cumulant(*names)


@pytest.mark.parametrize("patterns", ["rs,t", "r,s rs,t rst rstu rst,u rs;tu"])
def test_the_check_finds_one_wrong_entry(patterns):
    """The longer table is compared along directions, and not entry by entry."""
    model = families.loggamma()
    names = [param.name for param in model.params]
    indices = [x for pattern in patterns.split() for x in Index.read(pattern).over(names)]
    claim = model._source.ability(HasJointCumulants, "").joint_cumulants(indices)
    assert check.quick(claim.result, claim.reference).ok
    for place in (0, len(indices) - 2):
        wrong = claim.result.expr + sp.eye(len(indices))[:, place] / 100
        found = check.quick(replace(claim.result, expr=wrong), claim.reference)
        assert found.verdict == "disagrees"


def test_a_censored_shape_to_the_fourth_order():
    """It holds a 5F5, whose series has no end in sight at the check's far points."""
    found = families.weibull(lam=1).censored(upper="c").joint_cumulant("k", "k", "k", "k")

    def moment(order):
        seen = mp.quad(lambda x: (1 + (1 - x) * mp.log(x)) ** order * mp.exp(-x), [0, 1, 2])
        return float(seen + (-2 * mp.log(2)) ** order * mp.exp(-2))

    assert_allclose(found.compile()(k=1, c=2), moment(4) - 3 * moment(2) ** 2)
