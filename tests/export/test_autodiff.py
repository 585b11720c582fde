"""Source for JAX and PyTorch: values, derivatives and types."""

import subprocess
import sys
from types import SimpleNamespace

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate import matrix_cases
from evaluate.results import a, domain_of, x
from evaluate.test_jax_matrices import SMOOTH
from export.cases import by_mpmath, hard
from export.libraries import imported, library
from numpy.testing import assert_allclose
from scipy import special, stats

import symfisher as sf
from symfisher import export
from symfisher import families as F
from symfisher.export.autodiff import scalars
from symfisher.result import Result

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")


@pytest.fixture(params=["jax", "torch"])
def xp(request):
    with library(request.param) as found:
        yield found


def formula_of(expr):
    result = Result(expr, domain_of(*expr.free_symbols))
    return SimpleNamespace(code=lambda *args, **options: export.code(result, *args, **options))


def line():
    return sf.Gaussian(mean="a + b*x[i]", cov="1", params="a, b", given="x[i]", index="i in 0..N-1")


def derivatives(xp, function, points, kind=float):
    """The value, the slope and the curvature at each point, in reverse mode."""
    slope = xp.backward(function)
    every = xp.vmap(lambda t: (function(t), slope(t), xp.backward(slope)(t)))
    return np.array([np.asarray(y) for y in xp.jit(every)(xp.array(points, kind))])


def exactly(function, points):
    with mp.workdps(60):
        return np.array([list(mp.diffs(function, mp.mpf(t), 2)) for t in points], float).T


_SPECIAL = [
    (sp.loggamma(a), mp.loggamma, [0.01, 0.7, 3, 1e4]),
    (sp.gamma(x), mp.gamma, [0.2, 1, 20]),
    (sp.digamma(x), mp.digamma, [-40.3, -0.7, 1e-3, 1, 1e8]),
    (sp.trigamma(x), lambda t: mp.psi(1, t), [-40.3, -0.7, 1e-3, 1, 1e8]),
    (sp.polygamma(2, a), lambda t: mp.psi(2, t), [0.1, 7]),
    (sp.expint(1, a), mp.e1, [1e-5, 9e-4, 1e-3, 2, 50]),
    (sp.uppergamma(a, 3), lambda t: mp.gammainc(t, 3), [1e-6, 0.5, 3, 3.1, 60]),
    (sp.lowergamma(sp.Rational(7, 3), a), lambda t: mp.gammainc(7 / 3, 0, t), [1e-6, 2, 5]),
    (sp.Function("besseli_scaled")(1, a), lambda t: mp.besseli(1, t) / mp.exp(t), [0.5, 20]),
    (
        sp.Function("erfcx")(x),
        lambda t: mp.exp(t * t) * mp.erfc(t),
        [-3, 0, 0.99, 1, 2.5, 1e3],
    ),
    (sp.Function("log1p_ratio")(x), lambda t: mp.log1p(t) / t, [-0.9, -0.124, 2e-3, 0.125]),
    (sp.Function("expm1_ratio")(x), lambda t: mp.expm1(t) / t, [-9, -0.249, 2e-3, 0.25]),
    (
        sp.Function("digamma_rest")(a),
        lambda t: mp.log(t) - 1 / (2 * t) - mp.digamma(t),
        [0.1, 2, 50],
    ),
    (sp.Function("expit")(x), mp.sigmoid, [-50, 0, 1, 50]),
    (sp.Function("logaddexp")(x, 0), lambda t: mp.log(1 + mp.exp(t)), [-50, 0, 50]),
]


@pytest.mark.parametrize(
    ("language", "expr", "function", "points"),
    # The two share all routines but the first five.
    [*(("jax", *case) for case in _SPECIAL[:5]), *(("torch", *case) for case in _SPECIAL)],
    ids=lambda part: str(part) if isinstance(part, str | sp.Basic) else "",
)
def test_special_functions(language, expr, function, points):
    with library(language) as xp:
        exported, (symbol,) = xp.load(formula_of(expr), plain=True), expr.free_symbols
        found = derivatives(xp, lambda t: exported(**{symbol.name: t}), points)
    assert_allclose(found, exactly(function, points), rtol=2e-12, atol=1e-50)


