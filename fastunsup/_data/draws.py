"""Random rows, wherever they are. A seed draws the same ones however they are cut into blocks."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.streams import ring_time
from fastunsup_kernels.runtime import Array

from .blocks import Blocks, Rows
from .points import Points

_Entrants = tuple[Array, Array]  # for each race, the times and the row numbers


def new_seed(random: Any) -> int:
    """From a `RandomState` or a `Generator`."""
    return int.from_bytes(random.bytes(8))


def uniforms(points: Points, seed: int) -> Array:
    """This block's part of one stream with a number from 0 to 1 for each row."""
    return np.random.Generator(np.random.PCG64(seed).advance(points.first)).random(len(points))


def _earliest(count: int, *entrants: _Entrants) -> _Entrants:
    times, rows = map(np.hstack, zip(*entrants, strict=True))
    if times.shape[1] <= count:
        return times, rows
    best = np.argpartition(times, count - 1, axis=1)[:, :count]
    return np.take_along_axis(times, best, 1), np.take_along_axis(rows, best, 1)


def _race(points: Points, seeds: list[int], count: int, factor: Any) -> _Entrants:
    chances = points.row_weights * (factor(points) if factor else 1)
    rows = np.flatnonzero(chances)
    logs = np.log(chances[rows])
    races = []
    for seed in seeds:
        times = ring_time.py_func(uniforms(points, seed)[rows], logs)
        races.append(_earliest(count, (times[None], points.first + rows[None])))
    times, winners = map(np.vstack, zip(*races, strict=True))
    return times, winners


def weighted_rows(
    points: Rows, seeds: list[int], count: int, factor: Callable[[Points], Array] | None = None
) -> Array:
    """For each seed, up to `count` distinct rows, drawn by their weights times any `factor`."""
    times, rows = points.total(_race, seeds, count, factor, merge=partial(_earliest, count))
    return np.take_along_axis(rows, times.argsort(axis=1), 1)


def random_rows(points: Rows, count: int, random: Any) -> Array:
    """Distinct rows drawn by weight. If too few have any weight, those are repeated."""
    if points.weighted:
        return np.resize(weighted_rows(points, [new_seed(random)], count)[0], count)
    return np.random.default_rng(new_seed(random)).choice(len(points), count, replace=False)


class _Shares:
    """Weights laid end to end from 0 to 1."""

    def __init__(self, weights: Array) -> None:
        self.ends = np.cumsum(weights)
        self.ends /= self.ends[-1]

    def owners(self, shares: Array) -> Array:
        """The weight in which each share falls. It is never one of zero."""
        return self.ends.searchsorted(np.minimum(shares, 1 - 2**-53), "right")


def batch_sampler(points: Points, random: Any) -> Callable[[int], Points]:
    """A function that draws so many rows, with replacement and in proportion to their weights."""
    if not points.weighted:
        return lambda size: points.unweighted(random.randint(len(points), size=size))
    rows = _Shares(points.weights)
    # One draw from each equal share of the weight: less noise, and rows in memory order.
    return lambda size: points.unweighted(
        rows.owners((np.arange(size) + random.random_sample(size)) / size)
    )


def _rows_at_shares(shares: Array, points: Points) -> list[Array]:
    return [points.first + _Shares(points.row_weights).owners(shares)]


def rows_with_replacement(blocks: Blocks, shape: tuple[int, int], seed: Any) -> Array:
    random = np.random.default_rng(seed)
    shares = np.sort(random.random(shape), axis=None)
    whole = _Shares(blocks.block_weights)
    owners = whole.owners(shares)
    starts = np.append(0, whole.ends)[owners]
    within = (shares - starts) / (whole.ends[owners] - starts)
    jobs: Any = {b: partial(_rows_at_shares, within[owners == b]) for b in np.unique(owners)}
    return random.permutation(np.concatenate(blocks.run(jobs, operator.add))).reshape(shape)
