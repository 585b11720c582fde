"""Arb's working precision, which the whole process shares, and an mpmath of our own."""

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
"""An mpmath that no caller can see. Use it only within `own_arb_precision`."""


@contextmanager
def own_arb_precision() -> Iterator[None]:
    """Work at Arb's default precision, one thread at a time, and restore the caller's.

    It may be nested, and `@own_arb_precision()` decorates a function.
    """
    with _LOCK:
        vars(_THREAD).setdefault("callers", []).append(ctx.prec)
        try:
            with ctx.workprec(_DEFAULT_BITS):
                yield
        finally:
            _THREAD.callers.pop()


@contextmanager
def users_precision() -> Iterator[None]:
    """Step outside the guards to run a user's function, which may itself wait for other threads."""
    callers = getattr(_THREAD, "callers", [])
    if not callers:
        yield
        return
    ours, _THREAD.callers = ctx.prec, []
    ctx.prec = callers[0]
    for _ in callers:
        _LOCK.release()
    try:
        yield
    finally:
        for _ in callers:
            _LOCK.acquire()
        _THREAD.callers = callers
        ctx.prec = ours


class guarded_property(cached_property[_T]):
    """A cached property that is computed within `own_arb_precision`.

    Python 3.11 has a lock for each cached property. Taking ours second could deadlock.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        with own_arb_precision():
            return super().__get__(instance, owner)
