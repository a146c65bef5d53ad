"""An autoencoder's gradient, and Adam's update (Kingma and Ba, 2015).

A batch is cut into parts by its size alone. Each part has its own gradient, and they are added in
order. The variational form is Kingma and Welling, "Auto-encoding variational Bayes", 2014.
"""

import numpy as np

from ...blocks.distance.tiles import TILE_ROWS, four_rows
from ...blocks.product import product_tile, shifted
from ...blocks.streams import integer_below, new_stream
from ...runtime import (
    Array,
    aligned_array,
    block_range,
    count_blocks,
    inline,
    jit,
    kernel,
    round_up,
)
from ...vector import (
    Vector,
    cast,
    empty,
    exp,
    fma,
    gather,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_first,
    log,
    maximum,
    minimum,
    prefetch,
    splat,
    sqrt,
    store,
    where,
)
from .activation import LOGISTIC, activated, slope
from .layout import FUNCTION, INPUTS, NOISE_LANES, OUTPUTS, RESULT, SOURCE, START, Layout

# The fields of `settings`. A network is variational if KL_WEIGHT is above zero.
CROSS_ENTROPY, NOISE, KL_WEIGHT = range(3)
# Larger parts repay transposing the weights; smaller ones share out among more threads.
_PART_ROWS = 128
_MAX_PARTS = 16
_PARAMETERS_PER_BLOCK = 8192
_MEAN_MEMORY = 0.9
_SQUARE_MEMORY = 0.999
_EPSILON = 1e-8
# Log-variances are held within this, where float32 can still square their exponentials.
_LOG_LIMIT = 30


