"""The language of declarations, from text to SymPy."""
