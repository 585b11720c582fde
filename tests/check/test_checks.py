"""Right formulas from the literature pass both checks, and corrupted ones fail both."""

import pickle

import pytest
import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.check.references.cumulants import Covariance, DeclaredFamily, Mean
from symfisher.declare import read_cumulant, read_law
from symfisher.result import Alias, Result, Root

NORMAL = "exp(-(x-mu)^2/(2*s^2))/(s*sqrt(2*pi))"
GAMMA = "x^(k-1)*exp(-x/s)/(gamma(k)*s^k)"
SLIGHTLY = 1 + sp.Rational(1, 10**6)


def formula(text, domain):
    """The tests' own text, read by SymPy."""
    expr = sp.sympify(text, locals={symbol.name: symbol for symbol in domain.symbols})
    return sp.ImmutableMatrix(expr) if isinstance(expr, list) else expr


def law_of(pdf, over, params, **options):
    return read_law(pdf=pdf, over=over, params=params, **options)[0]


def corruptions(expr):
    if not expr.is_Matrix:
        return [-expr, expr * SLIGHTLY]
    last = max(index for index, entry in enumerate(expr) if entry != 0)
    changed = [
        [entry * factor if index == at else entry for index, entry in enumerate(expr)]
        for at, factor in ((0, -1), (last, SLIGHTLY))
    ]
    return [sp.ImmutableMatrix(*expr.shape, entries) for entries in changed]


def assert_discerns(reference, domain, text, conditions=(), where=(), checks=(check.quick,)):
    expr = formula(text, domain) if isinstance(text, str) else text
    conditions = tuple(formula(condition, domain) for condition in conditions)
    reference = pickle.loads(pickle.dumps(reference))
    for run in checks:
        report = run(Result(expr, domain, conditions, where), reference)
        assert report.ok, report
        for wrong in corruptions(expr):
            report = run(Result(wrong, domain, conditions, where), reference)
            assert report.verdict == "disagrees", report
            assert not report.ok


