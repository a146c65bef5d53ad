"""The steps of k-means: seed, assign rows, move their sums, update the centres."""
