"""Association rules as users see them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.tables import SHOWN_ROWS, format_table, to_frame
from ._baskets import read_items
from ._itemsets import braces
from ._mined import MiningResult


class Rule(NamedTuple):
    antecedents: tuple[Any, ...]
    consequents: tuple[Any, ...]
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float


def measures(both: Any, left: Any, right: Any, n: int) -> tuple[Any, ...]:
    """A `Rule`'s numbers from counts of baskets: integers, or int64 arrays. Each divides once."""
    misses = (left - both) * n
    expected_misses = left * (n - right)
    if isinstance(misses, int):
        conviction: Any = expected_misses / misses if misses else math.inf
    else:
        conviction = np.divide(
            expected_misses, misses, out=np.full(len(misses), np.inf), where=misses > 0
        )
    return (
        both / n,
        both / left,
        both * n / (left * right),
        (both * n - left * right) / (n * n),
        conviction,
    )


class Rules:
    """The rules that `Apriori.rules` found, in the order of their itemsets.

    Iterating gives named tuples with the columns of `to_frame`. For a rule ``A -> C``:

    - ``support`` is the share of baskets with both, and ``confidence`` that share among those
      with A;
    - ``lift`` is the confidence over the support of C, so 1 means no association;
    - ``leverage`` is the support less what independence would give;
    - ``conviction`` is how many times more often the rule would fail under independence, and
      infinite if it never fails.

    ``(A, C) in rules`` looks for a rule by its two collections of items.

    See Also
    --------
    Apriori.rules : Finds them.
    Itemsets : What they are made from.

    Examples
    --------
    >>> from fastunsup import Apriori
    >>> Apriori(2).fit([["a", "b"], ["a", "b"], ["a"], ["c"]]).rules(0.6)
    2 rules, the most confident first
    support  confidence  lift  rule
        0.5       1.000  1.33  {b} -> {a}
        0.5       0.667  1.33  {a} -> {b}
    """

    _uses = ("Apriori",)

    def __init__(self, mined: MiningResult, table: Array) -> None:
        self._mined = mined
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def _measures(self) -> tuple[Array, ...]:
        left, right = self._mined.lattice.counts[self._table[:, :2].T].astype(np.int64)
        return measures(self._table[:, 2].astype(np.int64), left, right, self._mined.n_baskets)

    def _columns(self) -> tuple[Array, ...]:
        return *self._mined.tuples(self._table[:, :2].T), *self._measures()

    def __iter__(self) -> Iterator[Rule]:
        return map(Rule._make, zip(*(column.tolist() for column in self._columns()), strict=True))

    def __contains__(self, rule: Any) -> bool:
        if not (isinstance(rule, Rule) or (isinstance(rule, tuple | list) and len(rule) == 2)):
            raise TypeError(f"Look for a rule as a pair (antecedents, consequents), not {rule!r}.")
        mined = self._mined
        sides = [mined.node_of(read_items(side, "Each side", mined.numbers)) for side in rule[:2]]
        found = Rules(mined, self._table[(self._table[:, :2] == sides).all(axis=1)])
        return rule in list(found) if isinstance(rule, Rule) else len(found) > 0

    def top(self, n: int = 10) -> "Rules":
        """Return the `n` rules with the highest lift; of equals, the more confident first.

        Returns
        -------
        rules : Rules
        """
        if n < 0:
            raise ValueError(f"n must be zero or more, got {n}.")
        _, confidence, lift, *_ = self._measures()
        return Rules(self._mined, self._table[np.lexsort((-confidence, -lift))[:n]])

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a "pandas" or "polars" frame with mlxtend's column names and items as tuples.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        return to_frame(dict(zip(Rule._fields, self._columns(), strict=True)), backend)

    def __repr__(self) -> str:
        support, confidence, lift, *_ = self._measures()
        shown = Rules(
            self._mined, self._table[np.lexsort((-support, -lift, -confidence))[:SHOWN_ROWS]]
        )
        rows = [
            (
                f"{r.support:.3g}",
                f"{r.confidence:.3f}",
                f"{r.lift:.2f}",
                f"{braces(r.antecedents)} -> {braces(r.consequents)}",
            )
            for r in shown
        ]
        title = f"{len(self):,} rules" + ", the most confident first" * bool(rows)
        return format_table(title, ("support", "confidence", "lift", "rule"), rows)
