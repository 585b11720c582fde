"""Fisher-Rao distances, against published formulas, quadrature and numerical geodesics."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, linalg, special

import symfisher as sf

F = sf.families
C, C_2 = np.array([[2.0, 0.6], [0.6, 1]]), np.array([[3.0, -0.4], [-0.4, 1.5]])
X = np.array([[1.0, 0], [1, 1], [1, 3]])


def distance(model, first, second, closed=True, **known):
    formula, names = model.distance(), [param.name for param in model.params]
    assert formula.quick_check.ok
    assert formula.is_closed_form == closed
    at = zip([*names, *(f"{name}_2" for name in names)], (*first, *second), strict=True)
    return formula.compile()(**dict(at), **known)


def between_normal_laws(gap, sigma, sigma_2):
    """The formula of Atkinson and Mitchell."""
    return 2**1.5 * np.arctanh(
        np.sqrt((gap**2 + 2 * (sigma - sigma_2) ** 2) / (gap**2 + 2 * (sigma + sigma_2) ** 2))
    )


def linked(link):
    return lambda: F.bernoulli().reparametrize({"p": link}, "t")


LINES = {
    "binomial": (lambda: F.binomial().fix(n=3), 0.1, 0.8, True),
    "geometric": (F.geometric, 0.7, 0.2, True),
    "negative binomial": (lambda: F.negative_binomial().fix(r=2), 0.5, 9, True),
    "Lindley": (F.lindley, 0.3, 4, True),
    "logit": (linked("sigmoid(t)"), -3, 2, True),
    "probit": (linked("Phi(t)"), -2, 1, True),
    "complementary log-log": (linked("1 - exp(-exp(t))"), -3, 1, True),
    "correlation": (
        lambda: sf.Gaussian(mean="0", cov="[[1, r], [r, 1]]", params="-1 < r < 1"),
        -0.9,
        0.5,
        True,
    ),
    "segment": (lambda: F.normal().between([0, 1], [2, 3]), 0, 1, True),
    "gamma shape": (lambda: F.gamma().fix(scale=1), 5, 0.2, False),
    "a speed that vanishes": (
        lambda: sf.Gaussian(mean="t^2", cov="1", params="t"),
        -1,
        2,
        False,
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_one_parameter(name):
    make, start, end, closed = LINES[name]
    model = make()
    information, name = model.fisher().compile(), model.params[0].name
    ends = sorted((start, end))
    wanted = integrate.quad(lambda t: information(**{name: t}) ** 0.5, *ends, points=[0])[0]
    assert distance(model, [start], [end], closed) == pytest.approx(wanted, rel=1e-8)


def test_the_length_of_a_segment_of_matrices():
    def length(end):
        def speed(t):
            ratio = np.linalg.solve(t * C + C_2, C)
            return np.sqrt(np.trace(ratio @ ratio) / 2)

        return abs(integrate.quad(speed, 0, end)[0])

    formula = F.gaussian_covariance("d").segment("C", "D").distance()
    found = formula.compile()(C=C, D=C_2, theta=0, theta_2=np.array([2, -0.8, 0, 1e-12, -9]))
    wanted = [*map(length, (2, -0.8, 0, 1e-12)), np.nan]
    assert found == pytest.approx(wanted, rel=1e-9, abs=0, nan_ok=True)
    with pytest.raises(sf.NotPortableError, match="whole arrays"):
        formula.code("python")


def test_a_sum_inside_the_integral():
    decay = sf.Gaussian(mean="exp(-a*z[i])", cov="1", params="a", given="z[i]", index="i in 1..N")
    wanted = integrate.quad(lambda a: np.hypot(np.exp(-a), 2 * np.exp(-2 * a)), 0, 1)[0]
    assert distance(decay, [0], [1], False, z=[1, 2]) == pytest.approx(wanted)
    logit = F.bernoulli().regression({"p": "sigmoid(z*b)"}, params="b", given="z in R(N)")
    assert distance(logit, [-1e3], [2e3], False, z=[1]) == pytest.approx(np.pi)


def geodesic(model, start, velocity):
    """The end of a numerical geodesic after unit time, and its length."""
    compiled, names = model.fisher().compile(), [param.name for param in model.params]

    def metric(point):
        return compiled(**dict(zip(names, point, strict=True)))

    def flow(_, state):
        point, speed = state[:2], np.linalg.solve(metric(state[:2]), state[2:])
        slopes = ((metric(point + h) - metric(point - h)) / 2e-5 for h in 1e-5 * np.eye(2))
        return [*speed, *(speed @ slope @ speed / 2 for slope in slopes)]

    state = [*start, *metric(start) @ velocity]
    end = integrate.solve_ivp(flow, (0, 1), state, "DOP853", rtol=1e-9, atol=1e-10).y[:2, -1]
    return end, np.sqrt(velocity @ metric(start) @ velocity)


def normal_in(values, params):
    return lambda: F.normal().reparametrize(values, params)


PLANES = {
    "Cauchy": (F.cauchy, (0, 1)),
    "Gumbel": (F.gumbel, (1, 2)),
    "Student": (lambda: F.student_t().fix(nu=4), (0, 1)),
    "Weibull": (F.weibull, (2, 1)),
    "Weibull by its rate": (
        lambda: sf.Model(pdf="a*k*x^(k - 1)*exp(-a*x^k)", over="x > 0", params="a > 0, k > 0"),
        (2, 2),
    ),
    "Weibull by its mean": (
        lambda: F.weibull().reparametrize({"lam": "m/gamma(1 + 1/k)"}, "m > 0, k > 0"),
        (2, 2),
    ),
    "inverse Gaussian": (F.inverse_gaussian, (2, 3)),
    "canonical": (normal_in({"mu": "-a/(2*b)", "sigma": "sqrt(-1/(2*b))"}, "a, b < 0"), (1, -1)),
    "two moments": (normal_in({"sigma": "sqrt(m - mu^2)"}, "mu, m > mu^2"), (1, 4)),
    "coefficient of variation": (normal_in({"sigma": "mu*c"}, "mu > 0, c > 0"), (2, 1)),
    "lognormal by mean and variance": (
        lambda: F.lognormal().reparametrize(
            {"mu": "log(m) - log(1 + v/m^2)/2", "sigma": "sqrt(log(1 + v/m^2))"}, "m > 0, v > 0"
        ),
        (2, 3),
    ),
    "censored at a quantile": (lambda: F.weibull().censored(quantile=0.5), (2, 2)),
    "three outcomes": (
        lambda: sf.Model(probabilities="[p, q, 1 - p - q]", params="p > 0, q > 0, p + q < 1"),
        (0.1, 0.7),
    ),
}


@pytest.mark.parametrize("name", PLANES)
def test_two_parameters_against_a_numerical_geodesic(name):
    make, start = PLANES[name]
    model = make()
    end, length = geodesic(model, np.array(start, float), np.array([0.3, -0.4]))
    assert distance(model, start, end) == pytest.approx(length, rel=1e-6)


def test_close_laws_keep_their_digits():
    found = distance(F.weibull(), (2, 3), (2, np.array([3, 3 + 2.0**-40])))
    assert found == pytest.approx([0, 2 / 3 * 2.0**-40], rel=1e-11, abs=0)
    with mpmath.workdps(50):
        wanted = 2 * (mpmath.asin(mpmath.sqrt(0.3 + 1e-13)) - mpmath.asin(mpmath.sqrt(0.3)))
    found = distance(F.bernoulli(), [0.3], [0.3 + 1e-13])
    assert found == pytest.approx(float(wanted), rel=1e-12, abs=0)


def test_the_squares_of_independent_blocks_add():
    joined = sf.joint(F.normal(), F.exponential(), F.gamma().fix(scale=1), n=[3, 2, 1])
    shape = integrate.quad(lambda a: special.polygamma(1, a) ** 0.5, 1, 2)[0]
    wanted = np.sqrt(3 * between_normal_laws(2, 1, 3) ** 2 + 2 * np.log(5) ** 2 + shape**2)
    assert distance(joined, (0, 1, 1, 1), (2, 3, 5, 2), False) == pytest.approx(wanted)


def test_a_linear_model_is_a_normal_law_along_its_shift():
    gap = np.linalg.norm(X @ [1, -2]) / np.sqrt(3)
    wanted = np.sqrt(3) * between_normal_laws(gap, 1, 2)
    rows = F.normal().regression({"mu": "X*b"}, params="b in R(k)", given="X in R(N, k)")
    assert distance(rows, (1, [0, 0]), (2, [1, -2]), X=X) == pytest.approx(wanted)
    line = sf.Gaussian(
        mean="a + b*z[i]", cov="v", params="a, b, v > 0", given="z[i]", index="i in 1..N"
    )
    assert distance(line, (0, 0, 1), (1, -2, 4), z=X[:, 1]) == pytest.approx(wanted)


def test_vectors_and_matrices():
    known = sf.Gaussian(mean="m", cov="C", params="m in R(d)", given="C in PD(d)")
    wanted = np.sqrt([1, 2] @ np.linalg.solve(C, [1, 2]))
    assert distance(known, [[0, 0]], [[1, 2]], C=C) == pytest.approx(wanted)
    wanted = np.linalg.norm(np.log(linalg.eigvalsh(C, C_2))) / np.sqrt(2)
    assert distance(F.gaussian_covariance("d"), [C], [C_2]) == pytest.approx(wanted)
    p, q = np.array([0.2, 0.3, 0.5]), np.array([0.6, 0.3, 0.1])
    wanted = 2 * np.arccos(np.sqrt(p * q).sum())
    assert distance(F.categorical("K"), [p], [q]) == pytest.approx(wanted)


def test_a_limit_that_no_shortest_way_crosses():
    wide = normal_in({"sigma": "s"}, "s > 1")()
    assert distance(wide, (0, 2), (9, 3)) == pytest.approx(between_normal_laws(9, 2, 3))


def test_the_second_matrix_has_the_constraints_of_the_first():
    model = sf.Gaussian(mean="m", cov="1", params="m in R(2), m.T*m > 1")
    assert np.isnan(model.kl().compile()(m=[2, 0], m_2=[0, 0]))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (F.gamma, "not seen to be flat"),
        (lambda: sf.Gaussian(mean="m", cov="1", params="m in R(2), m.T*m > 1"), "no formula"),
        (normal_in({"sigma": "s"}, "0 < s < 1"), "may leave the part where s < 1"),
        (normal_in({"sigma": "sigmoid(t)"}, "t"), "may leave the laws that t reaches"),
        (lambda: sf.Gaussian(mean="t", cov="1", params="t, t^2 > 1"), "falls into pieces"),
        (lambda: sf.Gaussian(mean="[t, exp(u)]", cov="1", params="t, u, t^2 > 1"), "may leave"),
        (normal_in({"mu": "a + b"}, "a, b"), "singular"),
        (normal_in({"mu": "a + sign(a)"}, "a"), "may jump at a = 0"),
    ],
)
def test_refusals_name_their_cause(model, cause):
    with pytest.raises(sf.SymfisherError, match=cause):
        model().distance()


@pytest.mark.parametrize("model", [F.poisson, F.gumbel, LINES["gamma shape"][0]])
@pytest.mark.parametrize(
    "slip", [lambda d: d * sp.Rational(101, 100), lambda d: d + 1, lambda d: -d]
)
def test_the_check_refutes_a_wrong_distance(model, slip):
    claim = model().distance()._claim
    with pytest.raises(sf.CheckFailedError):
        sf.Formula(replace(claim, result=replace(claim.result, expr=slip(claim.result.expr))))


@pytest.mark.parametrize(
    ("mean", "cov", "length"),
    [("m + 10*sign(m)", "1", 1), ("1/m", "1", 0.5), ("m", "m^2", 3**0.5 * np.log(2))],
)
def test_no_way_leads_across_a_jump_or_a_pole(mean, cov, length):
    formula = sf.Gaussian(mean=mean, cov=cov, params="m != 0").distance()
    assert formula.quick_check.ok
    assert formula.compile()(m=-1, m_2=-2) == pytest.approx(length)
    assert np.isnan(formula.compile()(m=-1, m_2=2))
