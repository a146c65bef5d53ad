"""The swaps of k-medoids. Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021.

With each row's two nearest medoids known, one pass over the rows prices the swap of a candidate
with every medoid at once. Here a batch of candidates is priced in parallel, one a lane. The
promising ones are then priced again, one by one, and taken if they still gain.

Medoids and candidates are *targets*. With a `metric`, `data` holds the embedded rows, and a target
is one of them. With None, `data` is a table with a row of distances for each target.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.metrics import TileMetric
from ...blocks.distance.tiles import TILE_ROWS, distance_tile, four_rows, pack, row_numbers
from ...blocks.product import Tile
from ...runtime import Array, block_range, count_blocks, inline, jit, kernel
from ...vector import (
    VECTOR_BYTES,
    Vector,
    cast,
    element,
    empty,
    flat_view,
    fma,
    gather,
    lane_numbers,
    lanes,
    load_as,
    maximum,
    minimum,
    scatter,
    splat,
    store,
    store_lanes,
    where,
)

# A swap must gain this share of all the changes that it causes, which is more than their rounding.
_MIN_GAIN = 1e-11
_ROWS_PER_BLOCK = 2048
_WIDEST = VECTOR_BYTES // 4


class Ranking(NamedTuple):
    """Each row's two nearest medoids. With one medoid, the second is infinitely far."""

    labels: Array  # (n, 2) int32
    distances: Array  # (n, 2) float64


class Problem(NamedTuple):
    metric: TileMetric | None
    data: Array
    weights: Array  # (n,)
    medoids: Array  # (k,) intp


@inline
def _hold(metric: TileMetric | None, data: Array, held: Vector, panel: Array) -> None:
    if metric is not None:
        pack(data, held, panel, 0, None, 1.0)


@inline
def _tile(
    metric: TileMetric | None, data: Array, panel: Array, held: Vector, four: Tile, targets: bool
) -> Tile:
    """Distances from those `held` in the lanes, `targets` or rows, to four of the other kind."""
    step = data.shape[1]
    if metric is None:
        flat = flat_view(data)
        held, step = (held * step, 1) if targets else (held, step)
        a, b = gather(flat, held, four[0] * step), gather(flat, held, four[1] * step)
        return a, b, gather(flat, held, four[2] * step), gather(flat, held, four[3] * step)
    starts = four[0] * step, four[1] * step, four[2] * step, four[3] * step
    return distance_tile(metric, panel, 0, data, starts)


@jit(allocates=True)
def _new_panel(metric: TileMetric | None, data: Array) -> Array:
    return empty((0 if metric is None else data.shape[1] * lanes(data),), data)


@jit
def _rank(problem: Problem, rows: Array, first: int, stop: int, panel: Array, out: Ranking) -> None:
    metric, data, _, medoids = problem
    for at in range(first, stop, lanes(data)):
        held = gather(rows, row_numbers(panel, at, stop), 0)
        _hold(metric, data, held, panel)
        near = far = cast(splat(data, np.inf), np.float64)
        nearest = second = cast(lane_numbers(data), np.int32) * 0
        for start in range(0, len(medoids), TILE_ROWS):
            a, b, c, d = four_rows(start, len(medoids), 1)
            label = start
            for narrow in _tile(
                metric, data, panel, held, (medoids[a], medoids[b], medoids[c], medoids[d]), False
            ):
                distance = cast(narrow, np.float64) + (0.0 if label < len(medoids) else np.inf)
                second = where(distance < near, nearest, where(distance < far, label, second))
                nearest = where(distance < near, label, nearest)
                near, far = minimum(near, distance), minimum(far, maximum(near, distance))
                label += 1
        scatter(out.labels, held, 0, nearest)
        scatter(out.labels, held, 1, second)
        scatter(out.distances, held, 0, near)
        scatter(out.distances, held, 1, far)


@kernel
def _rank_all(block: int, problem: Problem, rows: Array, out: Ranking) -> None:
    """Reads `problem` and `rows` (n,). Writes a block of rows' two nearest medoids to `out`."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(rows))
    _rank(problem, rows, first, stop, _new_panel(problem.metric, problem.data), out)


def pair_nanoseconds(problem: Problem) -> float:
    return 0.8 + (0 if problem.metric is None else 0.06 * problem.data.shape[1])


def rank_medoids(problem: Problem) -> Ranking:
    n = len(problem.weights)
    out = Ranking(np.empty((n, 2), np.int32), np.empty((n, 2)))
    cost = n * (len(problem.medoids) + 10) * pair_nanoseconds(problem)
    _rank_all(count_blocks(n, _ROWS_PER_BLOCK), cost, problem, np.arange(n), out)
    return out


@inline
def _changes(distance: Vector, ranking: Ranking, row: int) -> tuple[Vector, Vector]:
    """What a new medoid changes for a row, and what is added to that if the row's own one goes."""
    near = element(ranking.distances, 2 * row)
    far = element(ranking.distances, 2 * row + 1)
    return minimum(distance, near) - near, minimum(maximum(distance, near), far) - near


