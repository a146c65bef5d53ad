"""Distances between rows: one tile loop, and the kernels that consume its tiles."""
