"""A search for wrong results among seeded declarations that have no known answer.

`generator.declaration(seed)` writes one, and `properties.examine` puts it through every property.
The long run is benchmarks/hunt.py.
"""
