"""Runs a short form exactly as exported Python computes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.portable.python import define
from symfisher.export.interface import Interface
from symfisher.export.languages.python import Python
from symfisher.export.readable.source import portable_source

if TYPE_CHECKING:
    from symfisher.export.short.form import ShortForm


def on_arrays(form: ShortForm, inputs: Sequence[Input]) -> Callable[..., Any]:
    """A function of the inputs, in order, whose result has the entries along its last axis.

    It is nan outside the form's limits, but tests no conditions.
    """
    inputs = [replace(x, name=f"x{k}") for k, x in enumerate(inputs)]
    source = portable_source(
        form, inputs, reserved=Python.reserved_in_short(), constants=Python.constants(())
    )
    count = len(form.exprs)
    interface = Interface(source, inputs, 1, list(range(count)), (count,), True, form.has_poles)
    printer = Python("entries", interface)
    function = define(Python.module([printer]), {})["entries"]
    keywords = printer.argument_names()
    return lambda *values: function(**dict(zip(keywords, values, strict=True)))
