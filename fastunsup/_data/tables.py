"""Results that are tables: as a data frame, and as text."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

SHOWN_ROWS = 10


# The Python types that have a polars type.
_NATIVE = str, int, float, bytes, Decimal, dt.date, dt.time, dt.timedelta


def _in_polars_units(values: Any) -> Any:
    """polars counts time in ms, us or ns, and dates in days."""
    kind = values.dtype.kind
    if kind not in "mM" or values.dtype == "M8[D]":
        return values
    unit = np.datetime_data(values.dtype)[0]
    return values if unit in ("ms", "us", "ns") else values.astype(f"{kind}8[us]")


def _as_python(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_python, value))
    if isinstance(value, np.datetime64 | np.timedelta64) and value.dtype != "M8[D]":
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value.item() if isinstance(value, np.generic) else value


def _leaves(values: list[Any]) -> tuple[list[Any], set[type]]:
    """What lies inside any nesting of tuples that all the values share, and its types."""
    while (kinds := set(map(type, values)) - {type(None)}) == {tuple}:
        values = list(chain.from_iterable(filter(None, values)))
    return values, kinds


def _for_polars(column: Any) -> Any:
    """Values that share no polars type are kept as they are, in a column of objects."""
    import polars as pl

    if column.dtype != np.object_:
        return _in_polars_units(column)
    values = column.tolist()
    leaves, kinds = _leaves(values)
    if any(issubclass(kind, np.generic) for kind in kinds):
        values = list(map(_as_python, values))
        leaves, kinds = _leaves(values)
    if kinds == {int, float} and leaves is values:
        return pl.Series(values, dtype=pl.Float64)
    too_large = kinds == {int} and max(map(abs, filter(None, leaves)), default=0) >= 2**63
    if too_large or len(kinds) > 1 or not all(issubclass(kind, _NATIVE) for kind in kinds):
        return pl.Series(values, dtype=pl.Object)
    return [list(value) if isinstance(value, tuple) else value for value in values]


def to_frame(columns: dict[str, Any], backend: str) -> Any:
    """`columns` are NumPy arrays; polars stores one of tuples as lists."""
    if backend == "pandas":
        return nw.from_dict(columns, backend="pandas").to_native()
    if backend != "polars":
        raise ValueError(f'backend must be "pandas" or "polars", got {backend!r}.')
    lists = {name: _for_polars(column) for name, column in columns.items()}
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
