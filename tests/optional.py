"""polars, which has no build for free-threaded Python. There, a test that uses it is skipped."""

import pytest


class _Missing:
    def __bool__(self):
        return False

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip("polars is not installed", allow_module_level=True)


try:
    import polars as pl
    import polars.testing  # noqa: F401
except ModuleNotFoundError:
    pl = _Missing()
