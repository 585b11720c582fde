"""How far one law lies from another."""

from __future__ import annotations

import sympy as sp

from symfisher.errors import DeclarationError
from symfisher.model.distances import fisher_rao
from symfisher.model.divergences import compared, exact_at_equal_laws, of_order
from symfisher.model.formulas.formula import Formula
from symfisher.model.questions.base import Questions
from symfisher.model.reading.arguments import Input, second_parameters
from symfisher.model.sources.base import HasDensity
from symfisher.result import Quantity


class Divergences(Questions):
    def entropy(self) -> Formula:
        """-E[log f] for one observation, in nats."""
        claim = self._source.ability(HasDensity, "entropy").entropy()
        return self._checked(claim, self._scope, Quantity.ENTROPY, size=sp.S.One)

    def kl(self, other: Divergences | str | None = None, *, suffix: str = "_2") -> Formula:
        """E[log f - log f_2] under this law, in nats.

        The second law is one of this model, whose parameters carry the suffix. Or it is one of
        the `other`, in which each name that both models use carries it. Text is the suffix.
        """
        if isinstance(other, str):
            return self._divergence("kl", 1, None, other)
        return self._divergence("kl", 1, other, suffix)

    def renyi(
        self, order: Input, other: Divergences | None = None, *, suffix: str = "_2"
    ) -> Formula:
        """log E[(f/f_2)^(order - 1)]/(order - 1), for a second law as in `kl`.

        The order is a positive number or a new name. The order 1 gives `kl`.
        """
        return self._divergence("renyi", order, other, suffix)

    def distance(self, *, suffix: str = "_2") -> Formula:
        """The Fisher-Rao distance to the law whose parameters carry the suffix.

        It is the length of the shortest way within the model, with the information as the metric.
        """
        self._source.require_parameters()
        scope, twins = second_parameters(self._scope, _text(suffix))
        claim, scope = fisher_rao(self._source, scope, twins)
        return self._checked(claim, scope, Quantity.DISTANCE, size=sp.S.One)

    def _divergence(
        self, method: str, order: Input, other: Divergences | None, suffix: str
    ) -> Formula:
        if not isinstance(other, Divergences | None):
            raise DeclarationError(f"{method}() compares this model with another, not {other!r}.")
        second = other._source if other else None
        source, versus = compared(self._source, second, _text(suffix), method)
        versus = of_order(versus, order)
        theirs = versus.renamed(other._declaration) if other else ()
        more = tuple((f"{name} of the second law", part) for name, part in theirs)
        quantity = Quantity.DIVERGENCE if versus.order == 1 else Quantity.RENYI
        more += (("order of the divergence", versus.order),) * (versus.order != 1)
        claim = exact_at_equal_laws(source.divergence(versus), versus)
        return self._checked(claim, versus.scope, quantity, size=sp.S.One, more=more)


def _text(suffix: str) -> str:
    if not (isinstance(suffix, str) and suffix and f"a{suffix}".isidentifier()):
        raise DeclarationError(f'A suffix is the end of a name, such as "_2", not {suffix!r}.')
    return suffix