@inline
def _load_rows(
    X: Array, rows: Array, coding: Array, noise: float, normals: Array, stream: Array, A: Array
) -> None:
    """Scale in float64, so that float32 keeps what varies in a column far from zero."""
    d = X.shape[1]
    padded = round_up(X.shape[1], lanes(A))
    for r in range(len(rows)):
        for j in range(0, min(d, 256), 64 // X.itemsize):
            prefetch(X, rows[min(r + 8, len(rows) - 1)] * d + j)
        start = integer_below(stream, len(normals) - round_up(d, NOISE_LANES)) if noise else 0
        for j in range(0, d, lanes(A)):
            x = cast(load_first(A, X, rows[r] * d + j, d - j), np.float64) - load_first(
                A, coding, j, d - j
            )
            target = cast(x * load_first(A, coding, d + j, d - j), A)
            store(A, r * A.shape[1] + j, target)
            draws = load_first(A, normals, start + j, d - j)
            store(A, r * A.shape[1] + padded + j, fma(draws, noise, target))


@inline
def _forward(layer: Array, W: Array, count: int, A: Array) -> None:
    inputs = layer[INPUTS]
    width = A.shape[1]
    kind = layer[FUNCTION]
    for o in range(0, layer[OUTPUTS], lanes(A)):
        panel = layer[START] + o * (inputs + 1)
        biases = load(W, panel + inputs * lanes(A))
        for r in range(0, count, TILE_ROWS):
            starts = shifted(four_rows(r, count, width), layer[SOURCE])
            at = r * width + layer[RESULT] + o
            for total in product_tile(A, starts, 1, W, panel, lanes(A), inputs):
                store(A, at, activated(kind, total + biases))
                at += width


@inline
def _write(gradient: Array, at: int, value: Vector, add: bool) -> None:
    store(gradient, at, value + load(gradient, at) if add else value)


@inline
def _weight_gradient(
    layer: Array, count: int, A: Array, D: Array, add: bool, gradient: Array
) -> None:
    inputs = layer[INPUTS]
    width = A.shape[1]
    for o in range(0, layer[OUTPUTS], lanes(A)):
        panel = layer[START] + o * (inputs + 1)
        total = splat(A, 0)
        for r in range(count):
            total += load(D, r * width + layer[RESULT] + o)
        _write(gradient, panel + inputs * lanes(A), total, add)
        for first in range(0, inputs, TILE_ROWS):
            i = first
            starts = shifted(four_rows(first, inputs, 1), layer[SOURCE])
            for total in product_tile(A, starts, width, D, layer[RESULT] + o, width, count):
                if i < inputs:
                    _write(gradient, panel + i * lanes(A), total, add)
                i += 1


@inline
def _backward(
    layer: Array, kind: int, W: Array, count: int, A: Array, D: Array, turned: Array
) -> None:
    """The deltas of a layer's inputs, which came from the function `kind`."""
    inputs = layer[INPUTS]
    outputs = layer[OUTPUTS]
    width = A.shape[1]
    step = lanes(A)
    for i in range(0, inputs, step):
        numbers = lane_numbers(A) + i
        for o in range(outputs):
            column = layer[START] + (o & -step) * (inputs + 1) + (o & (step - 1))
            weights = gather(W, minimum(numbers, inputs - 1) * step, column)
            store(turned, o * step, where(numbers < inputs, weights, 0))
        for r in range(0, count, TILE_ROWS):
            starts = shifted(four_rows(r, count, width), layer[RESULT])
            at = r * width + layer[SOURCE] + i
            for total in product_tile(D, starts, 1, turned, 0, step, outputs):
                store(D, at, total * slope(kind, load(A, at)))
                at += width


@jit
def _compare(layer: Array, cross_entropy: bool, count: int, A: Array, D: Array) -> float:
    """The deltas of the outputs, and their summed loss."""
    losses = splat(A, 0)
    width = A.shape[1]
    for r in range(count):
        for j in range(0, layer[OUTPUTS], lanes(A)):
            x = load(A, r * width + layer[RESULT] + j)
            target = load(A, r * width + j)
            if cross_entropy:
                target = minimum(maximum(target, 0), 1)
                delta = activated(np.intp(LOGISTIC), x) - target
                loss = maximum(x, 0) - x * target - log(activated(np.intp(LOGISTIC), abs(x)))
            else:
                delta = (x - target) * 2
                loss = (x - target) * (x - target)
            real = lane_numbers(x) < layer[OUTPUTS] - j
            store(D, r * width + layer[RESULT] + j, where(real, delta, 0))
            losses += where(real, loss, 0)
    return lane_sum(losses)


@jit
def _draw_codes(heads: int, k: int, normals: Array, stream: Array, count: int, A: Array) -> None:
    padded = round_up(k, lanes(A))
    for r in range(count):
        start = integer_below(stream, len(normals) - round_up(k, NOISE_LANES))
        for j in range(0, k, lanes(A)):
            at = r * A.shape[1] + heads + j
            draws = load_first(A, normals, start + j, k - j)
            noise = exp(minimum(load(A, at + padded), _LOG_LIMIT) * 0.5) * draws
            store(A, at + 2 * padded, load(A, at) + noise)
            store(A, at + 3 * padded, noise)


@jit
def _through_codes(heads: int, k: int, weight: float, count: int, A: Array, D: Array) -> float:
    """The deltas of the means and log-variances, and the summed divergence from the prior."""
    padded = round_up(k, lanes(A))
    total = splat(A, 0)
    for r in range(count):
        for j in range(0, k, lanes(A)):
            at = r * A.shape[1] + heads + j
            mean = load(A, at)
            logs = load(A, at + padded)
            delta = load(D, at + 2 * padded)
            excess = exp(minimum(logs, _LOG_LIMIT)) - 1
            store(D, at, fma(mean, weight, delta))
            store(D, at + padded, fma(excess, weight, delta * load(A, at + 3 * padded)) * 0.5)
            total += fma(mean, mean, excess - logs)
    return lane_sum(total) / 2


@kernel
def _gradient(
    block: int,
    size: int,
    X: Array,
    rows: Array,
    coding: Array,
    table: Array,
    W: Array,
    settings: Array,
    normals: Array,
    seed: int,
    space: Array,
    gradients: Array,
    losses: Array,
) -> None:
    """The gradient of one part of a batch, of `size` rows.

    Reads `X` (n, d), `rows` (batch,), `coding` (2, d), `table` (layers, 6), `W` (parameters,),
    `settings` (3,) and `normals` (draws,). Works in `space` (parts, 2, rows, width). Writes a row
    of `gradients` (parts, parameters), and adds to one of `losses` (parts, 8).
    """
    first, stop = block_range(block, size, len(rows))
    A = space[block, 0]
    D = space[block, 1]
    stream = new_stream(seed, block)
    turned = empty((A.shape[1] * lanes(A),), A)
    code = len(table) // 2 if settings[KL_WEIGHT] > 0 else -1
    for top in range(first, stop, _PART_ROWS):
        count = min(_PART_ROWS, stop - top)
        _load_rows(X, rows[top : top + count], coding, settings[NOISE], normals, stream, A)
        for n in range(len(table)):
            if n == code:
                _draw_codes(table[n - 1, RESULT], table[n, INPUTS], normals, stream, count, A)
            _forward(table[n], W, count, A)
        losses[block, 0] += _compare(table[-1], settings[CROSS_ENTROPY] > 0, count, A, D)
        for n in range(len(table) - 1, -1, -1):
            _weight_gradient(table[n], count, A, D, top > first, gradients[block])
            if n:
                _backward(table[n], table[n - 1, FUNCTION], W, count, A, D, turned)
            if n == code:
                losses[block, 1] += _through_codes(
                    table[n - 1, RESULT], table[n, INPUTS], settings[KL_WEIGHT], count, A, D
                )


@kernel
def _update(
    block: int,
    gradients: Array,
    parts: int,
    share: float,
    rate: float,
    W: Array,
    means: Array,
    squares: Array,
) -> None:
    """Adam's step for a block of parameters.

    Reads `gradients` (parts, parameters). Updates `W`, `means` and `squares` (parameters,).
    """
    first, stop = block_range(block, _PARAMETERS_PER_BLOCK, len(W))
    for at in range(first, stop, lanes(W)):
        gradient = load(gradients, at)
        for part in range(1, parts):
            gradient += load(gradients, part * len(W) + at)
        gradient *= share
        mean = fma(load(means, at) - gradient, _MEAN_MEMORY, gradient)
        square = fma(load(squares, at), _SQUARE_MEMORY, gradient * gradient * (1 - _SQUARE_MEMORY))
        # A unit that has stopped learning would decay into subnormal numbers, which are slow.
        store(means, at, where(abs(mean) > 1e-20, mean, 0))
        store(squares, at, maximum(square, 1e-30))
        store(W, at, load(W, at) - mean * rate / (sqrt(square) + _EPSILON))


class Trainer:
    """`coding` holds each column's origin, then the inverse of its scale.

    `state` holds the flat parameters, and Adam's running means and squares.
    """

    def __init__(
        self, layout: Layout, state: list[Array], X: Array, coding: Array, batch: int
    ) -> None:
        self._layout = layout
        self._state = state
        self._X = X
        self._coding = coding
        parts = min(count_blocks(batch, _PART_ROWS), _MAX_PARTS)
        dtype = state[0].dtype
        self._size = count_blocks(batch, parts)
        self.settings = np.zeros(3)
        self.losses = np.zeros((parts, 8))
        self._space = aligned_array((parts, 2, _PART_ROWS, layout.width), dtype, np.zeros)
        self.gradients = aligned_array((parts, layout.size), dtype, np.zeros)

    def differentiate(self, rows: Array, normals: Array, seed: int) -> int:
        """Fill some of `gradients`, and return how many. Adds to the first two columns of `losses`.

        Noise is read from random places in `normals`, which must be longer than a row of space.
        """
        parts = count_blocks(len(rows), self._size)
        layout = self._layout
        model = self._coding, layout.table, self._state[0], self.settings
        cost = 0.06 * len(rows) * layout.size
        _gradient(
            parts,
            cost,
            self._size,
            self._X,
            rows,
            *model,
            normals,
            seed,
            self._space,
            self.gradients,
            self.losses,
        )
        return parts

    def step(self, rows: Array, normals: Array, seed: int, rate: float, number: int) -> None:
        """Take Adam's step of this `number`, from 1, on the mean loss of the rows."""
        parts = self.differentiate(rows, normals, seed)
        size = self._layout.size
        rate *= (1 - _SQUARE_MEMORY**number) ** 0.5 / (1 - _MEAN_MEMORY**number)
        _update(
            count_blocks(size, _PARAMETERS_PER_BLOCK),
            0.6 * size,
            self.gradients,
            parts,
            1 / len(rows),
            rate,
            *self._state,
        )