BOTH = (check.quick, check.thorough)
INFORMATION = {
    "normal": (NORMAL, "x", "mu, s > 0", "[[1/s^2, 0], [0, 2/s^2]]"),
    "weibull": (
        "k/s*(x/s)^(k-1)*exp(-(x/s)^k)",
        "x > 0",
        "k > 0, s > 0",
        "[[((1-EulerGamma)^2+pi^2/6)/k^2, (EulerGamma-1)/s], [(EulerGamma-1)/s, k^2/s^2]]",
    ),
    "poisson": ("t^x*exp(-t)/factorial(x)", "x in 0..oo", "t > 0", "1/t"),
    "laplace": ("exp(-Abs(x-mu)/b)/(2*b)", "x", "mu, b > 0", "[[1/b^2, 0], [0, 1/b^2]]"),
}
HARD = {
    "far narrow peak": ("100*exp(-5000*(x-1000-mu)^2)/sqrt(2*pi)", "x", "mu", "10000"),
    "cauchy": ("s/(pi*(s^2+(x-mu)^2))", "x", "mu, s > 0", "[[1/(2*s^2), 0], [0, 1/(2*s^2)]]"),
    "singular ends": (
        "x^(a-1)*(1-x)^(b-1)/beta(a,b)",
        "0 < x < 1",
        "0 < a < 3/10, 0 < b < 3/10",
        "[[polygamma(1,a)-polygamma(1,a+b), -polygamma(1,a+b)],"
        " [-polygamma(1,a+b), polygamma(1,b)-polygamma(1,a+b)]]",
    ),
    "moving end": ("(x-mu)^(11/10)*exp(mu-x)/gamma(21/10)", "x > mu", "mu", "10"),
    "singular kink": (
        "exp(-Abs(x-mu)^(3/4))/(2*gamma(7/3))",
        "x",
        "mu",
        "9*gamma(2/3)/(16*gamma(4/3))",
    ),
    "tails that are heavy in log x": ("1/(pi*x*((log(x)-mu)^2+1))", "x > 0", "mu", "1/2"),
    "cancellation at an end": ("a*exp(-x)*(1-exp(-x))^(a-1)", "x > 0", "0 < a < 1/10", "1/a^2"),
    "large mean": ("(500*t)^x*exp(-500*t)/factorial(x)", "x in 0..oo", "t > 0", "500/t"),
    "large count": (
        "binomial(1000,x)*p^x*(1-p)^(1000-x)",
        "x in 0..1000",
        "0 < p < 1",
        "1000/(p*(1-p))",
    ),
    "power tail": (
        "x^(-s)/zeta(s)",
        "x in 1..oo",
        "7/5 < s < 8/5",
        "Derivative(zeta(s),s,2)/zeta(s) - (Derivative(zeta(s),s)/zeta(s))^2",
    ),
    "yule-simon": (
        "r*beta(x,r+1)",
        "x in 1..oo",
        "r > 0",
        "1/r^2 - Sum(r*beta(j,r+1)*(polygamma(1,r+1)-polygamma(1,r+1+j)), (j,1,oo))",
    ),
    "all integers": (
        "(1-q)/(1+q)*q^Abs(x)",
        "x in -oo..oo",
        "0 < q < 1",
        "2/(q*(1-q)^2)*(1+q^2)/(1+q)^2",
    ),
    "distant modes": (
        "(w*exp(-(x-300)^2/2) + (1-w)*exp(-(x+700)^2/2))/sqrt(2*pi)",
        "x",
        "0 < w < 1",
        "1/(w*(1-w))",
    ),
    "pieces": (
        "Piecewise((w, Eq(x,0)), ((1-w)/2^x, True))",
        "x in 0..oo",
        "0 < w < 1",
        "1/(w*(1-w))",
    ),
    "bivariate normal": (
        "exp(-(x^2-2*r*x*y+y^2)/(2*(1-r^2)))/(2*pi*sqrt(1-r^2))",
        "x, y",
        "-1 < r < 1",
        "(1+r^2)/(1-r^2)^2",
    ),
    "normal-gamma": (
        "t^(a-1/2)*exp(-t-t*(x-mu)^2/2)/(gamma(a)*sqrt(2*pi))",
        "t > 0, x",
        "mu, a > 0",
        "[[a, 0], [0, polygamma(1,a)]]",
    ),
    "dirichlet": (
        "gamma(a+2*b)/(gamma(a)*gamma(b)^2)*x^(a-1)*y^(b-1)*(1-x-y)^(b-1)",
        "0 < x < 1, 0 < y < 1 - x",
        "a > 0, b > 0",
        "[[polygamma(1,a)-polygamma(1,a+2*b), -2*polygamma(1,a+2*b)],"
        " [-2*polygamma(1,a+2*b), 2*polygamma(1,b)-4*polygamma(1,a+2*b)]]",
    ),
    "trinomial": (
        "factorial(9)/(factorial(x)*factorial(y)*factorial(9-x-y))*p^x*q^y*(1-p-q)^(9-x-y)",
        "x in 0..9, y in 0..9-x",
        "0 < p < 1, 0 < q < 1 - p",
        "[[9/p+9/(1-p-q), 9/(1-p-q)], [9/(1-p-q), 9/q+9/(1-p-q)]]",
    ),
    "count and time": (
        "b*exp(-b*t)*(a*t)^y*exp(-a*t)/factorial(y)",
        "t > 0, y in 0..oo",
        "a > 0, b > 0",
        "[[1/(a*b), 0], [0, 1/b^2]]",
    ),
    "kinks in two variables": (
        "exp(-Abs(x-a)-Abs(y-x)/b)/(4*b)",
        "x, y",
        "a, b > 0",
        "[[1, 0], [0, 1/b^2]]",
    ),
    "pieces in two variables": (
        "Piecewise((a*b*exp(-b*y-(2*a-b)*x), x < y), (a*b*exp(-b*x-(2*a-b)*y), True))",
        "x > 0, y > 0",
        "a > 0, b > 0",
        "[[1/a^2, 0], [0, 1/b^2]]",
    ),
    "a sum of peaks": ("Sum(exp(-(x-100*j-a)^2/2), (j,1,3))/(3*sqrt(2*pi))", "x", "a", "1"),
    "three variables": (
        "exp(-((x-mu)^2+(y-x)^2+(z-r*y)^2)/2)/(2*pi)^(3/2)",
        "x, y, z",
        "mu, r",
        "[[1, 0], [0, 2+mu^2]]",
    ),
}


@pytest.mark.parametrize("name", [*INFORMATION, *HARD])
def test_information(name):
    *declaration, text = (INFORMATION | HARD)[name]
    law = law_of(*declaration)
    check.require_density(law)
    check.require_regular(law)
    checks = BOTH if name in INFORMATION else (check.quick,)
    assert_discerns(check.information_of(law), law.domain, text, checks=checks)


def test_thorough_reaches_twenty_digits():
    law = law_of(GAMMA, "x > 0", "k > 0, s > 0")
    right = formula("[[polygamma(1,k), 1/s], [1/s, k/s^2]]", law.domain)
    report = check.thorough(Result(right, law.domain), check.information_of(law))
    assert report.ok
    assert report.worst_error < 1e-20
    assert "quadrature" in str(report)
    wrong = Result(right * (1 + sp.Rational(1, 10**18)), law.domain)
    assert check.thorough(wrong, check.information_of(law)).verdict == "disagrees"


