"""Derivations: from a declaration to a Result. Nothing here is numerical."""
