"""Statistics as functions of data. The sample runs along the axis before an observation's own."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import Scope
from symfisher.declare.statistics import mean, means_in
from symfisher.derive.estimators.averages import Averages
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.shapes import as_matrix
from symfisher.errors import FitError
from symfisher.evaluate.arguments import Arguments, keyword_for, result_shape
from symfisher.evaluate.domain import needed_symbols
from symfisher.fit.data import rounded_like
from symfisher.fit.design import snapped_to_limits
from symfisher.model.fitting.fits import fit
from symfisher.model.fitting.records import row_law
from symfisher.model.sources.base import Source
from symfisher.progress import progress
from symfisher.result import Result

_MOST_ENTRIES = 2**22  # of the squares of the observations that are held at once


class _OnData:
    """Reads the arguments. A sample size that is a name is taken from the data.

    A vector is held as a column, so the sample is the last axis of a scalar, and else the third.
    """

    def __init__(self, scope: Scope, size: sp.Expr | None, used: set[sp.Basic]) -> None:
        known = [symbol for symbol in scope.domain.symbols if symbol not in scope.params]
        self._size, self._index = size, scope.index
        counter = [scope.index.symbol] if scope.index else []
        self._observed = {keyword_for(x.name): x for x in scope.support.symbols}
        self._arguments = Arguments([*scope.support.symbols, *known], used - {size, *counter})
        self._axes = {name: 2 * x.is_Matrix for name, x in self._arguments.symbols.items()}
        self.__signature__ = self._arguments.signature

    def __repr__(self) -> str:
        place = (
            "before the axes of one observation"
            if any(self._axes.values())
            else "along the last axis"
        )
        return f"<compiled statistic ({self._arguments}), with the sample {place}>"

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        arguments = self._arguments
        passed = arguments.bind(positional, keywords)
        for name, x in self._observed.items():
            if x.is_Matrix and name in passed:
                values = arguments.as_doubles(name, passed[name])
                if x.shape == (1, 1):  # it may come as a scalar, a vector or a matrix
                    axes = next((k for k in (2, 1) if values.shape[1:][-k:] == (1,) * k), 0)
                    values = values.reshape(*values.shape[: values.ndim - axes], 1, 1)
                values = values[..., None] if x.cols == 1 != x.rows else values
                passed[name] = values[None] if values.ndim == 2 else values
        known = arguments.read(passed, arguments.as_doubles)
        shapes = {name: x.shape[: x.ndim - self._axes[name]] for name, x in known.items()}
        data = {name: known.pop(name) for name in self._observed if name in known}
        lengths = {shapes[name][-1] if shapes[name] else 0 for name in data}
        if len(lengths) != 1 or 0 in lengths:
            raise arguments.error(f"{' and '.join(data)} must be samples of one length, at least 1")
        shape = arguments.common_shape(shapes | {name: shapes[name][:-1] for name in data})
        [count], stated = lengths, self._size
        if self._index and (name := keyword_for(self._index.symbol.name)) in self._observed:
            data.setdefault(name, float(self._index.lower) + np.arange(count))
        if stated is not None and stated.is_Symbol:
            stated = known.setdefault(keyword_for(stated.name), np.float64(count))
        if (
            stated is not None
            and not getattr(stated, "free_symbols", ())
            and np.any(stated != count)
        ):
            raise arguments.error(f"The sample has {count} observations, not {stated}")
        return self._value(data, known, shape, count)

    def _value(
        self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...], count: int
    ) -> Any:
        raise NotImplementedError


class CompiledStatistic(_OnData):
    """Each mean is computed in turn, innermost first. Data outside the support give nan."""

    def __init__(self, result: Result, scope: Scope, size: sp.Expr | None) -> None:
        super().__init__(scope, size, needed_symbols(result.expr, result.where))
        expr = result.expr
        self._needs_variety = False
        if not scope.support.matrices:
            self._needs_variety = any(_fails_for_equal_values(c, scope) for c in result.conditions)
            expr = _centred(result, scope)
        self._support, self._formula = scope.support, sp.Tuple(expr, *result.conditions)
        symbols: dict[sp.Basic, sp.Basic] = {}
        domain, self._terms = result.domain.without(scope.params), {}
        for call in means_in(self._formula):
            term = Result(call.args[0].xreplace(symbols), domain + scope.support)
            term = replace(term, where=needed(result.where, term.expr))
            name = unused_name(f"mean{len(symbols)}", scope.symbols)
            axes = len(result_shape(call))
            self._terms[name], self._axes[name] = (
                (evaluate.compile_result(term), axes),
                2 * bool(axes),
            )
            if axes:
                symbols[call] = sp.MatrixSymbol(name, *call.shape)
                domain += Domain(matrices=(MatrixVariable(symbols[call]),))
            else:
                symbols[call] = sp.Symbol(name, real=True)
                domain = domain.extended(Variable(symbols[call]))
        conditions = tuple(replace_symbols(c, symbols) for c in result.conditions)
        outer = Result(expr.xreplace(symbols), domain, conditions, result.where)
        self._outer = evaluate.compile_result(outer)

    def _snapped(self, data: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        """The data, with those that were rounded away from a limit back on it."""
        passed = data | {name: np.asarray(value)[..., None] for name, value in known.items()}
        columns = {s: passed[name] for name, s in self._arguments.symbols.items() if name in passed}
        givens = [symbol for symbol in columns if symbol not in self._support.symbols]

        def rounded(name: str, values: Any) -> Any:
            return rounded_like(passed[keyword_for(name)], values)

        return data | {
            keyword_for(v.symbol.name): snapped_to_limits(
                v.symbol,
                [v.lower] * v.lower_closed + [v.upper] * v.upper_closed,
                self._formula,
                columns,
                givens,
                rounded,
            )
            for v in self._support.variables
            if v.symbol in columns and not v.integer
        }

    def _value(
        self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...], count: int
    ) -> Any:
        data = self._snapped(data, known)
        entries = sum(x.size**2 // count for name, x in data.items() if self._axes[name])
        pieces = min(count, 1 + entries // _MOST_ENTRIES)
        split = [np.array_split(x, pieces, -1 - self._axes[name]) for name, x in data.items()]
        for name, (term, axes) in self._terms.items():
            beside = {k: np.expand_dims(x, -1 - self._axes[k]) for k, x in known.items()}
            with np.errstate(invalid="ignore", over="ignore"):
                parts = (dict(zip(data, piece, strict=True)) for piece in zip(*split, strict=True))
                found = _mean((term(**part, **beside) for part in parts), -1 - axes, count)
            known[name] = found[..., None] if axes == 1 else found
        if self._needs_variety:  # rounding errors could pass for a spread
            varies = reduce(np.logical_or, ((v != v[..., :1]).any(axis=-1) for v in data.values()))
            known |= {name: np.where(varies, known[name], np.nan) for name in self._terms}
        return self._outer(**known)


def _mean(pieces: Iterable[Any], axis: int, count: int) -> Any:
    """It stays within the values, so that equal ones leave no spread of rounding errors."""
    totals, lows, highs = zip(
        *((x.sum(axis), x.min(axis), x.max(axis)) for x in pieces), strict=True
    )
    return np.clip(sum(totals) / count, np.min(lows, axis=0), np.max(highs, axis=0))


def _fails_for_equal_values(condition: sp.Basic, scope: Scope) -> bool:
    if not isinstance(condition, sp.Gt | sp.Lt | sp.Ne):
        return False
    margin = (condition.lhs - condition.rhs).replace(mean, lambda term: term)
    return margin.has(sp.zoo, sp.nan) or is_zero(margin, scope.domain + scope.support)


def _centred(result: Result, scope: Scope) -> sp.Basic:
    """mean(x^2) - mean(x)^2 loses every digit for data far from 0, and its centred form none."""
    if any(call.args[0].has(mean) for call in result.expr.atoms(mean)):
        return result.expr
    averages = Averages(result.domain, scope.support)
    entries = averages.centred(dict(enumerate(map(averages.read, as_matrix(result.expr)))))
    written = [averages.written(entry) for entry in entries.values()]
    return sp.ImmutableMatrix(*result.expr.shape, written) if result.expr.is_Matrix else written[0]


class Fitted(_OnData):
    """A function of the parameters at a numerical maximum; nan for a sample that has none."""

    def __init__(self, source: Source, target: Result, scope: Scope, size: sp.Expr | None) -> None:
        self._source, self._params = source, scope.params
        law = row_law(source, "mle").law
        self._for_fit = {keyword_for(x.name): x.name for x in (law.domain + law.support).symbols}
        if scope.support.matrices:  # a fit may have its own name for a statistic
            pairs = zip(scope.support.symbols, law.support.symbols, strict=True)
            self._for_fit |= {keyword_for(own.name): x.name for own, x in pairs}
        used = law.density.free_symbols | needed_symbols(target.expr, target.where)
        used |= set(scope.support.symbols if scope.support.matrices else ())
        super().__init__(scope, size, used)
        self._target = evaluate.compile_result(target)

    @progress("fitting")
    def _value(
        self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...], count: int
    ) -> Any:
        symbols, spread = self._arguments.symbols, {}
        for name, x in (data | known).items():
            own = x.shape[x.ndim - self._axes[name] - (name in data) :]
            x = np.broadcast_to(x, (*shape, *own))
            is_vector = symbols[name].is_Matrix and symbols[name].cols == 1 != symbols[name].rows
            spread[name] = x[..., 0] if is_vector else x
        sizes = {
            x: sp.Integer(int(known[k]))
            for k, x in symbols.items()
            if x.is_integer and np.ndim(known.get(k, [])) == 0
        }
        estimates = {
            p.name: np.full(
                (*shape, *(int(sp.S(n).xreplace(sizes)) for n in getattr(p, "shape", ()))), np.nan
            )
            for p in self._params
        }
        for place in np.ndindex(shape):
            one = {own: spread[k][place] for k, own in self._for_fit.items() if k in spread}
            rows = {own: one.pop(own) for k, own in self._for_fit.items() if k in data}
            with suppress(FitError):
                for name, value in fit(self._source, rows, given=one).estimate.items():
                    estimates[name][place] = np.reshape(value, estimates[name][place].shape)
        return self._target(**estimates, **known)
