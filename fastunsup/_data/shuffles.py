"""Dask collections whose rows have no fixed order.

A merge, shuffle or sort collects each partition's rows in the order in which they arrive, and Dask
plans a separate shuffle for each selection of columns that it optimises alone. So two computations
can give the same rows in different orders.
"""

from typing import Any

import dask.array as da

# Each run of a shuffle on disk, or between workers, waits at a task whose name starts so.
_BARRIERS = "zpartd-", "shuffle-barrier-"


def is_dask_frame(X: Any) -> bool:
    """A frame or a series, which unlike an array still has its plan."""
    return hasattr(X, "to_dask_array")


def with_plan(X: Any) -> Any:
    """Of a lazy answer for a shuffled frame, its table; all else as it is."""
    return X.table if isinstance(X, da.Array) and getattr(X, "is_aligned", False) else X


def is_shuffled(X: Any) -> bool:
    """Whether a frame's plan moves rows between partitions by their values, with any method."""
    if not is_dask_frame(X):
        return False
    from dask.dataframe.dask_expr._merge import HashJoinP2P
    from dask.dataframe.dask_expr._shuffle import ShuffleBase

    return bool(list(X.expr.lower_completely().find_operations((ShuffleBase, HashJoinP2P))))


def _racing_steps(plan: Any) -> set[str]:
    from dask.dataframe.dask_expr._merge import HashJoinP2P
    from dask.dataframe.dask_expr._shuffle import DiskShuffle, P2PShuffle

    steps = plan.lower_completely().find_operations((DiskShuffle, P2PShuffle, HashJoinP2P))
    return {step._name for step in steps}


def racing_shuffles(X: Any) -> set[str]:
    """The names of the shuffles behind `X` whose order can differ from one run to the next."""
    if is_dask_frame(X):
        return _racing_steps(X.expr)
    if not isinstance(X, da.Array):
        return set()
    names = {key[0] if isinstance(key, tuple) else key for key in X.dask}
    return {name for name in names if isinstance(name, str) and name.startswith(_BARRIERS)}


def _has_ties(part: Any, by: Any) -> bool:
    return bool((part.index if by is None else part[by]).duplicated().any())


def has_fixed_order(X: Any) -> bool:
    """Whether no shuffle races, or a sort by a key without ties follows them all."""
    X = with_plan(X)
    if not (racing := racing_shuffles(X)):
        return True
    if not is_dask_frame(X):
        return False
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr._shuffle import SetIndex, SortValues

    for sort in X.expr.find_operations((SetIndex, SortValues)):
        if _racing_steps(sort) == racing:
            by = sort.by if isinstance(sort, SortValues) else None
            ties = new_collection(sort).map_partitions(_has_ties, by, meta=(None, bool))
            return not ties.any().compute()
    return False


def check_same_order(X: Any, weights: Any) -> None:
    """Refuse weights that no computation could pair with their rows."""
    if racing_shuffles(X) == racing_shuffles(weights):
        return
    if not (has_fixed_order(X) and has_fixed_order(weights)):
        raise ValueError(
            "After a merge, shuffle or sort, Dask's rows have no fixed order, so sample_weight "
            "cannot be matched to X. Pass both as columns of one Dask frame, as in "
            "frame[features] and frame[weight], or persist() that frame before taking them."
        )
