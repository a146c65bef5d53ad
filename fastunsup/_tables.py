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


def readable(value: Any, digits: int = 4) -> str:
    """A number to about `digits` digits, without an exponent if it can be; all else `plain`."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.timedelta64):
        return str(value.astype("m8[us]").item())
    if not isinstance(value, float | np.floating):
        return "missing" if value is None else plain(value)
    if np.isnan(value):
        return "missing"
    if 10**digits <= abs(float(value)) < 1e10:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}".replace("1e+04", "10,000")


def contrasted(first: Any, second: Any) -> tuple[str, str]:
    """Both `readable`, with digits enough to show that they differ, if they do."""
    for digits in range(4, 18):
        texts = readable(first, digits), readable(second, digits)
        if texts[0] != texts[1] or first == second:
            break
    return texts


def format_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """All columns but the last are aligned to the right; the last may be of any length."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    lines = ("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in (header, *rows))
    return "\n".join([title, *lines]) if rows else title
