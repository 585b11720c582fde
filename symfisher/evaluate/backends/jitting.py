"""Portable source as numba functions."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from symfisher.evaluate.portable.library import call, kind_of, linked, returned_kinds, simd_routines
from symfisher.evaluate.portable.python import NUMPY_NAMES, POINT, Floats, OnePoint, bare, define
from symfisher.program.routines.primitives import Parts

SEQUENCE = types.Array(types.float64, 1, "A", readonly=True)
_TYPES = {
    "Real": types.float64,
    "Flag": types.boolean,
    "DoubleDouble": types.NamedUniTuple(types.float64, 4, Parts),
    "Sequence": SEQUENCE,
}


def jitted(function: Callable[..., Any], signature: Any = None, **options: Any) -> Any:
    return numba.njit(signature, error_model="numpy", nogil=True, **options)(function)


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def _bits(_: Any, x: Any) -> Any:
    return types.int64(types.float64), _bitcast


@intrinsic
def _from_bits(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), _bitcast


def _binade(x: float) -> float:
    """A whole number below 2**52 is the last bits of the double that is 2**52 more."""
    return _from_bits((_bits(x) >> 52) & 0x7FF | _bits(2.0**52)) - (2.0**52 + 1023)


def _power_of_two(n: float) -> float:
    return _from_bits(_bits(n + (2.0**52 + 1023)) << 52)


def _trips(count: float) -> int:
    return int(count) if count > 0 else 0


def _item(values: Any, index: float) -> float:
    return values[max(0, min(int(index), len(values) - 1))] if len(values) else math.nan


_PRIMITIVES = {
    function.__name__[1:]: jitted(function, forceinline=True, inline="always")
    for function in (_binade, _power_of_two, _trips, _item)
}


class _Halved(ast.NodeTransformer):
    """Polynomials by their even and odd parts, which the processor can work on at once."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id="polynomial"), args=[x, ast.Tuple(elts=coefficients)]):
                square, rising = ast.BinOp(x, ast.Mult(), x), coefficients[::-1]
                halves = (ast.Tuple(rising[k::2][::-1]) for k in range(2))
                even, odd = (call("polynomial", square, half) for half in halves)
                return ast.BinOp(even, ast.Add(), ast.BinOp(x, ast.Mult(), odd))
        return node


def load(source: str, uses_simd: bool = False) -> dict[str, Any]:
    """The functions of `source`. With `uses_simd`, a loop that calls them can use vector registers.

    Double-doubles need each rounding to happen as it is written, so they cannot be `uses_simd`.
    """
    native = {**POINT.names, **{name: getattr(np, theirs) for name, theirs in NUMPY_NAMES.items()}}
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    if uses_simd:
        native = {
            name: function for name, function in native.items() if name not in simd_routines()
        }
        # Sharing a reciprocal costs one rounding, which only floor could turn into an error.
        liberties = {"contract"} if "floor(" in source else {"contract", "arcp"}
        options |= {"forceinline": True, "fastmath": liberties}
    namespace = {"nan": math.nan, "inf": math.inf, "Parts": Parts, **native, **_PRIMITIVES}
    for function in linked(source, native, simd_routines() if uses_simd else {}):
        define(bare(function, Floats, _Halved, OnePoint), namespace)
        kinds = [_TYPES[kind] for kind in returned_kinds(function)]
        returned = kinds[0] if len(kinds) == 1 else types.Tuple(kinds)
        arguments = (_TYPES[kind_of(argument.annotation)] for argument in function.args.args)
        namespace[function.name] = jitted(namespace[function.name], returned(*arguments), **options)
    return namespace


def loop(source: str, namespace: dict[str, Any]) -> Any:
    """The function `run` of plain Python source, which calls those of `namespace`."""
    return jitted(define(source, {**namespace, "np": np})["run"], no_cfunc_wrapper=True)
