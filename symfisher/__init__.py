"""Fisher information and Cramér-Rao bounds in closed form, checked against numerics."""

from symfisher.algebra.structured import ar1, circulant, identity, kron, ones, outer, tridiagonal
from symfisher.errors import (
    AccuracyError,
    ArgumentError,
    CheckFailedError,
    DeclarationError,
    NoClosedFormError,
    NotRegularError,
    SingularInformationError,
    SymfisherError,
)
from symfisher.formula import Formula
from symfisher.model import ExponentialFamily, Model

__all__ = [
    "AccuracyError",
    "ArgumentError",
    "CheckFailedError",
    "DeclarationError",
    "ExponentialFamily",
    "Formula",
    "Model",
    "NoClosedFormError",
    "NotRegularError",
    "SingularInformationError",
    "SymfisherError",
    "ar1",
    "circulant",
    "identity",
    "kron",
    "ones",
    "outer",
    "tridiagonal",
]
