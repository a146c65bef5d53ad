"""A resolved metric, and the matrix of its distances for any kind of input."""
