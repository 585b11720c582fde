"""The methods by which a model meets data."""

from __future__ import annotations

from symfisher.model.base import ModelBase


class Fitting(ModelBase):
    pass
