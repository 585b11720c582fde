"""Sources with vectors or matrices among their symbols."""
