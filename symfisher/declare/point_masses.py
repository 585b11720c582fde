"""Point masses in a density, which an integral would pass over."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.polynomials import as_linear
from symfisher.algebra.signs import sign_of
from symfisher.declare.records import Law


def point_mass(law: Law) -> sp.Basic | None:
    """An equation such as x = 0, where the density has a branch that holds only there."""
    for variable in (v for v in law.support.variables if not v.integer):
        x = variable.symbol
        for test in sp.ordered(law.density.atoms(sp.Rel, sp.KroneckerDelta)):
            line = as_linear(test.args[0] - test.args[1], x) if x in test.free_symbols else None
            if line and _stands_alone(law, variable, line[1]):
                return sp.Eq(x, line[1], evaluate=False)
            if not line and test.has(x) and not isinstance(test, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                return sp.Eq(*test.args, evaluate=False)
    return None


def refusal(atom: sp.Basic) -> str:
    return (
        f"Its branch for {atom.lhs} = {atom.rhs} is a point mass, which a law over real values "
        "cannot have. Declare the continuous part alone, or make the mass with censored()."
    )


def _stands_alone(law: Law, variable: Variable, point: sp.Expr) -> bool:
    def form(side: int) -> sp.Expr:
        chosen = {}
        for test in law.density.atoms(sp.Rel, sp.KroneckerDelta):
            line = as_linear(test.args[0] - test.args[1], variable.symbol)
            if line and line[1] == point:
                chosen[test] = test.func(side * (sign_of(line[0], law.domain) or 1), 0)
        return law.density.xreplace(chosen)

    ends = ((-1, variable.lower, variable.lower_closed), (1, variable.upper, variable.upper_closed))
    sides = [side for side, end, closed in ends if not (closed and end == point)]
    return form(0) != 0 and all(form(0) != form(side) for side in sides)
