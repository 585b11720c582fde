"""How JAX and PyTorch spell each operation. Neither library is imported here."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from symfisher.evaluate.portable.python import NUMPY_NAMES, define
from symfisher.program.routines import doubles
from symfisher.program.routines.tensors import functions, matrices, results

SIZES: Mapping[str, tuple[int, ...]] = {
    "filled": (1, 2),
    "reshaped": (1,),
    **dict.fromkeys(("polygamma", "besseli", "besseli_scaled"), (0,)),
}
"""The positions at which an operation takes a Python number, and not an array."""

SPECIAL = ("polygamma", "exp1", "lowergamma", "uppergamma")
"""The functions that have routines here, and that not every language has in doubles."""

_CALLS = {name: f"xp.{theirs}" for name, theirs in NUMPY_NAMES.items()} | {
    "maximum": "xp.where({0} < {1}, {1}, {0})",  # whose slope at a tie is not a mean of two
    "minimum": "xp.where({0} > {1}, {1}, {0})",
    "where": "xp.where",
    "select": "xp.where",
    "negated": "~{0}",
    "is_finite": "xp.isfinite",
    "is_infinite": "xp.isinf",
    "is_missing": "xp.isnan",
    "all_finite": "xp.isfinite({0}).all()",
    "erf": "special.erf",
    "erfc": "special.erfc",
    "lowergamma": "gamma_parts({0}, {1})[0]",
    "uppergamma": "gamma_parts({0}, {1})[1]",
    "pow": "{0} ** {1}",
    "matmul": "{0} @ {1}",
    "transposed": "{0}.T",
    "per_row": "{0}",
    "diag": "xp.diag({0}[:, 0])",
    "diagonal": "xp.diagonal({0})[:, None]",
    "above": "xp.vstack([{0}, {1}])",
    "tridiagonal_solve": "tridiagonal({0}, {1}, {4})",
    "beside": "xp.hstack([{0}, {1}])",
    "total": "xp.sum",
    "least": "xp.min",
    "det": "xp.linalg.det",
}


def _spelt_out(source: str, calls: Mapping[str, str]) -> str:
    """A routine without its annotations, and with the templates filled in. Its layout is kept."""
    source = re.sub(
        r"(?m)^ *def .*", lambda x: re.sub(r": \w+| -> \w+| (?==)|(?<==) ", "", x[0]), source
    )
    while found := [
        x
        for x in ast.walk(ast.parse(source))
        if isinstance(x, ast.Call) and ast.unparse(x.func) in calls
    ]:
        text, args = calls[ast.unparse(found[0].func)], list(map(ast.unparse, found[0].args))
        new = text.format(*args) if "{" in text else f"{text}({', '.join(args)})"
        old = ast.get_source_segment(source, found[0]) or ""
        source = re.sub(rf"(?<![\w.]){re.escape(old)}", new, source)
    return source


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
    def helpers(self) -> Mapping[str, str]:
        """The source of each routine that the library lacks."""
        modules = (doubles, functions, matrices, results)
        found = {
            name: _spelt_out(text, self.calls)
            for source in (*map(inspect.getsource, modules), self.own)
            for text, name in re.findall(r"(?ms)^(def (\w+).*?)\n+(?=^def |\Z)", source)
        }
        return {name: text for name, text in found.items() if name not in self.calls}

    @cached_property
    def functions(self) -> Mapping[str, Any]:
        """Each operation as a function on the library's arrays."""
        lines = [*self.imports.values(), f"xp = {self.xp}", *self.helpers.values()]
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
        **dict.fromkeys(("cholesky", "factor"), "xp.linalg.cholesky"),
        "inverse": "xp.linalg.inv",
        "solve": "xp.linalg.solve",
    },
    '''
def arrays(*values):
    """In their common floating type, of 32 bits or more. A value that is left out is nan."""
    values = [float(x) if type(x) is int else x for x in values]
    values = [xp.asarray(xp.nan if x is None else x) for x in values]
    dtype = xp.promote_types(xp.result_type(*values, 1.0), xp.float32)
    if not xp.issubdtype(dtype, xp.floating):
        raise ValueError("every argument must be real")
    return [x.astype(dtype) for x in values]

def masked(valid, *inputs):
    """A point that is not valid passes no derivative, so its nan cannot reach a gradient."""
    return [xp.where(valid, x, constant(x)) for x in inputs]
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
        "like": "{0}.new_tensor({1})",
        "counting": "xp.arange({1}, dtype={0}.dtype, device={0}.device)",
        "broadcast": "xp.broadcast_tensors",
        "factor": "cholesky({0})",
        "erf": "xp.erf",
        "erfc": "xp.erfc",
    },
    '''
def arrays(*values):
    """On their device, in doubles if one of them is. A value that is left out is nan."""
    typed = [xp.as_tensor(x) for x in values if hasattr(x, "dtype")]
    if any(x.is_complex() for x in typed):
        raise ValueError("every argument must be real")
    types = [x.dtype for x in typed if x.is_floating_point()] or [xp.get_default_dtype()]
    dtype = xp.float64 if xp.float64 in types else xp.float32
    device = next((x.device for x in typed if x.device.type != "cpu"), None)
    values = [xp.nan if x is None else x for x in values]
    return [xp.as_tensor(x, dtype=dtype, device=device) for x in values]

def masked(valid, *inputs):
    """A point that is not valid passes no derivative, so its nan cannot reach a gradient."""
    return [xp.where(valid, x, constant(x)) if x.requires_grad else x for x in inputs]

def loggamma(x):
    """The second term mends the curvature, since PyTorch's trigamma has only nine digits."""
    if not x.requires_grad:
        return xp.lgamma(x)
    fixed = constant(x).clip(1e-3)
    lack = xp.where(x > 1e-3, special.zeta(2, fixed) - xp.polygamma(1, fixed), 0)
    return xp.lgamma(x) + lack / 2 * (x - constant(x)) ** 2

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
