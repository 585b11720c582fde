"""A stationary Gaussian series, by its spectrum."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import is_undefined, substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.declarations.series import can_be_met, require_spectrum
from symfisher.check.references.series import Whittle
from symfisher.declare import Law, Scope
from symfisher.declare.spectra import Spectrum
from symfisher.derive import likelihood
from symfisher.derive.divergences import is_below_one
from symfisher.derive.inversion import Inverses
from symfisher.derive.pullback import Change, pullback
from symfisher.derive.series import whittle
from symfisher.derive.series.cepstrum import Cepstrum
from symfisher.errors import DataError, DeclarationError, NoClosedFormError, NotRegularError
from symfisher.fit.arrays import Array, Values, truth_of
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator
from symfisher.fit.draws.series import gaussian_series
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Part, Record
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.sources.base import HasMoments, Source
from symfisher.model.sources.scalar.law import Declared
from symfisher.model.sources.series.base import SeriesSource, concluded, rows_of
from symfisher.model.sources.versus import Versus
from symfisher.result import Alias, Declaration, Result

_truth = lru_cache(maxsize=8)(truth_of)


class BySpectrum(SeriesSource, HasMoments):
    """A spectrum as it was declared, or as a change of parameters made it from its `parent`."""

    name, kind = "y", "a stationary Gaussian series"

    def __init__(
        self, scope: Scope, spectrum: Spectrum, parent: tuple[BySpectrum, Change] | None = None
    ) -> None:
        super().__init__(scope)
        self.spectrum, self.parent = spectrum, parent
        if parent is None:
            require_spectrum(spectrum)
        self._cepstrum = Cepstrum(spectrum, scope.params)
        if not can_be_met(scope.domain, self._cepstrum.conditions, self._cepstrum.aliases):
            self._cepstrum = Cepstrum(spectrum, ())  # the integral needs no stable filter
        variance, may_have_poles = check.mass_of(spectrum.law), self._cepstrum.rest != 0
        if may_have_poles and check.is_finite(variance, self.valid_domain, afar=False) is False:
            raise DeclarationError(
                "The integral of the spectrum is infinite, so the series has no variance and is "
                "not stationary. Declare the spectrum of its differences."
            )

    @property
    def declaration(self) -> Declaration:
        return (("spectrum", self.spectrum.shown),)

    @cached_property
    def valid_domain(self) -> Domain:
        domain = self.scope.domain
        plain = (c for c in self._cepstrum.conditions if c.free_symbols <= set(domain.symbols))
        return narrow(domain, *plain)

    def derive_information(self) -> Claim:
        reference = Whittle(self.spectrum.law)
        result = self._inherited() or whittle.information(self.spectrum, self._cepstrum)
        is_open = likelihood.is_open(result.expr)
        if is_open and check.is_finite(reference, result.valid_domain, afar=False) is False:
            raise whittle.infinite_information()
        return Claim(result, reference)

    def known_inverses(self) -> Inverses:
        return whittle.inverse_blocks(self._cepstrum, self.information.result)

    def _inherited(self) -> Result | None:
        """The parent knows which of a polynomial and its reverse was meant to be stable."""
        if self.parent is None:
            return None
        parent, change = self.parent
        with suppress(NotRegularError):
            inherited = parent.information.result
            if not likelihood.is_open(inherited.expr):
                result = pullback(inherited, change)
                return (
                    None if is_undefined(result.expr) or sp.false in result.conditions else result
                )
        return None

    def mean(self) -> Claim:
        raise NoClosedFormError("A spectrum says nothing of the mean of its series.")

    def covariance(self, coordinates: str) -> Claim:
        return concluded(_mean(self.spectrum, 1, 0), "variance, the mean of the spectrum", "V")

    def entropy(self) -> Claim:
        scaled = replace(self.spectrum, typed=2 * sp.pi * sp.E * self.spectrum.typed)
        rule = "entropy rate, half the mean of the logarithm of 2πe times the spectrum"
        return concluded(_mean(scaled, 0, sp.S.Half), rule, "H")

    def divergence(self, versus: Versus) -> Claim:
        own, other, order = self.spectrum, versus.second(self).spectrum, versus.order
        same = {**versus.renaming, other.frequency.symbol: own.frequency.symbol}
        f, domain = own.real / substitute(other.real, same), versus.scope.domain
        if order == 1:
            ratio = replace(own, typed=f, domain=domain)
            rule = "divergence rate, the mean of (f - log f - 1)/2 for the ratio f of the spectra"
            return concluded(_mean(ratio, sp.S.Half, -sp.S.Half, -sp.S.Half), rule, "D")
        if not is_below_one(order, domain):
            raise NoClosedFormError("For a series, the order is a number up to 1.")
        ratio = replace(own, typed=(order + (1 - order) * f) / f ** (1 - order), domain=domain)
        rule = (
            "Rényi's rate, the mean of log((r + (1 - r) f)/f^(1 - r))/(2 (1 - r)) for the ratio f"
        )
        return concluded(_mean(ratio, 0, 1 / (2 - 2 * order)), rule, "D")

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        typed = substitute(self.spectrum.typed, change.values)
        spectrum = replace(self.spectrum, typed=typed, params=change.params, domain=change.domain)
        only_fixes = not any(value.has(*change.params) for value in change.values.values())
        return BySpectrum(scope, spectrum, None if only_fixes else (self, change))

    def sampler(self, values: Values, n: int) -> Callable[[int, Generator], Array]:
        return gaussian_series(self.spectrum.law, values, n)

    def record(self, series: Array, known: Values) -> Record:
        """The frequency 0 is left out, and with it the mean of each series."""
        count, n = series.shape
        if not np.ptp(series, axis=1).any():
            raise DataError("The series is constant, so it says nothing of a spectrum.")
        centred = series - series.mean(axis=1, keepdims=True)
        powers = (abs(np.fft.rfft(centred)[:, 1:]) ** 2).mean(axis=0) / n
        turns = np.arange(1, len(powers) + 1) / n
        one = self._ordinate
        [power], [w] = one.law.support.symbols, self.spectrum.law.support.symbols
        columns = {power: powers, w: 2 * np.pi * turns, **known}
        part = Part(one, rows_of(columns, np.where(turns == 0.5, 0.5, 1) * count))
        return Record([part], known, self, series.size, series.size)

    @cached_property
    def _ordinate(self) -> _Ordinate:
        half = self.spectrum.law
        f, [w] = half.density, half.support.symbols
        power = sp.Symbol(unused_name("periodogram", self.scope.symbols), nonnegative=True)
        support = Domain((Variable(power, sp.S.Zero, lower_closed=True),))
        domain = self.valid_domain.extended(Variable(w, sp.S.Zero))
        law = Law(sp.exp(-power / f) / f, support, half.params, domain)
        # With this constant, the sum approaches the log-density of the series itself.
        term = -sp.log(2 * sp.pi) - likelihood.log_density(f, half) - power / f
        return _Ordinate(
            law, Declared.of(law), term, self._cepstrum.conditions, tuple(self._cepstrum.aliases)
        )


def _mean(
    spectrum: Spectrum, of_value: sp.Expr, of_logarithm: sp.Expr, constant: sp.Expr = sp.S.Zero
) -> Claim:
    law = spectrum.law
    typed = of_value * law.density + of_logarithm * sp.log(law.density, evaluate=False) + constant
    reference = check.expectation_of(replace(law, density=1 / sp.pi), typed)
    result = whittle.mean(spectrum, of_value, of_logarithm)
    result = replace(result, expr=tidy(result.expr + constant, result.valid_domain))
    # The conditions say which form holds, so the mean may well be finite beyond them.
    return Claim(result, check.substituted(reference, {}))


@dataclass(frozen=True)
class _Ordinate(ScalarRow):
    """Whittle's likelihood takes the periodogram for independent exponentials with mean f."""

    conditions: tuple[sp.Basic, ...]
    where: tuple[Alias, ...]

    def likelihood(self, rows: Rows) -> ScalarLikelihood:
        """Conditions on named parts cannot be limits of the law."""
        found, inputs = super().likelihood(rows), (*self.law.params, *rows.columns)
        if not self.where:
            return found
        term, usable = copy(found.observed), _truth(self.conditions, inputs, self.where)
        term.holds = lambda *values: found.observed.holds(*values) & usable(*values)
        return replace(found, observed=term)

    def is_regular(self, rows: Rows) -> bool:
        return True
