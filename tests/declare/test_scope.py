"""Extending a scope, and reading whole declarations."""

import pickle

import pytest
import sympy as sp
from scipy import stats

from symfisher.algebra.sets import MatrixSet
from symfisher.declare import read_law, read_scope, read_values
from symfisher.errors import DeclarationError

SCOPE = read_scope("lambda > 0, sigma > 0", given="c > sigma", over="x > 0")


def density_at(declared, **point):
    law, scope = declared
    return float(law.density.subs({scope.symbol(name): value for name, value in point.items()}))


def test_symbol():
    rate = sp.Symbol("lambda", positive=True)
    assert SCOPE.symbol("lambda_") == SCOPE.symbol("λ") == SCOPE.symbol(sp.Symbol("lambda")) == rate
    with pytest.raises(DeclarationError, match=r"Did you mean sigma\?"):
        SCOPE.symbol("sigam")


def test_scope_pickles():
    assert pickle.loads(pickle.dumps(SCOPE)) == SCOPE


def test_with_given():
    scope = SCOPE.with_given("t > c")
    assert scope.domain.variables[-1].lower == SCOPE.symbol("c")
    assert scope.symbol("t").is_positive
    assert scope.params == SCOPE.params
    assert SCOPE.with_given(None) == SCOPE
    with pytest.raises(DeclarationError, match="already declared as a parameter"):
        SCOPE.with_given("sigma > 1")


def test_including_finds_own_symbols_and_sizes():
    own = sp.Symbol("sigma")
    scope = SCOPE.including([own**2, sp.Symbol("c", positive=True)], "identity(N)")
    assert scope.own_symbols == {SCOPE.symbol("sigma"): own}
    assert scope.symbol("N").is_integer
    assert SCOPE.own_symbols == {}


def test_with_params_frees_the_old_names():
    scope = SCOPE.with_params("sigma, m > c")
    assert scope.params == (sp.Symbol("sigma", real=True), sp.Symbol("m", positive=True))
    assert scope.domain.variable(SCOPE.symbol("c")).lower == 0
    with pytest.raises(DeclarationError, match="lambda is not declared"):
        scope.symbol("lambda")
    with pytest.raises(DeclarationError, match="already declared as an observation"):
        SCOPE.with_params("x")


def test_introduce():
    scope, n = SCOPE.introduce("n", "n", lower=1, lower_closed=True, integer=True)
    assert n == scope.symbol("n") == sp.Symbol("n", integer=True, positive=True)
    scope, m = scope.introduce("m", "name", shape=(n, n), within=MatrixSet("PD"))
    assert m == sp.MatrixSymbol("m", n, n) and scope.domain.matrices[0].symmetric
    own = sp.Symbol("theta")
    scope, theta = scope.introduce(own, "param")
    assert scope.own_symbols == {theta: own}


def test_introduced_name_must_be_free():
    with pytest.raises(DeclarationError, match=r'uses c as a given symbol.*param="c1"'):
        SCOPE.introduce("c", "param")
    assert SCOPE.introduce("c1", "param")[1].name == "c1"
    with pytest.raises(DeclarationError, match="param= takes a name"):
        SCOPE.introduce("2*t", "param")


@pytest.mark.parametrize(
    "function",
    [
        {"pdf": "k/s*(x/s)^(k - 1)*exp(-(x/s)^k)"},
        {"logpdf": "ln(k/s) + (k - 1)*ln(x/s) - (x/s)^k"},
        {"loglik": "ln(k/s) + (k - 1)*ln(x/s) - (x/s)^k"},
        {"cdf": "1 - exp(-(x/s)^k)"},
    ],
)
def test_each_way_to_declare(function):
    declared = read_law(**function, over="x > 0", params="k > 0, s > 0")
    expected = stats.weibull_min.pdf(0.7, 1.5, scale=2)
    assert density_at(declared, x=0.7, k=1.5, s=2) == pytest.approx(expected)
    assert declared[0].declared_by in function
    assert (declared[0].cdf is not None) == ("cdf" in function)


