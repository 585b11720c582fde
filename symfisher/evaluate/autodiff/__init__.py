"""What JAX and PyTorch need to differentiate a program, as backends and as languages."""
