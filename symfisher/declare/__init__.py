"""Text and SymPy objects to checked declarations. Nothing is ever evaluated as Python."""

from symfisher.declare.laws import read_cumulant, read_law, read_values
from symfisher.declare.records import Cumulant, Law
from symfisher.declare.scope import Scope, read_scope

__all__ = ["Cumulant", "Law", "Scope", "read_cumulant", "read_law", "read_scope", "read_values"]