@pytest.mark.parametrize(
    "cdf",
    [
        "Piecewise((exp((x - mu)/b)/2, x < mu), (1 - exp((mu - x)/b)/2, True))",
        "1/2 + sign(x - mu)*(1 - exp(-|x - mu|/b))/2",
    ],
)
@pytest.mark.parametrize("x", [-1, 2])
def test_cdf_with_a_kink(cdf, x):
    declared = read_law(cdf=cdf, over="x", params="mu, b > 0")
    assert density_at(declared, x=x, mu=0.5, b=2) == pytest.approx(stats.laplace.pdf(x, 0.5, 2))


@pytest.mark.parametrize("x", [0, 1, 4])
def test_discrete_cdf(x):
    geometric = read_law(cdf="1 - (1 - p)^(x + 1)", over="x in 0..oo", params="0 < p < 1")
    assert density_at(geometric, x=x, p=0.3) == pytest.approx(stats.geom.pmf(x + 1, 0.3))
    assert not geometric[0].density.has(sp.Piecewise)
    folded = read_law(cdf="1/(1 + exp(m - x))", over="x in 0..oo", params="m")
    below = stats.logistic.cdf(x - 1, 0.3) if x else 0
    assert density_at(folded, x=x, m=0.3) == pytest.approx(stats.logistic.cdf(x, 0.3) - below)


def test_joint_cdf():
    declared = read_law(cdf="(x*y)^a", over="0 < x < 1, 0 < y < 1", params="a > 0")
    expected = stats.powerlaw.pdf([0.2, 0.6], 3).prod()
    assert density_at(declared, x=0.2, y=0.6, a=3) == pytest.approx(expected)


def test_loglik_finds_its_observation():
    law, scope = read_law(loglik="x*log(theta) - theta + log(pi)", params="theta > 0")
    assert law.support.symbols == (sp.Symbol("x", real=True),)
    assert scope.own_symbols == {}


def test_law_from_sympy_keeps_own_symbols():
    x, rate = sp.symbols("x lambda")
    law, scope = read_law(loglik=sp.log(rate) - rate * x, params="lambda > 0")
    assert law.density.xreplace(scope.own_symbols) == rate * sp.exp(-rate * x)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ({"over": "x"}, "exactly one"),
        ({"pdf": "t", "cdf": "t", "over": "x"}, "not pdf and cdf"),
        ({"pdf": "t*exp(-t*y)"}, 'over="y > 0"'),
        ({"loglik": "x*log(t) - n*t"}, "x and n are not declared"),
        ({"pdf": "[t, x]", "over": "x"}, "where a scalar is needed"),
        ({"pdf": "x > t", "over": "x"}, "where a value is needed"),
        ({"cdf": "t", "over": "x"}, "does not depend on x"),
        ({"cdf": "1 - exp(-t*floor(x))", "over": "x > 0"}, 'over="x in 0..oo"'),
        ({"cdf": "t*x*y", "over": "x in 0..1, y in 0..1"}, "Use pdf="),
    ],
)
def test_law_is_refused(declaration, words):
    with pytest.raises(DeclarationError) as caught:
        read_law(**declaration, params="t > 0")
    assert words in str(caught.value)


def test_values_are_exact():
    values = read_values("lambda=2,σ=3.5e-1, c = -1/3", SCOPE)
    assert {symbol.name: value for symbol, value in values.items()} == {
        "lambda": 2,
        "sigma": sp.Rational(7, 20),
        "c": sp.Rational(-1, 3),
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("c", "name=number"),
        ("c=0,5", "name=number"),
        ("c=sigma", "decimal or a fraction"),
        ("c=sqrt(2)", "decimal or a fraction"),
        ("c=1,c=2", "two values"),
        ("sigm=1", "Did you mean sigma?"),
        ("c=1/0", "undefined"),
    ],
)
def test_values_are_refused(text, words):
    with pytest.raises(DeclarationError) as caught:
        read_values(text, SCOPE)
    assert words in str(caught.value)
