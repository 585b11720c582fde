"""Statistics as functions of data. The sample runs along the last axis."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import Scope
from symfisher.declare.statistics import mean
from symfisher.derive.estimators.averages import Averages
from symfisher.derive.shapes import as_matrix
from symfisher.errors import FitError
from symfisher.evaluate.arguments import Arguments, keyword_for
from symfisher.evaluate.domain import needed_symbols
from symfisher.fit.data import rounded_like
from symfisher.fit.design import snapped_to_limits
from symfisher.model.fitting.fits import fit
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.progress import progress
from symfisher.result import Result


class _OnData:
    """Reads the arguments. A sample size that is a name is taken from the data."""

    def __init__(self, scope: Scope, size: sp.Expr | None, used: set[sp.Basic]) -> None:
        known = [symbol for symbol in scope.domain.symbols if symbol not in scope.params]
        self._size, self._index = size, scope.index
        counter = [scope.index.symbol] if scope.index else []
        self._observed = [keyword_for(x.name) for x in scope.support.symbols]
        self._arguments = Arguments([*scope.support.symbols, *known], used - {size, *counter})
        self.__signature__ = self._arguments.signature

    def __repr__(self) -> str:
        return f"<compiled statistic ({self._arguments}), with the sample along the last axis>"

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        arguments = self._arguments
        passed = arguments.bind(positional, keywords)
        known = {name: arguments.as_doubles(name, value) for name, value in passed.items()}
        data = {name: known.pop(name) for name in self._observed if name in known}
        lengths = {values.shape[-1] if values.ndim else 0 for values in data.values()}
        if len(lengths) != 1 or 0 in lengths:
            raise arguments.error(f"{' and '.join(data)} must be samples of one length, at least 1")
        shapes = {name: values.shape[:-1] for name, values in data.items()}
        shape = arguments.common_shape(shapes | {name: v.shape for name, v in known.items()})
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
        return self._value(data, known, shape)

    def _value(self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...]) -> Any:
        raise NotImplementedError


class CompiledStatistic(_OnData):
    """Each mean is computed in turn, innermost first. Data outside the support give nan."""

    def __init__(self, result: Result, scope: Scope, size: sp.Expr | None) -> None:
        super().__init__(scope, size, result.expr.free_symbols)
        self._needs_variety = any(_fails_for_equal_values(c, scope) for c in result.conditions)
        expr = _centred(result, scope)
        everything = sp.Tuple(expr, *result.conditions)
        self._support, self._formula = scope.support, everything
        calls = dict.fromkeys(e for e in sp.postorder_traversal(everything) if e.func == mean)
        symbols: dict[sp.Basic, sp.Basic] = {}
        domain, self._terms = result.domain, {}
        for call in calls:
            term = Result(call.args[0].xreplace(symbols), domain + scope.support)
            name = unused_name(f"mean{len(symbols)}", scope.symbols)
            self._terms[name], symbols[call] = (
                evaluate.compile_result(term),
                sp.Symbol(name, real=True),
            )
            domain = domain.extended(Variable(symbols[call]))
        conditions = tuple(replace_symbols(c, symbols) for c in result.conditions)
        self._outer = evaluate.compile_result(Result(expr.xreplace(symbols), domain, conditions))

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

    def _value(self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...]) -> Any:
        data = self._snapped(data, known)
        for name, term in self._terms.items():
            alongside = {name: np.asarray(value)[..., None] for name, value in known.items()}
            with np.errstate(invalid="ignore", over="ignore"):
                known[name] = term(**data, **alongside).mean(axis=-1)
        if self._needs_variety:  # rounding errors could pass for a spread
            varies = reduce(np.logical_or, ((v != v[..., :1]).any(axis=-1) for v in data.values()))
            known |= {name: np.where(varies, known[name], np.nan) for name in self._terms}
        return self._outer(**known)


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

    def __init__(
        self, source: ScalarLaw, target: Result, scope: Scope, size: sp.Expr | None
    ) -> None:
        self._source, self._params = source, [param.name for param in scope.params]
        self._for_fit = {keyword_for(symbol.name): symbol.name for symbol in source.scope.symbols}
        used = source.law.density.free_symbols | needed_symbols(target.expr, target.where)
        super().__init__(scope, size, used)
        self._target = evaluate.compile_result(target)

    @progress("fitting")
    def _value(self, data: dict[str, Any], known: dict[str, Any], shape: tuple[int, ...]) -> Any:
        data = {name: np.broadcast_to(v, (*shape, v.shape[-1])) for name, v in data.items()}
        spread = data | {name: np.broadcast_to(value, shape) for name, value in known.items()}
        estimates = {name: np.full(shape, np.nan) for name in self._params}
        for place in np.ndindex(shape):
            one = {
                own: spread[name][place] for name, own in self._for_fit.items() if name in spread
            }
            with suppress(FitError):
                for name, value in fit(self._source, one).estimate.items():
                    estimates[name][place] = value
        return self._target(**estimates, **known)
