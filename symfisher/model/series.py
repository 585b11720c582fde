"""Models of dependent observations. Their information is a rate, which holds for a long series."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.declare import Law, Scope, chains
from symfisher.declare.spectra import read_spectrum
from symfisher.errors import DeclarationError
from symfisher.model.model import Model
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.series.chains import ByStep, ByTransitions
from symfisher.model.sources.series.spectrum import BySpectrum

_MOST_STATES = 30


class Stationary(Model):
    """A stationary Gaussian series, by its spectrum on (-π, π), in which I is the imaginary unit.

    White noise of variance v has the spectrum v. The information is Whittle's: that in each
    observation of a long series.

    >>> spectrum = "v/abs(1 - a*exp(-I*w))^2"
    >>> Stationary(spectrum=spectrum, over="w", params="-1 < a < 1, v > 0").crlb("a")
    1 - a**2
    """

    def __init__(
        self,
        *,
        spectrum: Input,
        over: Input = "w",
        params: Input = None,
        given: Input = None,
        where: Input = None,
    ) -> None:
        declared, scope = read_spectrum(spectrum, over, params, given, where)
        self._source = BySpectrum(scope, declared)


class Markov(Model):
    """A Markov chain in its stationary state. The information is that in each step.

    Row i of `transitions` holds the chances of the steps from state i. Otherwise `pdf` is the
    density of the value `over`, given the one `previous` to it, and `stationary` is the density
    of `previous` that a step keeps. For a few states, that may be left out.

    >>> Markov(transitions="[[1 - a, a], [b, 1 - b]]", params="0 < a < 1, 0 < b < 1").crlb("a")
    a*(1 - a)*(a + b)/b
    """

    def __init__(
        self,
        *,
        transitions: Input = None,
        pdf: Input = None,
        over: Input = None,
        previous: Input = None,
        stationary: Input = None,
        params: Input = None,
        given: Input = None,
        where: Input = None,
    ) -> None:
        if (transitions is None) == (pdf is None):
            raise DeclarationError("Pass exactly one of transitions= and pdf=.")
        if pdf is None:
            if previous is not None or stationary is not None:
                raise DeclarationError(
                    "previous= and stationary= go with pdf=. The stationary law of transitions= is "
                    "derived."
                )
            matrix, scope = chains.read_transitions(transitions, over, params, given, where)
            self._source = ByTransitions(scope, matrix)
            return
        law, own, before = chains.read_step(pdf, over, previous, params, given, where)
        scope = replace(own, domain=own.domain.without(before.symbols))
        if stationary is None:
            self._source = _of_few_states(law, scope, before)
            return
        kept = chains.read_stationary(stationary, own, before)
        self._source = ByStep.tested(
            replace(scope, support=kept.support + law.support), own, law, kept
        )


def _of_few_states(step: Law, scope: Scope, previous: Domain) -> ByTransitions:
    [x], [y] = previous.variables, step.support.variables
    is_fixed = x.integer and y.integer and x.lower.is_Integer and x.upper.is_Integer
    if not is_fixed or x.upper - x.lower >= _MOST_STATES:
        raise DeclarationError(
            f"Give the stationary density of {x.symbol} in stationary=. It is derived only for a "
            f'range of up to {_MOST_STATES} integers, such as over="{y.symbol} in 0..5".'
        )
    states = [sp.Integer(k) for k in range(x.lower, x.upper + 1)]
    chance = sp.Piecewise((step.density, sp.And(*y.conditions)), (0, True))
    listed = [i for i in states if sp.And(*previous.constraints).subs(x.symbol, i)]
    # A value that a set such as {-1, 1} skips is a state that no step enters.
    starts = [i if i in listed else listed[0] for i in states]
    rows = [[chance.subs({x.symbol: i, y.symbol: j}).doit() for j in states] for i in starts]
    support = Domain((replace(x, symbol=y.symbol),))
    return ByTransitions(replace(scope, support=support), sp.ImmutableMatrix(rows))
