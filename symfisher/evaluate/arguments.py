"""The keyword arguments of a compiled formula."""

from __future__ import annotations

import inspect
import keyword
import numbers
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError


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


class Arguments:
    """The declared symbols, of which those in `required` must be passed."""

    def __init__(self, declared: Sequence[sp.Basic], required: Collection[sp.Basic]) -> None:
        self.symbols = dict(zip(keywords_for([s.name for s in declared]), declared, strict=True))
        self.required = tuple(name for name, s in self.symbols.items() if s in required)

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
        for spelling, value in keywords.items():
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

    def values(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """As `bind`, with any value that the others imply."""
        return self.bind(positional, keywords)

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

    def common_shape(self, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
        if len(distinct := set(shapes.values()) - {()}) == 1:
            return distinct.pop()
        try:
            return np.broadcast_shapes(*shapes.values())
        except ValueError:
            listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            raise self.error(f"These shapes do not broadcast: {listed}") from None
