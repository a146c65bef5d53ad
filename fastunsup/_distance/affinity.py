"""Graphs as users give them: a square matrix of how strongly each pair is linked."""

from typing import Any

from scipy import sparse

from fastunsup_kernels.blocks.distance.pairwise import asymmetry
from fastunsup_kernels.blocks.distance.sparse import sparse_asymmetry

from .._data.validation import ValidatedArray

# The two directions of an edge may differ by this share of the largest weight, through rounding.
_ASYMMETRY = {"float32": 1e-5, "float64": 1e-10}


def check_not_negative(weights: ValidatedArray) -> None:
    table = weights.X
    if (lowest := (table.data if sparse.issparse(table) else table).min(initial=0)) < 0:
        raise ValueError(
            f"Negative values in data: an affinity must be zero or more, got {lowest:g}."
        )


def check_affinities(weights: ValidatedArray) -> None:
    if weights.X.shape[0] != weights.X.shape[1]:
        raise ValueError(f"A precomputed affinity must be square, got shape {weights.X.shape}.")
    check_not_negative(weights)


def is_symmetric(weights: ValidatedArray) -> bool:
    table = weights.X
    gap = sparse_asymmetry(table) if sparse.issparse(table) else asymmetry(table)
    return bool(gap <= _ASYMMETRY[table.dtype.name] * weights.largest)


def tag_affinities(tags: Any, precomputed: bool) -> Any:
    tags.input_tags.pairwise |= precomputed
    tags.input_tags.positive_only |= precomputed
    return tags
