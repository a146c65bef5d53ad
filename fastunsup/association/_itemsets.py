"""Frequent itemsets as users see them."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.tables import SHOWN_ROWS, format_table, plain, to_frame
from ._baskets import read_items
from ._mined import MiningResult


class Itemset(NamedTuple):
    items: tuple[Any, ...]
    support: float
    n_baskets: int


def braces(items: tuple[Any, ...]) -> str:
    return "{" + ", ".join(map(plain, items)) + "}"


def as_text(sets: Array, separator: str | None) -> Array:
    """Tuples of items, each joined by the `separator` if there is one."""
    if separator is None:
        return sets
    if not isinstance(separator, str):
        raise TypeError(f"separator must be text or None, got {separator!r}.")
    return np.fromiter((separator.join(map(str, items)) for items in sets), object, len(sets))


def selection(key: Any) -> Any:
    """A slice, a mask or positions, in a form that picks rows of an array."""
    if isinstance(key, slice):
        return key
    chosen = np.asarray(key)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise TypeError(
            f"Expected a position, a slice, a mask or a list of positions, got {key!r}. "
            "For columns, use to_frame()."
        )
    return chosen if chosen.size else slice(0)


class Itemsets:
    """The itemsets that `Apriori` found, shorter ones first, in an order fixed by the data alone.

    Iterating gives named tuples of ``items``, ``support`` and ``n_baskets``. Items are in sorted
    order, where they can be sorted. ``("a", "b") in itemsets`` takes items in any order. They
    are indexed and sliced as `Rules` are.

    See Also
    --------
    Apriori : Finds them.
    Rules : What follows from them.

    Examples
    --------
    >>> from fastunsup import Apriori
    >>> Apriori(2).fit([["a", "b"], ["a", "b"], ["a"], ["c"]]).itemsets_.closed()
    2 itemsets, the most frequent first
    support  baskets  items
       0.75        3  {a}
        0.5        2  {a, b}
    """

    _uses = ("Apriori",)

    def __init__(self, mined: MiningResult, nodes: Array | None = None) -> None:
        self._mined = mined
        self._chosen = nodes

    @property
    def _nodes(self) -> Array:
        return np.arange(1, len(self) + 1) if self._chosen is None else self._chosen

    def __len__(self) -> int:
        return len(self._mined.lattice.counts) - 1 if self._chosen is None else len(self._chosen)

    def _columns(self, nodes: Array) -> dict[str, Array]:
        counts = self._mined.lattice.counts[nodes].astype(np.int64)
        return {
            "support": counts / self._mined.n_baskets,
            "itemsets": self._mined.tuples(nodes),
            "count": counts,
        }

    def __iter__(self) -> Iterator[Itemset]:
        support, items, counts = (column.tolist() for column in self._columns(self._nodes).values())
        return map(Itemset, items, support, counts)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Integral):
            return next(iter(self[[int(key)]]))
        return Itemsets(self._mined, self._nodes[selection(key)])

    def __contains__(self, items: Any) -> bool:
        if isinstance(items, Itemset):
            return items in list(self._holding(items.items))
        return len(self._holding(items)) > 0

    def _holding(self, items: Any) -> "Itemsets":
        """The one with exactly these items, or none."""
        node = self._mined.node_of(read_items(items, "An itemset", self._mined.numbers))
        found = node > 0 and (self._chosen is None or node in self._chosen)
        return Itemsets(self._mined, np.array([node] if found else [], np.intp))

    def closed(self) -> "Itemsets":
        """Those with no superset in as many baskets. Supersets past `max_length` do not count.

        Returns
        -------
        itemsets : Itemsets
        """
        nodes = self._nodes
        mined = self._mined
        return Itemsets(mined, nodes[mined.superset_counts[nodes] < mined.lattice.counts[nodes]])

    def maximal(self) -> "Itemsets":
        """Those with no frequent superset. Supersets past `max_length` do not count.

        Returns
        -------
        itemsets : Itemsets
        """
        return Itemsets(self._mined, self._nodes[self._mined.superset_counts[self._nodes] == 0])

    def to_frame(self, backend: str = "pandas", *, separator: str | None = None) -> Any:
        """Return a "pandas" or "polars" frame with the columns support, itemsets and count.

        `separator` is as for `Rules.to_frame`.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        columns = self._columns(self._nodes)
        return to_frame(columns | {"itemsets": as_text(columns["itemsets"], separator)}, backend)

    def __repr__(self) -> str:
        top = np.argsort(-self._mined.lattice.counts[self._nodes], kind="stable")[:SHOWN_ROWS]
        shown = Itemsets(self._mined, self._nodes[top])
        rows = [(f"{s.support:.3g}", f"{s.n_baskets:,}", braces(s.items)) for s in shown]
        title = f"{len(self):,} itemsets" + ", the most frequent first" * bool(rows)
        return format_table(title, ("support", "baskets", "items"), rows)
