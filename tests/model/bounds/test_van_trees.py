"""Van Trees' bound, against quadrature and the posterior of linear Gaussian models."""

import numpy as np
import pytest
from scipy import special, stats
from support import assert_close, assert_reads, stated

import symfisher as sf

F = sf.families
X = np.array([[1.0, 0], [1, 1], [1, 3]])
P = np.array([[2.0, 1], [1, 3]])
ROWS = {"given": "z[i]", "index": "i in 0..N-1"}


def at(formula, **point):
    assert formula.quick_check.ok
    assert formula.latex()
    assert formula.steps.latex()
    return formula.compile()(**point)


def normal(name, variance="t"):
    return sf.Gaussian(mean="m", cov=variance, over=name, given=f"m, {variance} > 0")


def inverse_gamma(name):
    pdf = f"s^r*{name}^(-r - 1)*exp(-s/{name})/gamma(r)"
    return sf.Model(pdf=pdf, over=f"{name} > 0", given="r > 0, s > 0")


def information_in(law):
    return law.expect(
        lambda x: ((law.logpdf(x * 1.00001) - law.logpdf(x * 0.99999)) / x / 2e-5) ** 2
    )


def linear():
    return sf.Gaussian(mean="X*b", cov="v", params="b in R(k)", given="X in R(N, k), v > 0")


def test_a_family_as_the_prior():
    bound, law = F.bernoulli().crlb("p^2", n="n", prior={"p": F.beta()}), stats.beta(4, 5)
    assert stated(bound) == {"a > 2", "b > 2", "n >= 1"}
    total = 7 * law.expect(lambda p: 1 / p / (1 - p)) + information_in(law)
    assert_close(at(bound, a=4, b=5, n=7), (2 * law.mean()) ** 2 / total, 1e-7)
    assert bound.subs(a=3, b=3).verify().ok
    assert "Van Trees" in sf.report(bound)


def test_the_prior_of_least_information_on_an_interval():
    prior = sf.Model(pdf="cos(pi*mu/(2*w))^2/w", over="-w < mu < w", given="w > 0")
    bound = F.normal().fix("sigma").crlb(n=4, prior=prior)
    assert_close(at(bound, sigma=2, w=3), 1 / (1 + np.pi**2 / 9))


def test_names_that_clash_and_names_that_are_shared():
    model = F.normal().fix("sigma")
    assert_close(at(model.crlb(prior={"mu": F.normal()}), sigma=1, sigma_2=2), 4 / 5)
    shared = sf.Gaussian(mean="0", cov="sigma^2/k", over="mu", given="sigma > 0, k > 0")
    assert_reads(model.crlb(n="n", prior=shared), "sigma**2/(k + n)")


@pytest.mark.parametrize("together", [list, lambda priors: sf.joint(*priors)])
def test_independent_priors_in_any_order(together):
    prior, law = together([inverse_gamma("sigma"), normal("mu")]), stats.invgamma(4, scale=2)
    bound = F.normal().crlb(["mu/sigma", "sigma"], n=3, prior=prior)
    square = law.expect(lambda s: s**-2)
    total = np.diag([3 * square + 1 / 5, 6 * square + information_in(law)])
    outer = np.array([[law.expect(lambda s: 1 / s), -1.5 * square], [0, 1]])
    assert_close(at(bound, m=1.5, t=5, r=4, s=2), outer @ np.linalg.inv(total) @ outer.T, 1e-7)


def test_a_joint_prior():
    model = sf.Gaussian(mean="[a, b, a + b]", cov="1", params="a, b")
    want = np.linalg.inv(np.array([[2, 1], [1, 2]]) + np.linalg.inv(P))
    pdf = "exp(-(3*a^2 - 2*a*b + 2*b^2)/10)"
    assert_close(at(model.crlb(prior=sf.Model(pdf=pdf, over="b, a", normalize=True))), want)
    vector = sf.Gaussian(mean="[0, 0]", cov=[[3, 1], [1, 2]])
    assert_close(at(model.crlb(prior={"b, a": vector})), want)


