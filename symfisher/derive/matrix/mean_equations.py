"""The mean equations of a family in vectors, reduced to equations in a few scalars.

A cumulant such as -p log(t² - sᵀs) couples the entries of s only through scalars. While those are
held still, each vector follows from a linear equation, or entry by entry. Putting the vectors back
into the scalars then leaves a system whose size does not depend on theirs.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import sympy as sp

from symfisher.algebra.domain import Domain, Variable, assumptions_of_sign, range_of_sign
from symfisher.algebra.matrix.calculus import Steps, differential, gradient, leftwards, rightwards
from symfisher.algebra.matrix.conditions import at_every_entry, in_plain_terms, scalar_view
from symfisher.algebra.matrix.definite import scalar_sign
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries, entry_of, general_entry
from symfisher.algebra.matrix.equations import solve_by_isolation
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.names import internal_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import essential, narrow, positive, where_real
from symfisher.algebra.scalar.equations import system_solutions
from symfisher.algebra.scalar.probe import SAME, probes, value_at
from symfisher.algebra.scalar.tidy import tidy
from symfisher.derive.matrix.family import MatrixFamily, inherited_conditions, words_for
from symfisher.errors import DeclarationError, NoClosedFormError

Equation = tuple[sp.Basic, sp.Basic]
Values = dict[sp.Basic, sp.Basic]

_MOST_SCALARS, _MOST_CANDIDATES, _PROBES = 6, 8, 12


@dataclass(frozen=True)
class InverseMean:
    """The canonical parameters and the covariance by the means, and where those have a root."""

    values: tuple[sp.Basic, ...]
    covariance: sp.Expr
    conditions: tuple[sp.Basic, ...]


@dataclass(frozen=True)
class MeanEquations:
    """In `function`, each sum under a logarithm or a root is w^-order, for a positive symbol w.

    `insides` has the sum and the order for each w. The means are then polynomials in w.
    """

    family: MatrixFamily
    function: sp.Expr
    insides: tuple[tuple[sp.Symbol, sp.Expr, int], ...] = ()

    @classmethod
    def of(cls, family: MatrixFamily) -> MeanEquations:
        plain, back = hide_matrices(family.cumulant.function)
        moving = [*family.params, *(mask for mask, x in back.items() if x.has(*family.params))]
        orders: dict[sp.Expr, int] = {}
        walk = sp.preorder_traversal(plain)
        for node in walk:
            if isinstance(node, sp.log) or (node.is_Pow and not node.exp.is_integer):
                known, inside = node.args[0].as_independent(*moving, as_Add=False)
                inside = 1 / inside if inside.is_Pow and inside.exp == -1 else inside
                if inside.is_Add and scalar_sign(known.xreplace(back), family.words) == 1:
                    order = node.exp.as_coeff_Add()[0].q if node.is_Pow else 1
                    orders[inside] = math.lcm(orders.get(inside, 1), order)
                    walk.skip()
        symbols = {x: _symbol(f"w{k}", 1) for k, x in enumerate(orders)}
        function = plain.xreplace({x: symbols[x] ** -orders[x] for x in orders}).xreplace(back)
        return cls(
            family, function, tuple((symbols[x], x.xreplace(back), orders[x]) for x in orders)
        )

    @cached_property
    def words(self) -> Words:
        own = (_variable(w) for w, _, _ in self.insides)
        return words_for(self.family.cumulant, self.family.domain.extended(*own))

    @cached_property
    def mean(self) -> tuple[sp.Basic, ...]:
        return tuple(gradient(self._slope, c.left, self.words) for c in self.family.coordinates)

    def has_positive_entries(self, vector: sp.MatrixExpr) -> bool:
        return scalar_sign(general_entry(vector).xreplace(self._entries), self.words) == 1

    @cached_property
    def _entries(self) -> Values:
        """A symbol for the general entry of each vector, with the sign that all of them have."""
        found, family = {}, self.family
        for k, x in enumerate(x for x in family.params if x.is_Matrix and x.cols == 1):
            stated = (
                s
                for s in (1, -1)
                if at_every_entry(sp.Gt(s * entry_of(x), 0, evaluate=False), x.rows)
                in family.conditions
            )
            found[entry_of(x)] = _symbol(
                f"x{k}", next(stated, scalar_sign(entry_of(x), self.words))
            )
        return found

    @cached_property
    def _slope(self) -> sp.Expr:
        return self._differential(self.function, leftwards(self.family.coordinates))

    def _differential(self, expr: sp.Expr, steps: Steps) -> sp.Expr:
        own = {w: -(w ** (n + 1)) / n * differential(x, steps) for w, x, n in self.insides}
        return self.words.normal(differential(expr, {**steps, **own}))

    def solve(self, means: Sequence[sp.Basic], domain: Domain) -> InverseMean | None:
        """Return the root, if one formula gives it. `domain` has the means and what is known."""
        with suppress(NoClosedFormError, ZeroDivisionError):
            found = list(islice(self._solutions(means, domain), 2))
            if len(found) == 1:
                return found[0]
        plain = MeanEquations(self.family, self.family.cumulant.function)
        return plain.solve(means, domain) if self.insides else None

    def _solutions(self, means: Sequence[sp.Basic], domain: Domain) -> Iterator[InverseMean]:
        params = self.family.params
        vectors, scalars = sp.sift(params, lambda x: bool(x.is_Matrix), binary=True)
        hidden = hide_matrices(sp.Tuple(*self.mean))[1].values()
        parts = [x for x in hidden if x.has(*params) and INDEX not in x.free_symbols]
        held = {x: _symbol(f"q{k}", scalar_sign(x, self.words)) for k, x in enumerate(parts)}
        unknowns = [*scalars, *held.values(), *(w for w, _, _ in self.insides)]
        if len(unknowns) > _MOST_SCALARS or sp.Tuple(*parts).has(sp.Determinant, sp.Inverse):
            return
        words = words_for(self.family.cumulant, domain.extended(*map(_variable, unknowns)))
        pairs = [(x.xreplace(held), m) for x, m in zip(self.mean, means, strict=True)]
        own, others = sp.sift(pairs, lambda pair: bool(pair[1].is_Matrix), binary=True)
        for columns in _vectors(own, vectors, self._entries, words):

            def reduced(x: sp.Basic, columns: Values = columns) -> sp.Basic:
                return words.normal(x.xreplace(columns))

            equations = [
                *others,
                *((reduced(x), q) for x, q in held.items()),
                *((reduced(x.xreplace(held)), w**-n) for w, x, n in self.insides),
            ]
            for numbers, needs in _roots(
                equations, unknowns, words_for(self.family.cumulant, domain)
            ):
                values = {s: reduced(s).xreplace(numbers) for s in params}
                bend = self._differential(self._slope, rightwards(self.family.coordinates))
                covariance = reduced(bend.xreplace(held)).xreplace(numbers)
                with suppress(DeclarationError):  # this root lies outside the domain
                    yield self._within(values, covariance, needs, domain)

    def _within(
        self, values: Values, covariance: sp.Expr, needs: Sequence[sp.Basic], domain: Domain
    ) -> InverseMean:
        family, words = self.family, words_for(self.family.cumulant, domain)
        stated = replace_symbols(family.conditions, values)
        inherited = inherited_conditions(family.domain, values, words)
        conditions = in_plain_terms((*needs, *inherited, *stated), words)
        if sp.false in conditions:
            raise DeclarationError("No mean has this root.")
        return InverseMean(
            tuple(map(words.normal, values.values())), words.normal(covariance), conditions
        )


def _vectors(
    equations: Sequence[Equation], unknowns: Sequence[sp.Basic], entries: Values, words: Words
) -> Iterator[Values]:
    """Candidates for vectors that stand alone in their equations, or entry by entry."""
    if (found := solve_by_isolation(equations, unknowns, words, any_factor=True)) is not None:
        yield found
    elif all(x.cols == 1 for x in unknowns):
        pairs = [(general_entry(x).xreplace(entries), entry_of(m)) for x, m in equations]
        if not any(x.has(*unknowns) for x, _ in pairs):
            for root, _ in _roots(pairs, list(entries.values()), words):
                yield {x: Entries(x.rows, root[entries[entry_of(x)]]) for x in unknowns}


def _roots(
    equations: Sequence[Equation], unknowns: Sequence[sp.Symbol], words: Words
) -> Iterator[tuple[Values, tuple[sp.Basic, ...]]]:
    """Each root, with the conditions for it to be real and to have the signs of the unknowns."""
    pairs, back, domain = scalar_view([sp.Tuple(*pair) for pair in equations], words)
    if sp.Tuple(*back.values()).has(*unknowns):  # as in the trace of the inverse of a sum
        return
    whole = domain.extended(*map(_variable, unknowns))
    seen = []
    for root in islice(
        system_solutions([a - b for a, b in pairs], unknowns, whole), _MOST_CANDIDATES
    ):
        if sp.Tuple(*root.values()).has(sp.nan, sp.zoo):
            continue
        root = {x: tidy(root[x], domain) for x in unknowns}
        signs = [positive(s * root[x], domain) for x in unknowns if (s := _sign(x))]
        needs = essential((*where_real(sp.Tuple(*root.values()), domain), *signs), domain)
        if root in seen or sp.false in needs:
            continue
        seen.append(root)
        if _are_met([pair.xreplace(root) for pair in pairs], narrow(domain, *needs)):
            yield replace_symbols((root, needs), back)


def _are_met(equations: Iterable[sp.Tuple], domain: Domain) -> bool:
    """Squaring and clearing denominators bring in false roots."""
    points = probes(domain, _PROBES)
    return bool(points) and all(
        math.isclose(value_at(left, point), value_at(right, point), rel_tol=SAME)
        for left, right in equations
        for point in points
    )


def _symbol(name: str, sign: int | None) -> sp.Symbol:
    return sp.Symbol(internal_name(name), **assumptions_of_sign(sign))


def _sign(symbol: sp.Symbol) -> int | None:
    return 1 if symbol.is_positive else -1 if symbol.is_negative else None


def _variable(symbol: sp.Symbol) -> Variable:
    return Variable(symbol, *range_of_sign(_sign(symbol)))
