"""The information in a Gaussian vector, real or complex, whose parameters are scalars."""
