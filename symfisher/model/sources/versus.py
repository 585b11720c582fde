"""The question that a divergence puts to a source: from which law, and of which order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.errors import NoClosedFormError
from symfisher.model.pairs import Pair

T = TypeVar("T")


@dataclass(frozen=True)
class Versus(Pair):
    """Without an `other`, the second law is the source's own, with its parameters renamed.

    The `order` is Rényi's, and 1 gives the divergence of Kullback and Leibler.
    """

    other: Any = None
    order: sp.Expr = sp.S.One
    suffix: str = "_2"

    def second(self, own: T) -> T:
        """The source of the second law, in its own symbols. It is of the same kind as the first."""
        return own if self.other is None else self.other

    def renamed(self, record: T) -> T:
        return replace_symbols(record, self.renaming)


def infinite(cause: object) -> NoClosedFormError:
    return NoClosedFormError(f"The divergence is infinite. {cause}")


def lacks_density() -> NoClosedFormError:
    return NoClosedFormError(
        "A divergence between two models needs the whole density of each. A cumulant or a "
        "log-likelihood leaves out terms that cancel only within one family."
    )
