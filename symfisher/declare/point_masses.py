"""Point masses in a density, which an integral would pass over."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import STEPS, gaps_of, on_side
from symfisher.declare.records import Law


def point_mass(law: Law) -> sp.Basic | None:
    """Return an equation such as x = 0, where the density has a branch that holds only there."""
    tests = list(sp.ordered(law.density.atoms(*STEPS)))
    for variable in (v for v in law.support.variables if not v.integer):
        x = variable.symbol
        roots = {test: _root(test, x) for test in tests if x in test.free_symbols}
        for test, root in roots.items():
            if root is None and isinstance(test, sp.Eq | sp.Ne | sp.KroneckerDelta):
                return sp.Eq(*test.args, evaluate=False)
            if root is not None and _stands_alone(
                law, variable, root, [t for t in roots if roots[t] == root]
            ):
                return sp.Eq(x, root, evaluate=False)
    return None


def refusal(atom: sp.Basic) -> str:
    return (
        f"Its branch for {atom.lhs} = {atom.rhs} is a point mass, which a law over real values "
        "cannot have. Declare the continuous part alone, or make the mass with censored()."
    )


def _root(test: sp.Basic, x: sp.Symbol) -> sp.Expr | None:
    """The one zero of a line, or of its size or a power of it."""
    base = gaps_of(test)[0].as_independent(x, as_Add=False)[1].as_base_exp()[0]
    line = as_linear(base.args[0] if isinstance(base, sp.Abs) else base, x)
    return line[1] if line else None


def _stands_alone(law: Law, variable: Variable, point: sp.Expr, tests: list[sp.Basic]) -> bool:
    def form(side: int) -> sp.Expr:
        chosen = {}
        for test in tests:
            sign = sign_of(gaps_of(test)[0].xreplace({variable.symbol: point + side}), law.domain)
            chosen[test] = on_side(test, side if sign is None else sign)
        return law.density.xreplace(chosen)

    ends = ((-1, variable.lower, variable.lower_closed), (1, variable.upper, variable.upper_closed))
    beside = [form(side) for side, end, closed in ends if not (closed and end == point)]
    # Between two different pieces, a sign or a step function takes a middle value.
    is_middle = len(set(beside)) > 1 and all(isinstance(t, sp.sign | sp.Heaviside) for t in tests)
    return form(0) not in (0, *beside) and not is_middle
