"""No part of a declaration is dropped or bent: it counts, or it is refused by name."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from support import assert_formula, stated

import symfisher as sf
from symfisher import families

UNIFORM = {"pdf": "1/t", "over": "0 < x < t", "params": "t > 0"}


IN_BRANCHES = [
    "Piecewise((p, x == 0), ((1 - p)*exp(-x), True))",
    "Piecewise((p, x <= 0), ((1 - p)*exp(-x), True))",
    "Piecewise(((1 - p)*exp(-x), x != 1), (p, True))",
    "p^(1 - sign(x))*((1 - p)*exp(-x))^sign(x)",
    "Piecewise(((1 - p)*exp(-x), abs(x - 1) > 0), (p, True))",
]
AS_SUMS = ["p*KroneckerDelta(x, 0) + (1 - p)*exp(-x)", "p*0^x + (1 - p)*exp(-x)"]


@pytest.mark.parametrize(
    ("pdf", "normalize"),
    [*((pdf, False) for pdf in IN_BRANCHES + AS_SUMS), *((pdf, True) for pdf in IN_BRANCHES)],
)
def test_a_point_mass_counts(pdf, normalize):
    model = sf.Model(pdf=pdf, over="x >= 0", params="0 < p < 1", normalize=normalize)
    assert_formula(model.fisher(), 16 / 3, p=0.25)


@pytest.mark.parametrize("pdf", AS_SUMS)
def test_a_point_mass_that_no_total_settles_is_refused(pdf):
    with pytest.raises(sf.DeclarationError, match="point mass"):
        sf.Model(pdf=pdf, over="x >= 0", params="0 < p < 1", normalize=True)


def test_two_pieces_are_no_point_mass():
    pdf = "Piecewise((exp(x), x <= 0), (exp(-x/s), True))"
    model = sf.Model(pdf=pdf, over="x", params="s > 0", normalize=True)
    assert_formula(model.normalizing_constant(), 3, s=2)


def test_a_cdf_is_not_normalised():
    with pytest.raises(sf.DeclarationError, match="jump"):
        sf.Model(cdf="1 - p*exp(-x)", over="x >= 0", params="0 < p < 1", normalize=True)


def test_a_power_of_zero_marks_a_count():
    pdf = "p*0^x + (1 - p)*exp(-m)*m^x/x!"
    model = sf.Model(pdf=pdf, over="x in 0..oo", params="0 < p < 1, m > 0")
    assert_formula(model.variance(), 0.75 * 2 * (1 + 0.25 * 2), p=0.25, m=2)


@pytest.mark.parametrize("assumption", ["complex", "imaginary"])
def test_a_complex_symbol_is_refused(assumption):
    c = sp.Symbol("c", **{assumption: True})
    with pytest.raises(sf.DeclarationError, match="c in C"):
        sf.Gaussian(mean=c, cov="1", complex=True, params=[c])
    advised = sf.Gaussian(
        mean="c_re + I*c_im", cov="v", complex=True, params="c_re, c_im", given="v > 0"
    )
    assert_formula(advised.crlb(), np.eye(2), v=2)


def test_a_count_is_censored_only_at_an_integer():
    with pytest.raises(sf.DeclarationError, match="censored at an integer"):
        families.geometric().censored(upper=2.5)
    with pytest.raises(sf.DeclarationError, match="censored at an integer"):
        families.geometric().censored(lower="c", given="c > 0")
    advised = families.geometric().censored(upper="c", given="c in 1..oo")
    assert_formula(advised.mean(), 0.75, p=0.5, c=2)
    assert_formula(families.geometric().truncated(upper=2.5).mean(), 4 / 7, p=0.5)


def test_a_censoring_limit_cannot_move_with_a_parameter():
    with pytest.raises(sf.NotRegularError, match="moves with the parameter lam"):
        families.weibull().censored(upper="2*lam")
    with pytest.raises(sf.NotRegularError, match="moves with the parameter lam"):
        families.weibull().censored(upper="c").fix(c="lam")


@pytest.mark.parametrize(
    ("limits", "want"),
    [
        ({"upper": 1}, [1 / 4, 2 / 3, 7 / 8]),
        ({"lower": 1}, [1, 13 / 12, 17 / 8]),
        ({"lower": 1, "upper": 2}, [1, 13 / 12, 13 / 8]),
    ],
)
def test_a_limit_may_pass_an_end_that_moves(limits, want):
    mean = sf.Model(**UNIFORM).censored(**limits).mean()
    assert mean.compile()(t=[0.5, 1.5, 4]) == pytest.approx(want)


def test_truncation_needs_something_to_be_left():
    mean = sf.Model(**UNIFORM).truncated(lower=1).mean()
    assert stated(mean) == {"t > 1"}
    assert_formula(mean, 2, t=3)


def test_listed_probabilities():
    listed = {"pdf": "[p^2, 2*p*(1 - p), (1 - p)^2][x]", "params": "0 < p < 1"}
    assert_formula(sf.Model(**listed, over="x in 0..2").fisher(), 8, p=0.5)
    with pytest.raises(sf.DeclarationError, match="total mass"):
        sf.Model(**listed, over="x in 0..1")
    with pytest.raises(sf.DeclarationError, match=r"entries 0\.\.2"):
        sf.Model(**listed, over="x in 1..3")
    shifted = sf.Model(pdf="[p, 1 - p][x - 1]", over="x in 1..2", params="0 < p < 1")
    assert_formula(shifted.mean(), 1.75, p=0.25)
    with pytest.raises(sf.DeclarationError, match="negative"):
        sf.Model(pdf="[2*p, 1 - 2*p][x]", over="x in 0..1", params="0 < p < 1")


@pytest.mark.parametrize(
    ("loglik", "params"),
    [
        ("(-x/mu - log(mu))/phi", "mu > 0, phi > 0"),
        ("(x*log(mu) - mu)/phi", "mu > 0, phi > 0"),
        ("-(x - mu)^2/(2*s^2)", "mu, s > 0"),
        ("x*log(p)", "0 < p < 1"),
        ("x*t - t^2/2 + t^4/100000", "t"),
    ],
)
def test_a_log_likelihood_that_contradicts_itself_is_refused(loglik, params):
    with pytest.raises(sf.DeclarationError, match="belongs to no law"):
        sf.Model(loglik=loglik, params=params).fisher()


def test_a_log_likelihood_without_a_value_is_withheld():
    with pytest.raises(sf.NoClosedFormError, match="at no point"):
        sf.Model(loglik="x*log(-t) - t", params="t > 0")


@pytest.mark.parametrize(("last", "known"), [("3", {}), ("K", {"K": 3})])
def test_the_index_of_a_sum_stays_in_it(last, known):
    pdf = f"Sum(exp(-(x - j*m)^2/2), (j, 1, {last}))/({last}*sqrt(2*pi))"
    mean = sf.Model(pdf=pdf, over="x", params="m").mean()
    assert mean.quick_check.ok
    assert mean.compile()(m=1.5, **known) == pytest.approx(3)


def test_a_free_symbol_is_told_from_a_bound_one():
    pdf = "t^x/x!^2/Sum(t^j/j!^2, (j, 0, oo))"
    mean = sf.Model(pdf=pdf, over="x in 0..oo", params="t > 0").expect("j*x", given="j")
    assert all(str(total.variables[0]) != "j" for total in mean.expr.atoms(sp.Sum))
    assert mean.compile()(t=1, j=3) == pytest.approx(3 * special.i1(2) / special.i0(2))


def test_a_count_in_the_order_of_a_bessel_function():
    root = "sqrt(1/s^2 + 2*mu/s)"
    pdf = f"sqrt(2*{root}/pi)*mu^y*exp(1/s)*besselk(y - 1/2, {root})/((s*{root})^y*y!)"
    model = sf.Model(pdf=pdf, over="y in 0..oo", params="mu > 0, s > 0")
    assert model.mean().compile()(mu=2, s=0.5) == pytest.approx(stats.invgauss.mean(0.5) * 4)


def test_arguments_of_another_kind_are_refused():
    with pytest.raises(sf.DeclarationError, match="with another"):
        families.laplace().kl(families.normal)
    with pytest.raises(sf.DeclarationError, match="only scalar symbols"):
        families.poisson().reparametrize({"mu": "exp(z.T*b)"}, "b in R(2)", given="z in R(2)")


def test_an_index_is_not_cut_to_where_the_support_has_room():
    trials = {"pdf": "binomial(40 - i, y)*p^y*(1 - p)^(40 - i - y)", "over": "y in 0..40-i"}
    with pytest.raises(sf.DeclarationError, match=r"only for i in 0\.\.40"):
        sf.Model(**trials, params="0 < p < 1", index="i in 0..100")
    advised = sf.Model(**trials, params="0 < p < 1", index="i in 0..40")
    assert_formula(advised.fisher(), 4 * 820, p=0.5)
