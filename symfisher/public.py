"""What holds for every call that a user makes of a model, a formula or an estimator."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar, cast

from symfisher.precision import own_arb_precision
from symfisher.progress import progress

F = TypeVar("F", bound=Callable[..., Any])

_STAGES = {
    "__init__": "checking",
    "__repr__": "printing",
    "_repr_latex_": "printing",
}


def guarded(function: F) -> F:
    """The function, untouched by other threads and the user's precisions, and showing progress."""
    stage = _STAGES.get(function.__name__, function.__name__)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        with progress(stage), own_arb_precision():
            return function(*args, **keywords)

    return cast(F, call)


class Public:
    """Each public method and property of a subclass is `guarded`."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in _STAGES:
                continue
            if isinstance(member, FunctionType):
                setattr(cls, name, guarded(member))
            elif isinstance(member, staticmethod):
                setattr(cls, name, staticmethod(guarded(member.__func__)))
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(guarded(member.fget)))
