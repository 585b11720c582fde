"""Results as readers get them: about as short as in print, and with names that say something."""

import pickle
from dataclasses import replace
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from support import assert_close

import symfisher as sf
from symfisher import present
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.tidy import tidy
from symfisher.present.shortening.spellings import SPELLINGS


def operations(formula):
    return sum(int(sp.count_ops(part)) for part in [formula.expr, *formula.where.values()])


def names(formula):
    return [symbol.name for symbol in formula.where]


def as_written(formula, **point):
    """The value of `expr` and `where` by SymPy alone."""
    whole = formula.expr
    for symbol, meaning in reversed(formula.where.items()):
        whole = whole.xreplace({symbol: meaning})
    assert whole == sp.sympify(formula)
    values = {s: sp.Float(point[s.name], 30) for s in whole.free_symbols}
    return np.array(whole.xreplace(values).evalf(20), dtype=float)


def by_quadrature(density, ends, point):
    """The information of a density in mpmath, whose parameters are the keys of `point`."""

    nodes, weights = np.polynomial.legendre.leggauss(40)
    total = 0
    for lower, upper in pairwise(ends):
        for node, weight in zip(nodes, weights * (upper - lower) / 2, strict=True):
            x = lower + (node + 1) * (upper - lower) / 2
            moved = [
                [density(x, **point | {a: point[a] + h}) for h in (1e-5, -1e-5)] for a in point
            ]
            slopes = np.array([float(mp.log(ahead / behind)) / 2e-5 for ahead, behind in moved])
            total += weight * np.outer(slopes, slopes) * float(density(x, **point))
    return total


# Each with its form in print, which is written here from the law's definition.
IN_PRINT = {
    "partial fractions": (
        {"pdf": "t^2/(1 + t)*(1 + x)*exp(-t*x)", "over": "x > 0", "params": "t > 0"},
        "2/t**2 - 1/(t + 1)**2",
    ),
    "partial fractions in a square": (
        {
            "pdf": "exp(-Piecewise((k*x, x > 0), (-x/k, True)))/(k + 1/k)",
            "over": "x",
            "params": "k > 0",
        },
        "1/k**2 + 4/(k**2 + 1)**2",
    ),
    "half angles": (
        {
            "pdf": "(1 - exp(-b))*exp(-b*x)/(1 - exp(-b*n))",
            "over": "x in 0..n - 1",
            "params": "b > 0",
            "given": "n in 2..oo",
        },
        "1/(4*sinh(b/2)**2) - n**2/(4*sinh(b*n/2)**2)",
    ),
    "a double angle": (
        {"pdf": "tanh(a/2)*exp(-a*Abs(x))", "over": "x in -oo..oo", "params": "a > 0"},
        "cosh(a)/sinh(a)**2",
    ),
    "partial fractions over a quadratic": (
        {"pdf": "t^3/(t^2 + t + 2)*(1 + x + x^2)*exp(-t*x)", "over": "x > 0", "params": "t > 0"},
        "3/t**2 + 2/(t**2 + t + 2) - (2*t + 1)**2/(t**2 + t + 2)**2",
    ),
    "the odd terms of a series": (
        {
            "pdf": "1 + a*(1 - 2*x)*(1 - 2*y)",
            "over": "0 < x < 1, 0 < y < 1",
            "params": "-1 < a < 1",
        },
        "lerchphi(a**2, 2, 3/2)/4",
    ),
    "the root of a square": (
        {"pdf": "(1 + sin(a)*cos(x))/(2*pi)", "over": "-pi < x < pi", "params": "0 < a < pi/2"},
        "cos(a)/(1 + cos(a))",
    ),
    "an inverse tangent": (
        {"pdf": "(1 + a*x)/2", "over": "-1 < x < 1", "params": "-1 < a < 1"},
        "(atanh(a) - a)/a**3",
    ),
}


