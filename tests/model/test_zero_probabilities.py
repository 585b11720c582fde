"""Entropies and divergences where a parameter, or an outcome, makes a probability 0."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import stats

import symfisher as sf
from symfisher import families

LOG_2 = np.log(2)


@pytest.mark.parametrize(
    ("family", "point", "expected"),
    [
        (families.bernoulli, {"p": 1, "p_2": 0.25}, 2 * LOG_2),
        (families.bernoulli, {"p": 1, "p_2": 1}, 0),
        (families.bernoulli, {"p": 0.5, "p_2": 0}, np.nan),
        (families.binomial, {"p": 0, "p_2": 0.5, "n": 5}, 5 * LOG_2),
        (families.poisson, {"mu": 0, "mu_2": 1.5}, 1.5),
        (families.geometric, {"p": 1, "p_2": 0.5}, LOG_2),
        (families.geometric, {"p": 0, "p_2": 0}, np.nan),
    ],
)
def test_divergence_at_an_end(family, point, expected):
    divergence = pickle.loads(pickle.dumps(family().kl()))
    for backend in ("numpy", "mpmath"):
        np.testing.assert_allclose(float(divergence.compile(backend)(**point)), expected)


def test_only_entropy_and_divergence_reach_the_ends_that_are_laws():
    model = families.geometric()
    entropy = model.entropy()
    assert list(map(str, entropy.conditions)) == ["p > 0", "p <= 1"]
    assert entropy.expr.free_symbols == {model.symbol("p")}
    assert entropy.compile()(p=1) == 0
    assert np.isnan(model.mean().compile()(p=1))


def test_no_end_is_closed_where_two_together_give_no_law():
    model = sf.Model(pdf="a^x*b^(1 - x)/(a + b)", over="x in 0..1", params="a > 0, b > 0")
    assert list(map(str, model.entropy().conditions)) == ["a >= 0", "b > 0"]


def test_ends_that_depend_on_another_parameter():
    pdf = "Piecewise((a, Eq(x, 0)), (b, Eq(x, 1)), (1 - a - b, True))"
    model = sf.Model(pdf=pdf, over="x in 0..2", params="a > 0, b > 0, a + b < 1")
    found = model.kl().compile()(a=0.25, b=0.75, a_2=0.5, b_2=0.25)
    assert found == pytest.approx(stats.entropy([0.25, 0.75, 0], [0.5, 0.25, 0.25]))


def test_totals_over_exposures():
    pdf = "(mu*z[i])^x*exp(-mu*z[i])/x!"
    model = sf.Model(
        pdf=pdf, over="x in 0..oo", params="mu > 0", given="z[i] > 0", index="i in 1..N"
    )
    assert model.kl().compile()(mu=0, mu_2=0.5, z=[3, 2]) == pytest.approx(2.5)
    found = model.entropy().compile()(mu=[0, 1], z=[3, 2])
    np.testing.assert_allclose(found, [0, sum(stats.poisson(z).entropy() for z in (3, 2))])


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize("size", ["K", 3])
def test_zeros_in_a_simplex(size, backend):
    divergence = families.multinomial(4, size).kl().compile(backend)
    assert divergence(p=[1, 0, 0], p_2=[0.5, 0.25, 0.25]) == pytest.approx(4 * LOG_2)
    assert divergence(p=[0.5, 0.5, 0], p_2=[0.5, 0.5, 0]) == 0
    assert not np.isfinite(float(divergence(p=[0.5, 0.5, 0], p_2=[1, 0, 0])))
    model = families.categorical(size)
    assert model.entropy().compile(backend)(p=[0.5, 0, 0.5]) == pytest.approx(LOG_2)
    assert np.isnan(float(model.crlb("p[0]").compile(backend)(p=[0.5, 0, 0.5])))


def test_scalar_parameter_of_a_categorical_law():
    model = families.categorical(3).reparametrize(
        {"p": "[t^2, 2*t*(1 - t), (1 - t)^2]"}, params="0 < t < 1"
    )
    assert model.kl().compile()(t=0, t_2=0.5) == pytest.approx(2 * LOG_2)


@pytest.mark.parametrize(
    ("pdf", "over", "masses"),
    [
        ("x*(1 - t)^2*t^(x - 1)", "x in 0..oo", [x / 2 ** (x + 1) for x in range(80)]),
        ("x*(1 + t*x)/(6 + 14*t)", "x in 0..3", [0, 1.5 / 13, 4 / 13, 7.5 / 13]),
    ],
)
def test_outcome_that_never_occurs(pdf, over, masses):
    entropy = sf.Model(pdf=pdf, over=over, params="0 < t < 1").entropy()
    assert entropy.quick_check.ok
    assert entropy.compile()(t=0.5) == pytest.approx(stats.entropy(masses))


def test_candidate_needs_no_value_at_the_ends_and_runs_at_the_users_precision():
    seen = set()

    def candidate(mu, mu_2):
        seen.add(mpmath.mp.dps)
        return mu * np.log(mu / mu_2) - mu + mu_2

    with mpmath.workdps(40):
        assert families.poisson().kl().check(candidate)
    assert seen == {40}


def test_entropy_with_zeta_exports():
    scope = {}
    exec(families.zipf().entropy().code("python", "f"), scope)
    expected = stats.entropy(stats.zipf(6).pmf(np.arange(1, 2000)))
    assert scope["f"](a=6) == pytest.approx(expected)


def test_a_series_for_each_row_with_a_logistic_factor():
    pdf = "exp(v + z[i])^2*(x + exp(v + z[i]) + 2)/(exp(v + z[i]) + 1)^(x + 3)"
    model = sf.Model(pdf=pdf, over="x in 0..oo", params="v", given="z[i]", index="i in 1..N")
    x, z = np.arange(400)[:, None], np.array([0.8, -0.4])
    p, q = (t**2 * (x + t + 2) / (t + 1) ** (x + 3) for t in (np.exp(z - 0.3), np.exp(z + 0.1)))
    assert model.kl().compile()(v=-0.3, v_2=0.1, z=z) == pytest.approx((p * np.log(p / q)).sum())
