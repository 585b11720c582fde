"""How JAX and PyTorch spell each operation. Neither library is imported here."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from symfisher.evaluate.portable.library import parsed
from symfisher.evaluate.portable.python import NUMPY_NAMES, bare, define
from symfisher.program.routines import tensors

SIZES: Mapping[str, tuple[int, ...]] = {
    "filled": (1, 2),
    "reshaped": (1,),
    "polygamma": (0,),
}
"""The positions at which an operation takes a Python number, and not an array."""

_CALLS = {name: f"xp.{theirs}" for name, theirs in NUMPY_NAMES.items()} | {
    "where": "xp.where",
    "select": "xp.where",
    "negated": "~{0}",
    "is_finite": "xp.isfinite",
    "is_infinite": "xp.isinf",
    "is_missing": "xp.isnan",
    "logaddexp": "xp.logaddexp",
    "erf": "special.erf",
    "erfc": "special.erfc",
    "expit": "special.expit",
    "pow": "{0} ** {1}",
    "polygamma": "special.polygamma(int({0}), {1})",
    "matmul": "{0} @ {1}",
    "transposed": "{0}.T",
    "per_row": "{0}",
    "filled": "xp.broadcast_to({0}, (int({1}), int({2})))",
    "diag": "xp.diag({0}[:, 0])",
    "diagonal": "xp.diagonal({0})[:, None]",
    "above": "xp.vstack([{0}, {1}])",
    "tridiagonal_solve": "tridiagonal({0}, {1}, {4})",
    "beside": "xp.hstack([{0}, {1}])",
    "rows_at": "{0}[whole({1}[:, 0])]",
    "total": "xp.sum",
    "least": "xp.min",
    "largest": "constant(xp.max({0}))",
    "det": "xp.linalg.det",
    "factor": "cholesky({0})",
}


@dataclass(frozen=True, eq=False)
class Library:
    """`xp` is its module of arrays, and `imports` gives the line that binds each name.

    `calls` holds a name or a template for each operation, and `own` is the source of helpers.
    """

    title: str
    xp: str
    imports: Mapping[str, str]
    calls: Mapping[str, str]
    own: str

    @cached_property
    def helpers(self) -> Mapping[str, ast.FunctionDef]:
        return {f.name: f for f in parsed(inspect.getsource(tensors) + self.own)}

    @cached_property
    def functions(self) -> Mapping[str, Any]:
        """Each operation as a function on the library's arrays."""
        lines = [*self.imports.values(), f"xp = {self.xp}", *map(bare, self.helpers.values())]
        for name, text in self.calls.items():
            body = text.format(*(f"x[{k}]" for k in range(5))) if "{" in text else f"{text}(*x)"
            lines.append(f"def {name}(*x): return {body}")
        return define("\n".join(lines), {})


JAX = Library(
    "JAX",
    "jnp",
    {
        "jax": "import jax",
        "jnp": "import jax.numpy as jnp",
        "special": "from jax.scipy import special",
    },
    _CALLS
    | {
        "constant": "jax.lax.stop_gradient",
        "vmap": "jax.vmap",
        "whole": "{0}.astype(int)",
        "like": "xp.asarray({1}, {0}.dtype)",
        "counting": "xp.arange({1}, dtype={0}.dtype)",
        "broadcast": "xp.broadcast_arrays",
        "gamma": "special.gamma",
        "loggamma": "special.gammaln",
        "digamma": "special.digamma",
        "trigamma": "special.polygamma(1, {0})",
        "cholesky": "xp.linalg.cholesky",
        "inverse": "xp.linalg.inv",
        "solve": "xp.linalg.solve",
    },
    '''
def arrays(*values):
    """In the one floating type of those that have one. A value that is left out is nan."""
    values = [xp.asarray(xp.nan if x is None else x) for x in values]
    dtype = xp.result_type(*values, 1.0)
    if not xp.issubdtype(dtype, xp.floating):
        raise ValueError("every argument must be real")
    return [x.astype(dtype) for x in values]
''',
)

TORCH = Library(
    "PyTorch",
    "torch",
    {"torch": "import torch", "special": "from torch import special"},
    _CALLS
    | {
        "constant": "{0}.detach()",
        "vmap": "xp.vmap",
        "whole": "{0}.long()",
        "like": "xp.as_tensor({1}, dtype={0}.dtype, device={0}.device)",
        "counting": "xp.arange({1}, dtype={0}.dtype, device={0}.device)",
        "broadcast": "xp.broadcast_tensors",
        "erf": "xp.erf",
        "erfc": "xp.erfc",
        "expit": "xp.sigmoid",
        "polygamma": "xp.polygamma(int({0}), {1})",
    },
    '''
def arrays(*values):
    """In the widest floating type among them, on their device. A value left out is nan."""
    typed = [xp.as_tensor(x) for x in values if hasattr(x, "dtype") or isinstance(x, complex)]
    if any(x.is_complex() for x in typed):
        raise ValueError("every argument must be real")
    types = [x.dtype for x in typed if x.is_floating_point()] or [xp.get_default_dtype()]
    dtype = max(types, key=lambda kind: kind.itemsize)
    device = next((x.device for x in typed if x.device.type != "cpu"), None)
    return [xp.as_tensor(xp.nan if x is None else x, dtype=dtype, device=device) for x in values]

def trigamma(x):
    """PyTorch's polygamma(1, x) has only nine digits."""
    return special.zeta(2, x)

def slope_error(x):
    """What PyTorch's trigamma lacks, in the derivatives of digamma and lgamma."""
    x = constant(x)
    return xp.nan_to_num(trigamma(x) - xp.polygamma(1, x), 0, 0, 0)

def digamma(x):
    return xp.digamma(x) + (x - constant(x)) * slope_error(x)

def loggamma(x):
    return xp.lgamma(x) + (x - constant(x)) ** 2 / 2 * slope_error(x)

def gamma(x):
    size = xp.exp(loggamma(x))
    return xp.where((x < 0) & (xp.floor(x) % 2 == 1), -size, size)

def cholesky(m):
    root, failure = xp.linalg.cholesky_ex(m)
    return xp.where(failure == 0, root, xp.nan)

def inverse(m):
    return xp.linalg.inv_ex(m)[0]

def solve(m, right):
    return xp.linalg.solve_ex(m, right)[0]
''',
)
