"""An integral after a change of variable, and the elementary changes that lead to one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import derivative, substitute
from symfisher.algebra.scalar.field import Field
from symfisher.algebra.scalar.normal import normal, powers
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.expect.cases import NoRuleError, decided_sign
from symfisher.expect.terms import Extent, split_constant

# Every frame uses one of these two, so that equal integrals are seen to be equal.
POSITIVE, REAL = sp.Dummy("u", positive=True), sp.Dummy("z", real=True)
NEW = sp.Dummy("new", real=True)


@dataclass(frozen=True)
class Frame:
    """The observation's density is constant*weight in the variable of `over`, on each branch.

    `branches` give the observation in terms of that variable, and `definition` the reverse.
    """

    over: Extent
    constant: sp.Expr
    weight: sp.Expr
    branches: tuple[sp.Expr, ...]
    definition: sp.Expr

    @staticmethod
    def of(density: sp.Expr, over: Extent) -> Frame:
        return Frame(over, *split_constant(density, over), (over.symbol,), over.symbol)

    @property
    def symbol(self) -> sp.Symbol:
        return self.over.symbol

    def changed(
        self,
        forward: sp.Expr,
        *backward: sp.Expr,
        direction: int = 1,
        images: Mapping[sp.Expr, sp.Expr] | None = None,
    ) -> Frame:
        """Return the frame of the variable `forward`; `backward` inverts it, in terms of NEW.

        `images` holds those of the ends that cannot just be put in. The weight must agree on all
        branches.
        """
        outer = self.over.outer
        lower, upper = (
            normal(
                images[end] if images and end in images else forward.xreplace({self.symbol: end}),
                outer,
            )
            for end in self.over.ends[::direction]
        )
        symbol = POSITIVE if sign_of(lower, outer) in (0, 1) else REAL
        over = Extent(Variable(symbol, lower, upper), outer)
        olds = [old.xreplace({NEW: symbol}) for old in backward]
        weight = substitute(self.gathered_weight(), {self.symbol: olds[0]})
        constant, weight = split_constant(weight * direction * derivative(olds[0], symbol), over)
        return Frame(
            over,
            self.constant * constant,
            weight,
            tuple(b.xreplace({self.symbol: old}) for b in self.branches for old in olds),
            forward.xreplace({self.symbol: self.definition}),
        )

    def gathered_weight(self) -> sp.Expr:
        """Multiply out polynomial factors of one power, since 1 + v**3 may become 1 + u."""
        groups, rest = defaultdict(list), []
        for base, power in powers(self.weight, self.over.domain).items():
            if base.is_Add and coefficients(base, self.symbol):
                groups[power].append(base)
            else:
                rest.append(base**power)
        for power, bases in groups.items():
            field = Field(*bases)
            rest.append(
                field.expanded(field(sp.Mul(*bases)).top) ** power
                if bases[1:]
                else bases[0] ** power
            )
        return sp.Mul(*rest)

    def moebius(self, top: sp.Expr, bottom: sp.Expr = sp.S.One) -> Frame:
        """Change to top/bottom, for two lines and a pole outside the range."""
        (b, a), (d, c) = (self._line(side) for side in (top, bottom))
        if (a, b, c, d) == (1, 0, 0, 1) and self.symbol in (POSITIVE, REAL):
            return self
        direction = decided_sign(a * d - b * c, self.over.outer)
        if direction == 0:
            raise NoRuleError

        def image(end: sp.Expr, side: int) -> sp.Expr:
            above, below = (a, c) if end.is_infinite else (a * end + b, c * end + d)
            return side * direction * sp.oo if is_zero(below, self.over.outer) else above / below

        images = {end: image(end, side) for end, side in zip(self.over.ends, (-1, 1), strict=True)}
        backward = (d * NEW - b) / (a - c * NEW)
        return self.changed(top / bottom, backward, direction=direction, images=images)

    def distance_from(self, point: sp.Expr) -> Frame:
        """Change to |v - point|, for a point outside the range or a centre of symmetry."""
        if side := self.over.side_of(point):
            return self.moebius(side * (self.symbol - point))
        lower, upper = self.over.ends
        symmetric = (lower, upper) == (-sp.oo, sp.oo) or (
            not (lower + upper).has(sp.oo, -sp.oo)
            and is_zero(lower + upper - 2 * point, self.over.outer)
        )
        mirrored = substitute(self.weight, {self.symbol: 2 * point - self.symbol})
        if not symmetric or not is_zero(mirrored / self.weight - 1, self.over.domain):
            raise NoRuleError
        images = {lower: sp.S.Zero, upper: upper if upper == sp.oo else upper - point}
        return self.changed(abs(self.symbol - point), point + NEW, point - NEW, images=images)

    def power(self, exponent: sp.Expr) -> Frame:
        """Change to v**exponent, for a positive v."""
        direction, extremes = decided_sign(exponent, self.over.outer), (sp.S.Zero, sp.oo)
        images = dict(zip(extremes, extremes[::direction], strict=True))
        forward, backward = self.symbol**exponent, NEW ** (1 / exponent)
        return self.changed(forward, backward, direction=direction, images=images)

    def exponential(self) -> Frame:
        return self.changed(sp.exp(self.symbol), sp.log(NEW))

    def logarithm(self) -> Frame:
        """Change to log v, for a positive v."""
        return self.changed(sp.log(self.symbol), sp.exp(NEW), images={sp.S.Zero: -sp.oo})

    def euler(self) -> Frame:
        """Change to v + sqrt(v**2 + 1), in which that root is rational."""
        forward = self.symbol + sp.sqrt(self.symbol**2 + 1)
        return self.changed(forward, (NEW - 1 / NEW) / 2, images={-sp.oo: sp.S.Zero})

    def _line(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        terms = coefficients(expr, self.symbol) or {}
        return terms.get(0, sp.S.Zero), terms.get(1, sp.S.Zero)
