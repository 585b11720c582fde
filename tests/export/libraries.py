"""JAX and PyTorch behind one small interface."""

import importlib
import os
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest


def imported(name):
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


@contextmanager
def library(name):
    """`array` takes a type as NumPy names it, and `forward` and `backward` give Jacobians."""
    module = imported(name)

    def load(formula, **options):
        exec(formula.code(name, name="exported", **options), namespace := {})
        return namespace["exported"]

    if name == "torch":
        yield SimpleNamespace(
            name=name,
            load=load,
            array=lambda x, kind=float: module.tensor(np.array(x, kind)),
            forward=module.func.jacfwd,
            backward=module.func.jacrev,
            vmap=module.vmap,
            jit=lambda function: function,
            nansum=module.nansum,
        )
        return
    before = module.config.jax_enable_x64
    module.config.update("jax_enable_x64", True)
    yield SimpleNamespace(
        name=name,
        load=load,
        array=lambda x, kind=float: module.numpy.asarray(np.array(x, kind)),
        forward=module.jacfwd,
        backward=module.jacrev,
        vmap=module.vmap,
        jit=module.jit,
        nansum=module.numpy.nansum,
    )
    module.config.update("jax_enable_x64", before)
