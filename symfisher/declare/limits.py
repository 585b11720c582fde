"""Limits on what is read, and arithmetic that checks them before SymPy evaluates anything."""

from __future__ import annotations

import math
from collections.abc import Sequence

import sympy as sp
from mpmath.libmp import NoConvergence

MAX_LENGTH = 20_000
MAX_NESTING = 40
MAX_DIGITS = 4_000
MAX_ROOT_DIGITS = 100
MAX_EXPONENT = 1_000_000
MAX_FACTORIAL = 1_000
MAX_ORDER = 100
MAX_ARGUMENTS = 20
MAX_MATRIX_ENTRIES = 10_000
MAX_INVERTED_SIZE = 5

USE_A_SYMBOL = "Declare a symbol in given= for it, and pass its value to the compiled result."


class Refusal(Exception):
    """A fault in one part of an expression. Whoever knows where that part is reports it."""


def total(terms: Sequence[sp.Expr]) -> sp.Expr:
    denominators = {_coefficient(term).q for term in terms}
    require_digits(sum(map(math.log10, denominators)))
    return require_defined(sp.Add(*terms))


def product(factors: Sequence[sp.Expr]) -> sp.Expr:
    require_digits(sum(_digits(_coefficient(factor)) for factor in factors))
    return require_defined(sp.Mul(*factors))


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base is sp.E:
        return exponential(exponent)
    _require_small_logarithms(exponent)
    for factor in sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        if root is sp.E:
            _require_small_logarithms(inner * exponent)
        else:
            _require_small_power(root, inner * exponent)
    return require_real(sp.Pow(base, exponent))


def exponential(argument: sp.Expr) -> sp.Expr:
    _require_small_logarithms(argument)
    return require_real(sp.exp(argument))


def require_real(value: sp.Expr) -> sp.Expr:
    """Return `value`, unless it is undefined, complex, or a constant out of range."""
    require_defined(value)
    if value.is_Rational:
        require_digits(_digits(value))
    elif not value.is_Atom and _is_constant(value):
        _require_real_constant(value)
    return value


def require_defined(value: sp.Expr) -> sp.Expr:
    if value.has(sp.zoo, sp.nan, sp.AccumBounds):
        raise Refusal("this is undefined: a division by zero, a pole or a nan. Check its terms.")
    if value.has(sp.I):
        raise Refusal(_COMPLEX)
    return value


def require_digits(digits: float, most: int = MAX_DIGITS) -> None:
    if digits > most:
        raise Refusal(f"this number needs more than {most} digits. {USE_A_SYMBOL}")


def require_at_most(value: sp.Basic, most: int, role: str) -> None:
    if _is_constant(value) and (abs(value) - most).is_extended_positive:
        raise Refusal(f"{role} is beyond the limit of {most}. {USE_A_SYMBOL}")


def decimal(text: str) -> sp.Rational:
    """Return the exact value of a number such as `-3.5e-1`."""
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    require_digits(len(text))
    shift = int(exponent or 0) - len(fraction)
    require_digits(len(mantissa) + abs(shift))
    return sp.Integer(int(whole + fraction)) * sp.Integer(10) ** shift


_COMPLEX = "this is not a real number. Check the signs under each root, power and logarithm."


def _is_constant(value: sp.Basic) -> bool:
    """Whether `value` is a number that is quick to evaluate."""
    return bool(value.is_number) and not value.has(sp.Sum, sp.Product, sp.Integral)


def _coefficient(term: sp.Expr) -> sp.Rational:
    return term.as_coeff_Mul(rational=True)[0]


def _digits(number: sp.Rational) -> float:
    return math.log10(max(abs(number.p), number.q))


def _require_small_logarithms(value: sp.Basic, weight: sp.Expr = sp.S.One) -> None:
    """In an exponent, SymPy turns each c*log(b) into b**c."""
    if isinstance(value, sp.log):
        for factor in sp.Mul.make_args(value.args[0]):
            root, inner = factor.as_base_exp()
            _require_small_power(root, inner * weight)
    if value.is_Mul and all(f.is_number or f.has(sp.log) for f in value.args):
        weight *= _coefficient(value)
    elif not value.is_Add:
        weight = sp.S.One
    for arg in value.args:
        _require_small_logarithms(arg, weight)


def _require_small_power(base: sp.Expr, exponent: sp.Expr) -> None:
    constant = exponent.as_coeff_Add(rational=True)[0]
    require_at_most(constant, MAX_EXPONENT, "this exponent")
    if not base.is_Rational:
        return
    require_digits(_digits(base) * abs(constant.p / constant.q))
    if constant.q > 1:
        require_digits(_digits(base), MAX_ROOT_DIGITS)
    # SymPy gathers primes of unequal multiplicity under one root, each to a power up to q.
    for part, numerator in ((base.p, constant.p), (base.q, -constant.p)):
        if numerator % constant.q > MAX_FACTORIAL:
            multiplicities = sp.factorint(abs(part), limit=2**15).values()
            if len(set(multiplicities)) > 1:
                raise Refusal(f"this exponent has too many digits for its base. {USE_A_SYMBOL}")


def _require_real_constant(value: sp.Expr) -> None:
    try:
        real, imaginary = value.evalf(5).as_real_imag()
    except (ArithmeticError, ValueError, NoConvergence):
        raise Refusal(f"this constant cannot be evaluated. {USE_A_SYMBOL}") from None
    if imaginary.is_zero is False:
        raise Refusal(_COMPLEX)
    if real.is_Float and real:
        _, _, exponent, bits = real._mpf_
        require_digits(abs(exponent + bits) * 3 // 10)
