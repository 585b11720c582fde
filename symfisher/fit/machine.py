"""A program in plain doubles, whatever their range, with an estimate of its rounding errors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from symfisher.program.constants import as_double
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.operations import FUNCTIONS

_PLAIN: MappingProxyType[str, Callable[..., Any]] = MappingProxyType(
    {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "div": operator.truediv,
        "neg": operator.neg,
        "abs": abs,
        "same": lambda x: x,
        "positive": lambda x: x > 0,
        "nonnegative": lambda x: x >= 0,
        "zero": lambda x: x == 0,
        "nonzero": lambda x: x != 0,
        "both": operator.and_,
        "either": operator.or_,
        "select": lambda test, yes, no: np.asarray(np.where(test, yes, no))[()],
    }
)


class Machine:
    """`can_run` is False if the program needs quadrature, or a function that SciPy lacks."""

    def __init__(self, program: Program) -> None:
        steps, self._outputs = program.floating, program.outputs
        last_use = {arg: place for place, step in steps for arg in step.args}
        self._inputs = [(place, step.detail) for place, step in steps if step.op == "input"]
        self._constants = {
            place: np.float64(as_double(step.detail)[0])
            for place, step in steps
            if step.op == "const"
        }
        # Dropping each array after its last use keeps the working set in cache.
        self._steps: list[tuple[int, Instruction, Any, set[int]]] = [
            (
                place,
                step,
                _operation(step),
                {arg for arg in step.args if last_use[arg] == place} - set(self._outputs),
            )
            for place, step in steps
            if step.op not in ("input", "const")
        ]
        self.can_run = all(operation for _, _, operation, _ in self._steps)

    def values(self, inputs: Sequence[Any]) -> list[Any]:
        known = self._constants | {place: inputs[i] for place, i in self._inputs}
        for place, step, operation, finished in self._steps:
            known[place] = operation(*[known[arg] for arg in step.args])
            for arg in finished:
                del known[arg]
        return [known[place] for place in self._outputs]

    def first_with_error(self, inputs: Sequence[Any]) -> list[Any]:
        known = self._constants | {place: inputs[i] for place, i in self._inputs}
        errors: dict[int, Any] = dict.fromkeys(known)
        for place, step, operation, finished in self._steps:
            args = [known[arg] for arg in step.args]
            known[place] = operation(*args)
            errors[place] = _error(step, known[place], args, [errors[arg] for arg in step.args])
            for arg in finished:
                del known[arg], errors[arg]
        error = errors[self._outputs[0]]
        return [known[self._outputs[0]], 0.0 if error is None else error]


def _operation(step: Instruction) -> Callable[..., Any] | None:
    if step.op == "powi":
        return partial(_whole_power, step.detail)
    return FUNCTIONS[step.op].array if step.op in FUNCTIONS else _PLAIN.get(step.op)


def _whole_power(n: int, x: Any) -> Any:
    if n == 1:
        return x
    half = _whole_power(n // 2, x)
    return half * half * x if n % 2 else half * half


def _error(step: Instruction, value: Any, args: list[Any], errors: list[Any]) -> Any:
    """To first order. None stands for an exact value."""
    op = step.op
    if op == "select":
        return np.where(args[0], *(0.0 if error is None else error for error in errors[1:]))
    if op in ("neg", "abs", "same"):
        return errors[0]
    if value.dtype == bool:
        return None
    total = ROUNDOFF * abs(value)
    for position, error in enumerate(errors):
        if error is not None:
            total = total + _spread(step, value, args, position, error)
    return total


def _spread(step: Instruction, value: Any, args: list[Any], position: int, error: Any) -> Any:
    """How far the value moves when one argument is off by `error`."""
    match step.op:
        case "add" | "sub":
            return error
        case "mul":
            return error * abs(args[1 - position])
        case "div":
            return error * abs((value if position else 1) / args[1])
        case "powi":
            return error * step.detail * abs(_whole_power(step.detail - 1, args[0]))
        case "pow":
            slope = np.log(abs(args[0]) + 1e-300) if position else args[1] / (args[0] + 1e-300)
            return error * abs(value * slope)
    spread = FUNCTIONS[step.op].spread(value, tuple(args), position, error)
    return np.where(error == 0, 0.0, abs(spread))
