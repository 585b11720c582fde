"""numba and jax, and sweeps in other processes."""

import pickle
import sys

import dask
import jax
import joblib
import mpmath as mp
import numba
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, k, x
from export.cases import assert_accurate, by_mpmath, hard
from scipy import special, stats

import symfisher as sf
from symfisher import families

every_backend = pytest.mark.parametrize("backend", ["numpy", "numba", "jax"])


@pytest.fixture(autouse=True)
def doubles_in_jax():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize("backend", ["numba", "jax"])
@pytest.mark.parametrize("name", ["gev", "beta_bound", "normal_above"])
def test_hard_cases(name, backend):
    formula, arguments, expected = hard(name)
    assert_accurate(np.asarray(formula.compile(backend)(**arguments)), expected)


def test_functions_in_vector_registers():
    expr = sp.ImmutableMatrix(
        [
            sp.exp(x),
            sp.exp(x) - 1,
            sp.log(a),
            sp.log(1 + a),
            sp.gamma(b),
            sp.digamma(a),
            sp.trigamma(a),
            sp.erf(x),
            sp.erfc(x / 30),
        ]
    )
    generator = np.random.default_rng(3)
    points = {
        "x": generator.choice([-1, 1], 40) * 10 ** generator.uniform(-9, 2.8, 40),
        "a": 10 ** generator.uniform(-20, 20, 40),
        "b": 10 ** generator.uniform(-1, 1.6, 40),
    }
    found = compiled(expr, backend="numba")(**points)
    np.testing.assert_allclose(found, by_mpmath(expr, points, 320)[..., 0], rtol=1e-13)


@every_backend
def test_inputs_of_any_kind(backend):
    function = families.weibull().fisher().compile(backend)
    for shapes in (
        [1, 2],
        np.float32([1, 2]),
        np.int64([1, 2]),
        pd.Series([1, 2], index=["p", "q"]),
    ):
        assert np.asarray(function(k=shapes, lam=2))[:, 1, 1].tolist() == [0.25, 1]
    assert function(k=[], lam=2).shape == (0, 2, 2)
    assert function(k=np.ones((3, 1)), lam=np.ones(4)).shape == (3, 4, 2, 2)
    outside = np.isnan(function(k=[1, -1, np.nan, np.inf, 1], lam=2))
    assert outside.all(axis=(1, 2)).tolist() == outside.any(axis=(1, 2)).tolist() == [0, 1, 1, 1, 0]
    for bad in ({"k": 1}, {"k": 1, "lam": 1, "c": 1}, {"k": [1, 2], "lam": [1, 2, 3]}):
        with pytest.raises(sf.ArgumentError, match=r"\(k, lam\)"):
            function(**bad)


def test_numba_splits_a_large_array_between_threads():
    shapes = np.linspace(-1, 500, 300_001)
    expected = np.where(shapes > 0, special.zeta(2, abs(shapes)) - 1 / shapes, np.nan)
    found = families.nakagami(scale=1).fisher().compile("numba")(nu=shapes)
    np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_numba_inside_jitted_code():
    bound, rate = (
        families.gamma().crlb().compile("numba"),
        families.planck().fisher().compile("numba"),
    )

    @numba.njit
    def both(shape):
        return bound(scale=2.0, a=shape)[0, 0], rate(lambda_=1)

    with mp.workdps(40):
        expected = float(1e8 / (1e8 * mp.psi(1, 1e8) - 1)), float(mp.e / (mp.e - 1) ** 2)
    assert both(1e8) == pytest.approx(expected, rel=1e-13)
    assert np.isnan(both(-1.0)[0])


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_sums(backend):
    mean = families.betabinom().expect("log(1 + x)").compile(backend)
    expected = [stats.betabinom(n, 2.5, 0.7).expect(np.log1p) for n in (1, 9, 300)]
    np.testing.assert_allclose(mean(a=2.5, b=0.7, n=[1, 9, 300]), expected, rtol=1e-11)
    model = sf.Gaussian(
        mean="exp(b*z[i])", cov="1", params="b", given="z[i] > 0", index="i in 1..N"
    )
    information, z = model.fisher().compile(backend), np.array([0.5, 1, 2])
    expected = [np.sum(z**2 * np.exp(2 * slope * z)) for slope in (0.1, -1)]
    np.testing.assert_allclose(information(b=[0.1, -1], z=z), expected, rtol=1e-13)
    assert np.isnan(information(b=1, z=z - 1))
    with pytest.raises(sf.ArgumentError, match="entr"):
        information(b=1, z=z, N=4)


