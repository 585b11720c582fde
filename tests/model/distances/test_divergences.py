"""Divergences between two families, and Rényi's, against SciPy's densities and quadrature."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

import symfisher as sf

F = sf.families
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
X, B, B_2 = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([0.2, -0.3]), np.array([0.1, 0.4])
C, C_2 = np.array([[2.0, 0.6], [0.6, 1]]), np.array([[3.0, -0.4], [-0.4, 1.5]])


def true_value(first, second, order):
    """The divergence between two of SciPy's laws, over the part of the line where both lie."""
    (a, b), (c, d) = first.support(), second.support()
    lower, upper, is_count = max(a, c), min(b, d), hasattr(first, "pmf")

    def term(x):
        f, g = (law.logpmf(x) if is_count else law.logpdf(x) for law in (first, second))
        return np.exp(f) * (f - g) if order == 1 else np.exp(order * f + (1 - order) * g)

    if is_count:
        total = term(np.arange(lower, min(upper, 200) + 1)).sum()
    else:
        cuts = np.clip([-60, -1, 0, 1, 2, 3, 200], lower, upper)
        total = sum(integrate.quad(term, *ends)[0] for ends in pairwise(cuts))
    return total if order == 1 else np.log(total) / (order - 1)


def value(formula, **at):
    assert formula.quick_check.ok
    return formula.compile()(**at)


def uniform():
    return sf.Model(pdf="1/t", over="0 < x < t", params="t > 0")


def free_gaussian():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


def of_normal_vectors(gap, first, second, order):
    """Along the common axes of the two covariances, the entries are independent."""
    root = np.linalg.inv(np.linalg.cholesky(second))
    variances, axes = np.linalg.eigh(root @ first @ root.T)
    pairs = zip(axes.T @ root @ gap, variances, strict=True)
    return sum(true_value(stats.norm(m, v**0.5), stats.norm(), order) for m, v in pairs)


TWO_FAMILIES = {
    "Weibull, gamma": (
        (F.weibull, F.gamma, {"k": 2, "lam": 1.5, "a": 3, "scale": 0.8}),
        (stats.weibull_min(2, scale=1.5), stats.gamma(3, scale=0.8)),
    ),
    "names in common": (
        (F.laplace, F.logistic, {"loc": 1, "scale": 0.5, "loc_2": 0, "scale_2": 2}),
        (stats.laplace(1, 0.5), stats.logistic(0, 2)),
    ),
    "a narrower support": (
        (uniform, F.exponential, {"t": 2, "lam": 0.5}),
        (stats.uniform(0, 2), stats.expon(scale=2)),
    ),
    "counts": (
        (F.binomial, F.poisson, {"n": 6, "p": 0.3, "mu": 2}),
        (stats.binom(6, 0.3), stats.poisson(2)),
    ),
}


@pytest.mark.parametrize("order", [1, 0.5, 1.5])
@pytest.mark.parametrize("name", TWO_FAMILIES)
def test_two_families(name, order):
    (first, second, at), laws = TWO_FAMILIES[name]
    formula = first().kl(second()) if order == 1 else first().renyi(order, second())
    assert value(formula, **at) == pytest.approx(true_value(*laws, order), rel=1e-7)


ONE_FAMILY = {
    "gamma": (F.gamma, lambda a, scale: stats.gamma(a, scale=scale), (2, 1), (3, 1.2)),
    "beta": (F.beta, stats.beta, (3, 4), (2, 5)),
    "binomial": (lambda: F.binomial().fix(n=5), lambda p: stats.binom(5, p), (0.3,), (0.6,)),
    "Laplace": (F.laplace, stats.laplace, (1, 1), (0, 1)),
    "lognormal": (F.lognormal, lambda m, s: stats.lognorm(s, 0, np.exp(m)), (0, 0.5), (0.3, 0.6)),
    "inverse Gaussian": (
        F.inverse_gaussian,
        lambda mu, lam: stats.invgauss(mu / lam, scale=lam),
        (1, 3),
        (1.5, 2),
    ),
    "inverse gamma": (F.inverse_gamma, lambda a, b: stats.invgamma(a, 0, b), (6, 2), (5, 2.5)),
}


