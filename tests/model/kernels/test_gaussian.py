"""Gaussian vectors, against differences of the divergence and SciPy's density."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from model.kernels.by_numbers import ar1, definite, gaussian_information, slopes
from numpy.testing import assert_allclose
from scipy import linalg, stats

import symfisher as sf

ONES = np.ones

# cov, its parameters, the sizes, the same in NumPy, and a point; the mean is a common mu
CLOSED = {
    "two autoregressions": (
        "v*kron(ar1(N, a), ar1(M, b))",
        "v > 0, -1 < a < 1, -1 < b < 1",
        {"N": 4, "M": 3},
        lambda v, a, b: v * np.kron(ar1(4, a), ar1(3, b)),
        {"v": 1.5, "a": 0.4, "b": -0.3},
    ),
    "autoregression of groups": (
        "kron(ar1(N, a), e*identity(M) + g*ones(M))",
        "-1 < a < 1, e > 0, g > 0",
        {"N": 3, "M": 4},
        lambda a, e, g: np.kron(ar1(3, a), e * np.eye(4) + g),
        {"a": 0.5, "e": 1.2, "g": 0.7},
    ),
    "crossed effects": (
        "e*identity(N*M) + g*kron(identity(N), ones(M)) + h*kron(ones(N), identity(M))",
        "e > 0, g > 0, h > 0",
        {"N": 3, "M": 5},
        lambda e, g, h: (
            e * np.eye(15)
            + g * np.kron(np.eye(3), ONES((5, 5)))
            + h * np.kron(ONES((3, 3)), np.eye(5))
        ),
        {"e": 1.0, "g": 0.5, "h": 2.0},
    ),
    "equal correlations": (
        "v*((1 - r)*identity(N) + r*ones(N))",
        "v > 0, r",
        {"N": 6},
        lambda v, r: v * ((1 - r) * np.eye(6) + r),
        {"v": 2.0, "r": -0.1},
    ),
    "ring": (
        "circulant(N, bands=(v, c))",
        "v > 0, c",
        {"N": 6},
        lambda v, c: linalg.circulant([v, c, 0, 0, 0, c]),
        {"v": 2.0, "c": 0.6},
    ),
    "written out": (
        "[[s^2, r*s*t], [r*s*t, t^2]]",
        "s > 0, t > 0, -1 < r < 1",
        {},
        lambda s, t, r: np.array([[s**2, r * s * t], [r * s * t, t**2]]),
        {"s": 1.3, "t": 0.8, "r": 0.4},
    ),
}
OPEN = {
    "moving average": (
        "v*tridiagonal(N, bands=(1 + t^2, t))",
        "v > 0, -1 < t < 1",
        {"N": 5},
        lambda v, t: v * linalg.toeplitz([1 + t**2, t, 0, 0, 0]),
        {"v": 1.5, "t": 0.4},
    ),
    "autoregression in noise": (
        "ar1(N, a) + e*identity(N)",
        "-1 < a < 1, e > 0",
        {"N": 5},
        lambda a, e: ar1(5, a) + e * np.eye(5),
        {"a": 0.6, "e": 0.5},
    ),
}


def autoregression():
    return sf.Gaussian(mean="mu", cov="v*ar1(N, rho)", params="mu, -1 < rho < 1, v > 0")


def regression(**more):
    return sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)", **more)


@pytest.mark.parametrize("name", [*CLOSED, *OPEN])
def test_information_and_bound(name):
    cov, params, sizes, matrix, point = (CLOSED | OPEN)[name]
    model = sf.Gaussian(mean="mu", cov=cov, params=f"mu, {params}")
    size = len(matrix(**point))
    want = gaussian_information(
        lambda mu, *_: mu * ONES(size), lambda _, *rest: matrix(*rest), [0, *point.values()]
    )
    information, bound = model.fisher(), model.crlb()
    assert information.quick_check.ok
    assert bound.quick_check.ok
    assert information.expr.has(sp.Trace) == (name in OPEN)
    assert_allclose(information.compile()(**sizes, **point), want, rtol=1e-5, atol=1e-6)
    assert_allclose(bound.compile()(**sizes, **point) @ want, np.eye(len(want)), atol=1e-5)


def test_a_vector_in_the_covariance():
    model = sf.Gaussian(cov="v*identity(d) + outer(u)", params="u in R(d), v > 0")
    want = gaussian_information(
        lambda *_: np.zeros(3),
        lambda *t: t[3] * np.eye(3) + np.outer(t[:3], t[:3]),
        [1, 2, -1, 0.7],
    )
    bound = model.crlb()
    assert not bound.expr.has(sp.Inverse)
    assert_allclose(bound.compile()(u=[1, 2, -1], v=0.7) @ want, np.eye(4), atol=1e-5)


def test_unequal_variances():
    model = sf.Gaussian(mean="mu", cov="diag(v)", params="mu, v in Positive(K)")
    assert_allclose(model.crlb().compile()(v=[1, 2, 4]), np.diag([4 / 7, 2, 8, 32]))


def test_circular_noise_counts_both_parts():
    model = sf.Gaussian(
        mean="A*exp(I*phi)*s", cov="v", params="A > 0, phi, v > 0", given="s in R(N)", complex=True
    )
    wave = np.array([1, -2, 0.5])
    want = gaussian_information(
        lambda A, phi, v: A * np.concatenate([np.cos(phi) * wave, np.sin(phi) * wave]),
        lambda A, phi, v: v / 2 * np.eye(6),
        [2, 0.3, 1.5],
    )
    assert_allclose(model.fisher().compile()(A=2, v=1.5, s=wave), want, rtol=1e-5, atol=1e-6)


def test_score_observed_information_entropy_and_divergence():
    model, y, point = autoregression(), [0.3, -1.2, 0.8, 2.0], [0.5, 0.4, 1.5]
    named = dict(zip(("mu", "rho", "v"), point, strict=True))

    def law(mu, rho, v):
        return stats.multivariate_normal(mu * ONES(4), v * ar1(4, rho))

    def score(*at):
        return slopes(lambda *t: law(*t).logpdf(y), at)

    assert_allclose(model.score().compile()(y=y, **named).ravel(), score(*point), rtol=1e-7)
    observed = model.observed_information().compile()(y=y, **named)
    assert_allclose(observed, -np.array(slopes(score, point)), atol=1e-4)
    assert model.entropy().compile()(N=4, **named) == pytest.approx(law(*point).entropy())
    other = law(1, -0.2, 2)
    cross = np.trace(np.linalg.solve(other.cov, law(*point).cov)) / 2 - other.logpdf(0.5 * ONES(4))
    divergence = model.kl()
    assert not divergence.expr.has(sp.Trace)
    got = divergence.compile()(N=4, **named, mu_2=1, rho_2=-0.2, v_2=2)
    assert got == pytest.approx(cross - law(*point).entropy())


def test_a_divergence_whose_determinants_underflow():
    model = sf.Gaussian(cov="C", params="C in PD(d)")
    got = model.kl().compile()(C=1e-3 * np.eye(200), C_2=2e-3 * np.eye(200))
    assert got == pytest.approx(100 * (np.log(2) - 1 / 2))


def test_moments_and_jeffreys_prior():
    model, point = autoregression(), {"N": 4, "mu": 0.5, "rho": 0.4, "v": 1.5}
    assert_allclose(model.mean().compile()(**point), 0.5 * ONES(4))
    assert_allclose(model.variance().compile()(**point), 1.5 * ar1(4, 0.4))
    want = gaussian_information(
        lambda mu, *_: mu * ONES(4), lambda _, rho, v: v * ar1(4, rho), [0.5, 0.4, 1.5]
    )
    assert model.jeffreys().compile()(**point) == pytest.approx(
        np.linalg.det(want) ** 0.5, rel=1e-5
    )


def test_structure_closes_after_a_change_of_parameters():
    free = sf.Gaussian(mean="mu", cov="C", params="mu in R(N), C in PD(N)")
    changed = free.reparametrize({"C": "v*ar1(N, rho)"}, "-1 < rho < 1, v > 0")
    assert sp.cancel(changed.crlb("rho").expr - autoregression().crlb("rho").expr) == 0


def test_segments():
    free = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    one, zero = [[1, 2], [[2, 1], [1, 2]]], [[0, 0], [[1, 0], [0, 1]]]
    want = gaussian_information(
        lambda t: t * np.array([1, 2]), lambda t: np.eye(2) + t * ONES((2, 2)), [0.3]
    )
    line = free.between(one, zero)
    assert line.fisher().compile()(theta=0.3) == pytest.approx(want.item(), rel=1e-6)
    assert line.interval() == sp.Interval.open(-sp.S.Half, sp.oo)
    equal = free.fix("mu").segment("ones(d) - identity(d)", "identity(d)")
    assert equal.interval().subs(equal.symbol("d"), 5) == sp.Interval.open(-sp.Rational(1, 4), 1)


def test_a_large_size_is_checked_at_small_ones():
    bound = autoregression().fix(N=10**9).crlb("mu")
    assert bound.verify().ok
    assert bound.compile()(rho=0, v=3) == pytest.approx(3e-9)


@pytest.mark.parametrize("rows", [4, 30])
def test_a_design_that_is_given(rows):
    design = np.vander(np.arange(1, rows + 1), 2) / (1 if rows == 4 else 7)
    bound = regression().fix(X=design.astype(int) if rows == 4 else design).crlb("b")
    assert_allclose(bound.compile()(v=2), 2 * np.linalg.inv(design.T @ design))


@pytest.mark.parametrize("design", [[[1, 2]] * 3, ONES((30, 2)) / 3], ids=["exact", "array"])
def test_dependent_columns_have_no_bound(design):
    with pytest.raises(sf.SingularInformationError):
        regression().fix(X=design).crlb("b")


def test_estimable_targets_of_singular_models():
    assert regression().fix(X=[[1, 2]] * 3).crlb("b[0] + 2*b[1]").compile()(v=6) == pytest.approx(2)
    product = sf.Gaussian(mean="a*b*x", cov=2, params="a, b", given="x in R(N)")
    assert product.crlb("a*b").compile()(x=[1, 2, 3]) == pytest.approx(2 / 14)
    with pytest.raises(sf.SingularInformationError, match=r"along \(a, -b\)"):
        product.crlb("a")


def test_an_array_as_the_covariance():
    cov = definite(6, seed=0)
    information = sf.Gaussian(mean="mu", cov=cov, params="mu").fisher()
    assert information.compile()() == pytest.approx(np.linalg.inv(cov).sum())


def test_results_are_nan_where_the_covariance_is_not_definite():
    model = sf.Gaussian(mean="mu", cov="identity(N) + g*ones(N)", params="mu, g")
    values = model.crlb("mu").compile()(N=4, g=[-0.2, -0.3])
    assert_allclose(values, [0.05, np.nan])
    assert np.isnan(regression().crlb("b").compile()(X=ONES((5, 2)), v=1)).all()


def test_results_print_pickle_and_run_in_mpmath():
    information = pickle.loads(pickle.dumps(regression().fisher()))
    assert str(information) == "[[X.T*X/v, 0], [0, N/(2*v**2)]]"
    assert information.latex().count("begin{pmatrix}") == 1
    function = pickle.loads(pickle.dumps(information.compile("mpmath")))
    with mpmath.workdps(40):
        assert abs(function(X=[[1, 1], [1, 2], [1, 4]], v=9)[1, 1] - mpmath.mpf(7) / 3) < 1e-38


@pytest.mark.parametrize(
    ("cov", "params", "message"),
    [
        ("[[1, r], [0, 1]]", "r", r"\[\[1, r\], \[0, 1\]\] is not symmetric"),
        ("C", "C in R(d, d)", "C is not symmetric"),
        ("[[v, v], [v, v]]", "v > 0", "never positive definite"),
        ("[[v, 2*v], [2*v, v]]", "v > 0", "never positive definite"),
        ("v*ones(N)", "v > 0", r"v\*ones\(N\) is never positive definite"),
        ("-C", "C in PD(d)", "-C is never positive definite"),
        ("ar1(N, rho)", "rho > 1", "never positive definite"),
        ("tridiagonal(N, bands=(-v, 1))", "v > 0", "never positive definite"),
        ("X", "X in R(n, k)", "X is n × k"),
        ("v*identity(N)", "v > 0, w", "depends on w"),
    ],
)
def test_bad_covariances_are_named(cov, params, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.Gaussian(cov=cov, params=params)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"cov": "C", "params": "mu in R(k), C in PD(d)"}, "mu has k entries, but .* is d × d"),
        ({"cov": -definite(3, seed=1), "params": "mu"}, "not positive definite"),
        ({"cov": np.triu(definite(3, seed=1)), "params": "mu"}, "not symmetric"),
        ({"cov": "tridiagonal(10, bands=(1, 1))", "params": "mu"}, "never positive definite"),
        ({"cov": "identity(3)", "params": "mu", "over": "y > 0"}, "only names"),
        ({"cov": "identity(3)", "params": "mu", "index": "i in 0..N-1"}, "Stack them"),
        ({"cov": "[[1, I*r], [I*r, 1]]", "params": "mu, r", "complex": True}, "not Hermitian"),
        ({"cov": "A + diag(v)", "params": "mu, v in Positive(d), A in PD(d)"}, "diagonal"),
    ],
)
def test_other_bad_declarations(declaration, message):
    with pytest.raises(sf.SymfisherError, match=message):
        sf.Gaussian(mean="mu", **declaration)


@pytest.mark.parametrize("size", [4, 6, 10, 50, 300])
def test_a_covariance_that_is_singular_at_even_sizes(size):
    ring = sf.Gaussian(mean=0, cov="v*circulant(d, (2, 1))", params="v > 0").fisher().compile()
    for v in (0.3, 1, 7):
        assert np.isnan(ring(v=v, d=size))
        assert ring(v=v, d=size + 1) == pytest.approx((size + 1) / (2 * v**2))


def test_spatial_autoregression_with_weights_that_are_not_symmetric():
    cov = "v*inv((identity(N) - r*W).T*(identity(N) - r*W))"
    model = sf.Gaussian(mean="0", cov=cov, params="-1 < r < 1, v > 0", given="W in R(N, N)")
    weights = np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    g = weights @ np.linalg.inv(np.eye(3) - 0.4 * weights)
    wanted = [[np.trace(g @ g + g.T @ g), np.trace(g) / 2], [np.trace(g) / 2, 3 / 8]]
    assert model.fisher().compile()(W=weights, r=0.4, v=2) == pytest.approx(np.array(wanted))


def test_a_correlation_that_is_a_function_of_the_parameter():
    information = sf.Gaussian(mean="0", cov="ar1(N, tanh(b))", params="b").fisher()
    assert information.compile()(N=4, b=0.5) == pytest.approx(3 * (1 + np.tanh(0.5) ** 2))


def written_in_full(size):
    rows = [[f"c{min(i, j)}{max(i, j)}" for j in range(size)] for i in range(size)]
    params = ", ".join(name for i, row in enumerate(rows) for name in row[i:])
    return sf.Gaussian(mean="0", cov=str(rows).replace("'", ""), params=params)


def test_a_free_covariance_that_is_written_out():
    cov, bound = np.eye(4) + 0.3 * np.ones((4, 4)), written_in_full(4).crlb()
    places = list(zip(*np.triu_indices(4), strict=True))
    wanted = [[cov[i, k] * cov[j, m] + cov[i, m] * cov[j, k] for k, m in places] for i, j in places]
    found = bound.compile()(**{f"c{i}{j}": cov[i, j] for i, j in places})
    assert found == pytest.approx(np.array(wanted))
    assert str(bound).count("[c00, c01, c02, c03]") == 1
    with pytest.raises(sf.NoClosedFormError, match=r"C in PD\(6\)"):
        written_in_full(6)


def test_a_condition_has_a_value_for_one_observation():
    cov = "(1 - r)*identity(N) + r*ones(N)"
    info = sf.Gaussian(mean="m", cov=cov, params="m", given="-1 < r < 1").fisher()
    assert info.compile("mpmath")(r=-0.5, N=1) == 1
    assert np.isnan(info.compile()(r=-0.6, N=3))
