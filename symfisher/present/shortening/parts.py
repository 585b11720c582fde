"""Formulas rewritten in their own parts: standardised variables, normalisers and tied functions.

Each part becomes a new generator of the field, and its definition then eliminates an old one. That
folds what a derivation has multiplied out, which a search for equal subexpressions cannot do.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import gcd

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.field import (
    Field,
    Fraction,
    Polynomial,
    collect,
    constant_term,
    irreducibles,
)
from symfisher.algebra.scalar.layout import Part, Planner
from symfisher.algebra.scalar.normal import is_scalar, normal, with_normal_atoms
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.algebra.scalar.writing import minus_signs, write_layout

_MOST_ARGUMENTS, _MOST_DIVISORS, _MOST_TIES = 4, 3, 4
_SHORTEST = {"z": 2, "kappa": 3}  # arguments that are held, in operations
_MOST_PLANNED = 3  # forms of one formula
_LARGEST_SEARCHED = 40  # in terms; a larger fraction gets the plain search, in one form
_OF_SHAPES = (sp.gamma, sp.polygamma, sp.loggamma, sp.beta)


class Parts:
    """The parts that are held, each with its meaning in earlier ones. Its name is its kind."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.meanings: dict[sp.Symbol, sp.Expr] = {}

    def held(self, meaning: sp.Expr, kind: str = "", symbol: type = Part) -> sp.Symbol:
        is_positive = self.is_positive(meaning)
        part = symbol(kind or "A", **{"positive" if is_positive else "real": True})
        self.meanings[part] = meaning
        self.domain = self.domain.extended(Variable(part, sp.S.Zero if is_positive else -sp.oo))
        return part

    def is_positive(self, expr: sp.Expr) -> bool:
        """Where a symbol without a sign stands, even a square may be 0."""
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(self.unfolded(expr)))
        return all(
            not isinstance(base, sp.Abs) and holds(sp.Gt(base, 0, evaluate=False), self.domain)
            for base, n in powers
            if not (n.is_even and n.is_negative)
        )

    def unfolded(self, expr: sp.Expr) -> sp.Expr:
        for part, meaning in reversed(self.meanings.items()):
            expr = expr.xreplace({part: meaning})
        return expr


@lru_cache(maxsize=2048)
def operations(expr: sp.Expr) -> int:
    return int(sp.count_ops(expr))


