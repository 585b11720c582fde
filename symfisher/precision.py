"""The working precisions of mpmath and Arb, each of which the whole process shares."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import mpmath
from flint import ctx

_LOCK = threading.RLock()
_DEFAULT_BITS = 53
_THREAD = threading.local()
_T = TypeVar("_T")

private_mp = mpmath.MPContext()
"""An mpmath that no caller can see. Use it only within one of the guards below."""


@contextmanager
def own_arb_precision() -> Iterator[None]:
    """As `own_precision`, for work that leaves mpmath's global precision alone."""
    with _LOCK:
        vars(_THREAD).setdefault("callers", []).append((mpmath.mp.prec, ctx.prec))
        try:
            with ctx.workprec(_DEFAULT_BITS):
                yield
        finally:
            _THREAD.callers.pop()


@contextmanager
def own_precision() -> Iterator[int]:
    """Work at the libraries' default precisions, one thread at a time, and restore the caller's.

    It yields the caller's mpmath precision in bits. It may be nested, and `@own_precision()`
    decorates a function.
    """
    with own_arb_precision():
        callers = mpmath.mp.prec
        with mpmath.workprec(_DEFAULT_BITS):
            yield callers


@contextmanager
def users_precision() -> Iterator[None]:
    """Step outside the guards to run a user's function, which may itself wait for other threads."""
    callers = getattr(_THREAD, "callers", [])
    if not callers:
        yield
        return
    ours, _THREAD.callers = (mpmath.mp.prec, ctx.prec), []
    mpmath.mp.prec, ctx.prec = callers[0]
    for _ in callers:
        _LOCK.release()
    try:
        yield
    finally:
        for _ in callers:
            _LOCK.acquire()
        _THREAD.callers = callers
        mpmath.mp.prec, ctx.prec = ours


class guarded_property(cached_property[_T]):
    """A cached property that is computed within `own_arb_precision`.

    Python 3.11 has a lock for each cached property. Taking ours second could deadlock.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        with own_arb_precision():
            return super().__get__(instance, owner)
