"""A model's questions, with answers from the textbooks."""

import pickle
from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from support import (
    assert_close,
    assert_formula,
    assert_reads,
    gamma,
    normal,
    poisson,
    stated,
    value,
    weibull,
)

import symfisher as sf
from symfisher.derive import likelihood

NOTES = [
    ({"pdf": "exp(-x/theta)/theta", "over": "x > 0"}, "1/theta**2"),
    ({"pdf": "exp(-theta)*theta^x/x!", "over": "x in 0..oo"}, "1/theta"),
    ({"loglik": "x*log(theta) - theta"}, "1/theta"),
    (
        {"pdf": "exp(-(x - theta)^2/(2*theta))/sqrt(2*pi*theta)", "over": "x"},
        "(1 + 2*theta)/(2*theta**2)",
    ),
]


@pytest.mark.parametrize(("declaration", "want"), NOTES)
def test_examples_of_the_notes(declaration, want):
    model = sf.Model(**declaration, params="theta > 0")
    assert_reads(model.fisher(), want)
    assert_reads(model.fisher(n="n"), f"n*{want}")
    assert model.fisher().verify().ok


@pytest.mark.parametrize(("declaration", "want"), NOTES)
def test_the_three_definitions_agree(declaration, want):
    model = sf.Model(**declaration, params="theta > 0")
    score = model.score().expr
    assert model.expect(score).expr == 0
    assert_reads(model.expect(score**2), want)
    assert_reads(model.expect((score - model.expect(score).expr) ** 2), want)
    assert_reads(model.expect(model.observed_information()), want)


@pytest.mark.parametrize(
    "declaration",
    [
        {"pdf": "k/lam*(x/lam)^(k-1)*exp(-(x/lam)^k)"},
        {"logpdf": "ln(k) − k*ln(lam) + (k − 1)*ln(x)\n − (x/lam)^k"},
        {"cdf": "1 - e^(-(x/lam)^k)"},
        {"pdf": "x^(k-1)*exp(-(x/lam)^k)", "normalize": True},
    ],
)
def test_each_way_to_declare_gives_the_same_formula(declaration):
    info = sf.Model(**declaration, over="x > 0", params="k > 0, lam > 0").fisher()
    cross = "(EulerGamma - 1)/lam"
    want = f"Matrix([[((1 - EulerGamma)**2 + pi**2/6)/k**2, {cross}], [{cross}, k**2/lam**2]])"
    assert (
        (info.expr - sp.sympify(want, locals={s.name: s for s in info.expr.free_symbols}))
        .expand()
        .is_zero_matrix
    )
    assert sp.count_ops(info.expr) <= 24


def test_results_are_in_the_users_own_symbols():
    x, rate, n = sp.symbols("x lambda n")
    model = sf.Model(pdf=rate * sp.exp(-rate * x), over=x > 0, params=rate > 0)
    assert model.fisher(n=n).expr == n / rate**2
    assert model.score().expr.free_symbols == {x, rate}
    assert model.params == (rate,)
    assert sp.diff(model.fisher(), rate) == -2 / rate**3
    assert model.fisher().compile()(lambda_=2) == 0.25


def test_sympy_sets_declare_a_support():
    x, p = sp.symbols("x p")
    unit = sp.Contains(p, sp.Interval.open(0, 1))
    geometric = sf.Model(pdf=p * (1 - p) ** x, over=sp.Contains(x, sp.S.Naturals0), params=unit)
    assert geometric.mean().expr == (1 - p) / p


