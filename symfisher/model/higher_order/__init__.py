"""What lies beyond the first order: the questions that joint cumulants answer."""
