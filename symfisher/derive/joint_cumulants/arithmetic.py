"""The two ways to work with the entries of tensors: exact fractions, and forms in named parts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate, Steps, gradient
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries, at_index
from symfisher.algebra.matrix.forms import block_of
from symfisher.algebra.matrix.multilinear import Monomial, Multilinear
from symfisher.algebra.matrix.nodes import SymmetricSymbol, inner, product
from symfisher.algebra.matrix.summation import with_idle_sums_closed, without_deltas, written
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words, mask_with_signs
from symfisher.algebra.names import internal_name, unused_name
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import Fraction, TooLargeError
from symfisher.algebra.scalar.linear import common_field
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.inversion import LONGEST_UNNAMED
from symfisher.derive.joint_cumulants.tables import in_lowest_terms
from symfisher.derive.matrix.definitions import auxiliary_domain, defined_symbols
from symfisher.derive.regression import column_of
from symfisher.errors import NoClosedFormError
from symfisher.result import Alias, Result

Place = tuple[int, ...]  # the number of a coordinate, for each axis

ENTRY = sp.Symbol(internal_name("entry"), integer=True)  # of a vector, in a form that picks it

_LARGEST_FRACTION, _LARGEST_WRITTEN = 1500, 150  # in terms
_LONGEST_TIDIED, _LONGEST_UNFOLDED = 200, 4000


class Arithmetic(ABC):
    """Values have + and *, and 0 is false. What is not abstract here concerns only forms."""

    def __init__(self, coordinates: Sequence[Coordinate], setting: Result) -> None:
        self.coordinates, self.setting = coordinates, setting
        scalar = (c for c in setting.conditions if not c.has(sp.MatrixExpr))
        self.domain = narrow(setting.domain, *scalar)
        self.aliases: list[Alias] = []

    @abstractmethod
    def of(self, expr: sp.Expr) -> Any: ...

    @abstractmethod
    def expr(self, value: Any) -> sp.Expr: ...

    @abstractmethod
    def reciprocal(self, value: Any) -> Any: ...

    @abstractmethod
    def shortest(self, expr: sp.Expr, probe: sp.Basic) -> sp.Basic:
        """The form of a final value, or of its gradient if `probe` is a direction."""

    def kept(self, value: Any) -> Any:
        return value

    def renamed(self, value: Any, names: Steps) -> Any:
        return value

    def traced(self, value: Any, pairs: Steps) -> Any:
        return value

    def named(self, value: Any, stem: str, place: Place) -> Any:
        return value

    def block(self, value: Any, stem: str, place: Place, steps: Sequence[sp.Basic]) -> Any:
        return value

    def over_entries(self, value: Any) -> Any:
        return value


class Exact(Arithmetic):
    """Rational functions of the atoms in `exprs`, which are scalars. Long ones are given up."""

    def __init__(
        self, coordinates: Sequence[Coordinate], setting: Result, exprs: Sequence[sp.Expr]
    ) -> None:
        super().__init__(coordinates, setting)
        own = sp.Tuple(*dict.fromkeys(exprs))
        # Integrals seldom cancel, and each is best computed once.
        if not setting.can_unfold(own, 50 * _LONGEST_UNFOLDED) or setting.unfolded(own).has(
            sp.Integral
        ):
            raise TooLargeError
        plain, self._back = mask_with_signs(setting.unfolded(own), self.domain)
        self._field, fractions = common_field(plain, self.domain)
        self._known = dict(zip(own, map(self.kept, fractions), strict=True))

    def of(self, expr: sp.Expr) -> Fraction:
        return self._field.number(expr) if expr.is_Rational else self._known[expr]

    def reciprocal(self, value: Fraction) -> Fraction:
        return value**-1

    def kept(self, value: Fraction) -> Fraction:
        if value.size > _LARGEST_FRACTION:
            raise TooLargeError
        return value

    def expr(self, value: Fraction) -> sp.Expr:
        if (value := self._field.reduced(value)).size > _LARGEST_WRITTEN:
            raise TooLargeError
        return self._field.factored(value) if value else sp.S.Zero

    def shortest(self, expr: sp.Expr, probe: sp.Basic) -> sp.Basic:
        return tidy(expr, self.domain).xreplace(self._back)


class InParts(Arithmetic):
    """Multilinear forms, of which a scalar is the simplest."""

    def __init__(self, coordinates: Sequence[Coordinate], setting: Result) -> None:
        super().__init__(coordinates, setting)
        self._words = Words(self.domain + auxiliary_domain(setting.where))
        self._with_rules = Words(self._words.domain, STRUCTURE_RULES)
        self._names: dict[sp.Basic, sp.Basic] = {}

    def of(self, expr: sp.Expr) -> Multilinear:
        return Multilinear.of(expr, self._words)

    def expr(self, value: Multilinear) -> sp.Expr:
        return written(value, self._words, lambda vector: self._name(vector, "u"))

    def reciprocal(self, value: Multilinear) -> Multilinear:
        return self.of(1 / self.expr(value))

    def renamed(self, value: Multilinear, names: Steps) -> Multilinear:
        is_same = all(old == new for old, new in names.items())
        return value if is_same else value.renamed(names, self._words)

    def traced(self, value: Multilinear, pairs: Steps) -> Multilinear:
        for first, second in pairs.items():
            value = value.traced(first, second, self._words)
        return value

    def over_entries(self, value: Multilinear) -> Multilinear:
        atoms = (atom for key in value.terms for atom in key.atoms if atom.has(ENTRY))
        return value if (x := next(atoms, None)) is None else value.summed(ENTRY, x.parent.rows)

    def named(self, value: Multilinear, stem: str, place: Place) -> Multilinear:
        def coefficient(c: sp.Expr, key: Monomial) -> sp.Expr:
            c, used = self._short(c), [index for index in key.ranges if c.has(index)]
            if used[1:] or c.has(ENTRY):
                return c
            if not used:
                return self._name(c, _label(stem, place))
            factor, weight = c.as_independent(*used, as_Add=False)
            vector = Entries(key.ranges[used[0]], at_index(weight, INDEX, used[0]))
            name = self._name(vector, _label(stem, place))
            return c if name == vector else factor * name[used[0], 0]

        return with_idle_sums_closed(value, self._words).with_coefficients(coefficient)

    def block(
        self, value: Multilinear, stem: str, place: Place, steps: Sequence[sp.Basic]
    ) -> Multilinear:
        """A matrix parameter has Kronecker products as its blocks, so its forms stay."""
        if not steps:
            return self.named(self.of(self.expr(value)), stem, place)
        if any(step.cols != 1 for step in steps) or any(x.has(ENTRY) for x in value.terms.values()):
            return value
        expr, words, label = self.expr(value), self._words, _label(stem, place)
        if not steps[1:]:
            return self.of(inner(self._name(gradient(expr, steps[0], words), label), steps[0]))
        first, second = steps if place[0] <= place[1] else steps[::-1]
        matrix = block_of(expr, first, second, words).expr
        return self.of(
            inner(first, product(self._name(matrix, label, place[0] == place[1]), second))
        )

    def shortest(self, expr: sp.Expr, probe: sp.Basic) -> sp.Basic:
        if probe.is_Matrix:
            return self._cancelled(gradient(expr, probe, self._words))
        return self._cancelled(self._short(expr))

    def _cancelled(self, expr: sp.Basic) -> sp.Basic:
        """Without the names of matrices, their products may cancel."""
        found = replace(self.setting, where=tuple(self.aliases))
        with suppress(TooLargeError, NoClosedFormError):
            if self.domain.matrices and found.can_unfold(expr, _LONGEST_UNFOLDED):
                words = self._with_rules
                plain = words.normal(without_deltas(words.normal(found.unfolded(expr)), words))
                return min(plain, expr, key=lambda x: length(x) - LONGEST_UNNAMED * (x is plain))
        return expr

    def _short(self, expr: sp.Expr) -> sp.Expr:
        """Products of named parts would only be multiplied out."""
        expr = expr.xreplace({x: self._cancelled(x) for x in expr.atoms(sp.Trace)})
        if expr.has(*(x for x in self._names.values() if not x.is_Matrix)) or expr.has(sp.sign):
            return expr
        plain, back = mask_with_signs(expr, self.domain)
        (plain,) = in_lowest_terms([plain], self.domain)
        is_short = length(plain) <= _LONGEST_TIDIED and not plain.has(sp.Integral)
        return (tidy(plain, self.domain) if is_short else plain).xreplace(back)

    def _name(self, expr: sp.Basic, name: str, is_symmetric: bool = False) -> sp.Basic:
        if isinstance(expr, Entries) and isinstance(
            whole := column_of(expr.body, expr.rows), sp.MatrixSymbol
        ):
            return whole
        is_long = length(expr) > LONGEST_UNNAMED or expr.has(sp.Integral, sp.Sum, sp.Inverse)
        if expr not in self._names and is_long:
            where = [*self.setting.where, *self.aliases]
            name = unused_name(name, [*self.domain.symbols, *defined_symbols(where)])
            kind = SymmetricSymbol if is_symmetric else sp.MatrixSymbol
            symbol = kind(name, *expr.shape) if expr.is_Matrix else sp.Symbol(name, real=True)
            self._names[expr] = symbol
            self.aliases.append(Alias(symbol, expr))
        return self._names.get(expr, expr)


def _label(stem: str, place: Place) -> str:
    gap = "_" * (max(place, default=0) > 8)
    return f"{stem}_{gap.join(str(k + 1) for k in place)}".rstrip("_")
