"""Where the answers of a model come from."""
