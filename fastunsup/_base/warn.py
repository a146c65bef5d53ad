"""Warnings that point at the user's line, however deep in the library they arise."""

import sys
import warnings
from typing import Any

# scikit-learn and joblib wrap our methods, and call them from pipelines and searches.
_LIBRARIES = "fastunsup", "sklearn", "joblib"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
