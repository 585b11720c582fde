"""A limit on the work of an evaluation. Steps, of about a microsecond, are counted."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from symfisher.errors import AccuracyError

STEPS_FOR_A_POINT = 8e6
_STEPS_FOR_A_CALL = 1e6
_COMPLAINT = "it needs more work than is allowed for one point"


class Budget:
    """So many steps, for all the work within `with budget:`. An enclosing budget pays as well."""

    def __init__(self, steps: float, complaint: str = _COMPLAINT) -> None:
        self.steps, self.spent, self.complaint = steps, 0.0, complaint

    def __enter__(self) -> Budget:
        self._token = _OPEN.set((*_OPEN.get(), self))
        return self

    def __exit__(self, *_: Any) -> None:
        _OPEN.reset(self._token)


_OPEN: ContextVar[tuple[Budget, ...]] = ContextVar("budgets", default=())


def spend(steps: float) -> None:
    for budget in _OPEN.get():
        budget.spent += steps
        if budget.spent > budget.steps:
            raise AccuracyError(budget.complaint)


def spend_on_call(steps: float, name: str) -> None:
    """Before a call into Arb, which nothing can interrupt."""
    if not steps <= _STEPS_FOR_A_CALL:
        raise AccuracyError(f"{name} is out of reach at these arguments")
    spend(steps)
