"""Formulas compiled by libraries that are extras."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from symfisher.errors import NotPortableError, SymfisherError
from symfisher.evaluate.matrices.integrals import require_no_integral_of_arrays
from symfisher.result import Result

EXTRAS = {"numba": "fast", "jax": "jax", "torch": "torch"}


def accelerated(result: Result, backend: str) -> Callable[..., Any]:
    try:
        importlib.import_module(backend)
    except ImportError as error:
        command = f'pip install "symfisher[{EXTRAS[backend]}]"'
        raise SymfisherError(f"This backend needs {backend}. Install it with: {command}") from error
    try:
        require_no_integral_of_arrays(result)
        return importlib.import_module(f"{__name__}.{backend}").compiled(result)
    except NotPortableError as error:
        raise NotPortableError(
            f"The {backend} backend cannot take this formula, because {error}. "
            'The backends "numpy" and "mpmath" can.'
        ) from None
