import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from support import assert_close, assert_formula, assert_reads, stated

import symfisher as sf
from symfisher.algebra.convexity import Convexity
from symfisher.algebra.matrix.words import Words
from symfisher.declare import read_cumulant

# Morris's six families and the inverse Gaussian: cumulant, domain, V(m), domain of the mean.
FAMILIES = [
    ("r*s^2/2", "s", "r", set()),
    ("exp(s)", "s", "m", {"m > 0"}),
    ("r*log(1 + exp(s))", "s", "m*(r - m)/r", {"m > 0", "m < r"}),
    ("-r*log(1 - exp(s))", "s < 0", "m*(m + r)/r", {"m > 0"}),
    ("-r*log(-s)", "s < 0", "m**2/r", {"m > 0"}),
    ("-r*log(cos(s))", "-pi/2 < s < pi/2", "(m**2 + r**2)/r", set()),
    ("-sqrt(-2*r*s)", "s < 0", "m**3/r", {"m > 0"}),
]


@pytest.mark.parametrize(("cumulant", "domain", "variance", "means"), FAMILIES)
def test_variance_function_from_the_cumulant(cumulant, domain, variance, means):
    family = sf.ExponentialFamily(cumulant=cumulant, params=domain, given="r > 0")
    assert_reads(family.variance_function(), variance)
    assert stated(family.variance_function()) == {"r > 0", *means}
    assert_reads(family.by_mean().fisher(), f"1/({variance})")
    assert_reads(family.by_mean().mean(), "m")
    assert_reads(family.by_mean().covariance(), variance)
    assert family.by_mean().fisher().verify().ok


def test_two_parameters_with_an_explicit_inverse():
    family = sf.ExponentialFamily(cumulant="-a^2/(4*b) - log(-2*b)/2", params="a, b < 0")
    assert stated(family.inverse_mean()) == {"m2 > m1**2"}
    assert_formula(family.inverse_mean(), [0.25, -0.125], m1=1, m2=5)
    assert_formula(family.variance_function(name=["u", "v"]), [[4, 8], [8, 48]], u=1, v=5)
    line = family.by_mean().segment([1, 0], [0, 1])
    assert line.interval() == sp.Interval.open(-1, 1)
    # The mean is theta and the variance 1 - theta**2.
    assert_formula(line.fisher(), 1 / 0.75 + 1 / (2 * 0.75**2), theta=0.5)
    assert_formula(line.expect("(x1 - theta)^2"), 0.75, theta=0.5)


def test_an_implicit_inverse_still_compiles():
    cumulant = "loggamma(a) + loggamma(b) - loggamma(a + b)"
    family = sf.ExponentialFamily(cumulant=cumulant, params="a > 0, b > 0")
    a, b = 0.3, 25.0
    m1, m2 = (float(mp.digamma(shape) - mp.digamma(a + b)) for shape in (a, b))
    covariance = np.diag([float(mp.psi(1, a)), float(mp.psi(1, b))]) - float(mp.psi(1, a + b))
    assert {symbol.name for symbol in family.inverse_mean().where} == {"a", "b"}
    assert_close(family.inverse_mean().compile()(m1=m1, m2=m2), [a, b], 1e-9)
    assert_close(family.variance_function().compile()(m1=m1, m2=m2), covariance, 1e-9)
    assert_close(family.by_mean().fisher().compile()(m1=m1, m2=m2), np.linalg.inv(covariance), 1e-9)
    assert np.isnan(family.inverse_mean().compile()(m1=-0.1, m2=-0.1)).all()
    line = family.by_mean().segment([1, -2], ["u", "v"], given="u, v")
    want = np.array([1, -2]) @ np.linalg.solve(covariance, [1, -2])
    assert_close(line.fisher().compile()(theta=0, u=m1, v=m2), want, 1e-9)


