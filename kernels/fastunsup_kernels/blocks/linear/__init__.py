"""Linear algebra that BLAS cannot do in one pass, or without a centred copy of the data."""
