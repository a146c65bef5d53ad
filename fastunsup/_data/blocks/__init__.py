"""Rows that are met a block at a time: large memory-mapped arrays, and Dask collections.

A fit asks its rows for the `total` of some statistics, and updates the model from that. `Points`
in memory answer as a single block, so one piece of update code serves all three.
"""

from .base import Blocks
from .choice import Rows, training_rows
from .row_wise import mean_and_weight, percentile, row_wise

__all__ = ["Blocks", "Rows", "mean_and_weight", "percentile", "row_wise", "training_rows"]
