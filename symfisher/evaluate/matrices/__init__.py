"""Values of formulas in matrices."""
