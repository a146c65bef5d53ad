"""From the log-probability of each row and component to responsibilities, a chunk at a time."""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import row_numbers
from ...blocks.linear.moments import CHUNK
from ...runtime import Array, inline, jit
from ...vector import (
    Vector,
    bits,
    exp,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    log,
    maximum,
    scatter,
    splat,
    store,
    store_lanes,
    where,
)

# In a fit, a responsibility below 4e-18 of the row's greatest is zero: it is under their sum's
# rounding.
_NEGLIGIBLE = -40.0


class Outputs(NamedTuple):
    """The scores are always filled, and the others if they have rows."""

    scores: Array  # (n,) float64 log-likelihoods
    labels: Array  # (n,) intp
    probabilities: Array  # (n, k) float64


@inline
def _normalize(joint: Array, r: int, least: float) -> tuple[Vector, Vector, Vector]:
    """Exponentiate the rows from `r` in place. Returns their sums, log-likelihoods and labels."""
    top = splat(joint, -np.inf)
    labels = lane_numbers(top) * 0
    total = splat(joint, 0)
    for c in range(len(joint)):
        x = load(joint, c * CHUNK + r)
        labels = where(x > top, c, labels)
        top = maximum(top, x)
    for c in range(len(joint)):
        x = load(joint, c * CHUNK + r) - top
        if bits(x < least) == 2 ** lanes(x) - 1:
            x = splat(x, 0)
        else:
            x = where(x < least, 0, exp(maximum(least, x)))
        store(joint, c * CHUNK + r, x)
        total += x
    return total, top + log(total), labels


@jit
def weigh(joint: Array, weights: Array, first: int, count: int) -> float:
    """Turn `joint`, ``(k, CHUNK)``, into weighted responsibilities. Returns the log-likelihood."""
    likelihood = splat(joint, 0)
    for r in range(0, count, lanes(joint)):
        total, scores, _ = _normalize(joint, r, _NEGLIGIBLE)
        weight = where(lane_numbers(total) < count - r, splat(total, 1), 0)
        if len(weights):
            weight = load_doubles(weights, first + r, count - r)
        likelihood = where(weight > 0, fma(scores, weight, likelihood), likelihood)
        weight /= total
        for c in range(len(joint)):
            store(joint, c * CHUNK + r, load(joint, c * CHUNK + r) * weight)
    return lane_sum(likelihood)


@jit
def write_outputs(joint: Array, first: int, count: int, out: Outputs) -> None:
    for r in range(0, count, lanes(joint)):
        least = -np.inf if len(out.probabilities) else _NEGLIGIBLE
        total, scores, labels = _normalize(joint, r, least)
        store_lanes(out.scores, first + r, scores, 0, count - r)
        if len(out.labels):
            store_lanes(out.labels, first + r, labels, 0, count - r)
        rows = row_numbers(joint, first + r, first + count)
        for c in range(len(joint) if len(out.probabilities) else 0):
            scatter(out.probabilities, rows, c, load(joint, c * CHUNK + r) / total)
