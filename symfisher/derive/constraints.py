"""Equalities between scalar parameters: the directions that they leave, and shorter forms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symfisher.algebra.corners import nonzero
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import is_undefined, jacobian, substitute
from symfisher.algebra.scalar.linear import determinant, null_space
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.errors import NoClosedFormError

_LONGEST_SHORTENED, _MOST_TRIALS = 200, 300


class Constraints:
    """Each of `gaps` is 0. `values` are those of the parameters that can be solved for."""

    def __init__(self, gaps: Sequence[sp.Expr], params: Sequence[sp.Symbol], domain: Domain):
        self._gaps, self._params, self._domain = gaps, params, domain
        self.slopes = jacobian(gaps, params)
        self.values: dict[sp.Basic, sp.Expr] = {}
        for gap in gaps:
            rules = self._rules(substitute(gap, self.values))
            if solved := [rule for rule in rules if rule[0].is_Symbol][-1:]:
                new = dict(solved)
                self.values = {p: substitute(x, new) for p, x in self.values.items()} | new

    def tangents(self) -> list[sp.Matrix]:
        """The directions in which the parameters may move. The later ones follow the earlier."""
        order = sorted(range(len(self._params)), key=self._is_solved, reverse=True)
        found = null_space(self.slopes[:, order], self._domain)
        return [sp.Matrix([v[order.index(k)] for k in range(len(order))]) for v in found]

    def independence(self) -> list[sp.Basic]:
        """The conditions on known symbols alone, without which the slopes lose their rank."""
        slopes = substitute(sp.ImmutableMatrix(self.slopes), self.values)
        if slopes.free_symbols <= {*self._params} or is_undefined(slopes):
            return []
        factors = powers(determinant(slopes * slopes.T), self._domain).items()
        known = (x for x, power in factors if power.is_positive and not x.has(*self._params))
        return [condition for x in known for condition in nonzero(x, self._domain)]

    def _is_solved(self, place: int) -> bool:
        return self._params[place] in self.values

    def imposed(self, matrix: sp.Matrix) -> sp.Matrix:
        """With the values put in, so that the rank is that where the equalities hold."""
        found = substitute(sp.ImmutableMatrix(matrix), self.values)
        if is_undefined(found):
            shown = ", ".join(f"{param} = {value}" for param, value in self.values.items())
            raise NoClosedFormError(
                f"Where {shown}, the information or the target's slope has no value. Set that with "
                "fix(), which takes the limit of the law."
            )
        zeros = (x for x in found.atoms(sp.Integral, sp.Sum) if is_zero(x.function, self._domain))
        return tidy(found.xreplace(dict.fromkeys(zeros, sp.S.Zero)), self._domain)

    def shortened(self, matrix: sp.Matrix) -> sp.Matrix:
        """Each entry in the shortest form that one equality after another gives it."""
        forms, trials = {entry: entry for entry in matrix}, 0
        for gap in self._gaps:
            rules = list(self._rules(gap))
            for entry, form in forms.items():
                usable = [r for r in rules if form.has(*r[0].free_symbols)]
                trials += len(usable)
                if trials < _MOST_TRIALS and length(form) < _LONGEST_SHORTENED:
                    others = (form.subs(*rule) for rule in usable)
                    others = (tidy(x, self._domain) for x in others if not is_undefined(x))
                    forms[entry] = min([form, *others], key=length)
        return matrix.applyfunc(forms.get)

    def _rules(self, gap: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """A parameter or its square, with its value. No divisor in that may vanish."""
        for param in self._params:
            terms = coefficients(gap, param) or {}
            if set(terms) - {0} in ({1}, {2}) and not nonzero(terms[max(terms)], self._domain):
                value = -terms.get(0, sp.S.Zero) / terms[max(terms)]
                yield param ** max(terms), tidy(value, self._domain)
