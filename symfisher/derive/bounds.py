"""Cramér-Rao bounds from an information matrix, singular or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.corners import necessary, nonzero, where_differentiable
from symfisher.algebra.domain import Domain
from symfisher.algebra.equalities import gap_of
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.conditions import narrow, where_real
from symfisher.algebra.scalar.linear import independent_columns, null_space
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.derive.constraints import Constraints
from symfisher.derive.inversion import Inverses, Inversion
from symfisher.derive.likelihood import require_no_steps
from symfisher.derive.matrix.definitions import defined_symbols, needed
from symfisher.derive.shapes import as_matrix, label, squeeze
from symfisher.errors import OTHER_BOUNDS, DeclarationError, SingularInformationError
from symfisher.result import Result, step

BOUND, GRADIENT = sp.Symbol("B"), "gradient of the target"
_MOST_CURVED_DIRECTIONS = 3


def bound(
    information: Result,
    params: Sequence[sp.Symbol],
    targets: Sequence[sp.Expr],
    model: sp.Basic,
    known: Inverses | None = None,
    constraints: Sequence[sp.Eq] = (),
) -> Result:
    """G I⁻¹ Gᵀ for one observation. `model` is searched for what a singular one does identify."""
    gaps = list(map(gap_of, constraints))
    smooth = where_smooth([*targets, *gaps], params, information.valid_domain)
    information = replace(information, conditions=(*information.conditions, *smooth))
    if constraints:
        found = _constrained(information, params, targets, gaps)
        return replace(found, conditions=(*found.conditions, *constraints))
    matrix, domain = as_matrix(information.expr), information.valid_domain
    gradient = jacobian(targets, params)
    kept = independent_columns(matrix, domain)
    steps = [step(GRADIENT, sp.Symbol("G"), squeeze(gradient), domain)]
    name = str(information.conclusion.equation.lhs)
    outer, via = label("G", squeeze(gradient)), label(name, squeeze(matrix)) ** -1
    if list(targets) == list(params):
        steps = []
    else:
        via = outer * via * (outer.T if outer.is_Matrix else outer)
    if len(kept) < len(params):
        directions = [_without_fractions(v, domain) for v in null_space(matrix, domain)]
        for place, target in enumerate(targets):
            if not _is_constant_along(directions, gradient[place, :], domain):
                raise _singular(target, params, directions, model, domain)
        rule = "the target is constant along the direction that is not identified"
        steps += [step(rule, sp.Symbol(f"v_{n + 1}"), v) for n, v in enumerate(directions)]
        via = None
    inversion = Inversion(
        domain, (s for definition in information.where for s in definition.meanings), known
    )
    identified = [params[place] for place in kept]
    expr = squeeze(inversion.sandwich(gradient[:, kept], matrix[kept, kept], identified, targets))
    routes = ", ".join(dict.fromkeys(inversion.routes)) or "nothing to invert"
    rule = "bound" if routes == "reciprocal" else f"bound, with the inverse by {routes}"
    steps.append(step(rule, BOUND, expr, via=via, axes=tuple(targets)))
    where = (*information.where, *inversion.aliases)
    if known:  # such an inverse does without the named parts of the information
        whole, where = where, needed(where, expr, *information.conditions)
        parts = (part for d in whole if d not in where for part in d.meanings.items())
        steps[:0] = (step("part of the information", *part) for part in parts)
    return replace(information, expr=expr, where=where, steps=(*information.steps, *steps))


def _constrained(
    information: Result,
    params: Sequence[sp.Symbol],
    targets: Sequence[sp.Expr],
    gaps: Sequence[sp.Expr],
) -> Result:
    """Where the directions have poles, those cancel only in a result that is written out."""
    domain = information.valid_domain
    held = Constraints(gaps, params, domain)
    first = step("slopes of the constraints", sp.Symbol("F"), squeeze(held.slopes), domain)
    information, tangents = replace(information, steps=(*information.steps, first)), held.tangents()
    divisors = {sp.denom(entry) for tangent in tangents for entry in tangent}
    has_poles = any(nonzero(divisor, domain) for divisor in divisors)
    found = None
    if not has_poles or len(tangents) <= _MOST_CURVED_DIRECTIONS:
        found = _in_directions(information, params, targets, held, tangents)
    if found is None or (has_poles and found.where != information.where):
        found = _less_what_is_known(information, params, targets, gaps, held.slopes)
    matrix = as_matrix(found.expr)
    expr = squeeze(held.shortened(matrix) if found.where == information.where else matrix)
    last = step("bound under the constraints", BOUND, expr, axes=tuple(targets))
    conditions = tuple(dict.fromkeys((*found.conditions, *held.independence())))
    return replace(found, expr=expr, conditions=conditions, steps=(*found.steps, last))


def _in_directions(
    information: Result,
    params: Sequence[sp.Symbol],
    targets: Sequence[sp.Expr],
    held: Constraints,
    tangents: list[sp.Matrix],
) -> Result:
    """G U (Uᵀ I U)⁻¹ Uᵀ Gᵀ, where U spans the directions that the constraints leave."""
    if not tangents:
        return replace(information, expr=sp.ImmutableMatrix.zeros(len(targets)))
    domain, free = information.valid_domain, sp.Matrix.hstack(*tangents)
    gradient = jacobian(targets, params)
    inner = held.imposed(free.T * as_matrix(information.expr) * free)
    outer, kept = held.imposed(gradient * free), independent_columns(inner, domain)
    if len(kept) < inner.rows:
        lost = [_without_fractions(free * v, domain) for v in null_space(inner, domain)]
        for place, target in enumerate(targets):
            if not _is_constant_along(lost, held.imposed(gradient[place, :]), domain):
                raise _singular(target, params, lost, sp.Tuple(), domain, held.slopes.rows)
    inversion = Inversion(domain, defined_symbols(information.where))
    expr = inversion.sandwich(outer[:, kept], inner[kept, kept], (), targets)
    rules = {
        "U": ("the directions that they leave, with FU = 0", free),
        "I_U": ("information in those directions, UᵀIU, where the constraints hold", inner),
        "G_U": ("slopes of the target in those directions, which take the place of G", outer),
    }
    steps = (step(rule, sp.Symbol(x), squeeze(m), domain) for x, (rule, m) in rules.items())
    where = (*information.where, *inversion.aliases)
    return replace(information, expr=expr, where=where, steps=(*information.steps, *steps))


def _less_what_is_known(
    information: Result,
    params: Sequence[sp.Symbol],
    targets: Sequence[sp.Expr],
    gaps: Sequence[sp.Expr],
    slopes: sp.Matrix,
) -> Result:
    """A Schur complement in the bound for the targets and the constraints together."""
    matrix, domain, count = as_matrix(information.expr), information.valid_domain, len(targets)
    rule = "bound for the target and the constraints together"
    if len(independent_columns(matrix, domain)) < matrix.rows:
        matrix, rule = matrix + slopes.T * slopes, f"{rule}, from I + FᵀF"
    both = bound(replace(information, expr=matrix), params, [*targets, *gaps], sp.Tuple())
    inversion = Inversion(domain, defined_symbols(both.where))
    explained = inversion.sandwich(both.expr[:count, count:], both.expr[count:, count:])
    expr, where = both.expr[:count, :count] - explained, (*both.where, *inversion.aliases)
    steps = (*information.steps, step(rule, sp.Symbol("C"), both.expr))
    return replace(information, expr=expr, where=where, steps=steps)


def where_smooth(
    targets: Sequence[sp.Expr], params: Sequence[sp.Symbol], domain: Domain, is_real: bool = False
) -> tuple[sp.Basic, ...]:
    """The conditions under which the targets are real, and have no corner and no jump."""
    whole = sp.Tuple(*targets)
    require_no_steps(targets, params)
    if sp.false in (real := () if is_real else where_real(whole, domain)):
        raise DeclarationError(
            f"The target {squeeze(sp.Matrix(targets))} is not real for any declared value. "
            "Check the signs under its roots and logarithms."
        )
    corners = where_differentiable(whole, params, narrow(domain, *real))
    return necessary((*real, *corners), domain)


def times(result: Result, factor: sp.Expr, is_rate: bool = False) -> Result:
    """The result for a sample, from that for one observation."""
    if factor == 1:
        return result
    expr = squeeze(as_matrix(result.expr).applyfunc(lambda entry: factor * entry))
    one, axes = result.conclusion.equation.lhs, result.conclusion.axes
    rule = "independent observations add their information"
    rule = "the information in a long record grows as its length" if is_rate else rule
    last = step(rule, sp.Symbol(f"{one}_n"), expr, via=factor * one, axes=axes)
    return replace(result, expr=expr, steps=(*result.steps, last))


def _without_fractions(vector: sp.Matrix, domain: Domain) -> sp.Matrix:
    for place in range(len(vector)):
        vector = tidy(vector * sp.denom(vector[place]), domain)
    return -vector if next(e for e in vector if e != 0).could_extract_minus_sign() else vector


def _is_constant_along(directions: list[sp.Matrix], gradient: sp.Matrix, domain: Domain) -> bool:
    return all(is_zero((gradient * direction)[0], domain) for direction in directions)


def _singular(
    target: sp.Expr,
    params: Sequence[sp.Symbol],
    directions: list[sp.Matrix],
    model: sp.Basic,
    domain: Domain,
    constraints: int = 0,
) -> SingularInformationError:
    involved = [p for i, p in enumerate(params) if any(d[i] != 0 for d in directions)]
    moves = " or ".join(str(tuple(direction)) for direction in directions).replace(",)", ")")
    names = ", ".join(map(str, params))
    free, within = len(params) - constraints, "under these constraints " * bool(constraints)
    message = (
        f"No bound for {target}: {within}the information has rank {free - len(directions)} of "
        f"{free}, since moving ({names}) along {moves} "
        "leaves the law unchanged to first order."
    )
    if len(params) == 1:
        return SingularInformationError(f"{message} Check that the model depends on {names}.")
    identified = [
        part
        for part in _combinations(model, involved)
        if _is_constant_along(directions, jacobian([part], params), domain)
    ]
    if identified:
        message += f' Only {identified[0]} is identified: ask for target="{identified[0]}", or'
    else:
        message += " Ask for a target that is constant along it, or"
    return SingularInformationError(
        f'{message} make a parameter known, as in fix("{involved[0]}"). {OTHER_BOUNDS}'
    )


def _combinations(model: sp.Basic, params: list[sp.Symbol]) -> list[sp.Expr]:
    """The parts of the model that hold these parameters and nothing else, shortest first."""
    others = model.free_symbols - set(params)
    nodes = (
        x.as_coeff_matrices()[0] if isinstance(x, sp.MatMul) else x
        for x in sp.preorder_traversal(model)
    )
    parts = {
        node.as_independent(*others, sp.I, as_Add=node.is_Add)[0]
        for node in nodes
        if (node.is_Add or node.is_Mul) and not node.has(sp.MatrixExpr)
    }
    parts = {part.as_coeff_Mul()[1] for part in parts if part.has(*params)}
    parts = {part for part in parts if part.free_symbols <= set(params)}
    parts = {-part if part.could_extract_minus_sign() else part for part in parts}
    return sorted(sp.ordered(parts), key=lambda part: (length(part), sp.denom(part) != 1))
