import math

import numpy as np
import pytest
import sympy as sp
from scipy import special

import symfisher as sf
from symfisher import families
from symfisher.cli import main


@pytest.fixture(scope="module")
def gamma():
    model = sf.Model(
        pdf="lam^a*x^(a - 1)*exp(-lam*x)/gamma(a)", over="x > 0", params="a > 0, lam > 0"
    )
    return model.fisher(n="n")


@pytest.fixture(scope="module")
def poisson():
    return families.poisson().fisher()


@pytest.mark.parametrize(
    "candidate",
    [
        "n*[[trigamma(a), -1/lam], [-1/lam, a/lam^2]]",
        [["n*(trigamma(a + 1) + 1/a^2)", "-n/lam"], ["-n/lam", "n*a/lam^2"]],
        r"n\begin{pmatrix}\psi'(a) & -1/\lambda \\ -\frac1\lambda & a\lambda^{-2}\end{pmatrix}",
        r"$I = n\left[\begin{array}{cc}\psi^{(1)}(a) & -r \\ -r & a r^2\end{array}\right]$"
        r" \text{ where } r = \dfrac{1}{\lambda}.",
        r"I_{aa} &= n \psi_1(a) \\ I_{a\lambda} &= -n/\lambda \\ "
        r"I_{2,2} &= n a \\ &\times \lambda^{-2}",
    ],
)
def test_a_right_formula_is_proved_equal(gamma, candidate):
    assert gamma.check(candidate).verdict == "proved equal"


def test_sympy_symbols_are_matched_by_name(poisson):
    assert poisson.check(1 / sp.Symbol("mu")).verdict == "proved equal"


@pytest.mark.parametrize(
    "candidate",
    [r"\int_0^\infty e^{-\mu t}\,dt", r"\sum_{k=1}^\infty (1 + \mu)^{-k}"],
)
def test_what_is_not_proved_agrees_to_twenty_digits(poisson, candidate):
    agreement = poisson.check(candidate)
    assert agreement.ok
    assert str(agreement).startswith("agrees numerically, to 1e-20")


def test_a_gap_in_the_eighteenth_digit_is_seen(poisson):
    assert poisson.check("(1 + 10^-18)/mu").verdict == "differs"


def test_a_function_agrees_to_ten_digits(gamma):
    def mine(a, lam, n):
        return n * np.array([[special.polygamma(1, a), -1 / lam], [-1 / lam, a / lam**2]])

    assert str(gamma.check(mine)).startswith("agrees numerically, to 1e-10")
    assert not gamma.check(lambda **values: mine(**values) * (1 + 1e-8))


def test_rounding_far_out_is_not_held_against_a_function():
    logit = families.bernoulli().reparametrize({"p": "1/(1 + exp(-t))"}, params="t")

    def bound(t):
        p = 1 / (1 + math.exp(-t))
        return 1 / (p * (1 - p))

    assert logit.crlb().check(bound)
    assert logit.fisher().check(lambda t: 1 / bound(t))


@pytest.mark.parametrize(
    ("candidate", "entry", "slip"),
    [
        ("[[trigamma(a), -1/lam], [-1/lam, a/lam^2]]", (0, 0), "lacks the factor n"),
        ("n/2*[[trigamma(a), -1/lam], [-1/lam, a/lam^2]]", (0, 0), "is 1/2 times"),
        ("-n*[[trigamma(a), -1/lam], [-1/lam, a/lam^2]]", (0, 0), "It has the wrong sign"),
        ("n*[[trigamma(a), 1/lam], [1/lam, a/lam^2]]", (0, 1), "That entry has the wrong sign"),
        ("inv([[trigamma(a), -1/lam], [-1/lam, a/lam^2]])/n", (0, 0), "inverse"),
        ("n*[[a/lam^2, -1/lam], [-1/lam, trigamma(a)]]", (0, 0), "order (lam, a)"),
        ("n*[[trigamma(a), -1/lam], [-1/lam, 1/lam^2]]", (1, 1), ""),
    ],
)
def test_the_entry_and_the_slip_are_named(gamma, candidate, entry, slip):
    agreement = gamma.check(candidate)
    assert (agreement.verdict, agreement.entry) == ("differs", entry)
    assert slip in agreement.slip if slip else not agreement.slip
    a, lam, n = (agreement.point[name] for name in ("a", "lam", "n"))
    true = n * np.array([[special.polygamma(1, a), -1 / lam], [-1 / lam, a / lam**2]])
    assert agreement.expected == pytest.approx(true[entry])
    assert agreement.found != pytest.approx(true[entry])


