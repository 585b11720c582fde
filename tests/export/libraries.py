"""JAX and PyTorch behind one small interface."""

import importlib
import os

import pytest


def imported(name):
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)
