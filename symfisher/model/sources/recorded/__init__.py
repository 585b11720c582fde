"""Sources for what is recorded of a law: groups, censored lifetimes and order statistics."""