def test_an_untaken_branch_leaks_nothing(xp):
    """Each branch is nan or infinite where another is taken, and the first two meet smoothly."""
    inner = sp.Piecewise((sp.log(x), x < 2), (sp.sqrt(x - 2) / x, True))
    expr = sp.Piecewise((1 - sp.sqrt(1 - x) ** 3, x < 1), (inner + sp.exp(-x), True))
    function, points = xp.load(formula_of(expr), plain=True), [-900, 0, 1, 1.5, 3]
    expected = [[float(expr.diff(x, n).subs(x, t)) for t in points] for n in range(3)]
    assert_allclose(derivatives(xp, lambda t: function(x=t), points), expected, rtol=1e-13)


def test_kinks_that_cancel_and_branches_for_one_point(xp):
    softplus = sp.Piecewise((x, x > 0), (0, True)) + sp.log(1 + sp.exp(-abs(x)))
    function = xp.load(formula_of(softplus), plain=True)
    assert_allclose(derivatives(xp, lambda t: function(x=t), [0])[:, 0], [np.log(2), 0.5, 0.25])
    function = xp.load(
        formula_of(sp.Piecewise((1, sp.Eq(x, 0)), (sp.sin(x) / x, True))), plain=True
    )
    found = derivatives(xp, lambda t: function(x=t), [0, np.pi])
    assert_allclose(found[:2], [[1, 0], [np.nan, -1 / np.pi]], atol=1e-15)


def test_both_sides_of_every_guard(xp):
    formula = F.gev(mu=0, sigma=1).fisher()
    shapes = np.float32([-0.4, -0.25, -0.1, -1e-3, 0, 1e-9, 0.01, 0.05, 0.125, 0.25, 0.5, 1, 2])
    function, (xi,) = xp.load(formula), formula.expr.free_symbols
    expected = [by_mpmath(formula.expr.diff(xi, n), {"xi": shapes.tolist()}) for n in range(3)]
    for kind, tolerance in [("float64", 1e-10), ("float32", 2e-3)]:
        found = derivatives(xp, lambda t: function(xi=t), shapes, kind)
        assert found.dtype == kind
        assert_allclose(found, expected, rtol=tolerance)


def test_without_a_short_form_each_point_takes_its_best(xp, monkeypatch):
    """The formula as written is nan at 0, and a root of it has no relative accuracy."""
    monkeypatch.setattr(scalars, "shortest", lambda *_: None)
    function = xp.load(formula_of((sp.exp(x) - 1 - x) / x**2 - sp.exp(1) + 2))
    points = [-3, 1e-20, 1e-3, 1, 20]
    expected = exactly(lambda t: mp.hyp1f1(1, 3, t) / 2 - mp.e + 2, points)
    for kind, tolerance in [("float64", 1e-11), ("float32", 1e-4)][: 1 + (xp.name == "torch")]:
        found = derivatives(xp, lambda t: function(x=t), points, kind)
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 1e2)


def test_a_threshold_within_rounding_matters_only_at_a_jump(monkeypatch):
    monkeypatch.setattr(scalars, "shortest", lambda *_: None)
    with library("torch") as xp:
        # It has one form for each side of exp(-x) = 1/2.
        function = xp.load(formula_of(sp.log(1 - sp.exp(-a))))
        expected = exactly(lambda t: mp.log(1 - mp.exp(-t)), [np.log(2)])
        assert_allclose(derivatives(xp, lambda t: function(a=t), [np.log(2)]), expected, 1e-12)
        step = xp.load(formula_of(sp.Piecewise((1, sp.exp(a) > a + 1.5), (2, True))))
        edge = float(mp.findroot(lambda t: mp.exp(t) - t - 1.5, 1))
        assert_allclose(step(a=xp.array([0.5, edge, 1])), [2, np.nan, 1])


@pytest.mark.parametrize("name", ["student", "beta_bound", "normal_above"])
def test_hard_points_are_right_or_nan(name):
    formula, arguments, expected = hard(name)
    with library("torch") as xp:
        function = xp.load(formula)
        for kind in ("float64", "float32"):
            found = np.asarray(function(**{k: xp.array(v, kind) for k, v in arguments.items()}))
            roots = np.sqrt(np.einsum("nii->ni", expected))
            errors = abs(found - expected) / (roots[:, :, None] * roots[:, None, :])
            assert not (errors[roots.min(1) > 1e-15] > 5000 * np.finfo(kind).eps).any()
            assert np.isfinite(errors).all((1, 2)).mean() >= (0.8 if kind == "float64" else 0.1)


