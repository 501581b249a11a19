"""What only a GPU runs: the Triton kernels, and products in float8."""
