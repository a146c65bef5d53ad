"""t-SNE's repulsion in the plane as a convolution, whose cost follows the picture's area.

Linderman et al., "Fast interpolation-based t-SNE", 2019, with the cubic B-splines of Essmann et
al., "A smooth particle mesh Ewald method", 1995.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel
from ...vector import element, maximum, minimum

# A finer mesh is more accurate and slower. A small picture still spans about this many cells.
_COARSEST = 0.4
_MIN_CELLS = 24
# Sides are multiples of this, so that a growing picture keeps its transformed kernels for a while.
_SIDE_STEP = 16
_ROWS_PER_BLOCK = 2048


@inline
def _splines(
    Y: Array, i: int, axis: int, frame: tuple[float, float, float]
) -> tuple[int, tuple[float, float, float, float]]:
    """Along one axis, the first of the four nodes around a point, and their weights."""
    x = (Y[i, axis] - frame[axis]) * frame[2]
    first = int(x)
    t = x - first
    s = first + 1 - x
    return first, (
        s * s * s / 6,
        2 / 3 - t * t * (1 - t / 2),
        2 / 3 - s * s * (1 - s / 2),
        t * t * t / 6,
    )


@jit(entry=True)
def _bounds(Y: Array) -> tuple[float, float, float]:
    """Reads `Y` (n, 2). Returns the least coordinates, and the longer side."""
    left = right = Y[0, 0]
    low = high = Y[0, 1]
    for i in range(np.uintp(len(Y))):
        left = minimum(left, Y[i, 0])
        right = maximum(right, Y[i, 0])
        low = minimum(low, Y[i, 1])
        high = maximum(high, Y[i, 1])
    return np.float64(left), np.float64(low), max(np.float64(right) - left, np.float64(high) - low)


@jit(entry=True)
def _spread(Y: Array, frame: tuple[float, float, float], masses: Array) -> None:
    """Reads `Y` (n, 2). Adds each point to the 16 nodes around it in `masses` (side, side)."""
    for i in range(np.uintp(len(Y))):
        row, down = _splines(Y, i, 0, frame)
        column, across = _splines(Y, i, 1, frame)
        for a in range(4):
            for b in range(4):
                masses[np.uintp(row + a), np.uintp(column + b)] += down[a] * across[b]


@kernel
def _interpolate(
    block: int, Y: Array, frame: tuple[float, float, float], fields: Array, out: Array
) -> None:
    """Reads `Y` (n, 2) and `fields` (2, height, width). Writes some forces to `out` (n, 2)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(Y))
    _, height, width = fields.shape
    for i in range(np.uintp(first), np.uintp(stop)):
        row, down = _splines(Y, i, 0, frame)
        column, across = _splines(Y, i, 1, frame)
        x = y = 0.0
        for a in range(4):
            at = (row + a) * width + column
            along_x = 0.0
            along_y = 0.0
            for b in range(4):
                along_x += across[b] * element(fields, at + b)
                along_y += across[b] * element(fields, height * width + at + b)
            x = x + down[a] * along_x
            y = y + down[a] * along_y
        out[i, 0] = x
        out[i, 1] = y


@lru_cache(maxsize=4)
def _transformed_kernels(size: int, spacing: float) -> tuple[Array, Array]:
    """Of the density, weighted for Parseval's sum, and of the force. Both undo the blur."""
    x = (np.fft.fftfreq(size, 1 / size) * spacing).astype(np.float32)
    density = 1 / (1 + x[:, None] ** 2 + x**2)
    blur = ((2 + np.cos(2 * np.pi * np.arange(size, dtype=np.float32) / size)) / 3) ** 2
    spectra = fft.rfft2([density, density**2 * x[:, None], density**2 * x]) / np.outer(
        blur, blur[: size // 2 + 1]
    )
    spectra[0, :, 1 : (size + 1) // 2] *= 2  # for the half of the spectrum that is not stored
    return spectra[0].real / size**2, spectra[1:]


class Mesh:
    """Laid over the points as they are. It is cheap to make, so that its cost can be weighed."""

    def __init__(self, Y: Array) -> None:
        left, low, span = _bounds(Y)
        halvings = math.floor(math.log2(_MIN_CELLS * _COARSEST / max(span, 1e-20)))
        self._spacing = _COARSEST / 2 ** max(halvings, 0)
        self._frame = left, low, 1 / self._spacing
        self._Y = Y
        self._side = count_blocks(int(span / self._spacing) + 5, _SIDE_STEP) * _SIDE_STEP
        self.nanoseconds = 1e5 + 40 * self._side**2 + 25 * len(Y)

    def repel(self, out: Array) -> float:
        """Write the forces, and return the sum of the densities between different points."""
        Y = self._Y
        side = self._side
        size = fft.next_fast_len(2 * self._side, real=True)
        masses = np.zeros((side, side))
        density, forces = _transformed_kernels(size, self._spacing)
        _spread(Y, self._frame, masses)
        # An axis at a time, which skips the rows of padding and the rows that no point reads.
        spectrum = fft.fft(
            fft.rfft(masses.astype(np.float32), size), size, axis=0, overwrite_x=True
        )
        fields = fft.irfft(fft.ifft(forces * spectrum, axis=1, overwrite_x=True)[:, :side], size)
        _interpolate(
            count_blocks(len(Y), _ROWS_PER_BLOCK), 20 * len(Y), Y, self._frame, fields, out
        )
        return float((np.square(np.abs(spectrum)) * density).sum(dtype=float)) - len(Y)
