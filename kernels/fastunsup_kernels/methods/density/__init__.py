"""Density clustering on the neighbour index."""
