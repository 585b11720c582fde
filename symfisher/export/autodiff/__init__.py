"""A formula as portable source for JAX and PyTorch.

The function `evaluate` is the whole body of the exported one. It reads the arguments, and returns
the assembled result. It may call the routines of `program.routines.tensors`, and
function(name) stands for another function of the source.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

import sympy as sp

from symfisher.evaluate.arguments import is_array
from symfisher.evaluate.preparation import has_matrices
from symfisher.evaluate.standalone import inputs_of
from symfisher.export.autodiff.arrays import in_arrays
from symfisher.export.autodiff.scalars import in_scalars
from symfisher.export.interface import Interface
from symfisher.export.names import identifiers
from symfisher.export.readable.naming import OWN_NAMES
from symfisher.result import Result


def of_tensors(result: Result, reserved: Collection[str], plain: bool) -> Interface:
    reserved = {*reserved, *OWN_NAMES}
    inputs = inputs_of(result, partial(identifiers, reserved=reserved, strict=False))
    has_arrays = any(x.is_needed and is_array(x.symbol) for x in inputs)
    has_arrays |= result.index is None and has_matrices(result)
    has_sums = result.written.has(sp.Sum, sp.Product)
    return (in_arrays if has_arrays or has_sums else in_scalars)(result, inputs, reserved, plain)
