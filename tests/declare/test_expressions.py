"""Every spelling that is read, and every refusal with its remedy."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from symfisher.declare import limits, read_scope
from symfisher.declare.functions import ALIASES, FUNCTIONS
from symfisher.errors import DeclarationError

SCOPE = read_scope("mu, s > 0, θ", given="n in 1..oo, a, b, x1", over="x")
mu, theta, a, b, x, x1 = sp.symbols("mu θ a b x x1", real=True)
s = sp.Symbol("s", positive=True)
n = sp.Symbol("n", positive=True, integer=True)
i, j = sp.symbols("i j", integer=True)
t = sp.Symbol("t", positive=True)
Q = sp.Rational


def read(source):
    return SCOPE.read(source, "pdf")


def refusal(source, scope=SCOPE):
    with pytest.raises(DeclarationError) as caught:
        scope.read(source, "pdf")
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - b - x", a - b - x),
        ("a/b/s*x", a * x / (b * s)),
        ("-x^2", -(x**2)),
        ("2^-x", 2**-x),
        ("2^-x*a", a * 2**-x),
        ("s^a^b", s ** (a**b)),
        ("s**a**b", s ** (a**b)),
        ("a*-b + +x", x - a * b),
        ("0.1 + .2 + 3.", Q(33, 10)),
        ("1e-3 + 2.5E2", Q(250001, 1000)),
        ("1e−3", Q(1, 1000)),
        ("theta + θ + ϑ", 3 * theta),
        ("µ + μ", 2 * mu),
        ("2π", 2 * sp.pi),
        ("a − b × x · s ÷ n", a - b * x * s / n),
        ("√s", sp.sqrt(s)),
        ("√(2π)s", sp.sqrt(2 * sp.pi) * s),
        ("x²", x**2),
        ("x²a", x**2 * a),
        ("s⁻¹²", s**-12),
        ("-x²", -(x**2)),
        ("x₁", x1),
        ("a\u00a0+\n\tb\u200b", a + b),
        ("2x", 2 * x),
        ("2x^2", 2 * x**2),
        ("2x/3", 2 * x / 3),
        ("2(x+1)", 2 * x + 2),
        ("(a)(b)", a * b),
        ("s(1 - x)", s * (1 - x)),
        ("s(1 - x)^2", s * (1 - x) ** 2),
        ("a b", a * b),
        (r"\frac{a}{b}", a / b),
        ("2exp(x)", 2 * sp.exp(x)),
        ("e^x + E^x + 2e^x", 4 * sp.exp(x)),
        ("e^{2}x", sp.exp(2) * x),
        ("exp{-x}", sp.exp(-x)),
        ("[1 + x]^2", (1 + x) ** 2),
        ("s^x/x!", s**x / sp.factorial(x)),
        ("n!/(x!(n-x)!)", sp.factorial(n) / sp.factorial(x) / sp.factorial(n - x)),
        ("2^x!", 2 ** sp.factorial(x)),
        ("2|x - mu|/s", 2 * abs(x - mu) / s),
        ("||x| - 1|", abs(abs(x) - 1)),
        ("|a||b|", abs(a) * abs(b)),
        ("Γ(s)", sp.gamma(s)),
        ("ln(s) + log10(s) + log(s, 2)", sp.log(s) + sp.log(s, 10) + sp.log(s, 2)),
        ("lgamma(s) + abs(x) + arctan(x)", sp.loggamma(s) + abs(x) + sp.atan(x)),
        ("digamma(s) + trigamma(s)", sp.polygamma(0, s) + sp.polygamma(1, s)),
        ("expm1(x) + log1p(s) + cbrt(s)", sp.exp(x) - 1 + sp.log(1 + s) + s ** Q(1, 3)),
        ("Rational(1, 3) + EulerGamma", Q(1, 3) + sp.EulerGamma),
        ("hyper([a, b], [s], x)", sp.hyper([a, b], [s], x)),
        ("hyper((), (s,), x)", sp.hyper([], [s], x)),
        ("binomial(10^6, x)", sp.binomial(10**6, x)),
        ("exp(-500000*(log(s) - log(2))^2)", sp.exp(-500000 * (sp.log(s) - sp.log(2)) ** 2)),
        ("Sum(x^i, (i, 0, ∞))", sp.Sum(x**i, (i, 0, sp.oo))),
        ("Sum(i*j, (j, 1, i), (i, 1, n))", sp.Sum(i * j, (j, 1, i), (i, 1, n))),
        ("Product(a + i, (i, 1, n))", sp.Product(a + i, (i, 1, n))),
        ("Integral(t^a, (t, 0, s))", sp.Integral(t**a, (t, 0, s))),
    ],
)
def test_spelling(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x < mu", x < mu),
        ("0 < x ≤ 1", (x > 0) & (x <= 1)),
        ("x == 0", sp.Eq(x, 0)),
        ("x != 0", sp.Ne(x, 0)),
        ("Eq(x, 0)|Ne(a, 1)", sp.Eq(x, 0) | sp.Ne(a, 1)),
        ("(x < 0)|(x > 1)", (x < 0) | (x > 1)),
        ("x < 0 or x > 1 and a > 0", (x < 0) | ((x > 1) & (a > 0))),
        ("(x > 0) & ~(a > 0)", (x > 0) & (a <= 0)),
        ("And(x > 0, a > 0)", (x > 0) & (a > 0)),
        ("|x| < 1 | |a| < 1", (abs(x) < 1) | (abs(a) < 1)),
    ],
)
def test_condition(text, expected):
    assert read(f"Piecewise((a, {text}), (b, True))") == sp.Piecewise((a, expected), (b, True))


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if hasattr(sp, name)])
def test_function_is_sympys(name):
    count = FUNCTIONS[name].arity[0]
    args = (1,) if name == "Rational" else (x, a, b, s)[:count]
    expected = getattr(sp, name)(*args)
    assert read(f"{name}({', '.join(map(str, args))})") == expected
    assert read(expected) == expected


def test_aliases_hide_no_function():
    assert not set(ALIASES) & set(FUNCTIONS)


def test_declared_names_win():
    names = ["lambda", "beta", "gamma", "E", "I", "N", "S", "pi", "e"]
    scope = read_scope(", ".join(f"{name} > 0" for name in names))
    symbols = [sp.Symbol(name, positive=True) for name in names]
    _, beta, gamma, *_ = symbols
    assert scope.read("*".join(names), "pdf") == sp.Mul(*symbols)
    assert scope.read("π", "pdf") == sp.pi
    assert scope.read("gamma(gamma)*beta(beta, 2)", "pdf") == sp.gamma(gamma) * sp.beta(beta, 2)
    assert scope.read("gamma(gamma + 1)", "pdf") == sp.gamma(gamma + 1)


@pytest.mark.parametrize("argument", ["1 - x", "1 + x", "1 - gamma"])
def test_declared_gamma_before_a_sum_is_ambiguous(argument):
    scope = read_scope("gamma", over="x")
    message = refusal(f"gamma({argument})", scope)
    assert "gamma*(...)" in message and "Gamma(...)" in message
    value = scope.read(argument, "pdf")
    assert scope.read(f"Gamma({argument})", "pdf") == sp.gamma(value)
    assert scope.read(f"gamma*({argument})", "pdf") == scope.symbol("gamma") * value


def test_both_spellings_of_a_letter_can_be_declared():
    scope = read_scope("theta, θ")
    assert len(scope.read("theta + θ", "pdf").free_symbols) == 2


def test_bound_variable_is_not_the_symbol_that_it_hides():
    value = read("x*Integral(x, (x, 0, 2))")
    assert value.subs(x, 5).doit() == 10


@pytest.mark.parametrize(
    ("text", "remedies"),
    [
        ("1/2x", ["1/(2*x)", "(1/2)*x"]),
        ("e^2x", ["e^(2*x)", "(e^2)*x"]),
        ("1/(a)(b)", ["1/((a)*(b))", "(1/(a))*(b)"]),
        ("√2x", ["√(2*x)", "(√2)*x"]),
        ("√x²", ["sqrt(x^2)", "sqrt(x)^2"]),
        ("x!!", ["factorial2(x)", "factorial(factorial(x))"]),
        ("2e-x", ["2*exp(-x)", "2*e - x", "2e-3"]),
        ("sin^2(x)", ["sin(x)^2"]),
        ("sin²(x)", ["sin(x)^2"]),
        ("log x", ["log(x)"]),
        ("exp[x]", ["exp(x)"]),
        ("2 |x|", ["a*|x|"]),
        ("2πs", ["π*s"]),
        ("ab", ["a*b"]),
        ("thetta", ["θ"]),
        ("xⁿ", ["x^n"]),
        ("0,5", ["[a, b]", "0.5"]),
        ("Piecewise(a, x < 0)", ["Piecewise((a, x < 0), (b, True))"]),
        ("Piecewise((a, x), (b, True))", ["x < 1"]),
    ],
)
def test_remedy_can_be_read(text, remedies):
    message = refusal(text)
    for remedy in remedies:
        assert remedy in message
        assert isinstance(read(remedy), sp.Basic)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("s(1, x)", "s*(...)"),
        ("[a b]", "operator is missing between a and b"),
        ("a/s(1 - x)", "a/(s*(1 - x))"),
        ("a/s b", "a/(s*b)"),
        ("x 2", "operator is missing"),
        ("np.exp(x)", "prefix such as np."),
        ("x.^2", "only .T"),
        ("lgama(x)", "Did you mean lgamma?"),
        ("I*x", "I is not declared"),
        ("exp(x, 2)", "exp takes 1 argument, not 2"),
        ("Max()", "Max takes 1 to 20"),
        ("log(x, base=2)", "base= is not taken"),
        ("(x > 0)*2", "Piecewise((1, condition), (0, True))"),
        ("f(x) = x", "left-hand side"),
        ("(x + 1", "never closed"),
        ("(x + 1]", "expected )"),
        ("x + 1)", "found )"),
        ("x +", "the text ends"),
        ("", "the text ends"),
        ("x % 2", "'%' is not read"),
        ("x; a", "commas"),
        ("Sum(x, i)", "Sum(term, (i, lower, upper))"),
        ("Sum(x, (i, 0, 1/2))", "must be integers"),
        ("Sum(x, (i, 0, 1)) + i", "i is not declared"),
        ("hyper(a, b, x)", "hyper([a, b], [c], z)"),
        ("x[0]", "is a scalar"),
        ("__import__('math')", "quote is not read"),
        ("x.__class__", "dot cannot join"),
        *((text, "undefined") for text in ("1/0", "x/(a - a)", "oo - oo", "0*oo", "gamma(0)")),
        *((text, "not a real") for text in ("log(-1)", "sqrt(-s)", "asin(2)", "(-8)^(1/3)")),
    ],
)
def test_refusal(text, words):
    assert words in refusal(text)


def test_error_points_at_the_place():
    assert refusal("a +\nsigma*x").splitlines()[1:] == ["    a + sigma*x", "        ^"]
    first, shown, caret = refusal("a + " * 100 + "sigma" + " + a" * 100).splitlines()
    assert first.startswith("In pdf, at position 401: sigma is not declared")
    assert shown[len(caret) - 1 :].startswith("sigma")


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9",
        "1e999999999",
        "9" * 5000,
        "factorial(10^9)",
        "(10^9)!",
        "gamma(10^8)",
        "polygamma(1, 10^6)",
        "polygamma(100, 1000)",
        "binomial(10^9, 10^8)",
        "rf(x, 10^6)",
        "(2*x)^(10^9)",
        "(2*x)^(10^6)",
        "2^(x + 10^9)",
        "exp(10^9*log(2))",
        "exp(pi*(10^9*log(2) + log(3)))",
        "3^(10^9*log(2)/log(3))",
        "exp(exp(exp(100)))",
        "sqrt(10^3000 + 7)",
        "24^0.999999999",
        "(1/24)^(1/10^9)",
        "zeta(10^6)",
        "zeta(-1000, x)",
        "uppergamma(10^6, x)",
        "uppergamma(100, 10^3000)",
        "besselk(1000, 1000)",
        "*".join(["9^4000"] * 100),
    ],
    ids=lambda text: text[:30],
)
def test_large_number_is_refused(text):
    assert limits.USE_A_SYMBOL in refusal(text)


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "x" + ")" * 5000, "-" * 5000 + "x", "x^" * 5000 + "x", "x" + "[0]" * 5000],
    ids=lambda text: text[:6],
)
def test_deep_nesting_is_refused(text):
    assert "nesting is deeper" in refusal(text)


def test_limits_of_length_and_nesting_can_be_reached():
    depth = limits.MAX_NESTING
    assert read("exp(" * depth + "x" + ")" * depth).count(sp.exp) == depth
    terms = limits.MAX_LENGTH // 2
    assert read("+".join("x" * terms)) == terms * x
    assert "longer than" in refusal("x+" * terms + "x")


class Wrapped:
    def _sympy_(self):
        return sp.Symbol("x") + 1


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (3, 3),
        (0.1, Q(1, 10)),
        (1e-300, Q(1, 10**300)),
        (float("inf"), sp.oo),
        (np.float32(0.1), Q(1, 10)),
        (np.int64(7), 7),
        (Fraction(1, 3), Q(1, 3)),
        (Decimal("0.25"), Q(1, 4)),
        (Wrapped(), x + 1),
        (0.1 * sp.Symbol("s") ** 0.5, sp.sqrt(s) / 10),
        (sp.Float("0.12345678901234567890123"), Q("0.12345678901234567890123")),
        (sp.Symbol("theta", positive=True), theta),
        (
            sp.Piecewise((1, sp.Symbol("x") < 0.5), (0, True)),
            sp.Piecewise((1, x < Q(1, 2)), (0, True)),
        ),
        (sp.Sum(sp.Symbol("i"), (sp.Symbol("i"), 1, sp.Symbol("n"))), sp.Sum(i, (i, 1, n))),
        (sp.hyper([0.5], [2], sp.Symbol("x")), sp.hyper([Q(1, 2)], [2], x)),
        (["a", 0.5, sp.Symbol("b")], sp.ImmutableMatrix([a, Q(1, 2), b])),
        ([[1, "a"], ["a", 1]], sp.ImmutableMatrix([[1, a], [a, 1]])),
        (np.array([[0.5, 1], [2, 3]]), sp.ImmutableMatrix([[Q(1, 2), 1], [2, 3]])),
        (sp.Matrix([sp.Symbol("a"), 0.5]), sp.ImmutableMatrix([a, Q(1, 2)])),
    ],
)
def test_object(source, expected):
    assert read(source) == expected


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (sp.Symbol("muu"), "Did you mean mu?"),
        (sp.Function("f")(x), "f is no known function"),
        (sp.Function("gamma")(x), "gamma is no known function"),
        (sp.Integral(x, x), "no range"),
        (sp.Pow(9, 10**9, evaluate=False), "beyond the limit"),
        (sp.I * x, "not a real"),
        (float("nan"), "undefined"),
        (1j, "complex cannot be read"),
        (True, "bool cannot be read"),
        (lambda x: x, "function cannot be read"),
        ([], "at least one entry"),
        ([[1, 2], [3]], "one length"),
        (np.zeros((200, 200)), "matrix symbol"),
    ],
)
def test_object_is_refused(source, words):
    assert words in refusal(source)


def test_deep_object_is_refused():
    value = x
    for _ in range(200):
        value = sp.sin(value, evaluate=False)
    assert "nesting is deeper" in refusal(value)


def test_observation_can_be_barred():
    assert SCOPE.read("mu/s", "target", observations=False) == mu / s
    with pytest.raises(DeclarationError, match=r"In target.*x is an observation"):
        SCOPE.read("x/s", "target", observations=False)