def test_a_root_of_the_score_is_an_ordinary_point(xp):
    score, points = xp.load(F.t().score()), np.array([2.0, -1, 0.5])
    found = xp.jit(lambda x: score(df=3, loc=0.5, scale=1.5, x=x))(xp.array(points))
    assert_allclose(found[:, 1:], [[2 / 3, 0], [-2 / 3, 0], [0, -2 / 3]], atol=1e-14)


def test_points_outside_are_nan_and_add_nothing_to_a_gradient(xp):
    logpdf, sample = xp.load(F.gamma().logpdf()), xp.array([2, -1, np.nan, 3])
    assert np.isnan(np.asarray(xp.jit(logpdf)(a=2.5, scale=1, x=sample))).tolist() == [0, 1, 1, 0]
    slope = xp.jit(xp.backward(lambda a: xp.nansum(logpdf(a=a, scale=1, x=sample))))(xp.array(2.5))
    assert float(slope) == pytest.approx(np.log(6) - 2 * special.digamma(2.5))


def test_types_follow_the_arrays(xp):
    information = xp.jit(xp.load(F.weibull().fisher()))
    for kind in ("float32", "float64"):
        found = np.asarray(information(k=xp.array([1, 2], int), lam=xp.array(2, kind)))
        assert (found.dtype, found[:, 1, 1].tolist()) == (kind, [0.25, 1])
        found = np.asarray(information(k=0.1, lam=xp.array([[1]], kind)))
        assert (found.dtype, found.shape) == (kind, (1, 1, 2, 2))
        assert found[0, 0, 1, 1] == pytest.approx(0.01, rel=4 * float(np.finfo(kind).eps))
    assert np.asarray(information(k=3, lam=10**9))[1, 1] == pytest.approx(9e-18, 1e-6, 0)
    with pytest.raises(ValueError, match="real"):
        information(k=xp.array(1j, complex), lam=1)
    assert float(xp.load(F.normal(sigma=2).fisher())()) == 0.25


def test_the_device_follows_the_tensors():
    with library("torch") as xp:
        points = xp.array([1.0, 2]).to("meta")
        assert xp.load(F.gamma().fisher())(a=0.1, scale=points).device == points.device
        assert xp.load(line().crlb())(x=points).device == points.device


def test_derivatives_in_a_design(xp):
    bound, design = xp.load(line().crlb("b")), np.array([0.0, 1, 3, 7])
    centred = design - design.mean()
    slopes = xp.jit(xp.backward(lambda x: bound(x=x)))(xp.array(design))
    assert_allclose(slopes, -2 * centred / np.sum(centred**2) ** 2)
    curvatures = xp.jit(xp.forward(xp.backward(lambda x: 1 / bound(x=x))))(xp.array(design))
    assert_allclose(curvatures, 2 * np.eye(4) - 0.5, atol=1e-12)
    found = xp.jit(xp.vmap(lambda x: bound(x=x, N=4)))(xp.array([design, 0 * design], "float32"))
    assert_allclose(found, [1 / np.sum(centred**2), np.nan], rtol=1e-6)
    assert float(xp.jit(bound)(x=xp.array(1.7e9 + design))) == pytest.approx(1 / 28.75, rel=1e-14)
    with pytest.raises(ValueError, match="size"):
        bound(x=design, N=5)


def test_branches_within_and_around_a_sum(xp):
    mean = "b*Piecewise((sqrt(x[i]), x[i] > 0), (1/(1 - x[i]), True))"
    model = sf.Gaussian(mean=mean, cov="1", params="b", given="x[i]", index="i in 1..N")
    information = xp.load(model.fisher())
    slopes = xp.jit(xp.backward(lambda x: information(x=x)))(xp.array([-1, 0, 1, 4]))
    assert_allclose(slopes, [0.25, 2, 1, 1])


