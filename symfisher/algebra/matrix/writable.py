"""Results in a form that SymPy's `doit` can finish once numbers are substituted."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.algebra.matrix.nodes import Written, can_write_out
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.records import replace_symbols
from symfisher.precision import own_arb_precision
from symfisher.precision import private_mp as mp

_DIGITS = 30


class Determinant(sp.Determinant):
    """SymPy's own cannot be differentiated at a point, even if its matrix is written out."""

    def doit(self, **hints: Any) -> sp.Expr:
        matrix = self.arg.doit(**hints)
        if not can_write_out(matrix):
            return self.func(matrix)
        entries = matrix.as_explicit().to_DM()
        return entries.domain.to_sympy((-entries).charpoly()[-1])

    def _eval_derivative(self, x: sp.Symbol) -> sp.Expr | None:
        return self.doit().diff(x) if can_write_out(self.arg) else None


class MatrixPower(sp.MatPow):
    """A fractional power of a symmetric matrix. SymPy's own hangs on numbers, in a Jordan form."""

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        base = self.base.doit(**hints)
        if not isinstance(base, sp.MatrixBase):
            return self.func(base, self.exp)
        if base.is_diagonal():
            return sp.ImmutableMatrix(sp.diag(*(entry**self.exp for entry in base.diagonal())))
        if base.free_symbols:
            return self.func(base, self.exp)
        with own_arb_precision(), mp.workdps(_DIGITS):
            values, vectors = mp.eigsy(mp.matrix(base.evalf(_DIGITS).tolist()))
            powers = mp.diag([value ** mp.mpmathify(self.exp) for value in values])
            return sp.ImmutableMatrix((vectors * powers * vectors.T).tolist())


def writable(expr: sp.Basic) -> sp.Basic:
    leaves = expr.atoms(sp.Identity, sp.OneMatrix, Structured)
    expr = replace_symbols(expr, {leaf: Written(leaf) for leaf in leaves})
    inside = (x for slope in expr.atoms(sp.Derivative) for x in slope.atoms(sp.Determinant))
    return _with_roots(replace_symbols(expr, {x: Determinant(x.arg) for x in inside}))


def _with_roots(expr: sp.Basic) -> sp.Basic:
    roots = (x for x in expr.atoms(sp.MatPow) if not x.exp.is_Integer)
    return replace_symbols(expr, {x: MatrixPower(_with_roots(x.base), x.exp) for x in roots})