@kernel
def _price(block: int, problem: Problem, ranking: Ranking, candidates: Array, out: Array) -> None:
    """Find the least change in cost that each of a vector of candidates can bring.

    Reads `problem`, `ranking` and `candidates` (m,). Writes `out` (m,).
    """
    metric, data, weights, medoids = problem
    n = len(weights)
    width = lanes(data)
    panel = _new_panel(metric, data)
    first, stop = block_range(block, width, len(candidates))
    held = gather(candidates, row_numbers(panel, first, stop), 0)
    _hold(metric, data, held, panel)
    gains = cast(splat(data, 0), np.float64)
    losses = empty((len(medoids), width), np.float64)
    for label in range(len(medoids)):
        store(losses, label * width, gains)
    for start in range(0, n, TILE_ROWS):
        row = start
        for distance in _tile(metric, data, panel, held, four_rows(start, n, 1), True):
            if row < n:
                gain, loss = _changes(cast(distance, np.float64), ranking, row)
                weight = element(weights, row)
                at = element(ranking.labels, 2 * row) * width
                gains = fma(gain, weight, gains)
                store(losses, at, fma(loss, weight, load_as(gains, losses, at)))
            row += 1
    least = load_as(gains, losses, 0)
    for label in range(1, len(medoids)):
        least = minimum(least, load_as(gains, losses, label * width))
    store_lanes(out, first, gains + least, 0, stop - first)


def price_candidates(problem: Problem, ranking: Ranking, candidates: Array) -> Array:
    out = np.empty(len(candidates))
    width = VECTOR_BYTES // problem.data.itemsize
    cost = len(candidates) * len(problem.weights) * pair_nanoseconds(problem)
    _price(count_blocks(len(candidates), width), cost, problem, ranking, candidates, out)
    return out


@inline
def _measure_target(problem: Problem, target: int, panel: Array, out: Array) -> None:
    metric, data, weights, _ = problem
    for at in range(0, len(weights), lanes(data)):
        held = row_numbers(panel, at, len(weights))
        _hold(metric, data, held, panel)
        distances = _tile(metric, data, panel, held, (target, target, target, target), False)[0]
        store(out, at, cast(distances, out))


@inline
def _best_to_replace(weights: Array, ranking: Ranking, distances: Array, losses: Array) -> int:
    """The medoid whose swap for a target at these distances gains most; -1 if none gains."""
    gains = 0.0
    best = 0
    for label in range(len(losses)):
        losses[label] = 0.0
    for row in range(len(weights)):
        gain, loss = _changes(distances[row], ranking, row)
        gains += gain * weights[row]
        losses[np.uintp(ranking.labels[row, 0])] += loss * weights[row]
    for label in range(1, len(losses)):
        best = label if losses[label] < losses[best] else best
    return best if losses[best] < -gains * (1 - _MIN_GAIN) else -1


@inline
def _admit(ranking: Ranking, label: int, distances: Array, unsettled: Array) -> int:
    """Rank a medoid that replaces `label`, and list the rows that must rank all medoids anew."""
    count = 0
    for row in range(len(unsettled)):
        labels = ranking.labels[row]
        known = ranking.distances[row]
        distance = distances[row]
        if (labels[0] == label) | (labels[1] == label):
            unsettled[count] = row
            count = count + 1
        elif distance < known[0]:
            labels[0], labels[1], known[0], known[1] = label, labels[0], distance, known[0]
        elif distance < known[1]:
            labels[1] = label
            known[1] = distance
    return count


@jit(entry=True, allocates=True)
def try_swaps(problem: Problem, ranking: Ranking, candidates: Array) -> int:
    """Swap in the candidates that gain, in order, and return how many did.

    Reads `candidates` (m,). Updates `ranking` and the medoids of `problem`.
    """
    n = len(problem.weights)
    k = len(problem.medoids)
    swaps = 0
    panel = _new_panel(problem.metric, problem.data)
    distances = empty((n + _WIDEST,), np.float64)
    losses = empty((k,), np.float64)
    unsettled = empty((n,), np.int64)
    for at in range(len(candidates)):
        _measure_target(problem, candidates[at], panel, distances)
        label = _best_to_replace(problem.weights, ranking, distances, losses)
        if label >= 0:
            problem.medoids[label] = candidates[at]
            swaps = swaps + 1
            _rank(
                problem, unsettled, 0, _admit(ranking, label, distances, unsettled), panel, ranking
            )
    return swaps
