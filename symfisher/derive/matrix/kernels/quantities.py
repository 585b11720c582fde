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
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.determinants import plain_conditions, with_plain_determinants
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, at_index, entry_of
from symfisher.algebra.matrix.entrywise.words import terms_in
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Vec, difference, inner, product, total
from symfisher.algebra.matrix.words import Words, mask_with_signs
from symfisher.algebra.names import internal_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.tidy import length
from symfisher.declare.kernels import Kernel
from symfisher.derive.divergences import is_below_one
from symfisher.derive.matrix import free_coordinates
from symfisher.derive.matrix.definitions import defined_symbols, names
from symfisher.derive.matrix.family import (
    MatrixFamily,
    canonical_family,
    inherited_conditions,
    reparametrized,
)
from symfisher.derive.shapes import label, renamed
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.result import Alias, Result, step

Values = Mapping[sp.Basic, sp.Basic]
Renyi = tuple[sp.Expr, Values]  # the divergence, and the parameters of the third law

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


def divergence(family: MatrixFamily, other: MatrixFamily, second: Values, order: sp.Expr) -> Result:
    """`second` renames the symbols of the `other` family, which may be the first once more."""
    _require_one_kernel(kernel_of(family), kernel_of(other), second)
    values, fresh = _usual_values(family), names("tau omega zeta", family.symbols)
    second = {**second, **{x: label(next(fresh), x) for x in defined_symbols(other.where)}}
    theirs = replace_symbols(tuple(_usual_values(other).values()), second)
    family = replace(family, where=(*family.where, *replace_symbols(other.where, second)))
    conditions = (*family.conditions, *replace_symbols(other.conditions, second))
    twins = dict(zip(values, theirs, strict=True))
    if order == 1:
        value = _of_order_one(family, values, twins)
        rule = "the logarithm of the ratio of the densities, at the means of the statistics"
    else:
        route = _of_normal_laws if kernel_of(family).by_usual else _by_chord
        value, between = route(family, values, twins, order)
        conditions += () if is_below_one(order, family.domain) else _where_finite(family, between)
        rule = "the product of powers of the two densities is a multiple of a third, of known mass"
    family = replace(family, conditions=tuple(dict.fromkeys(conditions)))
    return family.result(value, step(rule, label("KL" if order == 1 else "D"), value))


def _require_one_kernel(first: Kernel, other: Kernel, second: Values) -> None:
    own, theirs = (
        (k.function, k.statistics, k.offsets, k.base, k.support.matrices) for k in (first, other)
    )
    same = {**second, **dict(zip(other.params, first.params, strict=False))}
    if first is not other and own != replace_symbols(theirs, same):
        raise NoClosedFormError(
            "Two laws of vectors or matrices are compared only if they have one kind of kernel on "
            "one set, as two normal laws or two Wishart laws have."
        )


def _shifts(values: Values, gaps: Values, twins: Values, family: MatrixFamily) -> Values:
    """The difference of each two means. It enters squared, so its sign is free."""
    return {
        gap: family.words.normal(
            values[x]
            if not family.words.expand(twins[x]).terms
            else difference(twins[x], values[x])
        )
        for x, gap in gaps.items()
    }


def _with_gaps(
    expr: sp.Expr, places: Values, gaps: Values, twins: Values, family: MatrixFamily
) -> sp.Expr:
    """`gaps` has a symbol for the shift of each mean, which stays one factor."""
    shifts = _shifts(places, gaps, twins, family)
    kept = {gap: x for gap, x in shifts.items() if x.has(sp.MatrixSymbol) and not x.has(Vec)}
    places = {**places, **{gap: x for gap, x in shifts.items() if gap not in kept}}
    return _carried(expr, places, family).xreplace(kept)


def _gaps(kernel: Kernel) -> dict[sp.Basic, sp.Basic]:
    return {x: label(internal_name(f"gap {x}"), x) for x in kernel.usual.symbols[:-1]}


def _of_order_one(family: MatrixFamily, values: Values, twins: Values) -> sp.Expr:
    usual, gaps = _usual(family), _gaps(kernel_of(family))
    second = {x: renamed(x, internal_name(f"second {x}")) for x in values}
    moved = second | {x: total(x, gap) for x, gap in gaps.items()}
    words = usual.within(usual.domain + replace_symbols(usual.domain, second)).words
    ratio = _exponent(usual, usual.mean) - _exponent(usual, usual.mean, moved)
    places = {**values, **{second[x]: twins[x] for x in values}}
    return _with_gaps(_collected(words.normal(ratio), words), places, gaps, twins, family)


def _mixture(first: sp.Basic, second: sp.Basic, weight: sp.Expr) -> sp.Basic:
    if not first.is_Matrix:
        return weight * first + (1 - weight) * second
    return total(product(weight, first), product(1 - weight, second))


def _by_chord(family: MatrixFamily, values: Values, twins: Values, order: sp.Expr) -> Renyi:
    """The cumulant at the weighted mean of the canonical parameters, less its weighted mean."""
    kernel, words = kernel_of(family), family.words
    between = {x: words.normal(_mixture(values[x], twins[x], order)) for x in values}
    at_mean, own, other = (kernel.function.xreplace(x) for x in (between, values, twins))
    value = _carried(at_mean / (order - 1) - order * own / (order - 1) + other, {}, family)
    powers = {x: x.exp.as_independent(sp.log, as_Add=False) for x in value.atoms(sp.exp)}
    plain = {x: log.args[0] ** n for x, (n, log) in powers.items() if isinstance(log, sp.log)}
    return value.xreplace(plain), between


def _of_normal_laws(family: MatrixFamily, values: Values, twins: Values, order: sp.Expr) -> Renyi:
    """The same with the square completed, so that no precision has to be inverted again."""
    gaps, cov = _gaps(kernel_of(family)), kernel_of(family).usual.symbols[-1]
    mixed = family.words.normal(_mixture(twins[cov], values[cov], order))
    squares = sp.Add(*(inner(gap, product(sp.Inverse(mixed), gap)) for gap in gaps.values()))
    at_mean, own, other = (sp.log(sp.Determinant(x)) for x in (mixed, values[cov], twins[cov]))
    logs = (at_mean - order * other) / (1 - order) - own
    squares, logs = order * squares / 2, len(gaps) * logs / 2
    if isinstance(mixed, sp.MatAdd) and mixed.has(sp.MatrixSymbol):  # it is to keep its sign
        squares = squares.xreplace(_shifts(values, gaps, twins, family))
        return squares + _carried(logs, {}, family), {cov: mixed}
    value = _with_gaps(squares + logs, values, gaps, twins, family)
    return value, {cov: mixed}


def _where_finite(family: MatrixFamily, between: Values) -> tuple[sp.Basic, ...]:
    """Beyond the order 1, the third law lies outside the other two, and must still exist."""
    kernel, words = kernel_of(family), family.words
    try:
        found = inherited_conditions(kernel.domain + kernel.usual, between, words)
    except DeclarationError:
        raise NoClosedFormError(
            "The divergence is infinite, since the second density is too small beside the first. "
            "Choose a lower order."
        ) from None
    neat = (
        PositiveDefinite(words.normal(*c.args)) if isinstance(c, PositiveDefinite) else c
        for c in found
    )
    return tuple(x for c in neat for x in plain_conditions(c, words) if x is not sp.true)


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
