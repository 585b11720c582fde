"""A divergence's arguments: the second law, whether of the same model or another, and the order."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.names import unused_name
from symfisher.derive.shapes import renamed
from symfisher.errors import DeclarationError
from symfisher.evaluate.evaluator import is_open
from symfisher.model.claims import Claim
from symfisher.model.pairs import paired
from symfisher.model.reading.arguments import Input, number_or_name, second_parameters
from symfisher.model.sources.base import HasDensity, HasDivergence, Source
from symfisher.model.sources.matrix.cumulant import MatrixCumulant
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.model.sources.versus import Versus, lacks_density


def compared(
    first: Source,
    second: Source | None,
    suffix: str,
    method: str = "kl",
    chosen: dict[str, str] | None = None,
) -> tuple[HasDivergence, Versus]:
    """What answers for the first model, and the second as it is to see it."""
    own = first.ability(HasDivergence, method)
    if second is None:
        return own, Versus(*second_parameters(first.scope, suffix), suffix=suffix)
    theirs = second.ability(HasDivergence, method)
    for one in _spellings(first):
        for other in (x for x in _spellings(second) if x.kind == one.kind):
            if isinstance(one, MatrixCumulant) or isinstance(other, MatrixCumulant):
                raise lacks_density()
            pair = paired(one.scope, other.scope, suffix, other.frame, chosen)
            if pair.scope.sequences:  # its totals are to run over the second one's too
                one = copy(one)
                one.scope = replace(one.scope, sequences=pair.scope.sequences)
            return one, Versus(pair.scope, pair.renaming, other, suffix=suffix)
    raise DeclarationError(
        f"One model is {own.kind} and the other {theirs.kind}, so they do not observe the same."
    )


def _spellings(source: Source) -> list[Any]:
    """A family in matrices may have a density too, and a short vector is a law of scalars."""
    found = (x for kind in (HasDensity, HasDivergence, ScalarLaw) for x in source.abilities(kind))
    return [x for x in found if isinstance(x, HasDivergence)]


def of_order(versus: Versus, order: Input) -> Versus:
    scope, value = number_or_name(versus.scope, order, "order", lower=sp.S.Zero)
    if value.has(*versus.scope.symbols):
        raise DeclarationError(
            f"The order is a number or a new name, and {value} belongs to the model."
        )
    if not (value.is_positive and value.is_finite):
        raise DeclarationError(f"The order is positive and finite, so it cannot be {value}.")
    return replace(versus, scope=scope, order=value)


def exact_at_equal_laws(claim: Claim, versus: Versus) -> Claim:
    """A quadrature cannot show that its value is exactly 0."""
    result, twins = claim.result, versus.renaming
    if versus.other or not is_open(result.expr) or any(param.is_Matrix for param in twins):
        return claim
    equal = sp.And(*(sp.Eq(*pair) for pair in twins.items()))
    result = replace(result, expr=sp.Piecewise((0, equal), (result.expr, True)))
    return replace(claim, computed_as=lambda: replace(claim, result=result))


def of_part(
    first: Source, second: Source | None, whole: Versus, keeps_names: bool = False
) -> tuple[HasDivergence, Versus]:
    """The same question for a row or an experiment, whose names may include that of the order."""
    chosen = {old.name: new.name for old, new in whole.renaming.items() if keeps_names}
    source, versus = compared(first, second, whole.suffix, chosen=chosen)
    if not whole.order.is_Symbol:
        return source, replace(versus, order=whole.order)
    order = renamed(whole.order, unused_name(whole.order.name, versus.scope.symbols))
    variable = replace(whole.scope.domain.variable(whole.order), symbol=order)
    scope = replace(versus.scope, domain=versus.scope.domain.extended(variable))
    return source, replace(versus, scope=scope, order=order)
