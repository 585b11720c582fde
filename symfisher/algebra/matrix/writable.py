"""Results in a form that SymPy's `doit` can finish once numbers are substituted."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.matrices.exceptions import NonInvertibleMatrixError
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import Data, Written, can_write_out
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.names import internal_name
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


def worked_out(expr: sp.Basic) -> sp.Basic:
    """Return the entries of a small expression. Integrals and long sums stay, as SymPy may hang."""
    held = {
        kind: sp.Function(internal_name(kind.__name__))
        for kind in (sp.Integral, sp.Sum, sp.Product)
    }

    def is_long(node: sp.Basic) -> bool:
        is_loop = isinstance(node, sp.Sum | sp.Product)
        is_short = is_loop and all(end.is_Integer for own in node.limits for end in own[1:])
        return type(node) in held and not is_short

    done = writable(expr).replace(is_long, lambda node: held[type(node)](*node.args)).doit()
    done = sp.ImmutableMatrix(done.as_explicit().doit()) if done.is_Matrix else done
    for kind, call in held.items():
        done = done.replace(call, kind)
    return done


def with_constants_worked_out(expr: sp.Basic) -> sp.Basic:
    """Multiply, invert and add up what holds only rational numbers, such as a written design."""
    done = {}
    for node in expr.atoms(sp.MatMul, sp.Inverse, sp.Sum, MatrixElement):
        written = node.atoms(sp.ImmutableMatrix)
        is_rational = all(x.is_Rational for matrix in written for x in matrix)
        if written and is_rational and not node.free_symbols and not node.has(Data):
            with suppress(NonInvertibleMatrixError):
                done[node] = worked_out(node)
    return replace_symbols(expr, done) if done else expr


def _with_roots(expr: sp.Basic) -> sp.Basic:
    roots = (x for x in expr.atoms(sp.MatPow) if not x.exp.is_Integer)
    return replace_symbols(expr, {x: MatrixPower(_with_roots(x.base), x.exp) for x in roots})
