"""The maximum likelihood estimator of vectors and matrices, where it is explicit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate, differential, gradient
from symfisher.algebra.matrix.equations import solve_by_isolation
from symfisher.algebra.matrix.forms import Form, solve_form
from symfisher.algebra.matrix.nodes import difference, product, total
from symfisher.algebra.matrix.words import Letter, letters_of
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.declare.kernels import stacked
from symfisher.declare.statistics import mean_of
from symfisher.derive.matrix.family import inherited_conditions
from symfisher.derive.matrix.kernels.quantities import Likelihood, kernel_of
from symfisher.derive.matrix.statistics import Statistics
from symfisher.errors import NoClosedFormError
from symfisher.result import Result

Solution = dict[sp.Basic, sp.Basic]


def estimates(statistics: Statistics) -> Solution | None:
    """Return each parameter by the symbols of the sufficient statistics, if a rule finds that."""
    family, words = statistics.family, statistics.words
    with suppress(NoClosedFormError, ZeroDivisionError):
        matched = list(statistics.centre.items())  # each statistic equals its expectation
        if family.is_full and (found := solve_by_isolation(matched, family.params, words)):
            return found
        likelihood = Likelihood(family)
        slope = likelihood.family.result(likelihood.slope)
        averaged = statistics.of_sample(mean_of(slope.unfolded(slope.expr)))
        return _one_by_one(averaged, family.coordinates, statistics)
    return None


def _one_by_one(
    slope: sp.Expr, unknowns: tuple[Coordinate, ...], statistics: Statistics
) -> Solution | None:
    """`slope` is the differential of the log-likelihood, in the left directions."""
    if not unknowns:
        return {}
    for unknown in unknowns:
        if (root := _root(slope, unknown, statistics)) is not None:
            rest = slope.xreplace({unknown.symbol: root, unknown.left: unknown.zero})
            others = tuple(c for c in unknowns if c != unknown)
            found = _one_by_one(statistics.words.normal(rest), others, statistics)
            if found is None:
                return None
            return {unknown.symbol: statistics.words.normal(root.xreplace(found)), **found}
    return None


def _root(slope: sp.Expr, unknown: Coordinate, statistics: Statistics) -> sp.Basic | None:
    """The one value at which the score of this parameter vanishes, by the other parameters."""
    words, symbol = statistics.words, unknown.symbol
    score = gradient(slope, unknown.left, words)
    zeros = [score]
    if symbol.is_Matrix and score.has(symbol):
        own = slope - slope.xreplace({unknown.left: unknown.zero})
        bend = words.normal(-differential(words.normal(own), {symbol: unknown.right}))
        if not bend.has(symbol):
            return solve_form(Form(bend, (unknown,)), score.xreplace({symbol: unknown.zero}), words)
        # The inverse information frees a covariance from the inverses around it.
        information = statistics.family.information.part(unknown, unknown, words)
        zeros.append(solve_form(Form(information, (unknown,)), score, words))
    found = (solve_by_isolation([(zero, unknown.zero)], [symbol], words) for zero in zeros)
    return next((root[symbol] for root in found if root), None)


def in_sample_means(
    solution: Solution, statistics: Statistics, target: Result
) -> tuple[Solution, tuple[sp.Basic, ...]]:
    """Write out the symbols of the estimates, and return what the sample must meet for them too.

    A square is centred beside its mean, which spares a cancellation.
    """
    words, symbols = statistics.words, statistics.symbols
    values = dict(zip(symbols, map(mean_of, statistics.terms), strict=True))
    if (place := statistics.square) is None:
        return replace_symbols((solution, _inside(solution, statistics, target)), values)
    square, term, used = symbols[place], statistics.terms[place], sp.Tuple(*solution.values())
    observations = kernel_of(statistics.family).support.symbols
    pairs = zip(statistics.terms, symbols, strict=True)
    centres = {x: symbol for x, symbol in pairs if x in observations and used.has(symbol)}
    outer = (product(x, sp.Transpose(x)) for x in map(stacked, centres.values()))
    # From here on the symbol of the square stands for the centred one.
    centred = {square: total(square, *outer)}
    solution = {p: words.normal(x.xreplace(centred)) for p, x in solution.items()}
    residuals = {x: difference(x, mean_of(x)) for x in centres}
    values[square] = mean_of(term.xreplace(residuals))
    # A trace is taken inside the mean, so that the square is never formed.
    for trace in sp.Tuple(*solution.values()).atoms(sp.Trace):
        if [x for x in letters_of(trace.arg) if x.base.has(square)] == [Letter(square)]:
            plain = words.normal(trace.xreplace({square: term}))
            values[trace] = mean_of(plain.xreplace(residuals).xreplace(values))
    return replace_symbols((solution, _inside(solution, statistics, target)), values)


def _inside(solution: Solution, statistics: Statistics, target: Result) -> tuple[sp.Basic, ...]:
    """The estimates lie in the domain. Their shares add up to 1 by themselves."""
    family = statistics.family
    matrices = (
        replace(m, within=MatrixSet.POSITIVE) if m.within.has_fixed_total else m
        for m in family.domain.matrices
    )
    domain = replace(family.domain, matrices=tuple(matrices))
    stated = (*family.conditions, *target.conditions)
    inherited = inherited_conditions(domain, solution, statistics.words)
    return tuple(dict.fromkeys((*replace_symbols(stated, solution), *inherited)))
