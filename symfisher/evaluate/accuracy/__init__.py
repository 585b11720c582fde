"""What keeps the error of a value within its tolerance: bounds, and forms to fall back on."""
