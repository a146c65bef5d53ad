"""Non-negative factors of a matrix: NMF and topic models."""
