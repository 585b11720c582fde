"""Sums over the entries of vectors, and the names that keep a derivation short."""

from __future__ import annotations

from itertools import combinations

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.entrywise.nodes import INDEX, at_index, over_entries
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.gaussian.arithmetic import Arithmetic, Grid
from symfisher.derive.gaussian.low_rank import Along, NoStructure
from symfisher.derive.indexed.gaps import fill_gaps
from symfisher.result import Alias, Step, step

_MOST_WRITTEN_TERMS = 200
# Once many parts have names, a long formula in them is no easier to read than one more name.
_FEW_NAMES = 3
_LONGEST_UNNAMED, _LONGEST_TIDIED = (160, 4), (400, 110)


def places_in(size: sp.Expr) -> Variable:
    return Variable(INDEX, sp.S.Zero, size - 1, True, True, True)


class Notes:
    """Tidies real scalars and names the long ones. It notes the conditions of its sums."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.conditions: list[sp.Basic] = []
        self.steps: list[Step] = []
        self._names: dict[sp.Expr, sp.Symbol] = {}
        self._sums: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}

    @property
    def aliases(self) -> list[Alias]:
        return [Alias(symbol, meaning) for meaning, symbol in self._names.items()]

    def tidied(self, value: sp.Expr) -> sp.Expr:
        plain, back = hide_matrices(value)
        is_short = length(plain) < _LONGEST_TIDIED[len(self._names) > _FEW_NAMES]
        return tidy(plain, self.domain).xreplace(back) if is_short else value

    def short(self, value: sp.Expr, stem: str) -> sp.Expr:
        sign, value = sp.signsimp(value).as_coeff_Mul()
        value = self.tidied(value)
        longest = _LONGEST_UNNAMED[len(self._names) > _FEW_NAMES]
        return sign * (self.named(value, stem) if length(value) > longest else value)

    def matrix(
        self, exact: Arithmetic, grid: Grid, stem: str, below: sp.Expr = sp.S.One
    ) -> sp.Matrix:
        """The complex matrix over a real divisor, in short parts."""
        pairs = [exact.parts(entry) for row in grid for entry in row]
        entries = [
            self.short(x / below, stem) + sp.I * self.short(y / below, stem) for x, y in pairs
        ]
        return sp.Matrix(len(grid), len(entries) // max(len(grid), 1), entries)

    def named(self, value: sp.Expr, stem: str) -> sp.Expr:
        if -value in self._names:
            return -self._names[-value]
        if value not in self._names:
            count = sum(symbol.name.startswith(stem + "_") for symbol in self._names.values())
            name = unused_name(f"{stem}_{count + 1}", [*self.domain.symbols, *self._names.values()])
            self._names[value] = sp.Symbol(name, real=True)
        return self._names[value]

    def total(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        """The sum of a complex general entry over a vector."""
        plain, back = hide_matrices(entry)
        moving = [INDEX, *(mask for mask, atom in back.items() if INDEX in atom.free_symbols)]
        found = list(parts(plain, moving).items())
        if found[1:] and not back and self._may_have_pole(plain, size):  # it may be removable
            factor, whole = sp.factor_terms(sp.Add(*(c * x for x, c in found))).as_independent(
                INDEX, as_Add=False
            )
            found = [(whole, factor)]
        return sp.Add(*(c.xreplace(back) * self._of_part(x.xreplace(back), size) for x, c in found))

    def _may_have_pole(self, entry: sp.Expr, size: sp.Expr) -> bool:
        places = self.domain.extended(places_in(size))
        below = (x.base for x in entry.atoms(sp.Pow) if x.exp.is_negative and x.base.has(INDEX))
        return not all(x.has(sp.I) or holds(sp.Ne(x, 0, evaluate=False), places) for x in below)

    def _of_part(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        if entry.has(Along):
            return self._over_grid(entry, size)
        (a, x), (b, y) = (part.as_coeff_Mul() for part in complex_parts(entry))
        return (a and a * self._of_real(x, size)) + sp.I * (b and b * self._of_real(y, size))

    def _over_grid(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        """A product of one factor for each axis has the product of their sums."""
        factors = sp.sift(sp.Mul.make_args(entry), lambda x: frozenset(x.atoms(Along)))
        axes = list(sp.ordered(entry.atoms(Along)))
        if set(factors) != {frozenset([axis]) for axis in axes}:
            raise NoStructure
        for (_, s, m), (_, t, n) in combinations((axis.args for axis in axes), 2):
            if not ((s / (t * n)).is_integer or (t / (s * m)).is_integer):
                raise NoStructure
        found = size
        for axis in axes:
            own = sp.Mul(*factors[frozenset([axis])])
            if INDEX in own.xreplace({axis: sp.Dummy(integer=True)}).free_symbols:
                raise NoStructure
            found *= self.total(own.xreplace({axis: INDEX}), axis.args[2]) / axis.args[2]
        return found

    def _of_real(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        if (entry, size) not in self._sums:
            self._sums[entry, size] = self._added(entry, size)
        return self._sums[entry, size]

    def _added(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        index = places_in(size)
        is_written = size == 1 or entry.has(sp.ImmutableMatrix, sp.KroneckerDelta)
        if is_written and size.is_Integer and size <= _MOST_WRITTEN_TERMS:
            found = sp.Add(*(at_index(entry, place) for place in range(size)))
            if entry.has(sp.KroneckerDelta) or size == 1:
                return found
        elif not entry.has(sp.MatrixExpr) and (closed := closed_sum(entry, index, self.domain)):
            self.conditions += closed[1]
            found = sp.Add(*map(self.tidied, closed[0]))
        else:
            entry = entry if entry.has(sp.MatrixExpr) else fill_gaps(entry, index, self.domain)
            return self.named(over_entries(entry, size), "s")
        if not found.is_polynomial(*size.free_symbols) or found.has(sp.sin, sp.cos):
            found = self.named(found, "s")
        if entry != 1:
            self.steps.append(step("a sum over the entries", over_entries(entry, size), found))
        return found
