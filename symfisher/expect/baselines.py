"""A function G of the observation as the new variable, where the density is G' times h(G).

That is how a generator makes a family from a baseline law. G need not have an inverse in closed
form: one function within it is eliminated, and the observation must then drop out.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import BINDERS, derivative
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length
from symfisher.expect.cases import NoRuleError
from symfisher.expect.features import nodes
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent

_NEW = sp.Dummy("w", real=True)
_MOST_CANDIDATES = 4
# The moves find exponentials and logarithms, but none of these.
_FUNCTIONS = (
    sp.erf,
    sp.atan,
    sp.asin,
    sp.lowergamma,
    sp.betainc,
    sp.betainc_regularized,
    sp.expint,
    sp.sinh,
    sp.tan,
)


@dataclass(frozen=True)
class Baseline:
    """`function` is the variable of `over`. By that, `atom` has the `value`."""

    function: sp.Expr
    atom: sp.Expr
    value: sp.Expr
    over: Extent
    original: Variable
    density: sp.Expr = sp.S.One

    @staticmethod
    def of(density: sp.Expr, over: Extent) -> Baseline | None:
        x, density = over.symbol, _in_one_spelling(density)
        if density.has(*BINDERS, _NEW):
            return None
        for function, atom, value in islice(_candidates(density, x), _MOST_CANDIDATES):
            with suppress(NoRuleError, TooLargeError):
                slope = normal(derivative(function, x), over.domain)
                if not (sign := sign_of(slope, over.domain)):
                    continue
                ends = (value_at_end(function, side, over) for side in (sign, -sign))
                new = Extent(Variable(_NEW, *(normal(e, over.outer) for e in ends)), over.outer)
                found = function, atom, value, new, over.variable
                weight = Baseline(*found).moved(sign * density / slope)
                if not weight.has(x):
                    return Baseline(*found, weight)
        return None

    def moved(self, expr: sp.Expr) -> sp.Expr:
        """The expression in the new variable, and in the observation if that does not drop out."""
        expr = _in_one_spelling(expr).xreplace({self.function: _NEW})
        if not expr.has(self.original.symbol):
            return expr
        return normal(expr.subs(self.atom, self.value), self.over.domain.extended(self.original))


def _in_one_spelling(expr: sp.Expr) -> sp.Expr:
    complements = {f: 1 - sp.erf(*f.args) for f in expr.atoms(sp.erfc)}
    for f in expr.atoms(sp.uppergamma):
        if f.args[0].is_positive:
            complements[f] = sp.gamma(f.args[0]) - sp.lowergamma(*f.args)
    return expr.xreplace(complements)


def _candidates(density: sp.Expr, x: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """The special functions, and the sums in which x stands both in a function and beside it."""
    for node in sorted(nodes(density, x), key=length):
        if not (node.is_Add or isinstance(node, _FUNCTIONS)):
            continue
        function = node.as_independent(x, as_Add=True)[1].as_independent(x, as_Add=False)[1]
        atoms = (f for f in sp.ordered(function.atoms(sp.exp, *_FUNCTIONS)) if f.has(x))
        for atom in sorted(atoms, key=lambda f: isinstance(f, sp.exp)):
            line = function.xreplace({atom: _NEW})
            slope, is_plain = line.diff(_NEW), isinstance(atom, sp.exp)
            if slope != 0 and not slope.has(_NEW) and (slope.has(x) or not is_plain):
                yield function, atom, (_NEW - line.xreplace({_NEW: 0})) / slope
                break
