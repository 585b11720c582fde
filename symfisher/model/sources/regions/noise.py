"""A signal in white Gaussian noise, over a region that is continuous."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NoReturn

import sympy as sp

from symfisher import check
from symfisher.declare import Law
from symfisher.derive.indexed import regions
from symfisher.errors import NoClosedFormError, NotRegularError
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import HasRecords
from symfisher.model.reading.arguments import together
from symfisher.model.sources.base import HasMoments, HasScore
from symfisher.model.sources.regions.base import Profile
from symfisher.model.sources.versus import Versus, infinite
from symfisher.result import Declaration, Label, Result


class WhiteNoise(Profile, HasMoments, HasScore, HasRecords):
    """The parts are the mean, or its real and imaginary part, and then the noise density."""

    subject, kind = "mean", "a signal in white noise"

    @property
    def signals(self) -> Sequence[sp.Expr]:
        return self.parts[:-1]

    @property
    def level(self) -> sp.Expr:
        """The two-sided spectral density of the noise on each signal."""
        return self.parts[-1] / len(self.signals)

    @property
    def declaration(self) -> Declaration:
        mean = self.signals[0] + sp.I * sp.Add(*self.signals[1:])
        return ("mean", mean), (Label.NOISE_DENSITY, self.parts[-1])

    def stated(self) -> list[sp.Basic]:
        return [*super().stated(), sp.Gt(self.parts[-1], 0, evaluate=False)]

    @cached_property
    def information_of_one(self) -> Result:
        self._require_known_level("its information is infinite")
        return regions.of_white_noise(
            self.signals, self.level, self.scope.params, self.local.domain
        )

    def as_family(self) -> tuple[Callable[[sp.Expr], sp.Expr], Sequence[sp.Expr]]:
        return lambda s: s**2 / 2, [signal / sp.sqrt(self.level) for signal in self.signals]

    def reference_of_information(self) -> check.Reference:
        return self.squared_slopes(self.signals, self.level)

    @property
    def frame(self) -> sp.Basic:
        return self.level

    def divergence(self, versus: Versus) -> Claim:
        other = versus.second(self)
        for source in (self, other):
            source._require_known_level("the divergence is infinite")
        if versus.renamed(other.level) != self.level:
            raise infinite("Any stretch of a record tells two levels of white noise apart.")
        pairs = zip(self.signals, versus.renamed(other.parts), strict=False)
        gaps = sp.Add(*((own - second) ** 2 for own, second in pairs))
        return self.divergence_from(versus.order * gaps / (2 * self.level), versus)

    def _require_known_level(self, consequence: str) -> None:
        for param in (param for param in self.scope.params if self.level.has(param)):
            raise NotRegularError(
                f"{param} is in cov=, the spectral density of white noise, which any stretch of a "
                f"continuous record gives away exactly: {consequence}. Declare {param} in given=. "
                "That leaves the bounds for the other parameters as they are."
            )

    def mean(self) -> Claim:
        mean = together(self.signals)
        return Claim(Result(mean, self.local.domain, self.conditions()), check.value_of(mean))

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        x = next(v.symbol for v in self.indices.variables if not v.integer)
        raise NoClosedFormError(
            "White noise has no value at a point, so a continuous record cannot be written down. "
            f'Sample it: declare index="i in 0..N-1" with i*dt in place of {x}, and divide cov= by '
            "dt. For small dt that model has the same bounds."
        )

    @property
    def row_law(self) -> Law:
        self._refuse()

    covariance = score = observed_information = records = draws = _refuse