def test_jax_differentiates_every_form():
    """The last point overflows in doubles, so it goes through the callback."""
    formula, shapes = families.gev(sigma=1, mu=0).fisher(), np.array([0, 0.01, 0.9, 60])
    function, slope = formula.compile("jax"), formula.expr.diff(*formula.expr.free_symbols)
    found = jax.grad(lambda xi: function(xi=xi).sum())(shapes)
    np.testing.assert_allclose(found, by_mpmath(slope, {"xi": shapes}), rtol=1e-9)


def test_jax_transformations_compose():
    function = families.gamma(scale=1).fisher().compile("jax")
    shapes = np.array([0.5, 3, 1e80])
    curvatures = jax.jit(jax.vmap(jax.hessian(lambda shape: function(a=shape))))(shapes)
    np.testing.assert_allclose(curvatures, special.polygamma(3, shapes), rtol=1e-10)


def test_jax_differentiates_in_a_design():
    model = sf.Gaussian(mean="b*z[i]^2", cov="1", params="b", given="z[i]", index="i in 0..N-1")
    function, z = model.fisher().compile("jax"), np.array([0.5, -1, 2])
    np.testing.assert_allclose(jax.grad(lambda design: function(z=design))(z), 4 * z**3)


def test_jax_traces_a_size_that_a_sequence_implies():
    model = sf.Gaussian(mean="exp(b*z[i])", cov="1", params="b", given="z[i]", index="i in 1..N")
    function, z = model.fisher().compile("jax"), np.array([0.5, -1, 2])
    slopes = np.array([0.1, -1])
    terms = z**2 * np.exp(2 * slopes[:, None] * z)
    for size in ({}, {"N": 3}):
        np.testing.assert_allclose(jax.jit(function)(b=slopes, z=z, **size), terms.sum(axis=1))
    in_b = jax.vmap(jax.grad(lambda b, size: function(b=b, z=z, N=size)))
    np.testing.assert_allclose(jax.jit(in_b)(slopes, np.array([3, 3])), terms @ (2 * z))
    found = jax.jit(function)(b=0.1, z=z, N=np.array([3, 4]))
    np.testing.assert_allclose(found, [terms[0].sum(), np.nan])


def test_jax_traces_a_size_when_the_sequence_is_not_needed():
    model = sf.Gaussian(
        mean="b*sqrt(log(1 + i)) + z[i]", cov="1", params="b", given="z[i]", index="i in 1..N"
    )
    function, sizes = model.fisher().compile("jax"), np.array([1, 3, 8])
    expected = special.gammaln(sizes + 2)
    np.testing.assert_allclose(jax.jit(function)(N=sizes), expected)
    np.testing.assert_allclose(jax.vmap(lambda size: function(N=size))(sizes), expected)
    assert jax.jit(function)(z=np.ones(3)) == pytest.approx(expected[1])


@pytest.mark.parametrize("has_doubles", [True, False])
def test_jax_differentiates_in_a_design_through_the_callback(has_doubles):
    """The terms cancel to 1e-4 of their size, and without doubles every point is called back."""
    jax.config.update("jax_enable_x64", has_doubles)
    model = sf.Gaussian(
        mean="a + b*z[i]", cov="s", params="a, b", given="z[i], s > 0", index="i in 1..N"
    )
    function = model.crlb("b").compile("jax")
    z = np.array([0.5, -1, 2]) + 200 * has_doubles
    squares = np.sum((z - z.mean()) ** 2)
    in_z, in_s = jax.grad(lambda z, s: function(z=z, s=s), (0, 1))(z, 3.0)
    np.testing.assert_allclose(in_z, -6 * (z - z.mean()) / squares**2, atol=1e-5)
    assert in_s == pytest.approx(1 / squares, rel=1e-5)


def test_jax_refuses_a_derivative_that_it_cannot_take_in_a_design():
    model = sf.Gaussian(
        mean="b*polylog(2, -z[i])", cov="1", params="b", given="z[i] > 0", index="i in 1..N"
    )
    function, z = model.fisher().compile("jax"), np.array([0.5, 2])
    assert function(z=z) == pytest.approx(np.sum(special.spence(1 + z) ** 2), rel=1e-12)
    with pytest.raises(sf.NotPortableError, match="differentiate"):
        jax.grad(lambda design: function(z=design))(z)


def test_jax_in_single_precision_is_still_accurate():
    jax.config.update("jax_enable_x64", False)
    function = families.t(scale=1, loc=0).fisher().compile("jax")
    value, slope = jax.value_and_grad(lambda df: function(df=df))(1e6)
    assert (value * 1e24, slope * 1e30) == pytest.approx((3.5, -14), rel=1e-4)


