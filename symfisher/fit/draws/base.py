"""What a sampler supplies, and the arguments that ask for draws."""

from __future__ import annotations

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator

from symfisher.algebra.domain import Domain
from symfisher.errors import ArgumentError
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import Rows, complex_name
from symfisher.fit.parameters import shape_for_user, shape_of

_MOST_VALUES = 1e9


class RowSampler(ABC):
    """Draws an observation for each row of `plan`, which holds the parameters too."""

    rounded = 0.0  # the share of the draws that lie closer to a pole than any double does

    def __init__(self, plan: Rows, support: Domain) -> None:
        self.plan, self.support = plan, support

    @abstractmethod
    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        """For each observed symbol, an array whose first two axes are the draws and the rows."""

    @property
    def entries(self) -> int:
        """How many numbers one draw of all the rows has."""
        shapes = (shape_of(x, self.plan.columns) for x in self.support.symbols)
        return len(self.plan) * sum(map(math.prod, shapes))

    @np.errstate(all="ignore")
    def draw(self, count: int, rng: Generator) -> Values:
        return dict(zip(self.support.symbols, self._drawn(count, rng), strict=True))

    def for_user(self, draws: Values, shape: tuple[int, ...]) -> Array:
        """The draws as one array that `fit` takes, whose first axes have this shape."""
        first = self.support.symbols[0]
        shape += shape_for_user(first, shape_of(first, self.plan.columns))
        parts = [part.reshape(shape) for part in draws.values()]
        if complex_name(self.support.symbols):
            return parts[0] + 1j * parts[1]
        return np.stack(parts, axis=-1) if parts[1:] else parts[0]


def whole_number(value: Any, what: str, least: int) -> int:
    is_real: Any = isinstance(value, numbers.Real)
    if not (is_real and least <= value < 2**53 and value % 1 == 0):
        raise ArgumentError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(float(value))


def require_room(count: float, what: str) -> None:
    if count > _MOST_VALUES:
        raise ArgumentError(
            f"{what} asks for {count:.3g} values, and at most 1e9 are drawn at once."
        )


def generator(seed: Any) -> Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"seed must be a whole number of at least 0, or a NumPy generator, not {seed!r}."
        ) from None
