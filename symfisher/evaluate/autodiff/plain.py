"""A formula in arrays with no bound on its error, as a backend runs it for its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symfisher.errors import NotPortableError
from symfisher.evaluate.autodiff.branches import differentiable
from symfisher.evaluate.autodiff.libraries import SIZES, SPECIAL, Library
from symfisher.evaluate.matrices.machine import NUMPY, OPERATORS
from symfisher.evaluate.matrices.problem import Problem
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.precision import own_arb_precision
from symfisher.program.instructions import Program


def _refusal(library: Library) -> NotPortableError:
    return NotPortableError(f"{library.title} cannot differentiate a function in this formula.")


@own_arb_precision()
def plain_program(problem: Problem, library: Library, count: int) -> Program:
    """For derivatives in the first `count` inputs."""
    if not runs_everywhere(problem.portable, *SPECIAL):
        raise _refusal(library)
    real = [k for k, x in enumerate(problem.inputs[:count]) if x.is_Matrix or not x.is_integer]
    return differentiable(problem.plainly(), real)[0]


@dataclass(frozen=True)
class Operations:
    """Those of a `Machine`, in the type of `like`. NumPy computes what involves no such array."""

    library: Library
    is_array: Callable[[Any], bool]
    like: Any
    more: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        functions = self.library.functions

        def lifted(position: int, x: Any) -> Any:
            if self.is_array(x) or position in SIZES.get(name, ()):
                return x
            array = functions["like"](self.like, np.array(x, float))
            return array > 0 if np.asarray(x).dtype == bool else array

        def call(*args: Any) -> Any:
            if name in NUMPY and not any(map(self.is_array, args)):
                with np.errstate(all="ignore"):
                    return NUMPY[name](*args)
            if not (function := OPERATORS.get(name) or self.more.get(name) or functions.get(name)):
                raise _refusal(self.library)
            return function(*map(lifted, range(len(args)), args))

        return call