@pytest.mark.parametrize("name", ONE_FAMILY)
def test_an_order_by_name_is_closed_and_has_its_limit(name):
    family, law, own, other = ONE_FAMILY[name]
    formula, names = family().renyi("r"), [param.name for param in family().params]
    at = dict(zip([*names, *(f"{name}_2" for name in names)], (*own, *other), strict=True))
    wanted = [true_value(law(*own), law(*other), order) for order in (0.5, 1, 1.7)]
    assert formula.is_closed_form
    assert value(formula, r=np.array([0.5, 1, 1.7]), **at) == pytest.approx(wanted, rel=1e-7)


def test_an_integral_has_its_limit_too_and_is_zero_between_equal_laws():
    found = F.weibull().renyi("r").compile()
    laws, orders = (stats.weibull_min(2), stats.weibull_min(1)), np.array([0.5, 1, 2])
    wanted = [true_value(*laws, order) for order in orders]
    assert found(k=2, lam=1, k_2=1, lam_2=1, r=orders) == pytest.approx(wanted)
    assert found(k=2, lam=1, k_2=2, lam_2=1, r=0.5) == 0


@pytest.mark.parametrize(
    ("model", "at", "last_order"),
    [
        (F.normal, {"mu": 0, "mu_2": 1, "sigma": 2, "sigma_2": 1}, 4 / 3),
        (F.lognormal, {"mu": 0, "mu_2": 1, "sigma": 2, "sigma_2": 1}, 4 / 3),
        (F.inverse_gaussian, {"mu": 2, "mu_2": 1, "lam": 1, "lam_2": 1}, 4 / 3),
        (lambda: sf.ExponentialFamily(variance="m^3", params="m > 0"), {"m": 2, "m_2": 1}, 4 / 3),
        (lambda: F.dirichlet("K"), {"a": [1, 2], "a_2": [3, 1]}, 3 / 2),
        (lambda: F.gaussian_covariance("d"), {"Sigma": 4 * C, "Sigma_2": C}, 4 / 3),
    ],
)
def test_the_conditions_end_where_the_divergence_becomes_infinite(model, at, last_order):
    within, beyond = value(model().renyi("r"), r=last_order + np.array([-1e-3, 1e-3]), **at)
    assert within > 0
    assert np.isnan(beyond)


def test_below_the_order_one_the_supports_need_only_meet():
    wanted = true_value(stats.norm(1, 2), stats.expon(scale=2), 0.3)
    formula = F.normal().renyi("r", F.exponential())
    found = value(formula, mu=1, sigma=2, lam=0.5, r=np.array([0.3, 1.2]))
    assert found == pytest.approx([wanted, np.nan], nan_ok=True)
    assert value(uniform().renyi(0.5), t=2, t_2=np.array([1, 4])) == pytest.approx([np.log(2)] * 2)
    shifted = sf.Model(pdf="1", over="a < x < a + 1", params="a").renyi(0.5)
    found = value(shifted, a=0, a_2=np.array([-0.5, 0.25, 3]))
    assert found == pytest.approx([np.log(4), np.log(16 / 9), np.nan], nan_ok=True)


def test_an_order_by_name_stays_below_one_if_the_second_tail_is_too_light():
    wanted = true_value(stats.cauchy(), stats.moyal(), 0.5)
    at = {"loc": 0, "scale": 1, "loc_2": 0, "scale_2": 1, "r": np.array([0.5, 2])}
    found = value(F.cauchy().renyi("r", F.moyal()), **at)
    assert found == pytest.approx([wanted, np.nan], nan_ok=True)


def test_cases_stay_inside_an_integral():
    at = {"mu": 0, "sigma1": 1, "sigma2": 1, "mu_2": 1, "sigma1_2": 2, "sigma2_2": 2}
    wanted = true_value(stats.norm(), stats.norm(1, 2), 2)
    assert value(F.split_normal().renyi(2), **at) == pytest.approx(wanted)


def test_point_masses_and_censoring():
    pdf = "Piecewise((p, x == 0), ((1 - p)*exp(-x), True))"
    inflated = sf.Model(pdf=pdf, over="x >= 0", params="0 < p < 1")
    assert value(F.exponential().kl(inflated), lam=1, p=0.2) == pytest.approx(-np.log(0.8))
    assert value(inflated.renyi(0.5, F.exponential()), lam=1, p=0.2) == pytest.approx(-np.log(0.8))
    first, second = (model.censored(upper="c") for model in (F.exponential(), F.weibull()))
    seen = integrate.quad(lambda x: np.exp(-x) * (x * x - x - np.log(2 * x)), 0, 2)[0]
    found = value(first.kl(second), lam=1, k=2, lam_2=1, c=2)
    assert found == pytest.approx(seen + 2 * np.exp(-2))