def test_a_missing_n_is_named_though_it_does_not_matter_for_one_observation():
    assert "lacks the factor 1/n" in families.poisson().crlb(n="n").check("mu").slip


def test_a_rounded_constant_is_suspected():
    assert "rounded" in families.logistic().fix("loc").fisher().check("1.43/scale^2").slip


def test_a_sample_size_that_the_result_lacks_is_noticed(poisson):
    assert 'Pass n="n"' in poisson.check("n/mu").slip


def test_another_shape_differs(gamma):
    assert "a scalar, and the result is 2 × 2" in str(gamma.check("n/a"))


@pytest.mark.parametrize(
    "candidate",
    [
        "Piecewise((1/mu, mu < 10^9), (0, True))",
        "Piecewise((2/mu, 2 < mu < 2.001), (1/mu, True))",
        "1/Max(mu, 10^-8)",
        "sqrt((mu - 1000)^2)/(mu*(1000 - mu))",
        lambda mu: 1 / mu if mu < 50 else 0.02,
        lambda mu: 1 / mu + 0 * math.log(mu - 1),
        lambda mu: math.nan if mu > 5 else 1 / mu,
        lambda mu: math.inf if mu > 500 else 1 / mu,
        lambda mu: 1 / mu if mu < 1e5 else None,
        lambda mu: 1 / mu if mu < 50 else 1 / 0,
        lambda mu: 1 / mu + 0 * np.sqrt(40 - mu),
        lambda mu: 1 / mu + 0 * math.sqrt(40 - mu),
        "Piecewise((1/mu, log(mu) < 40), (0, True))",
        "1/mu + floor(mu/10^8)",
        "(50 - mu)/mu*Integral(exp((mu - 50)*t), (t, 0, oo))",
    ],
)
def test_agreement_on_a_part_of_the_domain_is_not_enough(poisson, candidate):
    assert "part of the domain" in poisson.check(candidate).slip


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (r"\frac{1}{\nu}", r"\\nu is not a known"),
        (r"\frac{1}{", "too early"),
        (r"1/2\mu", "ambiguous"),
        (r"\log 2 \mu", "unclear"),
        (r"\sin^{-1}(\mu)", "inverse"),
        (r"\mathrm{exit}(\mu)", "not a known"),
        (r"\mu^{10^{10}}", "limit"),
        ("1/muu", "Did you mean mu"),
        (lambda rate: rate, "needs rate"),
        (lambda mu: "one", "not numbers"),
    ],
)
def test_what_cannot_be_read_is_refused(poisson, candidate, message):
    with pytest.raises(sf.SymfisherError, match=message):
        poisson.check(candidate)


@pytest.mark.parametrize(
    "name",
    ["normal", "beta", "weibull", "student_t", "gev", "negative_binomial", "vonmises", "zipf"],
)
def test_our_own_latex_reads_back(name):
    model = families.named(name)()
    for formula in (model.fisher(n="n"), model.crlb()):
        assert formula.check(formula.latex()).ok


def test_the_derivatives_of_zeta_read_back():
    for model in (families.zipf(), families.zipf().reparametrize({"a": "1 + t"}, params="t > 0")):
        information = model.fisher()
        assert "Derivative" in repr(information)
        assert information.check(repr(information)).ok
        assert information.check(information.expr).ok


