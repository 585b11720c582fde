"""The bounds that take over where that of Cramér and Rao stops."""