def test_a_guard_serves_each_row_of_a_design():
    model = sf.Gaussian(
        mean="(t[i]^a - 1)/a", cov="1", params="a", given="t[i] > 0", index="i in 1..N"
    )
    with library("torch") as xp:
        information, t = xp.load(model.fisher()), np.array([1.0, 2, 3])
        in_a = derivatives(xp, lambda a: information(a=a, t=t), [0, 1e-12])
        in_t = xp.backward(lambda t: information(a=0, t=t))(xp.array(t))
    assert_allclose(in_a[:2, 0], [np.sum(np.log(t) ** 4) / 4, np.sum(np.log(t) ** 5) / 3], 1e-12)
    assert_allclose(in_a[:, 1], in_a[:, 0], 1e-10)
    assert_allclose(in_t, np.log(t) ** 3 / t, 1e-12)


def test_a_finite_sum_at_many_points(xp):
    model = sf.Gaussian(mean="exp(b*sqrt(i))", cov="1", params="b", index="i in 1..N")
    information, i = xp.load(model.fisher()), np.arange(1, 10)
    expected = [np.sum(i * np.exp(2 * slope * np.sqrt(i))) for slope in (-1, 0.3)]
    assert_allclose(xp.jit(lambda b: information(b=b, N=9))(xp.array([-1, 0.3])), expected, 1e-13)


@pytest.mark.parametrize(
    ("language", "name"), [("jax", "logit"), *(("torch", name) for name in SMOOTH)]
)
def test_gradients_in_matrices(language, name):
    make, point = SMOOTH[name]
    formula = matrix_cases.segment().fisher() if name == "segment" else make()
    plain, random = formula.compile(), np.random.default_rng(1)
    with library(language) as xp:
        function, arrays = xp.load(formula), {key: xp.array(x) for key, x in point.items()}
        both = xp.jit(lambda at: (function(**at), xp.backward(lambda at: function(**at))(at)))
        value, slopes = both(arrays)
    assert_allclose(value, plain(**point), rtol=1e-11, atol=1e-15)
    for key, at in point.items():
        step = random.normal(size=np.shape(at))
        step = 1e-5 * (step + step.T if np.ndim(at) == 2 and len(at) == len(at.T) else step)
        change = plain(**point | {key: at + step}) - plain(**point | {key: at - step})
        found = np.tensordot(slopes[key], step, np.ndim(at))
        assert_allclose(found, change / 2, rtol=1e-5, atol=1e-7 * np.max(abs(change)))


@pytest.mark.parametrize("name", ["least_squares", "logit", "softmax", "state_space", "ar1"])
def test_hard_matrices_are_right_or_nan(name):
    formula, rows = matrix_cases.case(name)
    with library("torch") as xp:
        function = xp.load(formula)
        for point, expected, allowed in rows:
            found = np.asarray(function(**{key: xp.array(x) for key, x in point.items()}))
            is_nan = np.isnan(found).reshape(np.shape(expected))
            assert (matrix_cases.is_accurate(found, expected, allowed) | is_nan).all()
            assert not (is_nan.any() and name in ("least_squares", "logit"))


def test_jax_makes_no_callback_and_needs_no_doubles():
    jax = imported("jax")
    exec(F.gamma().code("jax"), space := {})
    traced = jax.make_jaxpr(jax.grad(lambda a: space["logpdf"](a=a, scale=1, x=2.0)))
    assert "callback" not in str(traced(0.1))
    found = jax.jit(space["logpdf"])(a=0.1, scale=1, x=2)
    assert found == pytest.approx(stats.gamma.logpdf(2, 0.1), rel=1e-5)


@pytest.mark.parametrize("language", ["jax", "torch"])
def test_what_cannot_be_written_is_refused_by_name(language):
    with pytest.raises(sf.NotPortableError, match="integral"):
        F.skewnorm().fisher().code(language)
    with pytest.raises(sf.NotPortableError, match="segment"):
        SMOOTH["segment"][0]().code(language)
    with pytest.raises(sf.NotPortableError, match="depend on an index"):
        i, j = sp.symbols("i j", integer=True)
        formula_of(sp.Sum(sp.Sum(sp.exp(-a * i * j), (j, 0, i)), (i, 0, 99))).code(language)
    for plain in (False, True):
        with pytest.raises(sf.NotPortableError, match="besselk"):
            formula_of(sp.besselk(x, a)).code(language, plain=plain)


def test_the_files_pass_ruff(tmp_path):
    imported("ruff")
    for language in ("jax", "torch"):
        (tmp_path / f"model_{language}.py").write_text(F.logistic().code(language, plain=True))
        (tmp_path / f"design_{language}.py").write_text(line().crlb().code(language))
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