@pytest.mark.parametrize("run", BOTH)
@pytest.mark.parametrize(
    "wrong", ["Abs(mu)", "sqrt(mu^2)", "sqrt(mu)*sqrt(Abs(mu))", "mu*Max(s,1)/s", "mu*Min(s,1)/s"]
)
def test_a_formula_that_is_wrong_on_one_side_fails(run, wrong):
    law = law_of(NORMAL, "x", "mu, s > 0")
    result = Result(formula(wrong, law.domain), law.domain)
    assert run(result, check.expectation_of(law, *law.support.symbols)).verdict == "disagrees"


def test_a_support_whose_finite_end_depends_on_a_sign():
    law = law_of("(1+xi*x/s)^(-1/xi-1)/s", "x > 0, 1 + xi*x/s > 0", "s > 0, xi")
    text = (
        "[[1/(s^2*(1+2*xi)), 1/(s*(1+xi)*(1+2*xi))], [1/(s*(1+xi)*(1+2*xi)), 2/((1+xi)*(1+2*xi))]]"
    )
    check.require_density(law)
    check.require_regular(law)
    assert_discerns(check.information_of(law), law.domain, text, ["xi > -1/2"])


def test_a_finite_formula_for_an_infinite_mean_fails():
    law = law_of("a/x^(a+1)", "x > 1", "a > 0")
    reference = check.expectation_of(law, *law.support.symbols)
    assert_discerns(reference, law.domain, "a/(a-1)", ["a > 1"])
    report = check.quick(Result(formula("a/(a-1)", law.domain), law.domain), reference)
    assert report.verdict == "disagrees"


def test_a_slowly_converging_integral_is_not_taken_for_infinite():
    *declaration, text = HARD["singular ends"]
    law = law_of(*declaration)
    result = Result(formula(text, law.domain), law.domain)
    assert check.thorough(result, check.information_of(law)).ok


def test_a_small_entry_is_checked_to_its_own_size():
    law = law_of("exp(-(x-a)^2/2-(y-b-a/1000)^2/2)/(2*pi)", "x, y", "a, b")
    right = formula("[[1+10^-6, 1/1000], [1/1000, 1]]", law.domain)
    wrong = sp.ImmutableMatrix([[right[0], right[1] * SLIGHTLY], [right[2], right[3]]])
    assert check.quick(Result(right, law.domain), check.information_of(law)).ok
    report = check.quick(Result(wrong, law.domain), check.information_of(law))
    assert report.verdict == "disagrees"
    assert "entry [0, 1]" in str(report)


def test_a_small_variance_about_a_large_mean():
    law = law_of("100*exp(-5000*(x-1000)^2/s^2)/(s*sqrt(2*pi))", "x", "s > 0")
    assert_discerns(check.covariance_of(law, *law.support.symbols), law.domain, "s^2/10000")


def test_a_log_likelihood_with_a_kink():
    law, _ = read_law(loglik="-Abs(x-mu)/b", over="x", params="mu", given="b > 0")
    assert_discerns(check.information_of(law), law.domain, "1/b^2")


def test_cancellation_in_a_right_formula_is_no_disagreement():
    law = law_of(NORMAL, "x", "mu, s > 0")
    text = "10^60*(cosh(mu)^2 - sinh(mu)^2 - 1) + s^2"
    assert_discerns(check.covariance_of(law, *law.support.symbols), law.domain, text)


def test_zero_means_and_rows():
    law = law_of("exp(-x^2/(2*s^2))/(s*sqrt(2*pi))", "x", "s > 0, unused")
    (x,) = law.support.symbols
    assert_discerns(check.information_of(law), law.domain, "[[2/s^2, 0], [0, 0]]", checks=BOTH)
    odd = check.expectation_of(law, x**3)
    assert check.quick(Result(sp.S.Zero, law.domain), odd).ok
    assert check.quick(Result(sp.Rational(1, 10**6), law.domain), odd).verdict == "disagrees"


def test_moments_and_mass():
    law = law_of(GAMMA, "x > 0", "k > 0, s > 0")
    (x,) = law.support.symbols
    column = sp.ImmutableMatrix([x, sp.log(x)])
    assert_discerns(check.expectation_of(law, column), law.domain, "[k*s, digamma(k)+log(s)]")
    assert_discerns(check.covariance_of(law, column), law.domain, "[[k*s^2, s], [s, trigamma(k)]]")
    assert_discerns(check.mass_of(law), law.domain, "1")


