"""Recommendations: the rules that fit a basket and the best sellers, in one ranking."""

import operator
from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.methods.association.recommend import (
    Extensions,
    Ranking,
    list_extensions,
    recommend,
    recommend_each,
)
from fastunsup_kernels.runtime import Array, cached_attribute, require_memory

from .._data.tables import SHOWN_ROWS, format_table, plain, to_frame
from ._baskets import Baskets, read_items
from ._counting import check_same_kind
from ._itemsets import as_text, braces
from ._mined import MiningResult
from ._rules import Rule, measures

# Of the many rules that fit a basket, the most confident is partly a lucky one, and the more so the
# fewer baskets it has. So it is ranked as if these had not held it: two baskets, or in data too
# small to have many rules, a share. With none, rules mined at a count of 2 lose to popularity.
_LUCKY_BASKETS = 2.0
_LUCKY_SHARE = 0.01


class Recommendation(NamedTuple):
    item: Any
    rule: Rule


class RareItems(NamedTuple):
    """Best sellers that are not frequent, the commonest first."""

    items: Array
    counts: Array


class Recommender:
    """Items are numbered as in the lattice, and the rare ones after those.

    `rare` is None for a model whose file holds no best sellers. It has only its rules.
    """

    def __init__(self, mined: MiningResult, rare: RareItems | None) -> None:
        self.mined = mined
        self._has_best_sellers = rare is not None
        self._rare = rare or RareItems(np.empty(0, object), np.empty(0, np.int32))

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("mined", "_has_best_sellers", "_rare")}

    @cached_attribute
    def items(self) -> Array:
        return np.append(self.mined.items[self.mined.places], self._rare.items)

    @cached_attribute
    def counts(self) -> Array:
        return np.append(
            self.mined.lattice.counts[1 : len(self.mined.items) + 1], self._rare.counts
        )

    @cached_attribute
    def _numbers(self) -> dict[Any, int]:
        return {item: number for number, item in enumerate(self.items)}

    @cached_attribute
    def _extensions(self) -> Extensions:
        return list_extensions(self.mined.lattice, self.mined.levels, self._rare.counts)

    def ranking(self, min_confidence: float, min_lift: float, best_sellers: bool) -> Ranking:
        if not (best_sellers and self._has_best_sellers):
            return Ranking(min_confidence, min_lift, False, 0.0)
        luck = min(_LUCKY_BASKETS, _LUCKY_SHARE * self.mined.n_baskets)
        return Ranking(min_confidence, min_lift, True, luck)

    def listed(self, rows: Array) -> list[Recommendation]:
        """From the kernel's rows: item, count and antecedent's node."""
        mined = self.mined
        results = []
        for number, count, node in rows.tolist():
            item = self.items.item(number)
            sides = mined.lattice.counts.item(node), self.counts.item(number)
            rule = Rule(mined.tuple_of(node), (item,), *measures(count, *sides, mined.n_baskets))
            results.append(Recommendation(item, rule))
        return results

    def for_one(self, basket: Any, n: int, ranking: Ranking) -> list[Recommendation]:
        numbers = self._numbers
        items = read_items(basket, "basket", numbers, "pass them to recommend_many")
        known = np.array(sorted(map(numbers.__getitem__, items & numbers.keys())), np.int32)
        best = np.empty((min(n, len(numbers) + 1), 3), np.int32)
        used = recommend(self.mined.lattice, self._extensions, known, ranking, best)
        return self.listed(best[:used])

    def for_each(self, baskets: Baskets, n: int, ranking: Ranking) -> "Recommendations":
        check_same_kind(self.items, "The model has", baskets._items)
        m = len(self.items)
        wanted = min(n, m + 1)
        require_memory(25 * len(baskets) * wanted, "Recommending for {:,} baskets", len(baskets))
        numbers = np.fromiter(map(self._numbers.get, baskets._items, repeat(m)), np.int32)
        parts = np.ones(len(baskets._codes), bool), numbers[baskets._codes], baskets._offsets.copy()
        table = sparse.csr_array(parts, (len(baskets), m + 1))  # unknown items share a number
        table.sum_duplicates()
        items = table.indices.astype(np.int32, copy=False)
        starts = table.indptr.astype(np.intp, copy=False)
        rows, used = recommend_each(
            self.mined.lattice, self._extensions, items, starts, ranking, wanted
        )
        return Recommendations(self, rows, np.append(0, np.cumsum(used)))


class Recommendations:
    """What `Apriori.recommend_many` found, in the order of the baskets.

    Indexing and iterating give for each basket the list that `Apriori.recommend` would.

    See Also
    --------
    Apriori.recommend_many : Finds them.

    Examples
    --------
    >>> from fastunsup import Apriori
    >>> model = Apriori(2).fit([["a", "b"], ["a", "b"], ["a"], ["c"]])
    >>> model.recommend_many([["b"], ["c"]], 1)
    Recommendations for 2 baskets
    basket  confidence  lift  rule
         0       1.000  1.33  {b} -> a
         1       0.750  1.00  {} -> a
    """

    _uses = ("Apriori",)

    def __init__(self, recommender: Recommender, rows: Array, starts: Array) -> None:
        self._recommender = recommender
        self._rows = rows
        self._starts = starts

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, basket: int) -> list[Recommendation]:
        at = range(len(self))[operator.index(basket)]
        return self._recommender.listed(self._rows[self._starts[at] : self._starts[at + 1]])

    def __iter__(self) -> Iterator[list[Recommendation]]:
        for start, stop in pairwise(self._starts.tolist()):
            yield self._recommender.listed(self._rows[start:stop])

    def to_frame(self, backend: str = "pandas", *, separator: str | None = None) -> Any:
        """Return a "pandas" or "polars" frame with a row for each recommended item.

        Its columns are basket (a position), rank (from 1), item, and the rule's antecedents,
        support, confidence and lift. `separator` is as for `Rules.to_frame`.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        source = self._recommender
        mined = source.mined
        numbers, counts, nodes = self._rows.T.astype(np.int64)
        baskets = np.repeat(np.arange(len(self)), np.diff(self._starts))
        left = mined.lattice.counts[nodes].astype(np.int64)
        right = source.counts[numbers].astype(np.int64)
        support, confidence, lift, *_ = measures(counts, left, right, mined.n_baskets)
        items = source.items if separator is None else np.array([*map(str, source.items)], object)
        columns = {
            "basket": baskets,
            "rank": np.arange(len(baskets)) - self._starts[baskets] + 1,
            "item": items[numbers],
            "antecedents": as_text(mined.tuples(nodes), separator),
            "support": support,
            "confidence": confidence,
            "lift": lift,
        }
        return to_frame(columns, backend)

    def __repr__(self) -> str:
        shown = self._recommender.listed(self._rows[:SHOWN_ROWS])
        baskets = self._starts.searchsorted(np.arange(len(shown)), "right") - 1
        rows = [
            (
                str(basket),
                f"{rule.confidence:.3f}",
                f"{rule.lift:.2f}",
                f"{braces(rule.antecedents)} -> {plain(item)}",
            )
            for basket, (item, rule) in zip(baskets, shown, strict=True)
        ]
        title = f"Recommendations for {len(self):,} baskets"
        return format_table(title, ("basket", "confidence", "lift", "rule"), rows)