def test_a_cumulant_needs_no_density():
    counts = sf.ExponentialFamily(cumulant="exp(s)", params="s").by_mean()
    wanted = true_value(stats.poisson(2), stats.poisson(3), 1.5)
    assert value(counts.renyi(1.5), m=2, m_2=3) == pytest.approx(wanted)
    curved = sf.Model(loglik="-(x - a)^2/(2*v) - log(v)/2", over="x", params="a, v > 0")
    curved = curved.reparametrize({"v": "a^2"}, "a > 0")
    wanted = true_value(stats.norm(1, 1), stats.norm(2, 2), 0.3)
    assert value(curved.renyi("v"), a=1, a_2=2, v=0.3) == pytest.approx(wanted)


@pytest.mark.parametrize("order", [1, 0.5, 1.3])
def test_gaussian_vectors(order):
    found = value(free_gaussian().renyi("r"), mu=B, C=C, mu_2=B_2, C_2=C_2, r=order)
    assert found == pytest.approx(of_normal_vectors(B - B_2, C, C_2, order))
    white = sf.Gaussian(mean="0", cov="v*identity(k)", params="v > 0")
    found = value(free_gaussian().renyi(order, white), mu=B, C=C, v=2)
    assert found == pytest.approx(of_normal_vectors(B, C, 2 * np.eye(2), order))


def test_a_vector_of_one_entry_and_arrays_of_numbers():
    one = sf.Gaussian(mean="[a]", cov="[[v]]", params="a, v > 0")
    wanted = true_value(stats.norm(1, 2), stats.norm(0, 3), 0.5)
    assert value(one.renyi(0.5), a=1, v=4, a_2=0, v_2=9) == pytest.approx(wanted)
    assert value(F.normal().renyi(0.5, one), mu=1, sigma=2, a=0, v=9) == pytest.approx(wanted)
    first, second = (sf.Gaussian(mean="m", cov=cov, params="m in R(2)") for cov in (C, C_2))
    wanted = of_normal_vectors(B - B_2, C, C_2, 1)
    assert value(first.kl(second), m=B, m_2=B_2) == pytest.approx(wanted)


def test_a_simplex():
    p, q = np.array([0.2, 0.3, 0.5]), np.array([0.6, 0.3, 0.1])
    found = value(F.multinomial("n", "K").renyi("r"), p=p, p_2=q, n=4, r=3)
    assert found == pytest.approx(4 * np.log(np.sum(p**3 / q**2)) / 2)


def test_the_rows_of_regressions_add():
    counts = F.poisson().regression({"mu": "exp(X*b)"}, **DESIGN)
    pairs = zip(np.exp(X @ B), np.exp(X @ B_2), strict=True)
    wanted = sum(true_value(stats.poisson(a), stats.poisson(b), 2) for a, b in pairs)
    assert value(counts.renyi("mu"), X=X, b=B, b_2=B_2, mu=2) == pytest.approx(wanted)
    wanted = special.kl_div(np.exp(X @ B), np.exp(0.3)).sum()
    smaller = counts.fix(X=np.ones((3, 1)))
    assert value(counts.fix(X=X).kl(smaller), b=B, b_2=[0.3]) == pytest.approx(wanted)


def test_each_model_has_its_own_sequence():
    line = sf.Gaussian(mean="a*z[i]", cov="1", params="a", given="z[i]", index="i in 1..N")
    found = value(line.renyi(3, line), a=1, a_2=2, z=[1, 2], z_2=[1, 3])
    assert found == pytest.approx(3 * (1 + 16) / 2)


def test_joined_experiments_add():
    joined = sf.joint(F.poisson(), F.exponential(), n=["n", 3])
    counts = true_value(stats.poisson(2), stats.poisson(3), 1)
    times = true_value(stats.expon(), stats.expon(scale=0.5), 1)
    found = value(joined.kl(), mu=2, mu_2=3, lam=1, lam_2=2, n=5)
    assert found == pytest.approx(5 * counts + 3 * times)
    other = sf.joint(F.poisson(), F.gamma(), n=["n", 3])
    counts = true_value(stats.poisson(2), stats.poisson(3), 0.5)
    times = true_value(stats.expon(), stats.gamma(2), 0.5)
    found = value(joined.renyi("r", other), mu=2, mu_2=3, lam=1, a=2, scale=1, n=5, r=0.5)
    assert found == pytest.approx(5 * counts + 3 * times)


