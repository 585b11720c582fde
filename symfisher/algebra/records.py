"""Changes to every expression in nested dataclasses, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import sympy as sp

T = TypeVar("T")


def replace_symbols(record: T, values: Mapping[sp.Basic, sp.Basic]) -> T:
    """Replace as `xreplace` does, in an expression or a record, but leave relations undecided."""

    def change(expr: sp.Basic) -> sp.Basic:
        if isinstance(expr, sp.Rel):
            return expr.func(*(side.xreplace(values) for side in expr.args), evaluate=False)
        return expr.xreplace(values)

    return map_record(record, change) if values else record


def map_record(record: Any, change: Callable[[sp.Basic], sp.Basic]) -> Any:
    """Return a copy of nested dataclasses, tuples and dicts with every expression changed."""
    if isinstance(record, sp.Basic | sp.MatrixBase):
        return change(record)
    if isinstance(record, tuple):
        return tuple(map_record(item, change) for item in record)
    if isinstance(record, dict):
        return dict(map_record(item, change) for item in record.items())
    if is_dataclass(record) and not isinstance(record, type):
        parts = {f.name: map_record(getattr(record, f.name), change) for f in fields(record)}
        return replace(record, **parts)
    return record
