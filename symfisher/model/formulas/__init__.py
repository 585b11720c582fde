"""The results that users hold, and the formulas that are made from them."""
