"""Whittle's formula for the information in each observation of a long Gaussian series."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare.spectra import Spectrum
from symfisher.derive import likelihood
from symfisher.derive.series.cepstrum import Cepstrum
from symfisher.derive.series.filters import Filter, Series, inner_product
from symfisher.derive.shapes import squeeze, symmetric, upper_triangle
from symfisher.errors import NotRegularError
from symfisher.expect import expectations
from symfisher.result import Result, Step, step


class Score(NamedTuple):
    """The derivative of log f is constant + g(z) + g(1/z), where g is a sum of weighted series."""

    constant: sp.Expr
    weights: dict[Series, sp.Expr]


def information(spectrum: Spectrum, cepstrum: Cepstrum) -> Result:
    """The integral of the products of the derivatives of log f over (-π, π), divided by 4π."""
    law, params = spectrum.law, spectrum.params
    slopes = likelihood.scores_of(law)
    scores, pairs = [_score(cepstrum, param) for param in params], upper_triangle(len(params))
    t = sp.Symbol(unused_name("t", law.domain.symbols), real=True)
    entries = {(i, j): _closed(scores[i], scores[j], t) for i, j in pairs}
    conditions, steps = cepstrum.conditions, _steps(spectrum, cepstrum)
    if left := [pair for pair in pairs if entries[pair] is None]:
        uniform = replace(law, density=1 / sp.pi, domain=cepstrum.domain)
        neat = [tidy(slope, cepstrum.domain + law.support) for slope in slopes]
        found = expectations([(neat[i], neat[j]) for i, j in left], uniform)
        conditions = essential((*conditions, *found.conditions), law.domain)
        if sp.false in conditions:
            raise infinite_information()
        entries |= {pair: value / 2 for pair, value in zip(left, found.values, strict=True)}
    matrix = symmetric(len(params), list(entries.values()))
    if left and likelihood.is_open(matrix):
        matrix = likelihood.with_evident_rank(matrix, law)
    expr = squeeze(tidy(matrix, narrow(law.domain, *conditions)))
    rule = "information per observation, by Whittle's formula"
    if len(left) < len(pairs) and cepstrum.powers:
        rule += ", whose integral Parseval's identity turns into covariances of filtered noise"
    w, f = spectrum.frequency.symbol, sp.Function("f")(spectrum.frequency.symbol)
    outer = sp.Derivative(sp.log(f), params[0], evaluate=False) ** 2
    via = None if params[1:] else sp.Integral(outer, (w, -sp.pi, sp.pi)) / (4 * sp.pi)
    steps.append(step(rule, likelihood.INFORMATION, expr, via=via, axes=params))
    return Result(expr, law.domain, conditions, tuple(cepstrum.aliases), tuple(steps))


def infinite_information() -> NotRegularError:
    return NotRegularError(
        "The information is infinite, as it is when a parameter moves a zero or a pole of the "
        "spectrum. The Cramér-Rao bound does not apply; make that parameter known with fix()."
    )


def _score(cepstrum: Cepstrum, param: sp.Basic) -> Score | None:
    if cepstrum.rest.has(param) and derivative(cepstrum.rest, param) != 0:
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


def _closed(first: Score | None, second: Score | None, variable: sp.Symbol) -> sp.Expr | None:
    if first is None or second is None:
        return None
    with suppress(TooLargeError):
        total = first.constant * second.constant / 2
        for a, x in first.weights.items():
            for b, y in second.weights.items():
                if (found := inner_product(a, b, variable)) is None:
                    return None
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
