"""Point masses in a density, however they are spelt."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import STEPS, gaps_of, on_side
from symfisher.declare.limits import Refusal
from symfisher.declare.records import Law


def with_plain_point_masses(law: Law) -> sp.Expr:
    """Return the density with a first branch for each point at which it stands alone."""
    variables = [v for v in law.support.variables if not v.integer]
    tests = list(sp.ordered(law.density.atoms(*STEPS)))
    masses = []
    beside: dict[sp.Basic, sp.Basic] = {}
    for variable in variables if law.has_density else ():
        x = variable.symbol
        roots = {test: _root(test, x) for test in tests if x in test.free_symbols}
        for point in dict.fromkeys(roots.values()):
            own = [test for test in roots if roots[test] == point]
            equations = [t for t in own if isinstance(t, sp.Eq | sp.Ne | sp.KroneckerDelta)]
            beside |= {test: on_side(test, 1) for test in equations}
            if point is None and equations:
                raise Refusal(f"write a point mass as {x} == 0, with {x} alone on one side.")
            if point is not None and _stands_alone(law, variable, point, own):
                masses.append((_at(law, variable, point, own), sp.Eq(x, point)))
                side = {variable.lower: 1, variable.upper: -1}.get(point)
                beside |= _sides(law, variable, point, own, side) if side else {}
    if masses and law.support.variables[1:]:
        raise Refusal(
            "a point mass needs one observed variable. Declare whether it occurs as an integer "
            "variable of its own."
        )
    return sp.Piecewise(*masses, (law.density.xreplace(beside), True))


def _at(law: Law, variable: Variable, point: sp.Expr, tests: list[sp.Basic]) -> sp.Expr:
    """In a sum such as p*KroneckerDelta(x, 0) + (1 - p)*f, the term f has no mass at the point."""
    x = variable.symbol
    factor, whole = law.density.as_independent(x, as_Add=False)
    own = sp.Add(*(term for term in sp.Add.make_args(whole) if term.has(*tests)))
    rest = whole - own
    if law.normalize and substitute(rest, {x: point}) != 0:
        raise Refusal(
            f"the point mass at {point} may or may not include {factor * rest}. Give it a branch, "
            f"as in Piecewise((mass, {x} == {point}), (density, True))."
        )
    return substitute(factor * own.xreplace(_sides(law, variable, point, tests, 0)), {x: point})


def _root(test: sp.Basic, x: sp.Symbol) -> sp.Expr | None:
    """The one zero of a line, or of its size or a power of it."""
    base = gaps_of(test)[0].as_independent(x, as_Add=False)[1].as_base_exp()[0]
    line = as_linear(base.args[0] if isinstance(base, sp.Abs) else base, x)
    return line[1] if line else None


def _sides(
    law: Law, variable: Variable, point: sp.Expr, tests: list[sp.Basic], side: int
) -> dict[sp.Basic, sp.Basic]:
    """What each test is on one side of the point, or for the side 0 at the point."""
    chosen = {}
    for test in tests:
        sign = sign_of(gaps_of(test)[0].xreplace({variable.symbol: point + side}), law.domain)
        chosen[test] = on_side(test, side if sign is None else sign)
    return chosen


def _stands_alone(law: Law, variable: Variable, point: sp.Expr, tests: list[sp.Basic]) -> bool:
    def form(side: int) -> sp.Expr:
        return law.density.xreplace(_sides(law, variable, point, tests, side))

    gaps = (point - variable.lower, variable.upper - point)
    if any(gap.is_finite and sign_of(gap, law.domain) == -1 for gap in gaps):
        return False
    ends = ((-1, variable.lower, variable.lower_closed), (1, variable.upper, variable.upper_closed))
    beside = [form(side) for side, end, closed in ends if not (closed and end == point)]
    # Between two different pieces, a sign or a step function takes a middle value.
    is_middle = len(set(beside)) > 1 and all(isinstance(t, sp.sign | sp.Heaviside) for t in tests)
    return form(0) not in (0, *beside) and not is_middle
