"""What late and early observations ask of the parameters, and the size that a bound needs."""

import math

import numpy as np
import pytest

import symfisher as sf

INDEX = "i in 0..N-1"


def trials(chance, index="i in 1..N"):
    pdf = f"({chance})^y*(1 - ({chance}))^(1 - y)"
    return sf.Model(pdf=pdf, over="y in 0..1", params="0 < p < 1", index=index)


def declared(pdf, over):
    return sf.Model(pdf=pdf, over=over, params="0 < p < 1", index=INDEX)


@pytest.mark.parametrize(
    ("model", "longest", "term"),
    [
        (trials("p*i/50"), 55, lambda k, p: (k + 1) / (p * (50 - p * (k + 1)))),
        (
            trials("p*1.01^i/5", INDEX),
            173,
            lambda k, p: 1.01**k / (p * (5 - p * 1.01**k)),
        ),
        (declared("p*(60 - i)*exp(-p*(60 - i)*y)", "y > 0"), 60, lambda k, p: p**-2),
        (
            declared("exp(-p*(60 - i))*(p*(60 - i))^y/y!", "y in 0..oo"),
            61,
            lambda k, p: (60 - k) / p,
        ),
        (
            sf.Gaussian(mean="p", cov="100 - i", params="0 < p < 1", index=INDEX),
            100,
            lambda k, p: 1 / (100 - k),
        ),
    ],
)
def test_a_total_ends_where_the_law_does(model, longest, term):
    information = model.fisher()
    assert information.quick_check.ok
    assert all(s.name != "i" for c in information.conditions for s in c.free_symbols)
    values = information.compile()(p=0.9, N=[longest, longest + 1, 10 * longest])
    assert values[0] == pytest.approx(sum(term(k, 0.9) for k in range(longest)))
    assert np.isnan(values[1:]).all()
    assert math.isnan(model.crlb().compile()(p=0.9, N=longest + 1))


def test_a_variance_that_changes_with_the_index():
    information = sf.Gaussian(mean="a", cov="1 + b*i", params="a, b", index=INDEX).fisher()
    assert information.quick_check.ok
    assert list(map(str, information.conditions)) == ["N >= 1", "b*(N - 1) + 1 > 0"]
    values = information.compile()(b=-0.3, N=[4, 5])[:, 0, 0]
    assert values[0] == pytest.approx(1 + 1 / 0.7 + 1 / 0.4 + 1 / 0.1)
    assert math.isnan(values[1])


def test_a_variance_that_is_least_in_the_middle():
    model = sf.Gaussian(mean="a", cov="(i - 20)^2 - b", params="a", given="b", index=INDEX)
    assert np.isnan(model.fisher().compile()(b=2, N=[10, 40])).tolist() == [False, True]
    stated = model.fisher().conditions[-1]
    at = [{model.symbol("b"): 2, model.symbol("N"): size} for size in (10, 40)]
    assert [bool(stated.subs(point).doit()) for point in at] == [True, False]
    assert {symbol.name for symbol in stated.free_symbols} == {"N", "b"}


@pytest.mark.parametrize("cov", ["i - 2.5", "i"])
def test_a_variance_that_is_not_positive_at_the_start(cov):
    with pytest.raises(sf.DeclarationError, match="a range where it holds"):
        sf.Gaussian(mean="a", cov=cov, params="a", index=INDEX).fisher()
    later = sf.Gaussian(mean="a", cov=cov, params="a", index="i in 3..N")
    assert later.fisher().compile()(N=3) == pytest.approx(2 if "-" in cov else 1 / 3)


def test_a_mixture_whose_weight_turns_negative():
    pdf = "(1 - i/50)*p*exp(-p*y) + i/25*p*exp(-2*p*y)"
    with pytest.raises(sf.DeclarationError, match=r"negative.*narrow the domain"):
        declared(pdf, "y > 0").mean()
    short = sf.Model(pdf=pdf, over="y > 0", params="p > 0", given="N <= 50", index=INDEX)
    assert short.mean().compile()(p=1, i=25) == pytest.approx(0.75)


def test_the_support_does_not_shorten_the_index():
    declaration = {"pdf": "binomial(40 - i, y)*p^y*(1 - p)^(40 - i - y)", "params": "0 < p < 1"}
    with pytest.raises(sf.DeclarationError, match="End the index at a number"):
        sf.Model(**declaration, over="y in 0..40 - i", index=INDEX)
    information = sf.Model(**declaration, over="y in 0..40 - i", index="i in 0..3").fisher()
    assert information.compile()(p=0.5) == pytest.approx(4 * (40 + 39 + 38 + 37))


@pytest.mark.parametrize(
    ("term", "least"),
    [("Max(i - 20, 0)", 22), ("Piecewise((1, i >= 30), (0, True))", 31), ("abs(i - 3) + i", 5)],
)
def test_a_bound_needs_an_observation_past_the_switch(term, least):
    bound = sf.Gaussian(mean=f"a + b*({term})", cov="1", params="a, b", index=INDEX).crlb()
    assert f"N >= {least}" in map(str, bound.conditions)


def test_many_covariates():
    size = range(12)
    model = sf.Gaussian(
        mean=" + ".join(f"b{j}*x{j}[i]" for j in size),
        cov="1",
        params=", ".join(f"b{j}" for j in size),
        given=", ".join(f"x{j}[i]" for j in size),
        index=INDEX,
    )
    bound, design = model.crlb("b1"), np.random.default_rng(0).normal(size=(12, 30))
    found = bound.compile()(**{f"x{j}": design[j] for j in size})
    assert found == pytest.approx(np.linalg.inv(design @ design.T)[1, 1])
    assert bound.quick_check.ok
    assert "N >= 12" in map(str, bound.conditions)


@pytest.mark.parametrize(
    ("pdf", "over", "weight"),
    [
        ("exp(y*({0}))/(1 + exp({0}))", "y in 0..1", lambda t: 1 / (2 * np.cosh(t / 2)) ** 2),
        ("exp(y*({0}) - exp({0}))/y!", "y in 0..oo", np.exp),
        ("exp(-abs(y - ({0})))/2", "y", np.ones_like),
    ],
)
def test_a_long_linear_predictor(pdf, over, weight):
    size, random = range(9), np.random.default_rng(0)
    model = sf.Model(
        pdf=pdf.format(" + ".join(f"b{j}*x{j}[i]" for j in size)),
        over=over,
        params=", ".join(f"b{j}" for j in size),
        given=", ".join(f"x{j}[i]" for j in size),
        index=INDEX,
    )
    information, design, b = model.fisher(), random.normal(size=(9, 20)), random.normal(size=9) / 3
    assert information.quick_check.ok
    assert "eta = " in str(information.steps)
    point = {f"x{j}": design[j] for j in size} | {f"b{j}": b[j] for j in size}
    assert information.compile()(**point) == pytest.approx(design * weight(b @ design) @ design.T)
