"""Expectations by rules: identities, substitutions and kernels. What no rule takes stays open."""

from symfisher.expect.expectations import Expectations, expectations, unevaluated
from symfisher.expect.identities import are_contradictory, by_identities, has_identities

__all__ = [
    "Expectations",
    "are_contradictory",
    "by_identities",
    "expectations",
    "has_identities",
    "unevaluated",
]