def test_score_and_observed_information():
    def log_density(k, lam):
        return mp.log(k / lam * (3 / lam) ** (k - 1)) - (3 / lam) ** k

    slopes = [
        float(mp.diff(log_density, (1.5, 2), order))
        for order in [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    ]
    assert_formula(weibull().score(), slopes[:2], k=1.5, lam=2, x=3)
    assert_formula(
        weibull().observed_information(), -np.array([slopes[2:4], slopes[3:]]), k=1.5, lam=2, x=3
    )


def test_moments():
    assert_reads(weibull().mean(), "lam*gamma(1 + 1/k)")
    assert_reads(gamma().variance(), "a/b**2")
    assert_reads(poisson().expect("x*(x - 1)*(x - 2)"), "lam**3")
    assert_reads(normal().expect("exp(t*x)", given="t"), "exp(mu*t + s**2*t**2/2)")
    assert_formula(
        gamma().expect(["x", "log(x)"]), [1.5, float(mp.digamma(3) - mp.log(2))], a=3, b=2
    )


def test_a_loglik_names_the_expectation_that_it_leaves_open():
    with pytest.raises(sf.NoClosedFormError, match=r"E\[.*logpdf="):
        sf.Model(loglik="-log(1 + (x - t)^2)", params="t").fisher()


def test_a_slip_of_sign_in_a_loglik_is_caught():
    with pytest.raises(sf.DeclarationError, match="can be negative"):
        sf.Model(loglik="x*log(t) + t", params="t > 0").fisher()


def test_a_formula_stands_in_for_its_expression():
    info, s = normal().fisher(), normal().symbol("s")
    assert sp.Matrix(info) == sp.diag(1, 2) / s**2
    assert info[1, 1] == 2 / s**2
    assert info.subs(s=2) == info.subs("s", 2) == info.subs({s: 2}) == sp.diag(1, 2) / 4
    assert sp.latex(info) == info.latex()
    assert 3 / normal().variance() + 1 == 3 / s**2 + 1
    assert float(normal().fix(s=2).variance()) == 4


def test_steps_end_in_the_result():
    info = weibull().fisher()
    rules = [step.rule for step in info.steps]
    assert rules[0] == "log-density"
    assert "substitution to the gamma kernel" in rules
    assert info.steps[-1].equation.rhs == info.expr
    moments = [step.equation for step in info.steps if step.rule == "moment"]
    assert len(moments) > 3
    for equation in moments:
        assert float(equation.lhs.evalf(15)) == pytest.approx(float(equation.rhs))


@pytest.mark.parametrize("factor", [-1, 1 + sp.Rational(1, 10**6)])
@pytest.mark.parametrize("entry", [(0, 0), (0, 1), (1, 1)])
def test_a_corrupted_result_fails_both_checks(monkeypatch, factor, entry):
    honest = weibull().fisher()
    matrix = honest.expr.as_mutable()
    matrix[entry] = matrix[entry[::-1]] = factor * matrix[entry]
    corrupted = replace(honest._result, expr=matrix.as_immutable())
    monkeypatch.setattr(likelihood, "information", lambda law: corrupted)
    with pytest.raises(sf.CheckFailedError):
        weibull().fisher()
    honest._claim = replace(honest._claim, result=corrupted)
    assert honest.verify().verdict == "disagrees"


def test_models_and_formulas_pickle():
    model = weibull().reparametrize({"lam": "exp(t)"}, params="t")
    info = model.fisher()
    assert pickle.loads(pickle.dumps(model)).fisher().expr == info.expr
    copy = pickle.loads(pickle.dumps(info))
    assert stated(copy) == stated(info)
    assert copy.steps == info.steps
    assert copy.verify().ok


def test_a_forgotten_constant_is_named_and_its_remedy_works():
    declaration = {"pdf": "exp(-(x - mu)^2/(2*s^2))/sqrt(2*pi)", "over": "x", "params": "mu, s > 0"}
    with pytest.raises(sf.DeclarationError, match=r"mass .*normalize=True"):
        sf.Model(**declaration)
    model = sf.Model(**declaration, normalize=True)
    assert_reads(model.normalizing_constant(), "s")
    assert_close(value(model.fisher(), s=2), [[0.25, 0], [0, 0.5]])


def test_a_non_regular_model_is_regular_once_its_end_is_known():
    shifted = sf.Model(pdf="lam*exp(-lam*(x - c))", over="x > c", params="c, lam > 0")
    for question in (shifted.fisher, shifted.crlb, shifted.jeffreys):
        with pytest.raises(sf.NotRegularError, match="does not apply"):
            question()
    assert_reads(shifted.mean(), "(c*lam + 1)/lam")
    assert_reads(shifted.fix("c").fisher(), "1/lam**2")


@pytest.mark.parametrize("n", [0, -3, "k", "2*k", [1, 2]])
def test_a_sample_size_that_makes_no_sense_is_refused(n):
    with pytest.raises(sf.DeclarationError):
        weibull().fisher(n=n)