def test_a_kernel_is_normalised_numerically():
    law = law_of("exp(k*cos(x))", "-pi < x < pi", "k > 0", normalize=True)
    ratio, both = "(besseli(1,k)/besseli(0,k))", law.domain + law.support
    information = f"1 - {ratio}/k - {ratio}^2"
    assert_discerns(check.information_of(law), law.domain, information)
    assert_discerns(check.mass_of(law), law.domain, "2*pi*besseli(0,k)")
    assert_discerns(check.score_of(law), both, f"cos(x) - {ratio}")
    assert_discerns(check.observed_information_of(law), both, information, checks=BOTH)


def test_score_and_observed_information():
    law = law_of(NORMAL, "x", "mu, s > 0")
    both = law.domain + law.support
    assert_discerns(check.score_of(law), both, "[(x-mu)/s^2, (x-mu)^2/s^3 - 1/s]", checks=BOTH)
    observed = "[[1/s^2, 2*(x-mu)/s^3], [2*(x-mu)/s^3, 3*(x-mu)^2/s^4 - 1/s^2]]"
    assert_discerns(check.observed_information_of(law), both, observed, checks=BOTH)


def test_a_log_likelihood_uses_signed_weights():
    law, _ = read_law(loglik="x*log(t) - t", over="x in 0..oo", params="t > 0")
    (x,) = law.support.symbols
    assert_discerns(check.information_of(law), law.domain, "1/t", checks=BOTH)
    assert_discerns(check.covariance_of(law, x), law.domain, "t", checks=BOTH)
    assert_discerns(check.expectation_of(law, x**3), law.domain, "t^3 + 3*t^2 + t", checks=BOTH)
    report = check.quick(Result(sp.S.One, law.domain), check.expectation_of(law, sp.log(x + 1)))
    assert report.verdict == "inconclusive"
    assert not report.ok
    assert "signed weights" in report.route


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Integral(u^(a-1)*exp(-u)*log(u), (u,0,oo))", "gamma(a)*digamma(a)"),
        ("Integral(exp(-u^2), (u,a,1))", "sqrt(pi)*(erf(1)-erf(a))/2"),
        ("Integral(u*v, (u,0,v), (v,0,a))", "a^4/8"),
        ("Sum(1/(a+j)^2, (j,0,n))", "trigamma(a)-trigamma(a+n+1)"),
        ("Sum(1/(a+j)^(3/2), (j,0,oo))", "zeta(3/2,a)"),
        ("Sum((-1)^j/(a+j)^2, (j,0,oo))", "(trigamma(a/2)-trigamma((a+1)/2))/4"),
        ("lerchphi(p,2,a)", "Sum(p^j/(a+j)^2, (j,0,oo))"),
        ("polylog(2,-a)", "-Integral(log(1+u)/u, (u,0,a))"),
        ("hyper([1,1],[2],p)", "-log(1-p)/p"),
        ("hyper([1,1,a],[2,a+1],1)", "a*(digamma(a)+EulerGamma)/(a-1)"),
        ("expint(1,a)+uppergamma(a,p)+lowergamma(a,p)", "gamma(a)-Ei(-a)"),
        ("betainc(a,2,0,p)", "p^a/a - p^(a+1)/(a+1)"),
        ("Subs(Derivative(besselk(v,a),v),v,1/2)", "sqrt(pi/(2*a))*exp(a)*expint(1,2*a)"),
        ("besselk(3/2,10*a)", "sqrt(pi/(20*a))*exp(-10*a)*(1+1/(10*a))"),
        ("Derivative(besselk(p,9*a),a)", "-9*(besselk(p-1,9*a)+besselk(p+1,9*a))/2"),
        ("Derivative(besseli(p,a),a)", "(besseli(p-1,a)+besseli(p+1,a))/2"),
        ("Piecewise((a-1, a>1), (1-a, True))", "Abs(a-1)"),
        ("log(-a) - log(-p)", "log(a/p)"),
    ],
)
def test_special_functions_and_totals(left, right):
    domain = read_cumulant("a^2", "a > 0", "0 < p < 1, n in 1..oo")[0].domain
    assert_discerns(check.value_of(formula(right, domain)), domain, left)


def test_an_unknown_function_is_inconclusive():
    domain = read_cumulant("a^2", "a")[0].domain
    (a,) = domain.symbols
    report = check.quick(Result(sp.Function("mystery")(a), domain), check.value_of(a))
    assert report.verdict == "inconclusive"
    assert "mystery" in str(report)


