"""Names that scikit-learn has and we do not, so that changing an import never breaks it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def scikit_learn_names(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that has the same name in scikit-learn."""
    original = "sklearn." + module.partition(".")[2]

    def look_up(name: str) -> Any:
        if name.startswith("_") or not hasattr(import_module(original), name):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(original), name)

    return look_up


def lazy_names(package: str, files: dict[str, list[str]]) -> Callable[[str], Any]:
    """As `scikit_learn_names`, but the names that `files` define come first, imported as needed."""
    theirs = scikit_learn_names(package)
    homes = {name: file for file, names in files.items() for name in names}

    def look_up(name: str) -> Any:
        if name not in homes:
            return theirs(name)
        found = getattr(import_module(f".{homes[name]}", package), name)
        return vars(import_module(package)).setdefault(name, found)

    return look_up
