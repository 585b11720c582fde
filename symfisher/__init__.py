"""Fisher information and Cramér-Rao bounds in closed form, checked against numerics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each public name is imported on first use, so `symfisher --help` does not wait for SymPy.
_HOMES = {
    "algebra.structured": "ar1 circulant identity kron ones outer tridiagonal",
    "errors": "AccuracyError ArgumentError CheckFailedError DataError DeclarationError FitError "
    "NoClosedFormError "
    "NotPortableError NotRegularError SingularInformationError SymfisherError",
    "emit.document": "Raw",
    "formula": "Formula",
    "numerics.fit": "Fit",
    "numerics.simulation": "Simulation",
    "model.estimator": "Estimator",
    "reporting": "report",
    "model": "ExponentialFamily Gaussian Model",
}

if TYPE_CHECKING:
    from symfisher import families as families
    from symfisher.algebra.structured import ar1 as ar1
    from symfisher.algebra.structured import circulant as circulant
    from symfisher.algebra.structured import identity as identity
    from symfisher.algebra.structured import kron as kron
    from symfisher.algebra.structured import ones as ones
    from symfisher.algebra.structured import outer as outer
    from symfisher.algebra.structured import tridiagonal as tridiagonal
    from symfisher.emit.document import Raw as Raw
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
    from symfisher.formula import Formula as Formula
    from symfisher.model import ExponentialFamily as ExponentialFamily
    from symfisher.model import Gaussian as Gaussian
    from symfisher.model import Model as Model
    from symfisher.model.estimator import Estimator as Estimator
    from symfisher.numerics.fit import Fit as Fit
    from symfisher.numerics.simulation import Simulation as Simulation
    from symfisher.reporting import report as report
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
