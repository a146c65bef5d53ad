"""The options of Gower's distance, checked against a table's columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.columns import categorical_positions, column_position, listed_keys


class GowerOptions(NamedTuple):
    """Columns go by position."""

    categorical: set[int]
    levels: dict[int, list[Any]]  # of the ordered columns, the lowest first
    weights: Array | None  # the greatest is 1; None if all are equal
    expected: bool  # whether a missing value costs its column's mean distance


def _weights(given: Any, names: list[Any]) -> Array | None:
    if given is None:
        return None
    if hasattr(given, "items"):  # a mapping, or a pandas Series
        by_position = {
            column_position(key, names, "weights"): value for key, value in given.items()
        }
        given = [by_position.get(position, 1) for position in range(len(names))]
    weights = np.asarray(given)
    if weights.shape != (len(names),) or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"`weights` must be a number for each of the {len(names)} columns, or a mapping from "
            f"some of them to numbers; got {given!r}."
        )
    weights = weights.astype(np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("`weights` must be finite and zero or more, and not all zero.")
    return None if weights.min() == weights.max() else weights / weights.max()


def _asked_levels(
    ordered: Any, names: list[Any], declared: dict[int, tuple[list[Any], bool]]
) -> dict[int, list[Any]]:
    found = {}
    given = ordered if hasattr(ordered, "items") else dict.fromkeys(listed_keys(ordered))
    for key, levels in given.items():
        position = column_position(key, names, "ordered")
        if levels is None and position in declared:
            levels = declared[position][0]
        if isinstance(levels, str | bytes | set | frozenset) or not isinstance(levels, Iterable):
            raise ValueError(
                f"Column {names[position]!r} needs its categories in order, the lowest first, as "
                f"in ordered={{{key!r}: ['low', 'high']}}."
            )
        found[position] = list(levels)
    return found


def read_options(
    options: dict[str, Any], names: list[Any], declared: dict[int, tuple[list[Any], bool]]
) -> GowerOptions:
    """`declared` is what `declared_levels` finds in the table."""
    if set(options) - {"categorical", "ordered", "weights", "missing"}:
        raise ValueError(
            "Metric 'gower' takes `weights`, `ordered`, `categorical` and `missing`; "
            f"got {sorted(options)}."
        )
    missing = options.get("missing", "expected")
    if not (isinstance(missing, str) and missing in ("expected", "skip")):
        raise ValueError(f"`missing` must be 'expected' or 'skip', got {missing!r}.")
    categorical = categorical_positions(options.get("categorical"), names)
    asked = _asked_levels(options.get("ordered"), names, declared)
    if both := categorical & asked.keys():
        raise ValueError(f"Column {names[min(both)]!r} is in both `categorical` and `ordered`.")
    own = {j: levels for j, (levels, ranks) in declared.items() if ranks and j not in categorical}
    weights = _weights(options.get("weights"), names)
    return GowerOptions(categorical, own | asked, weights, missing == "expected")
