"""Association rules as users see them."""

import math
from collections.abc import Iterator
from decimal import ROUND_DOWN, Context
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.methods.association.rules import Criteria, best_confidence
from fastunsup_kernels.runtime import Array

from .._data.tables import SHOWN_ROWS, format_table, to_frame
from ._baskets import read_items
from ._itemsets import as_text, braces, selection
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


def _further_measures(both: Array, left: Array, right: Array, n: int) -> dict[str, Array]:
    """mlxtend's other columns. As there, a ratio of zero to zero is zero."""
    gain = both * n - left * right
    return {
        "antecedent support": left / n,
        "consequent support": right / n,
        "representativity": np.ones(len(both)),
        "zhangs_metric": gain / np.maximum(both * (n - left), left * (right - both)).clip(1),
        "jaccard": both / (left + right - both),
        "certainty": gain / (left * (n - right)).clip(1),
        "kulczynski": (both / left + both / right) / 2,
    }


def _why_none(mined: MiningResult, criteria: Criteria) -> str:
    best = best_confidence(mined.lattice, mined.levels, criteria)
    if best is None and criteria.n_required:
        return "no frequent itemset gives a rule with those items"
    if best is None:
        return "no itemset of two items was found; lower min_support, or raise max_length"
    # Rounded down, so that it finds a rule when it is passed as the threshold.
    text = (
        f"the best confidence is {Context(3, ROUND_DOWN).create_decimal(repr(best)).normalize():f}"
    )
    if best < criteria.min_confidence:
        return f"{text}, under min_confidence={criteria.min_confidence}"
    return (
        f"{text}, but no rule meets both min_confidence={criteria.min_confidence} and "
        f"min_lift={criteria.min_lift}"
    )


class Rules:
    """The rules that `Apriori.rules` found, in the order of their itemsets.

    Iterating gives named tuples with the first columns of `to_frame`. For a rule ``A -> C``:

    - ``support`` is the share of baskets with both, and ``confidence`` that share among those
      with A;
    - ``lift`` is the confidence over the support of C, so 1 means no association;
    - ``leverage`` is the support less what independence would give;
    - ``conviction`` is how many times more often the rule would fail under independence, and
      infinite if it never fails.

    ``(A, C) in rules`` looks for a rule by its two collections of items. ``rules[0]`` is one rule,
    and a slice, a mask or a list of positions gives `Rules`. If none were found, printing them says
    what the best confidence was.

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

    def __init__(self, mined: MiningResult, table: Array, criteria: Criteria | None = None) -> None:
        """With `criteria`, the table is all that they let through."""
        self._criteria = criteria
        self._mined = mined
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Integral):
            return next(iter(self[[int(key)]]))
        return self._only(selection(key))

    def _only(self, rows: Any) -> "Rules":
        return Rules(self._mined, self._table[rows], None if len(self) else self._criteria)

    def _counts(self) -> tuple[Array, Array, Array, int]:
        """Of the baskets with both sides, with the left and with the right, and of all."""
        left, right = self._mined.lattice.counts[self._table[:, :2].T].astype(np.int64)
        return self._table[:, 2].astype(np.int64), left, right, self._mined.n_baskets

    def _measures(self) -> tuple[Array, ...]:
        return measures(*self._counts())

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
        return self._only(np.lexsort((-confidence, -lift))[:n])

    def to_frame(self, backend: str = "pandas", *, separator: str | None = None) -> Any:
        """Return a "pandas" or "polars" frame with all of mlxtend's columns, by its names.

        Items are tuples in pandas, and lists in polars. With a `separator`, such as ``", "``, they
        are joined into text, which either library can write to CSV.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        columns = dict(zip(Rule._fields, self._columns(), strict=True))
        sides = {side: as_text(columns[side], separator) for side in Rule._fields[:2]}
        return to_frame(columns | sides | _further_measures(*self._counts()), backend)

    def __repr__(self) -> str:
        if self._criteria and not len(self):
            return f"0 rules: {_why_none(self._mined, self._criteria)}"
        support, confidence, lift, *_ = self._measures()
        shown = self._only(np.lexsort((-support, -lift, -confidence))[:SHOWN_ROWS])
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
