"""The sets in which a vector or a matrix can be declared."""

from __future__ import annotations

from enum import StrEnum


class MatrixSet(StrEnum):
    """Each set is a string that spells it in a declaration, and has a description in words."""

    REAL = "R", ""
    SYMMETRIC = "Sym", "symmetric"
    POSITIVE_DEFINITE = "PD", "positive definite"
    NEGATIVE_DEFINITE = "-PD", "negative definite"
    SEMIDEFINITE = "PSD", "positive semidefinite"
    HERMITIAN_POSITIVE = "HPD", "that holds a positive definite Hermitian one"
    HERMITIAN_NEGATIVE = "-HPD", "that holds a negative definite Hermitian one"
    POSITIVE = "Positive", "with positive entries"
    SIMPLEX = "Simplex", "with positive entries that add up to 1"
    COUNTS = "Counts", "with counts as entries"

    description: str

    def __new__(cls, spelling: str, description: str = "") -> MatrixSet:
        member = str.__new__(cls, spelling)
        member._value_, member.description = spelling, description
        return member

    @classmethod
    def narrowest(cls, symmetric: bool, sign: int | None = None) -> MatrixSet:
        """Return the set of a matrix that is definite with this sign, if it has one."""
        if not (symmetric and sign):
            return cls.SYMMETRIC if symmetric else cls.REAL
        return cls.POSITIVE_DEFINITE if sign > 0 else cls.NEGATIVE_DEFINITE

    @property
    def arities(self) -> tuple[int, ...]:
        """A declaration gives the set one of these numbers of arguments."""
        return (1, 2) if self is MatrixSet.REAL else (2,) if self is MatrixSet.COUNTS else (1,)

    @property
    def sign(self) -> int:
        """The eigenvalues have this sign, or are 0. It is 0 if the set does not limit them."""
        return (
            -1
            if self is MatrixSet.NEGATIVE_DEFINITE
            else int(self.definite or self is MatrixSet.SEMIDEFINITE)
        )

    @property
    def definite(self) -> bool:
        return self in (MatrixSet.POSITIVE_DEFINITE, MatrixSet.NEGATIVE_DEFINITE)

    @property
    def hermitian_sign(self) -> int:
        """The symmetric part, plus i times the rest, is definite with this sign, unless it is 0."""
        return {MatrixSet.HERMITIAN_POSITIVE: 1, MatrixSet.HERMITIAN_NEGATIVE: -1}.get(self, 0)

    @property
    def symmetric(self) -> bool:
        return self is MatrixSet.SYMMETRIC or self.sign != 0

    @property
    def has_positive_entries(self) -> bool:
        return self in (MatrixSet.POSITIVE, MatrixSet.SIMPLEX)

    @property
    def has_fixed_total(self) -> bool:
        return self in (MatrixSet.SIMPLEX, MatrixSet.COUNTS)

    def includes(self, other: MatrixSet) -> bool:
        narrower = {
            MatrixSet.REAL: True,
            MatrixSet.SYMMETRIC: other.symmetric,
            MatrixSet.SEMIDEFINITE: other is MatrixSet.POSITIVE_DEFINITE,
            MatrixSet.POSITIVE: other is MatrixSet.SIMPLEX,
        }
        return self is other or narrower.get(self, False)
