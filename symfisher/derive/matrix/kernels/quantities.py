"""What follows from a kernel's density: the score, the entropy, the divergence and moments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import sympy as sp

from symfisher.algebra.matrix.calculus import (
    Coordinate,
    differential,
    gradient,
    leftwards,
    rightwards,
)
from symfisher.algebra.matrix.determinants import with_plain_determinants
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, at_index, entry_of
from symfisher.algebra.matrix.entrywise.words import terms_in
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Vec, difference, inner, product, total
from symfisher.algebra.matrix.words import Words, mask_with_signs
from symfisher.algebra.names import internal_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.tidy import length
from symfisher.declare.kernels import Kernel
from symfisher.derive.matrix import free_coordinates
from symfisher.derive.matrix.definitions import defined_symbols, names
from symfisher.derive.matrix.family import MatrixFamily, canonical_family, reparametrized
from symfisher.derive.shapes import label, renamed
from symfisher.errors import NoClosedFormError
from symfisher.result import Alias, Result, step

Values = Mapping[sp.Basic, sp.Basic]

_LONGEST_SECOND_DERIVATIVE = 12_000


@lru_cache(maxsize=32)
def usual_family(kernel: Kernel) -> MatrixFamily:
    """The kernel in its usual parameters, if it has any."""
    family = canonical_family(kernel)
    if not kernel.by_usual:
        return family
    return reparametrized(family, kernel.by_usual, kernel.usual.symbols, kernel.usual)


def kernel_of(family: MatrixFamily) -> Kernel:
    return cast(Kernel, family.cumulant)


def _usual(family: MatrixFamily) -> MatrixFamily:
    return usual_family(replace(kernel_of(family), declaration=(), unnormalised=None))


def _usual_values(family: MatrixFamily) -> dict[sp.Basic, sp.Basic]:
    """The usual parameters by the family's own."""
    if not kernel_of(family).by_usual:
        return dict(zip(family.cumulant.params, family.canonical, strict=True))
    first, *later = family.charts[1:]
    values = first.values
    for chart in later:
        values = replace_symbols(values, dict(zip(chart.params, chart.values, strict=True)))
    return dict(zip(first.params, values, strict=True))


def _exponent(
    usual: MatrixFamily, statistics: Sequence[sp.Basic], second: Values | None = None
) -> sp.Expr:
    kernel = kernel_of(usual)
    canonical = replace_symbols(usual.canonical, second or {})
    places = [label(internal_name(str(k)), statistic) for k, statistic in enumerate(statistics)]
    values = zip((*kernel.params, *places), (*canonical, *statistics), strict=True)
    return kernel.exponent(places).xreplace(dict(values))


def _carried(expr: sp.Expr, values: Values, family: MatrixFamily) -> sp.Expr:
    words = family.words
    return _collected(words.normal(with_plain_determinants(expr.xreplace(values), words)), words)


def _collected(expr: sp.Basic, words: Words) -> sp.Basic:
    """Trace by trace and logarithm by logarithm, which reads better than one long fraction."""
    if expr.is_Matrix:
        return expr
    plain, back = mask_with_signs(expr, words.domain)
    # A ratio of determinants would overflow where the difference of their logarithms does not.
    determinants = [x for x, atom in back.items() if isinstance(atom, sp.Determinant)]
    logs = (log for log in plain.atoms(sp.log) if determinants and log.has(*determinants))
    plain = plain.xreplace({log: sp.expand_log(log) for log in logs})
    parts = [*(x for x, atom in back.items() if isinstance(atom, sp.Trace)), *plain.atoms(sp.log)]
    terms = terms_in(plain, parts).items() if parts else [(sp.S.One, plain)]
    return sp.Add(*(part.xreplace(back) * words.tidy(c.xreplace(back)) for part, c in terms))


def log_density(family: MatrixFamily) -> sp.Expr:
    """Return it in the family's own parameters and its observation."""
    kernel, usual = kernel_of(family), _usual(family)
    words = usual.within(usual.domain + kernel.support).words
    exponent = words.normal(_exponent(usual, kernel.statistics) + kernel.base)
    whole = replace(family, domain=family.domain + kernel.support)
    return _carried(exponent, _usual_values(family), whole)


