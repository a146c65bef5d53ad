"""The neighbour index, and the graphs and spanning trees that are built with it."""
