"""Totals over observations that are independent but not identical."""
