"""Sources of distances, which feed batches of queries to a search kernel."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..blocks.distance.metrics import SQEUCLIDEAN
from ..blocks.distance.sparse import Csr
from ..runtime import Array, cached_attribute, count_blocks, jit, read_only, stands_in_for
from .search import HAS_NORM, NOT_INDEXED, Batch, ZeroNorms
from .tree import Tree, empty_tree, locality_order
from .units import from_search_units, search_radii, search_radius, to_search_units

NOT_PRECOMPUTED = Csr(
    read_only(np.empty(0)), read_only(np.empty(0, np.uint32)), read_only(np.empty(0, np.int64))
)
_NO_ZERO_NORMS = ZeroNorms(np.empty(0, np.uint8), np.empty(0, np.int32))
# Precomputed distances are fetched this many at a time, to stay in the last-level cache.
_STRIP_VALUES = 2**20
# Blocks are a multiple of this many queries, which is whole packets on any CPU.
_WHOLE_PACKETS = 32


def query_nanoseconds(n: int, d: int) -> float:
    """A rough cost: a search meets more leaves with each feature, until it meets them all."""
    return 200 + min(n, 32 * 2 ** min(d, 30)) * (0.3 + 0.03 * d)


class Source:
    """Distances from some query points to the rows of `tree`.

    Search kernels number the tree's rows by position, and measure in the units of `units.py`.
    The Python functions that run them convert, with the methods here.
    """

    tree: Tree
    n_queries: int
    kind = SQEUCLIDEAN  # of the metric; this one needs no conversion
    zero_norms = _NO_ZERO_NORMS

    def search_radius(self, radius: Any) -> Any:
        """For a number or an array: the largest search value whose distance is at most that."""
        if isinstance(radius, np.ndarray):
            return search_radii(self.kind, radius)
        return search_radius(self.kind, float(radius))

    def to_distances(self, values: Array) -> Array:
        return from_search_units(self.kind, values)

    def to_search_units(self, distances: Array) -> Array:
        return to_search_units(self.kind, distances)

    def by_row(self, values: Array) -> Array:
        """From values by position to values by original row."""
        result = np.empty_like(values)
        result[self.tree.order] = values
        return result

    @cached_attribute
    def query_order(self) -> Array:
        """All queries, in the order that is quickest to search."""
        return np.arange(self.n_queries, dtype=np.int32)

    def renumbered(self) -> "Source":
        """For the tree's own rows: the same queries, numbered by original row."""
        return self

    def _batches(self, queries: Array) -> Iterator[tuple[Batch, float]]:
        """Each batch, and a rough cost of one of its queries in nanoseconds."""
        raise NotImplementedError

    def run(self, kernel: Any, queries: Array | None, *args: Any) -> None:
        """Call ``kernel(block, batch, *args)`` until it has seen `queries`, or all if None."""
        queries = self.query_order if queries is None else queries.astype(np.int32, copy=False)
        for batch, cost in self._batches(queries):
            count = len(batch.queries)
            kernel(count_blocks(count, batch.block_size), count * cost, batch, *args)


class TreeSource(Source):
    """The queries are `points`, or else the tree's own rows, numbered by position."""

    def __init__(self, tree: Tree, points: Array | None = None, kind: int = SQEUCLIDEAN) -> None:
        self.kind = kind
        self.tree = tree
        self._points = tree.rows if points is None else points
        self.n_queries = len(self._points)

    @cached_attribute
    def query_order(self) -> Array:
        if self._points is self.tree.rows:
            return np.arange(self.n_queries, dtype=np.int32)
        return locality_order(self.tree, self._points)

    def renumbered(self) -> Source:
        source = TreeSource(self.tree, read_only(self.by_row(self._points)), self.kind)
        if len(own := self.zero_norms.of_query):
            source.zero_norms = self.zero_norms._replace(of_query=self.by_row(own))
        return source

    def mark_zero_norms(self, of_row: Array, of_query: Array | None) -> None:
        """From masks of the tree's rows, by position, and of the queries unless they are those."""
        own = np.arange(len(of_row)) if of_query is None else NOT_INDEXED
        places = np.where(of_row if of_query is None else of_query, own, HAS_NORM)
        self.zero_norms = ZeroNorms(of_row.view(np.uint8), places.astype(np.int32))

    def _batches(self, queries: Array) -> Iterator[tuple[Batch, float]]:
        cost = query_nanoseconds(*self.tree.rows.shape)
        size = max(min(int(3e5 / cost), len(queries) // 16) // _WHOLE_PACKETS, 1) * _WHOLE_PACKETS
        yield Batch(self.tree, self._points, queries, NOT_PRECOMPUTED, size, self.zero_norms), cost


class PrecomputedSource(Source):
    """`rows` maps query numbers to their distances: a dense array, or CSR with the known ones."""

    def __init__(self, rows: Callable[[Array], Any], shape: tuple[int, int], per_row: int) -> None:
        self.tree = empty_tree(shape[1])
        self.n_queries = shape[0]
        self._rows = rows
        self._per_row = per_row

    def _batches(self, queries: Array) -> Iterator[tuple[Batch, float]]:
        step = max(_STRIP_VALUES // max(self._per_row, 1), 2 * _WHOLE_PACKETS)
        for first in range(0, len(queries), step):
            some = queries[first : first + step]
            rows = self._rows(some)
            if isinstance(rows, np.ndarray):
                starts = read_only(np.arange(len(some) + 1, dtype=np.int64) * rows.shape[1])
                precomputed = Csr(
                    read_only(np.asarray(rows, np.float64).ravel()),
                    NOT_PRECOMPUTED.indices,
                    starts,
                )
            else:
                precomputed = Csr.of(rows.astype(np.float64, copy=False))
            yield (
                Batch(self.tree, self.tree.rows, some, precomputed, _WHOLE_PACKETS, _NO_ZERO_NORMS),
                50 + 0.3 * self._per_row,
            )


class OwnRows(NamedTuple):
    """In compiled code, a source whose queries are the tree's rows, none of which has zero norm."""

    tree: Tree
    zero_norms: ZeroNorms


@jit(allocates=True)
def own_rows(tree: Tree) -> OwnRows:
    return OwnRows(tree, ZeroNorms(np.empty(0, np.uint8), np.empty(0, np.int32)))


def run_search(source: Any, kernel: Any, queries: Array, *args: Any) -> None:
    """`Source.run`, for a driver."""
    source.run(kernel, queries, *args)


@stands_in_for(run_search)
@jit(allocates=True, inline=True)
def _search_own_rows(source: OwnRows, kernel: Any, queries: Array, *args: Any) -> None:
    """It is inlined, so that no address of the kernel is left in the code to defeat the cache."""
    tree, zero_norms = source
    if len(queries):
        batch = Batch(tree, tree.rows, queries, NOT_PRECOMPUTED, len(queries), zero_norms)
        kernel(1, 0.0, batch, *args)
