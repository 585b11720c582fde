"""The comparison of a user's formula with a derived one."""