def test_a_formula_with_an_integral():
    information = families.skewnorm().fix(loc=0, scale=1).fisher()
    integrand = "2*t^2*exp(-t^2*(1/2 + a^2))/((2*pi)^(3/2)*erfc(-a*t/sqrt(2))/2)"
    assert information.check(f"Integral({integrand}, (t, -oo, oo))").ok
    assert not information.check("2/pi").ok


def test_a_formula_with_a_root():
    variance = sf.ExponentialFamily(cumulant="exp(s) + s^4 + s^2", params="s").variance_function()
    assert variance.check("m - 4*s^3 + 12*s^2 - 2*s + 2").verdict == "agrees numerically"
    assert not variance.check("m + 2").ok


def test_a_formula_with_sums_over_a_sequence():
    line = sf.Gaussian(mean="b*z[i]", cov="1", params="b", given="z[i]", index="i in 0..N-1")
    assert line.fisher().check(r"\sum_{j=0}^{N-1} z_j^2").ok
    assert line.fisher().check(lambda z: z @ z).ok
    assert not line.fisher().check(lambda z: z.sum() ** 2).ok


def test_a_formula_in_matrices():
    wishart = families.wishart("d", "p")
    line = wishart.segment("C", "D", given="C in Sym(d), D in PD(d)")
    inside = r"C(\theta C + D)^{-1}"
    assert line.fisher(form="eigenvalues").check(rf"p \operatorname{{tr}}({inside} {inside})").ok
    assert line.fisher().check(line.fisher(form="eigenvalues")).ok
    assert not line.fisher().check(rf"p (\operatorname{{tr}}({inside}))^2").ok
    assert "2 times" in wishart.variance_function().check(r"\frac{2}{p} m \otimes m").slip
    assert wishart.variance_function().check(lambda m, p: np.kron(m, m) / p).ok


def test_overflow_in_a_special_function_is_counted_apart():
    mean = families.chi(scale=1).mean()
    agreement = mean.check(lambda df: 2**0.5 * special.gamma(df / 2 + 0.5) / special.gamma(df / 2))
    assert agreement.ok
    assert "range of doubles" in str(agreement)


@pytest.mark.parametrize(
    "candidate",
    [
        "Min(d, 6)/p",
        "Min(d, 500)/p",
        "Max(d, 2)/p",
        "d/Min(p, 50)",
        lambda d, p: min(d, 20) / p,
        "Min(trace(sigma*inv(sigma)), 6)/p",
        "d/p + (Min(d, 30) - d)*trace(sigma)",
        "d/p + Max(trace(sigma), 5000) - 5000",
        lambda sigma, p: len(sigma) / p if len(sigma) < 8 else math.nan,
        lambda sigma, p: len(sigma) / p if p < 100 else math.nan,
    ],
)
def test_other_sizes_and_scales_are_tried(candidate):
    assert families.wishart("d", "p").crlb("logdet(sigma)").check(candidate).verdict == "differs"


def test_a_size_beyond_reach_leaves_the_question_open():
    bound = families.wishart("d", "p").crlb("logdet(sigma)")
    assert bound.check("d/p + (Min(d, 500) - d)*trace(sigma)").verdict == "undecided"
    assert bound.check(lambda d, p: d / p).ok


def test_longer_designs_are_tried():
    line = sf.Gaussian(mean="b*z[i]", cov="1", params="b", given="z[i]", index="i in 0..N-1")
    assert not line.fisher().check(lambda z: z[:40] @ z[:40]).ok
    assert not line.fisher().check("Sum(z[i]^2, (i, 0, N - 1))*Min(N, 300)/N").ok


