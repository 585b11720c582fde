"""Routines that JAX and PyTorch can both differentiate, to any order.

These modules are read as source, in which `xp` is either library. The names here stand for what
each library spells in its own way.
"""

from typing import Any

Array = Any

xp: Any = None
special = like = gamma = constant = arrays = broadcast = vmap = counting = whole = cholesky = (
    inverse
) = xp
