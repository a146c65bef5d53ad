"""Results that are tables: as a data frame, and as text."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

SHOWN_ROWS = 10


def _for_polars(column: Any) -> list[Any]:
    return [list(value) if isinstance(value, tuple) else value for value in column]


def to_frame(columns: dict[str, Any], backend: str) -> Any:
    """`columns` are NumPy arrays; polars stores one of tuples as lists."""
    if backend == "pandas":
        return nw.from_dict(columns, backend="pandas").to_native()
    if backend != "polars":
        raise ValueError(f'backend must be "pandas" or "polars", got {backend!r}.')
    lists = {name: _for_polars(c) if c.dtype == np.object_ else c for name, c in columns.items()}
    return nw.from_dict(lists, backend="polars").to_native()


def plain(value: Any) -> str:
    """A user's value on one line, with any control character spelled out."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def readable(value: Any) -> str:
    """A number to about four digits, without an exponent if it can be; all else `plain`."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if not isinstance(value, float | np.floating):
        return "missing" if value is None else plain(value)
    if np.isnan(value):
        return "missing"
    return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e10 else f"{value:.4g}"


def format_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """All columns but the last are aligned to the right; the last may be of any length."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    lines = ("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in (header, *rows))
    return "\n".join([title, *lines]) if rows else title