def mass(family: MatrixFamily) -> tuple[Result, Result]:
    """Return the ratio of the typed density to the kernel's, and the same before it cancels."""
    kernel = kernel_of(family)
    if (typed := kernel.unnormalised) is None:
        return family.result(sp.S.One), family.result(sp.S.One)
    for chart in family.charts[1 + bool(kernel.by_usual) :]:
        typed = replace_symbols(typed, dict(zip(chart.params, chart.values, strict=True)))
    whole, own = replace(family, domain=family.domain + kernel.support), log_density(family)
    gap = _collected(whole.words.normal(_carried(typed, {}, whole) - own), whole.words)
    if gap.has(*kernel.support.symbols):
        raise NoClosedFormError("The observation does not cancel from the normalising constant.")
    last = step("the typed density over the normalised one", label("Z"), sp.exp(gap))
    (x,) = kernel.support.matrices
    anywhere = sp.Identity(x.symbol.rows) if x.symmetric else sp.OneMatrix(*x.symbol.shape)
    ratio = sp.exp(typed - own).xreplace({x.symbol: anywhere})
    return family.result(sp.exp(gap), last), family.result(ratio)


def entropy(family: MatrixFamily) -> Result:
    """The log-density is linear in the statistics, so its mean is its value at their means."""
    if kernel_of(family).base != 0:
        raise NoClosedFormError(
            "The entropy needs the mean of the logarithms of the factorials, which has no closed "
            "form. kl() does not need it."
        )
    usual = _usual(family)
    value = _carried(
        usual.words.normal(-_exponent(usual, usual.mean)), _usual_values(family), family
    )
    rule = "minus the log-density, at the means of its statistics"
    return family.result(value, step(rule, label("H"), value))


def divergence(family: MatrixFamily, second: Values) -> Result:
    """`second` names the other law's parameters. A difference of means stays one factor."""
    kernel, values = kernel_of(family), _usual_values(family)
    usual, fresh = _usual(family), names("tau omega zeta", family.symbols)
    second = {**second, **{x: label(next(fresh), x) for x in defined_symbols(family.where)}}
    family = replace(family, where=(*family.where, *replace_symbols(family.where, second)))
    twins = {x: renamed(x, internal_name(f"second {x}")) for x in values}
    gaps = {x: label(internal_name(f"gap {x}"), x) for x in kernel.usual.symbols[:-1]}
    moved = twins | {x: total(x, gap) for x, gap in gaps.items()}
    words = usual.within(usual.domain + replace_symbols(usual.domain, twins)).words
    ratio = _exponent(usual, usual.mean) - _exponent(usual, usual.mean, moved)
    ratio = _collected(words.normal(ratio), words)
    places = values | {twins[x]: value.xreplace(second) for x, value in values.items()}
    kept = {}
    for x, gap in gaps.items():
        shift = family.words.normal(difference(places[twins[x]], places[x]))
        if shift.has(sp.MatrixSymbol) and not shift.has(Vec):
            kept[gap] = shift
        else:
            places[gap] = shift
    value = _carried(ratio, places, family).xreplace(kept)
    rule = "the logarithm of the ratio of the densities, at the means of the statistics"
    conditions = (*family.conditions, *replace_symbols(family.conditions, second))
    family = replace(family, conditions=tuple(dict.fromkeys(conditions)))
    return family.result(value, step(rule, label("KL"), value))


class Likelihood:
    """The log-density of one observation, written in its residual if it has one."""

    def __init__(self, family: MatrixFamily) -> None:
        kernel, values = kernel_of(family), _usual_values(family)
        if sp.Tuple(*values.values()).has(*defined_symbols(family.where)):
            raise NoClosedFormError(
                "The log-likelihood is not available in the mean, since the mean map has no "
                "explicit inverse. Ask the family in its canonical parameters."
            )
        usual = _usual(family)
        self._centres: dict[sp.Basic, sp.Basic] = {}
        aliases, shifted = [], {}
        fresh = names("r e", [*family.symbols, *kernel.support.symbols, *usual.symbols])
        for mean, statistic in zip(kernel.usual.symbols[:-1], kernel.statistics, strict=False):
            own, centre = statistic, values[mean]
            if isinstance(own, Vec) and isinstance(centre, Vec):
                own, centre = own.args[0], centre.args[0]
            residual = own
            if family.words.expand(centre).terms:
                residual = label(next(fresh), own)
                aliases.append(Alias(residual, difference(own, centre)))
                self._centres[residual] = centre
            shifted[statistic] = total(residual if own == statistic else Vec(residual), mean)
        self.family = replace(
            family, domain=family.domain + kernel.support, where=(*family.where, *aliases)
        )
        exponent = _exponent(usual, replace_symbols(kernel.statistics, shifted))
        exponent = usual.within(usual.domain + kernel.support).words.normal(exponent)
        self._expr = _carried(exponent, values, self.family)

    def _moved(self, expr: sp.Expr, steps: Values) -> sp.Expr:
        drifts = {r: product(-1, differential(c, steps)) for r, c in self._centres.items()}
        return self.family.words.normal(differential(expr, {**steps, **drifts}))

    @property
    def slope(self) -> sp.Expr:
        return self._moved(self._expr, leftwards(self.family.coordinates))

    def score(self) -> Result:
        """A column for scalars; the gradient for one matrix, and a tuple for several."""
        family = self.family
        free, lifts = free_coordinates.free_coordinates(family)
        slope = self.slope.xreplace(lifts)
        parts = [_collected(gradient(slope, c.left, family.words), family.words) for c in free]
        is_column = len(parts) > 1 and not any(part.is_Matrix for part in parts)
        expr = (
            sp.ImmutableMatrix(parts) if is_column else sp.Tuple(*parts) if parts[1:] else parts[0]
        )
        return family.result(
            expr,
            step("the log-density, up to terms free of the parameters", label("l"), self._expr),
            *(step("its gradient", label("S", part), part) for part in parts),
        )

    def observed_information(self) -> Form:
        coordinates, slope = self.family.coordinates, self.slope
        if length(slope) * len(coordinates) > _LONGEST_SECOND_DERIVATIVE:
            raise NoClosedFormError(
                "The second derivatives of this log-density are too long to write out. Use "
                'fisher(), or declare a free covariance as cov="C" with "C in PD(d)" in params=.'
            )
        return Form(-self._moved(slope, rightwards(coordinates)), coordinates)


