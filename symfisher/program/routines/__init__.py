"""Numerical routines, written once in the portable subset of Python and printed in any language.

These modules are read as source, and only a few are also called. The subset has assignments, `for`
over a `range`, and the functions of `primitives` and `stacks`. It works alike on one point and on
vectors: values are chosen with `where`, and `if some(...)` and `if every(...)` only skip work.
Arithmetic on a `DoubleDouble` is turned into calls of `double_double.arithmetic`.
"""