@pytest.mark.parametrize("width", [3, 11])
def test_numba_on_a_design(width):
    model = families.poisson().regression({"mu": "exp(X*b)"}, "b in R(k)", given="X in R(N, k)")
    information = pickle.loads(pickle.dumps(model.fisher().compile("numba")))
    design, b = np.random.default_rng(0).normal(size=(2500, width)), np.linspace(-0.2, 0.3, width)
    expected = np.einsum("i,ij,ik", np.exp(design @ b), design, design)
    for table in (design, np.asfortranarray(design)):
        np.testing.assert_allclose(information(X=table, b=b), expected, 1e-11, 1e-9)
    design[-1, 1] = np.nan
    assert np.isnan(information(X=design, b=b)).all()


@pytest.mark.parametrize(("backend", "extra"), [("numba", "fast"), ("jax", "jax")])
def test_refusals(backend, extra, monkeypatch):
    with pytest.raises(sf.NotPortableError, match=r"an integral.*numpy"):
        families.skewnorm().fisher().compile(backend)
    monkeypatch.setitem(sys.modules, backend, None)
    with pytest.raises(sf.SymfisherError, match=rf'pip install "symfisher\[{extra}\]"'):
        families.poisson().fisher().compile(backend)


@every_backend
def test_compiled_functions_pickle_after_use(backend):
    function = families.poisson().fisher().compile(backend)
    function(mu=[1, 2])
    assert pickle.loads(pickle.dumps(function))(mu=4) == 0.25


def test_sweeps_in_other_processes():
    model = families.gamma(scale=1)
    formula, shapes = model.fisher(), np.array([0.5, 2, 90])
    function = formula.compile()
    tasks = [lambda: model.fisher().compile()(a=shapes), lambda: formula.compile()(a=shapes)]
    tasks.append(lambda: function(a=shapes))
    found = joblib.Parallel(n_jobs=2)(joblib.delayed(task)() for task in tasks)
    found += dask.compute(dask.delayed(function)(a=shapes), scheduler="processes", num_workers=1)
    np.testing.assert_allclose(found, [special.polygamma(1, shapes)] * 4, rtol=1e-13)


@pytest.mark.parametrize("backend", ["numpy", "numba", "jax", "mpmath"])
@pytest.mark.parametrize("value", [1 + 2j, np.complex128(1 + 2j), jax.numpy.asarray(1 + 2j), sp.I])
def test_complex_arguments_are_refused(backend, value):
    with pytest.raises(sf.ArgumentError, match="real number"):
        compiled(1 / a, backend=backend)(a=value)


def test_a_traced_complex_argument_is_refused():
    function = compiled(1 / a, backend="jax")
    with pytest.raises(sf.ArgumentError, match="real number"):
        jax.jit(lambda value: function(a=value))(1 + 2j)


@every_backend
def test_divergence_where_a_probability_is_zero(backend):
    coin = sf.families.bernoulli()
    found = coin.kl().compile(backend)(p=np.array([0, 1, 0]), p_2=np.array([0.5, 0.25, 0]))
    np.testing.assert_allclose(found, [np.log(2), np.log(4), 0], 1e-6)


def test_entropy_with_an_outcome_that_never_occurs():
    mass = k * (1 - a) ** 2 * a ** (k - 1)
    entropy = compiled(-sp.Sum(mass * sp.log(mass), (k, 0, sp.oo)))
    assert entropy(a=0.3) == pytest.approx(stats.nbinom(2, 0.7).entropy())


def test_jax_gives_no_gradient_that_has_lost_its_digits():
    jax.config.update("jax_enable_x64", True)
    given, index = "z[i], s > 0", "i in 1..N"
    line = sf.Gaussian(mean="a + b*z[i]", cov="s", params="a, b", given=given, index=index)
    bound, stamps = line.crlb("b").compile("jax"), 1.7e9 + np.arange(10.0)
    assert jax.grad(lambda s: bound(s=s, z=stamps))(2.0) == pytest.approx(1 / 82.5)
    assert jax.jacfwd(lambda s: bound(s=s, z=stamps))(2.0) == pytest.approx(1 / 82.5)
    in_z, in_s = jax.grad(lambda z, s: bound(s=s, z=z), (0, 1))(stamps, 2.0)
    assert np.isnan(in_z).all()
    assert in_s == pytest.approx(1 / 82.5)
    curve = sf.Gaussian(mean="(t[i]^a - 1)/a", cov="1", params="a", given="t[i] > 0", index=index)
    information, t = curve.fisher().compile("jax"), np.array([1.0, 2, 3])
    slopes = jax.vmap(jax.grad(lambda a: information(a=a, t=t)))(np.array([1e-8, 0]))
    np.testing.assert_allclose(slopes, np.sum(np.log(t) ** 5) / 3, rtol=1e-6)
