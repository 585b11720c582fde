"""Where the delta method holds: away from corners, poles and zero slopes, as n grows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce

import sympy as sp

from symfisher.algebra.corners import corner_gaps, necessary, nonzero
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.asymptotics.expansion import LOG
from symfisher.algebra.scalar.asymptotics.growth import Asymptotics, LeadingTerm
from symfisher.algebra.scalar.calculus import jacobian, substitute
from symfisher.algebra.scalar.conditions import narrow, positive, where_real
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import tidy
from symfisher.errors import NoClosedFormError

# Far from 0 these bend like a power, so a small relative change in the argument is enough.
_LIKE_POWERS = (sp.polygamma, sp.loggamma, sp.atan, sp.asinh, sp.acosh)
_MOST_TERMS = 4


def not_smooth(fault: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"No exact rule applies to this estimator, and the delta method fails, since it {fault}. "
        "Pass a Python function of the sample to simulate() instead."
    )


def singular_gaps(node: sp.Basic, domain: Domain) -> list[sp.Expr]:
    """Return what is 0 where this function has a corner, a jump, a pole or a branch point."""
    is_singular_power = node.is_Pow and not (node.exp.is_integer and node.exp.is_positive)
    if is_singular_power or isinstance(node, sp.log):
        return [node.args[0]]
    return corner_gaps(node, domain)


class Neighbourhood:
    """The values within a few standard errors of `centre`, which close in on it as `n` grows."""

    def __init__(self, centre: Mapping[sp.Symbol, sp.Expr], n: sp.Symbol, domain: Domain) -> None:
        self._centre, self._n, self._domain = centre, n, domain
        symbols = (s for s in (*centre, LOG) if s not in domain.symbols)
        self.growth = Asymptotics(n, domain.extended(*map(Variable, symbols)), {})

    def where_smooth(self, functions: Sequence[sp.Expr]) -> tuple[sp.Basic, ...]:
        """Return the conditions for the functions to be real, and near a polynomial, here."""
        everything = sp.Tuple(*functions, *jacobian(functions, list(self._centre)))
        nodes = dict.fromkeys(sp.postorder_traversal(everything))
        known = {*self._domain.symbols, *self._centre}
        found: list[sp.Basic] = []
        for node in (v for v in nodes if v.has(*self._centre) and v.free_symbols <= known):
            found += self._of_node(node, narrow(self._domain, *found))
            if sp.false in (found := list(necessary(found, self._domain))):
                raise not_smooth("is not real and smooth where the means equal their expectations")
        return tuple(found)

    def where_nonzero(self, expr: sp.Expr) -> list[sp.Basic]:
        """Return the conditions under which the leading term of a function does not vanish here."""
        with suppress(NoClosedFormError):
            expr = self._leading(expr).coefficient
        return nonzero(self._at_centre(expr), self._domain)

    def lift(self, derivatives: Iterable[sp.Expr]) -> sp.Expr:
        """Return the power of 1/n in the largest of these. No later derivative grows faster."""
        sizes = (d.replace(self._is_opaque, self._as_large) for d in derivatives if d.has(self._n))
        try:
            orders = (self._leading(size).order for size in sizes)
            return reduce(lambda a, b: b if self.growth.is_smaller(a, b) else a, orders, sp.S.Zero)
        except NoClosedFormError:
            raise not_smooth(f"may have higher terms that grow with {self._n}") from None

    def _is_opaque(self, node: sp.Basic) -> bool:
        is_call = isinstance(node, sp.Function) and not isinstance(node, sp.exp | sp.log | sp.Abs)
        return is_call and node.has(self._n)

    def _as_large(self, call: sp.Expr) -> sp.Expr:
        """Powers and logarithms that grow with n no slower. Unknown factors stop cancellation."""
        z, unknown = call.args[-1], sp.Dummy(positive=True)
        if isinstance(call, sp.Piecewise):
            return sp.Add(*(sp.Dummy(positive=True) * form for form, _ in call.args))
        if isinstance(call, sp.polygamma):
            return unknown * (1 + 1 / z) / z ** call.args[0]
        if isinstance(call, sp.loggamma):
            return unknown * (1 + z)
        if isinstance(call, sp.gamma | sp.factorial) and not call.has(*self._centre):
            offset, large = sp.expand_mul(z).as_independent(self._n, as_Add=True)
            offset += int(isinstance(call, sp.factorial))
            return sp.gamma(large) * large**offset * (1 + unknown / large)
        # Any other function of the means is smooth about a limit, or as slow as a logarithm.
        return unknown if call.has(*self._centre) or isinstance(call, sp.harmonic) else call

    def terms_above(self, expr: sp.Expr, order: sp.Expr) -> sp.Expr:
        """Return a function's first terms for large n, down to that order."""
        kept = sp.S.Zero
        for _ in range(_MOST_TERMS):
            rest = tidy(expr - kept, self._domain)
            if rest == 0 or not self.growth.is_smaller(order, (term := self._leading(rest)).order):
                break
            kept += self._at_centre(self.growth.written(term))
        return kept

    def _of_node(self, node: sp.Basic, domain: Domain) -> Iterator[sp.Basic]:
        if node.is_Pow and node.exp.has(self._n, *self._centre):
            self._limit(node.exp * sp.log(node.base), node)
        if isinstance(node, sp.Integral | sp.Sum) and node.has(self._n):
            raise self._too_curved(node)
        if isinstance(node, sp.Piecewise) and node.args[-1].cond is not sp.true:
            yield sp.Or(*(test.xreplace(self._centre) for _, test in node.args))
        needs_sign = isinstance(node, sp.log) or (node.is_Pow and not node.exp.is_integer)
        for gap in (gap for gap in singular_gaps(node, domain) if gap.has(*self._centre)):
            size = self._at_centre(self._term(gap, node).coefficient)
            yield from nonzero(size, domain)
            yield from where_real(sp.log(size, evaluate=False), domain) if needs_sign else ()
        if isinstance(node, (*SWITCHES, sp.log, sp.atan2)):
            return
        if isinstance(node, _LIKE_POWERS) and self._grows(node.args[-1], node):
            size = self._at_centre(self._term(node.args[-1], node).coefficient)
            yield from nonzero(size, domain)
            yield sp.true if isinstance(node, sp.atan | sp.asinh) else positive(size, domain)
        elif isinstance(node, sp.Function) and all(isinstance(a, sp.Expr) for a in node.args):
            limits = [self._at_centre(self._limit(argument, node)) for argument in node.args]
            yield from where_real(node.func(*limits, evaluate=False), domain)

    def _at_centre(self, expr: sp.Expr) -> sp.Expr:
        return tidy(substitute(expr, {**self._centre, LOG: sp.log(self._n)}), self._domain)

    def _leading(self, expr: sp.Expr) -> LeadingTerm:
        """A logarithm of n grows so slowly that it counts as a constant."""
        order, size = self.growth.leading(expr)
        for name, meaning in reversed(self.growth.names.items()):
            size = size.xreplace({name: meaning})
        return LeadingTerm(order, size)

    def _term(self, argument: sp.Expr, node: sp.Basic) -> LeadingTerm:
        with suppress(NoClosedFormError):
            if not (term := self._leading(argument)).coefficient.has(self._n):
                return term
        raise self._too_curved(node)

    def _grows(self, argument: sp.Expr, node: sp.Basic) -> bool:
        return self.growth.is_smaller(sp.S.Zero, self._term(argument, node).order)

    def _limit(self, argument: sp.Expr, node: sp.Basic) -> sp.Expr:
        if self._grows(argument, node):
            raise self._too_curved(node)
        order, size = self._term(argument, node)
        return size if order == 0 else sp.S.Zero

    def _too_curved(self, node: sp.Basic) -> NoClosedFormError:
        part = "a power" if node.is_Pow else f"its {type(node).__name__}()"
        return not_smooth(
            f"does not become linear in the means as {self._n} grows, owing to {part}"
        )
