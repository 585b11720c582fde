"""Values and checks of expressions in matrices."""
