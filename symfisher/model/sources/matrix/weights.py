"""The weight of an estimator along a segment: the one passed, the default, or the best."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.definite import definite_sign, scalar_sign
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.intervals import positive_range
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.spectra import Spectrum
from symfisher.algebra.matrix.words import Letter
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references import segments
from symfisher.declare import Scope
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.derive.matrix.segments import estimators, information
from symfisher.derive.matrix.segments.extent import decide
from symfisher.derive.matrix.segments.line import Segment
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError
from symfisher.evaluate import compile_result
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input
from symfisher.model.reading.numbers import value_of
from symfisher.model.sources.matrix.state import State
from symfisher.result import About, Quantity, Result, step

_ROUNDING = 1e-13


class BestWeight(Formula):
    """The weight that is best at `point`. Pass it to `estimator`."""

    def __init__(self, claim: Claim, scope: Scope, point: sp.Expr) -> None:
        super().__init__(claim, scope.own_symbols)
        self.point = point


def best_weight(state: State, line: Segment, at: Input) -> BestWeight:
    state, point = read_point(state, line, at)
    line = line.within(state.family.domain)
    weight = estimators.best_weight(line, point)
    if False in map(decide, state.bindings.to_numbers(weight.conditions)):
        raise DeclarationError(f"{line.theta} = {point} lies outside the segment's interval.")
    expr = line.plainly(weight.sketch)
    last = step("the best weight", label("W", expr), expr)
    result = information.on_line(line, expr, last, where=weight.where)
    result = replace(result, conditions=(*result.conditions, *weight.conditions))
    if line.is_exact:
        result = replace(result, expr=multiply_out(state.bindings.to_numbers(expr)))
    reference = segments.BestWeight(state.declared, point)
    claim = state.claim(result, reference, exact=line.is_exact)
    about = About(Quantity.BEST_WEIGHT, declaration=state.declaration)
    return BestWeight(claim.described(state.scope, about), state.scope, point)


def read_point(state: State, line: Segment, at: Input) -> tuple[State, sp.Expr]:
    """A value of the segment's parameter: a number, an expression, or a new name."""
    if at is None:
        return state, line.theta
    name = at.name if isinstance(at, sp.Symbol) else bare_name(tree_of(at, "at")[0])
    if name and name not in {symbol.name for symbol in state.scope.symbols}:
        scope, point = state.scope.introduce(at, "at")
        return state.within(scope), point
    point = reading.fitted(
        state.scope.read(at, "at"), "value of at=", line.theta, False, state.scope
    )
    if point.is_infinite:
        raise DeclarationError(f"at= is a value of {line.theta}, so it must be finite.")
    return state, point


def read_weight(
    state: State, line: Segment, source: Input
) -> tuple[State, Segment, estimators.Weight]:
    if source is None:
        return state, line, _default_weight(state, line)
    if isinstance(source, BestWeight) and source.point != line.theta:
        state, point = read_point(state, line, source.point)
        line = line.within(state.family.domain)
        return state, line, estimators.best_weight(line, point)
    like, symmetric = with_sizes(line.param), line.parent.coordinates[0].symmetric
    source = source.expr if isinstance(source, Formula) else source
    scope = reading.declaring(state.scope, source, like, MatrixSet.narrowest(symmetric))
    value = reading.fitted(
        reading.read_value(source, "weight", scope), "weight", like, False, scope
    )
    if value.has(line.theta):
        raise DeclarationError(
            f"The weight depends on the unknown {line.theta}. "
            "Choose a value, as in best_weight(at=0)."
        )
    if symmetric:  # only the symmetric part of a weight acts on a symmetric statistic
        value = reading.symmetric_part(value, scope)
    state, scope, value = state.naming(value, "W", symmetric, scope)
    state = state.allow_for(value).within(scope)
    line = state.bindings.resize(line.within(state.family.domain))
    return (
        state,
        replace(line, bindings=state.bindings),
        estimators.given_weight(line, state.bindings.to_symbols(value)),
    )


def _default_weight(state: State, line: Segment) -> estimators.Weight:
    if line.param.rows == line.param.cols and _is_invertible(state, line):
        return estimators.inverse_weight(line)
    return estimators.best_weight(line, line.origin if line.sign else sp.S.Zero)


def _is_invertible(state: State, line: Segment) -> bool:
    """By its numbers or its structure. A free matrix symbol is taken to be, under a condition."""
    direction = with_sizes(line.direction)
    values = value_of(state.bindings.to_numbers(direction), state.bindings.values)
    if values is not None and (not line.spectrum or direction.has(sp.MatrixSymbol)):
        return bool(np.linalg.matrix_rank(values) == len(values))
    if definite_sign(line.direction, line.words):
        return True
    if line.common and not direction.has(sp.MatrixSymbol):
        slopes = [None if space.spans else space.value(line.slope) for space in line.common]
        return _is_definite(line, line.common) or all(
            x is not None and scalar_sign(x, line.words) for x in slopes
        )
    free = [m.symbol for m in line.domain.matrices if m.within.includes(MatrixSet.SYMMETRIC)]
    free = [symbol for symbol in free if with_sizes(symbol) not in state.bindings.values]
    terms = line.words.expand(line.direction).terms
    return any(word in terms for word in ((Letter(x),) for x in free))


def _is_definite(line: Segment, spectrum: Spectrum) -> bool:
    """Then the direction's own multiples are valid on just one side of 0."""
    zero, theta = sp.ZeroMatrix(*line.slope.shape), line.theta
    ends = positive_range(spectrum, line.slope, zero, theta, line.words)
    return ends.conditions in ((theta > 0,), (theta < 0,))


def require_gain(linear: estimators.Linear, bindings: Bindings) -> None:
    """Refuse a weight that is orthogonal to the direction, exactly or to rounding."""
    line = linear.line
    try:
        gain = line.words.tidy(multiply_out(bindings.to_numbers(linear.gain)))
    except ZeroDivisionError:
        raise DeclarationError("The weight inverts a singular matrix. Pass another.") from None
    pair = bindings.to_numbers(sp.Tuple(line.direction, linear.matrix)).xreplace(bindings.values)
    if linear.weight.value is not None and pair.has(Data) and not pair.free_symbols:
        direction, weight = compile_result(Result(pair, Domain()))()
        terms = direction * weight
        gain = 0 if abs(terms.sum()) <= _ROUNDING * abs(terms).sum() else gain
    if gain == 0:
        raise DeclarationError(
            "The weight is orthogonal to the direction, so its estimator says nothing about "
            f"{line.theta}. Pass another, such as the direction itself or best_weight(at=0)."
        )
