"""References for statistics and their moments."""
