"""Laying a neighbour graph out in a few dimensions: t-SNE and UMAP."""
