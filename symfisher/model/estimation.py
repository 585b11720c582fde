"""The questions about estimators that a model answers."""

from __future__ import annotations

from symfisher.model.base import ModelBase


class Estimating(ModelBase):
    pass
