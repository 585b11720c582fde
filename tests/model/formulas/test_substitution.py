"""Values for the symbols of a formula, and expressions in formulas."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad

import symfisher as sf
from symfisher import families

TREND = {"mean": "a + b*x[i]", "cov": "v", "params": "a, b", "index": "i in 1..N"}


def test_the_limit_at_a_removable_singularity():
    information = sf.Model(cdf="(1 - exp(-r*x))^a", over="x > 0", params="a > 0, r > 0").fisher()
    assert information["a", "r"].subs(a=1).compile()(r=2) == pytest.approx((1 - np.pi**2 / 6) / 2)


def test_the_limit_through_named_parts():
    # Prescott and Walden's variance of the shape at Gumbel's law.
    assert float(families.gev().crlb("xi").subs(xi=0)) == pytest.approx(0.4767, abs=1e-4)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"c": 0.5}, "c > 1"),
        ({"c": 1}, "c > 1"),
        ({"scale": -1}, "scale > 0"),
        ({"shape": 2}, "not declared"),
        ({"c": "2*a"}, "not declared"),
        ({"c": [1, 2]}, "scalar"),
        ({"c": sp.oo}, "finite"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(sf.DeclarationError, match=message):
        families.lomax().mean().subs(**values)


def test_an_expression_inherits_the_conditions():
    mean = families.lomax().mean().subs(c="2*a", given="a > 0")
    assert_allclose(mean.compile()(a=[0.4, 1.5], scale=1), [np.nan, 0.5])


def test_values_are_put_in_at_once():
    swapped = families.weibull().fisher()["lam"].subs(k="lam", lam="k")
    assert swapped.compile()(k=2, lam=3) == pytest.approx(9 / 4)


def test_a_formula_as_a_value():
    information = families.poisson().fisher().subs(mu=families.lomax().mean())
    assert_allclose(information.compile()(c=[0.5, 3], scale=4), [np.nan, 0.5])


def test_a_large_size_is_held_to_its_conditions():
    bound = sf.Gaussian(mean="X*b", cov="1", params="b in R(k)", given="X in R(N, k)").crlb("b[7]")
    assert bound.subs(k=9).quick_check.ok
    with pytest.raises(sf.DeclarationError):
        bound.subs(k=6)


@pytest.mark.parametrize("cov", [[[2, 1], [1, 3]], np.array([[2.0, 1], [1, 3]]) / 3])
def test_a_matrix(cov):
    entropy = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)").entropy()
    assert float(entropy.subs(C=cov)) == pytest.approx(stats.multivariate_normal(cov=cov).entropy())
    with pytest.raises(sf.DeclarationError, match="C in PD"):
        entropy.subs(C=-np.array(cov))


@pytest.mark.parametrize("x", [[0, 1, 2, 5], np.linspace(0, 1, 300)])
def test_a_sequence_takes_listed_values(x):
    model = sf.Gaussian(**TREND, given="x[i], v > 0")
    for bound in (model.fix(x=x).crlb("b"), model.crlb("b").subs(x=x)):
        assert bound.compile()(v=2) == pytest.approx(2 / (len(x) * np.var(x)))


@pytest.mark.parametrize("count", [3, 40])
def test_listed_values_meet_the_conditions_of_every_observation(count):
    model = sf.Gaussian(**TREND | {"cov": "1 + b*x[i]"}, given="x[i] > 0")
    information = model.fix(x=[4] + [1] * (count - 1)).fisher()["a"].compile()
    assert_allclose(information(b=[-0.3, -0.2]), [np.nan, 5 + (count - 1) / 0.8])
    with pytest.raises(sf.DeclarationError, match="> 0"):
        model.fix(x=[-1] + [1] * (count - 1)).fisher()


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(sf.DeclarationError, match="needs 3 values"):
        sf.Gaussian(**TREND, given="x[i], v > 0").fix(x=[1, 2], N=3)


def test_any_expression():
    spread = sf.formula("z*sqrt(trace(B))", B=families.normal().crlb(n="n"), given="z > 0")
    assert spread.compile()(z=2, sigma=3, n=6) == pytest.approx(3)
    assert spread.verify().ok


def test_an_expression_matches_matrices_by_name():
    first = sf.Gaussian(mean="a + 3*b", cov="1", params="a, b").fisher()
    second = sf.Gaussian(mean="a - 2*b", cov="1", params="b, a").fisher()
    assert sf.formula("det(A + B) + B[0, 0]", A=first, B=second) == 25 + 4


def test_an_expression_in_symbols_alone():
    root = sf.formula("sqrt(a - 1)*logdet(A)", given="a, A in PD(d)")
    assert_allclose(root.compile()(a=[0, 5], A=np.diag([1, np.e])), [np.nan, 2])


def test_a_formula_as_a_target_brings_its_conditions():
    lomax = families.lomax()
    assert np.isnan(lomax.crlb(lomax.mean()).compile()(c=0.5, scale=1))


def test_listed_values_serve_samples_and_fits():
    x = np.arange(8.0)
    model = sf.Gaussian(**TREND, given="x[i], v > 0").fix(x=x, v=1)
    y = model.sample(at={"a": 1, "b": 2}, seed=0)
    assert model.fit(y).estimate["b"] == pytest.approx(np.polyfit(x, y, 1)[0])


def test_a_made_formula_brings_its_conditions_to_a_target_and_to_a_map():
    mean = families.lomax().mean()
    target = mean.subs(c="mu", scale="sigma", given="mu, sigma > 0")
    assert np.isnan(families.normal().crlb(target).compile()(mu=0.5, sigma=1))
    counts = families.poisson().reparametrize({"mu": mean**2}, "c > 0", given="scale > 0")
    assert np.isnan(counts.fisher().compile()(c=0.5, scale=1))


@pytest.mark.parametrize("scale", ["V", [[2, 1], [1, 2]]])
def test_the_short_form_stays_known_for_what_it_is(scale):
    given = "V in PD(d)" if scale == "V" else None
    information = families.wishart("d", 1).fisher().subs(sigma=scale, given=given)
    with pytest.raises(sf.DeclarationError, match="vech"):
        information.det()


def test_definiteness_is_tested_in_either_order():
    information = families.wishart("d", 1).segment("C", "D", given="D in PD(d)").fisher()
    pair = {"C": [[0, 1], [1, 0]], "D": [[2, 0], [0, 1]]}
    for first, second in ((pair, {"theta": 5}), ({"theta": 5}, pair)):
        with pytest.raises(sf.DeclarationError, match="needs"):
            information.subs(first).subs(second)


@pytest.mark.parametrize("form", ["trace", "logdet", "eigenvalues"])
def test_each_form_of_a_segment_takes_values(form):
    line = families.wishart("d", 1).segment("C", "D", given="D in PD(d)")
    found = line.fisher(form=form).subs(C=[[1, 0], [0, 2]], D=sf.identity(2)).subs(theta=1)
    assert float(found) == pytest.approx(1 / 4 + 4 / 9)


@pytest.mark.parametrize("values", [{"k": 2}, {"X": [[1, 0], [1, 1]]}, {"X": np.eye(2) / 3}])
def test_parts_keep_their_names(values):
    model = sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)")
    assert model.fisher().subs(values)["b"].shape == (2, 2)


def test_rows_keep_their_parameters():
    with pytest.raises(sf.DeclarationError, match="do not belong together"):
        families.weibull().fisher().subs(k=2) + families.normal().fisher()


def test_a_value_is_not_captured_by_a_bound_or_an_auxiliary_name():
    entry = families.skewnorm().fisher()["a"]
    assert entry.subs(a="z", given="z").compile()(z=1) == pytest.approx(entry.compile()(a=1))
    variance = sf.ExponentialFamily(cumulant="exp(s) + s^2", params="s").variance_function()
    assert variance.subs(m="s", given="s").compile()(s=1) == pytest.approx(3)


def test_the_index_takes_a_value():
    mean = sf.Gaussian(**TREND, given="x[i], v > 0").mean().subs(i=2)
    assert mean.compile()(a=1, b=2, x=[5, 7, 9]) == pytest.approx(15)


def test_a_quotient_takes_its_limit_where_a_divisor_vanishes():
    assert sf.formula("sin(a)/a", given="a").subs(a=0) == 1
    tone = sf.Gaussian(mean="A*cos(w*i)", cov="1", params="A", given="w", index="i in 1..N")
    assert tone.fisher().subs(w=0).compile()(N=7) == pytest.approx(7)
    with pytest.raises(sf.DeclarationError, match="no finite limit"):
        sf.formula("cos(a)/a", given="a").subs(a=0)


def test_listed_counts_must_be_whole():
    model = sf.Model(pdf="(1 - p)^y*p", over="y in 0..oo", params="0 < p < 1", index="i in 1..N")
    assert model.score().subs(y=[1, 2], p=0.5) == -2
    with pytest.raises(sf.DeclarationError, match="floor"):
        model.score().subs(y=[1, 2.5])


def test_an_estimator_uses_the_listed_values():
    mle = sf.Gaussian(**TREND, given="x[i], v > 0").fix(x=[0, 1, 2], v=1).mle("b")
    assert mle.compile()(y=[1, 3, 7]) == pytest.approx(3)


def test_joined_experiments_do_not_share_listed_values():
    model = sf.Gaussian(**TREND, given="x[i], v > 0")
    with pytest.raises(sf.DeclarationError, match="its own name"):
        sf.joint(model.fix(x=[1, 2, 3]), model.fix(x=[10, 20, 30]))


def test_a_decimal_shape_gives_the_same_information_by_every_route():
    k, p = 1.7746, 2.0
    pdf = "k/p*(1 + x/p)^(-k - 1)"
    free = sf.Model(pdf=pdf, over="x > 0", params="k > 0, p > 0").censored(lower=1)
    typed = sf.Model(pdf=pdf.replace("k", str(k)), over="x > 0", params="p > 0").censored(lower=1)

    def squared_score(x):
        return ((k + 1) * x / (p * (p + x)) - 1 / p) ** 2 * k / p * (1 + x / p) ** (-k - 1)

    survival = (1 + 1 / p) ** -k
    expected = quad(squared_score, 1, np.inf)[0] + (k * survival / (p * (p + 1))) ** 2 / (
        1 - survival
    )
    for found in (free.fisher().subs(k=k)["p"], free.fix(k=k).fisher(), typed.fisher()):
        assert found.compile()(p=p) == pytest.approx(expected)


def test_an_integral_is_left_alone_when_a_sequence_is_written_out():
    pdf = "(g*exp(x*z[i]/r) + 1)*z[i]*exp(-x*z[i]/r - g*(exp(x*z[i]/r) - 1))/r"
    model = sf.Model(
        pdf=pdf, over="x > 0", params="g > 0, r > 0", given="z[i] > 0", index="i in 1..N"
    )
    information = model.fisher()
    listed = information.subs(g=0.5, z=[1, 2])
    assert not listed.is_closed_form
    assert listed.compile()(r=2) == pytest.approx(information.compile()(g=0.5, r=2, z=[1, 2]))
