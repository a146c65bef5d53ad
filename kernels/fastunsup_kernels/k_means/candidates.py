"""Measuring k-means++'s candidates against wide rows, only where byte codes allow a gain."""

import numpy as np

from ..blocks.distance.byte_codes import (
    MAX_FEATURES,
    ByteCodes,
    byte_tile,
    central_frame,
    encode_bytes,
    least_distances,
    pack_codes,
    pair_nanoseconds,
    rounded_squares,
    rows_for_origin,
    summed_errors,
)
from ..blocks.distance.placed import placed, prefetch_row
from ..blocks.distance.tiles import TILE_ROWS, row_numbers, squared_distance
from ..runtime import Array, aligned_array, block_range, count_blocks, driver, kernel
from ..vector import (
    VECTOR_BYTES,
    append_lanes,
    cast,
    empty,
    lane_numbers,
    lanes,
    load_first,
    sqrt,
    store_first,
)

_LANES = VECTOR_BYTES // 4
_PANELS_PER_BLOCK = 8
# Covers the rounding of the squares that are held as float32.
_SLACK = 1 + 2.0**-18
_LOOKAHEAD = 2
# From this many features and centres, coding the rows as bytes repays its cost.
_MIN_FEATURES = 64
_MIN_CENTERS = 16


@driver
def suits_filter(k: int, d: int) -> bool:
    return _MIN_FEATURES <= d <= MAX_FEATURES and k >= _MIN_CENTERS


@kernel
def _pack(block: int, codes: ByteCodes, panels: Array, terms: Array) -> None:
    """Reads `codes`. Writes one of `panels` (p, words, lanes) and of `terms` (p, 4, lanes)."""
    rows = row_numbers(terms, block * lanes(terms), len(codes.words))
    pack_codes(codes, rows, panels[block], terms[block])


@kernel
def _measure(
    block: int,
    X: Array,
    codes: ByteCodes,
    packed: tuple[Array, Array],
    scale: float,
    candidates: Array,
    closest: Array,
    out: Array,
) -> None:
    """Reads `X` (n, d), `candidates` (c,) and `closest` (n,). Writes columns of `out` (c, n)."""
    panels, terms = packed
    n = len(X)
    width = lanes(terms)
    first, stop = block_range(block, _PANELS_PER_BLOCK, len(panels))
    places = empty((_PANELS_PER_BLOCK * width * len(candidates) + width,), np.int64)
    count = 0
    for p in range(first, stop):
        top = p * width
        known = load_first(terms, closest, top, n - top)
        limits = cast(sqrt(cast(known, np.float64)) * (scale * _SLACK), terms)
        real = lane_numbers(terms) < n - top
        for start in range(0, len(candidates), TILE_ROWS):
            c = start
            for products in byte_tile(codes, candidates, start, len(candidates), panels[p]):
                if c < len(candidates):
                    squares = rounded_squares(products, terms[p], codes, candidates[c])
                    least = least_distances(squares, summed_errors(terms[p], codes, candidates[c]))
                    count = append_lanes(places, count, c * n + top, (least <= limits) & real)
                    store_first(out, c * n + top, known, n - top)
                c += 1
    for at in range(count):
        prefetch_row(X, places[min(at + _LOOKAHEAD, count - 1)] % n)
        c, i = divmod(places[at], n)
        out[c, i] = squared_distance(X, i, X, candidates[c])


class CandidateFilter:
    def __init__(self, X: Array, largest: float) -> None:
        self._X = X
        frame = central_frame(rows_for_origin(X), largest)
        self._scale = frame.scale
        self._codes = encode_bytes(placed(X), frame)
        count = count_blocks(len(X), _LANES)
        panels = aligned_array((count, self._codes.words.shape[1], _LANES), np.uint32)
        self._packed = panels, aligned_array((count, 4, _LANES), np.float32)
        _pack(count, X.size, self._codes, *self._packed)

    def measure(self, candidates: Array, closest: Array, out: Array) -> None:
        """The squared distances from these rows to all; or `closest`, where that is surely less."""
        blocks = count_blocks(len(self._packed[0]), _PANELS_PER_BLOCK)
        cost = 2 * out.size * pair_nanoseconds(self._codes)
        arguments = self._X, self._codes, self._packed, self._scale
        _measure(blocks, cost, *arguments, candidates.astype(np.intp), closest, out)
