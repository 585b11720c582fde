"""Fisher-Rao distances, from the information alone."""
