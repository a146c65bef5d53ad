"""The neighbour index: a tree, one way to search it, and the queries built on that."""