@lru_cache(maxsize=256)
def planned(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """The shortest arrangement of the functions in `expr`, as they are spelt there."""
    field = Field(expr, relate=False)
    return _written(field.in_roots(field(expr)), field, domain)


def _written(fraction: Fraction, field: Field, domain: Domain) -> sp.Expr:
    return write_layout(
        Planner(field, length, fraction.size <= _LARGEST_SEARCHED).plan(fraction),
        field,
        domain,
        tidy,
    )


def in_parts(exprs: Sequence[sp.Expr], domain: Domain) -> tuple[list[list[sp.Expr]], Parts]:
    """Return some forms of each expression, and the parts in which they are written."""
    parts = Parts(domain)
    inside = _with_arguments(sp.Tuple(*exprs), parts)
    arguments = dict(parts.meanings)
    normalised = with_normal_atoms(_with_normal_integral(inside, parts), parts.domain)
    relations = [
        with_normal_atoms(meaning**power, domain) - part**power
        for part, meaning in arguments.items()
        for power in ((1, 2) if part.name == "r" else (1,))
    ]
    return _Folding(inside, normalised, relations, parts).forms(), parts


def _with_arguments(exprs: sp.Tuple, parts: Parts) -> sp.Tuple:
    """With a symbol for what the functions are functions of, such as (c - mu)/sigma."""
    domain, free = parts.domain, exprs.free_symbols
    found: dict[sp.Expr, tuple[sp.Expr, sp.Expr, sp.Expr]] = {}
    counts: Counter[sp.Expr] = Counter()
    kinds: dict[sp.Expr, str] = {}
    for call in sp.preorder_traversal(exprs):
        for argument in _arguments(call):
            if argument.is_Atom or not set() < argument.free_symbols <= free:
                continue
            shift = constant_term(argument) if isinstance(call, _OF_SHAPES) else sp.S.Zero
            factor, core = normal(argument - shift, domain).as_independent(*free, as_Add=False)
            found[argument] = factor, core, shift
            counts[core] += 1
            kinds.setdefault(core, "kappa" if isinstance(call, _OF_SHAPES) else "z")
    squares = {normal(core**2, domain): core for core in counts}
    for square, core in squares.items():
        counts[core] += counts.pop(square, 0) if square != core else 0
    values: dict[sp.Expr, sp.Expr] = {}
    for core, count in counts.most_common(_MOST_ARGUMENTS):
        spelt = [a for a, (_, own, _) in found.items() if own == core]
        if not spelt or count < 2:
            continue
        # A shape is the lowest argument of its gamma functions, and any other has no number in it.
        first = min(spelt, key=lambda a: found[a][2])
        meaning, start = tidy(first, domain), found[first][2] / found[first][0]
        meaning = meaning.as_independent(*free, as_Add=False)[1] if meaning.is_Mul else meaning
        scale = normal((core + start) / meaning, domain)
        if min(map(operations, (meaning, first))) < _SHORTEST[kinds[core]] or scale.free_symbols:
            continue
        is_root = meaning.is_Pow and meaning.exp == sp.S.Half
        part = scale * parts.held(meaning, "r" if is_root else kinds[core], sp.Dummy) - start
        for argument, (factor, own, shift) in found.items():
            if own == core or squares.get(own) == core:
                values[argument] = factor * part ** (1 if own == core else 2) + shift

    def renamed(node: sp.Basic) -> sp.Basic:
        own = _arguments(node)
        args = [values[a] if a in own and a in values else renamed(a) for a in node.args]
        return node if tuple(args) == node.args else node.func(*args)

    return renamed(exprs) if values else exprs


def _arguments(node: sp.Basic) -> Sequence[sp.Expr]:
    """The limits of an integral stand in a tuple."""
    is_call = node.is_Function and not isinstance(node, sp.log | sp.Abs | sp.Piecewise)
    is_range = isinstance(node, sp.Tuple) and len(node) == 3 and node[0].is_Symbol
    return [a for a in node.args if is_scalar(a)] if is_call or is_range else ()


def _with_normal_integral(exprs: sp.Tuple, parts: Parts) -> sp.Tuple:
    """With phi(z) and Phi(z), which take up each sqrt(2) and sqrt(pi) that hides a factor."""
    outside = exprs.xreplace({total: sp.Dummy() for total in exprs.atoms(*BINDERS)})
    values: dict[sp.Expr, sp.Expr] = {}
    for argument in sp.ordered({call.args[0] for call in outside.atoms(sp.erf, sp.erfc)}):
        z = tidy(sp.sqrt(2) * argument, parts.domain)
        powers = {e: normal(-2 * e.exp / z**2, parts.domain) for e in outside.atoms(sp.exp)}
        powers = {e: n for e, n in powers.items() if n.is_Integer}
        if z.has(sp.sqrt(2)) or not powers:
            continue
        density = parts.held(sp.exp(tidy(-(z**2) / 2, parts.domain)) / sp.sqrt(2 * sp.pi), "phi")
        values |= {e: (sp.sqrt(2 * sp.pi) * density) ** n for e, n in powers.items()}
        if outside.has(sp.erf(argument)):
            below = parts.held((1 + sp.erf(argument)) / 2, "Phi")
        else:
            below = 1 - parts.held(sp.erfc(argument) / 2, "Q")
        values |= {sp.erf(argument): 2 * below - 1, sp.erfc(argument): 2 - 2 * below}
    return exprs.xreplace({total: total for total in exprs.atoms(*BINDERS)} | values)


class _Folding:
    """Some equal fractions for each expression, from the first one to the smallest."""

    def __init__(
        self, written: sp.Tuple, exprs: sp.Tuple, relations: Sequence[sp.Expr], parts: Parts
    ) -> None:
        """`exprs` are the `written` ones in normal functions, and each of the `relations` is 0."""
        spares = [Part() for _ in range(_MOST_DIVISORS + 2 * _MOST_TIES)]
        self._field = field = Field(*exprs, *relations, *spares, relate=False)
        self._spares = sorted(map(field.generators.index, spares))
        self._parts, self._written = parts, written
        self._options = [[field.in_roots(field(expr))] for expr in exprs]
        self._tie_functions(is_product=False)
        self._tie_functions(is_product=True)
        for relation in relations:
            self._use(field.in_roots(field(relation)).top, may_divide=False)
        for _ in range(_MOST_DIVISORS):
            self._hold_divisor()

    def forms(self) -> list[list[sp.Expr]]:
        latest = (dict.fromkeys([own[0], *own[1 - _MOST_PLANNED :]]) for own in self._options)
        chosen = (
            [f for f in own if f.size <= _LARGEST_SEARCHED] or [min(own, key=_size)]
            for own in latest
        )
        return [
            [written, *map(self._text, fractions)]
            for written, fractions in zip(self._written, chosen, strict=True)
        ]

    def _text(self, fraction: Fraction) -> sp.Expr:
        return _written(fraction, self._field, self._parts.domain)

    def _new(self, meaning: sp.Expr, kind: str = "") -> Fraction:
        place = self._spares.pop(0)
        self._field.generators[place] = self._parts.held(meaning, kind)
        return self._field.generator(place)

    def _functions(self) -> list[int]:
        return [
            place
            for place, g in enumerate(self._field.generators)
            if isinstance(g, Part) or not (g.is_Symbol or (g.is_Pow and g.exp.is_Rational))
        ]

    def _tie_functions(self, is_product: bool) -> None:
        """Functions that occur in only one sum or product, as log(c) - log(s), become a part."""
        field, fractions = self._field, [own[0] for own in self._options]
        for weights in self._ties(is_product):
            first, *others = weights
            functions = {field.generators[place]: n for place, n in weights.items()}
            if is_product:
                whole = planned(sp.Mul(*(g**n for g, n in functions.items())), self._parts.domain)
                is_ratio = any(n < 0 for n in weights.values())
                value = self._new(whole, "R" * is_ratio) ** int(weights[first])
            else:
                scale, whole = self._upright(self._joined(functions))
                divides = any(f.bottom.degrees()[first] > 0 for f in fractions)
                is_mass = divides and not whole.has(sp.log, sp.polygamma)
                value = self._new(whole, "Z" * is_mass) * field.number(scale / weights[first])
            for place, new in [
                (first, value),
                *((i, field.number(int(is_product))) for i in others),
            ]:
                fractions = [self._at(fraction, place, 1, new) for fraction in fractions]
        self._options = [[fraction] for fraction in fractions]

    def _ties(self, is_product: bool) -> list[dict[int, sp.Integer]]:
        """Their slopes are proportional, or for a product those in their logarithms."""
        context, found = self._field.context, defaultdict[object, dict[int, int]](dict)
        for place in self._functions():
            slopes = [
                (f.top.derivative(place) * f.bottom - f.top * f.bottom.derivative(place))
                * context.gen(place) ** int(is_product)
                for f, *_ in self._options
            ]
            if lead := next((int(s.leading_coefficient()) for s in slopes if s), 0):
                shapes = (Fraction.of(slope, context.constant(lead)) for slope in slopes)
                found[tuple((str(s.top), str(s.bottom)) for s in shapes)][place] = lead
        ties = [
            {
                i: sp.Integer(n // gcd(*tie.values()))
                for i, n in sorted(tie.items(), key=lambda pair: abs(pair[1]))
            }
            for tie in found.values()
            if len(tie) > 1
        ]
        return [t for t in ties if not is_product or min(map(abs, t.values())) == 1][:_MOST_TIES]

    def _upright(self, total: sp.Expr) -> tuple[sp.Rational, sp.Expr]:
        """A number, and a sum that is positive or else has the fewer minus signs."""
        scale, rest = total.as_coeff_Mul() if total.is_Mul else total.primitive()
        sign = sign_of(self._parts.unfolded(rest), self._parts.domain)
        if sign == -1 or (sign is None and rest.is_Add and minus_signs(rest) > minus_signs(-rest)):
            return -scale, -rest
        return scale, rest

    def _joined(self, weights: dict[sp.Expr, sp.Integer]) -> sp.Expr:
        """The sum, with its logarithms as one, and that of (1 + a)/(1 - a) as atanh."""
        logs = [(n, f.args[0]) for f, n in weights.items() if isinstance(f, sp.log)]
        others = (n * f for f, n in weights.items() if not isinstance(f, sp.log))
        rest = sp.Add(*(planned(term, self._parts.domain) for term in others))
        scale = sp.gcd([n for n, _ in logs]) if logs else sp.S.One
        inner = sp.Mul(*(x ** (n / scale) for n, x in logs))
        slope = tidy((inner - 1) / (inner + 1), self._parts.domain) if logs[1:] else inner
        if 2 * length(slope) < length(inner):
            return rest + 2 * scale * sp.atanh(slope)
        if sp.numer(inner) == 1 or (scale < 0 and sp.denom(inner) != 1):
            scale, inner = -scale, 1 / inner
        return rest + scale * sp.log(inner)

    def _hold_divisor(self) -> None:
        """That is the sum of functions by which the forms divide most, such as a normaliser."""
        field, parts, functions = self._field, self._parts, self._functions()
        below = [irreducibles(own[-1].bottom)[1] for own in self._options]
        found = [
            factor
            for factors in below
            for factor, power in factors
            for _ in range(power)
            if len(factor) > 1 and any(factor.degrees()[i] for i in functions)
        ]
        if not found:
            return
        divisor = field.whole(max(found, key=lambda factor: found.count(factor) * len(factor)))
        scale, meaning = self._upright(self._text(divisor))
        # As it was written, it may be neater by a number or by a completed square.
        sums = {p.base for p in self._written.atoms(sp.Pow) if p.exp.is_negative and p.base.is_Add}
        sums = {
            s
            for s in sums
            if length(s) < 2 * length(parts.unfolded(meaning)) < 4 * length(parts.unfolded(s))
        }
        ratios = {s: normal(parts.unfolded(s / meaning), parts.domain) for s in sp.ordered(sums)}
        ratios = {meaning: sp.S.One} | {s: r for s, r in ratios.items() if r.is_Rational}
        meaning = min((s for s in ratios if ratios[s] > 0), key=length)
        part = self._new(meaning, "Z") * field.number(scale / ratios[meaning])
        symbol = list(parts.meanings)[-1]
        self._written = self._written.xreplace(
            {s: r / ratios[meaning] * symbol for s, r in ratios.items()}
        )
        for own, factors in zip(self._options, below, strict=True):
            own += [own[-1] * (divisor / part) ** n for p, n in factors if p == divisor.top]
        self._use((divisor - part).top, may_divide=True)

    def _use(self, relation: Polynomial, may_divide: bool) -> None:
        """Eliminate a generator by this polynomial, which is 0, wherever that leaves less."""
        field, solutions = self._field, []
        for place in (i for i, degree in enumerate(relation.degrees()) if degree):
            terms = collect(relation, [place])
            if len(terms) == 2 and (0,) in terms:
                order = max(terms)
                solutions.append((place, order[0], Fraction.of(-terms[0,], terms[order])))
        for own in self._options:
            last = own[-1]
            found = [
                field.in_roots(field.reduced(self._at(last, place, order, value)))
                for place, order, value in solutions
                if max(last.top.degrees()[place], last.bottom.degrees()[place]) >= order
                and all(self._is_harmless(p, may_divide) for p in _new_divisors(value, last))
            ]
            if found and _size(best := min(found, key=_size)) <= _size(last):
                own.append(best)

    def _is_harmless(self, divisor: Polynomial, may_be_declared: bool) -> bool:
        """It must bring no pole, and no function below the line."""
        expr, parts = self._field.expanded(divisor), self._parts
        if any(divisor.degrees()[i] for i in self._functions()):
            return False
        is_allowed = may_be_declared or expr in parts.meanings
        return is_allowed and (parts.is_positive(expr) or parts.is_positive(-expr))

    def _at(self, fraction: Fraction, place: int, order: int, value: Fraction) -> Fraction:
        sides = (fraction.top, fraction.bottom)
        top, bottom = (self._field.lowered(side, place, order, value) for side in sides)
        return top / bottom


def _new_divisors(value: Fraction, fraction: Fraction) -> list[Polynomial]:
    known = [factor for factor, _ in irreducibles(fraction.bottom)[1]]
    return [factor for factor, _ in irreducibles(value.bottom)[1] if factor not in known]


def _size(fraction: Fraction) -> int:
    """The symbols and terms in its factors."""
    factors = (factor for factor, _ in fraction.factors()[1])
    return sum(1 + sum(n > 0 for n in powers) for factor in factors for powers in factor.monoms())
