"""The errors that symfisher raises. Each message names the cause and what to do about it."""

OTHER_BOUNDS = "Equalities in crlb(constraints=...), or crlb(prior=...), can also give a bound."


class SymfisherError(Exception):
    """The base of every error that symfisher raises on purpose."""


class DeclarationError(SymfisherError, ValueError):
    """Text that cannot be read, or a declaration that is no probability model."""


class NotRegularError(SymfisherError):
    """The Cramér-Rao theory does not apply to this model."""


class SingularInformationError(SymfisherError):
    """The information is singular, so the target has no bound."""


class NoClosedFormError(SymfisherError):
    """The result that was asked for cannot be written down."""


class CheckFailedError(SymfisherError):
    """A derived formula disagreed with the numerics, so it was withheld."""


class ArgumentError(SymfisherError, TypeError):
    """A function or a method was called with arguments that it cannot take."""


class NotPortableError(SymfisherError):
    """A formula holds something that the chosen language or backend cannot compute."""


class AccuracyError(SymfisherError, ArithmeticError):
    """A numerical method could not reach its tolerance."""


class FitError(SymfisherError):
    """The likelihood of these data has no maximum that standard errors can describe."""


class DataError(FitError, ValueError):
    """Values that are missing, are not numbers, or lie where the model rules them out."""
