"""The mean and the covariance of a Gaussian vector, which may be complex."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.names import numbered_names
from symfisher.algebra.records import map_record, replace_symbols
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.sets import MatrixSet

_LARGEST_KEPT = 6
_SIZED = (sp.Identity, sp.ZeroMatrix, sp.OneMatrix, sp.MatrixSymbol, Indexwise, Structured, sp.Sum)


def slope_of(matrix: sp.MatrixExpr, param: sp.Symbol) -> sp.MatrixExpr:
    if isinstance(matrix, sp.MatrixBase) and not matrix.has(sp.MatrixSymbol):
        return matrix.applyfunc(lambda entry: derivative(entry, param))
    return differential(matrix, {param: sp.S.One})


@dataclass(frozen=True)
class Moments:
    """If it `is_complex`, the vector is circular, and `cov` is E[r rᴴ] for its residual r."""

    mean: sp.MatrixExpr
    cov: sp.MatrixExpr
    is_complex: bool

    @property
    def size(self) -> sp.Expr:
        return sp.S(self.cov.rows)

    @property
    def written(self) -> sp.Tuple:
        return sp.Tuple(self.mean, self.cov)

    def slope(self, param: sp.Symbol) -> Moments:
        mean, cov = (slope_of(matrix, param) for matrix in self.written)
        return Moments(mean, cov, self.is_complex)

    def as_real(self) -> Moments:
        """Those of the real parts stacked on the imaginary parts."""
        if not self.is_complex:
            return self
        (x, y), (a, b) = complex_parts(self.mean), complex_parts(self.cov)
        cov = product(sp.S.Half, sp.BlockMatrix([[a, product(-1, b)], [b, a]]))
        return Moments(sp.BlockMatrix([[x], [y]]), cov, False)


def with_symbolic_sizes(
    moments: Moments, domain: Domain, taken: Sequence[sp.Basic]
) -> tuple[Moments, Domain, dict[sp.Basic, sp.Basic]]:
    """With symbols for large sizes and long lists, so that a check is quick; and their values."""
    size, parents = moments.size, {x.parent for x in moments.written.atoms(MatrixElement)}
    lists = (x for x in sp.ordered(parents) if x.shape == (size, 1) and not x.free_symbols)
    names = numbered_names("z", taken)
    columns = {
        x: sp.MatrixSymbol(next(names), size, 1) for x in lists if isinstance(x, sp.MatrixBase)
    }
    whole = moments.written.xreplace(columns)
    if not size.is_Integer or size <= _LARGEST_KEPT or whole.has(sp.ImmutableMatrix):
        return moments, domain, {}
    grids = {tuple(max(x.shape) for x in k.args) for k in whole.atoms(sp.KroneckerProduct)}
    lengths, *others = grids or [(size,)]
    if others or sp.Mul(*lengths) != size or 1 in lengths:
        return moments, domain, {}
    names = numbered_names("size", taken)
    symbols = {n: sp.Symbol(next(names), integer=True, positive=True) for n in set(lengths)}
    sizes = symbols | {size: sp.Mul(*map(symbols.get, lengths))}

    def resized(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Sum):
            ends = ((i, a, sizes.get(b + 1, b + 1) - 1 if a == 0 else b) for i, a, b in node.limits)
            return sp.Sum(node.function, *ends)
        count = 1 if isinstance(node, Structured) else len(node.args) - isinstance(node, Indexwise)
        return node.func(*(sizes.get(x, x) for x in node.args[:count]), *node.args[count:])

    def general(expr: sp.Basic) -> sp.Basic:
        found: dict[sp.Basic, sp.Basic] = {}
        for node in sorted(expr.atoms(*_SIZED), key=lambda x: len(x.atoms(*_SIZED))):
            found[node] = resized(node.func(*(arg.xreplace(found) for arg in node.args)))
        return expr.xreplace(found)

    sets = {x: MatrixSet.POSITIVE if min(x) > 0 else MatrixSet.REAL for x in columns}
    domain += Domain(matrices=tuple(MatrixVariable(columns[x], sets[x]) for x in columns))
    moments, domain = map_record((replace_symbols(moments, columns), domain), general)
    values = {general(symbol): value for value, symbol in (symbols | columns).items()}
    added = (Variable(x, sp.S.One, lower_closed=True, integer=True) for x in symbols.values())
    return moments, Domain(tuple(added)) + domain, values
