"""How far one law lies from another."""

from __future__ import annotations

import sympy as sp

from symfisher.model.formulas.formula import Formula
from symfisher.model.questions.base import Questions
from symfisher.model.reading.arguments import second_parameters
from symfisher.model.sources.base import HasDensity, HasScore
from symfisher.result import Quantity


class Divergences(Questions):
    def entropy(self) -> Formula:
        """-E[log f] for one observation, in nats."""
        claim = self._source.ability(HasDensity, "entropy").entropy()
        return self._checked(claim, self._scope, Quantity.ENTROPY, size=sp.S.One)

    def kl(self, suffix: str = "_2") -> Formula:
        """E[log f - log f_2] under the first law. The second one's parameters carry the suffix."""
        scope, second = second_parameters(self._scope, suffix)
        claim = self._source.ability(HasScore, "kl").divergence(scope, second)
        return self._checked(claim, scope, Quantity.DIVERGENCE, size=sp.S.One)
