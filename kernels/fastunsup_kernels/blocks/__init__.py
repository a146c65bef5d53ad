"""Building blocks that many methods share."""
