"""A formula as source in the portable subset of Python, which every backend and language prints."""
