"""Every equation of a derivation is evaluated, against densities that come from SciPy."""

from dataclasses import dataclass
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symfisher as sf
from symfisher import families
from symfisher.result import Expectation


class ZeroInflated:
    def __init__(self, lam, w):
        self.logpmf = lambda x: np.log(w * (x == 0) + (1 - w) * stats.poisson.pmf(x, lam))


@dataclass
class Case:
    """`law` takes the first values of `point`, the parameters in which the steps begin."""

    formula: object
    law: object
    point: dict
    seen: tuple
    branches: int = 1


def gev(mu, sigma, xi):
    return stats.genextreme(-xi, mu, sigma)


def weibull(k, lam):
    return stats.weibull_min(k, scale=lam)


CASES = {
    "gev above 0": Case(
        lambda: families.gev().fisher(), gev, {"mu": 0.5, "sigma": 2, "xi": 0.3}, (0.1, 3)
    ),
    "gev below 0": Case(
        lambda: families.gev().fisher(), gev, {"mu": 0.5, "sigma": 2, "xi": -0.1}, (0.1, 3)
    ),
    "laplace": Case(
        lambda: families.laplace().fisher(), stats.laplace, {"loc": 1, "scale": 2}, (0.3, 2.5)
    ),
    "student": Case(
        lambda: families.student_t().fisher(),
        lambda mu, sigma, nu: stats.t(nu, mu, sigma),
        {"mu": 1, "sigma": 2, "nu": 5},
        (0.3, 2.5),
        branches=2,
    ),
    "poisson": Case(lambda: families.poisson().fisher(), stats.poisson, {"mu": 2.5}, (0, 3)),
    "zero-inflated": Case(
        lambda: families.zero_inflated_poisson().fisher(),
        ZeroInflated,
        {"lam": 2.5, "w": 0.3},
        (0, 3),
    ),
    "skew normal": Case(
        lambda: families.skewnorm().fisher(),
        stats.skewnorm,
        {"a": 0.8, "loc": 1, "scale": 2},
        (0.3, 2.5),
    ),
    "bound": Case(
        lambda: families.weibull().crlb("lam*log(2)^(1/k)", n="n"),
        weibull,
        {"k": 2, "lam": 3, "n": 7},
        (0.5, 4),
    ),
    "new parameters": Case(
        lambda: families.weibull().reparametrize({"lam": "exp(t/k)"}, params="k > 0, t").fisher(),
        weibull,
        {"k": 2, "lam": np.exp(0.4), "t": 0.8},
        (0.5, 2),
    ),
}


class Referee:
    """Follows a derivation at one observation, with the value of each symbol so far."""

    def __init__(self, case, x):
        self.case, self.x = case, x
        self.params = [name for name in case.point if name not in ("n", "t")]
        self.values, self.meanings = {**case.point, "x": x}, {}
        self.is_discrete = hasattr(self.law(), "logpmf")

    def law(self, **changes):
        return self.case.law(*(changes.get(name, self.case.point[name]) for name in self.params))

    def slope(self, x, names=(), **changes):
        """A derivative of the log-density, by central differences."""
        if not names:
            law = self.law(**changes)
            return (law.logpmf if self.is_discrete else law.logpdf)(x)
        at, step = changes.get(names[0], self.case.point[names[0]]), 1e-4
        ahead, behind = (
            self.slope(x, names[1:], **changes | {names[0]: at + h}) for h in (step, -step)
        )
        return (ahead - behind) / (2 * step)

    def at(self, expr, x):
        """An expression in the observation, which may be an array."""
        slopes = {d: sp.Dummy() for d in expr.atoms(sp.Derivative)}
        known = {s: self.values[s.name] for s in expr.free_symbols if s.name in self.values}
        known = {s: x if s.name == "x" else value for s, value in known.items()}
        known |= {slopes[d]: self.slope(x, [v.name for v in d.variables]) for d in slopes}
        return sp.lambdify(list(known), expr.xreplace(slopes), "scipy")(*known.values())

    def mean(self, function):
        if self.is_discrete:
            counts = np.arange(60)
            return np.sum(function(counts) * np.exp(self.slope(counts)))
        halves = pairwise(self.law().ppf([1e-13, 1e-6, 0.01, 0.5, 0.99, 1 - 1e-6, 1 - 1e-10]))
        weighted = lambda x: function(x) * np.exp(self.slope(x))  # noqa: E731
        return sum(integrate.fixed_quad(weighted, a, b, n=200)[0] for a, b in halves)

    def value(self, expr):
        if isinstance(expr, sp.MatrixBase):
            return np.array([[self.value(entry) for entry in row] for row in expr.tolist()])
        if isinstance(expr, Expectation):
            return self.mean(lambda x: self.at(expr.args[0], x))
        if expr.has(sp.Derivative):
            return float(self.at(expr, self.x))
        known = {s: self.number(s) for s in expr.free_symbols}
        if any(value.is_Matrix for value in known.values()):
            return np.array(expr.xreplace(known).doit(), dtype=float)
        expr = expr.xreplace(known)
        return float(expr.xreplace({t: total(t) for t in expr.atoms(sp.Integral, sp.Sum)}))

    def number(self, symbol):
        value = self.values[symbol.name]
        return sp.ImmutableMatrix(value) if np.ndim(value) else sp.nsimplify(value, rational=True)

    def holds(self, condition):
        left, right = map(self.value, condition.args)
        is_equation = isinstance(condition, sp.Eq)
        return np.isclose(left, right) if is_equation else bool(condition.func(left, right))

    def information(self):
        def entry(first, second):
            return self.mean(lambda x: self.slope(x, [first]) * self.slope(x, [second]))

        return np.squeeze(
            [[entry(first, second) for second in self.params] for first in self.params]
        )

    def expected(self, step):
        """What the left side is worth, by a route that does not use the right side."""
        left, right = step.equation.args
        name = getattr(left, "name", "")
        if step.via is not None:
            by_the_middle = np.squeeze(self.value(step.via))
            return self.value(left) if isinstance(left, Expectation) else by_the_middle
        if not left.is_Symbol or name in self.case.point:
            return self.value(left)
        if name in ("u", "z"):  # a definition, which the steps after it put to the test
            self.meanings[f"f_{name}"] = right
            return self.value(right)
        if name in self.meanings:
            stretch = np.diff(self.at(self.meanings[name], self.x + np.array([-1e-6, 1e-6]))) / 2e-6
            return self.case.branches * np.exp(self.slope(self.x)) / abs(stretch[0])
        k, lam, t = (self.values.get(symbol, 0) for symbol in ("k", "lam", "t"))
        return {
            "ell": lambda: self.slope(self.x),
            "I": self.information,
            "I_0": self.information,
            "G": lambda: np.log(2) ** (1 / k) * np.array([-lam * np.log(np.log(2)) / k**2, 1]),
            "J": lambda: [[1, 0], [-lam * t / k**2, lam / k]],
        }[name]()

    def follow(self, steps):
        """The steps that apply at this observation, each of which has been found true."""
        for name in steps.result.where:
            self.values[name.symbol.name] = self.value(name.expr)
        for step in steps:
            if all(map(self.holds, step.case)):
                left, right = step.equation.args
                value = self.value(right)
                for other in (
                    self.expected(step),
                    value if step.via is None else self.value(step.via),
                ):
                    np.testing.assert_allclose(
                        np.squeeze(value),
                        np.squeeze(other),
                        rtol=1e-4,
                        atol=1e-5,
                        err_msg=str(step),
                    )
                if left.is_Symbol:
                    self.values[left.name] = value
                yield step


