"""The keyword arguments of a compiled formula."""

from __future__ import annotations

import inspect
import keyword
import numbers
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.sequences import size_of
from symfisher.errors import ArgumentError
from symfisher.program.constants import as_fraction

ASYMMETRY = 1e-10


def keyword_for(name: str) -> str:
    """The name as Python delivers it from a call: normalised, and `lambda_` for `lambda`."""
    name = unicodedata.normalize("NFKC", name)
    return name + "_" if keyword.iskeyword(name) else name


def keywords_for(names: Sequence[str]) -> list[str]:
    found = list(map(keyword_for, names))
    if shared := [n for n, word in zip(names, found, strict=True) if found.count(word) > 1]:
        raise ArgumentError(
            f"Python cannot tell the names {' and '.join(shared)} apart as keywords. "
            "Declare the model with another name for one of them."
        )
    return found


def doubles_of(value: Any) -> np.ndarray:
    """With nan for what is masked. Unlike NumPy, it refuses to drop an imaginary part."""
    array = np.asarray(value)
    kind = array.dtype.kind
    if kind not in "biufO" or (kind == "O" and any(map(np.iscomplexobj, array.flat))):
        raise TypeError
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    return np.asarray(value, dtype=float)


def with_parts(values: Mapping[Any, Any], declared: Collection[str]) -> Iterator[tuple[Any, Any]]:
    """The items, with c_re and c_im in place of a value for the complex symbol c."""
    for name, value in values.items():
        if name in declared or f"{name}_re" not in declared or f"{name}_im" not in declared:
            yield name, value
        elif value is not None:
            whole = value if hasattr(value, "imag") else np.asarray(value)
            yield from ((f"{name}_re", whole.real), (f"{name}_im", whole.imag))


def is_symmetric(stack: Any) -> bool:
    """Whether it is so to rounding, with each entry measured against its own matrix."""
    gaps = abs(stack - stack.swapaxes(-1, -2)).max(axis=(-1, -2))
    return not np.any(gaps > ASYMMETRY * abs(stack).max(axis=(-1, -2)))


def _distinct(size: Any) -> tuple[float, ...] | None:
    try:
        return tuple(np.unique(np.asarray(size, float)).tolist())
    except TypeError:  # it is traced
        return None


def is_array(symbol: sp.Basic) -> bool:
    return isinstance(symbol, sp.MatrixSymbol | sp.IndexedBase)


def shape_of(array: sp.Basic, index: Variable | None) -> tuple[sp.Expr, sp.Expr]:
    """A sequence is a column, which runs over the index."""
    return array.shape if array.is_Matrix or index is None else (size_of(index), sp.S.One)


def result_shape(expr: sp.Basic, shape: Sequence[Any] | None = None) -> tuple[Any, ...]:
    """Gives the axes of one value, of which a scalar has none and a vector one.

    `shape` stands in for the sizes that the expression states.
    """
    if not expr.is_Matrix:
        return ()
    return tuple(
        (expr.shape if shape is None else shape)[: 1 if expr.cols == 1 != expr.rows else 2]
    )


