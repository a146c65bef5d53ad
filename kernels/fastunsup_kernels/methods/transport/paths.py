"""Bringing clusters within their sizes at least cost, by successive shortest paths.

Ahuja, Magnanti and Orlin, "Network flows", 1993, section 9.7.

The graph's nodes are the clusters, and one more that holds the *spare* places. Each cluster has a
quota within its bounds, and an excess of rows over that. An edge between clusters is an exchange;
one to or from the spare node changes a quota. Prices keep every edge's cost at zero or more, which
proves the assignment optimal once no excess is left. Any prices will do for a start, and good ones
leave few rows to move.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import TILE_ROWS
from ...runtime import Array, count_blocks, inline, jit, kernel, require_memory
from ...vector import empty, lanes, load, maximum, splat, store, where
from .exchanges import Exchanges, Offer, exchange, first_least

# About the arithmetic of 30 ms, after which Python gets to see Ctrl-C.
_WORK_PER_CALL = 10**8
_WORK_PER_STEP = 100
_ROWS_PER_BLOCK = 16


class Quotas(NamedTuple):
    least: Array  # (k,) int64
    most: Array  # (k,)
    quotas: Array  # (k,)
    excess: Array  # (width + 1,), laid out as the prices are


class _Paths(NamedTuple):
    """Each has an entry for each node."""

    lengths: Array
    closed: Array  # infinite for the nodes whose length is final, and else zero
    parents: Array  # as floats, to share vectors with the lengths
    order: Array  # the closed nodes


@jit(entry=True)
def set_quotas(labels: Array, prices: Array, state: Quotas) -> int:
    """Choose the quotas that the prices call for. Returns the number of paths that are needed.

    Reads `labels` (n,) and `prices`. Writes `quotas` and `excess`.
    """
    least, most, quotas, excess = state
    for node in range(len(excess)):
        excess[node] = 0
    for label in labels:
        excess[np.uintp(label)] += 1
    spare = -len(labels)
    needed = 0
    for c in range(len(quotas)):
        low = most[c] if prices[c] > prices[-1] else least[c]
        high = least[c] if prices[c] < prices[-1] else most[c]
        quotas[c] = min(max(excess[c], low), high)
        excess[c] -= quotas[c]
        spare += quotas[c]
        needed += max(excess[c], 0)
    excess[-1] = spare
    return needed + max(spare, 0)


@inline
def _relax(paths: _Paths, prices: Array, node: int, other: int) -> None:
    length = paths.lengths[node] + max(prices[other] - prices[node], 0.0)
    if length < paths.lengths[other]:
        paths.lengths[other] = length
        paths.parents[other] = node


@inline
def _relax_exchanges(paths: _Paths, tables: Array, prices: Array, node: int) -> None:
    nodes, k, width = tables.shape
    at = ((nodes - 1) * k + node) * width
    length = paths.lengths[node]
    price = prices[node]
    for c in range(0, width, lanes(tables)):
        costs = load(tables, at + c) + (load(prices, c) - price)
        found = maximum(costs, splat(costs, 0)) + length
        known = load(paths.lengths, c)
        store(paths.lengths, c, where(found < known, found, known))
        store(paths.parents, c, where(found < known, splat(found, node), load(paths.parents, c)))


@inline
def _find_path(paths: _Paths, tables: Array, prices: Array, state: Quotas, source: int) -> int:
    """Dijkstra's search, as far as a node that lacks rows. Returns how many nodes it closed."""
    lengths, closed, _, order = paths
    spare = len(prices) - 1
    for node in range(len(prices)):
        lengths[node] = np.inf
        closed[node] = 0
    lengths[source] = 0
    node = source
    for count in range(len(state.quotas) + 1):
        closed[node] = np.inf
        order[count] = node
        if state.excess[node] < 0:
            return count + 1
        if node == spare:
            for c in range(len(state.quotas)):
                if state.quotas[c] > state.least[c]:
                    _relax(paths, prices, spare, c)
        else:
            _relax_exchanges(paths, tables, prices, node)
            if state.quotas[node] < state.most[node]:
                _relax(paths, prices, node, spare)
        node = first_least(lengths, 0, closed, spare)
        if lengths[spare] + closed[spare] <= lengths[node] + closed[node]:
            node = spare
        if lengths[node] + closed[node] == np.inf:
            break
    raise ValueError("No assignment has these sizes.")