def total(expr):
    variable, lower, upper = expr.limits[0]
    term = sp.lambdify(variable, expr.function, "mpmath")
    if isinstance(expr, sp.Sum):
        return sp.Float(mp.fsum(term(k) for k in range(lower, 80)))
    cuts = (-9, 0, 9) if lower == -sp.oo else (lower, 0.5, mp.inf if upper == sp.oo else upper)
    return sp.Float(mp.quad(term, list(cuts)))


@pytest.mark.parametrize("name", CASES)
def test_every_equation_is_true(name):
    case = CASES[name]
    steps = case.formula().steps
    followed = {step for x in case.seen for step in Referee(case, x).follow(steps)}
    assert followed == set(steps)


def test_the_steps_of_a_variance_function_are_true():
    family = sf.ExponentialFamily(cumulant="-r*log(1 - exp(s))", params="s < 0", given="r > 0")
    r, s = 3, -0.7
    law = stats.nbinom(r, 1 - np.exp(s))
    true = {"r": r, "s": s, "m": law.mean(), "v": law.var(), "V": law.var()}
    true["kappa"] = -np.log(law.pmf(0))
    steps = family.variance_function().steps
    assert [str(step.equation.lhs) for step in steps] == ["kappa", "m", "s", "v", "V"]
    for left, right in (step.equation.args for step in steps):
        value = right.xreplace({symbol: true[symbol.name] for symbol in right.free_symbols})
        assert float(value) == pytest.approx(true[left.name])


def test_a_derivation_runs_from_the_density_to_the_check():
    steps = families.gumbel().fisher().steps
    marks = ["Log-density", "Score", "Substitution", "Density of the new", "Moments used"]
    marks += ["Information", "Conditions", "Check"]
    for told in (str(steps), steps.markdown(), steps.latex(), steps._repr_markdown_()):
        places = [told.index(mark) for mark in marks]
        assert places == sorted(places)


def test_no_step_only_renames_the_observation():
    steps = sf.Model(pdf="x^(a - 1)*exp(-x)/gamma(a)", over="x > 0", params="a > 0").entropy().steps
    assert steps
    assert not [step for step in steps if step.equation.rhs.is_Symbol]


def test_work_that_an_identity_replaced_is_not_listed():
    rules = {step.rule for step in families.rice().fisher().steps}
    assert "moment" not in rules


def test_labels_give_way_to_the_names_of_the_model():
    model = sf.Model(
        pdf="I/u*(B/u)^(I - 1)*exp(-(B/u)^I)", over="B > 0", params="I > 0, u > 0", given="ell, G"
    )
    defined = [step.equation.lhs for step in model.crlb("I*u").steps]
    assert [s.name for s in defined if s.is_Symbol] == ["ell_", "u_", "f_u", "I_", "G_", "B_"]


def test_a_parameter_whose_name_is_reused_is_told_apart():
    model = families.poisson().reparametrize({"mu": "exp(mu)"}, params="mu")
    assert "mu_old = exp(mu)" in str(model.fisher().steps)