def observation_coordinates(kernel: Kernel) -> tuple[Coordinate, ...]:
    """One for each observation, in the shape of the statistic that stands for it."""
    shapes = [kernel.statistics[place] for place in kernel.observed] or kernel.support.symbols
    return tuple(
        Coordinate(label(x.symbol.name, like), x.symmetric)
        for x, like in zip(kernel.support.matrices, shapes, strict=True)
    )


def mean(family: MatrixFamily) -> sp.Basic:
    kernel, words = kernel_of(family), family.words
    if not kernel.observed:
        return words.normal(_from_powers(family)[0])
    parts = [words.normal(product(sign, family.mean[k])) for k, sign in kernel.observed.items()]
    if len(parts) > 1:
        return sp.Tuple(*parts)
    is_stacked = (
        isinstance(parts[0], Vec) and parts[0].args[0].shape == kernel.support.symbols[0].shape
    )
    return parts[0].args[0] if is_stacked else parts[0]


def covariance(family: MatrixFamily) -> Form:
    kernel = kernel_of(family)
    own = observation_coordinates(kernel)
    if not kernel.observed:
        value = inner(own[0].left, product(_from_powers(family)[1], own[0].right))
        return Form(family.words.normal(value), own)
    chosen = dict(zip(kernel.observed, own, strict=True))
    left, right = (
        [
            getattr(chosen[k], side) if k in chosen else c.zero
            for k, c in enumerate(family.covariance.coordinates)
        ]
        for side in ("left", "right")
    )
    return Form(family.words.normal(family.covariance.at(left, right)), own)


def _from_powers(family: MatrixFamily) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """The mean and covariance of x when the statistic is log x: E x^t is a ratio of normalisers."""
    kernel = kernel_of(family)
    if not isinstance(kernel.statistics[0], Entries):
        raise NoClosedFormError(
            f"No rule gives the moments of {kernel.support.symbols[0]} from those of the "
            f"statistic of this family, {kernel.statistics[0]}."
        )
    size, other = kernel.params[0].rows, sp.Dummy(integer=True)
    first, second = _moment(kernel, {INDEX: 1}), _moment(kernel, {INDEX: 2})
    ratio = _moment(kernel, {INDEX: 1, other: 1}) / (first * at_index(first, other))
    column = Entries(size, first)
    spread = Diagonal(size, size, second - ratio * first**2)
    parts = (column, total(spread, product(ratio - 1, column, sp.Transpose(column))))
    return replace_symbols(parts, _usual_values(family))


def _moment(kernel: Kernel, powers: Mapping[sp.Basic, int]) -> sp.Expr:
    """The mean of a product of powers of distinct entries."""
    entry = entry_of(kernel.params[0])

    def raised(series: sp.Sum) -> sp.Expr:
        term = series.function
        gaps = (at_index(term.xreplace({entry: entry + t}) - term, j) for j, t in powers.items())
        return series + sp.Add(*gaps)

    function = kernel.function
    gap = function.xreplace({s: raised(s) for s in function.atoms(sp.Sum)}) - function
    plain, back = mask_with_signs(gap, kernel.domain)
    ratio = sp.exp(sp.expand(plain.replace(sp.loggamma, lambda x: sp.log(sp.gamma(x)))))
    return sp.expand_func(ratio).xreplace(back)
