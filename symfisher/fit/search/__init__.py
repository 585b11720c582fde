"""The search for a maximum, and the reasons why it may find none."""
