"""The working precisions of mpmath and Arb, each of which the whole process shares."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import mpmath
from flint import ctx

_LOCK = threading.RLock()
_DEFAULT_BITS = 53


@contextmanager
def own_precision() -> Iterator[int]:
    """Work at the libraries' default precisions, one thread at a time, and restore the caller's.

    It yields the caller's mpmath precision in bits. It may be nested, and `@own_precision()`
    decorates a function.
    """
    with _LOCK:
        callers = mpmath.mp.prec
        with mpmath.workprec(_DEFAULT_BITS), ctx.workprec(_DEFAULT_BITS):
            yield callers