@pytest.mark.parametrize("name", IN_PRINT)
def test_a_short_result_is_as_short_as_in_print_without_names(name):
    declaration, text = IN_PRINT[name]
    information, known = sf.Model(**declaration).fisher(), sp.sympify(text)
    assert not information.where
    assert operations(information) <= sp.count_ops(known)
    point = {"t": 1.7, "k": 0.6, "b": 0.8, "n": 5, "a": 0.3}
    assert_close(as_written(information, **point), float(known.subs(point)))


def test_a_normaliser_that_was_multiplied_out_is_folded():
    density = (
        "c^3*x*sqrt(1 - x^2)*exp(-c^2*(1 - x^2)/2)/(sqrt(2*pi)*(Phi(c) - 1/2) - c*exp(-c^2/2))"
    )
    information = sf.Model(pdf=density, over="0 < x < 1", params="c > 0").fisher()
    assert names(information)[-1] == "Z"
    assert operations(information) < 45

    def argus(t, c):  # the density of sqrt(1 - x**2)
        mass = mp.sqrt(2 * mp.pi) * (mp.ncdf(c) - c * mp.npdf(c) - 0.5)
        return c**3 * t**2 * mp.exp(-((c * t) ** 2) / 2) / mass

    assert_close(
        as_written(information, c=1.3), by_quadrature(argus, [0, 1], {"c": 1.3})[0, 0], 1e-7
    )


@pytest.fixture(scope="module")
def between():
    return sf.families.normal().truncated(lower="a", upper="b").fisher()


def test_standardised_limits_are_named_after_their_symbols(between):
    assert {"z_a", "z_b", "phi_a", "phi_b", "Z"} <= set(names(between))

    def density(x, mu, sigma):
        return mp.npdf(x, mu, sigma) / (mp.ncdf(2, mu, sigma) - mp.ncdf(-1, mu, sigma))

    want = by_quadrature(density, [-1, 2], {"mu": 0.3, "sigma": 1.2})
    assert_close(as_written(between, mu=0.3, sigma=1.2, a=-1, b=2), want, 1e-7)
    assert_close(between.compile()(mu=0.3, sigma=1.2, a=-1, b=2), want, 1e-7)


def test_a_formula_with_names_is_one_like_any_other(between):
    assert between.check(between.expr).ok
    assert between.check(between.latex()).ok
    assert (
        between["mu", "sigma"].check(between.expr[0, 1].subs(list(between.where.items())[::-1])).ok
    )
    assert str(pickle.loads(pickle.dumps(between))) == str(between)
    assert between.steps[-1].equation.rhs == between.expr
    assert "z_a = " in str(between.steps)


def test_a_name_gives_way_to_the_users_own():
    model = sf.Model(pdf="exp(-(x - z)^2/(2*Q^2))/(Q*sqrt(2*pi))", over="x", params="z, Q > 0")
    information = model.censored(upper="phi").fisher()
    assert names(information) == ["z_phi", "phi_phi", "Q_phi"]
    assert information.verify().ok


def test_a_shorter_form_that_is_wrong_is_not_shown(monkeypatch):
    monkeypatch.setattr(present, "shortened", lambda result: replace(result, expr=2 * result.expr))
    assert str(sf.Model(pdf="exp(-x/m)/m", over="x > 0", params="m > 0").fisher()) == "1/m**2"


def test_partial_fractions_bring_no_new_pole():
    """1/((a + c)*(b + c)) is a shorter sum over a - b, which has no value where a = b."""
    model = sf.Gaussian(
        mean="m*sqrt(c/((a + c)*(b + c)))", cov="1", params="m", given="a > 0, b > 0, c > 0"
    )
    assert_close(as_written(model.fisher(), a=1, b=1, c=2), 2 / 9)


