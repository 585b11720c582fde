"""Tests of what a declaration claims, before anything is derived from it."""
