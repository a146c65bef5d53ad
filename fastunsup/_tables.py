"""Results that are tables: as a data frame, and as text."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

SHOWN_ROWS = 10


def to_frame(columns: dict[str, Any], backend: str) -> Any:
    """`columns` are NumPy arrays; one of objects holds tuples, which polars stores as lists."""
    if backend == "pandas":
        return nw.from_dict(columns, backend="pandas").to_native()
    if backend != "polars":
        raise ValueError(f'backend must be "pandas" or "polars", got {backend!r}.')
    lists = {
        name: list(map(list, c)) if c.dtype == np.object_ else c for name, c in columns.items()
    }
    return nw.from_dict(lists, backend="polars").to_native()


def plain(value: Any) -> str:
    """A user's value on one line, with any control character spelled out."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def format_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """All columns but the last are aligned to the right; the last may be of any length."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    lines = ("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in (header, *rows))
    return "\n".join([title, *lines]) if rows else title
