"""Complex numbers while an expression is read. A complex symbol c is the pair c_re, c_im."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import sympy as sp

from symfisher.algebra.complex_parts import NoParts, angle, complex_parts, modulus
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import operations
from symfisher.declare.limits import Refusal, require_real


class _Unit(sp.Symbol):
    """The reader refuses sqrt(-1) and log(-1), so this symbol stands for an I that is meant."""


UNIT = _Unit("I")


@dataclass(frozen=True)
class PartOf:
    """The real part (0) or the imaginary part (1) of what a user passed, still to be read."""

    source: Any
    which: int


def pair_of(name: str) -> tuple[str, str]:
    return f"{name}_re", f"{name}_im"


def complex_names(declared: Collection[str]) -> list[str]:
    """The names that are not declared, and whose two parts are."""
    stems = (name.removesuffix("_re") for name in declared)
    return [stem for stem in stems if stem not in declared and {*pair_of(stem)} <= {*declared}]


def joined(real: sp.Expr, imaginary: sp.Expr) -> sp.Expr:
    return total(real, product(UNIT, imaginary)) if real.is_Matrix else real + UNIT * imaginary


@contextmanager
def splitting() -> Iterator[None]:
    try:
        yield
    except NoParts as error:
        raise Refusal(
            f"{' '.join(str(error).split())} cannot be split into a real and an imaginary part. "
            "Write it in sums, products, powers and exponentials, as in r^k*exp(I*w*k)."
        ) from None


def parts_of(value: sp.Basic) -> tuple[sp.Expr, sp.Expr]:
    with splitting():
        return complex_parts(operations.quantity(value).xreplace({UNIT: sp.I}))


def real_values(value: sp.Basic) -> tuple[sp.Basic, ...]:
    """The two parts, or the first alone if the second is proved to be 0."""
    if not value.has(UNIT, sp.I):
        return (value,)
    real, imaginary = parts_of(value)
    entries = list(imaginary) if isinstance(imaginary, sp.MatrixBase) else [imaginary]
    is_real = all(x.is_ZeroMatrix if x.is_Matrix else is_zero(x, Domain()) for x in entries)
    return (real,) if is_real else (real, imaginary)


def as_real(value: sp.Basic) -> sp.Basic:
    """The value without the unit, which it may hold as c*conj(c) does."""
    if not value.has(UNIT):
        return value
    if not isinstance(value, sp.Expr):
        raise Refusal("complex numbers have no order. Compare abs(), re() or im() of them.")
    real, *imaginary = real_values(value)
    if imaginary:
        raise Refusal(
            "this is not a real number. Take abs(), re() or im() of it; the mean and the "
            "covariance of a Gaussian may be complex with complex=True."
        )
    return real


def _conjugate(value: sp.Expr) -> sp.Expr:
    return operations.quantity(value).xreplace({UNIT: -UNIT})


def _adjoint(value: sp.Expr) -> sp.Expr:
    if not (value.is_Matrix or value.has(UNIT)):  # t^H would silently be t
        raise Refusal(
            f"{value} is a real scalar, so it has no conjugate transpose. "
            "For a power, declare H in given=."
        )
    return operations.MATRIX_FUNCTIONS["transpose"][0](_conjugate(value))


def _of_each(function: Callable[[sp.Expr], sp.Expr]) -> Callable[[sp.Expr], sp.Expr]:
    def apply(z: sp.Expr) -> sp.Expr:
        with splitting():
            return require_real(function(z.xreplace({UNIT: sp.I})))

    return lambda value: operations.entrywise(apply, [value])


# Each takes one argument. Abs is listed for the complex ones only.
COMPLEX_FUNCTIONS = MappingProxyType[str, Callable[[sp.Expr], sp.Expr]](
    {
        **dict.fromkeys(("conj", "conjugate"), _conjugate),
        **dict.fromkeys(("adjoint", "Adjoint"), _adjoint),
        **dict.fromkeys(("re", "Re"), lambda value: parts_of(value)[0]),
        **dict.fromkeys(("im", "Im"), lambda value: parts_of(value)[1]),
        "arg": _of_each(angle),
        "Abs": _of_each(modulus),
    }
)
