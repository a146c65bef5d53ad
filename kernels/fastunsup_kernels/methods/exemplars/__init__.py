"""Clustering around chosen rows: k-medoids and affinity propagation."""
