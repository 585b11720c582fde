"""The bias of the maximum likelihood estimator, adjusted scores, and Bartlett's factor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher import check
from symfisher.algebra.corners import where_differentiable
from symfisher.algebra.matrix.conditions import size_conditions
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.matrix.nodes import scalar_multiple
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.joint_cumulants import quantities as references
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants import quantities
from symfisher.derive.joint_cumulants import steps as general
from symfisher.derive.joint_cumulants.arithmetic import ENTRY
from symfisher.derive.likelihood import require_no_steps
from symfisher.derive.shapes import label
from symfisher.errors import ArgumentError, DeclarationError, NoClosedFormError
from symfisher.model import changes
from symfisher.model.claims import Claim
from symfisher.model.higher_order.cumulants import require_free_entries, whole_of
from symfisher.model.higher_order.expansion import Expansion, inverse_of
from symfisher.model.reading.arguments import together
from symfisher.model.sources.base import HasJointCumulants, Source
from symfisher.result import step

_THIRD, _FOURTH = "rs,t rst", "rstu rst,u rs;tu"


def _start(
    source: Source,
    scope: Scope,
    method: str,
    patterns: str,
    exprs: Sequence = (),
    more: Sequence = (),
) -> Expansion:
    source.require_parameters()
    source.ability(HasJointCumulants, method)
    others = [inverse_of(one, scope) for one in (source, *more)]
    return Expansion.of_shapes(source, method, f"r,s {patterns}", others, exprs)


def bias(source: Source, scope: Scope, targets: Sequence[sp.Basic], size: sp.Expr) -> Claim:
    """The term in 1/n of the mean of each target, at the maximum of the likelihood."""
    flat = [x for t in targets for x in (t if isinstance(t, sp.MatrixBase) else [t])]
    found = _start(source, scope, "mle_bias", _THIRD, flat)
    work, aims, params = found.work, found.exprs, [c.symbol for c in found.coordinates]
    whole = sp.Tuple(*aims)
    if not whole.has(sp.MatrixExpr):
        require_no_steps(aims, params)
    work.require_real(whole, {})
    smooth = where_differentiable(whole, params, work.valid_domain)
    work.require([*smooth, *size_conditions(whole, work.domain)], "The target has no derivative.")
    slopes = [found.slopes(aim, order) for aim in aims for order in (1, 2)]
    inputs = [found.matrix(found.others[0]), *found.tensors(_THIRD), *slopes]
    result = found.contracted(quantities.bias, inputs, aims)
    expr = together([scalar_multiple(1 / size, part) for part in result.expr])
    steps = [*general.BIAS, *[general.OF_TARGET] * (list(aims) != params)]
    steps.append(step("the term in 1/n", label("bias", expr), expr))
    reference = check.scaled(references.Bias(found.table, tuple(aims)), 1 / size)
    return found.claim(replace(result, exact=False), expr, steps, reference)


def adjustment(source: Source, scope: Scope, kind: str, size: sp.Expr) -> Claim:
    """The share of one of `size` observations in what is added to the score."""
    if not isinstance(kind, str) or kind not in ("mean", "median"):
        raise ArgumentError(f'The adjustment is "mean" or "median", not {kind!r}.')
    require_free_entries(scope, scope.params)
    found = _start(source, scope, "adjusted_score", _THIRD)
    params = [c.symbol for c in found.coordinates]
    inputs = [found.matrix(found.others[0]), *found.tensors(_THIRD)]
    if kind == "mean":
        inputs += [found.slopes(param, 1) for param in params]
    else:
        inputs += found.tensors("r,s")
        for k, c in enumerate(found.coordinates):
            if c.symbol.is_Matrix and c.symbol.cols != 1:
                raise NoClosedFormError(
                    f"The median adjustment is for scalars and vectors, and {c.symbol} is a "
                    "matrix. Write its entries as parameters of their own."
                )
            along = direction(c, 0)
            entry = MatrixElement(along, ENTRY, 0) if along.is_Matrix else along
            inputs += [found.slopes(c.symbol, 1), {(k,): entry}]
    contraction = quantities.mean_adjustment if kind == "mean" else quantities.median_adjustment
    result = found.contracted(contraction, inputs, params)
    expr = together([scalar_multiple(1 / size, part) for part in result.expr])
    steps = list(general.MEAN_ADJUSTMENT if kind == "mean" else general.MEDIAN_ADJUSTMENT)
    steps.append(step("its share for one observation", label("A", expr), expr))
    reference = check.scaled(references.Adjustment(found.table, kind == "median"), 1 / size)
    return found.claim(result, expr, steps, reference)


def bartlett(source: Source, scope: Scope, interest: Sequence[sp.Basic]) -> Claim:
    """`interest` are parameters, and entries of vectors and matrices."""
    whole = [x for x in interest if x.is_Matrix]
    scalars = [x for x in interest if not x.is_Matrix]
    _require_distinct(scope, interest)
    is_all = set(interest) == set(scope.params)
    rest = (
        [changes.with_values(source, [x.name for x in whole], {})] if whole and not is_all else []
    )
    found = _start(source, scope, "bartlett", f"{_THIRD} {_FOURTH}", [*scalars, *whole], rest)
    found.work.conditions += size_conditions(sp.Tuple(*found.exprs), found.work.domain)
    inverse = found.matrix(found.others[0])
    held = found.matrix(found.others[1], rest[0].scope.params) if rest else inverse
    tested = [] if is_all else [found.slopes(x, 1) for x in found.exprs[: len(scalars)]]
    held = dict.fromkeys(held, sp.S.Zero) if is_all else held
    inputs = [inverse, held, *found.tensors(f"{_THIRD} {_FOURTH}"), *tested]
    result = found.contracted(quantities.bartlett, inputs)
    count = sp.Add(*(_free_entries(x, found) for x in found.exprs))
    expr = found.work.tidied(result.expr[0] / count) if count != 1 else result.expr[0]
    rule = "its excess over the same term under the hypothesis, for each parameter that is tested"
    steps = (*general.BARTLETT, step(rule, sp.Symbol("b"), expr, via=general.EXCESS / count))
    return found.claim(result, expr, steps, references.Bartlett(found.table, tuple(found.exprs)))


def _require_distinct(scope: Scope, interest: Sequence[sp.Basic]) -> None:
    def spelt(x: sp.Basic) -> sp.Basic:
        is_mirrored = whole_of(x) != x and x.parent in scope.domain.symmetric
        return MatrixElement(x.parent, *sp.ordered(x.indices)) if is_mirrored else x

    require_free_entries(scope, [whole_of(x) for x in interest if whole_of(x) != x])
    for k, x in enumerate(interest):
        if spelt(x) in map(spelt, interest[:k]) or (whole_of(x) != x and whole_of(x) in interest):
            raise DeclarationError(f"{x} is tested twice. Name each parameter of interest once.")


def _free_entries(part: sp.Basic, found: Expansion) -> sp.Expr:
    if not part.is_Matrix:
        return sp.S.One
    (rows, columns), domain = part.shape, found.work.domain
    if part in domain.symmetric:
        return sp.S(rows * (rows + 1)) / 2
    return rows * columns - int(domain.set_of(part) == MatrixSet.SIMPLEX)
