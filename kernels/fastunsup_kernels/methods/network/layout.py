"""An autoencoder's parameters as one flat array, laid out for the product tiles.

A layer is a *panel* for each vector of its outputs: a row for each input, and one of biases.
"""

from itertools import pairwise

import numpy as np

from ...runtime import Array, aligned_array, count_blocks
from ...vector import VECTOR_BYTES
from .activation import IDENTITY

# The columns of `Layout.table`. A row of working space holds the targets, the inputs, and then each
# layer's outputs: SOURCE and RESULT are places in it. START is the layer's in the parameters.
INPUTS, OUTPUTS, START, SOURCE, RESULT, FUNCTION = range(6)
# Noise is placed as for vectors of this many lanes, so that a seed draws the same on any CPU.
NOISE_LANES = 16


class Layout:
    """`sizes` run from the features to the code and back.

    A variational code layer gives the means, then from the next whole vector their log-variances.
    """

    def __init__(
        self, sizes: list[int], activation: int, variational: bool, dtype: type, lanes: int = 0
    ) -> None:
        self._lanes = lanes or VECTOR_BYTES // np.dtype(dtype).itemsize
        self._dtype = dtype
        self._columns: list[Array] = []
        table = []
        start = 0
        source = self._padded(sizes[0])
        self.width = 2 * source
        for number, (inputs, outputs) in enumerate(pairwise(sizes), 1):
            columns = np.arange(outputs)
            is_code = 2 * number == len(sizes) - 1
            if is_code and variational:
                columns = np.append(columns, columns + self._padded(outputs))
            function = IDENTITY if is_code or number == len(sizes) - 1 else activation
            table.append((inputs, columns[-1] + 1, start, source, self.width, function))
            self._columns.append(columns)
            start += (inputs + 1) * self._padded(columns[-1] + 1)
            source = self.width
            self.width = self.width + self._padded(columns[-1] + 1)
            if is_code and variational:  # room for the drawn code, and for its noise
                source = self.width
                self.width = self.width + 2 * self._padded(outputs)
        self.table, self.size = np.array(table, np.int64), int(start)
        # An odd number of vectors, so that rows do not compete for the same places in the cache.
        self.width = int(self.width) | self._lanes

    def _padded(self, count: int) -> int:
        return count_blocks(int(count), self._lanes) * self._lanes

    def _places(self, layer: int) -> Array:
        inputs = self.table[layer, INPUTS]
        start = self.table[layer, START]
        columns = self._columns[layer]
        tops = start + columns // self._lanes * (inputs + 1) * self._lanes + columns % self._lanes
        return tops + np.arange(inputs + 1)[:, None] * self._lanes

    def flatten(self, layers: list[Array]) -> Array:
        """From a matrix for each layer, with a row for each input and one of biases."""
        flat = aligned_array((self.size,), self._dtype, np.zeros)
        for number, matrix in enumerate(layers):
            flat[self._places(number)] = matrix
        return flat

    def matrices(self, flat: Array) -> list[Array]:
        return [flat[self._places(number)] for number in range(len(self.table))]
