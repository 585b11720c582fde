"""Sources whose parameters and observations are scalars."""
