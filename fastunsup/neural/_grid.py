"""Where a self-organizing map's nodes lie, and smoothing over them."""

import math
from dataclasses import dataclass

import numpy as np

from fastunsup_kernels.runtime import Array


@dataclass(frozen=True)
class Grid:
    """Nodes are numbered row by row, a unit apart. Odd hexagonal rows sit half a unit right."""

    rows: int
    columns: int
    hexagonal: bool

    @property
    def _row_height(self) -> float:
        return math.sqrt(0.75) if self.hexagonal else 1.0

    def positions(self) -> Array:
        """Each node's x and y."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        return np.column_stack([column + self.hexagonal * (row % 2) / 2, row * self._row_height])

    def adjacent(self, first: Array, second: Array) -> Array:
        """Whether nodes touch: a square has eight neighbours, and a hexagon six."""
        positions = self.positions()
        return np.square(positions[first] - positions[second]).sum(axis=1) < 2.5

    def edges(self) -> tuple[Array, Array]:
        """Every ordered pair of adjacent nodes."""
        nodes = np.arange(self.rows * self.columns)
        down, across = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
        row = nodes // self.columns + down
        column = nodes % self.columns + across
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        first = np.broadcast_to(nodes, row.shape)[inside]
        second = (row * self.columns + column)[inside]
        kept = self.adjacent(first, second) & (first != second)
        return first[kept], second[kept]

    def smooth(self, values: Array, sigma: float) -> Array:
        """For each node, the sum of all nodes' values, weighted by a Gaussian of their distance.

        The Gaussian factors into one down the rows and one along them. With hexagons, even and
        odd rows meet each other half a unit aside.
        """

        def bell(count: int, step: float, shift: float = 0) -> Array:
            gaps = (np.arange(count)[:, None] - np.arange(count)) * step + shift
            exponents = np.square(gaps / sigma) / -2
            return np.exp(exponents, out=np.zeros_like(gaps), where=exponents > -300)

        table = values.reshape(self.rows, self.columns, -1)
        down = bell(self.rows, self._row_height)
        out = np.zeros_like(table)
        period = 1 + self.hexagonal
        for to, source in np.ndindex(period, period):
            mixed = np.tensordot(down[to::period, source::period], table[source::period], 1)
            out[to::period] += bell(self.columns, 1.0, (to - source) / 2) @ mixed
        return out.reshape(values.shape)
