"""From a layout to a SymPy expression, with signs, powers and logarithms as people write them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import Field, base_and_exponent, summands
from symfisher.algebra.scalar.layout import ExpandedLayout, Layout, ProductLayout, SumLayout
from symfisher.algebra.scalar.normal import is_scalar
from symfisher.algebra.scalar.signs import sign_of

LONGEST_WITH_PROVED_SIGN = 30
_LONGEST_EXPANDED_ARGUMENT = 12


@lru_cache(maxsize=8192)
def length(expr: sp.Basic) -> int:
    """Count roughly the signs that it takes to print `expr`."""
    if expr.is_Atom:
        if not expr.is_Rational:
            return 1
        return 1 + (abs(expr.p) != 1 != expr.q) + (expr.p * expr.q).bit_length() // 20
    if expr.is_Pow and expr.exp == -1:
        return length(expr.base)
    if expr.is_Mul or expr.is_Add:
        parts = [arg for arg in expr.args if expr.is_Add or arg != -1]
        return sum(map(length, parts)) + len(parts) - 1
    return sum(map(length, expr.args)) + (not expr.is_Pow)


def write_layout(
    layout: Layout, field: Field, domain: Domain, tidy: Callable[..., sp.Expr]
) -> sp.Expr:
    """`tidy` is applied to exponents and to the arguments of functions."""
    return _Writer(field, domain, tidy).written(layout)


@dataclass(frozen=True)
class _Writer:
    field: Field
    domain: Domain
    tidy: Callable[..., sp.Expr]

    def written(self, layout: Layout) -> sp.Expr:
        if isinstance(layout, SumLayout):
            return self._sum([self.written(term) for term in layout.terms])
        if isinstance(layout, ExpandedLayout):
            terms = layout.polynomial.terms()
            return self._sum(
                [self._product(sp.Integer(int(c)), [self.field.monomial(m)]) for m, c in terms]
            )
        return self._product(*self._upright_factors(layout))

    def _upright_factors(self, layout: ProductLayout) -> tuple[sp.Rational, list[sp.Expr]]:
        """Each sum is turned to be positive, or else to have the fewer minus signs."""
        constant, factors, undecided = layout.constant, [], []
        for inner, power in layout.factors:
            if isinstance(inner, ExpandedLayout) and len(inner.polynomial) == 1:
                factors.append((self.field.expanded(inner.polynomial), power))
                continue
            factor = self.written(inner)
            is_short = length(factor) < LONGEST_WITH_PROVED_SIGN
            sign = sign_of(factor, self.domain) if is_short else None
            if sign == -1 or (sign is None and minus_signs(factor) > minus_signs(-factor)):
                factor, constant = -factor, constant * (-1) ** abs(power)
            if sign is None and power % 2 and factor.is_Add:
                undecided.append(len(factors))
            factors.append((factor, power))
        for place in undecided:
            factor, power = factors[place]
            if constant < 0 and minus_signs(-factor) <= minus_signs(factor) + (power > 0):
                factors[place], constant = (-factor, power), -constant
        return constant, [factor**power for factor, power in factors]

    def _product(self, constant: sp.Rational, factors: list[sp.Expr]) -> sp.Expr:
        """A product in which each base appears once, and so does each symbolic exponent."""
        exponents = defaultdict(list)
        number, rest = sp.Mul(*factors).as_coeff_Mul()
        for factor in sp.Mul.make_args(rest):
            base, exponent = base_and_exponent(factor)
            exponents[base].append(exponent)
        bases: dict[sp.Expr, sp.Expr] = {}
        roots: dict[sp.Expr, sp.Expr] = {}
        plain = [constant * number]
        for base, found in exponents.items():
            exponent = self._argument(sp.Add(*found))
            base = self._inside(base) if not (base.is_Add and exponent.is_Integer) else base
            is_root_of_sum = base.is_Add and exponent.is_Rational and not exponent.is_Integer
            if is_root_of_sum and sign_of(base, self.domain) == 1:
                roots[exponent] = roots.get(exponent, 1) * base
            elif exponent.is_Number or base is sp.E or sign_of(base, self.domain) != 1:
                plain.append(base**exponent)
            elif -exponent in bases:
                bases[-exponent] /= base
            else:
                bases[exponent] = bases.get(exponent, 1) * base
        for exponent, base in bases.items():
            upside_down = exponent.could_extract_minus_sign() and sp.denom(base) != 1
            plain.append((1 / base) ** -exponent if upside_down else base**exponent)
        plain += [(self.tidy(b, self.domain) if b.is_Mul else b) ** n for n, b in roots.items()]
        return sp.Mul(*plain)

    def _argument(self, expr: sp.Expr) -> sp.Expr:
        """Tidied, but 1 - 2/k rather than (k - 2)/k."""
        if expr.is_Atom:
            return expr
        factored = self.tidy(expr, self.domain)
        if (
            not factored.is_Mul
            or length(factored) > _LONGEST_EXPANDED_ARGUMENT
            or sp.denom(factored).has(sp.Add)
        ):
            return factored
        expanded = sp.Add(*(c * term for term, c in summands(factored).items()))
        return expanded if length(expanded) <= length(factored) else factored

    def _inside(self, atom: sp.Expr) -> sp.Expr:
        if atom.is_Add:
            return self.tidy(atom, self.domain)
        if isinstance(atom, sp.Piecewise):
            return sp.Piecewise(
                *((self.tidy(value, self.domain), test) for value, test in atom.args)
            )
        if isinstance(atom, sp.log) and isinstance(atom.args[0], sp.gamma):
            return sp.loggamma(self._argument(atom.args[0].args[0]))
        if isinstance(atom, sp.hyper):
            above, below = (list(map(self._argument, side)) for side in (atom.ap, atom.bq))
            return sp.hyper(above, below, self._argument(atom.argument))
        if not atom.is_Function or not all(map(is_scalar, atom.args)):
            return atom
        args = tuple(map(self._argument, atom.args))
        if isinstance(atom, sp.gamma) and args[0].is_integer and args[0].as_coeff_Add()[0] == 1:
            return sp.factorial(args[0] - 1)
        return atom if args == atom.args else atom.func(*args)

    def _sum(self, terms: list[sp.Expr]) -> sp.Expr:
        """A sum in which logarithms with one coefficient are gathered."""
        arguments: dict[sp.Expr, sp.Expr] = {}
        others = []
        for term in sp.Add.make_args(sp.Add(*terms)):
            coefficient, last = term.as_coeff_Mul()
            if not isinstance(last, sp.log) or sign_of(last.args[0], self.domain) != 1:
                others.append(term)
            else:
                size = abs(coefficient)
                arguments[size] = arguments.get(size, 1) * last.args[0] ** sp.sign(coefficient)
        logs = (
            -size * sp.log(1 / inner) if sp.numer(inner) == 1 else size * sp.log(inner)
            for size, inner in arguments.items()
        )
        return sp.Add(*others, *logs)


def minus_signs(expr: sp.Expr) -> int:
    return sum(bool(term.as_coeff_Mul()[0] < 0) for term in sp.Add.make_args(expr))
