"""A formula as a straight-line program, the table of its operations, and its value on balls."""