def test_the_name_of_the_mean_may_be_taken():
    family = sf.ExponentialFamily(cumulant="-m*log(-s)", params="s < 0", given="m > 0")
    with pytest.raises(sf.DeclarationError, match="name="):
        family.variance_function()
    assert_reads(family.variance_function(name="mu"), "mu**2/m")


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"cumulant": "log(-s)", "params": "s < 0"}, "convex"),
        ({"variance": "m*(1 - m)", "params": "m > 0"}, "not positive"),
        ({"variance": "a*m", "params": "m > 0, a > 0"}, "mean alone"),
        ({"variance": "s", "cumulant": "s^2", "params": "s > 0"}, "exactly one"),
        ({"params": "s"}, "exactly one"),
    ],
)
def test_bad_declarations(declaration, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.ExponentialFamily(**declaration)


def test_a_flat_cumulant_has_no_inverse_mean():
    family = sf.ExponentialFamily(cumulant="log(exp(a) + exp(b))", params="a, b")
    with pytest.raises(sf.SingularInformationError, match="redundant"):
        family.by_mean()
    assert_reads(family.fix(b=0).fisher(), "exp(a)/(exp(a) + 1)**2")


@pytest.mark.parametrize(("power", "cumulant"), [(0, "s**2/2"), (1, "exp(s)"), (2, "-log(-s)")])
def test_special_powers_of_a_variance_function(power, cumulant):
    tweedie = sf.ExponentialFamily(variance="m^p", params="m > 0", given="p")
    assert "Ne(p, 1)" in stated(tweedie.inverse_mean())
    assert_reads(tweedie.fix(p=power).cumulant(), cumulant)


def test_a_link_without_a_closed_form():
    family = sf.ExponentialFamily(variance="m + log(1 + m)", params="m > 0")
    link = family.inverse_mean()
    assert not link.is_closed_form
    want = float(mp.quad(lambda m: 1 / (m + mp.log(1 + m)), [2, 3]))
    assert np.diff(link.compile()(m=[2, 3])) == pytest.approx(want)
    with pytest.raises(sf.NoClosedFormError, match="in_the_mean"):
        family.cumulant()


@pytest.mark.parametrize(
    "declaration",
    [{"cumulant": "s^2/2 + exp(-100*(s - 7)^2)"}, {"variance": "1 - 2*exp(-100*(s - 7)^2)"}],
)
@pytest.mark.parametrize("quantity", ["fisher", "crlb", "variance"])
def test_a_variance_that_is_negative_in_a_narrow_place(declaration, quantity):
    found = getattr(sf.ExponentialFamily(**declaration, params="s"), quantity)().compile()
    assert found(s=[0, 7]) == pytest.approx([1, np.nan], nan_ok=True)


def test_an_indefinite_covariance_with_a_positive_diagonal():
    cumulant = "a^2/2 + b^2/2 + a*b*3*exp(-100*(a - 7)^2)*exp(-b^2)"
    found = sf.ExponentialFamily(cumulant=cumulant, params="a, b").fisher().compile()
    assert found(a=0, b=0) == pytest.approx(np.eye(2))
    assert np.isnan(found(a=7, b=0)).all()


@pytest.mark.parametrize(
    ("cumulant", "params"),
    [
        ("loggamma(a) - a*log(-b)", "a > 0, b < 0"),
        ("log(gamma(a)*gamma(b)/gamma(a + b))", "a > 0, b > 0"),
        ("-2*sqrt(a*b) - log(-b)/2", "a < 0, b < 0"),
        ("log(exp(a) + exp(b))", "a, b"),
        ("log(besseli(0, sqrt(a^2 + b^2)))", "a, b"),
        ("log(sinh(s)/s)", "s"),
        ("log((exp(s) - 1)/s)", "s"),
        ("s^2/2 + log(erfc(-s/sqrt(2)))", "s"),
        ("log(exp(exp(s)) - 1)", "s"),
        ("log(-log(1 - exp(s)))", "s < 0"),
        ("log(zeta(-s))", "s < -1"),
    ],
)
def test_the_usual_cumulants_are_proved_convex(cumulant, params):
    declared = read_cumulant(cumulant, params)[0]
    rules = Convexity(declared.params, Words(declared.domain))
    assert rules.proves(declared.function)
    assert not rules.proves(-declared.function)


@pytest.mark.parametrize(
    ("cumulant", "params"),
    [
        ("loggamma(a) - 2*a*log(-b)", "a > 0, b < 0"),
        ("loggamma(a) + loggamma(b) - loggamma(2*a + b)", "a > 0, b > 0"),
        ("log(sinh(s))", "s > 0"),
        ("log(exp(s) - 1)", "s > 0"),
        ("s^2/3 + log(erfc(-s/sqrt(2)))", "s"),
        ("log(1 + s^2)", "s"),
        ("-log(a^2 + b^2)", "a, b"),
    ],
)
def test_their_neighbours_that_are_not_convex_get_no_proof(cumulant, params):
    declared = read_cumulant(cumulant, params)[0]
    assert not Convexity(declared.params, Words(declared.domain)).proves(declared.function)


def test_an_implicit_inverse_of_parameters_that_limit_each_other():
    family = sf.ExponentialFamily(cumulant="loggamma(a - b) + b^2 + exp(b)", params="a > b, b")
    m1 = float(sp.digamma(1.5))
    found = family.inverse_mean().compile()(m1=m1, m2=1 + float(sp.exp(0.5)) - m1)
    assert found.ravel() == pytest.approx([2, 0.5])