@pytest.mark.parametrize("name", ["pi", "π", "psi", "Gamma", "zeta", "gamma", "e"])
def test_a_parameter_is_printed_unlike_the_constant_or_function_of_its_name(name):
    shape = families.gamma_rate().reparametrize({"alpha": name, "beta": 1}, f"{name} > 0")
    scale = families.gumbel().reparametrize({"mu": 0, "beta": name}, f"{name} > 0")
    for formula in (shape.entropy(), shape.expect("sqrt(x)"), scale.expect("x^3")):
        assert formula.check(str(formula)).ok
        assert formula.check(formula.latex()).ok


def test_the_constant_pi_is_not_read_as_a_parameter_that_the_result_lacks():
    model = families.gumbel().reparametrize({"mu": "pi", "beta": 1}, "pi")
    assert str(model.variance()) == "acos(-1)**2/6"


def test_an_estimator():
    estimate = families.normal().mle()
    assert estimate.check(["mean(x)", "sqrt(mean(x^2) - mean(x)^2)"]).ok
    assert estimate.check(["mean(x)", "sqrt(mean(x^2))"]).entry == (1, 0)


NEGATIVE_BINOMIAL = {
    "pdf": "gamma(x + r)*p^r*(1 - p)^x/(gamma(r)*factorial(x))",
    "over": "x in 0..oo",
    "params": "r > 0, 0 < p < 1",
}
SERIES = "hyper([1, 1, 1], [2, r + 1], 1 - p)"


def test_wrong_formulas_for_the_negative_binomial():
    model = sf.Model(**NEGATIVE_BINOMIAL)
    information, last = model.fisher(), "r/(p^2*(1 - p))"
    assert information.check([[f"(1 - p)*{SERIES}/r", "-1/p"], ["-1/p", last]]).ok
    wrong = information.check([["polygamma(1, r) - polygamma(1, r/p)", "1/p"], ["1/p", last]])
    assert wrong.entry == (0, 0)
    assert "also differs in [r, p]" in str(wrong)

    links = model.reparametrize({"r": "exp(s)", "p": "1/(1 + exp(-t))"}, params="s, t").fisher()
    where = r"\text{ where } r = e^s, p = \frac{1}{1 + e^{-t}}"
    first = r"r (1 - p) \, {}_3F_2(1, 1, 1; 2, r + 1; 1 - p)"
    right = rf"\begin{{pmatrix}} {first} & -r (1 - p) \\ -r (1 - p) & r (1 - p) \end{{pmatrix}}"
    assert links.check(right + where).ok
    wrong = links.check(r"\begin{pmatrix} \frac{r p}{p + 1} & 0 \\ 0 & r p \end{pmatrix}" + where)
    assert wrong.entry == (0, 0)
    assert "also differs in [s, t], [t, t]" in str(wrong)


def test_wrong_formulas_for_the_log_logistic():
    model = sf.Model(pdf="(b/a)*(x/a)^(b - 1)/(1 + (x/a)^b)^2", over="x > 0", params="a > 0, b > 0")
    mean = "pi*a/(b*sin(pi/b))"
    assert model.mean().check(mean).ok
    assert model.expect("x^2").check("2*pi*a^2/(b*sin(2*pi/b))").ok
    assert model.fisher().check([["b^2/(3*a^2)", 0], [0, "(3 + pi^2)/(9*b^2)"]]).ok
    for formula in (model.expect("x^2"), model.variance(), model.fix("b").fisher()):
        assert formula.check(mean).verdict == "differs"


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [
        (["--fisher", r"\frac{n}{\mu}", "--n", "n"], 0, "proved equal"),
        (["--crlb", "4*mu^3", "--target", "mu^2"], 0, "proved equal"),
        (["--fisher", "-1/mu"], 3, "wrong sign"),
        (["--fisher", "1/"], 1, ""),
        ([], 2, ""),
    ],
)
def test_the_command_fails_unless_the_formula_is_right(options, status, verdict, capsys):
    assert main(["check", "poisson", *options]) == status
    assert verdict in capsys.readouterr().out
