"""Fisher information and Cramér-Rao bounds in closed form, checked against numerics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each public name is imported on first use, so `symfisher --help` does not wait for SymPy.
_HOMES = {
    "algebra.matrix.structured": "ar1 banded circulant identity kron ones outer tridiagonal",
    "errors": "AccuracyError ArgumentError CheckFailedError DataError DeclarationError FitError "
    "NoClosedFormError "
    "NotPortableError NotRegularError SingularInformationError SymfisherError",
    "present.document": "Raw",
    "model.formulas.formula": "Formula",
    "model.formulas.expression": "formula",
    "designs.design": "Design",
    "fit.estimate": "Fit",
    "fit.simulation": "Simulation",
    "model.estimators.estimator": "Estimator",
    "model.series": "Markov Stationary",
    "model.reporting": "report",
    "model": "ExponentialFamily Gaussian Model PoissonProcess joint",
}

if TYPE_CHECKING:
    from symfisher import families as families
    from symfisher.algebra.matrix.structured import ar1 as ar1
    from symfisher.algebra.matrix.structured import banded as banded
    from symfisher.algebra.matrix.structured import circulant as circulant
    from symfisher.algebra.matrix.structured import identity as identity
    from symfisher.algebra.matrix.structured import kron as kron
    from symfisher.algebra.matrix.structured import ones as ones
    from symfisher.algebra.matrix.structured import outer as outer
    from symfisher.algebra.matrix.structured import tridiagonal as tridiagonal
    from symfisher.designs.design import Design as Design
    from symfisher.errors import AccuracyError as AccuracyError
    from symfisher.errors import ArgumentError as ArgumentError
    from symfisher.errors import CheckFailedError as CheckFailedError
    from symfisher.errors import DataError as DataError
    from symfisher.errors import DeclarationError as DeclarationError
    from symfisher.errors import FitError as FitError
    from symfisher.errors import NoClosedFormError as NoClosedFormError
    from symfisher.errors import NotPortableError as NotPortableError
    from symfisher.errors import NotRegularError as NotRegularError
    from symfisher.errors import SingularInformationError as SingularInformationError
    from symfisher.errors import SymfisherError as SymfisherError
    from symfisher.fit.estimate import Fit as Fit
    from symfisher.fit.simulation import Simulation as Simulation
    from symfisher.model import ExponentialFamily as ExponentialFamily
    from symfisher.model import Gaussian as Gaussian
    from symfisher.model import Model as Model
    from symfisher.model import PoissonProcess as PoissonProcess
    from symfisher.model import joint as joint
    from symfisher.model.estimators.estimator import Estimator as Estimator
    from symfisher.model.formulas.expression import formula as formula
    from symfisher.model.formulas.formula import Formula as Formula
    from symfisher.model.reporting import report as report
    from symfisher.model.series import Markov as Markov
    from symfisher.model.series import Stationary as Stationary
    from symfisher.present.document import Raw as Raw
else:
    __all__ = ["families", *" ".join(_HOMES.values()).split()]

    def __getattr__(name: str) -> Any:
        if name == "families":
            return import_module("symfisher.families")
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"symfisher.{module}"), name)
        raise AttributeError(f"module 'symfisher' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
