"""Hierarchical clustering. Each method finds `Edges`: a row from either side of each merge."""