class Arguments:
    """The declared symbols. Those `needed` must be passed, unless the size of an array gives them.

    A sequence runs over the `index`, and `domain` says which matrices are symmetric.
    """

    def __init__(
        self,
        declared: Sequence[sp.Basic],
        needed: Collection[sp.Basic],
        domain: Domain = Domain(),  # noqa: B008
        index: Variable | None = None,
    ) -> None:
        self.symbols = dict(zip(keywords_for([s.name for s in declared]), declared, strict=True))
        self._names = {symbol: name for name, symbol in self.symbols.items()}
        self._symmetric = domain.symmetric
        self._shapes = {name: shape_of(s, index) for name, s in self.symbols.items() if is_array(s)}
        sizes = {size for shape in self._shapes.values() for size in shape}
        self._lines = {
            size: (symbol, line)
            for size in sizes
            for symbol in size.free_symbols
            if len(size.free_symbols) == 1 and (line := as_linear(size, symbol))
        }
        implied = {symbol for symbol, _ in self._lines.values()}
        self._needed = [name for name, s in self.symbols.items() if s in needed]
        self.required = tuple(name for name in self._needed if self.symbols[name] not in implied)
        self._in_sizes = [self._names[s] for s in sp.ordered(sp.Tuple(*sizes).free_symbols)]
        self._last: tuple[Any, dict[str, int]] = (None, {})

    def __str__(self) -> str:
        return ", ".join(n if n in self.required else f"{n}=None" for n in self.symbols)

    @property
    def signature(self) -> inspect.Signature:
        kind, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
        return inspect.Signature(
            [
                inspect.Parameter(name, kind, default=empty if name in self.required else None)
                for name in self.symbols
                if name.isidentifier()
            ]
        )

    def error(self, problem: str) -> ArgumentError:
        return ArgumentError(f"{problem}. The formula takes the keywords ({self}).")

    def bind(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The values that were passed, by keyword."""
        if positional:
            raise self.error("Values must be passed by name")
        passed = {}
        for spelling, value in with_parts(keywords, self.symbols):
            name = spelling if spelling in self.symbols else keyword_for(spelling)
            if name not in self.symbols:
                raise self.error(f"There is no argument {spelling}")
            if name in passed:
                raise self.error(f"{name} was passed twice")
            if value is not None:
                passed[name] = value
        if missing := [name for name in self.required if name not in passed]:
            raise self.error(f"No value was given for {', '.join(missing)}")
        return passed

    def read(self, passed: Mapping[str, Any], convert: Callable[[str, Any], Any]) -> dict[str, Any]:
        """Converts the values, makes each vector a column, and adds the sizes that arrays imply."""
        if not self._shapes:
            return {name: convert(name, value) for name, value in passed.items()}
        values = {
            name: self._value(name, passed[name], convert)
            for name in self.symbols
            if name in passed
        }
        for name, size in self.implied_sizes(values).items():
            values.setdefault(name, convert(name, size))
        if missing := [name for name in self._needed if name not in values]:
            raise self.error(f"No value was given for {', '.join(missing)}")
        for name in [name for name in values if self.symbols[name] in self._symmetric]:
            values[name] = self._symmetrised(name, values[name])
        return values

    def implied_sizes(self, values: Mapping[str, Any]) -> dict[str, int]:
        """The sizes that arrays give, except those that have a value which can be read."""
        shapes = tuple((name, values[name].shape[-2:]) for name in self._shapes if name in values)
        sizes = tuple((name, _distinct(values[name])) for name in self._in_sizes if name in values)
        if (last := self._last)[0] != (shapes, sizes):  # calls in a loop mostly share their shapes
            last = self._last = (shapes, sizes), self._implied_sizes(shapes, sizes)
        return last[1]

    def _value(self, name: str, value: Any, convert: Callable[[str, Any], Any]) -> Any:
        if name not in self._shapes:
            return convert(name, value)
        if isinstance(value, sp.MatrixExpr) and not value.free_symbols:
            value = value.as_explicit()
        is_table = isinstance(value, sp.MatrixBase | mpmath.matrix)
        array, symbol = convert(name, value.tolist() if is_table else value), self.symbols[name]
        rows, columns = self._shapes[name]
        is_column = (is_table or symbol.is_Matrix) and np.ndim(array) >= 2 and array.shape[-1] == 1
        if np.ndim(array) and (not symbol.is_Matrix or columns == 1 != rows) and not is_column:
            array = array[..., None]
        if np.shape(array) == (1,) and (rows, columns) == (1, 1):
            array = array[None]
        if np.ndim(array) < 2 and symbol.is_Matrix:
            raise self.error(
                f"{name} must be a {rows} × {columns} array, not one of shape {np.shape(array)}"
            )
        if np.ndim(array) < 2:
            raise self.error(
                f"{name} is a sequence, so it takes an array with one entry for each observation"
            )
        if array.dtype == object and array.ndim > 2:
            raise self.error(f"With the mpmath backend, {name} takes one value")
        return array

    def _implied_sizes(
        self,
        shapes: Sequence[tuple[str, tuple[int, int]]],
        passed: Sequence[tuple[str, tuple[float, ...] | None]],
    ) -> dict[str, int]:
        lengths = {name: shape[0] for name, shape in shapes if not self.symbols[name].is_Matrix}
        if len(set(lengths.values())) > 1:
            listed = " and ".join(f"{name} has {length}" for name, length in lengths.items())
            raise self.error(f"The sequences need one length, but {listed} entries")
        sides = [
            (name, *pair)
            for name, shape in shapes
            for pair in zip(self._shapes[name], shape, strict=True)
        ]
        known, implied = {}, {}
        for own, values in passed:
            symbol = self.symbols[own]
            sized = [name for name, size, _ in sides if size.has(symbol)]
            if sized and values is not None:
                if len(values) != 1 or not np.isfinite(values[0]):
                    raise self.error(f"{own} is the size of {sized[0]}, so it takes one value")
                known[symbol] = as_fraction(values[0])
        for _, size, count in (side for side in sides if side[1] in self._lines):
            symbol, (slope, root) = self._lines[size]
            if symbol not in known:
                known[symbol] = sp.ceiling(root + count / slope)
                implied[self._names[symbol]] = int(known[symbol])
        for name, size, count in sides:
            if (wanted := sp.S(size.xreplace(known))).is_number and wanted != count:
                raise self.error(self._misfit(name, dict(shapes)[name], known))
        return implied

    def _misfit(self, name: str, shape: tuple[int, int], known: Mapping[sp.Basic, sp.Expr]) -> str:
        rows, columns = self._shapes[name]
        if not self.symbols[name].is_Matrix:
            size = ("" if rows.is_Number else f"{rows} = ") + f"{float(rows.xreplace(known)):g}"
            return f"{name} has {shape[0]} entries, but the index has {size}"
        values = "".join(f", with {s} = {n}" for s, n in known.items() if (rows * columns).has(s))
        return f"{name} is {shape[0]} × {shape[1]}, but must be {rows} × {columns}{values}"

    def _symmetrised(self, name: str, stack: Any) -> Any:
        turned = stack.swapaxes(-1, -2)
        if not isinstance(stack, np.ndarray) or np.array_equal(stack, turned):
            return stack
        if not is_symmetric(stack.astype(float)):
            raise self.error(
                f"{name} is not symmetric; pass ({name} + {name}.T)/2 if that is meant"
            )
        return (stack + turned) / 2

    def batch_shape(self, values: Mapping[str, Any]) -> tuple[int, ...]:
        """Gives the shape of the points, for values that have been read."""
        if not self._shapes and len(distinct := {x.shape for x in values.values()}) == 1:
            return distinct.pop()
        shapes = {n: x.shape[:-2] if n in self._shapes else x.shape for n, x in values.items()}
        return self.common_shape(shapes) if any(shapes.values()) else ()

    def as_reals(self, name: str, value: Any) -> Any:
        """As `as_doubles`, but a large array of another real type is not copied."""
        is_plain = type(value) is np.ndarray and value.size > 1 and value.dtype.kind in "biuf"
        return value if is_plain else self.as_doubles(name, value)

    def as_doubles(self, name: str, value: Any) -> Any:
        """An array of doubles, or one NumPy double."""
        if isinstance(value, float):
            return np.float64(value)
        try:
            return doubles_of(value)[()]
        except (TypeError, ValueError, OverflowError):
            raise self.error(f"{name} must be a real number or an array of them") from None

    def as_exact(self, name: str, value: Any) -> sp.Expr:
        """One number, unrounded: "0.1" is a tenth, and 0.1 is the double nearest to it."""
        try:
            if isinstance(value, str | numbers.Rational):
                ratio = Fraction(value)
                return sp.Rational(int(ratio.numerator), int(ratio.denominator))
            if isinstance(value, sp.Expr) and value.is_number and not value.is_Float:
                if value.is_finite and value.is_real is False:
                    raise TypeError
                return value if value.is_real else sp.nan
            if np.iscomplexobj(value):
                raise TypeError
            if not hasattr(value, "_mpf_"):
                finite = np.isfinite(float(value))
                return sp.Rational(*value.as_integer_ratio()) if finite else sp.nan
            sign, mantissa, exponent, _ = value._mpf_
            exact = (-1) ** sign * int(mantissa) * sp.Integer(2) ** exponent
            return exact if mpmath.isfinite(value) else sp.nan
        except (TypeError, ValueError, AttributeError, ZeroDivisionError):
            raise self.error(f"With the mpmath backend, {name} must be one real number") from None

    def as_exact_entries(self, name: str, value: Any) -> Any:
        if name not in self._shapes:
            return self.as_exact(name, value)
        return np.frompyfunc(lambda x: self.as_exact(name, x), 1, 1)(np.array(value, object))

    def common_shape(self, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
        if len(distinct := set(shapes.values()) - {()}) == 1:
            return distinct.pop()
        try:
            return np.broadcast_shapes(*shapes.values())
        except ValueError:
            listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            raise self.error(f"These shapes do not broadcast: {listed}") from None


def with_values(function: Callable[..., Any], values: Mapping[str, Any]) -> Callable[..., Any]:
    """Binds those of the values, by name, that a compiled function takes."""
    arguments = getattr(function, "_arguments", None)  # an entry's name is in no signature
    taken = {*inspect.signature(function).parameters, *getattr(arguments, "symbols", ())}
    return partial(function, **{n: v for n, v in values.items() if keyword_for(n) in taken})
