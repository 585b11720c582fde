"""Proofs that a function is convex, and the conditions under which an unproved one is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.calculus import coordinates_of, second_differential
from symfisher.algebra.matrix.definite import (
    definite_sign,
    definiteness,
    scalar_sign,
    with_signed_masks,
)
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import RealForm
from symfisher.algebra.matrix.words import Words, hide_matrices, letters_of, word_product
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.errors import NoClosedFormError

_LINEAR = (sp.Transpose, sp.Trace, sp.Sum, MatrixElement, RealForm)
_LOG_CONVEX = (sp.cosh, sp.gamma, sp.beta, sp.besselk)
_MOST_OPERATIONS, _MOST_PIVOTS = 1500, 3


@dataclass(frozen=True)
class Convexity:
    """Rules of composition. They prove that a Hessian is semi-definite wherever it is real."""

    params: tuple[sp.Basic, ...]
    words: Words

    @property
    def domain(self) -> Domain:
        return self.words.domain

    def sign(self, expr: sp.Expr) -> int | None:
        return scalar_sign(expr, self.words)

    def by_hessian(self, expr: sp.Expr) -> bool:
        if not expr.has(sp.MatrixExpr):
            return _has_semidefinite_hessian(expr, self.params, self.domain)
        return self._is_fraction(expr) or self._as_scalars(expr) or self._by_differential(expr)

    def is_square(self, expr: sp.Expr) -> bool:
        """Say whether this is the squared length of something affine."""
        if not expr.has(*self.params):
            return self.sign(expr) == 1
        if expr.is_Add:
            return all(map(self.is_square, expr.args))
        middle = self._between_affine(expr)
        if middle is not None and not middle.has(*self.params):
            found = definiteness(middle, self.words)
            return found is not None and found.sign == 1
        factor, rest = self._split(expr)
        if factor != 1:
            return self.sign(factor) == 1 and self.is_square(rest)
        if isinstance(expr, sp.Sum):
            return self.is_square(expr.function)
        return expr.is_Pow and expr.exp == 2 and self.is_affine(expr.base)

    def is_affine(self, expr: sp.Basic) -> bool:
        moving = [arg for arg in expr.args if arg.has(*self.params)]
        is_linear = expr.is_Add or (len(moving) == 1 and (expr.is_Mul or isinstance(expr, _LINEAR)))
        return not moving or (is_linear and all(map(self.is_affine, moving)))

    def proves(self, expr: sp.Expr) -> bool:
        if self.is_affine(expr):
            return True
        terms = list(self._terms(expr))
        is_proved = self.proves if terms[1:] else self._by_composition
        unproved = [term for term in terms if not is_proved(term)]
        if not unproved or self._is_log_beta(terms, unproved):
            return True
        if any(map(self.by_hessian, dict.fromkeys((sp.Add(*unproved), expr)))):
            return True
        for term in unproved:
            if (left := self._without_transform(term)) is not None:
                return self.proves(self._collected(sp.Add(*terms) - term + left))
        return False

    def _split(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The known factor, and the rest."""
        known, moving = sp.sift(sp.Mul.make_args(expr), lambda x: not x.has(*self.params), True)
        return sp.Mul(*known), sp.Mul(*moving)

    def _terms(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        factor, rest = self._split(expr)
        if isinstance(rest, sp.log):
            rest = self._logarithm(rest.args[0])
        if rest.is_Add:
            yield from (term for arg in rest.args for term in self._terms(factor * arg))
        else:
            yield factor * rest

    def _logarithm(self, expr: sp.Expr) -> sp.Expr:
        """Taken factor by factor, if all are positive. Where it is real, the last one must be."""
        if expr.is_Mul and sum(self.sign(factor) != 1 for factor in expr.args) <= 1:
            return sp.Add(*map(self._logarithm, expr.args))
        base, exponent = expr.as_base_exp()
        is_positive = exponent.is_odd or not exponent.is_integer or self.sign(base) == 1
        if exponent != 1 and is_positive:
            return exponent * self._logarithm(base)
        return sp.loggamma(*expr.args) if isinstance(expr, sp.gamma) else sp.log(expr)

    def _collected(self, expr: sp.Expr) -> sp.Expr:
        weights: defaultdict[sp.Expr, sp.Expr] = defaultdict(int)
        for weight, rest in map(self._split, self._terms(expr)):
            weights[rest] += weight
        return sp.Add(*(sp.expand(weight) * rest for rest, weight in weights.items()))

    def _without_transform(self, term: sp.Expr) -> sp.Expr | None:
        """What is left when the logarithm of a Laplace transform is taken out of the term."""
        weight, rest = self._split(term)
        if isinstance(rest, sp.log) and self.sign(weight) == 1:
            for factor in sp.Mul.make_args(rest.args[0]):
                if (completion := self._completion(factor)) is not None:
                    return weight * sp.log(rest.args[0] / factor / completion)
        return None

    def _completion(self, expr: sp.Expr) -> sp.Expr | None:
        """The factor that makes this a Laplace transform, and so log-convex."""
        inner = expr.args[-1] if expr.args else expr
        if isinstance(expr, sp.sinh | sp.besseli):
            order = expr.order if isinstance(expr, sp.besseli) else sp.S.One
            is_known = not order.has(*self.params) and self.sign(2 * order + 1) == 1
            is_length = self.is_affine(inner) or self.is_square(inner**2)
            return inner**-order if is_known and is_length else None
        level, rest = expr.as_independent(*self.params, as_Add=True)
        scale, rest = self._split(rest)
        if not isinstance(rest, sp.exp | sp.erf | sp.erfc) or not self.is_affine(
            inner := rest.args[0]
        ):
            return None
        if isinstance(rest, sp.exp):
            return 1 / (scale * inner) if level == -scale else None
        tails = (scale, -scale) if isinstance(rest, sp.erf) else (0, -2 * scale)
        return sp.exp(inner**2) if level in tails else None

    def _by_composition(self, term: sp.Expr) -> bool:
        factor, rest = self._split(term)
        if not (sign := self.sign(factor)):
            return False
        if isinstance(rest, sp.Sum):
            return self.proves(sign * rest.function)
        if rest.is_Mul:  # a square over something positive and concave
            top, bottom = rest.as_numer_denom()
            side = sign * (self.sign(bottom) or 0)
            return side == 1 and self.is_square(top) and self.proves(-sign * bottom)
        is_log = isinstance(rest, sp.log)
        if is_log and sign == 1 and self._is_log_convex(rest.args[0]):
            return True
        is_root = rest.is_Pow and rest.exp == sp.S.Half
        is_falling = rest.is_Pow and not rest.exp.is_integer and self.sign(rest.exp) == -1
        if (is_log or is_root) if sign == -1 else is_falling and not rest.exp.has(*self.params):
            others = [x for x in self._terms(rest.args[0]) if not self.is_square(-x)]
            if len(others) == 1 and self._is_scalar_square(others[0]):
                return True  # on the Lorentz cone
        if sign == 1 and is_root and self.is_square(rest.base):
            return True
        return self._by_chain_rule(sign, rest)

    def _is_scalar_square(self, expr: sp.Expr) -> bool:
        """Or a product ab, which is one square less another."""
        rest = self._split(expr)[1]
        if rest.is_Mul and len(rest.args) == 2:
            return all(map(self.is_affine, rest.args))
        return self.is_square(expr) and (rest.is_Pow or not expr.has(*self.params))

    def _by_chain_rule(self, sign: int, expr: sp.Expr) -> bool:
        moving = [arg for arg in expr.args if arg.has(*self.params)]
        if len(moving) != 1 or not (expr.is_Pow or expr.is_Function) or expr.is_Piecewise:
            return False
        (inner,) = moving
        is_root = expr.is_Pow and inner == expr.base and expr.exp.is_integer is False
        side = 1 if is_root or isinstance(expr, sp.log | sp.loggamma) else self.sign(inner)
        t = sp.Dummy(positive=True) if side else sp.Dummy(real=True)
        outer = sign * expr.func(*((side or 1) * t if x == inner else x for x in expr.args))
        if self.sign(tidy(outer.diff(t, 2), self.domain)) != 1:
            return False
        slope = self.sign((side or 1) * outer.diff(t))
        return self.is_affine(inner) or bool(slope and self.proves(slope * inner))

    def _is_log_convex(self, expr: sp.Expr) -> bool:
        """Sums and products of such functions are log-convex too."""
        if not expr.has(*self.params):
            return self.sign(expr) == 1
        # Power series without a negative coefficient.
        if isinstance(expr + 1, sp.exp) and self._is_log_convex((expr + 1).args[0]):
            return True
        if isinstance(-expr, sp.log):
            return self._is_log_convex(1 - (-expr).args[0])
        if expr.is_Add or expr.is_Mul:
            return all(map(self._is_log_convex, expr.args))
        if isinstance(expr, sp.Sum | sp.Product | sp.Integral):
            is_fixed = not sp.Tuple(*expr.limits).has(*self.params)
            return is_fixed and self._is_log_convex(expr.function)
        if isinstance(expr, sp.exp):
            return self.proves(expr.args[0])
        if expr.is_Pow and not expr.base.has(*self.params):
            return self.proves(expr.exp * sp.log(expr.base))
        if expr.is_Pow:
            is_fixed = not expr.exp.has(*self.params)
            return is_fixed and self.sign(expr.exp) == 1 and self._is_log_convex(expr.base)
        is_known = isinstance(expr, _LOG_CONVEX) or (
            isinstance(expr, sp.zeta) and not sp.Tuple(*expr.args[1:]).has(*self.params)
        )
        return is_known and self.sign(expr) == 1 and all(map(self.is_affine, expr.args))

    def _is_log_beta(self, terms: list[sp.Expr], unproved: list[sp.Expr]) -> bool:
        """Whether all that is unproved is the last term of Σ log Γ(a) - log Γ(Σ a)."""
        factor, last = self._split(unproved[0])
        if unproved[1:] or not isinstance(last, sp.loggamma) or self.sign(factor) != -1:
            return False
        gap = last.args[0]
        for weight, part in map(self._split, terms):
            body = part.function if isinstance(part, sp.Sum) else part
            if weight == -factor and isinstance(body, sp.loggamma) and self.is_affine(*body.args):
                gap -= body.args[0] if body is part else sp.Sum(body.args[0], *part.limits)
        return bool(sp.expand(gap) == 0)

    def _between_affine(self, expr: sp.Expr) -> sp.MatrixExpr | None:
        """M, if this is tr(Aᵀ M A) with an affine A."""
        if not isinstance(expr, sp.Trace) or (
            isinstance(expr.arg, sp.MatMul) and expr.arg.as_coeff_matrices()[0] != 1
        ):
            return None
        word = letters_of(expr.arg)
        half = len(word) // 2
        for turn in (word[k:] + word[:k] for k in range(len(word) if half else 0)):
            side = word_product(turn[-half:])
            if self.words.reversed(turn[:half]) == turn[-half:] and self.is_affine(side):
                return word_product(turn[half:-half], side.rows)
        return None

    def _is_fraction(self, expr: sp.Expr) -> bool:
        """tr(Aᵀ S⁻¹ A) is convex in A and a positive definite S together."""
        factor, rest = self._split(expr)
        middle = self._between_affine(rest)
        if middle is None or not (sign := definite_sign(middle, self.words)):
            return False
        return self.sign(factor) == sign and self.is_affine(self.words.normal(sp.Inverse(middle)))

    def _as_scalars(self, expr: sp.Expr) -> bool:
        """For a function of affine traces, entries and sums."""
        (plain,), back = with_signed_masks([expr], self.words)
        moving = tuple(mask for mask, atom in back.items() if atom.has(*self.params))
        scalars = (*moving, *(p for p in self.params if not p.is_Matrix))
        domain = self.domain.extended(*map(Variable, back))
        is_plain = all(map(self.is_affine, back.values()))
        return is_plain and _has_semidefinite_hessian(plain, scalars, domain)

    def _by_differential(self, expr: sp.Expr) -> bool:
        """Whether the second one is a sum of terms tr(Uᵀ A U B) with semi-definite A and B."""
        own, words = [p for p in self.params if expr.has(p)], self.words
        if len(own) != 1 or not expr.free_symbols <= {*self.domain.symbols, *self.params}:
            return False
        (only,) = coordinates = coordinates_of(own, self.domain)
        with suppress(NoClosedFormError):
            form = Form(second_differential(expr, coordinates, words), coordinates)
            plain, back = hide_matrices(words.normal(form.at([only.left], [only.left])))
            moving = {mask: atom for mask, atom in back.items() if atom.has(only.left)}
            return bool(moving) and all(
                isinstance(atom, sp.Trace)
                and not (weight := plain.diff(mask)).has(*moving)
                and (sign := _sign_of_square(atom.arg, only.left, words))
                and scalar_sign(weight.xreplace(back), words) == sign
                for mask, atom in moving.items()
            )
        return False


def where_convex(
    function: sp.Expr, params: tuple[sp.Basic, ...], domain: Domain
) -> tuple[sp.Basic, ...]:
    """Return the conditions for a function of scalars, none if it is proved convex."""
    if Convexity(params, Words(domain)).proves(function):
        return ()
    pivots = list(_unsigned_pivots(function, params, domain))
    if None in pivots:
        raise NoClosedFormError(
            "The cumulant could not be proved convex, and the condition that it is convex is too "
            "long to work out. Declare its parameters as one vector."
        )
    return tuple(sp.Ge(pivot, 0, evaluate=False) for pivot in dict.fromkeys(pivots))


def _has_semidefinite_hessian(expr: sp.Expr, params: tuple[sp.Basic, ...], domain: Domain) -> bool:
    own = tuple(param for param in params if expr.has(param))
    return len(own) <= _MOST_PIVOTS and next(_unsigned_pivots(expr, own, domain), True) is True


def _unsigned_pivots(
    function: sp.Expr, params: tuple[sp.Basic, ...], domain: Domain
) -> Iterator[sp.Expr | None]:
    """The Hessian is semi-definite where none of these is negative. None if they grow too long."""
    rest = jacobian(jacobian([function], params), params)
    while rest.rows:
        if sp.count_ops(list(rest)) > _MOST_OPERATIONS:
            yield None
            return
        rest = tidy(rest, domain)
        pivot, row, rest = rest[0, 0], rest[0, 1:], rest[1:, 1:]
        for margin in [-(x**2) for x in row] if pivot == 0 else [pivot]:
            if not _is_nonnegative(margin, domain):
                yield margin
        if pivot != 0 and rest.rows:
            rest -= row.T * row / pivot


def _is_nonnegative(expr: sp.Expr, domain: Domain) -> bool:
    """Knowing that ψ'(x) exceeds 1/x for a positive x."""
    for node in sp.ordered(expr.atoms(sp.polygamma)):
        if node.args[0] == 1 and sign_of(node.args[1], domain) == 1:
            excess = sp.Dummy(positive=True)
            expr = expr.xreplace({node: (1 + excess) / node.args[1]})
            domain = domain.extended(Variable(excess, sp.S.Zero))
    return sign_of(expr, domain) in (0, 1)


def _sign_of_square(matrix: sp.MatrixExpr, direction: sp.MatrixExpr, words: Words) -> int | None:
    if matrix.has(RealForm):
        direction = RealForm(direction)
    word = tuple(
        single
        for x in letters_of(matrix)
        for single in ([x._replace(power=sp.S.One)] * x.power if x.base == direction else [x])
    )
    places = [k for k, letter in enumerate(word) if letter.base == direction]
    if len(places) != 2 or words.reversed((word[places[0]],)) != (word[places[1]],):
        return None
    parts = (word[places[0] + 1 : places[1]], word[places[1] + 1 :] + word[: places[0]])
    signs = [definiteness(word_product(part), words) for part in parts]
    return None if None in signs else int(sp.prod(found.sign for found in signs if found))