def test_branches_that_differ_by_a_sign_are_one_formula_with_one_logarithm():
    density = "Abs(v)*(x^v/(s*v)^2)^(1/(s*v)^2)*exp(-x^v/(s*v)^2)/(gamma(1/(s*v)^2)*x)"
    information = sf.Model(pdf=density, over="x > 0", params="s > 0, v").fisher()
    whole = sp.sympify(information)
    assert not whole.has(sp.Piecewise)
    assert len(whole.atoms(sp.log)) == 1

    def stacy(y, s, v):  # the density of log(x)
        shape = 1 / (s * v) ** 2
        return abs(v) * mp.exp(shape * (mp.log(shape) + v * y - mp.exp(v * y)) - mp.loggamma(shape))

    for v in (0.9, -0.9):
        want = by_quadrature(stacy, sorted([-16 / v, -2 / v, 0, 3 / v]), {"s": 0.6, "v": v})
        assert_close(as_written(information, s=0.6, v=v), want, 1e-7)


S, A = sp.Symbol("s", real=True), sp.Symbol("a", positive=True)


@pytest.mark.parametrize(
    ("above", "below", "is_joined"),
    [
        (sp.log(A * S) + S, sp.log(-A * S) + S, True),
        (sp.exp(-A * S), sp.exp(A * S), True),
        (A * S**3 + A, A - A * S**3, True),
        (sp.sqrt(S) * A, -sp.sqrt(-S) * A, False),
        (A + 1, -A - 1, False),  # a jump, which |s|/s would leave without a value
    ],
)
def test_two_branches_keep_their_values_on_both_sides_and_at_0(above, below, is_joined):
    whole = sp.Piecewise((above, S >= 0), (below, True))
    found = tidy(whole, Domain((Variable(S), Variable(A, sp.S.Zero))))
    assert found.has(sp.Piecewise) != is_joined
    for value in (-2, 0, 3):
        assert (
            found.subs({S: value, A: 5}).equals(want := whole.subs({S: value, A: 5}))
            or want == sp.zoo
        )


def test_an_open_integrand_is_a_square():
    density = "c*Phi(-x/s)^(c - 1)*exp(-(x/s)^2/2)/(s*sqrt(2*pi))"
    information = sf.Model(pdf=density, over="x", params="s > 0", given="c > 0").fisher()
    [integral] = information.expr.atoms(sp.Integral)
    assert any(f.is_Pow and f.exp == 2 and f.base.is_Add for f in integral.function.args)


@pytest.mark.parametrize(
    ("keyword", "function", "density"),
    [
        ("cdf", "1 - (1 + x^a)^(-b)", "a*b*x**(a - 1)*(x**a + 1)**(-b - 1)"),
        ("survival", "a/(exp(b*x) + a - 1)", "a*b*exp(b*x)/(a + exp(b*x) - 1)**2"),
        (
            "survival",
            "a*exp(-b*x)/(1 + (a - 1)*exp(-b*x))",
            "a*b*exp(-b*x)/((a - 1)*exp(-b*x) + 1)**2",
        ),
    ],
)
def test_a_derived_density_is_cancelled(keyword, function, density):
    model = sf.Model(**{keyword: function}, over="x > 0", params="a > 0, b > 0")
    assert str(model.pdf()) == density
    assert density in str(model)


def test_a_long_bound_is_in_the_entries_of_the_information():
    density = "a*x^(a*p - 1)/(b^(a*p)*beta(p, q)*(1 + (x/b)^a)^(p + q))"
    model = sf.Model(pdf=density, over="x > 0", params="a > 0, b > 0, p > 0, q > 0")
    bound, point = model.crlb("a"), {"a": 1.4, "b": 0.8, "p": 2.1, "q": 1.6}
    assert str(bound).splitlines()[0] == "C_a_a/Delta"
    assert {"I_a_a", "I_p_q"} <= set(names(bound))
    assert_close(as_written(bound, **point), np.linalg.inv(model.fisher().compile()(**point))[0, 0])


