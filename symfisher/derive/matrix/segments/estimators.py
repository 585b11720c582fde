"""Unbiased estimators of θ that are affine in the sample mean, along a segment of means."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.matrix.definite import PositiveDefinite, positive_definite
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.forms import solve_form
from symfisher.algebra.matrix.nodes import SymmetricSymbol, difference, inner, product, total
from symfisher.algebra.matrix.pencil import Interior
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.derive.matrix.definitions import defined_symbols
from symfisher.derive.matrix.family import value_conditions
from symfisher.derive.matrix.segments import closed, information
from symfisher.derive.matrix.segments.line import Segment
from symfisher.derive.shapes import label
from symfisher.result import Definition, Result, step


@dataclass(frozen=True)
class Weight:
    """A sketch of the weight. `value` is what its own letter stands for, if it has one."""

    sketch: sp.MatrixExpr
    value: sp.MatrixExpr | None = None
    where: tuple[Definition, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()


def mean_direction(line: Segment) -> sp.MatrixExpr:
    """Return the derivative of the mean in θ, as a sketch."""
    return line.sketch_words.normal(differential(line.parent.mean[0], {line.param: line.slope}))


def given_weight(line: Segment, value: sp.MatrixExpr) -> Weight:
    return Weight(line.letter("W"), value, (), value_conditions([value], line.domain))


def inverse_weight(line: Segment) -> Weight:
    sketch = line.sketch_words.normal(sp.Inverse(mean_direction(line)))
    placed = line.placed(sketch)
    is_free = (
        placed.atoms(sp.MatrixSymbol) - line.bindings.to_symbols(dict(line.bindings.values)).keys()
    )
    return Weight(sketch, conditions=value_conditions([placed], line.domain) if is_free else ())


def best_weight(line: Segment, point: sp.Expr) -> Weight:
    """Return V(m)⁻¹ dm/dθ at θ = point, where its estimator attains the bound."""
    sketch = solve_form(line.parent.covariance, mean_direction(line), line.sketch_words)
    if point == line.theta:
        return Weight(sketch)
    fresh = line.fresh("tau omega zeta")
    renamed = {symbol: label(next(fresh), symbol) for symbol in defined_symbols(line.parent.where)}
    sketch = sketch.xreplace({line.param: total(product(point, line.slope), line.level), **renamed})
    where = replace_symbols(line.parent.where, {line.param: line.point(point), **renamed})
    conditions = replace_symbols(
        tuple(c for c in line.conditions if c.has(line.theta)), {line.theta: point}
    )
    plain = (_plain(condition, line.words) for condition in conditions)
    return Weight(sketch, None, where, tuple(c for c in plain if c is not sp.true))


def _plain(condition: sp.Basic, words: Words) -> sp.Basic:
    if isinstance(condition, PositiveDefinite) and not condition.has(Interior):
        return positive_definite(words.normal(condition.args[0]), words)
    return condition


@dataclass(frozen=True)
class Linear:
    """<T - B, W>/<A, W>, where the mean is θ A + B.

    T is the mean of the statistic over `count` draws, which is `scale` times the symbol `average`.
    """

    line: Segment
    weight: Weight
    average: sp.MatrixSymbol
    scale: sp.Expr
    count: sp.Expr

    @cached_property
    def matrix(self) -> sp.MatrixExpr:
        return self.line.plainly(self._valued(self.weight.sketch))

    @cached_property
    def gain(self) -> sp.Expr:
        """This is <A, W>."""
        return self._reduced(inner(mean_direction(self.line), self.weight.sketch)).expr

    def expr(self) -> Result:
        line = self.line
        level = product(-1 / self.scale, line.parent.mean[0].xreplace({line.param: line.level}))
        centred = total(self.average, self._matrix_written(line.plainly(level)))
        scalar, weight = _split(self.matrix)
        weight = self._matrix_written(weight)
        pairing = (
            sp.Trace(product(centred, weight))
            if isinstance(line.slope, SymmetricSymbol)
            else inner(weight, centred)
        )
        expr = self.scale * scalar * pairing / self.gain
        return self._result(
            expr, "the weighted average is equated to its mean, and solved for the parameter"
        )

    def mean(self) -> Result:
        """The estimator is affine, so its mean is its value at the mean."""
        line, words = self.line, self.line.sketch_words
        means = [
            line.parent.mean[0].xreplace({line.param: x})
            for x in (total(product(line.theta, line.slope), line.level), line.level)
        ]
        top, bottom = (
            words.scalar(inner(x, self.weight.sketch))
            for x in (difference(*means), mean_direction(line))
        )
        return self._result(words.tidy(top / bottom), "the sample mean is unbiased")

    def variance(self, by_eigenvalues: bool = False) -> Result:
        weight = [self.weight.sketch]
        spread = self._reduced(self.line.parent.covariance.at(weight, weight), by_eigenvalues)
        expr = spread.expr / (self.count * self.gain**2)
        return self._result(
            expr, "the variance of the weighted average is divided by its squared slope", spread
        )

    def bound(self, by_eigenvalues: bool = False) -> Result:
        line = self.line
        found = (
            information.by_eigenvalues(line, line.sketch)
            if by_eigenvalues
            else closed.plainest(line)
        )
        return self._result(1 / (self.count * found.expr), "the bound is 1/(n J)", found)

    def _valued(self, sketch: sp.Basic) -> sp.Basic:
        value = self.weight.value
        return sketch if value is None else sketch.xreplace({self.weight.sketch: value})

    def _matrix_written(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        if self.line.is_exact:
            return multiply_out(self.line.bindings.to_numbers(matrix))
        return matrix

    def _reduced(self, sketch: sp.Expr, by_eigenvalues: bool = False) -> Result:
        """A scalar sketch in its plainest form."""
        line = self.line
        sketch = self._valued(line.sketch_words.normal(sketch))
        if by_eigenvalues:
            return information.by_eigenvalues(line, sketch)
        if found := information.by_structure(line, sketch, self.weight.where):
            return found
        found = information.as_trace(line, sketch)
        return (
            replace(found, expr=multiply_out(line.bindings.to_numbers(found.expr)))
            if line.is_exact
            else found
        )

    def _result(self, expr: sp.Expr, rule: str, *sources: Result) -> Result:
        line = self.line
        expr = line.words.tidy(expr)
        own = [d for source in sources for d in source.where if d not in line.family.where]
        where = (*self.weight.where, *dict.fromkeys(own))
        steps = (
            step("the weight", label("W", self.matrix), self.matrix),
            step(rule, label("R"), expr),
        )
        result = information.on_line(line, expr, *steps, where=where)
        return replace(result, conditions=(*result.conditions, *self.weight.conditions))


def _split(matrix: sp.MatrixExpr) -> tuple[sp.Expr, sp.MatrixExpr]:
    scalar, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
    return scalar, product(*factors)
