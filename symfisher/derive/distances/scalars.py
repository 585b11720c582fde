"""The distance under a metric in scalars: along a line, or in a space of constant curvature.

The metric of a location-scale family is dh²/N + Σ C dx²/y², where h is a function of the scale,
y is the exponential of a multiple of h, and N and each C are constants. That is sought here in
whatever parameters there are. With y = 1 the space is flat.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.calculus import (
    BINDERS,
    derivative,
    is_undefined,
    jacobian,
    substitute,
)
from symfisher.algebra.scalar.linear import combinations_of, determinant, inverse
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.distances.integrals import integral, potential
from symfisher.errors import NoClosedFormError
from symfisher.expect.cases import NoRuleError
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent
from symfisher.result import Step, step

Twins = Mapping[sp.Basic, sp.Basic]
Found = tuple[sp.Expr, tuple[Step, ...]]

_LONGEST = 600
_MOST_FACTORS, _EXPONENTS = 4, (1, -1, 2, -2, sp.S.Half, -sp.S.Half)


def as_integral(information: sp.Expr, t: sp.Symbol, end: sp.Symbol, taken: Domain) -> sp.Expr:
    """The length of the way from t to its `end`, with no attempt to close it."""
    constant, rest = information.as_independent(t, as_Add=False)
    constant, rest = (constant, rest) if constant.is_positive else (sp.S.One, information)
    names = numbered_names("t", [*taken.symbols, *information.atoms(sp.Symbol)])
    own = sp.Symbol(next(names), **t.assumptions0)
    total = sp.Integral(sp.sqrt(substitute(rest, {t: own})), (own, t, end))
    return sp.sqrt(constant) * sp.Abs(total, evaluate=False)


def along_line(information: sp.Expr, t: sp.Symbol, twins: Twins, domain: Domain) -> Found | None:
    """The rise of the coordinate in which the information is 1, if that is closed."""
    constant, speed = _split_root(information, [t], domain)
    if (arc := integral(speed, t, domain)) is None:
        return None
    factor, arc = _apart(arc, [t])
    scale = tidy(sp.sqrt(constant * factor**2), domain)
    first = step(
        "arc length, the integral of the root of the information", sp.Symbol("s"), scale * arc
    )
    return scale * sp.Abs(_rise(arc, twins, domain), evaluate=False), (first,)


def _apart(expr: sp.Expr, params: Sequence[sp.Basic]) -> tuple[sp.Expr, sp.Expr]:
    """A constant factor and the rest, without any added constant."""
    varying = expr.as_independent(*params, as_Add=True)[1]
    return sp.factor_terms(varying).as_independent(*params, as_Add=False)


def _split_root(
    expr: sp.Expr, params: Sequence[sp.Basic], domain: Domain
) -> tuple[sp.Expr, sp.Expr]:
    """For a positive expression C w², the constant C and w."""
    factors = powers(expr, domain).items()
    own = [(base, n) for base, n in factors if sp.Tuple(base, n).has(*params)]
    varying = sp.Mul(*(base**n for base, n in own))
    varying *= sign_of(varying, domain) or 0
    varying = varying or expr
    return tidy(expr / varying, domain), tidy(sp.sqrt(varying), domain)


def _rise(expr: sp.Expr, twins: Twins, domain: Domain) -> sp.Expr:
    """From the first law to the second. Logarithms become one of a ratio."""
    total = sp.S.Zero
    for term in sp.Add.make_args(expr):
        factor, own = term.as_independent(*twins, as_Add=False)
        other = substitute(own, twins)
        is_log = isinstance(own, sp.log)
        total += factor * (sp.log(other.args[0] / own.args[0]) if is_log else other - own)
    return total


@dataclass(frozen=True)
class Space:
    """A metric in two or more parameters. `domain` has the limits of the second law's too.

    Its `implied` constraints are no limits: they hold wherever the metric is finite.
    """

    metric: sp.ImmutableMatrix
    params: tuple[sp.Symbol, ...]
    twins: Twins
    domain: Domain
    implied: tuple[sp.Basic, ...] = ()

    def distance(self) -> Found | None:
        if self.metric.has(*BINDERS) or length(self.metric) > _LONGEST or self._inverse is None:
            return None
        if not self.implied and (signs := tuple(self._signs_of_divisors())):
            domain = replace(self.domain, constraints=(*self.domain.constraints, *signs))
            return replace(self, domain=domain, implied=signs).distance()
        if flat := self._flat(self.metric):
            self._require_convex(flat[1])
            last = step(
                "the metric is flat, in the coordinates", sp.Symbol("x"), sp.Tuple(*flat[1])
            )
            return sp.sqrt(flat[0]), (last,)
        return next(filter(None, map(self._hyperbolic, self._heights())), None) or self._spherical()

    def _tidy(self, expr: sp.Basic) -> sp.Basic:
        return tidy(expr, self.domain)

    def _slopes(self, expr: sp.Expr) -> sp.ImmutableMatrix:
        return jacobian([expr], self.params).T

    @cached_property
    def _inverse(self) -> sp.ImmutableMatrix | None:
        found = inverse(self.metric, self.domain)
        return None if found is None else self._tidy(sp.ImmutableMatrix(found))

    @cached_property
    def _volume(self) -> sp.Expr:
        """SymPy would multiply out the entries of a small determinant, so they get names."""
        names = {entry: sp.Dummy() for entry in self.metric if entry != 0 and self.metric.rows < 4}
        found = determinant(self.metric.applyfunc(lambda entry: names.get(entry, entry)))
        return self._tidy(found.xreplace({name: entry for entry, name in names.items()}))

    def _signs_of_divisors(self) -> Iterator[sp.Basic]:
        """A divisor of the determinant keeps its sign, though no rule may show that."""
        for base, power in powers(self._volume, self.domain).items():
            if power.is_negative and base.has(sp.Function) and not sign_of(base, self.domain):
                values = [value_at(base, point) for point in probes(self.domain, 8)]
                signs = (s for s in (1, -1) if values and all(s * x > 0 for x in values))
                yield from (sp.Gt(sign * base, 0, evaluate=False) for sign in signs)

    def _heights(self) -> Iterator[sp.Expr]:
        """Candidates for h: a function of one parameter, or the logarithm of a scale.

        A scale shows in the determinant of the metric, as a factor or as a product of two.
        """
        assert self._inverse is not None
        for k, param in enumerate(self.params):
            if not self._inverse[k, k].has(*(p for p in self.params if p != param)):
                speed = _split_root(1 / self._inverse[k, k], [param], self.domain)[1]
                if (height := integral(speed, param, self.domain)) is not None:
                    yield _apart(height, [param])[1]
        bases = (x for x in powers(self._volume, self.domain) if x.has(*self.params))
        logs = [sp.log(sign * x) for x in bases if (sign := sign_of(x, self.domain))]
        yield from logs[:_MOST_FACTORS]
        for first, second in combinations(logs[:_MOST_FACTORS], 2):
            yield from (first + n * second for n in _EXPONENTS)

    def _hyperbolic(self, height: sp.Expr) -> Found | None:
        params, slopes = self.params, self._slopes(height)
        gradient = self._tidy(self._inverse * slopes)
        if (norm := self._tidy(gradient.dot(slopes))).has(*params) or norm == 0:
            return None
        laplacian = sum(map(derivative, gradient, params))
        laplacian += gradient.dot(self._slopes(self._volume)) / (2 * self._volume)
        if (rate := self._tidy(laplacian / (norm * (len(params) - 1)))).has(*params) or rate == 0:
            return None
        y = self._tidy(sp.exp(sp.expand_mul(-rate * height)))
        inverse_square = self._tidy(rate**2 * norm)  # of the radius
        across = self._tidy(inverse_square * y**2 * (self.metric - slopes * slopes.T / norm))
        if (flat := self._flat(across)) is None:
            return None
        self._require_convex([height, *flat[1]])
        other, radius = (
            substitute(y, self.twins),
            self._tidy(sp.sqrt(self._tidy(1 / inverse_square))),
        )
        chord = (flat[0] + (other - y) ** 2) / (y * other)
        chord = min(
            chord, flat[0] / (y * other) + self._tidy((other - y) ** 2 / (y * other)), key=length
        )
        rule = "the metric is hyperbolic, R²(dx² + dy²)/y², with the height"
        steps = (
            step(rule, sp.Symbol("y"), y),
            step("the squared gap in x between the two laws", sp.Symbol("Delta"), flat[0]),
            step("the radius", sp.Symbol("R"), radius),
        )
        return 2 * radius * sp.asinh(sp.sqrt(chord) / 2), steps

    def _spherical(self) -> Found | None:
        """For a metric Σ dq²/q in positive q with a constant sum, whose roots lie on a sphere."""
        params, domain = self.params, self.domain
        bases = (x for x in powers(self._volume, domain) if x.has(*params))
        factors = [sign * x for x in bases if (sign := sign_of(x, domain))]
        if len(factors) != len(params) + 1:
            return None
        way = sp.ImmutableMatrix([sp.Dummy(real=True) for _ in params])
        squares = [way.dot(self._slopes(x)) ** 2 / x for x in factors]
        whole = way.dot(self.metric * way)
        [weights] = combinations_of(squares, [whole], [*params, *way], domain)
        if weights is None:
            return None
        parts = [weights[k] * x for k, x in enumerate(factors)]
        if (total := self._tidy(sp.Add(*parts))).has(*params):
            return None
        shares = [self._tidy(part / total) for part in parts]
        if any(sign_of(share, domain) != 1 for share in shares):
            return None
        self._require_convex([])
        chord = sp.Add(*(_rise(sp.sqrt(share), self.twins, domain) ** 2 for share in shares))
        rule = "the metric is that of a sphere, on which lie the roots of these shares"
        steps = (step(rule, sp.Symbol("q"), sp.Tuple(*shares)),)
        return 4 * sp.sqrt(total) * sp.asin(sp.sqrt(chord) / 2), steps

    def _flat(self, form: sp.ImmutableMatrix) -> tuple[sp.Expr, list[sp.Expr]] | None:
        """If the form is Σ C dx², the sum of the squared gaps, and each coordinate x."""
        params, domain = self.params, self.domain
        total, coordinates = sp.S.Zero, []
        while left := [k for k in range(len(params)) if form[k, k] != 0]:
            for k in sorted(left, key=lambda k: length(form[k, k])):
                constant, speed = _split_root(form[k, k], params, domain)
                row = self._tidy(speed * form[k, :] / form[k, k])
                order = sorted(range(len(params)), key=lambda j: j != k)
                if (x := potential({params[j]: row[j] for j in order}, domain)) is not None:
                    break
            else:
                return None
            factor, x = _apart(x, params)
            total += self._tidy(constant * factor**2) * _rise(x, self.twins, domain) ** 2
            coordinates.append(x)
            form = self._tidy(form - constant * row.T * row)
        return total, coordinates

    def _require_convex(self, coordinates: Sequence[sp.Expr]) -> None:
        """A shortest way may bulge, so each limit has to be infinitely far off or bend outwards."""
        for condition in (c for c in self.domain.constraints if c.has(*self.params)):
            if not (condition.has(*self.twins.values()) or condition in self.implied):
                raise cut_by(f"the part where {condition}")
        for variable in (v for v in self.domain.variables if v.symbol in self.params):
            over = Extent(variable, self.domain.without([variable.symbol]))
            for side, end in zip((1, -1), over.ends, strict=True):
                if any(_is_unbounded(x, side, over) for x in coordinates):
                    continue
                if not self._bends_outwards(variable.symbol, end, side):
                    way = f"{variable.symbol} {'>' if side == 1 else '<'} {end}"
                    is_limit = end.is_finite is not False
                    raise cut_by(
                        f"the part where {way}"
                        if is_limit
                        else f"the laws that {variable.symbol} reaches"
                    )

    def _bends_outwards(self, param: sp.Symbol, end: sp.Expr, side: int) -> bool:
        """Whether the covariant Hessian of the room to this end is at most 0 along the end."""
        params, g = self.params, self.metric
        room = side * (param - (end if end.is_finite is not False else 0))
        slopes = self._slopes(room)
        normal, count = self._inverse * slopes, range(len(params))
        turn = sum(
            (normal[m] * g.applyfunc(lambda x, m=m: derivative(x, params[m])) for m in count), 0 * g
        )
        drag = sp.Matrix(
            [
                list(sum((normal[m] * self._slopes(g[m, j]) for m in count), 0 * slopes))
                for j in count
            ]
        )
        hessian = jacobian(list(slopes), params) - (drag + drag.T - turn) / 2
        own = params.index(param)
        unit = sp.eye(len(params))
        along = sp.Matrix.hstack(
            *(unit[:, j] - side * slopes[j] * unit[:, own] for j in count if j != own)
        )
        bend = self._tidy(sp.ImmutableMatrix(along.T * hessian * along))
        if end.is_finite is not False and not is_undefined(there := bend.xreplace({param: end})):
            bend = self._tidy(there)
        signs = {sign_of(x, self.domain) for x in bend.diagonal()}
        return bend.is_diagonal() and signs <= {0, -1}


def _is_unbounded(expr: sp.Expr, side: int, over: Extent) -> bool:
    with suppress(NoRuleError):
        limit = value_at_end(expr, side, over)
        return bool(limit.has(sp.oo, -sp.oo, sp.zoo))
    return False


def cut_by(part: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"The shortest way between two of these laws may leave {part}, and the "
        "way round has no formula. Ask the model over the whole range of its parameters."
    )
