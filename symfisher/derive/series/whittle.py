"""Means over the frequencies: Whittle's information, and those of a spectrum and its logarithm."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare.spectra import Spectrum
from symfisher.derive import likelihood
from symfisher.derive.moments import no_mean
from symfisher.derive.series.cepstrum import Cepstrum
from symfisher.derive.series.filters import Filter, Series, inner_product
from symfisher.derive.series.naming import Names
from symfisher.derive.shapes import squeeze, symmetric, upper_triangle
from symfisher.errors import NotRegularError
from symfisher.expect import expectations, unevaluated
from symfisher.result import Alias, Result, Step, step

_LONGEST_WEIGHT, _LONGEST_COVARIANCE = 8, 75  # that stay without a name
_LONGEST_SLOPE = 40  # of log f; the rules close no longer one, and only scramble it


class Score(NamedTuple):
    """The derivative of log f is constant + g(z) + g(1/z), where g is a sum of weighted series."""

    constant: sp.Expr
    weights: dict[Series, sp.Expr]


def information(spectrum: Spectrum, cepstrum: Cepstrum) -> Result:
    """The integral of the products of the derivatives of log f over (-π, π), divided by 4π."""
    law, params = spectrum.law, spectrum.params
    slopes = likelihood.scores_of(law)
    scores, pairs = [_score(cepstrum, param) for param in params], upper_triangle(len(params))
    names = Names(cepstrum.domain + law.support, cepstrum.aliases)
    longest = _LONGEST_COVARIANCE
    if len(cepstrum.roots) > 2:
        scores, longest = _with_named_weights(scores, names), _LONGEST_WEIGHT
    entries = {(i, j): _closed(scores[i], scores[j], names, longest) for i, j in pairs}
    conditions, steps, is_short = cepstrum.conditions, _steps(spectrum, cepstrum), True
    if left := [pair for pair in pairs if entries[pair] is None]:
        uniform = replace(law, density=1 / sp.pi, domain=cepstrum.domain)
        products = [(slopes[i], slopes[j]) for i, j in left]
        is_short = all(length(slope) <= _LONGEST_SLOPE for pair in products for slope in pair)
        found = (expectations if is_short else unevaluated)(products, uniform)
        conditions = essential((*conditions, *found.conditions), law.domain)
        if sp.false in conditions:
            raise infinite_information()
        entries |= {pair: value / 2 for pair, value in zip(left, found.values, strict=True)}
    matrix = symmetric(len(params), list(entries.values()))
    if left and likelihood.is_open(matrix):
        matrix = likelihood.with_evident_rank(matrix, law)
    domain = narrow(law.domain, *conditions)
    expr = squeeze(
        matrix.applyfunc(lambda x: x if x.has(sp.Integral) and not is_short else tidy(x, domain))
    )
    rule = "information per observation, by Whittle's formula"
    if len(left) < len(pairs) and cepstrum.powers:
        rule += ", whose integral Parseval's identity turns into covariances of filtered noise"
    w, f = spectrum.frequency.symbol, sp.Function("f")(spectrum.frequency.symbol)
    outer = sp.Derivative(sp.log(f), params[0], evaluate=False) ** 2
    via = None if params[1:] else sp.Integral(outer, (w, -sp.pi, sp.pi)) / (4 * sp.pi)
    steps.append(step(rule, likelihood.INFORMATION, expr, via=via, axes=params))
    return names.result(expr, law.domain, steps, conditions)


def inverse_blocks(cepstrum: Cepstrum, information: Result) -> dict[sp.Basic, sp.Basic]:
    """The covariances of each filter as the result has them, with their inverse, which is short."""
    names = Names(
        cepstrum.domain, (alias for alias in information.where if isinstance(alias, Alias))
    )
    found = {}
    for a in (a for a in cepstrum.powers if len(a.coefficients) > 2):
        scores = [Score(sp.S.Zero, {Series(a, lag): sp.S.One}) for lag in a.terms]
        lags = [_closed(scores[0], score, names, _LONGEST_COVARIANCE) for score in scores]
        if None not in lags:
            block = sp.ImmutableMatrix(len(lags), len(lags), lambda i, j, x=lags: x[abs(i - j)])
            found[block] = a.inverse_covariance()
    return found


def mean(spectrum: Spectrum, of_value: sp.Expr, of_logarithm: sp.Expr) -> Result:
    """The mean over the frequencies of these multiples of f and of log f."""
    law, cepstrum = spectrum.law, Cepstrum(spectrum, spectrum.domain.symbols)
    names = Names(cepstrum.domain + law.support, cepstrum.aliases)
    rest = sp.S(cepstrum.rest).xreplace({spectrum.frequency.symbol: law.support.symbols[0]})
    # The logarithm of a stable filter has the mean 0, as a cosine has.
    closed, left = of_logarithm * cepstrum.level, of_logarithm * rest
    if of_value and (variance := _variance(cepstrum, names)) is not None:
        closed += of_value * variance
    else:
        left += of_value * law.density
    found = expectations([(left,)], replace(law, density=1 / sp.pi, domain=cepstrum.domain))
    conditions = essential((*cepstrum.conditions, *found.conditions), law.domain)
    if sp.false in conditions:
        raise no_mean(left)
    expr = tidy(closed + found.values[0], narrow(law.domain, *conditions))
    steps = _steps(spectrum, cepstrum)
    return names.result(expr, law.domain, steps, conditions)


def _variance(cepstrum: Cepstrum, names: Names) -> sp.Expr | None:
    """That of white noise through one ratio of polynomials."""
    powers = cepstrum.powers
    if cepstrum.rest != 0 or cepstrum.cosines or not all(n.is_Integer for n in powers.values()):
        return None
    with suppress(TooLargeError):
        above = Filter.product([a for a, n in powers.items() for _ in range(n)])
        below = Filter.product(
            [a for a, n in powers.items() for _ in range(-n)], 1, above.degree + 1
        )
        weights = {Series(below, k + 1): c for k, c in {0: sp.S.One, **above.terms}.items()}
        found = _closed(series := Score(sp.S.Zero, weights), series, names, _LONGEST_COVARIANCE)
        return None if found is None else sp.exp(cepstrum.level) * found
    return None


def infinite_information() -> NotRegularError:
    return NotRegularError(
        "The information is infinite, as it is when a parameter moves a zero or a pole of the "
        "spectrum. The Cramér-Rao bound does not apply; make that parameter known with fix()."
    )


def _score(cepstrum: Cepstrum, param: sp.Basic) -> Score | None:
    if sp.S(cepstrum.rest).has(param):
        return None
    weights: dict[Series, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for stable, power in cepstrum.powers.items():
        weights[Series(stable)] += cepstrum.slope(power, param)
        for lag, c in stable.terms.items():
            weights[Series(stable, lag)] += power * cepstrum.slope(c, param)
    for lag, c in cepstrum.cosines.items():
        weights[Series(Filter((sp.S.Zero,), lag), lag)] += cepstrum.slope(c, param)
    constant = tidy(cepstrum.slope(cepstrum.level, param), cepstrum.domain)
    return Score(constant, {series: weight for series, weight in weights.items() if weight != 0})


def _with_named_weights(scores: list[Score | None], names: Names) -> list[Score | None]:
    """Slopes of roots are long. Names would hide a singular information, which keeps them."""
    found = [score for score in scores if score]
    series = list(dict.fromkeys(one for score in found for one in score.weights))
    table = sp.Matrix([[s.constant, *(s.weights.get(one, 0) for one in series)] for s in found])
    if None in scores or len(independent_columns(table.T, Domain())) < len(scores):
        return scores
    keep = partial(names.kept, "g_", longest=_LONGEST_WEIGHT)
    return [Score(keep(s.constant), {k: keep(x) for k, x in s.weights.items()}) for s in found]


def _closed(
    first: Score | None, second: Score | None, names: Names, longest: int
) -> sp.Expr | None:
    if first is None or second is None:
        return None
    with suppress(TooLargeError):
        total = first.constant * second.constant / 2
        for (a, x), (b, y) in product(first.weights.items(), second.weights.items()):
            if (found := inner_product(a, b, names)) is None:
                return None
            if length(found) > longest:
                above, below = sp.fraction(found)
                found = names.kept("gamma_", above / names.kept("Delta_", below, longest // 3), 0)
            total += x * y * found
        return total
    return None


def _steps(spectrum: Spectrum, cepstrum: Cepstrum) -> list[Step]:
    w, law = spectrum.frequency.symbol, spectrum.law
    log_spectrum = sp.log(sp.Function("f")(w))
    if cepstrum.rest != 0 or not cepstrum.powers:
        inside = law.domain + law.support
        return [
            step("log-spectrum", log_spectrum, likelihood.log_density(law.density, law), inside)
        ]
    z = sp.Symbol(unused_name("z", [w, *law.domain.symbols]))
    terms = [
        power * sp.log(sp.Abs(stable.at(z**stable.step), evaluate=False) ** 2)
        for stable, power in cepstrum.powers.items()
    ]
    terms += [2 * c * sp.cos(lag * w) for lag, c in cepstrum.cosines.items()]
    level = tidy(cepstrum.level, cepstrum.domain)
    rule = "log-spectrum, by polynomials that have no zero inside the unit circle"
    return [
        step("the lag", z, sp.exp(-sp.I * w)),
        step(rule, log_spectrum, sp.Add(level, *terms)),
    ]
