"""An estimator, and what can be said of its law."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.declare import Scope
from symfisher.errors import ArgumentError, DeclarationError, NoClosedFormError
from symfisher.model.formulas.formula import Formula, constant, for_notebook, with_caveats
from symfisher.model.reading.arguments import Input, parts_of, read_targets
from symfisher.public import Public
from symfisher.result import About, Quantity


class SamplingLaw(ABC):
    """The moments of an estimator from `size` observations. A `target` has its shape."""

    def __init__(self, scope: Scope, size: sp.Expr) -> None:
        self.scope, self.size = scope, size

    def arguments(self, data: Any) -> dict[str, Any]:
        """What the compiled estimator takes of one sample."""
        names = [x.name for x in self.scope.support.symbols]
        if isinstance(data, Mapping):
            return dict(data)
        if self.scope.support.matrices and names[1:]:
            if not (isinstance(data, np.ndarray) and np.iscomplexobj(data) and len(names) == 2):
                raise ArgumentError(
                    f"Pass a dictionary with a sample of each of {', '.join(names)}."
                )
            return dict(zip(names, (data.real, data.imag), strict=True))
        columns = [data] if len(names) == 1 else np.atleast_2d(data).T
        if len(columns) != len(names):
            raise ArgumentError(f"The data need one column for each of {', '.join(names)}.")
        return dict(zip(names, columns, strict=True))

    @abstractmethod
    def mean(self) -> Formula: ...

    @abstractmethod
    def variance(self) -> Formula: ...

    @abstractmethod
    def bound(self) -> Formula: ...

    def efficiency(self) -> Formula:
        ratio = self.bound() / self.variance()
        return ratio._named(self.about(Quantity.EFFICIENCY))

    def bias(self, target: sp.Basic) -> Formula:
        gap = self.mean() - constant(target, self.scope)
        return gap._named(self.about(Quantity.BIAS))

    def mse(self, target: sp.Basic) -> Formula:
        bias = self.bias(target)
        return (self.variance() + bias @ bias.T)._named(self.about(Quantity.MSE))

    def in_form(self, form: str | None) -> SamplingLaw:
        """The law that writes its results as `form=` asks."""
        if form is not None:
            raise NoClosedFormError(
                f"There is no form {form!r} here. Only the estimator of a matrix segment has one, "
                '"eigenvalues". Leave form= out.'
            )
        return self

    def about(self, quantity: Quantity) -> About:
        return About(quantity, size=self.size, subject=Quantity.ESTIMATOR)


class Estimator(Public):
    """A function of n independent observations. Its results are exact in n, or else marked ≈.

    For a list of estimators the means are columns, and the variance and the bound are matrices.
    `formula` is the estimator itself.
    Along a segment of matrices, form="eigenvalues" writes a result by the segment's eigenvalues.
    """

    def __init__(self, statistic: Formula, law: SamplingLaw) -> None:
        self.formula, self._law = statistic, law

    @property
    def expr(self) -> sp.Basic:
        """The estimator in sample means, which for scalars are calls of `Function("mean")`."""
        return self.formula.expr

    def latex(self) -> str:
        return self.formula.latex()

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that takes the data by keyword, with the sample along the last axis.

        Along a segment of matrices it takes the sample's mean matrix, by its name in `expr`.
        """
        return self.formula.compile(backend)

    def __call__(self, data: Any, /, **known: Any) -> Any:
        """The estimate from one sample, whose first axis runs over the observations."""
        return self._compiled(**self._law.arguments(data), **known)

    def mean(self) -> Formula:
        """The expectation. An approximate one goes as far as the term in 1/n."""
        return self._law.mean()

    def bias(self, target: Input = None) -> Formula:
        """The mean less `target`, a function of the parameters that by default is all of them."""
        return self._law.bias(self._target(target))

    def variance(self, form: str | None = None) -> Formula:
        """The variance. An approximate one is the leading term for large n."""
        return self._law.in_form(form).variance()

    def mse(self, target: Input = None) -> Formula:
        """The mean squared error about `target`: the variance plus the squared bias."""
        return self._law.mse(self._target(target))

    def bound(self, form: str | None = None) -> Formula:
        """The Cramér-Rao bound for estimators with this one's mean, all parameters unknown."""
        return self._law.in_form(form).bound()

    def efficiency(self, form: str | None = None) -> Formula:
        """The bound over the variance, which is 1 for an efficient estimator."""
        return self._law.in_form(form).efficiency()

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        return self.compile()

    def _target(self, source: Input) -> sp.Basic:
        scope = self._law.scope
        wanted, own = read_targets(scope, source).shown, self.formula._result.expr
        if _shapes(wanted) != _shapes(own):
            sizes = " and ".join(f"{r} × {c}".removesuffix(" × 1") for r, c in _shapes(own))
            raise DeclarationError(
                f"The target needs {sizes} {'entry' if sizes == '1' else 'entries'}, as the "
                f'estimator has. Say what it estimates, as in bias("{scope.params[0]}").'
            )
        return wanted

    def _sympy_(self) -> sp.Basic:
        return self.expr

    def _repr_latex_(self) -> str:
        return self.formula._repr_latex_()

    def __repr__(self) -> str:
        return repr(self.formula)


Kind = TypeVar("Kind", bound=Estimator)


class EfficientEstimator(Estimator):
    """An estimator that attains its bound. So does any linear function of it."""

    @cached_property
    def target(self) -> Formula:
        """The function of the parameters that it estimates."""
        return self.mean()

    def _repr_latex_(self) -> str:
        shown = rf"{self.latex()} \text{{ is efficient for }} {self.target.latex()}"
        return for_notebook(shown, self.formula, self.target)

    def __repr__(self) -> str:
        entries = (parts_of(formula.expr) for formula in (self, self.target))
        pairs = (map(present.text_of, pair) for pair in zip(*entries, strict=True))
        shown = "\n".join(" is efficient for ".join(pair) for pair in pairs)
        return with_caveats(shown, self.formula, self.target)


def _shapes(whole: sp.Basic) -> list[tuple[sp.Expr, ...]]:
    parts = whole if isinstance(whole, sp.Tuple) else [whole]
    return [getattr(part, "shape", (1, 1)) for part in parts]
