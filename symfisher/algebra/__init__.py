"""Pure mathematics on SymPy expressions."""
