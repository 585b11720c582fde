"""The supremum, over the alternatives on one side, of a squared change over a χ² divergence."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, pairwise

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative, is_undefined, substitute
from symfisher.algebra.scalar.conditions import where_real
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.polynomials import is_rational_in
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.errors import NoClosedFormError
from symfisher.expect.ends import convergence_at, limit_at
from symfisher.expect.terms import Extent

Suprema = list[tuple[sp.Expr, Supremum | None]]

_LARGEST_SOLVED_SIZE, _FASTEST_WAVE, _MOST_RETURNS = 3, 8, 3
_SLIGHTLY = sp.Rational(1, 1000)


def no_estimator(target: sp.Basic, cause: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"The Chapman-Robbins bound is infinite, as {cause}. So no unbiased estimator of {target} "
        "has a finite variance. Take another target, more observations, or a narrower range."
    )


def look_alikes(model: sp.Basic, theta: sp.Symbol, domain: Domain) -> list[sp.Expr]:
    """The other values of `theta` at which a part of the model is the same, as far as are found."""
    other, found = sp.Dummy(real=True), list[sp.Expr]()
    unknown = model.free_symbols - {*domain.symbols}
    nodes = (x for x in sp.preorder_traversal(model) if isinstance(x, sp.Expr) and not x.is_Matrix)
    parts = (x.as_independent(*unknown, as_Add=x.is_Add)[0] for x in nodes if x.has(theta))
    for part in dict.fromkeys(x.as_independent(theta)[1] for x in parts if x.has(theta)):
        if not (part.has(sp.MatrixExpr) or sign_of(derivative(part, theta), domain)):
            part = part.args[0] ** 2 if isinstance(part, sp.Abs) else part
            gap = part.xreplace({theta: other}) - part
            found += solutions(gap, other, domain.extended(Variable(other))) or ()
    return [x for x in dict.fromkeys(tidy(x, domain) for x in found) if x != theta][:_MOST_RETURNS]


@dataclass(frozen=True)
class Side:
    """The alternatives at a distance `step` in this `direction`, which must also meet the `guards`.

    The target changes by `change`, and one observation has the Rényi `divergence` of order 2.
    At the steps in `returns` a part of the model comes back to its value.
    """

    direction: str
    step: sp.Symbol
    upper: sp.Expr
    guards: tuple[sp.Basic, ...]
    change: sp.Expr
    divergence: sp.Expr
    size: sp.Expr
    domain: Domain
    returns: tuple[sp.Expr, ...] = ()

    @staticmethod
    def limits(
        step: sp.Symbol, conditions: Sequence[sp.Basic], domain: Domain
    ) -> tuple[sp.Expr, tuple[sp.Basic, ...]]:
        """The limit that the step stays below, and the conditions that are no such limit."""
        ends, guards = [], []
        for c in conditions:
            if isinstance(c, sp.Lt | sp.Le) and c.lhs == step and not c.rhs.has(step):
                ends.append(sp.floor(c.rhs) + 1 if step.is_integer and c.rel_op == "<=" else c.rhs)
            else:
                guards.append(c)
        return -greatest([-end for end in ends], domain) if ends else sp.oo, tuple(guards)

    @property
    def _over(self) -> Extent:
        return Extent(Variable(self.step, sp.S.Zero, self.upper), self.domain)

    @property
    def _affinity(self) -> sp.Expr:
        """1 + χ² for one observation."""
        whole = sp.exp(self.divergence)
        is_plain = whole.has(sp.Integral, sp.Sum) or not self.divergence.has(sp.log)
        return whole if is_plain else tidy(whole, self._over.domain)

    @property
    def ratio(self) -> sp.Expr:
        return self.change**2 / (self._affinity**self.size - 1)

    def _guarded(self, ratio: sp.Expr) -> sp.Expr:
        return sp.Piecewise((ratio, sp.And(*self.guards)), (0, True))

    @property
    def is_falling(self) -> bool:
        """As x/(exp(cx) - 1) does in the squared change x, and x/((1 + cx)^n - 1) for n ≥ 1."""
        is_sample = holds(sp.Ge(self.size, 1, evaluate=False), self.domain)
        forms = [self.divergence, *[self._affinity - 1] * bool(is_sample)]
        return any(not tidy(x / self.change**2, self._over.domain).has(self.step) for x in forms)

    @property
    def has_fast_waves(self) -> bool:
        """If so, the ratio may have peaks that are too narrow for a scan."""
        for wave in sp.Tuple(self.change, self.divergence).atoms(TrigonometricFunction):
            speed = abs(derivative(wave.args[0], self.step))
            if not (speed.is_number and speed <= _FASTEST_WAVE):
                return True
            if speed and self.divergence.has(wave) and not self._is_beyond(2 * sp.pi / speed):
                return True
        return False

    def _is_beyond(self, step: sp.Expr) -> bool:
        return self.upper != sp.oo and sign_of(step - self.upper, self.domain) in (0, 1)

    def require_identified(self, target: sp.Basic) -> None:
        """The ratio has a pole where the law comes back and the target does not."""
        step, domain = self.step, self.domain
        is_closed = not self.divergence.has(sp.Integral, sp.Sum, sp.Piecewise, sp.MatrixExpr)
        for root in (is_closed and solutions(self._affinity - 1, step, domain)) or ():
            is_step = sp.false not in where_real(root, domain) and (
                root.is_integer or not step.is_integer
            )
            if is_step and sign_of(root, domain) not in (0, -1) and not self._is_beyond(root):
                law, change = (substitute(x, {step: root}) for x in (self.divergence, self.change))
                if not is_undefined(law) and is_zero(law, domain) and not is_zero(change, domain):
                    raise no_estimator(target, f"a step {self.direction} of {root} keeps the law")

    def needs(self, target: sp.Basic) -> tuple[sp.Basic, ...]:
        """The conditions for the ratio to stay bounded at the far end, where they are found."""
        if self.guards or self.divergence.has(sp.Integral, sp.Sum):
            return ()
        if self.step.is_integer and self.upper != sp.oo:
            return ()
        change, affinity, ratio = map(self._far, (self.change**2, self._affinity, self.ratio))
        is_bounded = affinity is not None and affinity.is_finite
        least = self._least_size() if ratio is None else sp.S.Zero
        if ratio == sp.oo or (change == sp.oo and is_bounded) or (least - self.size).is_positive:
            raise no_estimator(target, "far away the target grows faster than the laws part")
        if self.upper != sp.oo or not self.size.is_Symbol:
            return ()
        leading = self.change**2 / self._affinity**self.size / self.step ** (1 + _SLIGHTLY)
        found = convergence_at(leading, -1, self._over) or ()
        found = tuple(c for c in found if c.free_symbols == {self.size})
        return found or (sp.Ge(self.size, least),) * bool(least > 1)

    def _least_size(self) -> sp.Expr:
        """The limit of log(change²)/divergence by l'Hôpital's rule, or 0 if that does not apply."""
        if self._far(self.divergence) != sp.oo:
            return sp.S.Zero
        moving = self.change.as_independent(self.step, as_Add=True)[1]
        rise, parting = (derivative(x, self.step) for x in (moving, self.divergence))
        found = self._far(tidy(2 * rise / (moving * parting), self._over.domain))
        return found if found is not None and found.is_comparable else sp.S.Zero

    def _far(self, expr: sp.Expr) -> sp.Expr | None:
        with suppress(TooLargeError):
            return limit_at(expr, -1, self._over)
        return None

    @property
    def _cuts(self) -> list[sp.Expr]:
        """Where the law nearly comes back, the ratio may have a peak that no scan would meet."""
        found = []
        for root in () if self.step.is_integer else self.returns:
            # Any cut will do, so a radicand is held at 0, where two complex roots come nearest.
            radicals = (x for x in root.atoms(sp.Pow) if x.exp == sp.S.Half and x.free_symbols)
            held = {x: sp.sqrt(sp.Max(x.base, 0)) for x in radicals}
            needs = where_real(root.xreplace({x: x.base for x in held}), self.domain)
            root = root.xreplace(held)
            is_outside = sign_of(root, self.domain) in (0, -1) or self._is_beyond(root)
            if not (is_outside or needs):
                found.append(sp.Min(sp.Max(root, 0), self.upper))
        ranks = (combinations(found, len(found) - k) for k in range(len(found)))
        return [sp.Max(*(sp.Min(*some) for some in rank)) for rank in ranks]

    def _in_pieces(self, ratio: sp.Expr) -> Suprema:
        """A scan looks ever closer at each end of its range, so the range is cut at the peaks."""
        ratio, step = self._guarded(ratio), self.step
        return [
            (sp.S.One, Supremum(ratio.xreplace({step: start + step}), step, end - start))
            for start, end in pairwise([sp.S.Zero, *self._cuts, self.upper])
        ]

    def by_definition(self) -> Suprema:
        return self._in_pieces(self.change**2 / (sp.exp(self.size * self.divergence) - 1))

    def suprema(self) -> Suprema:
        """A closed form, or else factors and what is left to numerics."""
        if (closed := self._by_critical_points()) is not None:
            return [(closed, None)]
        if self._cuts:
            return self._in_pieces(self.ratio)
        ratio, step = self.ratio, self.step
        is_linear = not tidy(self.change / step, self._over.domain).has(step)
        has_first = self.upper == sp.oo or holds(sp.Gt(self.upper, 1, evaluate=False), self.domain)
        if step.is_integer and is_linear and self.is_falling and has_first and not self.guards:
            return [(tidy(substitute(ratio, {step: sp.S.One}), self.domain), None)]
        units = [s for s in sp.ordered(ratio.free_symbols - {step}) if s.is_positive]
        for unit in (
            () if step.is_integer or self.guards else (s for s in units if not s.is_integer)
        ):
            upper = self.upper if self.upper == sp.oo else tidy(self.upper / unit, self.domain)
            inside = self.domain.extended(Variable(step, sp.S.Zero, upper))
            change, affinity = (
                tidy(substitute(x, {step: unit * step}), inside)
                for x in (self.change**2, self._affinity)
            )
            factor, rest = change.as_independent(step, as_Add=False)
            if not sp.Tuple(upper, rest, affinity).has(unit):
                return [(factor, Supremum(rest / (affinity**self.size - 1), step, upper))]
        return self._in_pieces(ratio)

    def _by_critical_points(self) -> sp.Expr | None:
        """For a rational function, whose critical points are proved to lie inside or outside."""
        step, inside = self.step, self._over.domain
        is_small = self.size.is_Integer and self.size <= _LARGEST_SOLVED_SIZE
        if self.guards or step.is_integer or not (is_small and is_rational_in(self.ratio, step)):
            return None
        ratio = tidy(self.ratio, inside)
        slope = tidy(derivative(ratio, step), inside)
        roots = [] if sign_of(slope, inside) is not None else solutions(slope, step, inside)
        heights = [limit_at(ratio, side, self._over) for side in (1, -1)]
        for root in roots or ():
            gaps = [root, *[self.upper - root] * (self.upper != sp.oo)]
            signs = {sign_of(tidy(gap, self.domain), self.domain) for gap in gaps}
            if signs == {1}:
                heights.append(tidy(substitute(ratio, {step: root}), self.domain))
            elif not signs & {0, -1}:
                return None
        if roots is None or any(x is None or is_undefined(x) for x in heights):
            return None
        return greatest([tidy(x, self.domain) for x in heights], self.domain)


def greatest(values: Sequence[sp.Expr], domain: Domain) -> sp.Expr:
    """Their maximum, without those that are proved to be no larger than another."""
    kept: list[sp.Expr] = []
    for value in sorted(dict.fromkeys(values), key=length):
        if not any(sign_of(other - value, domain) in (0, 1) for other in kept):
            kept = [*(x for x in kept if sign_of(value - x, domain) != 1), value]
    return sp.Max(*kept, evaluate=False) if kept[1:] else kept[0]
