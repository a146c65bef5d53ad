"""Communities of high modularity. Traag, Waltman and van Eck, "From Louvain to Leiden", 2019."""
