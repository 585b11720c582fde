"""The numpy backend and its derivatives, for a library that differentiates."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import sympy as sp

from symfisher.evaluate.arguments import Arguments, is_array
from symfisher.evaluate.compiled import Engine, engine_for
from symfisher.evaluate.portable.lowering import without_aliases
from symfisher.precision import guarded_property
from symfisher.program.constants import as_double
from symfisher.program.lowering import is_constant
from symfisher.result import Alias, Result

_KEPT_SHARE = 0.6  # of the digits, which a plain value must keep for its derivatives to be used


class Host:
    """A formula that is made and compiled only if a point needs it."""

    def __init__(self, make: Callable[[], Result], arguments: Arguments) -> None:
        self._make, self.arguments = make, arguments

    @guarded_property
    def _result(self) -> Result:
        return self._make()

    @guarded_property
    def engine(self) -> Engine:
        return engine_for(self._result, self.arguments)

    def at(self, shape: tuple[int, ...], passed: Mapping[str, Any], wanted: Any) -> Any:
        """The values, and 0 at the points that are not wanted."""
        out, wanted = np.zeros(wanted.shape + shape), np.asarray(wanted)

        def chosen(name: str) -> Any:
            x = np.asarray(passed[name])
            own = x.shape[-2:] if is_array(self.arguments.symbols[name]) else ()
            return self.doubles(np.broadcast_to(x, wanted.shape + own)[wanted])

        if wanted.any():
            found = self.engine({name: chosen(name) for name in passed}, (wanted.sum(),))
            out[wanted] = np.reshape(found, (-1, *shape))
        return out

    @guarded_property
    def _limits(self) -> set[np.float64]:
        result = self._result
        parts = [result.expr, *result.valid_domain.conditions]
        parts += [d.expr for d in result.where if isinstance(d, Alias)]
        sides = (side for test in sp.Tuple(*parts).atoms(sp.Rel) for side in test.args)
        return {as_double(side)[0] for side in sides if is_constant(side)}

    @np.errstate(over="ignore")
    def doubles(self, values: Any) -> Any:
        """A single that is nearest to a limit stands for it."""
        if values.dtype != np.float32:
            return np.asarray(values, float)
        doubles = values.astype(float)
        for limit in self._limits:
            doubles[(values == np.float32(limit)) & (values != 0)] = limit
        return doubles

    @cached_property
    def slopes(self) -> dict[str, Self]:
        """Those in the real scalars. SymPy takes none in or beside a matrix."""
        symbols = self.arguments.symbols
        scalars = (name for name in self.arguments.required if not is_array(symbols[name]))
        is_plain = not any(symbol.is_Matrix for symbol in symbols.values())
        smooth = (name for name in scalars if is_plain and not symbols[name].is_integer)
        return {n: type(self)(partial(self._slope, symbols[n]), self.arguments) for n in smooth}

    def _slope(self, symbol: sp.Basic) -> Result:
        """A branch for one value of the symbol has no slope; the limit of the others' is taken."""

        def elsewhere(*branches: Any) -> sp.Expr:
            kept = (b for b in branches if not (isinstance(b[1], sp.Eq) and b[1].has(symbol)))
            cases = ((x, (isinstance(c, sp.Ne) and c.has(symbol)) or c) for x, c in kept)
            return sp.Piecewise(*cases)

        (expr,) = without_aliases([self._result.expr], self._result.where)
        return replace(self._result, expr=expr.replace(sp.Piecewise, elsewhere).diff(symbol))


def spread(shape: tuple[int, ...], x: Any) -> Any:
    """Adds an axis for each of those that one value has."""
    return x.reshape(tuple(x.shape) + (1,) * len(shape))


def agrees(xp: Any, plain: Any, value: Any) -> Any:
    """Whether a matrix by the plain program has kept enough digits for its derivatives to serve.

    An entry of a square matrix is measured against its diagonal, and a zero against the rest.
    """
    sizes = abs(value)
    if sizes.shape[0] == sizes.shape[1]:
        sizes = xp.maximum(sizes, xp.sqrt(xp.outer(*[sizes.diagonal()] * 2)))
    sizes = xp.where(sizes == 0, sizes.max(), sizes)
    return xp.all(abs(plain - value) <= xp.finfo(value.dtype).eps ** _KEPT_SHARE * sizes)
