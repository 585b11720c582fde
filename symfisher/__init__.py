"""Fisher information and Cramér-Rao bounds in closed form, checked against numerics."""