def process(intensity):
    return sf.PoissonProcess(intensity=intensity, index="0 < t < 2", params="A > 0")


def test_processes_and_series():
    wanted = integrate.quad(lambda t: (3 * t - 2) ** 2 / 2, 0, 2)[0]
    assert value(process("A*t").renyi(2, process("A")), A=3, A_2=2) == pytest.approx(wanted)
    pulse = process("Piecewise((A, t < 1), (0, True))")
    assert value(pulse.kl(process("A")), A=3, A_2=2) == pytest.approx(special.kl_div(3, 2) + 2)
    series = sf.Stationary(spectrum="1/abs(1 - phi*exp(I*w))^2", params="-1 < phi < 1")

    def in_a_stretch(n):
        own = 0.5 ** abs(np.subtract.outer(range(n), range(n))) / 0.75
        return np.linalg.slogdet((own + np.eye(n)) / 2)[1] - np.linalg.slogdet(own)[1] / 2

    found = value(series.renyi(0.5, sf.Stationary(spectrum="v", params="v > 0")), phi=0.5, v=1)
    assert found == pytest.approx(in_a_stretch(41) - in_a_stretch(40))


def test_text_is_still_the_suffix():
    assert F.poisson().kl("_0") == F.poisson().kl(suffix="_0")
    assert "sigma0" in str(F.normal().kl(F.normal(), suffix="0"))


def squared():
    return sf.Model(pdf="(x - a)^2*exp(-(x - a)^2/2)/sqrt(2*pi)", over="x", params="a")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: F.normal().kl(F.gamma()), "infinite.*only from 0"),
        (lambda: F.cauchy().kl(F.normal()), "infinite"),
        (lambda: F.laplace().renyi(2, F.normal()), "infinite"),
        (lambda: F.normal().renyi(2, squared()), "infinite"),
        (lambda: process("A").renyi(2, process("A*Heaviside(1 - t)")), "infinite"),
        (lambda: F.beta().renyi(0.5, sf.Model(pdf="1", over="2 < x < 3")), "do not meet"),
        (lambda: F.poisson().renyi(0.5, F.normal()), "count in one model"),
        (lambda: F.normal().kl(sf.ExponentialFamily(cumulant="s^2", params="s")), "whole density"),
        (lambda: F.normal().kl(process("A")), "do not observe the same"),
        (lambda: F.dirichlet("K").kl(free_gaussian()), "one kind of kernel"),
        (lambda: F.normal().renyi(0), "positive"),
        (lambda: F.normal().renyi("mu"), "belongs to the model"),
        (lambda: F.normal().kl(suffix="-"), "end of a name"),
    ],
)
def test_refusals_name_their_cause(call, cause):
    with pytest.raises((sf.DeclarationError, sf.NoClosedFormError), match=cause):
        call()


def test_groups_are_compared_at_the_same_cuts():
    first, second = (x.grouped(["c"], given="c > 0") for x in (F.exponential(), F.weibull()))
    chances = ([-np.expm1(-x), np.exp(-x)] for x in (2, 4))
    found = first.kl(second).compile()(lam=1, c=2, k=2, lam_2=1)
    assert found == pytest.approx(stats.entropy(*chances))
    for method in (first.kl, first.sandwich):
        with pytest.raises(sf.DeclarationError, match="different cuts"):
            method(F.exponential().grouped([3]))


def test_the_order_one_put_into_a_divergence_of_vectors():
    renyi = sf.Gaussian(mean="m", cov="C", params="m in R(d), C in PD(d)").renyi("r")
    ratio, gap = np.linalg.solve(C_2, C), B - B_2
    want = (
        np.trace(ratio) - 2 - np.log(np.linalg.det(ratio)) + gap @ np.linalg.solve(C_2, gap)
    ) / 2
    values = {"m": B, "m_2": B_2, "C": C, "C_2": C_2}
    assert renyi.subs(r=1).compile()(**values) == pytest.approx(want)
    written = {name: x.tolist() for name, x in values.items()}
    assert renyi.subs(r=1, **written).compile()() == pytest.approx(want)
