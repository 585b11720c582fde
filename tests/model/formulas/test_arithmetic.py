"""Sums, products, inverses and derivatives of formulas, against NumPy on their values."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import special

import symfisher as sf
from symfisher import families
from symfisher.algebra.scalar import linear

C = np.array([[2.0, 0.5], [0.5, 1.0]])
X = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 3.0]])
FREE = {"mean": "mu", "cov": "C", "params": "mu in R(d), C in PD(d)"}
LINEAR = {"mean": "X*b", "cov": "v", "params": "b in R(k), v > 0", "given": "X in R(N, k)"}
TREND = {"mean": "a + b*x[i]", "cov": "v", "params": "a, b", "given": "x[i], v > 0"}
MATRICES = {
    "scalars": (lambda: families.gamma().fisher(), {"a": 2.5, "scale": 1.5}),
    "named parts": (lambda: families.gev().crlb(), {"mu": 0, "sigma": 2, "xi": 0.2}),
    "integrals": (lambda: families.skewnorm().fix("loc").fisher(), {"a": 1.5, "scale": 2}),
    "sequences": (
        lambda: sf.Gaussian(**TREND, index="i in 0..N-1").fisher(),
        {"x": [0, 1, 3], "v": 2},
    ),
    "blocks": (lambda: sf.Gaussian(**LINEAR).fisher(), {"X": X, "v": 2}),
    "vech": (lambda: sf.Gaussian(**FREE).fisher(coordinates="vech"), {"C": C}),
    "simplex": (lambda: families.dirichlet("K").fisher(), {"a": [1.5, 2, 3]}),
}
OPERATIONS = {
    "entry": (lambda f: f[0, 1], lambda m: m[0, 1]),
    "sum": (lambda f: f - 3 * f.T / 2, lambda m: -m / 2),
    "product": (lambda f: f @ f, lambda m: m @ m),
    "inverse": (lambda f: f.inv(), np.linalg.inv),
    "determinant": (lambda f: f.det(), np.linalg.det),
    "trace": (lambda f: f.trace() ** 2, lambda m: np.trace(m) ** 2),
}


@pytest.fixture(scope="module", params=MATRICES)
def matrix(request):
    make, point = MATRICES[request.param]
    formula = make()
    return formula, point, formula.compile()(**point)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_gives_a_formula_with_its_value(matrix, name):
    (formula, point, value), (on_formulas, on_arrays) = matrix, OPERATIONS[name]
    made = on_formulas(formula)
    assert isinstance(made, sf.Formula)
    assert made.quick_check.ok
    assert made.latex()
    assert_allclose(made.compile()(**point), on_arrays(value), rtol=1e-9, atol=1e-12)


def test_the_price_of_a_nuisance_parameter():
    weibull = families.weibull()
    price = weibull.crlb("k") / weibull.fix("lam").crlb("k")
    assert float(price) == pytest.approx(1 + 6 * (1 - np.euler_gamma) ** 2 / np.pi**2)
    assert price.verify().ok
    assert "def " in price.code("python")


def test_matrices_are_matched_by_the_names_of_their_parameters():
    first = sf.Gaussian(mean="a + 3*b", cov="1", params="a, b")
    second = sf.Gaussian(mean="a - 2*b", cov="1", params="b, a")
    assert first.fisher() + second.fisher() == sp.Matrix([[2, 1], [1, 13]])
    assert (first.fisher() @ second.fisher())["a", "b"] == 10


def test_blocks_are_matched_by_name_too():
    other = sf.Gaussian(mean="Z*b", cov="v", params="v > 0, b in R(k)", given="Z in R(M, k)")
    total = sf.Gaussian(**LINEAR).fisher() + other.fisher()
    assert_allclose(total.inv()["b"].compile()(X=X, Z=C, v=2), 2 * np.linalg.inv(X.T @ X + C @ C))


def test_two_arrays_with_one_name_stay_apart():
    model, rng = sf.Gaussian(**LINEAR), np.random.default_rng(0)
    first, second = rng.random((30, 2)), rng.random((20, 2))
    total = model.fix(X=first).fisher()["b"] + model.fix(X=second).fisher()["b"]
    assert_allclose(total.compile()(v=1), first.T @ first + second.T @ second)


def test_named_parts_of_two_formulas_stay_apart():
    first, second = (sf.ExponentialFamily(cumulant=f"exp(s) + {k}*s^2", params="s") for k in (1, 2))
    one, other = (family.variance_function() for family in (first, second))
    assert (one - other).compile()(m=1) == pytest.approx(3 - 5)


def test_matrices_about_different_parameters_are_refused_and_the_advice_works():
    first, second = families.gamma(), families.weibull()
    with pytest.raises(sf.DeclarationError, match="joint"):
        first.fisher() + second.fisher()
    assert sf.joint(first, second).fisher()["k", "a"] == 0


def test_conditions_intersect():
    first = sf.Gaussian(mean="a^2", cov="1", params="a < 3").fisher()
    total = first + sf.Gaussian(mean="a^2", cov="1", params="a > 0").fisher()
    assert_allclose(total.compile()(a=[-1, 1, 4]), [np.nan, 8, np.nan])
    assert len(sp.sympify(total).free_symbols) == 1
    with pytest.raises(sf.DeclarationError, match="no common value"):
        first + sf.Gaussian(mean="a^2", cov="1", params="a > 4").fisher()


def test_a_root_and_a_quotient_bring_their_conditions():
    mean = families.normal().mean()
    assert_allclose((mean**0.5).compile()(mu=[-1, 4]), [np.nan, 2])
    assert "Ne(mu, 0)" in map(str, (1 / mean).conditions)
    with pytest.raises(sf.DeclarationError, match="not real"):
        families.weibull().fisher()[0, 1] ** 0.5


def test_the_short_form_is_inverted_on_symmetric_directions():
    family = families.wishart("d", "p")
    swap = np.eye(4)[[0, 2, 1, 3]]
    wanted = (np.eye(4) + swap) @ np.kron(C, C) / 6
    assert_allclose(family.fisher().inv().compile()(sigma=C, p=3), wanted)
    with pytest.raises(sf.DeclarationError, match="vech"):
        family.fisher().det()


def test_a_natural_gradient_in_a_vector():
    model = sf.Gaussian(**FREE)
    step = (model.crlb() @ model.score())["mu"]
    assert_allclose(step.compile()(mu=[1, 2], C=C, y=[0, 5]), [-1, 3])


def test_derivatives():
    slope = families.gamma().fisher().diff("a").compile()(a=2.5, scale=2)
    assert_allclose(slope, [[special.polygamma(2, 2.5), 0], [0, 0.25]])
    line = families.wishart("d", 1).segment("C", "D", given="D in PD(d)").fisher()
    assert line.diff("theta").compile()(theta=1, C=np.eye(2), D=np.eye(2)) == pytest.approx(-0.5)


def test_a_derivative_passes_through_a_root():
    variance = sf.ExponentialFamily(cumulant="exp(s) + s^2", params="s").variance_function()
    assert variance.diff("m").compile()(m=1) == pytest.approx(1 / 3)


def test_a_slip_in_the_working_is_caught(monkeypatch):
    monkeypatch.setattr(linear, "determinant", lambda matrix: matrix[0, 0] * matrix[1, 1])
    with pytest.raises(sf.CheckFailedError):
        families.weibull().fisher().det()


def test_what_is_made_of_an_unconfirmed_formula_says_so():
    information = families.weibull().fisher()
    information.quick_check = type(information.quick_check)("inconclusive", "quadrature", 0, 0.0)
    assert "Not confirmed" in repr(information.det())


def test_a_made_formula_pickles():
    made = pickle.loads(pickle.dumps(families.normal().fisher().inv().trace()))
    assert made.compile()(sigma=2) == pytest.approx(6)
    assert made.verify().ok


def test_functions_of_the_data_stay_so():
    mle = families.normal().mle()
    assert (mle["mu"] / mle["sigma"]).compile()(x=[1, 2, 4]) == pytest.approx(7 / 14**0.5)
    with pytest.raises(sf.ArgumentError, match="function of the data"):
        mle["mu"] - families.normal().mean()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda f: f + 1, "cannot be added"),
        (lambda f: 1 / f, "inv"),
        (lambda f: f**0.5, "whole power"),
        (lambda f: f[2, 0], "no place 2"),
        (lambda f: f["shape"], "parts are k, lam"),
        (lambda f: f * "n", "formula"),
        (lambda f: f.diff("x"), "not declared"),
        (lambda f: f[:1, :].det(), "not square"),
        (lambda f: (f[:, 0] @ f[:1, :]).inv(), "singular"),
        (lambda f: f / (f[0, 0] - f[0, 0]), "zero"),
    ],
)
def test_refusals(operation, message):
    with pytest.raises(sf.SymfisherError, match=message):
        operation(families.weibull().fisher())


def test_sympy_on_the_left_gives_a_formula_too():
    mean = families.lomax().mean()
    for made in (sp.Rational(1, 2) * mean, sp.Symbol("n") + mean, abs(-mean)):
        assert isinstance(made, sf.Formula)
        assert "c > 1" in map(str, made.conditions)
    assert isinstance(sp.eye(2) + families.normal().fisher(), sf.Formula)


def test_a_divergence_has_no_slope_where_a_probability_is_zero():
    slope = families.poisson().kl().diff("mu").compile()
    assert_allclose(slope(mu=[0, 2], mu_2=1), [np.nan, np.log(2)])


def test_an_inverse_has_no_entry_where_the_rank_is_lost():
    line = sf.Gaussian(mean="A + B*i", cov="v", params="A, B", given="v > 0", index="i in 0..N-1")
    inverse = line.fisher().inv().compile()
    assert np.isnan(inverse(v=1, N=1)).all()
    assert inverse(v=1, N=2) == pytest.approx(np.linalg.inv([[2, 1], [1, 1]]))


def test_what_is_derived_from_an_approximation_is_one_too():
    normal = sf.families.normal()
    mean = normal.estimator("sqrt(mean(x))", n=5).mean()
    assert not normal.crlb(mean).is_exact
    assert normal.crlb(normal.variance()).is_exact


def test_a_constant_design_has_no_bound():
    given, index = "v > 0, z[i]", "i in 0..N-1"
    line = sf.Gaussian(mean="A + B*z[i]", cov="v", params="A, B", given=given, index=index)
    with pytest.raises(sf.SingularInformationError):
        line.fix(z=[1, 1, 1]).crlb()