@inline
def _reprice(paths: _Paths, prices: Array, count: int, k: int) -> None:
    """Make the path free, and no edge's cost negative.

    Only differences of prices matter. The median node keeps its price, so that the huge one of a
    far outlier's cluster does not swallow the others' digits.
    """
    whole = paths.lengths[paths.order[count - 1]]
    median = paths.lengths[paths.order[min(k // 2, count - 1)]]
    for node in range(len(prices)):
        prices[node] += median - min(paths.lengths[node], whole)


@jit(entry=True, allocates=True)
def send_rows(exchanges: Exchanges, offer: Offer, state: Quotas) -> bool:
    """Send rows along shortest paths for a while, and say whether no excess is left.

    Updates `exchanges`, the prices of `offer`, and `state`.
    """
    prices = offer.prices
    spare = len(prices) - 1
    paths = _Paths(
        empty((spare + 1,), np.float64),
        empty((spare + 1,), np.float64),
        empty((spare + 1,), np.float64),
        empty((spare + 1,), np.int64),
    )
    members = empty((min(exchanges.chunk, len(exchanges.X)),), np.int64)
    squares = empty((TILE_ROWS, spare), np.float64)
    work = 0
    for source in range(spare + 1):
        while state.excess[source] > 0:
            if work > _WORK_PER_CALL:
                return False
            count = _find_path(paths, exchanges.tables, prices, state, source)
            _reprice(paths, prices, count, len(state.quotas))
            work += count * (_WORK_PER_STEP + 2 * spare)
            node = paths.order[count - 1]
            state.excess[source] -= 1
            state.excess[node] += 1
            # From the far end, so that each cluster gives up its row before it gains another.
            while node != source:
                parent = int(paths.parents[node])
                if node == spare:
                    state.quotas[parent] += 1
                elif parent == spare:
                    state.quotas[node] -= 1
                else:
                    rows = exchange(exchanges, offer.panels, parent, node, members, squares)
                    work += rows * (_WORK_PER_STEP + offer.panels.size)
                node = parent
    return True


@jit(entry=True)
def read_prices(offer: Offer, state: Quotas, prices: Array) -> None:
    """Write `prices` (k + 1,), each on the side of the spare price that its quota calls for.

    Rounding could leave one just across, and so move its next quota to a bound.
    """
    spare = prices[-1] = offer.prices[-1]
    for c in range(len(state.quotas)):
        price = max(offer.prices[c], spare) if state.quotas[c] > state.least[c] else offer.prices[c]
        prices[c] = min(price, spare) if state.quotas[c] < state.most[c] else price


@kernel
def _shorten(block: int, lengths: Array, via: int) -> None:
    """A step of Floyd's algorithm. Reads row `via` of `lengths` (m, m), and updates a block."""
    for a in range(block * _ROWS_PER_BLOCK, min((block + 1) * _ROWS_PER_BLOCK, len(lengths))):
        first = lengths[a, via]
        for b in range(np.uintp(0 if a == via else len(lengths))):
            lengths[a, b] = min(lengths[a, b], first + lengths[via, b])


def central_prices(exchanges: Exchanges, prices: Array, state: Quotas, reach: float) -> Array:
    """Prices (k,) under which each row prefers its own cluster outright, if any prices can do so.

    Those of the paths leave some rows exactly on a border. Each node's distances to and from the
    others give valid prices too, and their mean ties only where they all do. They are all zero if
    every row is at its nearest centre. No price moves by more than `reach`, which is finite.
    """
    least, most, quotas, _ = state
    k = len(quotas)
    root = exchanges.tables[-1, :, :k]
    if root.min() >= 0 and np.count_nonzero(root == 0) <= np.count_nonzero(quotas):
        return np.zeros(k)
    require_memory(16 * k * k, "The paths among {} clusters", k)
    lengths = np.zeros((k + 1, k + 1))
    lengths[:k, :k] = root
    lengths[:k, k] = np.where(quotas < most, 0, np.inf)
    lengths[k, :k] = np.where(quotas > least, 0, np.inf)
    np.fill_diagonal(lengths, 0)
    lengths += prices - prices[:, None]
    lengths.clip(0, reach, out=lengths)
    for via in range(k + 1):
        _shorten(count_blocks(k + 1, _ROWS_PER_BLOCK), 0.5 * lengths.size, lengths, via)
    between = lengths[:k, :k]
    return prices[:k] + (between - between.T).mean(axis=1) / 2
