"""Moments, projections, principal axes and eigenvectors."""
