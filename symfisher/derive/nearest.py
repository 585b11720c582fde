"""The parameters at which the mean score vanishes, when the data follow another law."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import BINDERS, derivative, is_undefined, substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.probe import meets, probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.derive.pullback import carried
from symfisher.errors import NoClosedFormError

Solution = dict[sp.Basic, sp.Expr]
MeanScore = Callable[[sp.Basic, Solution], sp.Expr]

_PROBES = 12


def no_nearest_law(cause: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"The model has no law nearest to the truth: {cause}. The maximum likelihood estimator "
        "then has no limit inside the parameter space, and no sandwich covariance."
    )


def several_maxima(where: str, places: Sequence[object]) -> NoClosedFormError:
    return NoClosedFormError(
        f"The mean log-likelihood has several maxima, {where} {' and '.join(map(str, places))}. "
        "Declare in params= which is meant."
    )


class Nearest:
    """`solution` gives some parameters by the others, and `left` has the equations for those.

    `mean_score` takes a mean afresh at some values, where symmetry may close an integral.
    `namesakes` are the symbols of the truth that are named as the parameters are.
    `unproved` has the equations that a guess or a search is to solve, which may have other roots.
    """

    def __init__(
        self,
        equations: Mapping[sp.Basic, sp.Expr],
        domain: Domain,
        mean_score: MeanScore,
        namesakes: Solution,
        guesses: Sequence[sp.Expr],
    ) -> None:
        self.left, self.solution = dict(equations), Solution()
        self.guessed: list[sp.Basic] = []
        self.unproved: list[tuple[sp.Basic, sp.Expr, Domain]] = []
        self._domain, self._mean_score = domain, mean_score
        while self.left:
            found = min(self._roots(), key=lambda x: length(*x.values()), default=None)
            if not found:
                found = next(filter(self._solves, self._guesses(namesakes, guesses)), None)
                self.guessed += found or ()
                if not (found and found.items() <= namesakes.items()):
                    inside = narrow(domain, *self._limits_at(self.solution))
                    self.unproved += [(*pair, inside) for pair in self.left.items()]
            if not found:
                break
            self.solution = {p: self._at(x, found) for p, x in self.solution.items()} | found
            self.left = {p: self._at(x, found) for p, x in self.left.items() if p not in found}

    def _at(self, expr: sp.Expr, values: Solution) -> sp.Expr:
        return tidy(substitute(expr, values), self._domain)

    def _roots(self) -> Iterator[Solution]:
        """Those of each parameter's own equation, if just one of them can be a maximum."""
        for param, equation in self.left.items():
            # Of a periodic function only the principal branch would be found.
            if any(x.has(param) for x in equation.atoms(TrigonometricFunction, *BINDERS)):
                continue
            if (found := self._zeros(equation, param)) is None:
                continue
            roots = dict.fromkeys(tidy(root, self._domain) for root in found)
            inside = [{param: root} for root in roots if self._may_lie_inside({param: root})]
            if inside[1:]:
                inside = [root for root in inside if self._is_ever_a_maximum(equation, root)]
            if len(inside) == 1:
                yield inside[0]
            elif equation.has(*(other for other in self.left if other != param)):
                continue
            elif inside:
                raise several_maxima(f"at {param} =", [root[param] for root in inside])
            else:
                raise no_nearest_law(f"the mean score has no root for {param} in its range")

    def _zeros(self, equation: sp.Expr, param: sp.Basic) -> list[sp.Expr] | None:
        """In cases, each must be proved to lie in its own case or outside it."""
        cases = sp.piecewise_fold(equation)
        if not isinstance(cases, sp.Piecewise):
            return solutions(equation, param, self._domain)
        found, passed = [], sp.true
        for form, test in cases.args:
            if (roots := solutions(form, param, self._domain)) is None:
                return None
            for root in roots:
                needs = carried(sp.And.make_args(passed & test), {param: root}, self._domain)
                if needs and sp.false not in needs:
                    return None
                found += [] if needs else [root]
            passed &= ~test
        return found

    def _limits_at(self, values: Solution) -> tuple[sp.Basic, ...]:
        limits = [c for c in self._domain.conditions if c.has(*values)]
        return carried(limits, values, self._domain)

    def _may_lie_inside(self, values: Solution) -> bool:
        return sp.false not in self._limits_at(values)

    def _is_ever_a_maximum(self, equation: sp.Expr, root: Solution) -> bool:
        [(param, value)] = root.items()
        if equation.has(*BINDERS):  # they have no value at a probe
            return True
        for point in probes(self._domain, _PROBES):
            there = {**point, param: sp.Float(value_at(value, point))}
            is_inside = there[param].is_finite and meets(self._domain.conditions, there)
            if is_inside and value_at(derivative(equation, param), there) < 0:
                return True
        return False

    def _guesses(self, namesakes: Solution, guesses: Sequence[sp.Expr]) -> Iterator[Solution]:
        if len(together := {p: x for p, x in namesakes.items() if p in self.left}) > 1:
            yield together
        yield from ({param: x} for param in self.left for x in guesses)

    def _solves(self, values: Solution) -> bool:
        if not self._may_lie_inside(values):
            return False
        for param in values:
            mean = substitute(self.left[param], values)
            slope = substitute(derivative(self.left[param], param), values)
            if not mean.has(*BINDERS) and sign_of(slope, self._domain) in (0, 1):  # no maximum
                return False
            if mean.has(*BINDERS):
                whole = {p: substitute(x, values) for p, x in self.solution.items()} | values
                mean = self._mean_score(param, whole)
            if is_undefined(mean) or not is_zero(mean, self._domain):
                return False
        return True
