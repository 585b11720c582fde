"""Values and derivatives of expressions."""