def test_cumulant_derivatives():
    cumulant, _ = read_cumulant("-a^2/(4*b) - log(-2*b)/2", "a, b < 0")
    mean, covariance = (kind(DeclaredFamily(cumulant)) for kind in (Mean, Covariance))
    assert_discerns(mean, cumulant.domain, "[-a/(2*b), a^2/(4*b^2) - 1/(2*b)]", checks=BOTH)
    text = "[[-1/(2*b), a/(2*b^2)], [a/(2*b^2), 1/(2*b^2) - a^2/(2*b^3)]]"
    assert_discerns(covariance, cumulant.domain, text, checks=BOTH)


@pytest.mark.parametrize(
    ("quantity", "text"),
    [("canonical", "log(m/(1-m))"), ("variance", "m*(1-m)"), ("information", "1/(m*(1-m))")],
)
def test_results_in_a_mean_whose_range_is_not_stated(quantity, text):
    cumulant, _ = read_cumulant("log(1+exp(t))", "t")
    m = sp.Symbol("m", real=True)
    reference = check.scaled(check.in_the_mean(cumulant, [m], quantity), 3)
    assert_discerns(reference, Domain((Variable(m),)), f"3*{text}", checks=BOTH)


def test_implicit_roots_and_aliases():
    cumulant, _ = read_cumulant("loggamma(a) + loggamma(b) - loggamma(a+b)", "a > 0, b > 0")
    means, shared = sp.symbols("m1 m2", real=True), sp.Symbol("c")
    a, b = cumulant.params
    where = (Root(cumulant.domain, cumulant.function, means), Alias(shared, sp.trigamma(a + b)))
    variance = sp.ImmutableMatrix(sp.diag(sp.trigamma(a), sp.trigamma(b)) - shared * sp.ones(2))
    reference = check.in_the_mean(cumulant, means, "variance")
    domain = Domain(tuple(map(Variable, means)))
    assert_discerns(reference, domain, variance, where=where, checks=BOTH)


def test_variance_functions():
    domain = read_cumulant("m^2", "m > 0", "p > 2")[0].domain
    m, variance = formula("m", domain), formula("m^p", domain)
    for quantity, text in (("link", "m^(1-p)/(1-p) + 7"), ("cumulant", "m^(2-p)/(2-p)")):
        reference = check.from_variance_function(variance, m, quantity)
        assert_discerns(reference, domain, text, checks=BOTH)


def test_pullbacks_and_substitutions():
    law = law_of(NORMAL, "x", "mu, s > 0")
    (mu, s), t = law.params, sp.Symbol("t", positive=True)
    domain, information = Domain((Variable(t, sp.S.Zero),)), check.information_of(law)
    curved = check.pulled_back(information, {mu: t, s: sp.sqrt(t)}, law.params, [t])
    assert_discerns(curved, domain, "(1+2*t)/(2*t^2)", checks=BOTH)
    assert_discerns(check.pulled_back(information, {}, law.params, [s]), law.domain, "2/s^2")
    variance = check.covariance_of(law, *law.support.symbols)
    assert_discerns(check.substituted(variance, {mu: t, s: 2 * t}), domain, "4*t^2")


def test_fixing_a_parameter_of_infinite_information():
    law = law_of("(x-mu)^(k-1)*exp(mu-x)/gamma(k)", "x > mu", "mu, 0 < k < 2")
    reference = check.pulled_back(check.information_of(law), {}, law.params, law.params[1:])
    assert_discerns(reference, law.domain, "trigamma(k)")


def test_bounds():
    law = law_of(NORMAL, "x", "mu, s > 0", given="n in 1..oo")
    targets = formula("[mu + 2*s, s^2]", law.domain)
    n = formula("n", law.domain)
    reference = check.bound_from(check.information_of(law), law.params, tuple(targets), n)
    assert_discerns(reference, law.domain, "[[3*s^2/n, 2*s^3/n], [2*s^3/n, 2*s^4/n]]", checks=BOTH)


def test_the_bound_of_an_estimable_target_under_singular_information():
    law = law_of("a*b*exp(-a*b*x)", "x > 0", "a > 0, b > 0")
    a, b = law.params
    reference = check.bound_from(check.information_of(law), law.params, (a * b,), 1)
    assert_discerns(reference, law.domain, "a^2*b^2", checks=BOTH)


def test_a_zero_inside_the_support_is_no_obstacle():
    pdf = "2^(n-1)*gamma(n+1)^2/(pi*gamma(2*n+1))*(1+cos(x-m))^n"
    law = law_of(pdf, "-pi < x < pi", "m", given="n > 1")
    assert_discerns(check.information_of(law), law.domain, "n^2/(2*n - 1)")
