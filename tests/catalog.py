"""Finds what test files declare for the shared tests.

``CASES`` is a list of `Case`. ``SAVED`` holds further models to save, as in `saving/models.py`.
``LONG_JOBS`` is a list of functions of a table, which would run for minutes on a million rows.
"""

import re
from importlib import import_module
from pathlib import Path

_TESTS = Path(__file__).parent


def declared(name):
    """The value of `name` in each test file that has it. No other file is imported."""
    for path in sorted(_TESTS.rglob("test_*.py")):
        if re.search(rf"^{name} = ", path.read_text(encoding="utf-8"), re.MULTILINE):
            parts = path.relative_to(_TESTS).with_suffix("").parts
            yield getattr(import_module(".".join([__package__, *parts])), name)


CATALOG = [case for cases in declared("CASES") for case in cases]
