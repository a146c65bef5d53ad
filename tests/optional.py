"""What some environments lack. A test that uses it there is skipped.

polars has no build for free-threaded Python, and scikit-learn has callbacks only from 1.9.
"""

import os

import pytest


class _Missing:
    """Stands for anything made with it while tests are collected, and skips one that touches it."""

    def __bool__(self):
        return False

    def __call__(self, *_, **__):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip("polars is not installed")
        return self

    def __getattr__(self, name):
        self()
        if name.startswith("_") or name in ("pytestmark", "values", "marks"):
            raise AttributeError(name)
        return self


try:
    import polars as pl
    import polars.testing  # noqa: F401
except ModuleNotFoundError:
    pl = _Missing()

try:
    from sklearn.callback import FitCallback
except ModuleNotFoundError:
    FitCallback = object


def is_missing(error):
    names = {getattr(e, "name", None) for e in (error, error.__cause__)}
    return "polars" in names or "need scikit-learn 1.9" in str(error)
