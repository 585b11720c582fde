"""A segment θ C + D in a family's parameter, and what is known of its eigenvalues."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Bindings, Chart
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.intervals import Ends, between, positive_range
from symfisher.algebra.matrix.nodes import SymmetricSymbol, product, total
from symfisher.algebra.matrix.pencil import Eigenvalues, Interior, RationalPencil, as_rational
from symfisher.algebra.matrix.spectra import (
    Eigenspace,
    Span,
    Spectrum,
    alternates,
    joint_spectrum,
    relative_spectrum,
)
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.names import internal_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.matrix.definitions import names
from symfisher.derive.matrix.family import (
    MatrixFamily,
    defined,
    inherited_conditions,
    value_conditions,
)
from symfisher.derive.matrix.pullback import pullback
from symfisher.derive.shapes import label
from symfisher.result import Alias, Definition, step


@dataclass(frozen=True)
class Relative:
    """Eigenvalues that are only named, with the conditions for θ in terms of them."""

    spectrum: Spectrum
    where: tuple[Definition, ...]
    conditions: tuple[sp.Basic, ...]


@dataclass(frozen=True)
class Segment:
    """`parent` has a single matrix parameter. `domain` holds θ and the known symbols.

    Formulas are first found as sketches: in the parent's parameter, and in the letters `slope` and
    `level` for the direction and the base, so that sums within those are not multiplied out.
    """

    parent: MatrixFamily
    domain: Domain
    theta: sp.Symbol
    direction: sp.MatrixExpr
    base: sp.MatrixExpr
    bindings: Bindings

    @property
    def param(self) -> sp.MatrixSymbol:
        return self.parent.params[0]

    @property
    def size(self) -> sp.Expr:
        return self.param.rows

    @property
    def slope(self) -> sp.MatrixSymbol:
        return self.letter("C")

    @property
    def level(self) -> sp.MatrixSymbol:
        return self.letter("D")

    def letter(self, name: str) -> sp.MatrixSymbol:
        kind = SymmetricSymbol if self.parent.coordinates[0].symmetric else sp.MatrixSymbol
        return kind(internal_name(name), *self.param.shape)

    @cached_property
    def sign(self) -> int:
        """This is 1 or -1 if the parameter's set is a cone of definite matrices, and else 0."""
        return self.parent.domain.set_of(self.param).sign

    def within(self, domain: Domain) -> Segment:
        """Return the segment over a domain with more known symbols."""
        if domain == self.domain:
            return self
        parent = replace(self.parent.within(domain), domain=self.parent.domain)
        return replace(self, parent=parent, domain=domain)

    def point(self, theta: sp.Expr) -> sp.MatrixExpr:
        return total(product(theta, self.direction), self.base)

    def fresh(self, choices: str) -> Iterator[str]:
        return names(choices, [*self.domain.symbols, *self.family.symbols])

    @cached_property
    def sketch_words(self) -> Words:
        known = Domain(
            self.domain.variables,
            matrices=tuple(m for m in self.domain.matrices if m.symbol != self.param),
        )
        return Words(self.parent.words.domain + known)

    @cached_property
    def sketch(self) -> sp.Expr:
        """The information: the pullback along the line through the parent's parameter."""
        time = Coordinate(sp.Dummy("t", real=True))
        line = total(product(time.symbol, self.slope), self.param)
        form = pullback(
            self.parent.information, [line], [time], self.sketch_words, {time.symbol: 0}
        )
        return form.at([sp.S.One], [sp.S.One])

    def placed(self, sketch: sp.Basic) -> sp.Basic:
        """Return the sketch in the segment's own matrices."""
        values = {
            self.param: self.point(self.theta),
            self.slope: self.direction,
            self.level: self.base,
        }
        return sketch.xreplace(values)

    def plainly(self, sketch: sp.Basic) -> sp.Basic:
        """Place the sketch, and multiply it out if that makes it shorter."""
        placed = self.placed(sketch)
        return min(placed, self.words.normal(placed), key=length)

    @cached_property
    def family(self) -> MatrixFamily:
        """The family in θ, with its information as a trace."""
        change = {self.param: self.point(self.theta)}
        moved = replace(defined(lambda: self.parent.at(change), change), domain=self.domain)
        theta, information = Coordinate(self.theta), self.placed(self.sketch)
        steps = (
            step("the segment", self.param, change[self.param]),
            step("the information is pulled back", label("J"), information),
        )
        inherited = inherited_conditions(self.parent.domain, change, moved.words)
        return replace(
            moved,
            charts=(*moved.charts, Chart((self.param,), (change[self.param],))),
            information=Form(information * theta.left * theta.right, (theta,)),
            conditions=(*moved.conditions, *inherited),
            steps=moved.steps + steps,
        )

    @property
    def words(self) -> Words:
        return self.family.words

    @cached_property
    def other_conditions(self) -> tuple[sp.Basic, ...]:
        """These are the conditions beyond the definiteness of θ C + D."""
        change = {self.param: self.point(self.theta)}
        stated = [c for c in self.parent.domain.constraints if c.has(self.param)]
        own = replace_symbols((*self.parent.conditions, *stated), change)
        return (*own, *value_conditions([self.direction, self.base], self.domain))

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return (
            (*self.other_conditions, *self.ends.conditions) if self.ends else self.family.conditions
        )

    def is_congruent(self, sketch: sp.Expr) -> bool:
        """Say whether relative eigenvalues suffice to compute the sketch."""
        letters = [self.param, self.slope, self.level]
        return bool(self.sign) and all(
            alternates(x, letters) for x in hide_matrices(sketch)[1].values()
        )

    @cached_property
    def common(self) -> Spectrum | None:
        """The eigenvalues of direction and base, if structure gives them common eigenvectors."""
        pair = [self.direction, self.base]
        found = joint_spectrum(pair, self.size, self.fresh("j k l")) if self.sign else None
        return found and self._lettered(found)

    @cached_property
    def spectrum(self) -> Spectrum | None:
        """These are the common eigenvalues, or else plain ones relative to a definite matrix."""
        if self.common or not self.sign:
            return self.common
        found = relative_spectrum([self.direction, self.base], self.words)
        return found and self._lettered(found)

    def _lettered(self, spectrum: Spectrum) -> Spectrum:
        return tuple(
            self.eigenspace(
                space.value(self.direction), space.value(self.base), space.multiplicity, space.spans
            )
            for space in spectrum
        )

    def eigenspace(
        self,
        slope: sp.Expr,
        level: sp.Expr,
        multiplicity: sp.Expr = sp.S.One,
        spans: tuple[Span, ...] = (),
        origin: sp.Expr = sp.S.Zero,
    ) -> Eigenspace:
        """Make the space whose eigenvalue is `level` at θ = origin."""
        values = {
            self.slope: slope,
            self.level: level - origin * slope,
            self.param: level + (self.theta - origin) * slope,
        }
        return Eigenspace(values, multiplicity, spans)

    @cached_property
    def rational(self) -> RationalPencil | None:
        """The pencil, with the cone's sign, if it is small and exact and has no structure."""
        size = self.bindings.to_numbers(self.size)
        if self.spectrum or not self.sign or not size.is_Integer or size > MOST_EXACT_ROWS:
            return None
        direction, base = (
            as_rational(self.bindings.to_numbers(x)) for x in (self.direction, self.base)
        )
        if direction is None or base is None:
            return None
        return RationalPencil(self.sign * direction, self.sign * base)

    @cached_property
    def is_exact(self) -> bool:
        """Say whether formulas are worked out for the numbers in the matrices."""
        return self.rational is not None and self.is_congruent(self.sketch)

    @cached_property
    def rational_interval(self) -> tuple[sp.Expr, sp.Rational, sp.Expr] | None:
        return self.rational.interval() if self.rational else None

    @cached_property
    def ends(self) -> Ends | None:
        """θ C + D is definite between these, if they have a closed form."""
        if self.spectrum:
            slope, level = (product(self.sign, x) for x in (self.slope, self.level))
            return positive_range(self.spectrum, slope, level, self.theta, self.words)
        if self.is_exact and self.rational_interval:
            return between(self.theta, *self.rational_interval[::2])
        return None

    @cached_property
    def origin(self) -> sp.Expr:
        """A valid θ: 0 if the base is known to be one."""
        if self.is_exact and self.rational_interval:
            return self.rational_interval[1]
        if definite_sign(self.base, self.words) == self.sign:
            return sp.S.Zero
        return Interior(product(self.sign, self.direction), product(self.sign, self.base))

    def eigenvalues_at(self, origin: sp.Expr) -> Eigenvalues:
        return Eigenvalues(
            product(self.sign, self.direction), product(self.sign, self.point(origin))
        )

    @cached_property
    def relative(self) -> Relative:
        """The eigenvalues a of (θ0 C + D)⁻¹ C, for a valid θ0."""
        origin, where = self.origin, []
        if isinstance(origin, Interior):
            where.append(
                Alias(
                    origin := sp.Symbol(next(self.fresh(f"{self.theta}0")), real=True), self.origin
                )
            )
        values = sp.IndexedBase(next(self.fresh("a b lam")), real=True)
        where.append(Alias(values, self.eigenvalues_at(origin)))
        span = Span(sp.Symbol(next(self.fresh("j k l")), integer=True), sp.S.Zero, self.size - 1)
        space = self.eigenspace(
            self.sign * values[span.index], sp.S(self.sign), spans=(span,), origin=origin
        )
        extremes = (1 + (self.theta - origin) * values[j] for j in (span.first, span.last))
        return Relative(
            (space,), tuple(where), tuple(sp.Gt(x, 0, evaluate=False) for x in extremes)
        )
