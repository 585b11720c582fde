"""Source code for formulas in matrices."""
