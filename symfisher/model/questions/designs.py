"""Where to observe."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symfisher.model.questions.bounds import Bounds
from symfisher.model.reading.arguments import Input

if TYPE_CHECKING:
    from symfisher.designs.design import Design


class Designs(Bounds):
    def optimal_design(
        self, region: Input, at: Any = None, criterion: str = "D", target: Input = None
    ) -> Design:
        """The values of the known symbols in `region` at which to observe, and the share of each.

        `at` has guesses for the parameters, and the other known symbols. The design minimises the
        determinant ("D") or the trace ("A") of the bound for `target`, by default all parameters.

        >>> from symfisher import Gaussian
        >>> rates = Gaussian(mean="v*s/(K + s)", cov="1", params="v, K > 0", given="s >= 0")
        >>> rates.optimal_design("0 <= s <= 8", at={"v": 1, "K": 1}).points
        {'s': array([0.8, 8. ])}
        """
        from symfisher.model.reading import designs  # SciPy's optimisers are slow to load

        information = self.fisher(coordinates="vech")
        return designs.optimal_design(self._scope, information, region, at, criterion, target)