def test_a_prior_whose_ends_are_symbols():
    pdf = "30*(mu - l)^2*(u - mu)^2/(u - l)^5"
    bound = F.poisson().crlb(prior=sf.Model(pdf=pdf, over="l < mu < u", given="l, u > l"))
    assert "l >= 0" in stated(bound)
    assert_close(at(bound, l=1, u=3), 1 / (stats.beta(3, 3, 1, 2).expect(lambda x: 1 / x) + 10))


def test_a_mean_inside_a_sum_over_the_index():
    pdf, z = "exp(a*z[i]*x)/(1 + exp(a*z[i]))", np.array([0.5, 1, -2])
    bound = sf.Model(pdf=pdf, over="x in 0..1", params="a", **ROWS).crlb(prior=normal("a"))
    mean = stats.norm(1, 2).expect(lambda a: z**2 @ (special.expit(a * z) * special.expit(-a * z)))
    assert_close(at(bound, z=z, m=1, t=4), 1 / (mean + 1 / 4), 1e-8)


def test_a_tone_with_a_random_amplitude():
    tone = {"mean": "A*exp(I*(w*i + f))", "params": "A > 0, w, f", "index": "i in 0..N-1"}
    priors = [normal("w"), normal("f", "u"), inverse_gamma("A")]
    bound = sf.Gaussian(cov="1", complex=True, **tone).crlb("w", prior=priors)
    slopes = np.array([np.arange(5), np.ones(5)])
    total = 2 * stats.invgamma(4, scale=2).moment(2) * slopes @ slopes.T + np.diag([1 / 2, 1 / 3])
    assert_close(at(bound, N=5, t=2, u=3, r=4, s=2), np.linalg.inv(total)[0, 0])


def test_a_linear_model_attains_it():
    posterior = P - P @ X.T @ np.linalg.inv(X @ P @ X.T + 2 * np.eye(3)) @ X @ P
    prior = sf.Gaussian(mean="m", cov="P", over="b", given="m in R(d), P in PD(d)")
    assert_close(at(linear().crlb(prior=prior), X=X, v=2, P=P), posterior)
    contrast = linear().crlb("c.T*b", given="c in R(k)", prior=prior)
    assert_close(at(contrast, X=X, v=2, P=P, c=[0, 1]), posterior[1, 1])
    numbers = sf.Gaussian(mean="0", cov=P, over="b")
    assert_close(at(linear().crlb(prior=numbers), X=X, v=2), posterior)
    assert_close(at(linear().fix(X=X).crlb(prior=numbers), v=2), posterior)


def test_a_regression_with_a_prior_on_its_scale():
    model = F.normal().regression({"mu": "X*b"}, params="b in R(k)", given="X in R(N, k)")
    priors = [inverse_gamma("sigma"), sf.Gaussian(mean="0", cov="P", over="b", given="P in PD(k)")]
    total = stats.invgamma(4, scale=2).expect(lambda s: s**-2) * X.T @ X + np.linalg.inv(P)
    assert_close(at(model.crlb("b", prior=priors), X=X, P=P, r=4, s=2), np.linalg.inv(total), 1e-8)


def test_the_remedy_for_a_singular_information():
    model = sf.Gaussian(mean="a + b", cov="1", params="a, b")
    with pytest.raises(sf.SingularInformationError, match=r"crlb\(prior=\.\.\.\)"):
        model.crlb()
    assert_close(at(model.crlb("a", prior=[normal("a"), normal("b")]), t=1), 2 / 3)


@pytest.mark.parametrize(
    ("pdf", "over", "error", "cause"),
    [
        ("1", "0 < p < 1", sf.NotRegularError, "does not vanish"),
        ("3*p^2", "0 < p < 1", sf.NotRegularError, "does not vanish at the end p = 1"),
        ("1/sqrt(p)", "0 < p < 1", sf.NotRegularError, "does not vanish"),
        ("p*(1 - p)", "0 < p < 1", sf.NotRegularError, "infinite information"),
        ("p^2*(1 - p)^2*(2 + sign(p - 1/2))", "0 < p < 1", sf.NotRegularError, "jumps"),
        ("p", "p in 1..3", sf.NotRegularError, "single values"),
        ("p^2*(2 - p)^2", "0 < p < 2", sf.DeclarationError, "outside the parameter space"),
        ("exp(-p^2)", "p", sf.DeclarationError, "outside the parameter space"),
        ("q^2*(1 - q)^2", "0 < q < 1", sf.DeclarationError, "is over q"),
    ],
)
def test_bad_priors(pdf, over, error, cause):
    prior = sf.Model(pdf=pdf, over=over, normalize=True)
    with pytest.raises(error, match=cause):
        F.bernoulli().crlb(prior=prior)


