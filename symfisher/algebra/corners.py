"""Where a function of scalars, vectors and matrices is not 0, and where it has a gradient."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.conditions import Ranges, for_every_index, parts_of
from symfisher.algebra.matrix.definite import definite_sign, scalar_sign, with_signed_masks
from symfisher.algebra.matrix.words import SCALARS_OF_MATRICES, Words, letters_of
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.signs import has_strict_sign, holds, sign_of
from symfisher.algebra.scalar.switches import SWITCHES, gaps_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.errors import NoClosedFormError

_ZERO_AT_ZERO = (sp.Abs, sp.sign, sp.atan, sp.asin, sp.sinh, sp.asinh, sp.tanh, sp.atanh, sp.erf)


def where_differentiable(
    node: sp.Basic, params: Sequence[sp.Basic], domain: Domain, ranges: Ranges = ()
) -> Iterator[sp.Basic]:
    """Yield the conditions that keep a real function from its corners and jumps.

    They hold for every value of a bound index.
    """
    for gap in (gap for gap in corner_gaps(node, domain) if gap.has(*params)):
        conditions = nonzero(gap, domain)
        if not conditions or not any(index in gap.free_symbols for index, *_ in ranges):
            yield from conditions
        elif found := for_every_index(sp.Gt(sp.Abs(gap), 0, evaluate=False), ranges):
            yield from found
        else:
            raise NoClosedFormError(f"The corners of {node} cannot be excluded in a double sum.")
    for part, inner in parts_of(node, ranges):
        yield from where_differentiable(part, params, domain, inner)


def corner_gaps(node: sp.Basic, domain: Domain) -> list[sp.Expr]:
    """Return what is 0 where this function stays finite, but has a corner or a jump."""
    if isinstance(node, SWITCHES):
        return gaps_of(node)
    if isinstance(node, sp.atan2):  # it jumps across the negative axis
        return [sp.sqrt(node.args[0] ** 2 + node.args[1] ** 2) + node.args[1]]
    if isinstance(node, sp.atan | sp.tanh | sp.erf | sp.acot):  # these jump at a pole inside them
        inner = 1 / node.args[0] if isinstance(node, sp.acot) else node
        divisors = (p.base for p in sp.ordered(inner.atoms(sp.Pow)) if p.exp.is_negative)
        return [d for d in divisors if scalar_sign(d, Words(domain)) is None]
    is_root = isinstance(node, sp.Pow) and not (node.exp.is_integer or (node.exp - 1).is_positive)
    if not (is_root or isinstance(node, sp.asin | sp.acos)):
        return []
    # Unless this margin touches 0 without crossing it, being real already keeps it positive.
    margin = node.args[0] if is_root else 1 - node.args[0] ** 2
    return [margin] if scalar_sign(margin, Words(domain)) else []


def nonzero(expr: sp.Expr, domain: Domain) -> list[sp.Basic]:
    """Return the conditions for expr != 0. Unlike a proof of its sign, they bar isolated zeros."""
    if expr.has(*SCALARS_OF_MATRICES):
        (plain,), back = with_signed_masks([expr], Words(domain))
        masks = (
            Variable(mask, sp.S.Zero, lower_closed=_may_vanish(part, domain))
            if mask.is_positive
            else Variable(mask)
            for mask, part in back.items()
        )
        return [replace_symbols(c, back) for c in nonzero(plain, domain.extended(*masks))]
    if expr.is_number or isinstance(expr, sp.gamma | sp.exp):
        return [sp.false] if expr == 0 else []
    if expr.is_Mul:
        return [condition for factor in expr.args for condition in nonzero(factor, domain)]
    if expr.is_Pow:
        return [] if expr.exp.is_negative else nonzero(expr.base, domain)
    if isinstance(expr, _ZERO_AT_ZERO):
        return nonzero(expr.args[0], domain)
    if isinstance(expr, sp.log):
        return nonzero(tidy(expr.args[0] - 1, domain), domain)
    if isinstance(expr, sp.Heaviside):
        return [positive(expr.args[0], domain)]
    condition = sp.Ne(-expr if expr.could_extract_minus_sign() else expr, 0, evaluate=False)
    margins = (c.gts - c.lts for c in domain.constraints if isinstance(c, sp.Gt | sp.Lt))
    if any(
        tidy(margin / expr, domain).is_Rational
        for margin in margins
        if not margin.has(sp.MatrixExpr)
    ):
        return []
    order = sp.total_degree(expr) if expr.is_polynomial() else None
    if not expr.is_Add or order == 1:
        return [] if holds(condition, domain) else [condition]
    is_one_sided = {sign_of(term, domain) for term in expr.args} in ({1}, {-1})
    if is_one_sided and not all(nonzero(term, domain) for term in expr.args):
        return []
    if has_strict_sign(expr, domain, lambda atom: nonzero(atom, domain)):
        return []
    factors = (
        {base: n for base, n in powers(expr, domain).items() if not base.is_number}
        if order == 2
        else {}
    )
    if (
        sum(factors.values()) == 2
        and len(fewer := [c for f in factors for c in nonzero(f, domain)]) < 2
    ):
        return fewer
    return [condition]


def _may_vanish(part: sp.Expr, domain: Domain) -> bool:
    """The part is a multiple of a trace, determinant, entry or sum that has a proved sign."""
    part = part.as_coeff_Mul()[1]
    if isinstance(part, sp.Trace | sp.Determinant):
        return not all(definite_sign(x.base, Words(domain)) for x in letters_of(part.arg))
    if isinstance(part, MatrixElement):
        return any(m.closed for m in domain.matrices if m.symbol == part.parent)
    return bool(nonzero(part.function, domain))


def necessary(conditions: Iterable[sp.Basic], domain: Domain) -> tuple[sp.Basic, ...]:
    """Return the essential conditions, with those that rule out an isolated zero."""
    stated = list(conditions)
    limits = essential([c for c in stated if not isinstance(c, sp.Ne)], domain)
    if sp.false in limits:
        return limits
    within = narrow(domain, *limits)
    gaps = (c.lhs - c.rhs for c in stated if isinstance(c, sp.Ne))
    found = dict.fromkeys((*limits, *(c for gap in gaps for c in nonzero(gap, within))))
    return (sp.false,) if sp.false in found else tuple(c for c in found if c is not sp.true)
