"""What a generator of experiments gives."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """`code` is one Python expression in `sf` that makes the model.

    `at` has a value for each symbol, and `information` maps such a dictionary to the information
    matrix in the order of `params`. Each real value of `at` may be moved by a tenth of itself.
    """

    kind: str
    code: str
    params: tuple[str, ...]
    at: dict
    information: Callable
    tolerance: float = 1e-6
