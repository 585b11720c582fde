"""A short form as portable source that reads as a person would have written it."""
