"""Telling a Dask collection from other data, without importing Dask."""

from typing import Any


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith(("dask", "fastunsup._data.blocks.aligned"))
