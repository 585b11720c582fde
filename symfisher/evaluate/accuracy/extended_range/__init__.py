"""Doubles with an exponent of their own, which cannot overflow or underflow."""