def test_a_bound_in_many_parameters_eliminates_them_by_name():
    params = [f"a{k}" for k in range(1, 6)]
    mean = [f"exp({a}) + sin({b})" for a, b in zip(params, np.roll(params, -1), strict=True)]
    mean = f"[{', '.join(mean)}, {' + '.join(params)}]"
    model = sf.Gaussian(mean=mean, cov="identity(6)", params=", ".join(params))
    values, one = np.array([0.3, -0.5, 0.9, 0.1, 1.4]), np.eye(5)
    slopes = np.vstack([one * np.exp(values) + np.roll(one, 1, 1) * np.cos(values), np.ones(5)])
    for target, gradient in (("a2", one[1]), ("a1*a3", 0.9 * one[0] + 0.3 * one[2]), (None, one)):
        bound = model.crlb(target)
        assert {"I_a1_a1", "P_a5_a5"} <= set(names(bound))
        want = gradient @ np.linalg.inv(slopes.T @ slopes) @ gradient.T
        assert_close(bound.compile()(**dict(zip(params, values, strict=True))), want)


def test_rows_are_labelled_and_may_be_pasted_back():
    normal = sf.families.normal()
    bound = normal.crlb(["mu/sigma", "sigma"])
    assert [row.split(":")[0] for row in str(bound).splitlines()] == ["mu/sigma", "sigma"]
    assert [row.split(":")[0] for row in str(normal.score()).splitlines()] == ["mu", "sigma"]
    assert bound.check(str(bound)).ok
    family = sf.ExponentialFamily(cumulant="-s^2/(4*t) - log(-t)/2", params="s, t < 0")
    assert ":" not in str(family.inverse_mean())


X = sp.Symbol("x", positive=True)


@pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda spelling: spelling.__name__.strip("_"))
def test_each_spelling_keeps_the_value(spelling):
    domain = Domain((Variable(X, sp.S.Zero, sp.S.One), Variable(A, sp.S.Zero)))
    t, point = sp.Symbol("t", real=True), {X: sp.Rational(3, 7), A: sp.Rational(5, 4)}
    half = sp.S.Half
    square = (t * sp.exp(-(t**2) / 2) / sp.sqrt(2 * sp.pi) + A * sp.erfc(t / sp.sqrt(2))) ** 2
    formulas = [
        (1 - sp.erf(X)) / X,
        *(sp.polygamma(n, X) + 3 * sp.polygamma(n, y) for n in range(3) for y in (1 - X, X + half)),
        sp.sqrt(1 - sp.sin(3 * A) ** 2)
        + sp.sqrt(1 - sp.cos(X) ** 2) * sp.sqrt(1 + sp.sinh(A) ** 2),
        sp.gamma(A) * sp.gamma(X) / sp.gamma(A + X),
        sp.Ei(X) + 3 * sp.expint(1, A) - sp.log(X) + sp.EulerGamma,
        sp.polylog(3, X) + 2 * sp.polylog(3, -X),
        sp.gamma(A) - sp.uppergamma(A, X) + sp.lowergamma(X, A),
        sp.exp(-X) / (1 - sp.exp(-X)) ** 2,
        sp.atan(sp.exp(X)) + sp.log(A + sp.sqrt(A**2 + 1)) + sp.log(A + 1 - sp.sqrt(A**2 + 2 * A)),
        sp.tan(X) ** 2 / (1 + sp.cos(2 * X)) + sp.sin(X) * sp.cos(X),
        sp.tanh(X) / (sp.cosh(2 * X) - 1) + 1 / (1 - sp.cosh(A) ** 2),
        sp.Integral(sp.expand(square), (t, 0, 2)),
    ]
    changed = [(old, new) for old in formulas for new in spelling(old, domain) if new != old]
    assert changed
    for old, new in changed:
        assert_close(*(complex(form.xreplace(point).evalf()) for form in (new, old)))


def test_another_angle_brings_no_new_pole():
    """(1 - cos(2*t))/sin(2*t) is tan(t), but not at t = 0."""
    t = sp.Symbol("t", real=True)
    formula, domain = (
        sp.tan(t) + 1 / (2 + sp.sin(t) ** 2),
        Domain((Variable(t, -sp.S.One, sp.S.One),)),
    )
    forms = [new for spelling in SPELLINGS for new in spelling(formula, domain)]
    assert {form.xreplace({t: sp.S.Zero}) for form in forms} == {sp.S.Half}