def test_what_a_prior_does_not_go_with():
    model, prior = F.normal().fix("sigma"), normal("mu")
    vector = sf.Gaussian(mean="0", cov="identity(k)", over="b")
    counts = F.poisson().regression({"mu": "exp(X*b)"}, params="b in R(k)", given="X in R(N, k)")
    dependent = sf.Gaussian(mean="0", cov="sigma^2", over="mu", given="sigma > 0")
    for ask, cause in [
        (lambda: model.crlb(prior="exp(-mu^2)"), "takes a model"),
        (lambda: model.crlb(prior=prior, bias="1"), "no bias="),
        (lambda: model.crlb(prior=prior, constraints="mu = 0"), "reparametrize"),
        (lambda: model.crlb("mu + sign(mu)", prior=prior), "may jump"),
        (lambda: model.crlb("exp(mu^4)", prior=prior), "is infinite"),
        (lambda: F.normal().crlb(prior=prior), "list of independent priors"),
        (lambda: F.normal().crlb(prior=[dependent, inverse_gamma("sigma")]), "one prior with all"),
        (lambda: linear().crlb("b.T*b", prior=vector), "must be linear"),
        (lambda: counts.crlb(prior=vector), "in scalars"),
    ]:
        with pytest.raises(sf.SymfisherError, match=cause):
            ask()


@pytest.mark.parametrize(
    "mean",
    ["m + 10*sign(m)", "Piecewise((m + 10, m > 0), (m, True))", "m + m/abs(m)", "[m, atan(1/m)]"],
)
def test_a_model_that_jumps_under_the_prior(mean):
    with pytest.raises(sf.NotRegularError, match="model may jump at m = 0"):
        sf.Gaussian(mean=mean, cov="1", params="m").crlb(prior={"m": F.normal()})


def test_an_angle_that_wraps_round():
    prior = {"m": F.normal()}
    with pytest.raises(sf.NotRegularError, match="target may jump"):
        sf.Gaussian(mean="m", cov="1", params="m").crlb("atan(tan(m))", prior=prior)
    for mean in ("atan(tan(m))", "atan2(sin(m), cos(m))", "1/cos(m)"):
        model = sf.Gaussian(mean=mean, cov="1", params="m")
        with pytest.raises(sf.NotRegularError, match="model may jump"):
            model.crlb(prior=prior)
        with pytest.raises(sf.NoClosedFormError, match="may jump"):
            model.distance()


def test_a_corner_or_a_jump_outside_the_prior_does_no_harm():
    corner = sf.Gaussian(mean="Piecewise((2*m, m > 0), (m, True))", cov="1", params="m")
    assert_reads(corner.crlb(prior=sf.Gaussian(mean="0", cov="1", over="m")), "2/7")
    jump = sf.Gaussian(mean="m + sign(m)", cov="1", params="m")
    assert_reads(jump.crlb(prior=sf.Model(pdf="30*m^2*(1 - m)^2", over="0 < m < 1")), "1/41")


def test_each_prior_has_a_suffix_of_its_own():
    bound = F.normal().crlb(prior={"mu": F.normal(), "sigma": F.lognormal()})
    assert_close(at(bound["mu"], sigma_2=2, mu_3=0, sigma_3=0.5), 1 / (np.exp(0.5) + 1 / 4))


def test_a_refusal_shows_only_declared_names():
    with pytest.raises(sf.NoClosedFormError, match=r"stands inside diag\(1/p\[i\]\)\. "):
        F.categorical("K").crlb(prior={"p": F.dirichlet("K")})
